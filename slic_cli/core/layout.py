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
from slic_cli.core.stack import Group
from slic_cli.core.tuning import Tuning

# By the number of axes: the pixels of a tile that iterations use, and the widest tile where windows are searched.
_SAMPLE = {2: 16, 3: 32}
_WINDOW_TILE = {2: 12, 3: 5}
# A fixed list of candidates also has centres a little beyond the search window, since they may move nearer.
_CANDIDATE_REACH = 1.2
# Each tile has a fixed cost, so tiles of up to this many pixels hold two superpixels in place of one.
_SMALL_TILE = 32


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


def plan_layout(copy: WorkingCopy, grid: Grid, counts: Counts, given: Positions | None, tuning: Tuning) -> Layout:
    """The layout for `counts[i]` seeds in image i, or for those `given` in full-size pixels."""
    images = len(counts)
    if given is None and copy.valid is None and not tuning.search_windows:
        return _unmasked_layout(copy.groups[0], copy.steps, int(counts[0]), grid, tuning)
    if given is not None:
        seeds = Seeds.for_each(images, given / np.array(copy.steps)[:, None])
    elif copy.is_masked and copy.valid is not None:
        seeds = masked_seeds(copy.valid, counts, _reduced_cell(grid, copy.steps))
    else:
        seeds = Seeds.joined([_lattice(group, copy.steps, int(counts[group.first]), grid) for group in copy.groups])
    if tuning.move_seeds_off_edges:
        valid = None if copy.valid is None else copy.valid[0]
        seeds = Seeds(move_to_low_gradient(seeds.positions, copy.colors[:, 0], valid), seeds.image)
    if not tuning.search_windows:
        return _nearest_layout(images, copy.shape, seeds, grid, copy.steps, tuning)
    # Small tiles keep the lists of candidates short.
    reach = grid.interval / np.multiply(grid.spacing, copy.steps)
    sides = np.clip(np.floor(2 * reach), 1, np.minimum(copy.shape, _WINDOW_TILE[len(reach)]))
    sides = np.minimum(sides, np.ceil(reach)).astype(int)
    return Layout(Tiling(images, copy.shape, tuple(sides.tolist())), seeds, None, None, reach)


def _lattice(group: Group, steps: tuple[int, ...], count: int, grid: Grid) -> Seeds:
    return Seeds.for_each(group.length, lattice_seeds(group.shape, count, grid.spacing) / np.array(steps)[:, None])


def _reduced_cell(grid: Grid, steps: tuple[int, ...]) -> tuple[float, ...]:
    return tuple(width / step for width, step in zip(grid.cell, steps, strict=True))


def tile_sides(grid: Grid, steps: tuple[int, ...]) -> tuple[int, ...]:
    """Tiles are about as large as superpixels, so that the nearest few centres are all that a tile needs.

    Their sides are powers of two, since matrix products on whole vectors of 16 pixels are three times as quick.
    """
    widths = _reduced_cell(grid, steps)
    sides, area = [1] * len(widths), math.prod(widths)
    while math.prod(sides) < max(area / math.sqrt(2), min(area * math.sqrt(2), _SMALL_TILE)):
        sides[max(range(len(sides)), key=lambda axis: (widths[axis] / sides[axis], axis))] *= 2
    return tuple(sides)


def _nearest_layout(
    images: int, shape: tuple[int, ...], seeds: Seeds, grid: Grid, steps: tuple[int, ...], tuning: Tuning
) -> Layout:
    tiling = Tiling(images, shape, tile_sides(grid, steps))
    reach = np.array(_reduced_cell(grid, steps))
    candidates = nearest_candidates(
        tiling, seeds.positions, seeds.image, _CANDIDATE_REACH * reach, tuning.candidates[len(shape) - 2]
    )
    return Layout(tiling, seeds, _sample(tiling.sides), candidates, reach)


@lru_cache(maxsize=8)
def _unmasked_layout(group: Group, steps: tuple[int, ...], count: int, grid: Grid, tuning: Tuning) -> Layout:
    """This depends on no pixel, and the images of a data set mostly share their shape."""
    seeds = _lattice(group, steps, count, grid)
    return _nearest_layout(group.length, group.reduced(steps).shape, seeds, grid, steps, tuning)


@cache
def _sample(sides: tuple[int, ...]) -> Indices | None:
    """Pixels spread evenly through a tile: a chessboard, or a sparser pattern of the same kind."""
    pixels = math.prod(sides)
    count = _SAMPLE[len(sides)] * (2 if pixels > 8 * _SAMPLE[len(sides)] else 1)
    if pixels <= count:
        return None
    # Each line shifts the pattern by an odd number of pixels, so that all columns get their turn.
    shift = round((pixels / count) ** (1 / len(sides))) | 1
    phase = shift ** np.arange(len(sides))[::-1] @ np.indices(sides).reshape(len(sides), -1) % (pixels // count)
    return np.sort(phase.argsort(kind="stable")[:count])
