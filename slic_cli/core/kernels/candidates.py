"""For each tile, the short list of centres that may claim its pixels.

Each centre lists the few tiles around it, and one sort turns that into a list for each tile, so the cost is linear
in K. A table is (tiles, slots) of centre numbers, with INVALID in the spare slots.
"""

import math
from functools import lru_cache

import numpy as np

from slic_cli.core.arrays import INVALID, Floats, Indices, Positions
from slic_cli.core.faces import find_runs
from slic_cli.core.kernels.select import gather
from slic_cli.core.kernels.tiles import Tiling

OUTSIDE_WINDOW = 1e30
# A rank is a squared distance, in steps of which this many span the farthest that a candidate can be along an axis.
_RANK_STEPS, _RANK_BITS = 16, 10


def window_candidates(tiling: Tiling, positions: Positions, image: Indices, reach: Floats) -> Indices:
    """Every centre whose search window of ±`reach` overlaps the tile, lowest number first."""
    tiles, centers = _pairs(tiling, image, *window_ends(positions, reach))
    return _table(tiling, tiles << _RANK_BITS, centers, None)


def nearest_candidates(tiling: Tiling, positions: Positions, image: Indices, reach: Floats, slots: int) -> Indices:
    """Of those centres, the `slots` that are nearest to the middle of the tile."""
    tiles, centers = _pairs(tiling, image, *window_ends(positions, reach))
    half = (np.array(tiling.sides, np.float32)[:, None] - 1) / 2
    gaps = gather(positions - half, centers, 1) - gather(tiling.corners, tiles, 1)
    gaps *= (_RANK_STEPS / (reach[:, None] + half)).astype(np.float32)
    ranks = np.add.reduce(np.square(gaps, out=gaps)).astype(np.intp)
    return _table(tiling, (tiles << _RANK_BITS) + ranks, centers, slots)


def window_ends(positions: Positions, reach: Floats) -> Indices:
    """(2, axes, centres): the first and last pixel of each centre's search window along each axis."""
    return np.array([np.ceil(positions - reach[:, None]), np.floor(positions + reach[:, None])], np.int32)


def window_patterns(tiling: Tiling, first: Indices, last: Indices) -> tuple[Floats, Indices]:
    """Every way in which a search window can cover a tile, and which way each candidate's does.

    The ways are (patterns, pixels) penalties for lying outside the window. `first` and `last` are
    (axes, tiles, slots), relative to the tile. A window is at least as wide as a tile, so at most one of its two
    edges crosses the tile along each axis.
    """
    pattern = np.zeros(first.shape[1:], np.int32)
    for side, start, stop in zip(tiling.sides, first, last, strict=True):
        cut = start * (start > 0) + (stop - (side - 1)) * (stop < side)
        pattern = pattern * (2 * side - 1) + cut + (side - 1)
    return _penalties(tiling.sides), pattern


@lru_cache(maxsize=8)
def _penalties(sides: tuple[int, ...]) -> Floats:
    outside = np.zeros((1, 1), bool)
    for side in sides:
        cut, offset = np.arange(1 - side, side)[:, None], np.arange(side)
        beyond = (offset < cut) | (offset >= side + cut)
        outside = (outside[:, None, :, None] | beyond[:, None]).reshape(len(outside) * len(beyond), -1)
    return np.asarray(outside * np.float32(OUTSIDE_WINDOW))


def _pairs(tiling: Tiling, image: Indices, first: Indices, last: Indices) -> tuple[Indices, Indices]:
    """Pair each centre with its image's tiles that have pixels from `first` to `last`, which are (axes, centres)."""
    count, sides = len(image), np.array(tiling.sides)[:, None]
    first, last = first // sides, np.where(first <= last, last // sides, -1)
    tiles, real = image[None], np.ones((1, count), bool)
    for axis, size in enumerate(tiling.counts):
        start, stop = np.maximum(first[axis], 0), np.minimum(last[axis], size - 1)
        at = start + np.arange(max(1, (stop - start).max() + 1))[:, None]
        tiles = (tiles[:, None] * size + at).reshape(-1, count)
        real = (real[:, None] & (at <= stop)).reshape(-1, count)
    kept = real.ravel().nonzero()[0]
    return gather(tiles, kept), kept - kept // count * count


def _table(tiling: Tiling, tile_and_rank: Indices, centers: Indices, slots: int | None) -> Indices:
    """Arrange pairs in rows, by one sort of keys that hold the tile, the rank within it, and the centre."""
    center_bits = int(centers.max(initial=1)).bit_length()
    keys = (tile_and_rank << center_bits) + centers
    keys.sort()
    runs = find_runs(keys >> (_RANK_BITS + center_bits))
    slot = np.arange(slots or runs.lengths.max(initial=1))[:, None]
    table = np.full((tiling.images * math.prod(tiling.counts), len(slot)), INVALID)
    if len(keys):
        listed = keys.take(runs.starts + slot, mode="clip") & ((1 << center_bits) - 1)
        table[runs.labels] = np.where(slot < runs.lengths, listed, INVALID).T
    return table
