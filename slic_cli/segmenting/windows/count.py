"""Bring the stitched superpixels to the number that was asked for."""

import itertools
import math
from dataclasses import replace

import numpy as np

from slic_cli.box import Box
from slic_cli.core.merge import MergeRule
from slic_cli.errors import ImageError
from slic_cli.scratch import Scratch, Stage
from slic_cli.segmenting.windows.cutting import cut_across_windows
from slic_cli.segmenting.windows.settle import SHARES, WindowRuns, settle
from slic_cli.segmenting.windows.setup import Setup
from slic_cli.segmenting.windows.stitch import Seams

# A superpixel that stitching leaves below this many specks is a sliver on which two windows disagreed.
_SLIVER = 2.5


def exactly(
    count: int, seams: Seams, stage: Stage, boxes: list[Box], setup: Setup, scratch: Scratch, *, has_margins: bool
) -> list[WindowRuns]:
    """`count` superpixels, none of them below the least area."""
    settings, rule, inside = setup.plan.settings, _rule(setup, seams), _inside(stage)
    sliver = has_margins * _SLIVER * max(rule.tuning.speck, rule.tuning.crumb, 0.1 * settings.exact) * setup.pixels_each
    # The windows merge a few of their own superpixels, and the seams the rest, along with what the windows could not.
    on_seams = count - inside + math.ceil(inside * SHARES[settings.follow_detail])
    if setup.is_masked:  # the windows may be far off, and the seams must not pay for that with giants
        on_seams = max(on_seams, seams.fair_count(setup.pixels_each))
        seams = seams.merged(max(1, on_seams), rule, keep_largest=True)
    seams = seams.merged(seams.count, replace(rule, min_area=max(rule.min_area, sliver)))
    for attempt in itertools.count():
        before, seams = seams.count, seams.merged(max(1, on_seams), rule, keep_largest=setup.is_masked)
        parts = _parts(seams, stage, boxes)
        parts, left = settle(parts, count - inside - seams.count, rule, scratch, f"settle-{attempt}")
        if left >= 0 or (attempt and seams.count == before):
            break
        on_seams = seams.count + left
    if left > 0:
        parts, left = cut_across_windows(parts, left, setup.shape, rule.min_area, scratch)
    if left:
        raise ImageError("its valid area is too ragged for exactly that many superpixels: lower -k or --min-area")
    return parts


def at_most(count: int, seams: Seams, stage: Stage, boxes: list[Box], setup: Setup) -> list[WindowRuns]:
    """For the clean-ups that do not merge. Where windows disagree at a seam, each has a piece with an id of its own."""
    on_seams = max(1, count - _inside(stage))
    return _parts(seams.merged(on_seams, _rule(setup, seams)).gathered(on_seams, len(setup.shape)), stage, boxes)


def _rule(setup: Setup, seams: Seams) -> MergeRule:
    plan = setup.plan
    metric = plan.metric(setup.tone, len(seams.nodes.sums) - len(setup.shape))
    # Sizes are judged against the whole image's mean, which the merging of a few pieces cannot know.
    tuning = replace(plan.tuning, whole_cell=math.inf, largest=math.inf, merge_share=1)
    return MergeRule(metric, tuning, plan.settings.cleanup == "largest", float(plan.settings.min_area or 0))


def _inside(stage: Stage) -> int:
    """The number of superpixels that stitching does not see."""
    return sum(len(stored["is_island"]) - len(stored["on_seam"]) for stored in stage)


def _parts(seams: Seams, stage: Stage, boxes: list[Box]) -> list[WindowRuns]:
    members, parts = np.bincount(seams.group), []
    for index, (stored, core) in enumerate(zip(stage, boxes, strict=True)):
        shared, groups = np.zeros(len(stored["is_island"]), np.int32), seams.groups_of(index)
        shared[stored["on_seam"]] = groups * (members[groups] > 1)
        parts.append(WindowRuns(stage, index, core, shared, (shared == 0) & ~stored["is_island"]))
    return parts
