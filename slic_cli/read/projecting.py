"""Polygons from their own coordinate system into an image's pixels.

Their edges are straight in their own system, and far from the image a projection gives nonsense. So they are clipped to
the image's footprint, given more vertices, and only then projected. Where a footprint is no simple shape, as round a
pole or at the edge of a map, the image is cut up. In the few pixels that remain, each centre is looked up by itself.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from slic_cli.box import Box
from slic_cli.raster import Array
from slic_cli.read.placement import apply_matrix
from slic_cli.read.polygon_files import polygon_parts
from slic_cli.read.projection import full_turn, is_geographic, reproject, same_crs

# In pixels: the margin of a footprint, the side of a box that is not cut further, and how far off an edge may be.
_MARGIN, _SMALLEST, _ERROR = 2, 16, 0.001
_POINTS_A_SIDE = 16


class Projected(NamedTuple):
    """Polygons in pixels, and the one that each is a part of. `is_near` says that the image is within their bounds."""

    tree: shapely.STRtree
    owners: Array
    is_near: bool


def project(
    tree: shapely.STRtree, own: str | None, to_world: Array, crs: str | None, shape: tuple[int, ...]
) -> Projected:
    """Onto an image of that shape, whose pixel corners `to_world` takes into the system `crs`."""
    projector = _Projector(tree, own, to_world, crs)
    found = [(np.empty(0, object), np.empty(0, np.intp)), *projector.parts(Box.whole(shape))]
    shapes, owners = map(np.concatenate, zip(*found, strict=True))
    shapes, index = shapely.get_parts(shapes, return_index=True)
    is_area = shapely.area(shapes) > 0
    return Projected(shapely.STRtree(shapes[is_area]), owners[index][is_area], projector.is_near)


class _Projector:
    def __init__(self, tree: shapely.STRtree, own: str | None, to_world: Array, crs: str | None) -> None:
        self._tree, self._own, self._crs, self._is_affine = tree, own, crs, same_crs(own, crs)
        self._to_world, self._to_pixels = to_world, np.linalg.inv(to_world)
        self._own_turn, self._turn = full_turn(crs and (own or crs)), full_turn(crs)
        self._bounds = shapely.total_bounds(tree.geometries) if len(tree) else np.zeros(4)
        self.is_near = False

    def parts(self, box: Box) -> Iterator[tuple[Array, Array]]:
        """The polygons that reach a box, in pixels, and their numbers."""
        (top, left), (rows, columns) = box.corner, box.shape
        edge = shapely.box(left - _MARGIN, top - _MARGIN, left + columns + _MARGIN, top + rows + _MARGIN)
        if self._is_affine:
            footprint = shapely.transform(edge, lambda xy: apply_matrix(self._to_world, xy.T).T)
            for shift, found in self._within(footprint):
                moved = shapely.transform(
                    self._tree.geometries[found], lambda xy, by=shift: apply_matrix(self._to_pixels, (xy - (by, 0)).T).T
                )
                yield moved, found
            return
        corners, middle = shapely.get_coordinates(edge), np.array([[left + columns / 2], [top + rows / 2]])
        ring = self._on_the_globe(
            np.linspace(corners[:-1], corners[1:], _POINTS_A_SIDE, endpoint=False).swapaxes(0, 1).reshape(-1, 2).T
        )
        there = self._to_own(np.hstack([middle, ring]))
        centre, there = there[:, :1], _near(there[:, 1:], there[0, 0], self._own_turn)
        halfway = self._to_image((there + np.roll(there, 1, axis=1)) / 2, middle)
        error = np.hypot(*(halfway - (ring + np.roll(ring, 1, axis=1)) / 2)).max()
        if (
            error < _MARGIN / 2
            and (footprint := shapely.Polygon(there.T)).is_valid
            and shapely.contains_xy(footprint, *centre[:, 0])
        ):
            # An edge's error grows with the square of its length.
            longest = footprint.length / len(there.T) * min(math.sqrt(_ERROR / max(error, _ERROR)), 1)
            for shift, found in self._within(footprint):
                clipped = _clipped(
                    shapely.transform(self._tree.geometries[found], lambda xy, by=shift: xy - (by, 0)), footprint
                )
                yield (
                    shapely.transform(
                        shapely.segmentize(clipped[0], longest), lambda xy: self._to_image(xy.T, middle).T
                    ),
                    found[clipped[1]],
                )
        elif max(box.shape) <= _SMALLEST:
            yield from self._pixel_by_pixel(box, middle)
        elif self._has_a_place(box):
            for quarter in box.tiles([max(_SMALLEST, -(-length // 2)) for length in box.shape]):
                yield from self.parts(quarter)

    def _within(self, footprint: shapely.Geometry) -> Iterator[tuple[float, Array]]:
        """The polygons near a footprint, for each number of whole turns by which their longitudes may differ."""
        for shift in self._shifts(*footprint.bounds[::2]):
            moved = shapely.transform(footprint, lambda xy, by=shift: xy + np.array([by, 0]))
            self.is_near |= moved.intersects(shapely.box(*self._bounds))
            yield shift, self._tree.query(moved)

    def _shifts(self, west: float, east: float) -> list[float]:
        turn, (first, _, last, _) = self._own_turn, self._bounds
        if turn == math.inf or last - first > 3 * turn:
            return [0]
        return [turn * count for count in range(math.ceil((first - east) / turn), math.floor((last - west) / turn) + 1)]

    def _pixel_by_pixel(self, box: Box, middle: Array) -> Iterator[tuple[Array, Array]]:
        centres = (np.indices(box.shape).reshape(2, -1) + np.array(box.corner)[:, None] + 0.5)[::-1]
        there = self._to_own(centres)
        is_real = np.hypot(*(self._to_image(there, middle) - centres)) < 0.5
        centres, (x, y) = centres[:, is_real], there[:, is_real]
        for shift in self._shifts(x.min(), x.max()) if len(x) else ():
            pixels, found = self._tree.query(shapely.points(x + shift, y), "intersects")
            self.is_near |= bool(len(found))
            yield shapely.box(*(centres[:, pixels] - 0.5), *(centres[:, pixels] + 0.5)), found

    def _has_a_place(self, box: Box) -> bool:
        """Whether any of it lies where the polygons' system reaches."""
        lattice = np.meshgrid(*(np.linspace(part.start + 0.5, part.stop - 0.5, _POINTS_A_SIDE) for part in box[::-1]))
        points = np.reshape(lattice, (2, -1))
        return bool((np.hypot(*(self._to_image(self._to_own(points), points) - points)) < _MARGIN).any())

    def _on_the_globe(self, pixels: Array) -> Array:
        """A margin must not go beyond a pole."""
        if not is_geographic(self._crs):
            return pixels
        x, y = apply_matrix(self._to_world, pixels)
        return apply_matrix(self._to_pixels, np.array([x, y.clip(-self._turn / 4, self._turn / 4)]))

    def _to_own(self, pixels: Array) -> Array:
        return reproject(apply_matrix(self._to_world, pixels), self._crs, self._own)

    def _to_image(self, points: Array, near: Array) -> Array:
        places = reproject(points, self._own, self._crs)
        return apply_matrix(self._to_pixels, _near(places, apply_matrix(self._to_world, near)[0], self._turn))


def _near(points: Array, x: float | Array, turn: float) -> Array:
    """With longitudes within half a turn of `x`."""
    return points if turn == math.inf else np.array([points[0] - np.rint((points[0] - x) / turn) * turn, points[1]])


def _clipped(shapes: Array, footprint: shapely.Geometry) -> tuple[Array, Array]:
    """The single polygons that are left, and the shape that each is from."""
    shapely.prepare(footprint)
    crosses = ~shapely.contains(footprint, shapes)
    shapes[crosses] = shapely.intersection(shapely.make_valid(shapes[crosses]), footprint)
    return polygon_parts(shapes)
