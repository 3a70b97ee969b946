"""The working colours to cluster: smoothed, reduced as the pyramid says, and converted.

Arrays here lead with an axis of images; `axis` counts the spatial axes after it.
"""

import itertools

import numpy as np

from slic_cli.core.color import DEEP_WHITE, Tone
from slic_cli.core.pyramid import Pyramid, erode, lattice, thin
from slic_cli.raster import Array

# Smoothing changes no pixel by more than this many times its mean change.
_MOST_CHANGE = 5
_CHUNK_PIXELS = 1 << 16


def working_colors(pixels: Array, tone: Tone, pyramid: Pyramid, sigmas: list[float] | None, *, exact: bool) -> Array:
    """(features, images, *reduced shape) for (images, *shape, bands) pixels. `sigmas` ask for a Gaussian."""
    sharp, smooth, white = _gaussian(pixels, tone, pyramid, sigmas) if sigmas else _binomial(pixels, tone, pyramid)
    if smooth is not None:
        sharp = smooth if exact else _keep_edges(sharp, smooth, _trusted(pyramid))
    if white > DEEP_WHITE:
        sharp, white = sharp // (white // DEEP_WHITE), DEEP_WHITE
    return _convert(sharp, white, tone)


def _planes(levels: Array, steps: tuple[int, ...] | list[int]) -> Array:
    """From (images, *shape, bands) to (images, bands, *shape), on a lattice."""
    for axis, step in enumerate(steps[:-1]):
        levels = thin(levels, axis, step)
    return thin(levels.transpose(0, -1, *range(1, levels.ndim - 1)), len(steps), steps[-1])


def _binomial(pixels: Array, tone: Tone, pyramid: Pyramid) -> tuple[Array, Array | None, int]:
    """Planes of levels before and after [1 2 1] at half the step, and their white. Other pixels are never read."""
    steps = [min(step, 2) if smoothed else 1 for step, smoothed in zip(pyramid.steps, pyramid.smoothed, strict=True)]
    for axis, step in enumerate(steps):
        if pyramid.steps[axis] > step:
            pixels = pixels.take(lattice(pixels.shape[axis + 1], pyramid.steps[axis] // step), axis + 1)
    levels, white = tone.levels(pixels)
    sharp, gain = _planes(levels, steps), 4 ** sum(pyramid.smoothed)
    if gain == 1:
        return sharp, None, white
    dtype, last = np.int16 if white == 255 else np.int32, len(steps) - 1
    for axis in itertools.compress(range(len(steps)), pyramid.smoothed):
        levels = _blur_columns(levels, dtype) if axis == last else _blur_rows(levels, axis, steps[axis], dtype)
    return np.multiply(sharp, gain, dtype=dtype), _planes(levels, [1] * last + steps[last:]), white * gain


def _blur_rows(levels: Array, axis: int, step: int, dtype: type) -> Array:
    """[1 2 1] along a leading axis, on its lattice only. The gain is 4."""
    kept = lattice(levels.shape[axis + 1], step)
    total: Array = levels.take(kept, axis + 1).astype(dtype, copy=False)
    total += total
    total += levels.take(kept - 1, axis + 1, mode="clip")
    total += levels.take(kept + 1, axis + 1, mode="clip")
    return total


def _blur_columns(levels: Array, dtype: type) -> Array:
    """[1 2 1] along the last spatial axis, on the flat array, since NumPy is slow on short pixels. The gain is 4."""
    bands = levels.shape[-1]
    flat: Array = levels.ravel().astype(dtype, copy=False)
    total: Array = np.empty(levels.shape, dtype)
    pairs = flat[:-bands] + flat[bands:]
    np.add(pairs[:-bands], pairs[bands:], out=total.ravel()[bands:-bands])
    rows = flat.reshape(levels.shape)
    total[..., 0, :] = 3 * rows[..., 0, :] + rows[..., 1, :]
    total[..., -1, :] = 3 * rows[..., -1, :] + rows[..., -2, :]
    return total


def _gaussian(pixels: Array, tone: Tone, pyramid: Pyramid, sigmas: list[float]) -> tuple[Array, Array, int]:
    """Like `_binomial`. Only valid pixels have weight."""
    levels, white = tone.levels(pixels)
    valid, gain = pyramid.masks[0], DEEP_WHITE // white
    smooth = levels if valid is None else np.concatenate([levels * valid[..., None], valid[..., None]], axis=-1)
    for axis, (sigma, step) in enumerate(zip(sigmas, pyramid.steps, strict=True)):
        smooth = _gaussian_along(smooth, axis, sigma, step)
    planes = np.moveaxis(smooth, -1, 1)
    if valid is not None:
        planes = planes[:, :-1] / np.maximum(planes[:, -1:], np.float32(1e-30))
    sharp = _planes(levels, pyramid.steps).astype(np.int32) * gain
    return sharp, np.rint(planes * gain).astype(np.int32, order="C"), DEEP_WHITE


def _gaussian_along(values: Array, axis: int, sigma: float, step: int) -> Array:
    """Filter one axis on its lattice only, out to 4 sigma, with the edges reflected."""
    size, radius = values.shape[axis + 1], int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    source, kept = np.pad(np.arange(size), radius, mode="symmetric"), lattice(size, step)
    total = np.zeros((*values.shape[: axis + 1], len(kept), *values.shape[axis + 2 :]), np.float32)
    for tap, weight in enumerate((weights / weights.sum()).astype(np.float32)):
        total += values.take(source[kept + tap], axis + 1) * weight
    return total


def _trusted(pyramid: Pyramid) -> Array | None:
    """The valid pixels whose [1 2 1] reads no invalid one. Along halved axes the mask is eroded already."""
    valid = pyramid.masks[-1]
    for axis, step in enumerate(pyramid.steps):
        if valid is not None and step == 1 and pyramid.smoothed[axis]:
            valid = erode(valid, axis)
    return valid


def _keep_edges(sharp: Array, smooth: Array, trusted: Array | None) -> Array:
    """Limit what smoothing changes, or a clean edge would become a band of mixed colour that clusters on its own."""
    change = (smooth - sharp).reshape(*sharp.shape[:2], -1)
    count = change.shape[-1]
    if trusted is not None:
        change *= trusted.ravel()
        count = max(1, int(np.count_nonzero(trusted)))
    # Deep levels are 256 times finer. Rounding the limit alike gives a deep copy of an image the same result.
    unit = 1 if sharp.dtype == np.int16 else 256
    total = np.abs(change).sum(axis=-1, keepdims=True, dtype=np.int64)
    limit = (np.minimum(_MOST_CHANGE * total // (count * unit) + 1, 1 << 14) * unit).astype(change.dtype)
    sharp += change.clip(-limit, limit).reshape(sharp.shape)
    return sharp


def _convert(planes: Array, white: int, tone: Tone) -> Array:
    """Working colours for (images, bands, *shape) levels, in chunks that stay in the cache."""
    flat = planes.reshape(*planes.shape[:2], -1)
    chunks = [
        tone.space(np.ascontiguousarray(flat[..., start : start + _CHUNK_PIXELS]), white)
        for start in range(0, flat.shape[-1], _CHUNK_PIXELS)
    ]
    colors = np.ascontiguousarray((chunks[0] if len(chunks) == 1 else np.concatenate(chunks, axis=-1)).swapaxes(0, 1))
    return colors.reshape(*colors.shape[:2], *planes.shape[2:])
