"""Label maps with an invalid line after each axis.

In the flat array that line lies on both sides of the image, so a neighbour is always one addition away.
"""

import numpy as np

from slic_cli.core.arrays import INVALID, Indices, Labels, Mask
from slic_cli.core.faces import along

_CHUNK_PIXELS = 10_000


def framed(labels: Labels) -> Labels:
    """A copy of (images, *shape) labels with that line."""
    larger = np.full((len(labels), *(size + 1 for size in labels.shape[1:])), INVALID, labels.dtype)
    larger[tuple(map(slice, labels.shape))] = labels
    return larger


def meetings(flat: Labels, stride: int) -> Mask:
    """Whether each pixel and the one `stride` further on are in two different superpixels."""
    # The exclusive or is 0 for equal labels, and negative if one of them is INVALID.
    return np.asarray((flat[:-stride] ^ flat[stride:]) > 0)


def in_chunks(at: Indices) -> list[Indices]:
    """The indices in equal parts, whose arrays fit the cache."""
    parts = -(-len(at) // _CHUNK_PIXELS)
    return [at[part * len(at) // parts : (part + 1) * len(at) // parts] for part in range(parts)]


def doubled(labels: Labels, axis: int) -> Labels:
    """`labels.repeat(2, axis)`. That is slow along the last axis, so each label fills both halves of a wider type."""
    if axis < labels.ndim - 1:
        return labels.repeat(2, axis)
    size = labels.itemsize
    twice: Labels = np.multiply(labels.view(f"u{size}"), (1 << 8 * size) + 1, dtype=f"u{2 * size}")
    return twice.view(labels.dtype)


def spread_backwards(labels: Labels) -> Labels:
    """A copy in which each invalid pixel takes the label of the next one, along each axis in turn."""
    labels = labels.copy()
    for axis in range(1, labels.ndim):
        before, after = labels[along(axis, slice(-1))], labels[along(axis, slice(1, None))]
        before[...] = np.where(before == INVALID, after, before)
    return labels
