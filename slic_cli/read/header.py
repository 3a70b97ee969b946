"""What is known about an image before its pixels are read, and what a reader of any format gives."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from slic_cli.band_names import true_colors
from slic_cli.box import Box
from slic_cli.raster import Array, Raster
from slic_cli.read.placement import NOWHERE, Placement, Sizes
from slic_cli.read.profiles import Profile


class Header(NamedTuple):
    """One image of a file.

    shape           the spatial axes, of one frame if there are `frames`
    frames          how many images there are to segment one by one; None for a single image
    stored_pixels   also counts the frames that are not read
    chunks          the smallest part that can be decoded, or None if the image can only be read whole
    is_slow         whether decoding takes so long that the pixels are better kept on disk than decoded again
    may_have_gaps   whether it takes the pixels to know which of them are valid
    is_settled      whether side-cars and --nodata have been taken into account
    orientation     EXIF's, which a `Source` applies; 1 is none
    levels          the shape of each level of a pyramid or slide, from the largest
    alpha           the band that is alpha
    guess_alpha     whether only the values can tell if the last band is alpha
    nodata          the value that means "missing" in every band
    palette         (entries, 3) bytes, if the pixels are indices
    lossy           whether compression may have changed the values
    is_annotations  whether each band is another person's class map
    is_inverted     whether viewers show low values as white
    tagged_colors   the bands, from 0, that the file calls red, green and blue
    """

    shape: tuple[int, ...]
    bands: int
    dtype: np.dtype[Any]
    is_rgb: bool = False
    frames: int | None = None
    stored_pixels: int = 0
    chunks: tuple[int, ...] | None = None
    is_slow: bool = False
    may_have_gaps: bool = False
    is_settled: bool = False
    placement: Placement = NOWHERE
    band_names: tuple[str, ...] | None = None
    scales: Sizes | None = None
    offsets: Sizes | None = None
    orientation: int = 1
    levels: tuple[tuple[int, ...], ...] = ()
    alpha: int | None = None
    guess_alpha: bool = False
    nodata: float | None = None
    palette: Array | None = None
    lossy: bool = False
    is_annotations: bool = False
    is_inverted: bool = False
    profile: Profile | None = None
    tagged_colors: tuple[int, ...] | None = None

    def describe(self, raster: Raster) -> Raster:
        """The pixels, with how large they are and how they are shown."""
        colors = None if self.is_rgb else (self.band_names and true_colors(self.band_names)) or self.tagged_colors
        if self.placement.spacing is None and not self.is_inverted and not colors:
            return raster
        sizes = self.placement.pixel_shape, self.placement.metres
        return raster._replace(spacing=sizes[0], metres=sizes[1], is_inverted=self.is_inverted, colors=colors or None)

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.pixels * self.bands * self.dtype.itemsize

    @property
    def extent(self) -> tuple[int, ...]:
        """The axes of a box: the frames, if there are any, then the shape."""
        return self.shape if self.frames is None else (self.frames, *self.shape)


# Gives a box's pixels, and what the file marks as invalid or missing in other ways than by a value.
Read: TypeAlias = Callable[[Box], Raster]
# An opened image. Without chunks, it is only asked for whole frames, or for whole planes in their order.
Reader: TypeAlias = tuple[Header, Read]
