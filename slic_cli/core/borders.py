"""Tidy the borders after the clean-up: a border pixel moves to a neighbouring superpixel that suits it better."""

from typing import Any

import numpy as np

from slic_cli.core.arrays import INVALID, Features, Indices, Labels
from slic_cli.core.faces import stride_of, sum_by, unravel
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.duel import TIE, duels, scaled_means
from slic_cli.core.kernels.select import gather
from slic_cli.core.kernels.topology import can_leave, neighbour_offsets
from slic_cli.core.pieces import Pieces
from slic_cli.core.reduce import WorkingCopy
from slic_cli.core.tuning import Tuning


def sweep_borders(
    labels: Labels, pieces: Pieces, copy: WorkingCopy, metric: Metric, compactness: float, tuning: Tuning
) -> tuple[Labels, Features]:
    """The new labels and their means. `pieces` describe the old ones. No superpixel is cut in two, or vanishes."""
    # A frame of invalid pixels lets neighbours be found by adding offsets to flat indices.
    shape = (len(labels), *(size + 2 for size in labels.shape[1:]))
    inner = (slice(None), *(slice(1, -1),) * (len(shape) - 1))
    framed = np.full(shape, INVALID, labels.dtype)
    framed[inner] = labels
    features = np.empty((len(metric.weights), *shape), np.float32)
    features[: metric.bands, *inner] = copy.colors
    for axis, plane in enumerate(features[metric.bands :], 1):
        plane[...] = np.arange(-1, shape[axis] - 1, dtype=np.float32).reshape(-1, *(1,) * (len(shape) - 1 - axis))
    offsets = (neighbour_offsets(len(shape) - 1) @ [stride_of(shape, axis) for axis in range(1, len(shape))])[:, None]
    flat, features = framed.ravel(), features.reshape(len(features), -1)
    area, sums = pieces.area[1:], pieces.sums[:, 1:]
    axes, squared_m = len(shape) - 1, np.float32(compactness**2)

    for _ in range(tuning.sweeps):
        at, rivals = _border_pixels(flat, shape)
        (own, rival), (slopes, middle) = rivals, duels(rivals, scaled_means(sums / area, metric))
        leans = gather(features, at, 1)
        leans *= metric.scale
        leans -= middle
        leans *= slopes
        leans[metric.bands :] *= tuning.sweep_position_weight
        gain = 2 * np.add.reduce(leans)
        beside = gather(flat, at + offsets[: 2 * axes])
        support = np.add.reduce((beside == rival).view(np.int8) - (beside == own).view(np.int8), dtype=np.int8)
        gain += support * (tuning.sweep_reward * squared_m)
        wish = (gain > TIE * squared_m).nonzero()[0]
        _move(flat, shape, offsets, at[wish], rival[wish])
        if tuning.sweeps > 1:  # a single sweep barely changes the means
            labelled = (flat != INVALID).nonzero()[0]
            totals = sum_by(flat[labelled].astype(np.intp), [None, *gather(features, labelled, 1)], len(area))
            area, sums = totals[0], totals[1:]
    return np.ascontiguousarray(framed[inner]), sums / area


def _border_pixels(flat: Labels, shape: tuple[int, ...]) -> tuple[Indices, Labels]:
    """Both pixels of every side between two superpixels, and for each (2, n) its label and that across the side."""
    valid, near, far = flat != INVALID, [], []
    for axis in range(1, len(shape)):
        stride = stride_of(shape, axis)
        before = ((flat[:-stride] != flat[stride:]) & valid[:-stride] & valid[stride:]).nonzero()[0]
        near.append(before)
        far.append(before + stride)
    pixels = np.concatenate(near + far + far + near).reshape(2, -1)
    return pixels[0], gather(flat, pixels)


def _move(flat: Labels, shape: tuple[int, ...], offsets: Indices, at: Indices, rival: Labels) -> None:
    """Make the moves that keep superpixels connected.

    Pixels whose coordinates are odd and even alike are never neighbours, so each such group can move at once.
    """
    axes = len(shape) - 1
    group: Any = sum((coordinate & 1) << axis for axis, coordinate in enumerate(unravel(at, shape)[1:]))
    order = np.argsort(group.astype(np.uint8), kind="stable")
    at, rival, ends = at[order], rival[order], np.bincount(group).cumsum().tolist()
    neighbours = at + offsets
    for turn in map(slice, [0, *ends], ends):
        pixels, around = at[turn], gather(flat, neighbours[:, turn])
        own = gather(flat, pixels)
        allowed = can_leave(around == own, axes) & np.logical_or.reduce(around[: 2 * axes] == rival[turn])
        flat[pixels[allowed]] = rival[turn][allowed]
