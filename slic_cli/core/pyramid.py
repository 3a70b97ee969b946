"""The reduced, smoothed copy on which the default mode clusters.

A reduced pixel is a pixel of the image: along each axis every `step`-th one, and the last. So a label map can be
enlarged again by filling in between pixels that keep their labels (refine.py).

Arrays here lead with an axis of images; `axis` counts the spatial axes after it.
"""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from slic_cli.core.color import DEEP_WHITE, Tone
from slic_cli.core.faces import along
from slic_cli.raster import Array

# How wide superpixels must be for a first, a second and any later halving. The later ones save little time.
_NARROWEST = (6, 10, 20)
# Up to this many pixels, filling in again costs more than reducing saves.
SMALL_IMAGE = 64 * 64
# The share of the valid area that a reduced mask must keep.
_MASK_SHARE = 0.6
_CHUNK_PIXELS = 1 << 16


@dataclass(frozen=True)
class Pyramid:
    """`halvings` are the axes halved, in order; `masks` the valid pixels before each halving and after the last."""

    halvings: tuple[int, ...]
    masks: tuple[Array | None, ...]
    steps: tuple[int, ...]
    smoothed: tuple[bool, ...]


@lru_cache(maxsize=64)
def lattice(size: int, step: int) -> Array:
    """The coordinates of the pixels that an axis keeps."""
    return np.minimum(np.arange(0, size - 1 + step, step), size - 1)


def plan_pyramid(
    shape: tuple[int, ...], cell: tuple[float, ...], valid: Array | None, *, reduce: bool, smooth: bool
) -> Pyramid:
    """Halve the axes along which superpixels, `cell` pixels wide, are widest, while they stay wide enough."""
    halvings: list[int] = []
    masks = [valid]
    steps = [1] * len(shape)
    count = 0 if valid is None else int(np.count_nonzero(valid))
    while reduce and math.prod(shape) > SMALL_IMAGE:
        widths = [width / step for width, step in zip(cell, steps, strict=True)]
        limits = [max(_NARROWEST[min(step // 2, 2)], max(widths) / 1.5) for step in steps]
        axes = [axis for axis, limit in enumerate(limits) if widths[axis] >= limit]
        if not axes:
            break
        reduced = [masks[-1]]
        for axis in axes:
            reduced.append(None if reduced[-1] is None else _thin(_erode(reduced[-1], axis), axis, 2))
        if reduced[-1] is not None and np.count_nonzero(reduced[-1]) << len(halvings + axes) < _MASK_SHARE * count:
            break
        halvings += axes
        masks += reduced[1:]
        steps = [step * 2 if axis in axes else step for axis, step in enumerate(steps)]
    smoothed = tuple(smooth and width >= _NARROWEST[0] for width in cell)
    return Pyramid(tuple(halvings), tuple(masks), tuple(steps), smoothed)


def _erode(valid: Array, axis: int) -> Array:
    """Keep the pixels whose two neighbours are valid too: neighbours on a reduced mask are then joined at full size."""
    eroded = valid.copy()
    eroded[along(axis + 1, slice(1, None))] &= valid[along(axis + 1, slice(-1))]
    eroded[along(axis + 1, slice(-1))] &= valid[along(axis + 1, slice(1, None))]
    return eroded


def _thin(values: Array, axis: int, step: int) -> Array:
    """The pixels on the lattice of one axis."""
    if step == 1:
        return values
    shape = list(values.shape)
    shape[axis + 1] = len(lattice(shape[axis + 1], step))
    kept = np.empty(shape, values.dtype)
    kept[along(axis + 1, slice(-1))] = values[along(axis + 1, slice(None, -1, step))]
    kept[along(axis + 1, -1)] = values[along(axis + 1, -1)]
    return kept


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


def reduced_colors(pixels: Array, tone: Tone, pyramid: Pyramid) -> Array:
    """Working colours (features, images, *reduced shape) for (images, *shape, bands) pixels."""
    # Smoothing reaches half a step, so the pixels in between are never read.
    steps = [min(step, 2) if smoothed else 1 for step, smoothed in zip(pyramid.steps, pyramid.smoothed, strict=True)]
    for axis, step in enumerate(steps):
        if pyramid.steps[axis] > step:
            pixels = pixels.take(lattice(pixels.shape[axis + 1], pyramid.steps[axis] // step), axis + 1)
    sharp, white = tone.levels(pixels)
    levels, dtype = sharp, np.uint16 if white == 255 else np.uint32
    for axis in itertools.compress(range(len(steps)), pyramid.smoothed):
        is_last = axis == len(steps) - 1
        levels = _blur_columns(levels, dtype) if is_last else _blur_rows(levels, axis, steps[axis], dtype)
    gain = 4 ** sum(pyramid.smoothed)
    if pyramid.masks[0] is not None and gain > 1:
        _unblur_mask_edges(levels, sharp, gain, pyramid, steps)
    planes = _thin(levels.transpose(0, -1, *range(1, levels.ndim - 1)), len(steps), steps[-1])
    if white == DEEP_WHITE:
        return _convert(planes // gain, white, tone)
    return _convert(planes, white * gain, tone)


def _unblur_mask_edges(levels: Array, sharp: Array, gain: int, pyramid: Pyramid, steps: list[int]) -> None:
    """Restore the pixels whose smoothing read an invalid one. Halved axes need none of this: their masks are eroded."""
    valid = inside = pyramid.masks[-1]
    assert valid is not None
    assert inside is not None
    for axis, step in enumerate(pyramid.steps):
        if step == 1 and pyramid.smoothed[axis]:
            inside = _erode(inside, axis)
    if inside is not valid:
        image, *edge = np.nonzero(valid & ~inside)
        source = [lattice(size, step)[at] for size, step, at in zip(sharp.shape[1:], steps, edge, strict=False)]
        levels[(image, *edge[:-1], source[-1])] = gain * sharp[(image, *source)].astype(levels.dtype)


def _convert(planes: Array, white: int, tone: Tone) -> Array:
    """Working colours for (images, bands, *shape) levels, in chunks that stay in the cache."""
    flat = planes.reshape(*planes.shape[:2], -1)
    chunks = [
        tone.space(np.ascontiguousarray(flat[..., start : start + _CHUNK_PIXELS]), white)
        for start in range(0, flat.shape[-1], _CHUNK_PIXELS)
    ]
    colors = np.ascontiguousarray((chunks[0] if len(chunks) == 1 else np.concatenate(chunks, axis=-1)).swapaxes(0, 1))
    return colors.reshape(*colors.shape[:2], *planes.shape[2:])


def gaussian(pixels: Array, valid: Array | None, tone: Tone, sigmas: list[float]) -> tuple[Array, Tone]:
    """Smooth (images, *shape, bands) pixels over the valid ones only. Returns deep levels, and the tone for them."""
    from scipy import ndimage  # slow to import

    def blur(values: Array) -> Array:
        return np.asarray(ndimage.gaussian_filter(values, (0, *sigmas), output=np.float32, mode="reflect"))

    levels, white = tone.levels(pixels)
    weight = 1 if valid is None else np.maximum(blur(valid.astype(np.float32)), np.float32(1e-30))
    smooth = np.empty(levels.shape, np.uint16)
    for band in range(levels.shape[-1]):
        plane = levels[..., band].astype(np.uint16) * (DEEP_WHITE // white)
        smooth[..., band] = np.rint(blur(plane if valid is None else plane * valid) / weight)
    bands = len(tone.bands)
    return smooth, Tone(tone.bands, (0.0,) * bands, (float(DEEP_WHITE),) * bands, tone.space)
