"""The one layout in which images travel: grey, colour and multi-band, flat or a volume."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from slic_cli.errors import ImageError, SettingError

Array: TypeAlias = NDArray[Any]
# A box of an image: one slice, with its start and stop, for each spatial axis.
Window: TypeAlias = tuple[slice, ...]
ChannelAxis: TypeAlias = int | Literal["auto"] | None

_MOSTLY, _A_FEW = 0.5, 0.05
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


def assemble(
    pixels: Array, *, is_rgb: bool, alpha: int | None, bands: tuple[int, ...] | None, nodata: float | None = None
) -> Raster:
    """Make a raster of (*shape, bands) pixels. Band `alpha` is taken out.

    Alpha 0, `nodata` in every band, and NaN in any of the `bands` clustered on (from 1) mark invalid pixels.
    """
    if pixels.dtype.kind not in "buif":
        raise ImageError(f"the values are {pixels.dtype}; images must hold integers, floats or booleans")
    if pixels.size == 0:
        raise ImageError(f"the image has no pixels: it is {describe(pixels.shape)}")
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    colors = pick_bands(pixels, tuple(band for band in range(pixels.shape[-1]) if band != alpha))
    raster = Raster(colors, is_rgb=is_rgb and colors.shape[-1] == 3)
    if alpha is not None:
        raster = raster.within(pixels[..., alpha] > 0)
    if colors.dtype.kind == "f" and not (finite := np.isfinite(colors)).all():
        used = [band + 1 in (bands or [band + 1]) for band in range(colors.shape[-1])]
        raster = raster.within(~(~finite @ np.array(used)))
    if nodata is not None:
        with np.errstate(over="ignore"):
            raster = raster.within(any_band(colors != nodata))
    return raster


def any_band(flags: Array) -> Array:
    """Whether any band of each pixel is set. A boolean product is several times quicker than `any` on a short axis."""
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
    count = pixels.shape[-1]
    alpha = None
    if count in (2, 4) and not plain and count not in (bands or ()) and pixels.size and pixels.dtype.kind in "buif":
        if _looks_like_alpha(pixels):
            alpha = count - 1
        elif bands is None:
            raise ImageError(
                f"the last of {count} channels does not look like alpha, and may be data such as near infrared: "
                'use color_space="bands" (--color-space bands) to cluster on every channel, or remove it'
            )
    raster = assemble(pixels, is_rgb=True, alpha=alpha, bands=bands)
    if isinstance(image, np.ma.MaskedArray):
        raster = raster.within(~any_band(_bands_last(np.ma.getmaskarray(image), channel_axis)))
    return raster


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
    elif np.issubdtype(type(channel_axis), np.integer) and -array.ndim <= channel_axis < array.ndim:
        pixels = array if channel_axis == -1 else np.moveaxis(array, channel_axis, -1)
    else:
        raise SettingError("channel_axis", f'must be "auto", None or an axis of the image, not {channel_axis!r}')
    if pixels.ndim not in (3, 4):
        raise ImageError(
            f"an image has 2 axes and a volume 3, besides their bands; shape {array.shape} with "
            f"channel_axis={channel_axis} has {pixels.ndim - 1}"
        )
    return pixels


def _looks_like_alpha(pixels: Array) -> bool:
    """Whether the last band is mostly fully opaque or fully clear.

    Zeros alone prove nothing if what is left is never opaque: a scene's margin and a sparse channel look like that.
    """
    last = pixels[..., -1]
    opaque_values = [1, 255] if last.dtype.kind in "bf" else [np.iinfo(last.dtype).max]
    if last.dtype.kind in "iu" and last.dtype.itemsize > 2:
        opaque_values.append(255)
    opaque = sum(np.count_nonzero(last == value) for value in opaque_values)
    clear = np.count_nonzero(last == 0)
    return bool(opaque + clear >= _MOSTLY * last.size and opaque >= _A_FEW * (last.size - clear))
