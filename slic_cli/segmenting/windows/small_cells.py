"""Superpixels much smaller than a window: each window is segmented with a margin around it.

All take their seeds from one lattice over the whole image, so neighbours nearly agree about what crosses their seam.
"""

import math
from dataclasses import replace

import numpy as np

from slic_cli.box import Box
from slic_cli.core.arrays import INVALID, Mask, Positions
from slic_cli.core.cluster import snapped
from slic_cli.core.faces import find_runs
from slic_cli.core.islands import valid_pieces
from slic_cli.core.layout import tile_sides
from slic_cli.core.reduce import choose_steps
from slic_cli.core.seeds import lattice_seeds
from slic_cli.core.slic import Plan, slic
from slic_cli.core.stack import Stack, groups_of
from slic_cli.scratch import Arrays
from slic_cli.segmenting.windows.part import make_part
from slic_cli.segmenting.windows.setup import Core, Padded, Setup

# In superpixels, by the number of axes.
_MARGIN = {2: 2, 3: 1.5}
# A thin mask can catch too many or too few of the lattice's seeds. It then gets seeds of its own.
_SEED_TOLERANCE = 0.25


def margins_of(plan: Plan) -> tuple[int, ...]:
    """Up to one tile of a margin is lost in aligning the tiles."""
    widths = zip(plan.grid.cell, _tile_of(plan), strict=True)
    return tuple(math.ceil(_MARGIN[len(plan.steps)] * width) + tile + 1 for width, tile in widths)


def _tile_of(plan: Plan) -> tuple[int, ...]:
    """In full-size pixels."""
    sides = tile_sides(plan.grid.finer(plan.tuning.seeds_per_superpixel), plan.steps)
    return tuple(step * side for step, side in zip(plan.steps, sides, strict=True))


def segment_window(setup: Setup, core: Core) -> Arrays:
    plan, seed_grid = setup.plan, setup.plan.grid.finer(setup.plan.tuning.seeds_per_superpixel)
    # With the same pixels sampled and the same tiles, windows give the same cells where the image is flat.
    padded = setup.padded(core, margins_of(plan), _tile_of(plan))
    shape, scraps = padded.pixels.shape[:-1], 0
    if padded.main is not None:
        reached, scraps = _reaching(padded.main, core.box.relative_to(padded.box), setup.pixels_each / 2)
        padded = replace(padded, main=reached)
    area = math.prod(shape) if padded.main is None else int(np.count_nonzero(padded.main))
    if not area:
        nothing, no_colors = np.full(shape, INVALID, np.int32), np.zeros((setup.tone.features, 0))
        part = make_part(setup, core.box, padded, nothing, no_colors, stitch_all=not plan.merges)
        return part | {"movement": np.zeros(0)}
    seeds, count = _lattice_in(setup, padded), area / setup.pixels_each
    if abs(seeds.shape[1] / plan.tuning.seeds_per_superpixel - count) < _SEED_TOLERANCE * count:
        plan, count = (
            replace(
                plan,
                seeds=snapped(seeds / np.array(plan.steps)[:, None]) * np.array(plan.steps)[:, None],
                tuning=replace(plan.tuning, snap_centers=True),
            ),
            seeds.shape[1] / plan.tuning.seeds_per_superpixel,
        )
    if padded.main is not None:
        plan = replace(plan, steps=choose_steps(setup.shape, seed_grid, padded.main, plan.tuning))
    main, counts = None if padded.main is None else padded.main[None], np.array([max(1, round(count) + scraps)])
    labelled, islands = main, 0
    if not plan.merges and main is not None and padded.islands is not None:  # which then join the nearest centre
        labelled, islands = main.copy(), 1
        labelled[0][core.box.relative_to(padded.box)] |= padded.islands
    (found,) = slic(
        Stack(padded.pixels[None], groups_of([shape]), setup.tone, labelled, main, counts, counts + islands), plan
    )
    # Only the whole lattice is sure to have K seeds, and without merging only stitching can take a surplus away.
    stitch_all = not plan.merges and (setup.is_masked or plan.seeds is None)
    part = make_part(setup, core.box, padded, found.labels, found.colors, stitch_all=stitch_all)
    return part | {"movement": np.array(found.movement)}


def _reaching(valid: Mask, core: Box, small: float) -> tuple[Mask, int]:
    """The pieces of a mask that reach into the core, and how many of them are `small`.

    Every piece takes a superpixel however small it is, so specks in the margin would leave none for the core.
    """
    runs, areas = valid_pieces(valid)
    if len(areas) <= 2:
        return valid, 0
    piece, reaches = runs.paint(np.arange(len(areas), dtype=np.int32), valid.shape), np.zeros(len(areas), bool)
    reaches[find_runs(np.ascontiguousarray(piece[core])).labels] = True
    reaches[0] = False
    return runs.paint(reaches, valid.shape), int(np.count_nonzero(areas[reaches] < small))


def _lattice_in(setup: Setup, padded: Padded) -> Positions:
    """The seeds that fall on the view's main area, relative to its corner."""
    times = setup.plan.tuning.seeds_per_superpixel
    count = max(1, round(times * math.prod(setup.shape) / setup.pixels_each))
    seeds = lattice_seeds(setup.shape, count, setup.plan.grid.spacing, padded.box)
    seeds -= np.array(padded.box.corner)[:, None]
    if padded.main is None:
        return seeds
    pixels = np.minimum((seeds + 0.5).astype(np.intp), np.array(padded.main.shape)[:, None] - 1)
    return np.asarray(seeds[:, padded.main[*pixels]])
