"""The mode filter of the classroom recipe: 5 pixels along each axis, edges reflected, ties to the smallest id."""

import itertools

import numpy as np

from slic_cli.core.arrays import INVALID, Labels, Positions
from slic_cli.core.faces import find_runs, stride_of, unravel
from slic_cli.core.kernels.select import gather

_RADIUS = 2
_CHUNK_VOTES = 1 << 17


def mode_filter(labels: Labels) -> Labels:
    """Filter one image's int32 labels. Invalid pixels (-1) neither vote nor change."""
    padded = np.pad(
        np.add(labels, 1, dtype=np.min_scalar_type(labels.max() + 1), casting="unsafe"), _RADIUS, mode="symmetric"
    )
    flat = padded.ravel()
    strides = [stride_of(padded.shape, axis) for axis in range(padded.ndim)]
    offsets = np.array(list(itertools.product(range(2 * _RADIUS + 1), repeat=padded.ndim))) @ strides
    middle, windows = offsets[len(offsets) // 2], flat.size - offsets[-1]

    # Most pixels have an outright majority for their own label, and need no count.
    support = np.zeros(padded.shape, np.uint8)
    for start in range(0, windows, _CHUNK_VOTES):
        count = support.ravel()[start : min(start + _CHUNK_VOTES, windows)]
        own = flat[start + middle :][: len(count)]
        for offset in offsets.tolist():
            count += (flat[start + offset :][: len(count)] == own).view(np.uint8)
    targets = np.flatnonzero(support[tuple(map(slice, labels.shape))] <= len(offsets) // 2)
    targets = targets[labels.take(targets) != INVALID]
    corners = np.array(strides) @ unravel(targets, labels.shape)

    filtered = labels.copy()
    chunk = _CHUNK_VOTES // len(offsets)
    for start in range(0, len(corners), chunk):
        votes = gather(flat, offsets[:, None] + corners[start : start + chunk])
        filtered.ravel()[targets[start : start + chunk]] = _most_common(votes) - 1
    return filtered


def close_gaps(labels: Labels, centers: Positions) -> tuple[Labels, Positions]:
    """Renumber the labels so that none is unused, and drop the centres of those that were."""
    present = np.zeros(len(centers) + 1, bool)
    present[find_runs(labels).labels] = True
    present = present[:-1]
    if present.all():
        return labels, centers
    return np.append(present.cumsum() - 1, [INVALID]).astype(np.int32)[labels], centers[present]


def _most_common(votes: Labels) -> Labels:
    """The smallest of the most frequent non-zero values in each column."""
    counts = np.zeros(votes.shape, np.uint8)
    for first, vote in enumerate(votes):
        counts[first:] += (votes[first:] == vote).view(np.uint8)
    counts *= votes > 0
    losers = (counts < counts.max(axis=0)) * votes.dtype.type(np.iinfo(votes.dtype).max)
    return np.asarray((votes | losers).min(axis=0).astype(np.int32))
