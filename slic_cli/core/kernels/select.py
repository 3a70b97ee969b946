"""Picking elements: by index, and the least of many."""

from functools import cache

import numpy as np

from slic_cli.core.arrays import Counts, Floats, Indices
from slic_cli.raster import Array


def gather(values: Array, indices: Indices, axis: int | None = None) -> Array:
    """`np.take` for indices that are known to be in range, or -1. Its "wrap" mode is the one with the fewest checks."""
    return values.take(indices, axis, None, "wrap")


def gather_planes(pixels: Array, indices: Indices) -> Array:
    """`pixels[indices].T` for contiguous (pixels, bands). For a few bands, taking single values beats taking rows."""
    bands = pixels.shape[1]
    if bands > 4:
        return np.ascontiguousarray(pixels.take(indices, 0, mode="wrap").T)
    planes, values = np.empty((bands, len(indices)), pixels.dtype), pixels.ravel()
    indices = np.multiply(indices, bands, dtype=np.intp)
    for band in range(bands):
        values[band:].take(indices, None, planes[band], "wrap")
    return planes


def first_least(scores: Floats) -> tuple[Indices, Floats]:
    """`scores.argmin(axis=0)` and the minimum. NumPy's argmin is slow along a short axis, so this works on bytes."""
    least = np.minimum.reduce(scores)
    from_the_end = np.maximum.reduce((scores == least).view(np.uint8) * _countdown(len(scores), scores.ndim))
    return len(scores) - from_the_end, least


@cache
def _countdown(length: int, axes: int) -> Array:
    return np.arange(length, 0, -1, dtype=np.min_scalar_type(length)).reshape(-1, *(1,) * (axes - 1))


def least_in_each_group(group: Indices, values: Floats, groups: int) -> tuple[Indices, Indices]:
    """The groups that have members, and the index of each one's least value. Values must not be negative."""
    # A key holds the value in its high bits and the index in its low ones, so one minimum finds both.
    none = np.iinfo(np.int64).max
    least = np.full(groups, none)
    np.minimum.at(least, group, (_ordered_bits(values) << 32) + np.arange(len(values)))
    present = (least != none).nonzero()[0]
    return present, least[present] & 0xFFFFFFFF


def lowest_in_each_image(image: Indices, values: Floats, quota: Counts) -> Indices:
    """The indices of the `quota[i]` lowest values of image i. `image` is sorted, and ties go to the first."""
    # Sorting integer keys that hold image, value and index is several times quicker than `np.lexsort`.
    index, index_bits = np.arange(len(values)), len(values).bit_length()
    keys = (((image << 31) + _ordered_bits(values)) << index_bits) + index
    keys.sort()
    stops = image.searchsorted(np.arange(len(quota))) + quota
    chosen: Indices = keys[index < stops[image]] & ((1 << index_bits) - 1)
    return chosen


def _ordered_bits(values: Floats) -> Indices:
    """The bits of a float that is not negative, read as an integer, sort as the float does."""
    return values.astype(np.float32, copy=False).view(np.int32).astype(np.int64)
