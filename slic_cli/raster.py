"""The one layout in which images travel: grey, colour and multi-band, flat or a volume."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from slic_cli.box import Box
from slic_cli.errors import ImageError

Array: TypeAlias = NDArray[Any]
# Runs a function, under a name, on the pixels and the valid mask of every window of an image, and lists its results.
Survey: TypeAlias = Callable[[str, Callable[[Array, Array | None], Array]], list[Array]]

_NODATA_TOLERANCE = 2 * float(np.finfo(np.float32).eps)


class Raster(NamedTuple):
    """Pixels, and what is known about them. A reader gives only the first three.

    pixels       (*shape, bands) in the source's own units; once assembled, C-contiguous and without alpha
    valid        (*shape) bool, or None when every pixel counts
    missing      (*shape, bands) bool: values to leave out of a band's statistics, or None if no valid pixel has one
    is_rgb       whether the bands are red, green and blue
    spacing      the size of a pixel along each axis, if the source says
    metres       the same in metres, if the source gives a real unit
    empty_bands  the bands, from 0, that have no value at all and so are not clustered on
    is_inverted  whether viewers show low values as white
    colors       of other bands, those from 0 that are red, green and blue, if the source says
    survey       set if the pixels are only a sample of a large image: (n, 2) pairs, each a pixel and the next one
    """

    pixels: Array
    valid: Array | None = None
    missing: Array | None = None
    is_rgb: bool = False
    spacing: tuple[float, ...] | None = None
    metres: tuple[float, ...] | None = None
    empty_bands: tuple[int, ...] = ()
    is_inverted: bool = False
    colors: tuple[int, ...] | None = None
    survey: Survey | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.pixels.shape[:-1]

    def within(self, mask: Array) -> "Raster":
        """The same image, valid only where `mask` is true."""
        if mask.shape != self.shape:
            raise ImageError(f"the mask is {describe(mask.shape)} but the image is {describe(self.shape)}")
        return self if mask.all() else self._replace(valid=_both(self.valid, mask))

    def apply(self, change: Callable[[Array], Array]) -> "Raster":
        """With the same change to the leading axes of each array."""
        valid = None if self.valid is None else change(self.valid[..., None])[..., 0]
        return Raster(change(self.pixels), valid, None if self.missing is None else change(self.missing), *self[3:])

    def crop(self, box: Box) -> "Raster":
        return self.apply(lambda values: contiguous(values[box]))


def join_rasters(box: Box, pieces: Iterable[tuple[Box, Raster]]) -> Raster:
    """What a reader gives for `box`, from what it gave for some boxes that cover it."""
    arrays: dict[str, Array] = {}
    for place, piece in pieces:
        shared = place & box
        for name, values in zip(("pixels", "valid", "missing"), piece, strict=False):
            if isinstance(values, np.ndarray):
                if name not in arrays:
                    blank = np.ones if name == "valid" else np.zeros
                    arrays[name] = blank((*box.shape, *values.shape[len(box) :]), values.dtype)
                arrays[name][shared.relative_to(box)] = values[shared.relative_to(place)]
    return Raster(arrays["pixels"], arrays.get("valid"), arrays.get("missing"))


class Streamed(NamedTuple):
    """An array too large to hold: its values in C order, some at a time."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    values: Iterable[Array]

    @classmethod
    def of(cls, whole: Array) -> "Streamed":
        return cls(whole.shape, whole.dtype, [whole])

    def whole(self) -> Array:
        return np.concatenate([values.ravel() for values in self.values], dtype=self.dtype).reshape(self.shape)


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
    read: Raster,
    *,
    is_rgb: bool,
    alpha: int | None,
    bands: tuple[int, ...] | None,
    nodata: float | None = None,
    empty_bands: tuple[int, ...] | None = None,
) -> Raster:
    """Make an image of what was `read`. Band `alpha` is taken out.

    A value is missing if it is `nodata`, is not finite, or is marked in `missing`. A pixel is invalid if it is not
    `valid`, has alpha 0, or misses a value in one of the `bands` clustered on (from 1) that is not an empty band.
    """
    pixels, valid, missing = read[:3]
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
    return Raster(pixels, valid, missing, is_rgb, empty_bands=empty_bands or ())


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
