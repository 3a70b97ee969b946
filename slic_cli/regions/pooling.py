"""Means over superpixels of values that cover the image at another resolution."""

import math

import numpy as np

from slic_cli.core.faces import unravel
from slic_cli.errors import SettingError
from slic_cli.raster import Array, describe
from slic_cli.regions.runs import Regions, ranges


def pool(regions: Regions, values: Array) -> Array:
    """Each cell of `values` counts by the area that it shares with a superpixel. The values are never resized."""
    from scipy.sparse import csr_array

    shape = regions.labels.shape
    grid, channels = values.shape[: len(shape)], values.shape[len(shape) :]
    if values.dtype.kind not in "buif" or values.ndim < len(shape) or len(channels) > 1 or 0 in values.shape:
        raise SettingError(
            "values",
            f"must be numbers with {len(shape)} axes like the labels, and channels last if there are any, "
            f"not {values.dtype} of shape {describe(values.shape)}",
        )
    rows, cells, weights = _shared_areas(regions, grid)
    weights /= np.bincount(rows, weights)[rows]
    matrix = csr_array((weights, (rows, cells)), shape=(len(regions.present), math.prod(grid)))
    dtype = np.float32 if values.dtype in (np.float16, np.float32) else np.float64
    return np.asarray(matrix.astype(dtype) @ values.reshape(-1, *channels).astype(dtype, copy=False))


def _shared_areas(regions: Regions, grid: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """(superpixel's row, flat cell, area) for each piece of a run that lies in one cell of the grid."""
    runs, shape = regions.sorted_runs, regions.labels.shape
    run = np.arange(len(runs.starts))
    cells, weights = np.zeros(len(run), np.intp), np.ones(len(run))
    for axis, first in enumerate(unravel(runs.starts, shape)):
        # In these units a pixel is `count` long and a cell is `size` long, so every overlap is a whole number.
        size, count = shape[axis], grid[axis]
        low = first[run] * count
        high = low + (runs.lengths[run] if axis == len(shape) - 1 else 1) * count
        spans = (high - 1) // size - low // size + 1
        cell = ranges(low // size, spans)
        run, cells, weights, low, high = (np.repeat(each, spans) for each in (run, cells, weights, low, high))
        weights *= np.minimum(high, (cell + 1) * size) - np.maximum(low, cell * size)
        cells = cells * count + cell
    return np.searchsorted(regions.present, runs.labels)[run], cells, weights
