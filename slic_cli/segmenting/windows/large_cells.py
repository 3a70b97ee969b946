"""Superpixels that are large beside a window: the whole image's working copy fits in memory, and is clustered at once.

Windows are read twice: to make their share of that copy, and to enlarge their share of its labels.
"""

import contextlib
import math
from functools import partial

import numpy as np

from slic_cli.box import Box
from slic_cli.core.arrays import INVALID
from slic_cli.core.cleanup import Cleanup, clean_up
from slic_cli.core.enlarge import enlarge
from slic_cli.core.merge import MergeRule
from slic_cli.core.pieces import exact_sums
from slic_cli.core.reduce import WorkingCopy, choose_steps, reduce
from slic_cli.core.referee import Referee
from slic_cli.core.slic import color_reader, segment_copy
from slic_cli.core.stack import groups_of
from slic_cli.errors import ImageError
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.segmenting.windows.part import make_part
from slic_cli.segmenting.windows.setup import Core, Setup

# The steps must suit the windows that hold all but this share of the main area.
_LOST_SHARE = 0.15


def segment_reduced(setup: Setup, cores: list[Core], count: int, scratch: Scratch) -> Stage:
    """The part of each task. The windows must start on multiples of the plan's steps."""
    copies = scratch.map("reduce", partial(_reduce, setup), cores, 0.25)
    clustered = scratch.map("cluster", partial(_cluster, setup, copies, count), [[core.box for core in cores]])
    return scratch.map("enlarge", partial(_enlarge, setup, clustered), cores, 0.5)


def steps_for_mask(setup: Setup, cores: list[Core], scratch: Scratch) -> tuple[int, ...]:
    """The plan's steps, or smaller ones if much of the valid area is lines that would fall between the kept pixels."""
    found = list(map(dict, scratch.map("steps", partial(_steps_in_window, setup), cores, 0.05)))
    found.sort(key=lambda window: window["steps"].prod())
    area = np.cumsum([window["area"] for window in found])
    return tuple(found[area.searchsorted(_LOST_SHARE * area[-1])]["steps"].tolist())


def _steps_in_window(setup: Setup, core: Core) -> Arrays:
    plan, main = setup.plan, setup.main_in(core)
    area = core.box.size if main is None else np.count_nonzero(main)
    steps = choose_steps(
        setup.shape, plan.grid.finer(plan.tuning.seeds_per_superpixel), main if area else None, plan.tuning
    )
    return {"area": np.array(area), "steps": np.array(steps)}


def _reduce(setup: Setup, core: Core) -> Arrays:
    plan = setup.plan
    reach = math.ceil(4 * (plan.settings.sigma or 0))
    padded = setup.padded(core, tuple(2 * step + reach for step in plan.steps), plan.steps)
    main = None if padded.main is None else padded.main[None]
    colors, valid = reduce(padded.pixels[None], main, setup.tone, plan.grid, plan.steps, plan.sigmas, plan.tuning)
    own = core.box.relative_to(padded.box).reduced(plan.steps)
    colors = np.array([band[0][own] for band in colors])
    return {"colors": colors, "valid": np.ones(colors.shape[1:], bool) if valid is None else valid[0][own]}


def _cluster(setup: Setup, copies: Stage, count: int, boxes: list[Box]) -> Arrays:
    steps = setup.plan.steps
    shape = Box.whole(setup.shape).reduced(steps).shape
    colors = np.zeros((len(copies[0]["colors"]), 1, *shape), np.float32)
    valid = np.zeros((1, *shape), bool)
    for box, own in zip(boxes, copies, strict=True):
        place = Box((slice(None), *box.reduced(steps)))
        colors[:, 0][place], valid[place] = own["colors"], own["valid"]
    if not valid.any():  # a mask of thin lines: stitching has to cut them up
        nothing = np.zeros((len(colors) + len(shape), 0), np.float32)
        return {"labels": np.full(shape, INVALID, np.int16), "means": nothing, "movement": np.zeros(0)}
    copy = WorkingCopy(colors, None if valid.all() else valid, not valid.all(), steps, groups_of([setup.shape]))
    labels, means, _, (movement,), _ = segment_copy(copy, setup.tone, np.array([count]), setup.plan)
    if min_area := setup.plan.settings.min_area:
        # Stitching can only cut along seams, so small superpixels are best replaced here, with a little to spare.
        metric, least = setup.plan.metric(setup.tone, len(colors), steps), 1.15 * float(min_area) / math.prod(steps)
        how = Cleanup(exact_sums(colors), MergeRule(metric, setup.plan.tuning, min_area=least))
        with contextlib.suppress(ImageError):
            labels, pieces = clean_up(labels, np.array([count]), how)
            means = pieces.means[:, 1:] * np.array([1] * len(colors) + list(steps), np.float32)[:, None]
    return {"labels": labels[0], "means": means, "movement": np.array(movement)}


def _enlarge(setup: Setup, clustered: Stage, core: Core) -> Arrays:
    plan, whole = setup.plan, clustered[0]
    padded, means = setup.padded(core, tuple(4 * step + 1 for step in plan.steps), plan.steps), whole["means"]
    bands = len(means) - len(setup.shape)
    means[bands:] -= np.array(padded.box.corner)[:, None]
    main, read = None if padded.main is None else padded.main[None], color_reader(padded.pixels, setup.tone)
    shape, metric = padded.box.shape, plan.metric(setup.tone, bands)
    referee = Referee((1, *shape), read, main, means, metric, plan.settings.compactness, plan.tuning)
    coarse = np.ascontiguousarray(whole["labels"][None, *padded.box.reduced(plan.steps)])
    labels = enlarge(coarse, plan.steps, referee, groups_of([shape]), plan.grid.cell)[0].astype(np.int32)
    labels[labels == INVALID] = means.shape[1] + 1
    if padded.main is not None:
        labels[~padded.main] = INVALID
    return make_part(setup, core.box, padded, labels, means[:bands], stitch_all=True) | {"movement": whole["movement"]}
