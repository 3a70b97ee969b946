"""From rasters and settings to results: what `segment`, `segment_batch` and the batch workers all call."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from slic_cli.core.arrays import INVALID, Mask, Pixels, Positions
from slic_cli.core.color import Tone
from slic_cli.core.grid import plan_grid
from slic_cli.core.islands import Budget, plan_budget
from slic_cli.core.reduce import choose_steps
from slic_cli.core.slic import Plan, Stack, Superpixels, slic
from slic_cli.core.tones import choose_tones
from slic_cli.core.tuning import tune
from slic_cli.errors import ImageError
from slic_cli.raster import Raster, Window, pick_bands
from slic_cli.result import Result
from slic_cli.settings import Settings

# Images go through the core together, which shares the fixed cost of its many NumPy calls. More would spill the cache.
_STACK_VALUES, _STACK_SUPERPIXELS = 3 << 20, 5000
# A masked image of up to this many pixels is stacked with others, and a larger one is cropped to its mask.
_STACKED_MASK_PIXELS = 256 * 256
# Masks of about one area share a grid, whose cell is rounded to one of this many sizes in each doubling.
_GRIDS_AN_OCTAVE = 4


class Prepared(NamedTuple):
    """An image that has been checked against the settings."""

    raster: Raster
    tone: Tone
    spacing: tuple[float, ...]


class _Task(NamedTuple):
    """An image, the `box` of it that the core sees, and how. The plan is None if there is nothing to label."""

    image: Prepared
    box: Window | None
    budget: Budget
    plan: Plan | None


def choose_spacing(axes: int, own: tuple[float, ...] | None, settings: Settings) -> tuple[float, ...]:
    spacing = settings.spacing or own or (1.0,) * axes
    if len(spacing) != axes:
        raise ImageError(f"spacing (--spacing) has {len(spacing)} values, but the image has {axes} axes")
    return spacing


def prepare(raster: Raster, settings: Settings) -> Prepared:
    return prepare_many([raster], settings)[0]


def prepare_many(rasters: Sequence[Raster], settings: Settings) -> list[Prepared]:
    return [
        Prepared(raster, tone, choose_spacing(raster.pixels.ndim - 1, raster.spacing, settings))
        for raster, tone in zip(rasters, choose_tones(rasters, settings), strict=True)
    ]


def segment_one(image: Prepared, settings: Settings, seeds: Positions | None = None) -> Result:
    return _run([_plan(image, settings, seeds)], settings)[0]


def segment_many(images: Sequence[Prepared], settings: Settings) -> list[Result]:
    """The same results as `segment_one` gives, but several times sooner for small images."""
    tasks: list[_Task] = []
    for image in images:
        # Images of one size and mask have one plan, and making it again would take much of a thumbnail's time.
        last = tasks[-1].image if tasks else None
        same = last is not None and _have_one_plan(image, last)
        tasks.append(_Task(image, *tasks[-1][1:]) if same else _plan(image, settings, None))
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for index, (image, _, budget, plan) in enumerate(tasks):
        pixels, tone = image.raster.pixels, image.tone
        # A plan is slow to hash, and the settings are the same throughout.
        how = plan and (plan.grid, plan.steps, budget.main is None, budget.count > budget.main_count)
        alike[pixels.shape, len(tone.bands), tone.space, tone.keeps(pixels.dtype), how].append(index)
    results: dict[int, Result] = {}
    for indices in alike.values():
        size = stack_size(images[indices[0]], settings)
        for start in range(0, len(indices), size):
            stack = indices[start : start + size]
            results.update(zip(stack, _run([tasks[index] for index in stack], settings), strict=True))
    return [results[index] for index in range(len(images))]


def _have_one_plan(one: Prepared, other: Prepared) -> bool:
    ours, theirs = ((it.raster.pixels.shape, it.spacing, it.raster.metres) for it in (one, other))
    return one.raster.valid is other.raster.valid and ours == theirs


def stack_size(image: Prepared, settings: Settings) -> int:
    """How many images like this one go through the core together."""
    raster = image.raster
    area = math.prod(raster.shape)
    if settings.exact or settings.min_area or isinstance(settings.size, str):
        return 1
    if raster.valid is not None and (area > _STACKED_MASK_PIXELS or settings.cleanup in ("mode", "none")):
        return 1
    count = min(settings.n_segments or area / (settings.size or 1) ** len(raster.shape), area)
    values = area * max(3, raster.pixels.shape[-1])  # a grey pixel needs nearly as much working memory
    return max(1, min(_STACK_VALUES // values, int(_STACK_SUPERPIXELS / count)))


def _plan(image: Prepared, settings: Settings, seeds: Positions | None) -> _Task:
    shape, valid, box = image.raster.shape, image.raster.valid, None
    settings = settings.in_pixels(image.raster.metres)
    if valid is None and seeds is None:
        return _Task(image, None, *_plan_unmasked(shape, image.spacing, settings))
    if valid is not None and valid.size > _STACKED_MASK_PIXELS and valid.any():
        box = _bounding_box(valid)
        valid = np.ascontiguousarray(valid[box])
        shape, valid = valid.shape, None if valid.all() else valid
        seeds = None if seeds is None else seeds - np.array([[part.start] for part in box])
    may_stack = valid is not None and box is None and not settings.exact and seeds is None
    return _Task(image, box, *_plan_any(shape, valid, image.spacing, settings, seeds, round_cell=may_stack))


@lru_cache(maxsize=16)
def _plan_unmasked(
    shape: tuple[int, ...], spacing: tuple[float, ...], settings: Settings
) -> tuple[Budget, Plan | None]:
    return _plan_any(shape, None, spacing, settings, None, round_cell=False)


def _plan_any(
    shape: tuple[int, ...],
    valid: Mask | None,
    spacing: tuple[float, ...],
    settings: Settings,
    seeds: Positions | None,
    *,
    round_cell: bool,
) -> tuple[Budget, Plan | None]:
    budget = plan_budget(shape, valid, settings, spacing, seeds)
    if not budget.count:
        return budget, None
    pixels_each = budget.main_area / budget.main_count
    if round_cell:
        pixels_each = 2 ** (round(_GRIDS_AN_OCTAVE * math.log2(pixels_each)) / _GRIDS_AN_OCTAVE)
    grid = plan_grid(shape, spacing, pixels_each)
    tuning = tune(settings, grid.cell, keep_ids=seeds is not None)
    steps = choose_steps(shape, grid.finer(tuning.seeds_per_superpixel), budget.main, tuning)
    if seeds is None:
        return budget, Plan(settings, tuning, grid, steps)
    return budget, Plan(settings, tuning, grid, steps, seeds[:, : budget.main_count], keep_ids=True)


def _run(tasks: list[_Task], settings: Settings) -> list[Result]:
    if (plan := tasks[0].plan) is None:
        shape = tasks[0].image.raster.shape
        found = [
            Superpixels(np.full(shape, INVALID, np.int32), np.zeros((0, len(shape))), np.zeros((1, 0)), [])
            for _ in tasks
        ]
        return [_result(task.image, None, one, settings) for task, one in zip(tasks, found, strict=True)]
    budgets = [task.budget for task in tasks]
    stack = Stack(
        *_stacked_pixels(tasks),
        labelled=_stacked([budget.labelled for budget in budgets]),
        main=_stacked([budget.main for budget in budgets]),
        main_counts=np.array([budget.main_count for budget in budgets]),
        counts=np.array([budget.count for budget in budgets]),
    )
    return [_result(task.image, task.box, one, settings) for task, one in zip(tasks, slic(stack, plan), strict=True)]


def _stacked_pixels(tasks: list[_Task]) -> tuple[Pixels, Tone]:
    """The bands to cluster on. Images with value ranges of their own are first brought to common levels."""
    tones = [task.image.tone for task in tasks]
    pixels = [
        pick_bands(task.image.raster.pixels[task.box or ...], tone.bands)
        for task, tone in zip(tasks, tones, strict=True)
    ]
    if len(tasks) == 1:
        return pixels[0][None], tones[0]
    if all(one.dtype == pixels[0].dtype for one in pixels) and tones.count(tones[0]) == len(tones):
        return np.array(pixels), tones[0]
    levels, bands = [tone.levels(one) for tone, one in zip(tones, pixels, strict=True)], len(tones[0].bands)
    white = levels[0][1]
    return np.array([one for one, _ in levels]), replace(tones[0], low=(0,) * bands, high=(white,) * bands)


def _stacked(masks: list[Mask | None]) -> Mask | None:
    return None if masks[0] is None else masks[0][None] if len(masks) == 1 else np.array(masks)


def _result(image: Prepared, box: Window | None, found: Superpixels, settings: Settings) -> Result:
    labels, centers, raster = found.labels, found.centers, image.raster
    if box is not None and labels.shape != raster.shape:
        labels, centers = np.full(raster.shape, INVALID, np.int32), centers + [part.start for part in box]
        labels[box] = found.labels
    if settings.min_area:  # which leaves small islands out
        raster = raster.within(labels != INVALID)
    if settings.start_label:
        labels += settings.start_label
    return Result(labels, len(centers), raster, image.tone, settings, image.spacing, centers, found.movement)


def _bounding_box(valid: Mask) -> Window:
    used = (np.flatnonzero(valid.any(axis=tuple(set(range(valid.ndim)) - {axis}))) for axis in range(valid.ndim))
    return tuple(slice(int(at[0]), int(at[-1]) + 1) for at in used)
