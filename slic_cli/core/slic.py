"""SLIC, stage by stage. docs/algorithm.md explains the five steps, and tuning.py what the default changes."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from slic_cli.core.arrays import INVALID, Colors, ColorsAt, Counts, Features, Indices, Labels, Mask, Pixels, Positions
from slic_cli.core.assign import nearest
from slic_cli.core.cleanup import Cleanup, clean_up
from slic_cli.core.cluster import cluster, separate_outliers
from slic_cli.core.color import Tone, lab
from slic_cli.core.enlarge import enlarge
from slic_cli.core.faces import label_type, unravel
from slic_cli.core.grid import Grid, Metric, make_metric, plan_grid
from slic_cli.core.kernels.select import gather_planes
from slic_cli.core.layout import plan_layout
from slic_cli.core.merge import MergeRule
from slic_cli.core.mode import close_gaps, mode_filter
from slic_cli.core.pieces import estimated_sums, exact_sums
from slic_cli.core.reduce import WorkingCopy, choose_steps, working_copy
from slic_cli.core.referee import Referee
from slic_cli.core.stack import Stack
from slic_cli.core.sweep import sweep_copy
from slic_cli.core.tracking import Motion
from slic_cli.core.tuning import Tuning, tune
from slic_cli.settings import Settings

# Raise this whenever the same input and settings could give other labels. A test holds it to that.
ALGORITHM_VERSION = 3
# Superpixels narrower than this have runs too short to be worth finding.
_NARROW = 10
# Only images with one grid can share a stack, so a grid's cell is rounded to one of this many areas in each doubling.
_GRIDS_AN_OCTAVE = 4


@dataclass(frozen=True)
class Plan:
    """How to segment a stack.

    steps     the working copy keeps every so many pixels along each axis
    sigmas    of its Gaussian blur, in pixels along each axis; None for none
    seeds     replace the even ones; with `keep_ids`, id i is what grew from seed i
    """

    settings: Settings
    tuning: Tuning
    grid: Grid
    steps: tuple[int, ...]
    sigmas: tuple[float, ...] | None
    seeds: Positions | None = None
    keep_ids: bool = False

    def metric(self, tone: Tone, bands: int, steps: tuple[int, ...] | None = None) -> Metric:
        steps = steps or (1,) * len(self.steps)
        return make_metric(bands, tone.space is lab, self.grid, steps, self.settings.compactness, self.tuning)

    @property
    def merges(self) -> bool:
        return self.settings.cleanup in ("similar", "largest")


def make_plan(
    shape: tuple[int, ...],
    spacing: tuple[float, ...],
    pixels_each: float,
    settings: Settings,
    valid: Mask | None = None,
    seeds: Positions | None = None,
) -> Plan:
    """The plan for superpixels of `pixels_each` in one image, and for the caller's `seeds` if there are any."""
    if not settings.exact:
        pixels_each = 2 ** (round(_GRIDS_AN_OCTAVE * math.log2(pixels_each)) / _GRIDS_AN_OCTAVE)
    grid = plan_grid(shape, spacing, pixels_each)
    tuning = tune(settings, grid.cell, keep_ids=seeds is not None)
    steps = choose_steps(shape, grid.finer(tuning.seeds_per_superpixel), valid, tuning)
    sigmas = tuple(settings.sigma / length for length in grid.spacing) if settings.sigma else None
    return Plan(settings, tuning, grid, steps, sigmas, seeds, keep_ids=seeds is not None)


class Superpixels(NamedTuple):
    """One image's int32 labels from 0, their (ids, axes) centres and (bands, ids) colours, and the movements."""

    labels: Labels
    centers: Positions
    colors: Colors
    movement: list[float]


class Clustered(NamedTuple):
    """The labels of a working copy.

    means      each id's mean features, with full-size positions
    image      each id's image
    movements  for each image, how far its centres moved in each iteration
    resting    the ids of the caller's seeds that have stayed where they were
    """

    labels: Labels
    means: Features
    image: Counts
    movements: list[list[float]]
    resting: Indices


def slic(stack: Stack, plan: Plan) -> list[Superpixels]:
    settings = plan.settings
    copy = working_copy(stack, plan.grid, plan.steps, plan.sigmas, plan.tuning)
    labels, means, image, movements, resting = segment_copy(copy, stack.tone, stack.main_counts, plan)

    # Back to full size.
    is_reduced, metric = max(plan.steps) > 1, plan.metric(stack.tone, len(copy.colors))
    if is_reduced:
        colors_at, shape = color_reader(stack.pixels, stack.tone), stack.pixels.shape[:-1]
        referee = Referee(shape, colors_at, stack.main, means, metric, settings.compactness, plan.tuning)
        labels = enlarge(labels, plan.steps, referee, stack.groups, plan.grid.cell)
    if settings.min_area or (stack.main is not None and (is_reduced or (stack.counts > stack.main_counts).any())):
        labels, means, image = _keep_promises(labels, means, image, stack, plan, metric)
    if plan.seeds is not None:
        means[metric.bands :, resting] = plan.seeds[:, resting]
    return _unstack(labels, means, image, movements, stack, settings)


def segment_copy(copy: WorkingCopy, tone: Tone, counts: Counts, plan: Plan) -> Clustered:
    """The five steps, on the working copy."""
    settings, tuning = plan.settings, plan.tuning
    metric = plan.metric(tone, len(copy.colors), copy.steps)

    # Step 1: place the centres.
    seed_grid = plan.grid.finer(tuning.seeds_per_superpixel)
    room = (
        math.prod(copy.shape) if copy.valid is None else np.count_nonzero(copy.valid.reshape(len(counts), -1), axis=1)
    )
    seed_counts = np.minimum((counts * tuning.seeds_per_superpixel).astype(np.int64), room)
    layout = plan_layout(copy, seed_grid, seed_counts, plan.seeds, tuning)

    # Steps 2 to 4: assign the pixels and move the centres until they rest.
    search_metric = make_metric(metric.bands, tone.space is lab, seed_grid, copy.steps, settings.compactness, tuning)
    labels, means, movements = cluster(copy, layout, search_metric, settings, tuning)
    image, motion, resting = layout.seeds.image, None, np.zeros(0, np.intp)
    if plan.keep_ids and plan.merges and not settings.exact:
        motion = Motion(layout.seeds.positions, means[metric.bands :], labels, layout.reach)

    # Step 5: merge stray fragments, and tidy the borders that this leaves.
    if plan.merges:
        if tuning.outlier_distance is not None:
            labels = separate_outliers(labels, copy, means, metric, tuning.outlier_distance)
        how = _first_cleanup(copy, metric, plan)
        labels, pieces = clean_up(labels, np.minimum(counts, room), how)
        if motion is not None and (squeezed := motion.squeezed_area(pieces.area[1:])):
            labels, pieces = clean_up(labels, np.minimum(counts, room), replace(how, crumb_area=squeezed))
        means, image = pieces.means[:, 1:], pieces.image[1:]
        if tuning.sweeps and math.prod(copy.steps) >= tuning.sweep_reduction:
            labels, means = sweep_copy(labels, means, copy, metric, settings.compactness, tuning)
    # A ragged mask can leave too few superpixels here, and which of them get ids is only settled at full size.
    if motion is not None and means.shape[1] >= motion.seeds.shape[1]:
        resting = np.flatnonzero(motion.resting(means[metric.bands :, : motion.seeds.shape[1]]))
    full_size = np.array([1] * metric.bands + list(copy.steps), np.float32)[:, None]
    return Clustered(labels, means * full_size, image, movements, resting)


def color_reader(pixels: Pixels, tone: Tone) -> ColorsAt:
    flat = pixels.reshape(-1, pixels.shape[-1])
    return lambda at: tone.space(*tone.levels(gather_planes(flat, at), band_axis=0))


def _first_cleanup(copy: WorkingCopy, metric: Metric, plan: Plan) -> Cleanup:
    tuning, cell = plan.tuning, math.prod(plan.grid.cell)
    if plan.settings.min_area:
        tuning = replace(tuning, speck=max(tuning.speck, 1.1 * float(plan.settings.min_area) / cell))
    if copy.is_masked:  # or they would have to be replaced at full size, which takes far longer
        tuning = replace(tuning, speck=max(tuning.speck, 1.5 * tuning.crumb))
    # Reducing a ragged mask cuts off crumbs that are joined to the rest at full size.
    has_crumbs = copy.is_masked and max(copy.steps) > 1
    return Cleanup(
        copy.colors if plan.grid.cell[-1] < _NARROW * copy.steps[-1] else exact_sums(copy.colors),
        MergeRule(metric, tuning, by_size=plan.settings.cleanup == "largest"),
        use_ward=tuning.use_ward,
        kept_ids=plan.seeds.shape[1] if plan.keep_ids and plan.seeds is not None else 0,
        loose_area=has_crumbs * 0.3 * cell / math.prod(copy.steps),
    )


def _keep_promises(
    labels: Labels, means: Features, image: Counts, stack: Stack, plan: Plan, metric: Metric
) -> tuple[Labels, Features, Counts]:
    """Settle what only shows at full size: superpixels that the mask cuts or that are too small, and islands."""
    bands, settings, count = metric.bands, plan.settings, means.shape[1]
    labels = np.ascontiguousarray(labels, np.int32 if not plan.merges else label_type(count + len(labels)))
    if stack.main is not None and stack.labelled is not None:
        labels |= stack.main.view(np.int8) - 1
        is_bare = labels == INVALID
        bare = np.flatnonzero(np.logical_and(is_bare, stack.labelled, out=is_bare))
        if plan.merges:
            labels.ravel()[bare] = count
        elif len(bare):
            labels.ravel()[bare] = nearest(means[bands:], np.array(unravel(bare, labels.shape)[1:]))
    if not plan.merges:
        return labels, means, image
    rule = MergeRule(metric, plan.tuning, settings.cleanup == "largest", float(settings.min_area or 0))
    kept_ids = int(stack.main_counts[0]) if plan.keep_ids else 0
    crumb_area = 0 if plan.keep_ids else plan.tuning.crumb * math.prod(plan.grid.cell)
    colors = estimated_sums(color_reader(stack.pixels, stack.tone))
    how = Cleanup(colors, rule, kept_ids=kept_ids, spare=count, crumb_area=crumb_area, is_last=True)
    labels, pieces = clean_up(labels, stack.counts, how)
    return labels, pieces.means[:, 1:], pieces.image[1:]


def _unstack(
    labels: Labels, means: Features, image: Counts, movements: list[list[float]], stack: Stack, settings: Settings
) -> list[Superpixels]:
    """Each image's own result, with ids from 0."""
    firsts, axes = image.searchsorted(np.arange(len(labels) + 1)).astype(np.int32), labels.ndim - 1
    maps: list[Labels] = []
    for group in stack.groups:
        ids = np.ascontiguousarray(labels[group.box], np.int32)
        if len(labels) > 1:
            ids -= firsts[group.images].reshape(-1, *(1,) * axes)
            if stack.labelled is not None:
                ids.clip(INVALID, firsts[-1], out=ids)
        maps.extend(ids)
    rows = means.T.astype(np.float64)
    found = [(own, rows[first:stop]) for own, (first, stop) in zip(maps, pairwise(firsts.tolist()), strict=True)]
    if settings.cleanup == "mode":
        found = [close_gaps(mode_filter(own), features) for own, features in found]
    return [
        Superpixels(own, features[:, -axes:], features[:, :-axes].T, movement)
        for (own, features), movement in zip(found, movements, strict=True)
    ]
