"""Superpixels much smaller than a window: each window is segmented with a margin around it.

All take their seeds from one lattice over the whole image, so neighbours nearly agree about what crosses their seam.
"""

import math
from dataclasses import replace

import numpy as np

from slic_cli.core.arrays import INVALID, Mask, Positions
from slic_cli.core.cluster import snapped
from slic_cli.core.faces import find_runs
from slic_cli.core.islands import valid_pieces
from slic_cli.core.layout import tile_sides
from slic_cli.core.reduce import choose_steps
from slic_cli.core.seeds import lattice_seeds
from slic_cli.core.slic import Plan, slic
from slic_cli.core.stack import Stack, groups_of
from slic_cli.raster import Window
from slic_cli.scratch import Arrays
from slic_cli.segmenting.windows.job import Job, Task, View
from slic_cli.segmenting.windows.layout import relative
from slic_cli.segmenting.windows.part import make_part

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


def segment_window(job: Job, task: Task) -> Arrays:
    plan, seed_grid = job.plan, job.plan.grid.finer(job.plan.tuning.seeds_per_superpixel)
    # With the same pixels sampled and the same tiles, windows give the same cells where the image is flat.
    view = job.view(task, margins_of(plan), _tile_of(plan))
    shape, scraps = view.pixels.shape[:-1], 0
    if view.main is not None:
        reached, scraps = _reaching(view.main, relative(task.core, view.box), job.pixels_each / 2)
        view = replace(view, main=reached)
    area = math.prod(shape) if view.main is None else int(np.count_nonzero(view.main))
    if not area:
        nothing, no_colors = np.full(shape, INVALID, np.int32), np.zeros((job.tone.features, 0))
        part = make_part(job, task.core, view, nothing, no_colors, stitch_all=not plan.merges)
        return part | {"movement": np.zeros(0)}
    seeds, count = _lattice_in(job, view), area / job.pixels_each
    if abs(seeds.shape[1] / plan.tuning.seeds_per_superpixel - count) < _SEED_TOLERANCE * count:
        plan, count = (
            replace(
                plan,
                seeds=snapped(seeds / np.array(plan.steps)[:, None]) * np.array(plan.steps)[:, None],
                tuning=replace(plan.tuning, snap_centers=True),
            ),
            seeds.shape[1] / plan.tuning.seeds_per_superpixel,
        )
    if view.main is not None:
        plan = replace(plan, steps=choose_steps(job.shape, seed_grid, view.main, plan.tuning))
    main, counts = None if view.main is None else view.main[None], np.array([max(1, round(count) + scraps)])
    labelled, islands = main, 0
    if not plan.merges and main is not None and view.islands is not None:  # which then join the nearest centre
        labelled, islands = main.copy(), 1
        labelled[0][relative(task.core, view.box)] |= view.islands
    (found,) = slic(
        Stack(view.pixels[None], groups_of([shape]), job.tone, labelled, main, counts, counts + islands), plan
    )
    # Only the whole lattice is sure to have K seeds, and without merging only stitching can take a surplus away.
    stitch_all = not plan.merges and (job.is_masked or plan.seeds is None)
    part = make_part(job, task.core, view, found.labels, found.colors, stitch_all=stitch_all)
    return part | {"movement": np.array(found.movement)}


def _reaching(valid: Mask, core: Window, small: float) -> tuple[Mask, int]:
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


def _lattice_in(job: Job, view: View) -> Positions:
    """The seeds that fall on the view's main area, relative to its corner."""
    times = job.plan.tuning.seeds_per_superpixel
    count = max(1, round(times * math.prod(job.shape) / job.pixels_each))
    seeds = lattice_seeds(job.shape, count, job.plan.grid.spacing, view.box)
    seeds -= np.array([[part.start] for part in view.box])
    if view.main is None:
        return seeds
    pixels = np.minimum((seeds + 0.5).astype(np.intp), np.array(view.main.shape)[:, None] - 1)
    return np.asarray(seeds[:, view.main[*pixels]])
