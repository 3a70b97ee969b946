"""Tidy the borders after the clean-up: a border pixel moves to a neighbouring superpixel that suits it better."""

import numpy as np

from slic_cli.core.arrays import INVALID, Features, Indices, Labels
from slic_cli.core.faces import stride_of, sum_by, unravel
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.duel import TIE, leans, scaled_means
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
    for plane, positions in zip(features[metric.bands :], np.indices(shape[1:], np.float32, sparse=True), strict=True):
        plane[...] = positions - 1
    flat, features = framed.ravel(), features.reshape(len(features), -1)
    offsets = (neighbour_offsets(len(shape) - 1) @ [stride_of(shape, axis) for axis in range(1, len(shape))])[:, None]
    totals = np.concatenate([pieces.sums, pieces.area[None]])[:, 1:]

    for _ in range(tuning.sweeps):
        at, rival = _border_pixels(flat, shape)
        own, table = gather(flat, at), scaled_means(totals[:-1] / totals[-1], metric)
        scaled = gather(features, at, 1)
        scaled *= metric.scale
        gain, by_position, _ = leans(scaled, own, rival, table, metric.bands)
        gain += by_position * np.float32(tuning.sweep_position_weight)
        beside = gather(flat, at + offsets[: 2 * (len(shape) - 1)])
        support = np.add.reduce((beside == rival).view(np.int8) - (beside == own).view(np.int8), dtype=np.int8)
        gain += support * np.float32(tuning.sweep_reward * compactness**2)
        before, wish = flat.copy(), (gain > TIE * compactness**2).nonzero()[0]
        _move(flat, shape, offsets, at[wish], rival[wish])
        moved = (flat != before).nonzero()[0]
        change = np.ones((len(totals), 2, len(moved)))
        change[:-1] = gather(features, moved, 1)[:, None]
        change[:, 1] *= -1
        totals += sum_by(
            np.concatenate([flat[moved], before[moved]], dtype=np.intp),
            change.reshape(len(totals), -1),
            totals.shape[1],
        )
    return np.ascontiguousarray(framed[inner]), totals[:-1] / totals[-1]


def _border_pixels(flat: Labels, shape: tuple[int, ...]) -> tuple[Indices, Labels]:
    """Both pixels of every side between two superpixels, and for each the label across that side."""
    valid, near, far = flat != INVALID, [], []
    for axis in range(1, len(shape)):
        stride = stride_of(shape, axis)
        before = ((flat[:-stride] != flat[stride:]) & valid[:-stride] & valid[stride:]).nonzero()[0]
        near.append(before)
        far.append(before + stride)
    return np.concatenate(near + far), gather(flat, np.concatenate(far + near))


def _move(flat: Labels, shape: tuple[int, ...], offsets: Indices, at: Indices, rival: Labels) -> None:
    """Make the moves that keep superpixels connected.

    Pixels whose coordinates are odd and even alike are never neighbours, so each such group can move at once.
    """
    axes = len(shape) - 1
    group = sum((coordinate & 1) << axis for axis, coordinate in enumerate(unravel(at, shape)[1:]))
    for turn in range(2**axes):
        chosen = np.flatnonzero(group == turn)
        pixels, labels = at[chosen], rival[chosen]
        around = gather(flat, pixels + offsets)
        allowed = can_leave(around == flat[pixels], axes) & (around[: 2 * axes] == labels).any(axis=0)
        flat[pixels[allowed]] = labels[allowed]
