"""For each tile, the short list of centres that may claim its pixels.

Each centre lists the few tiles around it, and one sort turns that inside out, so the cost is linear in K.
A table is (tiles, slots) of centre numbers from 1, with 0 in the spare slots. `positions` are (axes, centres).
"""

from functools import lru_cache

import numpy as np

from slic_cli.core.faces import find_runs
from slic_cli.core.tiles import Tiling
from slic_cli.raster import Array

OUTSIDE_WINDOW = 1e30
_ORDER_BITS = 10


def window_candidates(tiling: Tiling, positions: Array, reach: Array) -> Array:
    """Every centre whose window of ±`reach` overlaps the tile, lowest number first."""
    first, last = window_ends(positions, reach)
    sides = np.array(tiling.sides)[:, None]
    tiles, centers = _pairs(tiling, first // sides, np.where(first <= last, last // sides, -1))
    return _table(tiling, tiles << _ORDER_BITS, centers, None)


def nearest_candidates(tiling: Tiling, positions: Array, slots: int) -> Array:
    """The `slots` nearest of the centres in and next to the tile."""
    sides = np.array(tiling.sides, np.float32)[:, None]
    home = (positions / sides).astype(np.intp)
    tiles, centers = _pairs(tiling, home - 1, home + 1)
    gaps = (
        positions.take(centers - 1, axis=1).astype(np.float32) + 0.5 - tiling.corners.take(tiles, axis=1)
    ) / sides - 0.5
    distances = np.einsum("an,an->n", gaps, gaps)
    return _table(tiling, (tiles << _ORDER_BITS) + (distances * 128).astype(np.intp), centers, slots)


def window_ends(positions: Array, reach: Array) -> Array:
    """(2, axes, centres): the first and last pixel of each centre's window along each axis."""
    return np.array([np.ceil(positions - reach[:, None]), np.floor(positions + reach[:, None])], np.int32)


def window_patterns(tiling: Tiling, first: Array, last: Array) -> tuple[Array, Array]:
    """Penalties (patterns, pixels) for lying outside a window, and the pattern that each candidate casts on its tile.

    `first` and `last` are (axes, tiles, slots), relative to the tile. A window is at least as wide as a tile, so
    at most one of its two edges crosses it along each axis.
    """
    pattern = np.zeros(first.shape[1:], np.int32)
    for side, start, stop in zip(tiling.sides, first, last, strict=True):
        cut = start * (start > 0) + (stop - (side - 1)) * (stop < side)
        pattern = pattern * (2 * side - 1) + cut + (side - 1)
    return _penalties(tiling.sides), pattern


@lru_cache(maxsize=8)
def _penalties(sides: tuple[int, ...]) -> Array:
    outside = np.zeros((1, 1), bool)
    for side in sides:
        cut, offset = np.arange(1 - side, side)[:, None], np.arange(side)
        beyond = (offset < cut) | (offset >= side + cut)
        outside = (outside[:, None, :, None] | beyond[:, None]).reshape(len(outside) * len(beyond), -1)
    return np.asarray(outside * np.float32(OUTSIDE_WINDOW))


def _pairs(tiling: Tiling, first: Array, last: Array) -> tuple[Array, Array]:
    """Pair each centre with the tiles from its `first` to its `last`."""
    count = first.shape[1]
    tiles, real = np.zeros((1, count), np.intp), np.ones((1, count), bool)
    for axis, size in enumerate(tiling.counts):
        start, stop = np.maximum(first[axis], 0), np.minimum(last[axis], size - 1)
        at = start + np.arange(max(1, (stop - start).max() + 1))[:, None]
        tiles = (tiles[:, None] * size + at).reshape(-1, count)
        real = (real[:, None] & (at <= stop)).reshape(-1, count)
    kept = real.ravel().nonzero()[0]
    return tiles.take(kept), kept - kept // count * count + 1


def _table(tiling: Tiling, ranks: Array, centers: Array, slots: int | None) -> Array:
    """Arrange pairs in rows, by one sort of keys that pack the tile, the order within it, and the centre."""
    center_bits = int(centers.max(initial=1)).bit_length()
    keys = (ranks << center_bits) + centers
    keys.sort()
    runs = find_runs(keys >> (_ORDER_BITS + center_bits))
    slot = np.arange(slots or runs.lengths.max(initial=1))[:, None]
    table = np.zeros((tiling.corners.shape[1], len(slot)), np.intp)
    if len(keys):
        listed = keys.take(runs.starts + slot, mode="clip") & ((1 << center_bits) - 1)
        table[runs.labels] = (listed * (slot < runs.lengths)).T
    return table
