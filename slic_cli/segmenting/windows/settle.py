"""Stitching leaves the count a little off, so a few superpixels inside windows are merged or split."""

import itertools
import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from slic_cli.box import Box
from slic_cli.core.arrays import INVALID, Colors, Indices, Labels, Mask
from slic_cli.core.cleanup import Cleanup, clean_up
from slic_cli.core.faces import Runs, find_runs, label_type
from slic_cli.core.merge import MergeRule
from slic_cli.errors import ImageError
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.segmenting.windows.cuts import scattered
from slic_cli.segmenting.windows.part import store_runs, stored_runs

# The share of its superpixels that a window may change, in each round. A later round is only for what is left.
SHARES = (0.02, 0.2, 1)


@dataclass(frozen=True)
class WindowRuns:
    """Where a window's latest runs are stored, and what each of its pieces is.

    shared   the superpixel, from 1, that the piece shares with other pieces; 0 if it is a superpixel by itself
    free     whether it may be merged or split
    """

    stage: Stage
    index: int
    core: Box
    shared: Indices
    free: Mask


def number(parts: list[WindowRuns]) -> list[Indices]:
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


def settle(
    parts: list[WindowRuns], change: int, rule: MergeRule, scratch: Scratch, name: str
) -> tuple[list[WindowRuns], int]:
    """Add `change` superpixels, or remove them if it is negative. Also returns what is left to change."""
    parts, able = parts.copy(), scattered(list(range(len(parts))))
    for turn in itertools.count():
        chosen, left, share = {}, abs(change), SHARES[min(turn, len(SHARES) - 1)]
        for index in able:
            free = int(np.count_nonzero(parts[index].free))
            if amount := min(left, math.ceil(share * free), max(0, free - (change < 0))):
                chosen[index], left = amount if change > 0 else -amount, left - amount
        if not chosen:
            break
        stage = scratch.map(
            f"{name}-{turn}", partial(_settle_part, rule), [(parts[at], own) for at, own in chosen.items()]
        )
        for position, (index, stored) in enumerate(zip(chosen, stage, strict=True)):
            old = parts[index]
            fixed = old.shared[~old.free]
            shared = np.pad(fixed, (0, stored["colors"].shape[1] - len(fixed)))
            parts[index] = WindowRuns(stage, position, old.core, shared, np.arange(len(shared)) >= len(fixed))
            change -= len(shared) - len(old.shared)
            if len(shared) - len(old.shared) != chosen[index]:
                able.remove(index)
    return parts, change


def _settle_part(rule: MergeRule, item: tuple[WindowRuns, int]) -> Arrays:
    """The window's new runs and colours. The pieces that are not free come first, in their old order."""
    part, change = item
    stored = part.stage[part.index]
    old, colors, involved = stored_runs(stored), stored["colors"], part.free.copy()
    if change > 0:  # only the largest can be cut, and leaving out the rest saves most of the time
        area = np.bincount(old.labels + 1, old.lengths, len(involved) + 1)[1:] * involved
        involved[np.argsort(-area, kind="stable")[3 * change + 8 :]] = False
    staying = np.concatenate([np.flatnonzero(~part.free), np.flatnonzero(part.free & ~involved)])

    def as_map(chosen: Indices) -> Labels:
        ids = np.full(len(involved) + 1, INVALID, label_type(len(involved) + abs(change)))
        ids[chosen] = np.arange(len(chosen))
        return old.paint(ids, (1, *part.core.shape))

    def run_colors(runs: Runs) -> Colors:
        return np.asarray(colors[:, old.labels[old.starts.searchsorted(runs.starts, "right") - 1]] * runs.lengths)

    labels, rest, new_colors = as_map(np.flatnonzero(involved)), as_map(staying), colors[:, involved]
    while change:
        try:
            counts = np.array([new_colors.shape[1] + change])
            labels, pieces = clean_up(labels, counts, Cleanup(run_colors, rule, use_ward=True))
            new_colors, change = pieces.means[: len(colors), 1:], 0
        except ImageError:  # too ragged to split so many: other windows do the rest
            change //= 2
    np.add(labels, len(staying), out=rest, where=labels != INVALID, dtype=rest.dtype)
    runs, colors = find_runs(rest), np.concatenate([colors[:, staying], new_colors], axis=1)
    return store_runs(runs, runs.labels, colors.shape[1]) | {"colors": colors}
