"""Step 2: give each pixel to the nearest of its tile's candidate centres."""

import numpy as np

from slic_cli.core.arrays import INVALID, Counts, Features, Floats, Indices, Labels, Mask, Positions
from slic_cli.core.distance import Distance
from slic_cli.core.faces import find_runs, label_type
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.candidates import OUTSIDE_WINDOW, window_ends, window_patterns
from slic_cli.core.kernels.select import first_least, gather
from slic_cli.core.kernels.tiles import Points

# Scores for this many pairs of a pixel and a candidate fit the L2 cache beside their pixels.
_CHUNK_SCORES = 90_000
# The centres end with a spare one, which fills spare slots. With this colour it loses to every real centre.
SPARE_CENTER_COLOR = 1e13


def assign(
    points: Points,
    centers: Features,
    table: Indices,
    distance: Distance,
    metric: Metric,
    reach: Floats | None,
    spread: Floats | None,
) -> Labels:
    """Each point's centre, as (tiles, pixels). It is INVALID for an invalid point, or one that no centre reaches.

    With `reach`, a centre only claims pixels within that many of it along each axis.
    """
    bands, width = metric.bands, table.shape[1]
    order, lengths, corners = None, None, points.corners[:, :, None]
    if reach is not None:
        # Sort the tiles by their number of candidates, so that chunks need no padding.
        lengths = np.maximum(np.count_nonzero(table.T.copy() != INVALID, axis=0), 1)
        order = lengths.astype(np.min_scalar_type(width)).argsort(kind="stable")
        table, corners, lengths = table.take(order, axis=0), corners.take(order, axis=1), lengths[order]
        ends = gather(window_ends(centers[bands:], reach), table, 2)
        penalties, pattern = window_patterns(points.tiling, *(ends - corners.astype(np.int32)))
    near = gather(centers, table, 1)
    near[bands:] -= corners
    score = distance(near, metric, None if spread is None else spread[table])

    ids = table.astype(label_type(centers.shape[1]))
    labels: Labels = np.empty(points.valid.shape, ids.dtype)
    row_starts = np.arange(0, table.size, width, dtype=np.min_scalar_type(table.size + width))[:, None]
    for rows, slots in _chunks(lengths, table.shape, labels.shape[1]):
        tiles = rows if order is None else order[rows]
        scores = score(rows, points.values[:, rows] if order is None else gather(points.values, order[rows], 1), slots)
        if order is not None:
            scores += penalties.take(pattern[rows, :slots].T, axis=0, mode="clip")
        slot, least = first_least(scores)
        winners = gather(ids, row_starts[rows] + slot)
        if order is not None and least.max() > OUTSIDE_WINDOW / 2:
            winners[least > OUTSIDE_WINDOW / 2] = INVALID
        labels[tiles] = winners
    labels |= points.invalid_bits
    return labels


def _chunks(lengths: Counts | None, shape: tuple[int, ...], pixels: int) -> list[tuple[slice, int]]:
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


def adopt_strays(labels: Labels, points: Points, positions: Positions, image: Indices, metric: Metric) -> None:
    """Give each valid point that no centre reached to the nearest centre of its image."""
    is_stray = (labels == INVALID) & points.valid
    if not is_stray.any():
        return
    strays, scale = np.flatnonzero(is_stray), metric.scale[metric.bands :]
    places, images = points.features_at(strays)[metric.bands :] * scale, points.image_at(strays)
    for one in np.unique(images).tolist():
        first, stop = image.searchsorted([one, one + 1])
        own = images == one
        labels.ravel()[strays[own]] = first + nearest(positions[:, first:stop] * scale, places[:, own])


def nearest(options: Positions, queries: Positions) -> Indices:
    """For each query, the index of the nearest option."""
    if options.shape[1] * queries.shape[1] < _CHUNK_SCORES:
        return np.asarray(np.square(queries[:, :, None] - options[:, None]).sum(axis=0).argmin(axis=1))
    from scipy.spatial import KDTree  # slow to import, and seldom needed

    return np.asarray(KDTree(options.T, balanced_tree=False).query(queries.T)[1])


def nearest_pixels(positions: Positions, shape: tuple[int, ...], valid: Mask | None) -> Indices:
    """The coordinates of the valid pixel nearest to each position."""
    pixels = np.minimum((positions + 0.5).astype(np.intp), np.array(shape)[:, None] - 1)
    if valid is not None and (missed := ~valid[*pixels]).any():
        options = np.array(valid.nonzero())
        pixels[:, missed] = options[:, nearest(options, positions[:, missed])]
    return np.asarray(pixels)
