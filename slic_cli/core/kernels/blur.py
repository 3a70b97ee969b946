"""Blurs along one axis that compute only the pixels that are kept."""

import numpy as np

from slic_cli.core.arrays import Floats, Levels
from slic_cli.core.faces import along
from slic_cli.raster import Array


def binomial(values: Levels, axis: int, step: int, dtype: type) -> Levels:
    """Every `step`-th result of the filter [1 2 1], which is not divided by 4. The edge pixels are repeated."""
    size = values.shape[axis]
    middle = values[along(axis, slice(None, None, step))]
    total: Levels = np.multiply(middle, 2, dtype=dtype)
    followed = len(range(1, size, step))
    total[along(axis, slice(followed))] += values[along(axis, slice(1, None, step))]
    total[along(axis, slice(1, None))] += values[along(axis, slice(step - 1, size - 1, step))]
    total[along(axis, 0)] += middle[along(axis, 0)]
    if followed < middle.shape[axis]:
        total[along(axis, -1)] += middle[along(axis, -1)]
    return total


def gaussian(values: Array, axis: int, step: int, sigma: float) -> Floats:
    """Every `step`-th result of a Gaussian filter that reaches 4 sigma. The edges are reflected."""
    size, radius = values.shape[axis], int(4 * sigma + 0.5)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    source, kept = np.pad(np.arange(size), radius, mode="symmetric"), np.arange(0, size, step)
    total = np.zeros((*values.shape[:axis], len(kept), *values.shape[axis + 1 :]), np.float32)
    for tap, weight in enumerate((weights / weights.sum()).astype(np.float32)):
        total += values.take(source[kept + tap], axis) * weight
    return total
