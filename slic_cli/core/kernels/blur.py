"""Blurs along one axis that compute only the pixels that are kept."""

import numpy as np

from slic_cli.core.arrays import Floats, Levels
from slic_cli.core.faces import along
from slic_cli.raster import Array


def binomial(values: Levels, steps: dict[int, int], dtype: type) -> Levels:
    """The filter [1 2 1] along each axis in `steps`, at every so many pixels. It is not divided.

    Edges are repeated. The axes keep their order in memory, so that interleaved bands are filtered along whole rows.
    """
    shape = [size + 2 * (axis in steps) for axis, size in enumerate(values.shape)]
    total: Levels = np.empty_like(values, dtype, shape=shape)
    total[tuple(slice(1, -1) if axis in steps else slice(None) for axis in range(values.ndim))] = values
    for axis in steps:
        total[along(axis, 0)], total[along(axis, -1)] = total[along(axis, 1)], total[along(axis, -2)]
    for axis, step in steps.items():
        # Along a row, adding all the pixels is quicker than adding every other one.
        early, late = (1, step) if axis == values.ndim - 1 else (step, 1)
        middle = total[along(axis, slice(1, -1, early))]
        total = total[along(axis, slice(None, -2, early))] + total[along(axis, slice(2, None, early))]
        total += middle
        total += middle
        total = total[along(axis, slice(None, None, late))]
    return total


def gaussian(values: Array, axis: int, step: int, sigma: float) -> Floats:
    """Every `step`-th result of a Gaussian filter that reaches 4 sigma. The edges are reflected."""
    size, radius = values.shape[axis], int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    source, kept = np.pad(np.arange(size), radius, mode="symmetric"), np.arange(0, size, step)
    total = np.zeros((*values.shape[:axis], len(kept), *values.shape[axis + 1 :]), np.float32)
    for tap, weight in enumerate((weights / weights.sum()).astype(np.float32)):
        total += values.take(source[kept + tap], axis) * weight
    return total
