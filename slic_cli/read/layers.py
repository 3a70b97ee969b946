"""What lies on an image, from a raster or from polygons, read on the image's own grid.

To add a layer, give it a row in `ROLES` and an option of the same name in `Reading`. Where an option repeats, its
further layers are named "mask 2" and so on.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.options import Reading
from slic_cli.raster import Raster
from slic_cli.read import shared
from slic_cli.read.align import align
from slic_cli.read.find.inputs import Input
from slic_cli.read.formats import VECTOR_EXTENSIONS
from slic_cli.read.guard import explained
from slic_cli.read.header import Header, Read
from slic_cli.read.masks import SURVEY_PIXELS, Mask
from slic_cli.read.request import Request
from slic_cli.read.source import Source, read_frames
from slic_cli.read.truth import legend_of, read_classes


class Role(NamedTuple):
    """What a layer is for.

    interpret      makes a reader of what a raster means, on the raster's own grid
    has_classes    whether polygons give their classes, and not only where they are
    shapes_labels  whether the labels depend on it, and not only some outputs
    """

    interpret: Callable[[Source, Reading], Read]
    has_classes: bool
    shapes_labels: bool


ROLES = {
    "mask": Role(lambda source, reading: Mask(source, reading.mask_values), has_classes=False, shapes_labels=True),
    "truth": Role(lambda source, _: partial(read_classes, source), has_classes=True, shapes_labels=False),
}


def layer_paths(reading: Reading) -> dict[str, str]:
    """The layers that were asked for, each with its path as typed."""
    return {
        f"{role} {number}" if number > 1 else role: path
        for role, typed in typed_paths(reading).items()
        for number, path in enumerate([typed] if isinstance(typed, str) else typed, 1)
    }


def typed_paths(reading: Reading) -> dict[str, str | list[str]]:
    """As a record has them: for each role that was asked for, its path or a list of several."""
    given = ((role, getattr(reading, role)) for role in ROLES)
    return {role: one if isinstance(one, str) else one[0] if len(one) == 1 else list(one) for role, one in given if one}


def role_of(name: str) -> str:
    return name.partition(" ")[0]


def _open_raster(file: Input, request: Request, role: str, reading: Reading, cache: Path | None) -> tuple[Source, Read]:
    source = Source(file, request, cache, keep=True)
    header = source.header
    # OpenCV and NumPy save RGBA without saying so. A fourth byte that is never opaque is padding, or a class.
    if (
        (header.guess_alpha or header.is_rgb)
        and header.alpha is None
        and header.bands == 4
        and header.dtype == np.uint8
    ):
        slabs = map(source.read, Box.whole(header.extent).slabs(SURVEY_PIXELS))
        if any(slab.pixels[..., 3].max() == 255 for slab in slabs):
            source.header = header._replace(alpha=3)
    return source, ROLES[role].interpret(source, reading)


class Layer:
    """With a `version`, the opened file is shared with the other images and windows that this process handles.

    `legend` says what its classes mean.
    """

    def __init__(
        self, name: str, file: Input, image: Header, reading: Reading, version: str | None, cache: Path | None
    ) -> None:
        self._role, self._file, self._version = role_of(name), file, version
        self._prefix = f"{self._role} {file.path}: "
        self._has_frames = False
        # The opened raster, if it is this image's alone.
        self.source: Source | None = None
        self.legend: dict[str, Any] = {}
        with explained(self._prefix):
            is_vector = file.extension in VECTOR_EXTENSIONS
            self._read = self._open_polygons(image, reading) if is_vector else self._open_raster(image, reading, cache)

    def read(self, frames: range, box: Box) -> list[Raster]:
        """A box of each of these frames. A single image has only frame 0."""
        with explained(self._prefix):
            return read_frames(self._read, frames, box) if self._has_frames else [self._read(box)] * len(frames)

    def _open_polygons(self, image: Header, reading: Reading) -> Read:
        from slic_cli.read import burning, polygon_files  # slow to import

        arguments = ROLES[self._role].has_classes, reading.truth_field
        polygons = shared.opened(polygon_files.read_polygons, self._file, self._version, *arguments)
        self.legend = {"names": polygons.names}
        self._has_frames = image.frames is not None and polygons.frames is not None
        return burning.on_grid(polygons, image, may_miss=self._file.may_miss)

    def _open_raster(self, image: Header, reading: Reading, cache: Path | None) -> Read:
        if ROLES[self._role].has_classes and reading.truth_field is not None:
            raise ImageError("it is a class map, and --truth-field is for polygons")
        frames = "volume" if len(image.shape) == 3 and image.frames is None else reading.frames
        request = Request(frames, orientation=reading.orientation, max_pixels=reading.max_pixels, indices=True)
        source, read = shared.opened(_open_raster, self._file, self._version, request, self._role, reading, cache)
        if len(source.header.shape) < len(image.shape) and source.header.frames:  # one volume for all time points
            request = request._replace(frames="volume")
            source, read = shared.opened(_open_raster, self._file, self._version, request, self._role, reading, cache)
        if source.header.lossy and ROLES[self._role].has_classes:
            raise ImageError("it is compressed as JPEG, which has changed its classes: use the map as PNG or TIFF")
        own, self.legend = source.header, legend_of(source.header)
        self.source = source if self._version is None else None
        on_image = partial(align, own=own, image=image, may_miss=self._file.may_miss)
        if own.frames is None:
            return on_image(read)
        if own.frames == 1:
            return on_image(lambda box: read_frames(read, range(1), box)[0])
        if own.frames != image.frames:
            raise ImageError(f"it has {own.frames} frames, but the image has {image.frames or 1}")
        if on_image(read) is not read:
            raise ImageError("a stack of maps must have the very grid of the image's frames")
        self._has_frames = True
        return read
