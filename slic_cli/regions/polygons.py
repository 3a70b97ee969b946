"""Outlines of superpixels, along the edges of their pixels.

A vertex is a pixel corner at which a border turns or branches. Between vertices run directed edges, each with its
superpixel on the right (with y pointing down). Every edge has one successor, so the edges form rings, and all rings
are followed at once. Neighbours share all the vertices of their border, which makes the polygons a valid coverage.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from slic_cli.box import Box
from slic_cli.core.faces import INVALID
from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.regions.rings import Rings, Vertices, coordinates, key_of
from slic_cli.regions.runs import group_starts, ranges, stable_order
from slic_cli.regions.simplify import simplified

_EAST, _SOUTH, _WEST, _NORTH = range(4)
_LOW_HALF = (1 << 32) - 1
# By (the headings that leave a vertex, as bits; the heading that arrives): right if possible, else ahead, else left.
_TURNS = np.array(
    [
        next((to % 4 for to in (heading + 1, heading) if leaving & (1 << (to % 4))), (heading - 1) % 4)
        for leaving in range(16)
        for heading in range(4)
    ]
)


def polygons_of(ids: Array, simplify: float) -> Array:
    """A shapely geometry for each id that occurs in a map of ids from 0, in their order."""
    if ids.ndim != 2:
        raise ImageError("polygons need a flat image, and this is a volume: use its labels or features instead")
    vertices = find_vertices(ids, Box.whole(ids.shape), ids.shape)
    return trace(vertices, range(np.iinfo(np.int32).max), simplify, vertices.keys)


def trace_parts(parts: Iterable[Mapping[str, Array]], ids: range, simplify: float) -> Array:
    """The very polygons that the whole map would give for `ids`, from the vertices of the windows that hold them."""
    keys, around, nearby = [], [], [np.zeros(0, np.int64)]
    for part in (Vertices(**stored) for stored in parts):
        own = ((part.around >= ids.start) & (part.around < ids.stop)).any(axis=1)
        keys.append(part.keys[own])
        around.append(part.around[own])
        nearby += [part.keys] * bool(simplify)
    distinct, first = np.unique(np.concatenate(keys), return_index=True)
    obstacles = np.sort(np.concatenate(nearby))
    return trace(Vertices(distinct, np.concatenate(around)[first]), ids, simplify, obstacles[group_starts(obstacles)])


def find_vertices(ids: Array, box: Box, shape: tuple[int, ...]) -> Vertices:
    """The vertices in a box of an image of that `shape`, from the box's `ids`."""
    # Beyond the image's edge all is invalid. Where the image goes on, the outermost corners are not known.
    padding = [(int(part.start == 0), int(part.stop == size)) for part, size in zip(box, shape, strict=True)]
    origin = [at + 1 - before for at, (before, _) in zip(box.corner, padding, strict=True)]
    ids = np.pad(ids, padding, constant_values=INVALID)
    width = ids.shape[1]
    flat = ids.ravel()
    beside, below = flat[:-1] != flat[1:], flat[:-width] != flat[width:]
    at = np.flatnonzero((beside[:-width] | beside[width:]) & (below[:-1] | below[1:]))
    y = at // width
    x = at - y * width
    inner = x < width - 1
    at = at[inner]
    around = np.stack([flat[offset:].take(at) for offset in (width + 1, width, 0, 1)], axis=1)
    return Vertices(key_of(x[inner] + origin[1], y[inner] + origin[0]), around)


def trace(vertices: Vertices, ids: range, simplify: float, obstacles: Array) -> Array:
    """The geometries of those `ids` that occur. `vertices` must hold all of theirs.

    `obstacles` are the sorted keys of every vertex near them, which a straightened border may not jump over.
    """
    import shapely

    if not len(vertices.keys):
        return np.empty(0, object)
    rings = _find_rings(vertices, ids)
    shells = np.flatnonzero(~rings.is_hole)
    owners = _owners(rings, vertices)
    if simplify:
        rings = simplified(rings, vertices, obstacles, simplify)
    pieces = _polygons(rings, vertices, np.argsort(2 * owners + rings.is_hole, kind="stable"))
    firsts = group_starts(rings.ids[shells])
    counts = np.diff(firsts, append=len(shells))
    geometries, several = pieces[firsts], counts > 1
    if several.any():
        members = np.repeat(np.arange(several.sum()), counts[several])
        geometries[several] = shapely.multipolygons(pieces[np.repeat(several, counts)], indices=members)
    return np.asarray(geometries)


def _find_rings(vertices: Vertices, ids: range) -> Rings:
    around = vertices.around
    leaves = (around != np.roll(around, 1, axis=1)) & (around >= ids.start) & (around < ids.stop)
    edges = np.flatnonzero(leaves)  # 4 * vertex + heading
    number = np.empty(leaves.size, np.intp)
    number[edges] = np.arange(len(edges))
    arrival = _next_vertices(vertices).ravel().take(edges)
    east, south, west, north = leaves.view(np.uint8).T
    leaving = 4 * east + 8 * south + 16 * west + 32 * north
    successor = number.take(4 * arrival + _TURNS.take(leaving.take(arrival) + (edges & 3)))
    edge_ids = around.ravel().take(edges)
    _split_at_pinches(successor, edge_ids, number[_pinches(around, leaves)])

    leader, steps_left = _follow(successor)
    leaders = np.flatnonzero(steps_left == 0)
    leaders = leaders[np.argsort(edge_ids[leaders], kind="stable")]
    lengths = steps_left[successor[leaders]] + 1
    ends = np.empty(len(edges), np.intp)
    ends[leaders] = lengths.cumsum()
    place = ends.take(leader) - steps_left
    place[leaders] -= lengths
    path = np.empty(len(edges), np.intp)
    path[place] = edges >> 2
    # A ring's leader leaves its top left vertex: eastwards round a superpixel, and southwards round a hole.
    return Rings(path, lengths, edge_ids[leaders], edges[leaders] & 3 == _SOUTH)


def _next_vertices(vertices: Vertices) -> Array:
    """(n, 4): the next vertex in each heading. It is only meaningful where a border leads there."""
    x, _ = coordinates(vertices.keys)
    by_column, own = stable_order(x, int(x.max()) + 1), np.arange(len(x))
    following = np.empty((len(x), 4), np.intp)
    following[:, _EAST], following[:, _WEST] = own + 1, own - 1
    following[by_column[:-1], _SOUTH], following[by_column[1:], _NORTH] = by_column[1:], by_column[:-1]
    return following


def _pinches(around: Array, leaves: Array) -> Array:
    """(2, n): the two edges, as 4 * vertex + heading, wherever a superpixel meets itself at a corner only."""
    found = []
    for heading in (_EAST, _SOUTH):
        opposite = heading + 2
        pinched = leaves[:, heading] & leaves[:, opposite] & (around[:, heading] == around[:, opposite])
        found.append(4 * np.flatnonzero(pinched) + heading)
    return np.asarray(np.concatenate(found) + np.array([[0], [2]]))


def _split_at_pinches(successor: Array, edge_ids: Array, pinches: Array) -> None:
    """A valid ring may not touch itself. Turning left at such a corner makes it two: a shell and a hole, say."""
    if pinches.size:
        involved = np.flatnonzero(np.isin(edge_ids, edge_ids[pinches[0]]))
        following, pinches = np.searchsorted(involved, successor[involved]), np.searchsorted(involved, pinches)
        leader, _ = _follow(following)
        one, other = pinches[:, leader[pinches[0]] == leader[pinches[1]]]
        swapped = involved.copy()
        swapped[one], swapped[other] = involved[other], involved[one]
        successor[involved] = swapped[following]


def _follow(successor: Array) -> tuple[Array, Array]:
    """For each edge, the lowest edge of its ring and the steps to it. Each round looks twice as far ahead."""
    best, jump, reach = np.arange(len(successor), dtype=np.int64) << 32, successor, 1
    while True:
        further = best.take(jump)
        further += reach
        if not (further < best).any():
            return best >> 32, best & _LOW_HALF
        np.minimum(best, further, out=best)
        jump, reach = jump.take(jump), 2 * reach


def _owners(rings: Rings, vertices: Vertices) -> Array:
    """For each ring, the shell that it belongs to."""
    import shapely

    shells = np.flatnonzero(~rings.is_hole)
    first, after = (np.searchsorted(rings.ids[shells], rings.ids, side) for side in ("left", "right"))
    owners = np.where(rings.is_hole, shells[first], np.arange(len(first)))
    unsure = np.flatnonzero(rings.is_hole & (after - first > 1))
    if len(unsure):
        # In a superpixel of several pieces, it is the smallest shell around the pixel left of the hole's first corner.
        shells = shells[np.isin(rings.ids[shells], rings.ids[unsure])]
        outlines = _polygons(rings._replace(is_hole=np.zeros(len(owners), bool)), vertices, shells)
        x, y = coordinates(vertices.keys[rings.path[rings.starts[unsure]]])
        shell, hole = shapely.STRtree(shapely.points(x - 0.5, y + 0.5)).query(outlines, "contains")
        own = rings.ids[shells[shell]] == rings.ids[unsure[hole]]
        shell, hole = shell[own], hole[own]
        order = np.lexsort((shapely.area(outlines)[shell], hole))
        owners[unsure] = shells[shell[order[group_starts(hole[order])]]]
    return owners


def _polygons(rings: Rings, vertices: Vertices, chosen: Array) -> Array:
    """The chosen rings as polygons. Each shell must be followed by its holes."""
    import shapely

    starts, sizes = rings.starts[chosen], rings.lengths[chosen] + 1
    index, ends = ranges(starts, sizes), sizes.cumsum()
    index[ends - 1] = starts
    points = np.empty((len(vertices.keys), 2))
    points[:, 0], points[:, 1] = coordinates(vertices.keys)
    offsets = np.append([0], ends), np.append(np.flatnonzero(~rings.is_hole[chosen]), [len(chosen)])
    corners = points.take(rings.path.take(index), axis=0)
    return np.asarray(shapely.from_ragged_array(shapely.GeometryType.POLYGON, corners, offsets))
