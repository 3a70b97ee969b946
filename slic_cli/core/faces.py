"""Where labels change. Borders, adjacency and runs all derive from this, for any number of axes."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from slic_cli.core.arrays import INVALID as INVALID
from slic_cli.raster import Array


def label_type(count: int) -> np.dtype[np.signedinteger]:
    """The narrower type that holds ids up to `count`. Passes over a label map take time in proportion to its bytes."""
    return np.dtype(np.int16 if count < (1 << 15) - 1 else np.int32)


def along(axis: int, part: slice | int) -> tuple[slice | int, ...]:
    """An index that takes `part` of one axis, counted from the front."""
    return (*(slice(None),) * axis, part)


def stride_of(shape: tuple[int, ...], axis: int) -> int:
    return math.prod(shape[axis + 1 :])


def unravel(flat: Array, shape: tuple[int, ...]) -> list[Array]:
    """`np.unravel_index`, several times quicker because NumPy divides by a scalar with SIMD."""
    coordinates: list[Array] = []
    for size in shape[:0:-1]:
        if shape[0] == 1 and len(coordinates) == len(shape) - 2:  # a stack of one image needs no last division
            return [np.zeros(len(flat), flat.dtype), flat, *coordinates[::-1]]
        rest = flat // size
        coordinates.append(flat - rest * size)
        flat = rest
    return [flat, *coordinates[::-1]]


def sum_by(group: Array, rows: Iterable[Array | None], count: int) -> Array:
    """(rows, count): the sum of each row over each group. A row of None counts the members."""
    return np.array([np.bincount(group, row, count) for row in rows])


def changes(labels: Array, axis: int, *, at_end: bool = False) -> Array:
    """Whether each pixel differs from the next one along `axis`; the last pixels get `at_end`."""
    flat, stride = labels.ravel(), stride_of(labels.shape, axis)
    differs = np.empty(labels.shape, bool)
    np.not_equal(flat[:-stride], flat[stride:], out=differs.ravel()[:-stride])
    differs[along(axis, -1)] = at_end
    return differs


def label_pairs(labels: Array, axes: range) -> Iterator[tuple[Array, Array]]:
    """For each axis, the labels on the two sides of every face between different labels."""
    flat = labels.ravel()
    for axis in axes:
        before = changes(labels, axis).ravel().nonzero()[0]
        yield flat.take(before, mode="wrap"), flat[stride_of(labels.shape, axis) :].take(before, mode="wrap")


def count_pairs(pairs: Iterable[tuple[Array, Array]], count: int) -> tuple[Array, Array, Array]:
    """Each distinct pair of labels below `count`, as (smaller, larger, occurrences), in ascending order."""
    dtype, bits = (np.uint32, 16) if count <= 1 << 16 else (np.int64, 32)
    one, other = (np.concatenate(side, dtype=dtype, casting="unsafe") for side in zip(*pairs, strict=True))
    keys = (np.minimum(one, other) << dtype(bits)) + np.maximum(one, other)
    keys.sort()
    runs = find_runs(keys)
    distinct = runs.labels.astype(np.intp, copy=False)
    return distinct >> bits, distinct & ((1 << bits) - 1), runs.lengths


@dataclass(frozen=True)
class Runs:
    """Stretches of one label along the last axis. There are far fewer of them than pixels."""

    starts: Array
    lengths: Array
    labels: Array

    def paint(self, table: Array, shape: tuple[int, ...]) -> Array:
        """The map of `shape` with each label's entry of `table`."""
        return table[self.labels].repeat(self.lengths).reshape(shape)


def find_runs(labels: Array, longest: int | None = None) -> Runs:
    if labels.size == 0:
        return Runs(np.zeros(0, np.intp), np.zeros(0, np.intp), labels.ravel())
    is_last = changes(labels, labels.ndim - 1, at_end=True).ravel()
    if longest:
        is_last[longest - 1 :: longest] = True
    lasts = is_last.nonzero()[0]
    starts = np.zeros(len(lasts), np.intp)
    np.add(lasts[:-1], 1, out=starts[1:])
    return Runs(starts, lasts - starts + 1, labels.ravel().take(starts, mode="wrap"))
