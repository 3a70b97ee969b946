"""Whether a pixel can leave its superpixel without cutting it in two, judged from its neighbours alone."""

import itertools
from functools import cache

import numpy as np

from slic_cli.core.arrays import Indices, Mask


@cache
def neighbour_offsets(axes: int) -> Indices:
    """(neighbours, axes): first those that share a side with the pixel, then the diagonal ones between two of those."""
    offsets = np.array(list(itertools.product((-1, 0, 1), repeat=axes)))
    distance = np.abs(offsets).sum(axis=1)
    return np.concatenate([offsets[distance == 1], offsets[distance == 2]])


def can_leave(same: Mask, axes: int) -> Mask:
    """`same` is (neighbours, n): which of each pixel's neighbours have its label.

    The pixel can leave if some side neighbours have its label, and they all reach each other through the diagonal ones.
    """
    bits, table = _answers(axes)
    allowed: Mask = table.take(np.add.reduce(bits * same))
    return allowed


@cache
def _answers(axes: int) -> tuple[Indices, Mask]:
    """The value of each neighbour's bit, and the answer for every pattern of bits."""
    offsets, sides = neighbour_offsets(axes).tolist(), 2 * axes
    patterns = np.arange(1 << len(offsets), dtype=np.int32)
    own_sides = patterns & ((1 << sides) - 1)
    links = []
    for one, other in itertools.combinations(range(sides), 2):
        if any(diagonal := np.add(offsets[one], offsets[other]).tolist()):
            ends = (1 << one) | (1 << other)
            needed = ends | (1 << offsets.index(diagonal))
            links.append(((patterns & needed) == needed) * np.uint8(ends))
    reached = (own_sides & -own_sides).astype(np.uint8)  # flood from the first side neighbour
    for link in links * (sides - 1):
        reached |= link * (reached & link > 0)
    return 1 << np.arange(len(offsets))[:, None], (own_sides > 0) & (reached == own_sides)
