"""Polygons as pixels of an image. A pixel belongs to a polygon if its centre does, as in GDAL."""

from functools import partial
from typing import NamedTuple

import numpy as np
import rasterio
import shapely
from rasterio import features

from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.raster import Array, Raster
from slic_cli.read import projection
from slic_cli.read.guard import quiet
from slic_cli.read.header import Header, Read
from slic_cli.read.placement import apply_matrix
from slic_cli.read.polygon_files import Polygons

_QUERIED_AT_ONCE = 256


class _Placed(NamedTuple):
    """Polygons in an image's coordinate system. `depth` is how deep each lies inside others."""

    tree: shapely.STRtree
    classes: Array | None
    depth: Array


def on_grid(polygons: Polygons, image: Header) -> Read:
    """A reader of the image's windows: what a mask keeps, or the classes of a truth."""
    if len(image.shape) != 2:
        raise ImageError("polygons are flat, and the image is a volume; give a volume of the same shape")
    placement = image.placement
    if placement.has_map_grid and placement.matrix is not None:
        to_world, crs = placement.matrix, placement.crs
    elif polygons.crs is not None and not polygons.is_geojson:
        raise ImageError("it has map coordinates, but the image has no map grid; give polygons in pixels, as GeoJSON")
    else:
        down, across = placement.scale or (1.0, 1.0)
        to_world, crs = np.diag([across, down, 1.0]), None
    if crs not in polygons.placed:
        polygons.placed[crs] = _place(polygons, crs)
    placed: _Placed = polygons.placed[crs]
    shapes = placed.tree.geometries
    if len(polygons.shapes):
        bounds = shapely.box(*shapely.total_bounds(shapes)) if len(shapes) else shapely.Polygon()
        # Longitudes and latitudes taken for pixels make a speck.
        is_speck = not placement.is_georeferenced and bounds.area < 1
        if is_speck or not bounds.intersects(_outline(Box.whole(image.shape), to_world)):
            raise ImageError(
                "its polygons lie elsewhere than the image; check that they belong together, and "
                + (
                    "their coordinate systems"
                    if placement.is_georeferenced
                    else "that they are in the pixels of the full-size image"
                )
            )
    return partial(_burn, placed, to_world)


def _place(polygons: Polygons, crs: str | None) -> _Placed:
    shapes, classes, own = polygons.shapes, polygons.classes, polygons.crs
    if own is None and polygons.is_geojson and len(shapes) and crs is not None:
        # GeoJSON is in longitude and latitude, but scripts also write it in the scene's own coordinates.
        in_degrees = (np.abs(shapely.total_bounds(shapes)) <= (360, 90, 360, 90)).all()
        own = rasterio.CRS.from_epsg(4326).wkt if in_degrees else None
    if not projection.same_crs(own, crs):
        points, owners = shapely.get_coordinates(shapes, return_index=True)
        points = projection.reproject(points.T, own, crs).T
        usable = np.bincount(owners, np.isnan(points).any(axis=1), len(shapes)) == 0
        shapes = shapely.set_coordinates(shapes[usable], points[usable[owners]])
        classes = None if classes is None else classes[usable]
    tree = shapely.STRtree(shapes)
    return _Placed(tree, classes, np.zeros(len(shapes), np.intp) if classes is None else _depths(tree))


def _depths(tree: shapely.STRtree) -> Array:
    """For each polygon, one more than that of the deepest that contains it. Mostly a single test settles that."""
    shapes = shapely.make_valid(tree.geometries)
    depth, bounds = np.zeros(len(shapes), np.intp), shapely.bounds(shapes) * [1, 1, -1, -1]
    by_size = (-shapely.area(shapes)).argsort(kind="stable")
    for some in np.split(by_size, range(_QUERIED_AT_ONCE, len(shapes), _QUERIED_AT_ONCE)):
        inner, outer = tree.query(shapely.points(bounds[some, :2]))
        fits = np.all([side[outer] < side[some][inner] for side in bounds.T], axis=0)
        inner, firsts = np.unique(inner[fits], return_index=True)
        for one, around in zip(some[inner], np.split(outer[fits], firsts[1:]), strict=False):
            deepest = around[depth[around].argmax()]
            if not shapely.contains_properly(shapes[deepest], shapes[one]):
                around = around[shapely.contains_properly(shapes[around], shapes[one])]
            depth[one] = depth[around].max(initial=-1) + 1
    return depth


def _outline(window: Box, to_world: Array) -> shapely.Polygon:
    rows, columns = window
    corners = [[columns.start, columns.stop, columns.stop, columns.start], [rows.start] * 2 + [rows.stop] * 2]
    return shapely.Polygon(apply_matrix(to_world, np.array(corners, float)).T)


def _burn(placed: _Placed, to_world: Array, window: Box) -> Raster:
    found = placed.tree.query(_outline(window, to_world))
    # The later polygon is on top, except that one inside another is never hidden by it.
    found = found[np.lexsort((found, placed.depth[found]))]
    numbers = np.zeros(window.shape, np.uint8 if len(found) < 256 else np.uint32)
    if len(found):
        to_pixels, corner = np.linalg.inv(to_world), (window[1].start, window[0].start)
        shapes = shapely.transform(placed.tree.geometries[found], lambda xy: apply_matrix(to_pixels, xy.T).T - corner)
        with projection.environment(), quiet():
            features.rasterize(zip(shapes, range(1, len(found) + 1), strict=True), out=numbers)
    if placed.classes is None:
        return Raster((numbers > 0)[..., None])
    lowest, highest = placed.classes.min(initial=0), placed.classes.max(initial=0)
    dtype = np.min_scalar_type(highest) if lowest >= 0 and highest < 1 << 32 else np.int64
    return Raster(np.append([0], placed.classes[found]).astype(dtype).take(numbers)[..., None], numbers > 0)
