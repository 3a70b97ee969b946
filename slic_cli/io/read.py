"""Open any supported file by its content, never by its name, and show it as a viewer would."""

import logging
import os
import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.io import common, nifti
from slic_cli.io.decoded import Decoded, HeaderRead, Placement, Request
from slic_cli.options import Reading
from slic_cli.raster import Array, Raster, assemble, from_array
from slic_cli.settings import Settings

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_HEADER_BYTES = 1 << 24

# What these libraries log concerns files that read correctly, or is followed by an error.
for _library in ("tifffile", "imagecodecs", "PIL"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Picture:
    """An image as read. `orientation` is the EXIF orientation that was applied; 1 is none."""

    raster: Raster
    orientation: int
    placement: Placement


def read_image(path: str, reading: Reading, settings: Settings) -> Picture:
    plain = settings.color_space == "bands"
    decoded = decode(path, Request(reading, plain=plain or settings.bands is not None))
    if not decoded.has_metadata:
        raster = from_array(decoded.pixels, -1, plain=plain, bands=settings.bands)
    else:
        is_data = decoded.alpha is not None and (plain or decoded.alpha + 1 in (settings.bands or ()))
        alpha = None if is_data else decoded.alpha
        raster = assemble(
            decoded.pixels, is_rgb=decoded.is_rgb, alpha=alpha, nodata=decoded.nodata, bands=settings.bands
        )
    if decoded.valid is not None:
        raster = raster.within(decoded.valid)
    if decoded.placement.spacing is not None:
        raster = replace(raster, spacing=decoded.placement.spacing)
    return Picture(raster, decoded.orientation, decoded.placement)


def decode(path: str, request: Request) -> Decoded:
    """The file's pixels, turned as its orientation says."""
    with opened(path) as file, common.no_pixel_limit():
        decoded = _decode(file, request)
    # Georeferencing describes the pixels as they are stored.
    if decoded.orientation not in range(2, 9) or request.reading.orientation == "stored" or decoded.placement.geotags:
        return decoded if decoded.orientation == 1 else replace(decoded, orientation=1)
    spacing = decoded.placement.spacing
    if spacing is not None and decoded.orientation > 4:
        spacing = (*spacing[:-2], spacing[-1], spacing[-2])
    return replace(
        decoded,
        pixels=orient(decoded.pixels, decoded.orientation),
        valid=None if decoded.valid is None else orient(decoded.valid[..., None], decoded.orientation)[..., 0],
        placement=replace(decoded.placement, spacing=spacing),
    )


def decoded_size(path: str, reading: Reading) -> tuple[int, int]:
    """The pixels in a file and the bytes in each, from its header; zeros if it cannot be read."""
    try:
        decode(path, Request(reading, header_only=True))
    except HeaderRead as header:
        return header.args[0], header.args[1]
    except ImageError:
        pass
    return 0, 0


def orient(pixels: Array, orientation: int) -> Array:
    """Apply an EXIF orientation to (..., rows, columns, bands)."""
    if orientation > 4:
        pixels = pixels.swapaxes(-3, -2)
    rows = -1 if orientation in (3, 4, 7, 8) else 1
    columns = -1 if orientation in (2, 3, 6, 7) else 1
    turned = pixels[..., ::rows, ::columns, :]
    # NumPy copies long planes much faster than short pixels.
    return np.stack(list(np.moveaxis(turned, -1, 0)), axis=-1)


@contextmanager
def opened(path: str) -> Iterator[BinaryIO]:
    """An open file, on which any failure is an `ImageError`. Libraries get this, since some treat paths as URLs."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise ImageError("it is not a regular file")
        with open(path, "rb") as file, warnings.catch_warnings(action="ignore"):
            yield file
    except (ImageError, HeaderRead, MemoryError):
        raise
    except Exception as error:  # decoders raise every kind of error on damaged data
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(f"cannot read it: {error.strerror}") from error
        raise ImageError(f"the file is truncated or damaged ({' '.join(str(error).split()) or repr(error)})") from error


def _decode(file: BinaryIO, request: Request) -> Decoded:
    head = file.read(348)
    file.seek(0)
    if not head:
        raise ImageError("the file is empty")
    if head.startswith(_TIFF_MAGIC):
        from slic_cli.io import tiff  # slow to import

        return tiff.decode(file, request)
    if head.startswith(b"\x93NUMPY"):
        return _decode_npy(file, request)
    if head.startswith(b"\x1f\x8b") or nifti.is_nifti(head):
        return nifti.decode(file, request, compressed=head.startswith(b"\x1f\x8b"))
    return common.decode(file.read(_HEADER_BYTES if request.header_only else -1), request)


def _decode_npy(file: BinaryIO, request: Request) -> Decoded:
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise ImageError("it holds pickled objects, which are never loaded; save a numeric array")
    if len(shape) not in (2, 3, 4):
        raise ImageError(f"it holds an array of {len(shape)} axes, which is no image or volume")
    stacked = len(shape) == 4 or (len(shape) == 3 and request.is_stack(shape))
    has_bands = len(shape) == 3 + stacked
    request.admit(*shape[: 2 + stacked], bytes_each=dtype.itemsize * (shape[-1] if has_bands else 1))
    drop = stacked and not request.wants_volume(shape[0])
    file.seek(0)
    values = np.load(file, allow_pickle=False)
    values = values if has_bands else values[..., None]
    return Decoded(values[0] if drop else values, is_rgb=True, has_metadata=False)
