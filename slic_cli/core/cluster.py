"""Steps 2 to 4: assign the pixels and move the centres until they rest."""

import itertools

import numpy as np

from slic_cli.core.assign import NO_CENTER_COLOR, Search, assign, nearest
from slic_cli.core.candidates import window_candidates
from slic_cli.core.distance import DISTANCES, Metric
from slic_cli.core.faces import sum_by
from slic_cli.core.layout import Layout
from slic_cli.core.tiles import Points, tile_points
from slic_cli.raster import Array
from slic_cli.settings import Settings

# Once the movement has fallen to this share of the first iteration's, further moves barely change the borders.
_SETTLED = 0.6


def cluster(
    colors: Array, valid: Array | None, layout: Layout, metric: Metric, scale: Array, settings: Settings
) -> tuple[Array, Array, list[list[float]]]:
    """Cluster (bands, images, *shape) colours. `scale` turns each feature's change into the units of the movement.

    Returns labels (images, *shape) that number the centres from 1, with 0 for invalid pixels; the centres
    (features, centres); and each image's movement in each iteration.
    """
    images = colors.shape[1]
    points = tile_points(layout.tiling, colors, valid)
    sample = points.sampled(layout.sample)
    centers = _Centers(_starting_centers(colors, valid, layout.seeds), layout, metric, settings)
    may_settle = not settings.exact and settings.threshold == Settings.threshold

    history: list[Array] = []
    iterations = np.zeros(images, int)
    running, moving = np.ones(images, bool), np.ones(images, bool)
    while len(history) < settings.max_iter and running.any():
        moved = np.zeros(images)
        if moving.any():
            labels = centers.assign(sample)
            change = centers.move(sample, labels, moving) * scale[:, None]
            moved = np.sqrt(np.square(change, dtype=np.float64).sum(axis=0).reshape(images, -1).sum(axis=1))
        history.append(moved)
        iterations += running
        running &= moved >= settings.threshold
        moving &= running & (moved > _SETTLED * history[0]) if may_settle else running
    if not settings.exact:
        labels = centers.assign(points)
    movements = [row[:count] for row, count in zip(np.array(history).T.tolist(), iterations.tolist(), strict=True)]
    return points.as_map(labels), centers.features[:, 1:], movements


def _starting_centers(colors: Array, valid: Array | None, seeds: Array) -> Array:
    """(features, 1 + centres): "none", then each image's seeds with the colour of the nearest valid pixel."""
    bands, images = colors.shape[:2]
    pixel = seeds.T
    if seeds.dtype.kind == "f":
        pixel = np.rint(seeds).astype(np.intp).clip(0, np.array(colors.shape[2:]) - 1).T
        if valid is not None and (invalid := ~valid[0, *pixel]).any():
            options = np.argwhere(valid[0])
            pixel[:, invalid] = options[nearest(options, seeds[invalid])].T
    features = np.zeros((bands + len(pixel), 1 + images * len(seeds)), np.float32)
    features[0, 0] = NO_CENTER_COLOR
    features[:bands, 1:] = colors[:, :, *pixel].reshape(bands, -1)
    features[bands:, 1:] = seeds.T if images == 1 else np.tile(seeds.T, images)
    return features


class _Centers:
    """The centres of a stack of images, and the running sums of their pixels."""

    def __init__(self, features: Array, layout: Layout, metric: Metric, settings: Settings) -> None:
        self.features, self._layout, self._compactness = features, layout, settings.compactness
        self._search = Search(DISTANCES[settings.distance], metric, layout.reach if settings.exact else None)
        self._totals = np.zeros((len(features) + 1, features.shape[1]))
        self._members: Array | None = None
        # SLICO's largest squared colour distance in each cluster, over m². The first iteration is plain SLIC.
        self._spread = np.ones(features.shape[1], np.float32) if settings.distance == "adaptive" else None
        self._table = table = layout.candidates
        if table is not None and features.shape[1] > 1 + len(layout.seeds):
            firsts = np.arange(0, features.shape[1] - 1, len(layout.seeds))[:, None, None]
            self._table = ((table + firsts) * (table > 0)).reshape(-1, table.shape[1])

    def assign(self, points: Points) -> Array:
        table = self._table
        if table is None:
            positions = self.features[self._search.metric.bands :, 1:]
            table = window_candidates(points.tiling, positions, self._layout.reach)
        return assign(points, self.features, table[points.kept], self._search, self._spread)

    def move(self, points: Points, labels: Array, moving: Array) -> Array:
        """Move the centres of the `moving` images to the means of their points, and return each one's change."""
        self._update_totals(points, labels.ravel())
        live = np.repeat(moving, len(self._layout.seeds))
        if self._spread is not None:
            np.copyto(self._spread[1:], self._widest(points, labels)[1:] / self._compactness**2, where=live)
        centers, sums, counts = self.features[:, 1:], self._totals[:-1, 1:], self._totals[-1, 1:]
        live &= counts > 0
        before = centers.copy()
        np.copyto(centers, sums / np.maximum(counts, 1), where=live)
        return np.asarray(centers - before)

    def _update_totals(self, points: Points, labels: Array) -> None:
        """Only the points that changed sides are summed; after the first iteration they are few."""
        previous, self._members = self._members, labels
        if previous is None:
            self._totals += sum_by(
                labels.astype(np.intp), itertools.chain(points.features(), [None]), self.features.shape[1]
            )
            return
        changed = (labels != previous).nonzero()[0]
        values = [*points.at(changed), None]
        self._totals += sum_by(labels.take(changed).astype(np.intp), values, self.features.shape[1])
        self._totals -= sum_by(previous.take(changed).astype(np.intp), values, self.features.shape[1])

    def _widest(self, points: Points, labels: Array) -> Array:
        """The largest squared colour distance in each cluster, and at least 1."""
        metric, members = self._search.metric, labels.ravel().astype(np.intp)
        distance = np.zeros(len(members), np.float32)
        for weight, center, color in zip(metric.weights, self.features, points.colors, strict=False):
            distance += weight * (center.take(members) - color.ravel()) ** 2
        widest = np.ones(self.features.shape[1], np.float32)
        np.maximum.at(widest, members, distance)
        return widest
