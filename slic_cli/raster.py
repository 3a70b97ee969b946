"""The one layout in which images travel: grey, colour and multi-band, flat or a volume."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slic_cli.errors import ImageError, SettingError

Array: TypeAlias = NDArray[Any]
# A box of an image: one slice, with its start and stop, for each spatial axis.
Window: TypeAlias = tuple[slice, ...]
ChannelAxis: TypeAlias = int | Literal["auto"] | None

# Shares of the pixels, and of full opacity, by which alpha is told from data.
_MOSTLY, _A_FEW, _THIN, _FAINT = 0.5, 0.05, 0.25, 0.1
_NODATA_TOLERANCE = 2 * float(np.finfo(np.float32).eps)
_CODED_MODES = ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV")


@dataclass(frozen=True)
class Raster:
    """Pixels, and what is known about them.

    pixels       (*shape, bands), C-contiguous, in the source's own units, without alpha
    valid        (*shape) bool, or None when every pixel counts
    is_rgb       whether the bands are red, green and blue
    spacing      the size of a pixel along each axis, if the source says
    metres       the same in metres, if the source gives a real unit
    missing      (*shape, bands) bool: values to leave out of a band's statistics, or None if no valid pixel has one
    empty_bands  the bands, from 0, that have no value at all and so are not clustered on
    """

    pixels: Array
    valid: Array | None = None
    is_rgb: bool = False
    spacing: tuple[float, ...] | None = None
    metres: tuple[float, ...] | None = None
    missing: Array | None = None
    empty_bands: tuple[int, ...] = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:-1]

    def within(self, mask: Array) -> "Raster":
        """The same image, valid only where `mask` is true."""
        if mask.shape != self.shape:
            raise ImageError(f"the mask is {describe(mask.shape)} but the image is {describe(self.shape)}")
        if mask.all():
            return self
        return replace(self, valid=mask if self.valid is None else mask & self.valid)


def describe(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def pick_bands(pixels: Array, bands: tuple[int, ...]) -> Array:
    """Those bands of (..., bands) pixels, C-contiguous, and without a copy where possible."""
    if bands == tuple(range(pixels.shape[-1])):
        return np.ascontiguousarray(pixels)
    if len(bands) > 4:
        return pixels.take(bands, axis=-1)
    # NumPy copies a few long planes much faster than many short pixels.
    return np.stack([pixels[..., band] for band in bands], axis=-1)


def contiguous(pixels: Array) -> Array:
    """(..., bands) pixels in C order and the machine's byte order, without a copy where possible."""
    if not pixels.dtype.isnative:
        pixels = pixels.astype(pixels.dtype.newbyteorder("="))
    if pixels.flags.c_contiguous:
        return pixels
    is_interleaved = pixels.strides[-2:] == (pixels.shape[-1] * pixels.itemsize, pixels.itemsize)
    if is_interleaved or not 1 < pixels.shape[-1] <= 4:
        return np.ascontiguousarray(pixels)
    copy = np.empty(pixels.shape, pixels.dtype)
    for band in range(pixels.shape[-1]):  # quicker, as in `pick_bands`
        copy[..., band] = pixels[..., band]
    return copy


def check_values(dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
    if dtype.kind not in "buif":
        raise ImageError(f"the values are {dtype}; images must hold integers, floats or booleans")
    if 0 in shape:
        raise ImageError(f"the image has no pixels: it is {describe(shape)}")


def assemble(
    pixels: Array,
    *,
    is_rgb: bool,
    alpha: int | None,
    bands: tuple[int, ...] | None,
    nodata: float | None = None,
    valid: Array | None = None,
    missing: Array | None = None,
    empty_bands: tuple[int, ...] | None = None,
) -> Raster:
    """Make a raster of (*shape, bands) pixels. Band `alpha` is taken out.

    A value is missing if it is `nodata`, is not finite, or is marked in `missing`. A pixel is invalid if it is not
    `valid`, has alpha 0, or misses a value in one of the `bands` clustered on (from 1) that is not an empty band.
    """
    check_values(pixels.dtype, pixels.shape)
    if alpha is not None:
        valid = _both(valid, pixels[..., alpha] > 0)
        others = tuple(band for band in range(pixels.shape[-1]) if band != alpha)
        pixels, missing = pick_bands(pixels, others), None if missing is None else pick_bands(missing, others)
    pixels = contiguous(pixels)
    is_rgb = is_rgb and pixels.shape[-1] == 3
    if pixels.dtype.kind == "f" and not (finite := np.isfinite(pixels)).all():
        missing = ~finite if missing is None else missing | ~finite
    if nodata is not None and (found := is_nodata(pixels, nodata)).any():
        if is_rgb and pixels.dtype == np.uint8:  # in a picture, a single 0 or 255 is just a strong colour
            valid = _both(valid, any_band(~found))
        else:
            missing = found if missing is None else missing | found
    if missing is not None:
        used = np.array([band + 1 in (bands or [band + 1]) for band in range(pixels.shape[-1])])
        if empty_bands is None:
            empty_bands = _empty_bands(missing, used)
        used[list(empty_bands)] = False
        valid = _both(valid, ~(missing @ used))
        if used.all() or not (missing @ ~used & valid).any():
            missing = None
    valid = None if valid is None or valid.all() else valid
    return Raster(pixels, valid, is_rgb, missing=missing, empty_bands=empty_bands or ())


def _both(valid: Array | None, more: Array) -> Array:
    return more if valid is None else valid & more


def _empty_bands(missing: Array, used: Array) -> tuple[int, ...]:
    """The bands with no value at all. If no band would be left to cluster on, the pixels are invalid instead."""
    flags = missing.reshape(-1, len(used))
    # A few pixels rule out nearly every band.
    suspects = np.flatnonzero(flags[:: max(1, len(flags) // 61)].all(axis=0)).tolist()
    empty = tuple(band for band in suspects if flags[:, band].all())
    return empty if np.delete(used, empty).any() else ()


def is_nodata(values: Array, nodata: float | Sequence[float | None]) -> Array:
    """Where (..., bands) values equal one nodata value, or each band's own. Floats match with GDAL's tolerance."""
    if isinstance(nodata, Sequence):
        flags = [is_nodata(values[..., band], np.nan if one is None else one) for band, one in enumerate(nodata)]
        return np.stack(flags, axis=-1)
    if values.dtype.kind != "f":
        return np.asarray(values == (int(nodata) if float(nodata).is_integer() else np.nan))
    with np.errstate(over="ignore", invalid="ignore"):
        wanted = values.dtype.type(nodata)
        if wanted == 0 or values.itemsize < 4 or not np.isfinite(wanted):
            return np.asarray(values == wanted)
        # The sum overflows near the lowest float, so that a value printed with too few digits still matches it.
        return np.asarray(np.abs(values - wanted) < np.abs(values + wanted) * _NODATA_TOLERANCE)


def any_band(flags: Array) -> Array:
    """Whether any band of each pixel is set. A boolean product is several times quicker than `any` on a short axis."""
    if flags.shape[-1] == 1:
        return flags[..., 0].copy()
    return np.asarray(flags @ np.ones(flags.shape[-1], bool))


def as_classes(values: Array) -> Array:
    """A class map as C-contiguous integers."""
    if values.dtype.kind in "iu":
        return np.ascontiguousarray(values)
    if values.dtype.kind == "b":
        return np.ascontiguousarray(values, np.uint8)
    if values.dtype.kind != "f" or not (np.isfinite(values) & (values == np.rint(values))).all():
        raise ImageError("the truth must hold whole class numbers; fill its gaps with a class, and ignore that one")
    return np.ascontiguousarray(values, np.int64)


def from_array(image: ArrayLike, channel_axis: ChannelAxis, *, plain: bool, bands: tuple[int, ...] | None) -> Raster:
    """Interpret an array that carries no metadata. With `plain`, no band is alpha; nor is one listed in `bands`."""
    if getattr(image, "mode", None) in _CODED_MODES:
        raise ImageError('this Pillow image does not hold plain grey or RGB values: pass image.convert("RGB")')
    pixels = _bands_last(np.asarray(image), channel_axis)
    check_values(pixels.dtype, pixels.shape)
    count = pixels.shape[-1]
    alpha = guess_alpha(pixels, bands) if count in (2, 4) and may_be_alpha(count - 1, plain, bands) else None
    missing = _bands_last(np.ma.getmaskarray(image), channel_axis) if isinstance(image, np.ma.MaskedArray) else None
    return assemble(pixels, is_rgb=True, alpha=alpha, bands=bands, missing=missing)


def may_be_alpha(band: int, plain: bool, bands: tuple[int, ...] | None) -> bool:
    """A band (from 0) is data if all are `plain` bands, or if it is among the `bands` (from 1) to cluster on."""
    return not plain and band + 1 not in (bands or ())


def guess_alpha(pixels: Array, bands: tuple[int, ...] | None) -> int | None:
    """The last band, if it looks like alpha. If it does not, `bands` must say what to cluster on."""
    if _looks_like_alpha(pixels[..., -1]):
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


def _looks_like_alpha(last: Array) -> bool:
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
