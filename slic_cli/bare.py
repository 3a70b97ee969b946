"""Arrays that carry no metadata: which axis holds the bands, and whether the last band is alpha."""

import os
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.errors import ImageError, SettingError
from slic_cli.raster import Array, Raster, assemble, check_values

ChannelAxis: TypeAlias = int | Literal["auto"] | None

# Shares of the pixels, and of full opacity, by which alpha is told from data.
_MOSTLY, _A_FEW, _THIN, _FAINT = 0.5, 0.05, 0.25, 0.1
_CODED_MODES = ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV")


def from_array(image: ArrayLike, channel_axis: ChannelAxis, *, plain: bool, bands: tuple[int, ...] | None) -> Raster:
    """Interpret an array that carries no metadata. With `plain`, no band is alpha; nor is one listed in `bands`."""
    refuse_path(image)
    if any(isinstance(band, str) for band in bands or ()):
        raise SettingError("bands", "must be numbers from 1, since an array's bands have no names")
    if getattr(image, "mode", None) in _CODED_MODES:
        raise ImageError('this Pillow image does not hold plain grey or RGB values: pass image.convert("RGB")')
    pixels = _bands_last(np.asarray(image), channel_axis)
    check_values(pixels.dtype, pixels.shape)
    count = pixels.shape[-1]
    alpha = guess_alpha(pixels, bands) if count in (2, 4) and may_be_alpha(count - 1, plain, bands) else None
    missing = _bands_last(np.ma.getmaskarray(image), channel_axis) if isinstance(image, np.ma.MaskedArray) else None
    return assemble(Raster(pixels, None, missing), is_rgb=True, alpha=alpha, bands=bands)


def refuse_path(image: object, taker: str = "this") -> None:
    if isinstance(image, str | bytes | os.PathLike):
        raise ImageError(
            f"{taker} takes arrays, and was given a path or bytes: read the image first, as with imageio.v3.imread, "
            "or use segment_files"
        )


def may_be_alpha(band: int, plain: bool, bands: tuple[int, ...] | None) -> bool:
    """A band (from 0) is data if all are `plain` bands, or if it is among the `bands` (from 1) to cluster on."""
    return not plain and band + 1 not in (bands or ())


def guess_alpha(pixels: Array, bands: tuple[int, ...] | None) -> int | None:
    """The last band, if it looks like alpha. If it does not, `bands` must say what to cluster on."""
    if looks_like_alpha(pixels[..., -1]):
        return int(pixels.shape[-1]) - 1
    if bands is None:
        raise ImageError(
            f"the last of {pixels.shape[-1]} channels does not look like alpha, and may be data such as depth or near "
            'infrared: use color_space="bands" (--color-space bands) to cluster on every channel, or remove it'
        )
    return None


def _bands_last(array: Array, channel_axis: ChannelAxis) -> Array:
    if channel_axis == "auto":
        if array.ndim != 2 and not (array.ndim == 3 and array.shape[-1] <= 4):
            raise ImageError(
                f"cannot tell the axes of an array of shape {array.shape}: pass channel_axis=None for a volume, "
                "or the axis that holds the bands (channel_axis=0 or channel_axis=-1)"
            )
        channel_axis = None if array.ndim == 2 else -1
    if channel_axis is None:
        pixels = array[..., None]
    elif (
        type(channel_axis) is int or isinstance(channel_axis, np.integer)
    ) and -array.ndim <= channel_axis < array.ndim:
        pixels = array if channel_axis == -1 else np.moveaxis(array, channel_axis, -1)
    else:
        raise SettingError("channel_axis", f'must be "auto", None or an axis of the image, not {channel_axis!r}')
    if pixels.ndim not in (3, 4):
        raise ImageError(
            f"an image has 2 axes and a volume 3, besides their bands; shape {array.shape} with "
            f"channel_axis={channel_axis} has {pixels.ndim - 1}"
        )
    return pixels


def looks_like_alpha(last: Array) -> bool:
    """Whether a band is mostly fully opaque or fully clear, and anything else is only the edge between the two.

    Zeros alone prove nothing if what is left is never opaque: a scene's margin and a sparse channel look like that.
    """
    opaque_values = [1, 255] if last.dtype.kind in "bf" else [np.iinfo(last.dtype).max]
    if last.dtype.kind in "iu" and last.dtype.itemsize > 2:
        opaque_values.append(255)
    counts = [np.count_nonzero(last == value) for value in opaque_values]
    opaque, clear, top = sum(counts), last == 0, opaque_values[int(np.argmax(counts))]
    clear_count = np.count_nonzero(clear)
    if opaque + clear_count < _MOSTLY * last.size or opaque < _A_FEW * (last.size - clear_count):
        return False
    between = ~clear & (last != top)
    count = np.count_nonzero(between)
    # An anti-aliased edge is a few pixels wide, while the things in front of a depth map's far plane are not.
    inside = between[..., 2:-2, 2:-2] & between[..., :-4, 2:-2] & between[..., 4:, 2:-2]
    inside &= between[..., 2:-2, :-4] & between[..., 2:-2, 4:]
    if np.count_nonzero(inside) <= _THIN * count:
        return True
    # A soft edge or a shadow is wide too, but it fades into a clear background. Holes in a depth map are cliffs.
    beside_clear = last[..., 1:][clear[..., :-1] & between[..., 1:]]
    return bool(2 * clear_count >= count and beside_clear.size and np.median(beside_clear) <= _FAINT * top)
