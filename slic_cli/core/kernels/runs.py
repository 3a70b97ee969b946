"""Connectivity from the runs of a label map. Where regions are wide, there are far fewer runs than pixels."""

import math

import numpy as np

from slic_cli.core.arrays import INVALID, Counts, Indices
from slic_cli.core.faces import Runs, find_runs, stride_of
from slic_cli.core.kernels.select import gather


def touching_runs(runs: Runs, shape: tuple[int, ...], axis: int) -> tuple[Indices, Indices, Counts]:
    """Each pair of runs that touch across `axis`, earlier one first, and the number of pixel sides that they share."""
    if axis == len(shape) - 1:
        before = (runs.starts[1:] // shape[-1] * shape[-1] != runs.starts[1:]).nonzero()[0]
        return before, before + 1, np.ones(len(before), np.intp)
    # Lay each line over the next. The pair of runs changes wherever a run starts in either, so the two lists of
    # starts are merged, with the lowest bit saying which list each came from.
    stride, size = stride_of(shape, axis), math.prod(shape)
    second_line, last_line = runs.starts.searchsorted([stride, size - stride]).tolist()
    dtype = np.int32 if size < 1 << 30 else np.int64
    keys: Indices = np.concatenate(
        [runs.starts[:last_line], runs.starts[second_line:] - stride, [size - stride]], dtype=dtype, casting="unsafe"
    )
    keys += keys
    keys[last_line:] += 1
    keys.sort()
    at, from_next = keys >> 1, (keys & 1).cumsum()
    sides = at[1:] - at[:-1]
    real = sides > 0
    if math.prod(shape[:axis]) > 1:  # the last line along this axis has no next
        real &= (at[:-1] // stride + 1) % shape[axis] > 0
    kept = real.nonzero()[0]
    from_next = gather(from_next, kept)
    return kept - from_next, from_next + (second_line - 1), gather(sides, kept)


def find_roots(parent: Indices) -> Indices:
    """For each node of a forest, the root that it leads to. Each pass doubles the distance covered."""
    while ((grandparent := gather(parent, parent)) != parent).any():
        parent = grandparent
    return parent


def components(count: int, one: Indices, other: Indices) -> Indices:
    """Number the connected components of a graph from 0, in the order of their first nodes. Each `one` < `other`."""
    parent = np.arange(count)
    parent[other] = one
    is_root = parent == np.arange(count)
    tree = gather(is_root.cumsum() - 1, find_roots(parent))
    # The edges that are left join whole trees, which are the nodes of a much smaller graph.
    one, other = gather(tree, one), gather(tree, other)
    if not len(left := (one != other).nonzero()[0]):
        return tree
    one, other = one[left], other[left]
    lower, higher = np.minimum(one, other), np.maximum(one, other)
    order = (-lower).argsort()  # of the assignments to one node the last counts, and the lowest joins the most
    return gather(components(int(np.count_nonzero(is_root)), lower[order], higher[order]), tree)


def number_runs(runs: Runs, contacts: list[tuple[Indices, Indices, Counts]]) -> tuple[Indices, int]:
    """Each run's connected piece, from 1 in raster order and 0 if invalid; and how many numbers there are."""
    is_valid = runs.labels != INVALID
    node = is_valid.cumsum() * is_valid
    one, other = (np.concatenate([contact[end] for contact in contacts]) for end in (0, 1))
    label = gather(runs.labels, one)
    same = ((label == gather(runs.labels, other)) & (label != INVALID)).nonzero()[0]
    piece = components(int(np.count_nonzero(is_valid)) + 1, gather(node, one[same]), gather(node, other[same]))
    return gather(piece, node), int(piece.max()) + 1


def sum_pairs(one: Indices, other: Indices, weights: Counts, count: int) -> tuple[Indices, Indices, Counts]:
    """Each distinct pair of different numbers from 1 to below `count`, lower first, with the sum of its weights.

    Sorting keys that hold all three is four times as quick as `argsort`. A weight counts up to 2⁶¹ / count² at least.
    """
    lower, higher = np.minimum(one, other), np.maximum(one, other)
    bits = int(count).bit_length()
    weight_bits = 63 - 2 * bits
    most = (1 << weight_bits) - 1
    keys = (((lower.astype(np.int64, copy=False) << bits) + higher) << weight_bits) + weights.clip(0, most)
    keys = gather(keys, ((lower != higher) & (lower > 0)).nonzero()[0])
    keys.sort()
    pairs = find_runs(keys >> weight_bits)
    totals = gather((keys & most).cumsum(), pairs.starts + pairs.lengths - 1)
    totals[1:] -= totals[:-1].copy()
    return pairs.labels >> bits, pairs.labels & ((1 << bits) - 1), totals
