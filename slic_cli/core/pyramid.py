"""The shape and mask of the reduced copy on which the default mode clusters.

A reduced pixel is a pixel of the image: along each axis every `step`-th one, and the last. So a label map can be
enlarged again by filling in between pixels that keep their labels (refine.py).

Arrays here lead with an axis of images; `axis` counts the spatial axes after it.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from slic_cli.core.faces import along
from slic_cli.raster import Array

# How wide superpixels must be for a first, a second and any later halving. The later ones save little time.
_NARROWEST = (6, 10, 20)
# Up to this many pixels, filling in again costs more than reducing saves.
_SMALL_IMAGE = 64 * 64
# The share of the valid area that a reduced mask must keep.
_MASK_SHARE = 0.5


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
    while reduce and math.prod(shape) > _SMALL_IMAGE:
        widths = [width / step for width, step in zip(cell, steps, strict=True)]
        limits = [max(_NARROWEST[min(step // 2, 2)], max(widths) / 1.5) for step in steps]
        axes = [axis for axis, limit in enumerate(limits) if widths[axis] >= limit]
        if not axes:
            break
        reduced = [masks[-1]]
        for axis in axes:
            reduced.append(None if reduced[-1] is None else _halve(reduced[-1], axis))
        if reduced[-1] is not None and np.count_nonzero(reduced[-1]) << len(halvings + axes) < _MASK_SHARE * count:
            break
        halvings += axes
        masks += reduced[1:]
        steps = [step * 2 if axis in axes else step for axis, step in enumerate(steps)]
    smoothed = tuple(smooth and width >= _NARROWEST[0] for width in cell)
    return Pyramid(tuple(halvings), tuple(masks), tuple(steps), smoothed)


def _halve(valid: Array, axis: int) -> Array:
    """A reduced pixel is valid if the pixels up to its neighbours are: what is joined there is joined at full size."""
    kept = thin(valid, axis, 2)
    between = np.ascontiguousarray(valid[along(axis + 1, slice(1, None, 2))])
    kept[along(axis + 1, slice(between.shape[axis + 1]))] &= between
    kept[along(axis + 1, slice(1, None))] &= between[along(axis + 1, slice(kept.shape[axis + 1] - 1))]
    if valid.shape[axis + 1] % 2 == 0:  # the last two reduced pixels are neighbours in the image
        kept[along(axis + 1, -1)] &= valid[along(axis + 1, -2)]
    return kept


def erode(valid: Array, axis: int) -> Array:
    """Keep the pixels whose two neighbours are valid too."""
    eroded = valid.copy()
    eroded[along(axis + 1, slice(1, None))] &= valid[along(axis + 1, slice(-1))]
    eroded[along(axis + 1, slice(-1))] &= valid[along(axis + 1, slice(1, None))]
    return eroded


def thin(values: Array, axis: int, step: int) -> Array:
    """The pixels on the lattice of one axis."""
    if step == 1:
        return values
    shape = list(values.shape)
    shape[axis + 1] = len(lattice(shape[axis + 1], step))
    kept = np.empty(shape, values.dtype)
    kept[along(axis + 1, slice(-1))] = values[along(axis + 1, slice(None, -1, step))]
    kept[along(axis + 1, -1)] = values[along(axis + 1, -1)]
    return kept
