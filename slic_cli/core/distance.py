"""Distances from the pixels of each tile to its candidate centres.

A distance is a function of the candidates `near` (features, tiles, slots), whose positions are relative to the tile,
of the metric, and of each candidate's colour scale `spread` (tiles, slots), which only SLICO has. It returns a
`Scorer`, which takes a range of tiles, their points (features + 1, tiles, pixels) and room for the scores
(slots, tiles, pixels), and returns the scores. Only their order within a pixel matters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slic_cli.raster import Array

Scorer = Callable[[slice, Array, Array], Array]


@dataclass(frozen=True)
class Metric:
    """The weight of each feature's squared difference: `bands` colours, then (m / S)² for each axis."""

    weights: Array
    bands: int

    @cached_property
    def color(self) -> Array:
        weights = self.weights.copy()
        weights[self.bands :] = 0
        return weights

    @cached_property
    def position(self) -> Array:
        return np.asarray(self.weights - self.color)


def linear_terms(centers: Array, weights: Array) -> Array:
    """For (features, ...) centres, rows whose product with a point (p, 1) is |c|² - 2 p·c.

    That is |p - c|² less |p|², which is the same for every centre and so cannot change the winner.
    """
    flat = centers.reshape(len(centers), -1)
    rows = np.empty((len(flat) + 1, flat.shape[1]), np.float32)
    np.multiply(flat, -2 * weights[:, None], out=rows[:-1])
    np.einsum("fn,fn->n", flat, rows[:-1], out=rows[-1])
    rows[-1] *= -0.5
    return rows.reshape(-1, *centers.shape[1:])


def _products(near: Array, weights: Array) -> Scorer:
    rows = linear_terms(near, weights).transpose(1, 2, 0)

    def score(tiles: slice, points: Array, scores: Array) -> Array:
        # Slots lead, so that choosing among them runs along long contiguous rows.
        np.matmul(rows[tiles, : len(scores)], points.swapaxes(0, 1), out=scores.swapaxes(0, 1))
        return scores

    return score


def _squared(near: Array, weights: Array) -> Scorer:
    products = _products(near, weights)

    def score(tiles: slice, points: Array, scores: Array) -> Array:
        products(tiles, points, scores)
        scores += np.einsum("ftp,ftp->tp", points[:-1] * weights[:, None, None], points[:-1])
        return np.asarray(np.abs(scores, out=scores))  # rounding can leave a distance of zero just below it

    return score


def euclidean(near: Array, metric: Metric, spread: Array | None) -> Scorer:
    return _products(near, metric.weights)


def additive(near: Array, metric: Metric, spread: Array | None) -> Scorer:
    color, position = _squared(near, metric.color), _squared(near, metric.position)

    def score(tiles: slice, points: Array, scores: Array) -> Array:
        np.sqrt(color(tiles, points, scores), out=scores)
        scores += np.sqrt(position(tiles, points, np.empty_like(scores)))
        return scores

    return score


def adaptive(near: Array, metric: Metric, spread: Array | None) -> Scorer:
    assert spread is not None
    color, position = _squared(near, metric.color), _squared(near, metric.position)

    def score(tiles: slice, points: Array, scores: Array) -> Array:
        np.divide(color(tiles, points, scores), spread[tiles, : len(scores)].T[:, :, None], out=scores)
        scores += position(tiles, points, np.empty_like(scores))
        return scores

    return score


Distance = Callable[[Array, Metric, Array | None], Scorer]
DISTANCES: dict[str, Distance] = {"euclidean": euclidean, "additive": additive, "adaptive": adaptive}
