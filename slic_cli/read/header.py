"""What is known about an image before its pixels are read, and what a reader of any format gives."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from slic_cli.raster import Array, Window
from slic_cli.settings import LARGEST

Container: TypeAlias = Literal["plain", "imagej", "ome", "slide", "zarr", "nifti", "nrrd", "metaimage", "dicom"]
Sizes: TypeAlias = tuple[float, ...]


@dataclass(frozen=True)
class Georeference:
    """Where a scene lies on Earth.

    crs        as WKT; it is that of the control points if there is no transform
    transform  from pixel corners (column, row) to the CRS, in the order of `affine.Affine`
    gcps       ground control points, each (row, column, x, y, z)
    rpcs       rational polynomial coefficients, as GDAL's metadata
    """

    crs: str | None = None
    transform: Sizes | None = None
    gcps: tuple[Sizes, ...] = ()
    rpcs: dict[str, str] | None = None

    def profile(self) -> dict[str, Any]:
        """The keywords with which `rasterio.open` places a new file here."""
        import rasterio
        from rasterio.control import GroundControlPoint

        profile: dict[str, Any] = {"crs": self.crs, "rpcs": self.rpcs}
        if self.transform is not None:
            profile["transform"] = rasterio.Affine(*self.transform)
        elif self.gcps:
            profile["gcps"] = [GroundControlPoint(*point, id=str(at + 1)) for at, point in enumerate(self.gcps)]
            profile["crs"] = self.crs or rasterio.CRS()
        return {name: value for name, value in profile.items() if value is not None}


class Geometry(NamedTuple):
    """Where a medical image lies in the patient, as SimpleITK says it: in x, y, z order."""

    origin: Sizes
    spacing: Sizes
    direction: Sizes


@dataclass(frozen=True)
class Placement:
    """What outputs need in order to lie over their source in another program. Sizes are in array order.

    spacing  the size of a pixel at the level read, in `unit`; without a unit only its proportions count
    metres   the same in metres, if the unit is a real one
    scale    full-size pixels for each pixel read; None at full size
    nifti    nibabel's header
    origin   OME-Zarr's translation
    """

    container: Container = "plain"
    spacing: Sizes | None = None
    unit: str | None = None
    metres: Sizes | None = None
    scale: Sizes | None = None
    geo: Georeference | None = None
    nifti: Any = None
    geometry: Geometry | None = None
    origin: Sizes | None = None
    zarr_version: str | None = None


NOWHERE = Placement()


@dataclass(frozen=True)
class Header:
    """One image of a file.

    shape          the spatial axes, of one frame if there are `frames`
    frames         how many images there are to segment one by one; None for a single image
    chunks         the smallest part that can be decoded, or None if the image can only be read whole
    may_have_gaps  whether it takes the pixels to know which of them are valid
    orientation    EXIF's, which a `Source` applies; 1 is none
    levels         the shape of each level of a pyramid or slide, from the largest
    alpha          the band that is alpha
    guess_alpha    whether only the values can tell if the last band is alpha
    nodata         the value that means "missing" in every band
    palette        (entries, 3) bytes, if the pixels are indices
    lossy          whether compression may have changed the values
    """

    format: str
    shape: tuple[int, ...]
    bands: int
    dtype: np.dtype[Any]
    is_rgb: bool = False
    frames: int | None = None
    chunks: tuple[int, ...] | None = None
    may_have_gaps: bool = False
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

    @property
    def pixels(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.pixels * self.bands * self.dtype.itemsize

    @property
    def extent(self) -> tuple[int, ...]:
        """The axes of a window: the frames, if there are any, then the shape."""
        return self.shape if self.frames is None else (self.frames, *self.shape)


class Block(NamedTuple):
    """A window's pixels (*shape, bands), and what the file marks in other ways than by a value.

    `valid` is (*shape) and `missing` is (*shape, bands). Either is None if it marks nothing.
    """

    pixels: Array
    valid: Array | None = None
    missing: Array | None = None

    def apply(self, change: Callable[[Array], Array]) -> "Block":
        """The block with the same change of its leading axes in each array."""
        pixels, valid, missing = self
        return Block(
            change(pixels),
            None if valid is None else change(valid[..., None])[..., 0],
            None if missing is None else change(missing),
        )


class Reader(NamedTuple):
    """An opened image. If it has no chunks, `read` is only asked for whole frames.

    `stored_pixels` also counts the frames that are not read.
    """

    header: Header
    read: Callable[[Window], Block]
    stored_pixels: int = 0


def whole(shape: Sequence[int]) -> Window:
    return tuple(slice(0, length) for length in shape)


def shape_of(window: Window) -> tuple[int, ...]:
    return tuple(part.stop - part.start for part in window)


def usable_spacing(sizes: Sequence[float]) -> Sizes | None:
    """Pixel sizes from a header, unless they are missing or nonsense."""
    return tuple(map(float, sizes)) if all(0 < size <= LARGEST * min(sizes) < math.inf for size in sizes) else None


def level_scale(full: Sequence[int], shape: Sequence[int]) -> Sizes | None:
    """Full-size pixels for each pixel of a pyramid's level."""
    return None if tuple(full) == tuple(shape) else tuple(a / b for a, b in zip(full, shape, strict=True))
