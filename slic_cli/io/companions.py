"""Masks and class maps, read to fit the image that they belong to."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.io import nifti
from slic_cli.io.decoded import Decoded, Request
from slic_cli.io.read import Picture, decode, opened, orient, read_image
from slic_cli.options import Reading
from slic_cli.raster import Array, any_band, as_classes, describe
from slic_cli.settings import Settings

# In a colour-coded map a grey is its level, and any other colour this plus 0xRRGGBB: the same class in every file.
COLOR_CLASS = 1 << 24


@dataclass(frozen=True)
class Truth:
    """One class map for each annotation, and the (entries, 3) palette that the file had."""

    maps: list[Array]
    palette: Array | None = None
    color_coded: bool = False


def read_masked(path: str, mask: str | None, reading: Reading, settings: Settings) -> Picture:
    picture = read_image(path, reading, settings)
    if mask is None:
        return picture
    with _naming("mask", mask):
        return replace(picture, raster=picture.raster.within(_keeps(_fitted(mask, picture, reading), mask)))


def _keeps(mask: Decoded, path: str) -> Array:
    """Non-zero and not transparent. A picture that is all black but for its transparency is a cut-out."""
    values = mask.pixels
    alpha = mask.alpha
    # A palette in which black is not first, as optimisers leave it, means what it shows.
    if mask.palette is not None and mask.palette[0].any() and not (shown := any_band(mask.palette > 0)[values]).all():
        values = shown
    if alpha is not None:
        values = np.delete(values, alpha, axis=-1)
    with opened(path) as file:
        # JPEG leaves faint ripples round every edge.
        lossy = file.read(2) == b"\xff\xd8"
    keep = any_band(values > values.max() // 2 if lossy else (values > 0) | (values < 0))
    if mask.nodata:
        keep &= any_band(values != mask.nodata)
    if alpha is not None and not (opaque := mask.pixels[..., alpha] > 0).all():
        return np.asarray(keep & opaque if (keep & opaque).any() else opaque)
    return keep


def read_truth(path: str, picture: Picture, reading: Reading) -> Truth:
    with _naming("truth", path):
        with opened(path) as file:
            if file.read(6) == b"MATLAB":
                from scipy.io import loadmat  # slow to import

                file.seek(0)
                if "groundTruth" not in (contents := loadmat(file, variable_names=["groundTruth"])):
                    raise ImageError("it has no groundTruth, as BSDS files have")
                maps = [one["Segmentation"][0, 0][..., None] for one in contents["groundTruth"].ravel()]
                return Truth([as_classes(_fit(Decoded(one), picture).pixels[..., 0]) for one in maps])
        decoded = _fitted(path, picture, reading)
        values = decoded.pixels
        if values.shape[-1] <= 2:
            return Truth([as_classes(values[..., 0])], decoded.palette)
        red, green, blue = np.moveaxis(as_classes(values[..., :3]).astype(np.int32), -1, 0)
        is_grey = (red == green) & (green == blue)
        if values.dtype != np.uint8 and not is_grey.all():
            raise ImageError("a colour-coded class map must have 8 bits to a channel")
        colors = COLOR_CLASS + (red << 16) + (green << 8) + blue
        return Truth([np.where(is_grey, red, colors)], color_coded=values.dtype == np.uint8)


def class_colors(classes: Array) -> Array:
    """The colours that `read_truth` turned into these classes."""
    packed = np.where(classes < COLOR_CLASS, classes * 0x010101, classes)
    return np.stack([(packed >> shift).astype(np.uint8) for shift in (16, 8, 0)], axis=-1)


@contextmanager
def _naming(role: str, path: str) -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise ImageError(f"{role} {path}: {error}") from error


def _fitted(path: str, picture: Picture, reading: Reading) -> Decoded:
    if len(picture.raster.shape) == 3:
        reading = replace(reading, frames="volume")
    decoded = decode(path, Request(reading, indices=True))
    if decoded.placement.nifti is not None and picture.placement.nifti is not None:
        nifti.check_same_way_round(decoded.placement.nifti, picture.placement.nifti)
    return _fit(decoded, picture)


def _fit(decoded: Decoded, picture: Picture) -> Decoded:
    """A map with no orientation of its own that only fits the image as stored is turned along with it."""
    shape, wanted = decoded.pixels.shape[:-1], picture.raster.shape
    if shape != wanted and decoded.orientation == 1 and picture.orientation > 4:
        decoded = replace(decoded, pixels=orient(decoded.pixels, picture.orientation))
    if decoded.pixels.shape[:-1] != wanted:
        raise ImageError(f"it is {describe(shape)}, but the image is {describe(wanted)}")
    return decoded
