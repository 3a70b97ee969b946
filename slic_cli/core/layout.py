"""Where the centres start, and the tiles, samples and candidates with which their pixels are then searched for."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from slic_cli.core.arrays import INVALID, Counts, Floats, Indices, Positions
from slic_cli.core.grid import Grid
from slic_cli.core.kernels.candidates import nearest_candidates
from slic_cli.core.kernels.tiles import Tiling
from slic_cli.core.reduce import WorkingCopy
from slic_cli.core.seeds import Seeds, lattice_seeds, masked_seeds, move_to_low_gradient
from slic_cli.core.tuning import Tuning

# By the number of axes: the pixels of a tile that iterations use, and the widest tile where windows are searched.
_SAMPLE = {2: 16, 3: 32}
_WINDOW_TILE = {2: 12, 3: 5}


@dataclass(frozen=True)
class Layout:
    """All in pixels of the working copy.

    sample      the pixels of each tile that iterations use; None for all
    candidates  a fixed table of each tile's centres; None to search each centre's window in every iteration
    reach       (axes,) half the width of that window
    """

    tiling: Tiling
    seeds: Seeds
    sample: Indices | None
    candidates: Indices | None
    reach: Floats

    @cached_property
    def leaves_gaps(self) -> bool:
        """Whether some pixel may have no candidate at all."""
        return self.candidates is None or bool((self.candidates[:, 0] == INVALID).any())


def plan_layout(
    copy: WorkingCopy, shape: tuple[int, ...], grid: Grid, counts: Counts, given: Positions | None, tuning: Tuning
) -> Layout:
    """The layout for `counts[i]` seeds in image i, or for those `given` in pixels of the full-size `shape`."""
    images = len(counts)
    if given is None and copy.valid is None and not tuning.search_windows:
        return _unmasked_layout(images, shape, copy.steps, int(counts[0]), grid, tuning)
    if given is None and copy.valid is not None:
        seeds = masked_seeds(copy.valid, counts, _reduced_cell(grid, copy.steps))
    else:
        positions = lattice_seeds(shape, int(counts[0]), grid.cell) if given is None else given
        seeds = Seeds.for_each(images, positions / np.array(copy.steps)[:, None])
    if tuning.move_seeds_off_edges:
        valid = None if copy.valid is None else copy.valid[0]
        seeds = Seeds(move_to_low_gradient(seeds.positions, copy.colors[:, 0], valid), seeds.image)
    if not tuning.search_windows:
        return _nearest_layout(images, copy.shape, seeds, grid, copy.steps, tuning)
    # Small tiles keep the lists of candidates short.
    reach = grid.interval / np.multiply(grid.spacing, copy.steps)
    sides = np.clip(np.floor(2 * reach), 1, np.minimum(copy.shape, _WINDOW_TILE[len(shape)]))
    sides = np.minimum(sides, np.ceil(reach)).astype(int)
    return Layout(Tiling(images, copy.shape, tuple(sides.tolist())), seeds, None, None, reach)


def _reduced_cell(grid: Grid, steps: tuple[int, ...]) -> tuple[float, ...]:
    return tuple(width / step for width, step in zip(grid.cell, steps, strict=True))


def tile_sides(grid: Grid, steps: tuple[int, ...]) -> tuple[int, ...]:
    """Tiles are about as large as superpixels, so that the nearest few centres are all that a tile needs."""
    return tuple(max(1, round(width)) for width in _reduced_cell(grid, steps))


def _nearest_layout(
    images: int, shape: tuple[int, ...], seeds: Seeds, grid: Grid, steps: tuple[int, ...], tuning: Tuning
) -> Layout:
    tiling = Tiling(images, shape, tile_sides(grid, steps))
    candidates = nearest_candidates(tiling, seeds.positions, seeds.image, tuning.candidates[len(shape) - 2])
    return Layout(tiling, seeds, _sample(tiling.sides), candidates, np.array(_reduced_cell(grid, steps)))


@lru_cache(maxsize=8)
def _unmasked_layout(
    images: int, shape: tuple[int, ...], steps: tuple[int, ...], count: int, grid: Grid, tuning: Tuning
) -> Layout:
    """This depends on no pixel, and the images of a data set mostly share their shape."""
    seeds = Seeds.for_each(images, lattice_seeds(shape, count, grid.cell) / np.array(steps)[:, None])
    reduced = tuple(-(-size // step) for size, step in zip(shape, steps, strict=True))
    return _nearest_layout(images, reduced, seeds, grid, steps, tuning)


@cache
def _sample(sides: tuple[int, ...]) -> Indices | None:
    """Pixels spread evenly through a tile: each has its own share of every axis, like rooks on a chessboard."""
    count = _SAMPLE[len(sides)] * (2 if math.prod(sides) > 8 * _SAMPLE[len(sides)] else 1)
    if math.prod(sides) <= 1.5 * count:
        return None
    turns = np.arange(count) * np.array([1, 7, 19][: len(sides)])[:, None] % count
    return np.asarray(np.ravel_multi_index(((turns + 0.5) / count * np.array(sides)[:, None]).astype(int), sides))
