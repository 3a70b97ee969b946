"""Steps 2 to 4: assign the pixels and move the centres until they rest."""

import itertools

import numpy as np

from slic_cli.core.arrays import INVALID, Features, Floats, Labels, Mask, Positions
from slic_cli.core.assign import SPARE_CENTER_COLOR, adopt_strays, assign, nearest_pixels
from slic_cli.core.distance import DISTANCES
from slic_cli.core.faces import label_type, sum_by
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.candidates import window_candidates
from slic_cli.core.kernels.select import gather
from slic_cli.core.kernels.sums import sum_paired
from slic_cli.core.kernels.tiles import Points, tile_points
from slic_cli.core.layout import Layout
from slic_cli.core.reduce import WorkingCopy
from slic_cli.core.seeds import Seeds
from slic_cli.core.tuning import Tuning
from slic_cli.settings import Settings

# Centres that start where they belong never slow down much, so they also rest below this share of a cell each.
_AT_REST = 0.05


def cluster(
    copy: WorkingCopy, layout: Layout, metric: Metric, settings: Settings, tuning: Tuning
) -> tuple[Labels, Features, list[list[float]]]:
    """Labels that number the centres, the centres, and how far each image's centres moved in each iteration."""
    images, image = layout.tiling.images, layout.seeds.image
    points = tile_points(layout.tiling, copy.colors, copy.valid)
    sample = points.sampled(layout.sample)
    centers = _Centers(copy, layout, metric, settings, tuning)
    full_size = np.array([1] * metric.bands + list(copy.steps), np.float32)[:, None]

    history: list[Floats] = []
    iterations, running = np.zeros(images, int), np.ones(images, bool)
    while len(history) < min(settings.max_iter, tuning.enough) and running.any():
        stride = tuning.overshoot if len(history) == min(1, tuning.enough - 1) else 1
        labels = centers.assign(sample)
        change = centers.move(sample, labels, running[image], stride) * full_size
        moved = np.sqrt(np.bincount(image, np.add.reduce(change * change), images))
        history.append(moved)
        iterations += running
        running &= moved >= tuning.threshold
        if tuning.settled and 1 < len(history) < tuning.enough:
            at_rest = _AT_REST * layout.reach[-1] * copy.steps[-1] * np.sqrt(np.bincount(image))
            running &= moved > stride * np.maximum(tuning.settled * history[0], at_rest)
    if tuning.sample_pixels:
        labels = centers.assign(points)
    movements = [row[:count] for row, count in zip(np.array(history).T.tolist(), iterations.tolist(), strict=True)]
    return points.as_map(labels), centers.features[:, :-1], movements


def separate_outliers(labels: Labels, copy: WorkingCopy, centers: Features, metric: Metric, distance: float) -> Labels:
    """Give the pixels of each cluster that are far from its colour a label of their own."""
    gaps = (gather(centers[: metric.bands], labels, 1) - copy.colors).reshape(metric.bands, -1)
    squared = (np.square(gaps, out=gaps) * metric.weights[: metric.bands, None]).sum(axis=0).reshape(labels.shape)
    far = (squared > distance**2 * metric.weights[0]) & (labels != INVALID)
    return np.asarray(labels + far * centers.shape[1], label_type(2 * centers.shape[1]))


def snapped(positions: Positions) -> Positions:
    """Rounded to a 64th of a pixel, which float32 holds exactly wherever the origin is. Halves are seldom met."""
    return np.asarray(np.floor(positions * 64 + 0.4871) / 64)


def _starting_centers(copy: WorkingCopy, seeds: Seeds, blurred: bool) -> Features:
    """Each seed with the colour of the nearest valid pixel, and then the spare centre."""
    bands = len(copy.colors)
    # Only given seeds can miss the mask, and they are never stacked.
    pixel = nearest_pixels(
        seeds.positions, copy.shape, None if copy.valid is None or len(copy.valid) > 1 else copy.valid[0]
    )
    features = np.zeros((bands + len(pixel), len(seeds.image) + 1), np.float32)
    features[0, -1] = SPARE_CENTER_COLOR
    flat = np.ravel_multi_index((seeds.image, *pixel), copy.colors.shape[1:])
    features[:bands, :-1] = gather(copy.colors.reshape(bands, -1), flat, 1)
    if blurred:
        offsets = np.indices((3,) * len(pixel)).reshape(len(pixel), -1, 1) - 1
        around = np.ravel_multi_index((seeds.image, *pixel[:, None] + offsets), copy.colors.shape[1:], mode="clip")
        around = around if copy.valid is None else np.where(gather(copy.valid, around), around, flat)
        features[:bands, :-1] = gather(copy.colors.reshape(bands, -1), around, 1).mean(axis=1)
    features[bands:, :-1] = seeds.positions
    return features


class _Centers:
    """The centres of a stack of images, and the running sums of their pixels."""

    def __init__(self, copy: WorkingCopy, layout: Layout, metric: Metric, settings: Settings, tuning: Tuning) -> None:
        self.features = _starting_centers(copy, layout.seeds, tuning.blur_seed_colors)
        self._layout, self._metric, self._compactness = layout, metric, settings.compactness
        self._distance, self._reach = DISTANCES[settings.distance], (None if tuning.sample_pixels else layout.reach)
        self._snap, self._is_short_run = tuning.snap_centers, tuning.sample_pixels
        self._previous: Labels | None = None
        # SLICO's largest squared colour distance in each cluster, over m². The first iteration is plain SLIC.
        self._spread = np.ones(self.features.shape[1], np.float32) if settings.distance == "adaptive" else None

    def assign(self, points: Points) -> Labels:
        layout, positions = self._layout, self.features[self._metric.bands :, :-1]
        table = layout.candidates
        if table is None:
            table = window_candidates(points.tiling, positions, layout.seeds.image, layout.reach)
        labels = assign(
            points, self.features, table[points.kept], self._distance, self._metric, self._reach, self._spread
        )
        if layout.leaves_gaps:
            adopt_strays(labels, points, positions, layout.seeds.image, self._metric)
        return labels

    def move(self, points: Points, labels: Labels, moving: Mask, stride: float) -> Features:
        """Move the `moving` centres `stride` times the way to the means of their points, and return their changes."""
        self._update_totals(points, labels.ravel())
        if self._spread is not None:
            np.copyto(self._spread[:-1], self._widest(points, labels)[:-1] / self._compactness**2, where=moving)
        centers, sums, counts = self.features[:, :-1], self._totals[:-1, 1:], self._totals[-1, 1:]
        change = (sums / np.maximum(counts, 1)).astype(np.float32) - centers
        change *= (moving & (counts > 0)) * np.float32(stride)
        if self._snap:
            change[self._metric.bands :] = snapped(change[self._metric.bands :])
        centers += change
        return np.asarray(change)

    def _update_totals(self, points: Points, labels: Labels) -> None:
        """Column 0 of the totals collects the invalid points. In a long run, only the few changes are summed."""
        previous, self._previous = self._previous, labels
        columns = self.features.shape[1]
        if previous is None or self._is_short_run:
            column = np.add(labels, 1, dtype=np.intp)
            if self._is_short_run:
                self._totals = sum_paired(column, points.paired_features, columns)[: len(self.features) + 1]
            else:
                self._totals = sum_by(column, itertools.chain(points.each_feature(), [None]), columns)
            return
        changed = (labels != previous).nonzero()[0]
        values = [*points.features_at(changed), None]
        self._totals += sum_by(np.add(labels[changed], 1, dtype=np.intp), values, columns)
        self._totals -= sum_by(np.add(previous[changed], 1, dtype=np.intp), values, columns)

    def _widest(self, points: Points, labels: Labels) -> Floats:
        """The largest squared colour distance in each cluster, and at least 1."""
        members = labels.ravel().astype(np.intp)
        distance = np.zeros(len(members), np.float32)
        for weight, center, color in zip(
            self._metric.weights, self.features, points.values[: points.bands], strict=False
        ):
            distance += weight * (gather(center, members) - color.ravel()) ** 2
        widest = np.ones(self.features.shape[1], np.float32)
        np.maximum.at(widest, members, distance)
        return widest
