"""Superpixels that are large beside a window: the whole image's working copy fits in memory, and is clustered at once.

Windows are read twice: to make their share of that copy, and to enlarge their share of its labels.
"""

import contextlib
import math
from functools import partial

import numpy as np

from slic_cli.core.arrays import INVALID
from slic_cli.core.cleanup import Cleanup, clean_up
from slic_cli.core.enlarge import enlarge
from slic_cli.core.merge import MergeRule
from slic_cli.core.pieces import exact_sums
from slic_cli.core.reduce import WorkingCopy, choose_steps, reduce
from slic_cli.core.referee import Picture
from slic_cli.core.slic import color_reader, segment_copy
from slic_cli.core.stack import groups_of
from slic_cli.errors import ImageError
from slic_cli.raster import Window
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.segmenting.windows.job import Job, Task
from slic_cli.segmenting.windows.layout import relative, shape_of
from slic_cli.segmenting.windows.part import make_part

# The steps must suit the windows that hold all but this share of the main area.
_LOST_SHARE = 0.15


def segment_reduced(job: Job, tasks: list[Task], count: int, scratch: Scratch) -> Stage:
    """The part of each task. The windows must start on multiples of the plan's steps."""
    copies = scratch.map("reduce", partial(_reduce, job), tasks)
    clustered = scratch.map("cluster", partial(_cluster, job, copies, count), [[task.core for task in tasks]])
    return scratch.map("enlarge", partial(_enlarge, job, clustered), tasks)


def steps_for_mask(job: Job, tasks: list[Task], scratch: Scratch) -> tuple[int, ...]:
    """The plan's steps, or smaller ones if much of the valid area is lines that would fall between the kept pixels."""
    found = list(scratch.map("steps", partial(_steps_in_window, job), tasks).each())
    found.sort(key=lambda window: window["steps"].prod())
    area = np.cumsum([window["area"] for window in found])
    return tuple(found[area.searchsorted(_LOST_SHARE * area[-1])]["steps"].tolist())


def _steps_in_window(job: Job, task: Task) -> Arrays:
    plan, main = job.plan, job.main_in(task)
    area = math.prod(shape_of(task.core)) if main is None else np.count_nonzero(main)
    steps = choose_steps(
        job.shape, plan.grid.finer(plan.tuning.seeds_per_superpixel), main if area else None, plan.tuning
    )
    return {"area": np.array(area), "steps": np.array(steps)}


def _reduced(box: Window, steps: tuple[int, ...]) -> Window:
    return tuple(slice(part.start // step, -(-part.stop // step)) for part, step in zip(box, steps, strict=True))


def _reduce(job: Job, task: Task) -> Arrays:
    plan = job.plan
    reach = math.ceil(4 * (plan.settings.sigma or 0))
    view = job.view(task, tuple(2 * step + reach for step in plan.steps), plan.steps)
    main = None if view.main is None else view.main[None]
    colors, valid = reduce(view.pixels[None], main, job.tone, plan.grid, plan.steps, plan.sigmas, plan.tuning)
    own = _reduced(relative(task.core, view.box), plan.steps)
    colors = np.array([band[0][own] for band in colors])
    return {"colors": colors, "valid": np.ones(colors.shape[1:], bool) if valid is None else valid[0][own]}


def _cluster(job: Job, copies: Stage, count: int, cores: list[Window]) -> Arrays:
    steps = job.plan.steps
    shape = tuple(-(-size // step) for size, step in zip(job.shape, steps, strict=True))
    colors = np.zeros((len(copies.load(0)["colors"]), 1, *shape), np.float32)
    valid = np.zeros((1, *shape), bool)
    for core, own in zip(cores, copies.each(), strict=True):
        place: Window = (slice(None), *_reduced(core, steps))
        colors[:, 0][place], valid[place] = own["colors"], own["valid"]
    if not valid.any():  # a mask of thin lines: stitching has to cut them up
        nothing = np.zeros((len(colors) + len(shape), 0), np.float32)
        return {"labels": np.full(shape, INVALID, np.int16), "means": nothing, "movement": np.zeros(0)}
    copy = WorkingCopy(colors, None if valid.all() else valid, not valid.all(), steps, groups_of([job.shape]))
    labels, means, _, (movement,), _ = segment_copy(copy, job.tone, np.array([count]), job.plan)
    if min_area := job.plan.settings.min_area:
        # Stitching can only cut along seams, so small superpixels are best replaced here, with a little to spare.
        metric, least = job.plan.metric(job.tone, len(colors), steps), 1.15 * float(min_area) / math.prod(steps)
        how = Cleanup(exact_sums(colors), MergeRule(metric, job.plan.tuning, min_area=least))
        with contextlib.suppress(ImageError):
            labels, pieces = clean_up(labels, np.array([count]), how)
            means = pieces.means[:, 1:] * np.array([1] * len(colors) + list(steps), np.float32)[:, None]
    return {"labels": labels[0], "means": means, "movement": np.array(movement)}


def _enlarge(job: Job, clustered: Stage, task: Task) -> Arrays:
    plan, whole = job.plan, clustered.load(0)
    view, means = job.view(task, tuple(4 * step + 1 for step in plan.steps), plan.steps), whole["means"]
    bands = len(means) - len(job.shape)
    means[bands:] -= np.array([[part.start] for part in view.box])
    main, read = None if view.main is None else view.main[None], color_reader(view.pixels, job.tone)
    image = Picture((1, *view.pixels.shape[:-1]), read, main, plan.metric(job.tone, bands), plan.settings.compactness)
    coarse = np.ascontiguousarray(whole["labels"][None, *_reduced(view.box, plan.steps)])
    groups = groups_of([image.shape[1:]])
    labels = enlarge(coarse, plan.steps, means, image, groups, plan.grid.cell, plan.tuning)[0].astype(np.int32)
    labels[labels == INVALID] = means.shape[1] + 1
    if view.main is not None:
        labels[~view.main] = INVALID
    return make_part(job, task.core, view, labels, means[:bands], stitch_all=True) | {"movement": whole["movement"]}
