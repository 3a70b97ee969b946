"""Distances from the pixels of each tile to its candidate centres.

A distance is a function of the candidates `near` (features, tiles, slots), whose positions are relative to the tile,
of the metric, and of each candidate's colour scale `spread` (tiles, slots), which only SLICO has. It returns a
`Scorer`, which takes a range of tiles, their points (features + 1, tiles, pixels) and a number of slots, and returns
the scores (slots, tiles, pixels). Only their order within a pixel matters.
"""

from collections.abc import Callable

import numpy as np

from slic_cli.core.arrays import Features, Floats
from slic_cli.core.grid import Metric

Scorer = Callable[[slice, Floats, int], Floats]


def _products(near: Features, weights: Floats) -> Scorer:
    """|p - c|² is |p|² - 2 p·c + |c|². This leaves out |p|², which is the same for every centre."""
    flat = near.reshape(len(near), -1)
    terms = np.empty((len(flat) + 1, flat.shape[1]), np.float32)
    np.multiply(flat, -2 * weights[:, None], out=terms[:-1])
    np.add.reduce(flat * terms[:-1], out=terms[-1])
    terms[-1] *= -0.5
    rows = terms.reshape(-1, *near.shape[1:]).transpose(1, 2, 0)

    def score(tiles: slice, points: Floats, slots: int) -> Floats:
        # Slots lead, so that choosing among them runs along long contiguous rows.
        scores = np.empty((slots, *points.shape[1:]), np.float32)
        np.matmul(rows[tiles, :slots], points.swapaxes(0, 1), out=scores.swapaxes(0, 1))
        return scores

    return score


def _squared(near: Features, weights: Floats) -> Scorer:
    products = _products(near, weights)

    def score(tiles: slice, points: Floats, slots: int) -> Floats:
        scores = products(tiles, points, slots)
        scores += np.einsum("ftp,ftp->tp", points[:-1] * weights[:, None, None], points[:-1])
        return np.asarray(np.abs(scores, out=scores))  # rounding can leave a distance of zero just below it

    return score


def euclidean(near: Features, metric: Metric, spread: Floats | None) -> Scorer:
    return _products(near, metric.weights)


def additive(near: Features, metric: Metric, spread: Floats | None) -> Scorer:
    color, position = _squared(near, metric.color), _squared(near, metric.position)
    return lambda *chunk: np.sqrt(color(*chunk)) + np.sqrt(position(*chunk))


def adaptive(near: Features, metric: Metric, spread: Floats | None) -> Scorer:
    assert spread is not None
    color, position = _squared(near, metric.color), _squared(near, metric.position)

    def score(tiles: slice, points: Floats, slots: int) -> Floats:
        scores = color(tiles, points, slots)
        scores /= spread[tiles, :slots].T[:, :, None]
        scores += position(tiles, points, slots)
        return scores

    return score


Distance = Callable[[Features, Metric, Floats | None], Scorer]
DISTANCES: dict[str, Distance] = {"euclidean": euclidean, "additive": additive, "adaptive": adaptive}
