"""Polygons as pixels of an image. A pixel belongs to a polygon if its centre does, as in GDAL."""

from functools import partial

import numpy as np
import shapely
from rasterio import features

from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.raster import Array, Raster
from slic_cli.read import projection
from slic_cli.read.guard import quiet
from slic_cli.read.header import Header, Read
from slic_cli.read.polygon_files import Polygons
from slic_cli.read.projecting import Projected, project


def on_grid(polygons: Polygons, image: Header, *, may_miss: bool) -> Read:
    """A reader of the image's boxes: what a mask keeps, or the classes of a truth.

    If the polygons say which frame they are in, and the image has frames, a box starts with those.
    """
    placement, own = image.placement, polygons.crs
    if len(image.shape) != 2:
        raise ImageError("polygons are flat, and the image is a volume; give a volume of the same shape")
    if placement.has_map_grid and placement.matrix is not None:
        to_world, crs = placement.matrix, placement.crs
        # GeoJSON is in longitude and latitude, but scripts also write it in the scene's own coordinates.
        if own is None and polygons.is_geojson and (np.abs(polygons.bounds) <= (360, 90, 360, 90)).all():
            own = projection.LONGITUDE_LATITUDE
    elif own is not None and not polygons.is_geojson:
        raise ImageError("it has map coordinates, but the image has no map grid; give polygons in pixels, as GeoJSON")
    else:
        down, across = placement.scale or (1.0, 1.0)
        to_world, crs = np.diag([across, down, 1.0]), None
    # Each window of a large image asks again.
    if (key := (crs, to_world.tobytes(), image.shape)) not in polygons.projected:
        polygons.projected.clear()
        polygons.projected[key] = project(polygons.tree, own, to_world, crs, image.shape)
    projected: Projected = polygons.projected[key]
    # Longitudes and latitudes taken for pixels make a speck.
    is_speck = not placement.has_map_grid and shapely.box(*polygons.bounds).area < 1
    if len(polygons.shapes) and (is_speck or not (projected.is_near or may_miss)):
        raise ImageError(
            "its polygons lie elsewhere than the image; check that they belong together, and "
            + (
                "their coordinate systems"
                if placement.has_map_grid
                else "that they are in the pixels of the full-size image"
            )
        )
    burn = partial(_burn, polygons, projected)
    if image.frames is None or polygons.frames is None:
        return partial(burn, 0)
    return lambda box: _stacked([burn(frame, Box(box[1:])) for frame in range(box[0].start, box[0].stop)])


def _stacked(frames: list[Raster]) -> Raster:
    valid = [frame.valid for frame in frames if frame.valid is not None]
    return Raster(np.stack([frame.pixels for frame in frames]), np.stack(valid) if valid else None)


def _burn(polygons: Polygons, projected: Projected, frame: int, box: Box) -> Raster:
    (top, left), (rows, columns) = box.corner, box.shape
    found = projected.tree.query(shapely.box(left, top, left + columns, top + rows))
    if polygons.frames is not None:
        found = found[polygons.frames[projected.owners[found]] == frame]
    # The later polygon is on top, except that one inside another is never hidden by it.
    found = found[np.lexsort((projected.owners[found], polygons.depths[projected.owners[found]]))]
    numbers: Array = np.zeros(box.shape, np.uint8 if len(found) < 256 else np.uint32)
    if len(found):
        shapes = shapely.transform(projected.tree.geometries[found], lambda xy: xy - (left, top))
        with projection.environment(), quiet():
            features.rasterize(zip(shapes, range(1, len(found) + 1), strict=True), out=numbers)
    if (classes := polygons.classes) is None:
        return Raster((numbers > 0)[..., None])
    lowest, highest = classes.min(initial=0), classes.max(initial=0)
    dtype = np.min_scalar_type(highest) if lowest >= 0 and highest < 1 << 32 else np.int64
    return Raster(np.append([0], classes[projected.owners[found]]).astype(dtype).take(numbers)[..., None], numbers > 0)
