"""A sweep of the borders: each border pixel moves to a neighbouring superpixel, if that suits it better."""

from functools import lru_cache
from typing import Any

import numpy as np

from slic_cli.core.arrays import INVALID, Features, Indices, Labels
from slic_cli.core.faces import stride_of, sum_by, unravel
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.frames import framed, in_chunks, meetings
from slic_cli.core.kernels.select import gather
from slic_cli.core.kernels.topology import can_leave, neighbour_offsets
from slic_cli.core.reduce import WorkingCopy
from slic_cli.core.referee import TIE, Referee
from slic_cli.core.tuning import Tuning


def sweep_copy(
    labels: Labels, means: Features, copy: WorkingCopy, metric: Metric, compactness: float, tuning: Tuning
) -> tuple[Labels, Features]:
    """The labels of the working copy and their means, after the tuning's number of sweeps."""
    colors, inner = copy.colors.reshape(metric.bands, -1), tuple(map(slice, labels.shape))
    shape, labels = labels.shape, framed(labels)
    for _ in range(tuning.sweeps):
        referee = Referee(shape, lambda at: gather(colors, at, 1), None, means, metric, compactness, tuning)
        sweep(labels, (1,) * len(copy.shape), referee, tuning.copy_reward)
        if tuning.sweeps > 1:  # a single sweep barely changes the means
            at = np.flatnonzero(labels[inner] != INVALID)
            rows = [None, *gather(colors, at, 1), *unravel(at, shape)[1:]]
            totals = sum_by(gather(labels[inner], at).astype(np.intp), rows, means.shape[1])
            means = totals[1:] / totals[0]
    return labels[inner], means


def sweep(labels: Labels, steps: tuple[int, ...], referee: Referee, reward: float) -> None:
    """Change `framed` labels of every `steps`-th pixel. No superpixel is cut in two, or vanishes."""
    if wishes := [_wishes(labels, at, steps, referee, reward) for at in in_chunks(_border_pixels(labels))]:
        _move(labels, *map(np.concatenate, zip(*wishes, strict=True)))


def _wishes(
    labels: Labels, at: Indices, steps: tuple[int, ...], referee: Referee, reward: float
) -> tuple[Indices, Labels]:
    """Those of the pixels that would rather be in a superpixel beside them, and that superpixel."""
    offsets, sides = _offsets(labels.shape), slice(2 * len(steps))
    own, around = gather(labels, at), gather(labels, at + offsets)
    is_own = (around == own).view(np.int8)
    # Where three superpixels meet, it is enough to try one rival.
    rival = np.maximum.reduce(around[sides] | -is_own[sides])
    votes = np.add.reduce((around == rival).view(np.int8) - is_own, dtype=np.int8)
    preference = referee.preferences(at, labels.shape, steps, (own, rival))
    preference += votes * np.float32(reward / len(offsets))
    willing = (preference > TIE).nonzero()[0]
    return at[willing], rival[willing]


def _move(labels: Labels, at: Indices, rival: Labels) -> None:
    """Make the moves that keep superpixels connected.

    Pixels whose coordinates are odd and even alike are never neighbours, so each such group can move at once.
    """
    flat, axes = labels.ravel(), labels.ndim - 1
    group: Any = sum((coordinate & 1) << axis for axis, coordinate in enumerate(unravel(at, labels.shape)[1:]))
    order, ends = group.astype(np.uint8).argsort(kind="stable"), np.bincount(group).cumsum().tolist()
    at, rival = at[order], rival[order]
    own, neighbours = flat[at], at + _offsets(labels.shape)
    for turn in map(slice, [0, *ends], ends):
        around = gather(flat, neighbours[:, turn])
        moves = can_leave(around == own[turn], axes) & np.logical_or.reduce(around[: 2 * axes] == rival[turn])
        flat[at[turn][moves]] = rival[turn][moves]


@lru_cache(maxsize=8)
def _offsets(shape: tuple[int, ...]) -> Indices:
    """(neighbours, 1): what to add to a flat index."""
    return (neighbour_offsets(len(shape) - 1) @ [stride_of(shape, axis) for axis in range(1, len(shape))])[:, None]


def _border_pixels(labels: Labels) -> Indices:
    """The flat indices of the pixels that share a side with another superpixel."""
    on_border = np.zeros(labels.size, bool)
    for axis in range(1, labels.ndim):
        stride = stride_of(labels.shape, axis)
        meets = meetings(labels.ravel(), stride)
        on_border[:-stride] |= meets
        on_border[stride:] |= meets
    return on_border.nonzero()[0]
