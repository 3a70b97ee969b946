"""The steps for a large image: survey it, label each window, stitch the seams, and settle the count."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from slic_cli.core.arrays import Indices
from slic_cli.core.islands import share_out
from slic_cli.core.slic import Plan, make_plan
from slic_cli.read.header import Header
from slic_cli.read.scene import Scene
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.segmenting.facts import Facts, facts_of
from slic_cli.segmenting.memory import choose_spacing
from slic_cli.segmenting.windows.count import at_most, exactly
from slic_cli.segmenting.windows.cuts import Cuts, default_sides
from slic_cli.segmenting.windows.labels import WindowedLabels
from slic_cli.segmenting.windows.large_cells import segment_reduced, steps_for_mask
from slic_cli.segmenting.windows.settle import WindowRuns, number
from slic_cli.segmenting.windows.setup import Core, Setup
from slic_cli.segmenting.windows.small_cells import margins_of, segment_window
from slic_cli.segmenting.windows.stitch import stitch
from slic_cli.segmenting.windows.survey import survey

# Reading the image twice is quicker once margins would multiply a window's pixels by more than this.
_MOST_OVERLAP = 1.8
# What the whole working copy may take while it is clustered, and what each of its pixels takes besides its colours.
_COPY_BYTES, _BYTES_A_PIXEL = 500e6, 80


def segment_windows(scene: Scene, scratch: Scratch) -> tuple[WindowedLabels, Facts]:
    """Every stage keeps its results in `scratch`, so a second call resumes."""
    header, placement = scene.header, scene.header.placement
    settings = scene.settings.in_pixels(placement.metres)
    spacing = choose_spacing(len(header.shape), placement.pixel_shape, settings)
    whole = share_out(np.array([header.pixels]), settings, spacing)
    # The windows are laid out before the valid area is known, for superpixels as they would be without a mask.
    unmasked = make_plan(header.shape, spacing, header.pixels / max(whole.main_count, 1), settings)
    windows = _lay_out(header, unmasked, scene.reading.window)

    found = survey(scene, settings, windows, scratch)
    shares = share_out(found.areas, settings, spacing)
    labelled = [index for index, pieces in enumerate(found.pieces) if shares.labelled[pieces].any()]
    positions = {index: position for position, index in enumerate(labelled)}
    facts = partial(facts_of, header, found.tone, spacing, scene.empty_bands or ())
    if not labelled:
        return WindowedLabels(windows, [], {}), facts(0, [])

    pixels_each = shares.main_area / shares.main_count
    plan = make_plan(header.shape, spacing, pixels_each, settings)
    setup = Setup(scene, header.shape, found.tone, plan, pixels_each, shares.main_area < header.pixels)
    cores = [Core(windows[at], shares.labelled[found.pieces[at]], shares.main[found.pieces[at]]) for at in labelled]
    reduced = _plan_whole_copy(header, plan, windows)
    if reduced and setup.is_masked:
        reduced = _plan_whole_copy(header, replace(plan, steps=steps_for_mask(setup, cores, scratch)), windows)
    if reduced:
        stage = segment_reduced(replace(setup, plan=reduced), cores, shares.main_count, scratch)
    else:
        stage = scratch.map("segment", partial(segment_window, setup), cores, 0.65)

    pairs = [(positions[a], positions[b], axis) for a, b, axis in windows.seams() if a in positions and b in positions]
    seams, boxes = stitch(stage, pairs), [core.box for core in cores]
    if plan.merges:
        parts = exactly(shares.count, seams, stage, boxes, setup, scratch, has_margins=reduced is None)
    else:
        parts = at_most(min(shares.count, settings.n_segments or shares.count), seams, stage, boxes, setup)
    ids = number(parts)
    count = max(int(own.max()) for own in ids) + 1
    finished = scratch.map("ids", _with_ids, list(zip(parts, ids, strict=True)))
    return WindowedLabels(windows, finished, positions), facts(count, _movement(stage, shared=reduced is not None))


def _lay_out(header: Header, plan: Plan, window: int | None) -> Cuts:
    sides = default_sides(header, plan.grid.cell) if window is None else (window,) * len(header.shape)
    if _plan_whole_copy(header, plan, Cuts.over(header.shape, rounded := tuple(-(-side // 16) * 16 for side in sides))):
        return Cuts.over(header.shape, rounded)
    margins = margins_of(plan)
    sides = tuple(max(side, margin) for side, margin in zip(sides, margins, strict=True))
    # With cuts in the middle of the file's tiles, two neighbours and their margins share one row of tiles, and not two.
    shifts = tuple(
        chunk // 2 if chunk // 2 >= margin and side % chunk == 0 else 0
        for chunk, margin, side in zip(header.chunks or sides, margins, sides, strict=True)
    )
    return Cuts.over(header.shape, sides, shifts)


def _plan_whole_copy(header: Header, plan: Plan, windows: Cuts) -> Plan | None:
    """The plan for clustering the whole image's working copy at once, if that is quicker and it fits."""
    inner = [edges[1:-1] for edges in windows.cuts]
    overlap = math.prod(1 + 2 * margin / cuts[0] for margin, cuts in zip(margins_of(plan), inner, strict=True) if cuts)
    # A step must divide the cuts, and be small beside a window.
    steps = tuple(
        math.gcd(step, *cuts, 2 ** max(3, (cuts[0] // 8).bit_length() - 1)) if cuts else step
        for step, cuts in zip(plan.steps, inner, strict=True)
    )
    needs = header.pixels / math.prod(steps) * (_BYTES_A_PIXEL + 12 * header.bands)
    return replace(plan, steps=steps) if overlap > _MOST_OVERLAP and needs <= _COPY_BYTES and plan.merges else None


def _with_ids(item: tuple[WindowRuns, Indices]) -> Arrays:
    part, ids = item
    stored = part.stage[part.index]
    return {"lengths": stored["lengths"], "pieces": stored["pieces"], "ids": ids}


def _movement(stage: Stage, *, shared: bool) -> list[float]:
    """How far all the centres moved in each iteration; those in margins count for each window that has them."""
    each = [stored["movement"] for stored in stage][: 1 if shared else None]
    squares = np.zeros(max(map(len, each)))
    for own in each:
        squares[: len(own)] += own**2
    return list(np.sqrt(squares).tolist())
