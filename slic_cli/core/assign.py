"""Step 2: give each pixel to the nearest of its tile's candidates."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from slic_cli.core.candidates import OUTSIDE_WINDOW, window_ends, window_patterns
from slic_cli.core.distance import Distance, Metric
from slic_cli.core.faces import find_runs
from slic_cli.core.tiles import Points
from slic_cli.raster import Array

# Scores for this many pixel-candidate pairs fit the L2 cache beside their pixels.
_CHUNK_SCORES = 110_000
# Centre 0 stands for "none". With this colour it loses to any real centre whose window covers the pixel.
NO_CENTER_COLOR = 1e13


@dataclass(frozen=True)
class Search:
    """How distance is measured. With `reach`, a centre only claims pixels within that many of it along each axis."""

    distance: Distance
    metric: Metric
    reach: Array | None


def assign(points: Points, centers: Array, table: Array, search: Search, spread: Array | None) -> Array:
    """The number of each point's centre, as (tiles, pixels); 0 for invalid points. `centers` is (features, 1 + K)."""
    bands, width = search.metric.bands, table.shape[1]
    order, lengths, corners = None, None, points.corners[:, :, None]
    if search.reach is not None:
        # Windows make lists of very different lengths. Taking like with like leaves no spare slots to score.
        lengths = np.maximum(np.count_nonzero(table.T.copy(), axis=0), 1)
        order = lengths.astype(np.min_scalar_type(width)).argsort(kind="stable")
        table, corners, lengths = table.take(order, axis=0), corners.take(order, axis=1), lengths[order]
        ends = window_ends(centers[bands:], search.reach).take(table, axis=2, mode="wrap")
        penalties, pattern = window_patterns(points.tiling, *(ends - corners.astype(np.int32)))
    near = centers.take(table, axis=1, mode="wrap")
    near[bands:] -= corners
    score = search.distance(near, search.metric, None if spread is None else spread[table])

    labels = np.empty(points.valid.shape, np.min_scalar_type(centers.shape[1]))
    numbers = table.astype(labels.dtype)
    row_ends = np.arange(width, table.size + 1, width, dtype=np.min_scalar_type(table.size + width))[:, None]
    chunks = _chunks(lengths, table.shape, labels.shape[1])
    space = _Workspace(points, chunks)
    for rows, slots in chunks:
        tiles = rows if order is None else order[rows]
        scores = score(rows, space.points(tiles), space.room(0, slots, rows))
        if order is not None:
            scores += penalties.take(pattern[rows, :slots].T, axis=0, mode="clip", out=space.room(1, slots, rows))
        best = np.minimum.reduce(scores, out=space.room(1, 1, rows)[0])
        winners = numbers.take(row_ends[rows] - _first_best(scores, best, width), mode="wrap")
        if order is not None and best.max() > OUTSIDE_WINDOW / 2:
            winners *= best < OUTSIDE_WINDOW / 2
        labels[tiles] = winners
    _adopt_strays(labels, points, centers[bands:, 1:], search.metric)
    return labels


def _chunks(lengths: Array | None, shape: tuple[int, ...], pixels: int) -> list[tuple[slice, int]]:
    """Ranges of a table's rows to score together, with their slots. `lengths` are its sorted rows', if they differ."""
    groups = [(0, *shape)]
    if lengths is not None:
        runs = find_runs(lengths)
        groups = list(zip(runs.starts.tolist(), runs.lengths.tolist(), runs.labels.tolist(), strict=True))
    chunks = []
    for start, count, slots in groups:
        parts = min(count, -(-count * slots * pixels // _CHUNK_SCORES))
        chunks += [(slice(start + n * count // parts, start + (n + 1) * count // parts), slots) for n in range(parts)]
    return chunks


class _Workspace:
    """Buffers that every chunk reuses. They start on a cache line, which NumPy's own arrays do not."""

    def __init__(self, points: Points, chunks: list[tuple[slice, int]]) -> None:
        self._colors, (axes, self._pixels) = points.colors, points.offsets.shape
        shape = (len(self._colors) + axes + 1, max(rows.stop - rows.start for rows, _ in chunks), self._pixels)
        room = -(-max((rows.stop - rows.start) * slots for rows, slots in chunks) * self._pixels // 16) * 16
        block = np.empty(2 * room + math.prod(shape) + 16, np.float32)
        block = block[-block.ctypes.data % 64 // 4 :]
        self._rooms = block[:room], block[room : 2 * room]
        self._points = block[2 * room : 2 * room + math.prod(shape)].reshape(shape)
        self._points[-1 - axes : -1] = points.offsets[:, None]
        self._points[-1] = 1

    def points(self, tiles: slice | Array) -> Array:
        """(bands + axes + 1, tiles, pixels): colour, position in the tile, and 1. Only the colours ever change."""
        if isinstance(tiles, slice):
            points = self._points[:, : tiles.stop - tiles.start]
            points[: len(self._colors)] = self._colors[:, tiles]
            return points
        for plane, target in zip(self._colors, self._points[:, : len(tiles)], strict=False):
            plane.take(tiles, axis=0, mode="wrap", out=target)
        return self._points[:, : len(tiles)]

    def room(self, which: int, slots: int, rows: slice) -> Array:
        return self._rooms[which][: slots * (rows.stop - rows.start) * self._pixels].reshape(slots, -1, self._pixels)


@cache
def _countdown(width: int) -> Array:
    return np.arange(width, 0, -1, dtype=np.min_scalar_type(width))[:, None, None]


def _first_best(scores: Array, best: Array, width: int) -> Array:
    """Each pixel's first best slot, counted back from `width`. On bytes this is many times quicker than `argmin`."""
    return np.asarray(np.maximum.reduce((scores == best).view(np.uint8) * _countdown(width)[: len(scores)]))


def _adopt_strays(labels: Array, points: Points, positions: Array, metric: Metric) -> None:
    """Clear the invalid points, and give the valid ones that no candidate claimed to their image's nearest centre."""
    labels *= points.valid
    if np.count_nonzero(labels) == points.count:
        return
    scale = np.sqrt(metric.weights[metric.bands :, None])
    strays = np.flatnonzero((labels == 0) & points.valid)
    images, each = strays // (labels.size // points.images), positions.shape[1] // points.images
    for image in np.unique(images).tolist():
        own, first = strays[images == image], image * each
        places = np.array(points.at(own)[metric.bands :])
        labels.ravel()[own] = 1 + first + nearest((positions[:, first : first + each] * scale).T, (places * scale).T)


def nearest(options: Array, queries: Array) -> Array:
    """For each of the (n, axes) queries, the index of the nearest option."""
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    return np.asarray(KDTree(options, balanced_tree=False).query(queries)[1])
