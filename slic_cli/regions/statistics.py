"""Exact statistics of each superpixel. Pixels are summed along runs first, which leaves little to scatter."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from slic_cli.core.faces import Runs, along, count_pairs, find_runs, label_pairs, sum_by, unravel
from slic_cli.raster import Array

AXIS_NAMES = ("plane", "row", "col")
_CHUNK_VALUES = 1 << 18


class Regions:
    """A label map whose ids start at `start`, and in which `start - 1` is invalid.

    Arrays have one entry for each slot: slot 0 holds the invalid pixels and slot i the i-th possible id.
    `present` picks the slots that are superpixels.
    """

    def __init__(self, labels: Array, start: int, count: int) -> None:
        self.labels, self.start, self.slots = labels, start, count + 1

    @cached_property
    def runs(self) -> Runs:
        """The map's runs, labelled by slot."""
        runs = find_runs(self.labels)
        return Runs(runs.starts, runs.lengths, runs.labels.astype(np.intp) + (1 - self.start))

    @cached_property
    def area(self) -> Array:
        return np.bincount(self.runs.labels, self.runs.lengths, self.slots).astype(np.int64)

    @cached_property
    def present(self) -> Array:
        return np.flatnonzero(self.area[1:]) + 1

    @cached_property
    def contacts(self) -> tuple[Array, Array, Array]:
        """(lower slot, higher slot, faces shared) for each pair that touches."""
        shift = 1 - self.start
        pairs = ((one + shift, other + shift) for one, other in label_pairs(self.labels, range(self.labels.ndim)))
        return count_pairs(pairs, self.slots)

    @cached_property
    def perimeter(self) -> Array:
        """Faces that touch another label, an invalid pixel or the image's edge."""
        one, other, faces = self.contacts
        edges = [self.labels[along(axis, end)].ravel() for axis in range(self.labels.ndim) for end in (0, -1)]
        outer = np.bincount(np.concatenate(edges) + (1 - self.start), minlength=self.slots)
        return np.asarray(outer + np.bincount(one, faces, self.slots) + np.bincount(other, faces, self.slots), np.int64)

    def _chunks(self, values: Array) -> Iterator[tuple[Array, Runs]]:
        """(*shape, bands) values as (pixels, bands) in pieces that fit the cache, each with its runs."""
        flat, runs = values.reshape(self.labels.size, -1), self.runs
        step = max(self.labels.shape[-1], _CHUNK_VALUES // flat.shape[1])
        cuts = [*np.searchsorted(runs.starts, range(0, len(flat), step)).tolist(), len(runs.starts)]
        for first, last in pairwise(cuts):
            if first < last:
                starts, lengths = runs.starts[first:last], runs.lengths[first:last]
                yield (
                    flat[starts[0] : starts[-1] + lengths[-1]],
                    Runs(starts - starts[0], lengths, runs.labels[first:last]),
                )

    def means(self, values: Array, convert: Callable[[Array, Runs], Array] | None = None) -> Array:
        """(slots, bands) float64 means of (*shape, bands) values, or of what `convert` makes of each chunk."""
        sums = []
        with np.errstate(invalid="ignore", over="ignore"):  # invalid pixels may hold anything
            for chunk, runs in self._chunks(values):
                sums.append(_sum_runs(chunk if convert is None else convert(chunk, runs), runs))
        totals = sum_by(self.runs.labels, np.concatenate(sums, axis=1), self.slots).T
        totals[0] = 0
        return np.asarray(totals / np.maximum(self.area, 1)[:, None])

    def variances(self, values: Array, means: Array) -> Array:
        """A second pass about the means: sums of squares would cancel on data far from zero, such as elevation."""
        return self.means(
            values, lambda chunk, runs: (chunk - np.repeat(means[runs.labels], runs.lengths, axis=0)) ** 2
        )

    def extremes(self, values: Array, pick: np.ufunc) -> Array:
        """(slots, bands): `np.minimum` or `np.maximum` of each slot's values."""
        with np.errstate(invalid="ignore"):
            each_run = [pick.reduceat(chunk.T.copy(), runs.starts, axis=1) for chunk, runs in self._chunks(values)]
            return np.array([self._over_runs(pick, band) for band in np.concatenate(each_run, axis=1)]).T

    def _over_runs(self, pick: np.ufunc, each_run: Array) -> Array:
        picked = np.zeros(self.slots, each_run.dtype)
        picked[self.runs.labels] = each_run
        pick.at(picked, self.runs.labels, each_run)
        return picked

    def geometry(self) -> dict[str, Array]:
        """Centroids, then inclusive bounding boxes, by column name."""
        first = unravel(self.runs.starts, self.labels.shape)
        last = [*first[:-1], first[-1] + self.runs.lengths - 1]
        names = AXIS_NAMES[-self.labels.ndim :]
        weighted = ((low + high) / 2 * self.runs.lengths for low, high in zip(first, last, strict=True))
        columns = dict(
            zip(names, sum_by(self.runs.labels, weighted, self.slots) / np.maximum(self.area, 1), strict=True)
        )
        for prefix, pick, ends in (("min", np.minimum, first), ("max", np.maximum, last)):
            columns |= {f"{prefix}_{name}": self._over_runs(pick, at) for name, at in zip(names, ends, strict=True)}
        return columns

    def paint(self, table: Array) -> Array:
        """The map with each slot's row of `table` in place of its label."""
        return np.repeat(table.take(self.runs.labels, axis=0), self.runs.lengths, axis=0).reshape(
            *self.labels.shape, *table.shape[1:]
        )


def _sum_runs(chunk: Array, runs: Runs) -> Array:
    """(bands, runs) sums of (pixels, bands) values."""
    if chunk.dtype != np.uint8 or chunk.shape[1] != 3 or runs.lengths.max() > 1 << 13:
        return np.add.reduceat(chunk, runs.starts, dtype=np.float64).T
    # Ordinary photographs: one 64-bit sum carries all three bands, in 21 bits each.
    packed = chunk[:, 2].astype(np.int64)
    for band in (1, 0):
        packed <<= 21
        packed |= chunk[:, band]
    return np.asarray((np.add.reduceat(packed, runs.starts) >> np.array([[0], [21], [42]])) & ((1 << 21) - 1))


def feature_table(regions: Regions, pixels: Array) -> dict[str, Array]:
    """One column for each feature and one row for each superpixel; docs/outputs.md lists them."""
    pixels = pixels.view(np.uint8) if pixels.dtype == bool else pixels
    columns = {"label": np.arange(regions.slots) + regions.start - 1, "area": regions.area}
    columns |= regions.geometry() | {"perimeter": regions.perimeter}
    means = regions.means(pixels)
    statistics = {
        "mean": means,
        "std": np.sqrt(regions.variances(pixels, means)),
        "min": regions.extremes(pixels, np.minimum),
        "max": regions.extremes(pixels, np.maximum),
    }
    for band in range(pixels.shape[-1]):
        columns |= {f"{name}_{band + 1}": values[:, band] for name, values in statistics.items()}
    return {name: values[regions.present] for name, values in columns.items()}
