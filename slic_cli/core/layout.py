"""Step 1: where the centres start, and the tiles, samples and candidates with which they are then searched for."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from slic_cli.core.candidates import nearest_candidates
from slic_cli.core.grid import Grid
from slic_cli.core.pyramid import Pyramid
from slic_cli.core.seeds import even_seeds, move_to_low_gradient
from slic_cli.core.tiles import Tiling
from slic_cli.raster import Array

# By the number of axes.
_CANDIDATES = {2: 7, 3: 14}
_WINDOW_TILE = {2: 12, 3: 5}
_SAMPLE = {2: 16, 3: 32}


@dataclass(frozen=True)
class Layout:
    """All in pixels of the copy being clustered.

    seeds       (centres, axes)
    sample      the pixels of each tile that iterations use; None for all
    candidates  a fixed table (see candidates.py); None to search each centre's window in every iteration
    reach       (axes,) the half-width of that window
    """

    tiling: Tiling
    seeds: Array
    sample: Array | None
    candidates: Array | None
    reach: Array


def plan_layout(colors: Array, pyramid: Pyramid, grid: Grid, seeds: Array | None, *, exact: bool) -> Layout:
    """The layout for (bands, images, *shape) colours. `seeds`, if given, are in full-size pixels."""
    shape = colors.shape[2:]
    valid = None if pyramid.masks[-1] is None else pyramid.masks[-1][0]
    if seeds is None and not exact:
        cell = tuple(width / step for width, step in zip(grid.cell, pyramid.steps, strict=True))
        return _unmasked_layout(shape, grid.count, cell) if valid is None else _quick_layout(valid, grid.count, cell)
    if seeds is None:
        even = even_seeds(np.ones(shape, bool) if valid is None else valid, grid.count, grid.cell)
        seeds = move_to_low_gradient(even, colors[:, 0], valid)
    return _window_layout(shape, seeds / pyramid.steps, grid.step / np.multiply(grid.spacing, pyramid.steps))


def _window_layout(shape: tuple[int, ...], seeds: Array, reach: Array) -> Layout:
    """Every pixel against every centre within `reach`. Small tiles keep the lists short."""
    sides = np.clip(np.floor(2 * reach), 1, np.minimum(shape, _WINDOW_TILE[len(shape)]))
    sides = np.minimum(sides, np.ceil(reach)).astype(int)
    return Layout(Tiling(shape, tuple(sides.tolist())), seeds, None, None, reach)


def _quick_layout(valid: Array, count: int, cell: tuple[float, ...]) -> Layout:
    """A sample of each cell-sized tile against the centres that start nearest to it."""
    tiling = Tiling(valid.shape, tuple(max(1, round(width)) for width in cell))
    seeds = even_seeds(valid, count, cell)
    candidates = nearest_candidates(tiling, seeds.T, _CANDIDATES[valid.ndim])
    return Layout(tiling, seeds, _sample(tiling.sides), candidates, np.array(cell))


@lru_cache(maxsize=8)
def _unmasked_layout(shape: tuple[int, ...], count: int, cell: tuple[float, ...]) -> Layout:
    """It depends on no pixel, and the images of a data set mostly share their shape."""
    return _quick_layout(np.ones(shape, bool), count, cell)


@cache
def _sample(sides: tuple[int, ...]) -> Array | None:
    """Pixels spread evenly through a tile, by a lattice that gives each its own share of every axis."""
    count = _SAMPLE[len(sides)] * (2 if math.prod(sides) > 8 * _SAMPLE[len(sides)] else 1)
    if math.prod(sides) <= 1.5 * count:
        return None
    turns = np.arange(count) * np.array([1, 7, 19][: len(sides)])[:, None] % count
    return np.asarray(np.ravel_multi_index(((turns + 0.5) / count * np.array(sides)[:, None]).astype(int), sides))
