"""From the samples of a TIFF to the values that its own tools show or measure."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC

from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.read.request import Request

_PILLOW_MODES = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.CIELAB: "LAB", PHOTOMETRIC.YCBCR: "YCbCr"}
_STRAIGHT_LINE, _UNCALIBRATED = 0, 20  # among ImageJ's calibration functions
_J2K_START = b"\xff\x4f\xff\x51"
# In a JPEG 2000 code stream, where the horizontal subsampling of the second component is.
_J2K_CHROMA_STEP = 46


class Colors(NamedTuple):
    """`convert` takes (..., samples). The other fields describe its result, as in a `Header`."""

    convert: Callable[[Array], Array]
    bands: int
    dtype: np.dtype[Any]
    is_rgb: bool = False
    alpha: int | None = None
    guess_alpha: bool = False
    palette: Array | None = None


def colors_of(tiff: Any, page: Any, samples: int, request: Request) -> Colors:
    photometric, byte = page.photometric, np.dtype("u1")
    if mode := _coded_mode(page):
        if page.dtype.kind != "u" and mode != "LAB":
            raise ImageError(f"it is a {mode} TIFF of {page.dtype}, which cannot be read: save it as RGB")
        return Colors(partial(_through_pillow, mode), 3, byte, is_rgb=True)
    alphas = [at for at, kind in enumerate(page.extrasamples) if kind in (1, 2)]
    alpha = samples - len(page.extrasamples) + alphas[0] if alphas else None
    if tiff.is_imagej and (metadata := tiff.imagej_metadata or {}).get("cf", _UNCALIBRATED) != _UNCALIBRATED:
        return _calibrated(metadata, samples, page.dtype)
    # Microscopy programs store a display table in these two ways. The values are the data.
    if (tiff.is_imagej or tiff.is_ome) and photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE):
        photometric = PHOTOMETRIC.MINISBLACK
    if photometric == PHOTOMETRIC.PALETTE:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(byte)
        if request.indices:
            dtype = np.min_scalar_type(len(palette) - 1)
            return Colors(lambda values: values[..., :1].astype(dtype), 1, dtype, palette=palette)
        dtype = byte if samples == 1 else page.dtype
        return Colors(partial(_look_up, palette), samples + 2, dtype, is_rgb=True, alpha=alpha and alpha + 2)
    is_rgb = photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    if request.indices:  # masks and classes are numbers, not shades: tifffile saves booleans as min-is-white
        return Colors(np.asarray, samples, page.dtype, is_rgb, alpha)
    top = 2**page.bitspersample - 1 if isinstance(page.bitspersample, int) else 255
    convert: Callable[[Array], Array] = partial(_as_shades, top, photometric == PHOTOMETRIC.MINISWHITE)
    if 1 in page.extrasamples and alpha is not None and (page.dtype.kind == "f" or top >= 255):
        convert = partial(_straight, convert, alpha, 1 if page.dtype.kind == "f" else top)
    # OpenCV does not say what a fourth channel is.
    guess = is_rgb and samples == 4 and not page.extrasamples
    return Colors(convert, samples, byte if top < 255 else page.dtype, is_rgb, alpha, guess)


def _calibrated(metadata: dict[str, Any], samples: int, stored: np.dtype[Any]) -> Colors:
    """The values that ImageJ measures. It also stores signed 16-bit images in this way."""
    if metadata["cf"] != _STRAIGHT_LINE:
        raise ImageError("it has a calibration curve of ImageJ: apply that there, with Image > Type > 32-bit")
    offset, slope = float(metadata.get("c0", 0)), float(metadata.get("c1", 1))
    dtype = np.dtype("i2" if (offset, slope, stored.name) == (-32768, 1, "uint16") else "f4")
    return Colors(lambda values: (values * slope + offset).astype(dtype), samples, dtype)


def _straight(convert: Callable[[Array], Array], alpha: int, opaque: int, stored: Array) -> Array:
    """The true colours of samples that were multiplied by their alpha."""
    values = np.array(convert(stored))
    share = values[..., alpha, None] / np.float32(opaque)
    colors = values[..., :alpha] / np.where(share > 0, share, 1)
    values[..., :alpha] = colors if values.dtype.kind == "f" else np.minimum(np.rint(colors), opaque)
    return values


def _coded_mode(page: Any) -> str | None:
    """Pillow's name for the colour model, if the decoded samples are not yet RGB."""
    if page.compression == COMPRESSION.APERIO_JP2000_YCBC and page.samplesperpixel == 3:
        # The decoder converts YCbCr by itself only if it is subsampled, or a JP2 header says so.
        page.parent.filehandle.seek(max(page.dataoffsets))
        head = page.parent.filehandle.read(_J2K_CHROMA_STEP + 1)
        is_converted = head.startswith(_J2K_START) and head[_J2K_CHROMA_STEP] != 1
        return None if is_converted or b"jP  " in head else "YCbCr"
    if page.photometric == PHOTOMETRIC.YCBCR and "JP" in page.compression.name:
        return None
    return _PILLOW_MODES.get(page.photometric)


def _through_pillow(mode: str, values: Array) -> Array:
    from PIL import Image

    if values.dtype.itemsize > 1:
        values = values >> (8 * values.dtype.itemsize - 8)
    samples = np.ascontiguousarray(values[..., : 4 if mode == "CMYK" else 3], np.uint8)
    width = values.shape[-2]
    image = Image.frombytes(mode, (width, samples[..., 0].size // width), samples.data)
    return np.asarray(image.convert("RGB")).reshape(*values.shape[:-1], 3)


def _look_up(palette: Array, values: Array) -> Array:
    colors = palette.take(values[..., 0], axis=0)
    return colors if values.shape[-1] == 1 else np.concatenate([colors, values[..., 1:]], axis=-1)


def _as_shades(top: int, inverted: bool, values: Array) -> Array:
    """Values from black up, with fewer than 8 bits stretched to 8. `top` is the largest that the bits hold."""
    if top < 255:
        values, top = (values.astype(np.uint16) * 255 // top).astype(np.uint8), 255
    if inverted:
        values = values.copy()
        values[..., 0] = -values[..., 0] if values.dtype.kind in "if" else top - values[..., 0]
    return values
