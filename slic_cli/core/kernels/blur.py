"""Blurs along one axis that compute only the pixels that are kept."""

import numpy as np

from slic_cli.core.arrays import Floats, Levels
from slic_cli.core.faces import along
from slic_cli.raster import Array


def binomial(values: Levels, axis: int, step: int, dtype: type) -> Levels:
    """Every `step`-th result of the filter [1 2 1], which is not divided by 4. The edge pixels are repeated.

    The additions run over whole flat arrays, in the order that the values have in memory, which is twice as quick.
    """
    # Along a row, adding all the pixels is quicker than picking every other one first.
    early = 1 if axis == values.ndim - 1 else step
    middle, after = values[along(axis, slice(None, None, early))], values[along(axis, slice(1, None, early))]
    count, reach = middle.shape[axis], 2 // early
    shape = (*values.shape[:axis], count + reach, *values.shape[axis + 1 :])
    total: Levels = np.empty_like(values, dtype, shape=shape)
    beside = np.empty_like(total)
    total[along(axis, slice(count))] = middle
    beside[along(axis, slice(reach))] = values[along(axis, slice(1))]
    beside[along(axis, slice(reach, reach + after.shape[axis]))] = after
    beside[along(axis, slice(reach + after.shape[axis], None))] = values[along(axis, slice(-1, None))]
    flat, flat_beside, shift = total.ravel("K"), beside.ravel("K"), reach * total.strides[axis] // total.itemsize
    flat += flat
    flat += flat_beside
    flat[:-shift] += flat_beside[shift:]
    return total[along(axis, slice(0, count, step // early))]


def gaussian(values: Array, axis: int, step: int, sigma: float) -> Floats:
    """Every `step`-th result of a Gaussian filter that reaches 4 sigma. The edges are reflected."""
    size, radius = values.shape[axis], int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    source, kept = np.pad(np.arange(size), radius, mode="symmetric"), np.arange(0, size, step)
    total = np.zeros((*values.shape[:axis], len(kept), *values.shape[axis + 1 :]), np.float32)
    for tap, weight in enumerate((weights / weights.sum()).astype(np.float32)):
        total += values.take(source[kept + tap], axis) * weight
    return total
