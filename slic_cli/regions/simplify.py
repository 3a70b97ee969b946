"""Straighten the borders between superpixels, so that they still fit together.

This is Douglas and Peucker's method, on each border from one junction to the next. A straight line replaces a stretch
only if no other vertex lies in the strip between them (after Saalfeld, 1999), so no two borders can cross.

Each decision depends only on the original outlines nearby, and not on the direction of travel. The two sides of a
border therefore agree, even when they are simplified in different processes. GEOS's coverage simplifier cannot do
that, and its tolerance is an area, which does not bound how far a border moves.
"""

import numpy as np

from slic_cli.core.faces import INVALID
from slic_cli.raster import Array
from slic_cli.regions.rings import Rings, Vertices, coordinates, key_of
from slic_cli.regions.runs import ranges


def margin_for(tolerance: float) -> int:
    """How far from a border, in pixels, another vertex can affect it."""
    return int(4 * tolerance) + 2


def simplified(rings: Rings, vertices: Vertices, obstacles: Array, tolerance: float) -> Rings:
    """Junctions stay, and so does the outline of the valid area."""
    around = vertices.around
    fixed = ((around != np.roll(around, 1, axis=1)).sum(axis=1) > 2) | (around == INVALID).any(axis=1)
    path, ends = _closed_paths(rings, fixed)
    keep = fixed[path]
    keep[ends] = keep[ends - rings.lengths] = True
    kept = np.flatnonzero(keep)
    first, last = (side[np.diff(kept) > 1] for side in (kept[:-1], kept[1:]))
    # A loop must keep some area, and two borders between the same junctions must not become one line.
    forced = np.where(path[first] == path[last], 2, _have_twins(around[path[first]], around[path[last]]))
    keys = vertices.keys[path]
    while len(first):
        farthest, straight = _examine(keys, first, last, obstacles, tolerance)
        split = ~straight | (forced > 0)
        keep[farthest[split]] = True
        first, last = np.append(first[split], farthest[split]), np.append(farthest[split], last[split])
        has_vertices = last - first > 1
        first, last, forced = first[has_vertices], last[has_vertices], np.tile(forced[split] - 1, 2)[has_vertices]
    keep[ends] = False
    return rings._replace(path=path[keep], lengths=np.add.reduceat(keep, ends - rings.lengths, dtype=np.intp))


def _closed_paths(rings: Rings, fixed: Array) -> tuple[Array, Array]:
    """Each ring from a fixed vertex (else from its top left one) round to the same again, and where each ends."""
    starts, sizes = rings.starts, rings.lengths + 1
    place = ranges(np.zeros_like(starts), rings.lengths)
    turn = np.maximum.reduceat(place * fixed[rings.path], starts)
    index = np.repeat(starts, sizes) + ranges(turn, sizes) % np.repeat(rings.lengths, sizes)
    return rings.path[index], sizes.cumsum() - 1


def _have_twins(one: Array, other: Array) -> Array:
    """Whether more than one border could join two vertices, judging by the (n, 4) ids around each."""

    def borders(around: Array, blank: int) -> Array:
        right, left = around + 1, np.roll(around, 1, axis=1) + 1
        return np.where(right == left, blank, key_of(np.minimum(right, left), np.maximum(right, left)))

    return np.asarray((borders(one, -1)[:, :, None] == borders(other, -2)[:, None]).sum(axis=(1, 2)) > 1)


def _examine(keys: Array, first: Array, last: Array, obstacles: Array, tolerance: float) -> tuple[Array, Array]:
    """For each stretch of the path: its vertex farthest from the chord, and whether the chord may replace it."""
    sizes = last - first + 1
    index, begins = ranges(first, sizes), sizes.cumsum() - sizes
    # Measure from the end that comes first in reading order, whichever way the ring runs.
    origin = np.minimum(keys[first], keys[last])
    (x0, y0), (x1, y1) = coordinates(origin), coordinates(np.maximum(keys[first], keys[last]))
    dx, dy, own = x1 - x0, y1 - y0, keys[index]
    x, y = coordinates(own)
    x, y, along_x, along_y = x - np.repeat(x0, sizes), y - np.repeat(y0, sizes), dx.repeat(sizes), dy.repeat(sizes)
    aside, ahead, length = along_x * y - along_y * x, along_x * x + along_y * y, along_x**2 + along_y**2
    beyond = np.maximum(-ahead, ahead - length).clip(0)
    squared = (aside.astype(float) ** 2 + beyond.astype(float) ** 2) / np.maximum(length, 1)
    squared = np.where(length > 0, squared, x * x + y * y)
    worst = np.maximum.reduceat(squared, begins)
    tied = np.where(squared == np.repeat(worst, sizes), own, -1)
    farthest = index[tied == np.repeat(np.maximum.reduceat(tied, begins), sizes)]

    close = worst <= tolerance**2
    bounds = [pick.reduceat(values, begins)[close] for values in (x, y, aside) for pick in (np.minimum, np.maximum)]
    close[close] = _count_in_strips(obstacles, origin[close], dx[close], dy[close], bounds) == sizes[close]
    return farthest, close


def _count_in_strips(obstacles: Array, origin: Array, dx: Array, dy: Array, bounds: list[Array]) -> Array:
    """The vertices in each stretch's bounding box that are no further to either side of its chord than its own."""
    left, right, top, bottom, least, most = bounds
    heights = bottom - top + 1
    y = ranges(top, heights)
    origin, dx, dy, left, right, least, most = (
        np.repeat(each, heights) for each in (origin, dx, dy, left, right, least, most)
    )
    divisor = np.maximum(dy, 1)
    left = np.where(dy > 0, np.maximum(left, -((most - dx * y) // divisor)), left)
    right = np.where(dy > 0, np.minimum(right, (dx * y - least) // divisor), right)
    low = np.searchsorted(obstacles, origin + key_of(left, y))
    high = np.searchsorted(obstacles, origin + key_of(right, y), side="right")
    return np.add.reduceat((high - low).clip(0), heights.cumsum() - heights)
