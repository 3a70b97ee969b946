"""The steps for a large image: survey it, label each window, stitch the seams, and settle the count."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from slic_cli.core.arrays import Indices
from slic_cli.core.islands import share_out
from slic_cli.core.merge import MergeRule
from slic_cli.core.slic import Plan, make_plan
from slic_cli.errors import ImageError
from slic_cli.io.header import Header
from slic_cli.io.scene import Scene
from slic_cli.pipeline import choose_spacing
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.settings import Settings
from slic_cli.windows.job import Job, Task
from slic_cli.windows.labels import WindowedLabels
from slic_cli.windows.large_cells import segment_reduced
from slic_cli.windows.layout import Windows, default_sides, shape_of
from slic_cli.windows.settle import SHARES, Part, settle
from slic_cli.windows.small_cells import margins_of, segment_window
from slic_cli.windows.stitch import Seams, stitch
from slic_cli.windows.survey import survey

# Reading the image twice is quicker once margins would multiply a window's pixels by more than this.
_MOST_OVERLAP = 1.8
# What the whole working copy may take while it is clustered, and what each of its pixels takes besides its colours.
_COPY_BYTES, _BYTES_A_PIXEL = 500e6, 80
# A superpixel that stitching leaves below this many specks is a sliver on which two windows disagreed.
_SLIVER = 2.5


def segment_windows(scene: Scene, settings: Settings, window: int | None, scratch: Scratch) -> WindowedLabels:
    """`window` is the option --window. Every stage keeps its results in `scratch`, so a second call resumes."""
    header, placement = scene.header, scene.header.placement
    settings = settings.in_pixels(placement.metres)
    spacing = choose_spacing(len(header.shape), placement.metres or placement.spacing, settings)
    whole = share_out(np.array([header.pixels]), settings, spacing)
    # The windows are laid out before the valid area is known, for superpixels as they would be without a mask.
    unmasked = make_plan(header.shape, spacing, header.pixels / max(whole.main_count, 1), settings)
    windows = _lay_out(header, unmasked, window)

    found = survey(scene, settings, windows, scratch)
    shares = share_out(found.areas, settings, spacing)
    labelled = [index for index, pieces in enumerate(found.pieces) if shares.labelled[pieces].any()]
    positions = {index: position for position, index in enumerate(labelled)}
    finish = partial(WindowedLabels, windows, tone=found.tone, spacing=spacing, empty_bands=found.empty_bands)
    if not labelled:
        return finish(Stage(scratch.folder, "ids", 0), {}, 0, movement=[])

    pixels_each = shares.main_area / shares.main_count
    plan = make_plan(header.shape, spacing, pixels_each, settings)
    job = Job(scene, header.shape, found.tone, found.empty_bands, plan, pixels_each)
    tasks = [Task(windows[at], shares.labelled[found.pieces[at]], shares.main[found.pieces[at]]) for at in labelled]
    if reduced := _plan_whole_copy(header, plan, windows):
        stage = segment_reduced(replace(job, plan=reduced), tasks, shares.main_count, scratch)
    else:
        stage = scratch.map("segment", partial(segment_window, job), tasks)

    pairs = [(positions[a], positions[b], axis) for a, b, axis in windows.seams() if a in positions and b in positions]
    seams, shapes = stitch(stage, pairs), [shape_of(task.core) for task in tasks]
    if plan.merges:
        parts = _exactly(shares.count, seams, stage, shapes, job, scratch, has_margins=reduced is None)
    else:
        parts = _parts(seams, stage, shapes)
    ids = _number(parts)
    count = max(int(own.max()) for own in ids) + 1
    finished = scratch.map("ids", _with_ids, list(zip(parts, ids, strict=True)))
    return finish(finished, positions, count, movement=_movement(stage, shared=reduced is not None))


def _lay_out(header: Header, plan: Plan, window: int | None) -> Windows:
    sides = default_sides(header, plan.grid.cell) if window is None else (window,) * len(header.shape)
    if _plan_whole_copy(
        header, plan, Windows.over(header.shape, rounded := tuple(-(-side // 16) * 16 for side in sides))
    ):
        return Windows.over(header.shape, rounded)
    margins = margins_of(plan)
    sides = tuple(max(side, margin) for side, margin in zip(sides, margins, strict=True))
    # With cuts in the middle of the file's tiles, two neighbours and their margins share one row of tiles, and not two.
    shifts = tuple(
        chunk // 2 if chunk // 2 >= margin and side % chunk == 0 else 0
        for chunk, margin, side in zip(header.chunks or sides, margins, sides, strict=True)
    )
    return Windows.over(header.shape, sides, shifts)


def _plan_whole_copy(header: Header, plan: Plan, windows: Windows) -> Plan | None:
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


def _parts(seams: Seams, stage: Stage, shapes: list[tuple[int, ...]]) -> list[Part]:
    members, parts = np.bincount(seams.group), []
    for index, (stored, shape) in enumerate(zip(stage.each("is_island", "on_seam"), shapes, strict=True)):
        shared, groups = np.zeros(len(stored["is_island"]), np.int32), seams.groups_of(index)
        shared[stored["on_seam"]] = groups * (members[groups] > 1)
        parts.append(Part(stage, index, shape, shared, (shared == 0) & ~stored["is_island"]))
    return parts


def _exactly(
    count: int,
    seams: Seams,
    stage: Stage,
    shapes: list[tuple[int, ...]],
    job: Job,
    scratch: Scratch,
    *,
    has_margins: bool,
) -> list[Part]:
    """Bring the number of superpixels to `count`, none of them below the least area."""
    plan, min_area = job.plan, float(job.plan.settings.min_area or 0)
    metric = plan.metric(job.tone, len(seams.nodes.sums) - len(job.shape))
    # Sizes are judged against the whole image's mean, which the merging of a few pieces cannot know.
    tuning = replace(plan.tuning, whole_cell=math.inf, largest=math.inf, merge_share=1)
    rule = MergeRule(metric, tuning, plan.settings.cleanup == "largest", min_area)
    sliver = has_margins * _SLIVER * max(tuning.speck, 0.1 * plan.settings.exact) * job.pixels_each
    seams = seams.merged(seams.count, replace(rule, min_area=max(min_area, sliver)))

    inside = sum(len(stored["is_island"]) - len(stored["on_seam"]) for stored in stage.each("is_island", "on_seam"))
    gentle = math.ceil(inside * SHARES[plan.settings.follow_detail])
    if (excess := inside + seams.count - count) > gentle:
        seams = seams.merged(max(1, seams.count - excess + gentle), rule)
    before = _parts(seams, stage, shapes)
    parts, left = settle(before, count - inside - seams.count, rule, scratch)
    if left > 0:
        split = seams.split(left, min_area)
        left -= split.count - seams.count
        parts = [
            _regrouped(part, old, split, index) for index, (part, old) in enumerate(zip(parts, before, strict=True))
        ]
    if left:
        raise ImageError(
            "its valid area is too ragged for exactly that many superpixels in these windows: raise --window"
        )
    return parts


def _regrouped(part: Part, old: Part, seams: Seams, index: int) -> Part:
    """A settled part, with its shared pieces in their new superpixels. Settling kept those pieces in their order."""
    on_seam, shared = old.stage.load(old.index, "on_seam")["on_seam"], part.shared.copy()
    shared[shared > 0] = seams.groups_of(index)[old.shared[on_seam] > 0]
    return replace(part, shared=shared)


def _number(parts: list[Part]) -> list[Indices]:
    """Each piece's id. Ids count on through the windows, and a shared superpixel has its id from its first one."""
    id_of = np.full(max(int(part.shared.max()) for part in parts) + 1, -1, np.int32)
    count, ids = 0, []
    for part in parts:
        groups, first = np.unique(part.shared, return_index=True)
        is_new = part.shared == 0
        is_new[first[id_of[groups] < 0]] = True
        own = (count + is_new.cumsum() - 1).astype(np.int32)
        id_of[part.shared[is_new]] = own[is_new]
        ids.append(np.where(part.shared > 0, id_of[part.shared], own))
        count += int(np.count_nonzero(is_new))
    return ids


def _with_ids(item: tuple[Part, Indices]) -> Arrays:
    part, ids = item
    return part.stage.load(part.index, "lengths", "pieces") | {"ids": ids}


def _movement(stage: Stage, *, shared: bool) -> list[float]:
    """How far all the centres moved in each iteration; those in margins count for each window that has them."""
    each = [stored["movement"] for stored in stage.each("movement")][: 1 if shared else None]
    squares = np.zeros(max(map(len, each)))
    for own in each:
        squares[: len(own)] += own**2
    return list(np.sqrt(squares).tolist())
