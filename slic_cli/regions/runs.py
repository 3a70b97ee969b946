"""A label map as runs of equal labels, and the sums that follow directly from them."""

import math
from functools import cached_property
from itertools import pairwise

import numpy as np

from slic_cli.box import Box
from slic_cli.core.faces import Runs, along, count_pairs, find_runs, label_pairs, sum_by
from slic_cli.raster import Array

_CHUNK_VALUES = 1 << 18
# The bytes of a run this long still add up to a 16-bit number.
_LONGEST_RUN = 256

_MOST_PADDED_PIXELS = 1 << 22


class Regions:
    """A label map whose ids start at `start`, and in which `start - 1` is invalid.

    Arrays have one entry for each slot: slot 0 holds the invalid pixels and slot i the i-th possible id.
    `present` picks the slots that are superpixels.

    With `stacked`, the first axis counts separate images, which share no id.
    With `shape`, the map is a window of that shape, and `labels` also holds the next pixel along each axis, wherever
    the image goes on. Each side between two windows then belongs to the first of them.
    """

    def __init__(
        self, labels: Array, start: int, count: int, *, stacked: bool = False, shape: tuple[int, ...] | None = None
    ) -> None:
        self.with_rim, self.start, self.slots = labels, start, count + 1
        self.inside = Box.whole(shape or labels.shape)
        self.labels = np.ascontiguousarray(labels[self.inside])
        self.axes = range(stacked, labels.ndim)

    def reaching(self, axis: int, part: slice = slice(None)) -> tuple[slice, ...]:
        """The index into `with_rim` of the map and its rim along one axis, or of `part` of that axis."""
        return (*self.inside[:axis], part, *self.inside[axis + 1 :])

    @cached_property
    def runs(self) -> Runs:
        """The map's runs, labelled by slot."""
        runs = find_runs(self.labels, _LONGEST_RUN)
        return Runs(runs.starts, runs.lengths, runs.labels.astype(np.intp) + (1 - self.start))

    @cached_property
    def sorted_runs(self) -> Runs:
        """The valid runs, with those of each superpixel together."""
        runs = self.runs
        order = stable_order(runs.labels, self.slots)[np.count_nonzero(runs.labels == 0) :]
        return Runs(runs.starts.take(order), runs.lengths.take(order), runs.labels.take(order))

    @cached_property
    def area(self) -> Array:
        return np.bincount(self.runs.labels, self.runs.lengths, self.slots).astype(np.int64)

    @cached_property
    def present(self) -> Array:
        return np.flatnonzero(self.area[1:]) + 1

    @cached_property
    def _sides(self) -> list[tuple[Array, Array]]:
        """For each axis, the slots before and after every side between different labels."""
        shift = 1 - self.start
        return [
            (before + shift, after + shift)
            for axis in self.axes
            for before, after in label_pairs(self.with_rim[self.reaching(axis)], range(axis, axis + 1))
        ]

    @cached_property
    def contacts(self) -> tuple[Array, Array, Array]:
        """(lower slot, higher slot, sides shared) for each pair that touches."""
        return count_pairs(self._sides, self.slots)

    @cached_property
    def perimeter(self) -> Array:
        """Sides that touch another label, an invalid pixel or the image's edge.

        A line through a superpixel leaves it as often as it enters, so it is enough to count the exits twice.
        """
        exits = [before for before, _ in self._sides]
        for axis in self.axes:
            if self.with_rim.shape[axis] == self.labels.shape[axis]:
                exits.append(self.labels[along(axis, -1)].ravel() + (1 - self.start))
        return 2 * np.bincount(np.concatenate(exits), minlength=self.slots)

    def sums(self, values: Array) -> Array:
        """(bands, slots) float64 sums of (*shape, bands) values, taken in pieces that fit the cache."""
        flat, runs, sums = values.reshape(self.labels.size, -1), self.runs, []
        step = max(self.labels.shape[-1], _CHUNK_VALUES // flat.shape[1])
        cuts = [*np.searchsorted(runs.starts, range(0, len(flat), step)).tolist(), len(runs.starts)]
        with np.errstate(invalid="ignore", over="ignore"):  # invalid pixels may hold anything
            for first, last in pairwise(dict.fromkeys(cuts)):
                starts, lengths = runs.starts[first:last], runs.lengths[first:last]
                sums.append(_sum_runs(flat[starts[0] : starts[-1] + lengths[-1]], starts - starts[0]))
        totals = sum_by(runs.labels, np.concatenate(sums, axis=1), self.slots)
        totals[:, 0] = 0
        return totals

    def paint(self, rows: Array, fill: object = 0) -> Array:
        """The map with each superpixel's row in place of its label, and `fill` where it is invalid."""
        table = np.zeros((self.slots, *rows.shape[1:]), rows.dtype)
        if fill:
            table[0] = fill
        table[self.present] = rows
        return paint_runs(self.runs, table, self.labels.shape)


def paint_runs(runs: Runs, table: Array, shape: tuple[int, ...]) -> Array:
    """The map of that shape with each label's row of `table`."""
    if table.dtype != np.uint8 or table.shape[1:] != (3,) or math.prod(shape) > _MOST_PADDED_PIXELS:
        return table.take(runs.labels, axis=0).repeat(runs.lengths, axis=0).reshape(*shape, *table.shape[1:])
    # NumPy copies items of 1, 2 or 4 bytes several times quicker than those of 3. A large map is spared the copy.
    padded, picture = np.empty((len(table), 4), np.uint8), np.empty((*shape, 3), np.uint8)
    padded[:, :3] = table
    wide, flat = runs.paint(padded.view("<u4")[:, 0], (-1,)), picture.reshape(-1, 3)
    flat[:, :2].view("<u2")[:, 0], flat[:, 2] = wide, wide.view(np.uint8)[2::4]
    return picture


def stable_order(keys: Array, limit: int) -> Array:
    """A stable argsort of integers from 0 to below `limit`. NumPy sorts 16-bit keys in linear time."""
    return np.argsort(keys.astype(np.uint16) if limit <= 1 << 16 else keys, kind="stable")


def group_starts(keys: Array) -> Array:
    """Where each stretch of equal keys begins."""
    begins = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=begins[1:])
    return np.flatnonzero(begins)


def ranges(starts: Array, lengths: Array, step: int = 1) -> Array:
    """`start, start + step, ...` for each start, `length` of them, end to end. No length may be 0."""
    ends = lengths.cumsum()
    steps = np.full(ends[-1] if len(ends) else 0, step, np.intp)
    steps[:1] = starts[:1]
    steps[ends[:-1]] = starts[1:] - starts[:-1] - (lengths[:-1] - 1) * step
    return np.cumsum(steps, out=steps)


def sum_by_pair(one: Array, other: Array, weights: Array) -> Array:
    """(3, n): each distinct pair of integers in ascending order, and the sum of its weights."""
    distinct, rank = np.unique(other, return_inverse=True)
    keys, pair = np.unique(one.astype(np.int64) * len(distinct) + rank, return_inverse=True)
    first, second = np.divmod(keys, max(1, len(distinct)))
    return np.array([first, distinct[second].astype(np.int64), np.bincount(pair, weights).astype(np.int64)])


def _sum_runs(chunk: Array, starts: Array) -> Array:
    """(bands, runs) sums of (pixels, bands) values."""
    pixels, bands = chunk.shape
    if chunk.dtype != np.uint8 or bands > 4:
        return np.add.reduceat(chunk, starts, dtype=np.float64).T
    # Ordinary photographs: one running 64-bit sum carries all bands, in 16 bits each. What overflows cancels.
    wide, totals = np.empty(chunk.size + 3, "<u2"), np.zeros(pixels + 1, np.uint64)
    wide[:-3], totals[1:] = chunk.ravel(), np.ndarray(pixels, "<u8", wide, strides=(2 * bands,))
    totals = totals.cumsum().take(np.append(starts, pixels))
    return np.asarray(totals[1:] - totals[:-1], "<u8").view("<u2").reshape(-1, 4)[:, :bands].T
