"""Polygons from pixel corners to the coordinates of their file."""

from functools import partial
from typing import Any

import numpy as np

from slic_cli.raster import Array
from slic_cli.read.placement import Placement

_LONGITUDE_LATITUDE = "EPSG:4326"
_DEGREE_DECIMALS = 9  # a tenth of a millimetre


def system_of(placement: Placement) -> str | None:
    """The coordinate system that `place` gives. RPCs are always in longitude and latitude."""
    return _LONGITUDE_LATITUDE if placement.rpcs and placement.matrix is None and not placement.gcps else placement.crs


def place(shapes: Array, placement: Placement, *, in_degrees: bool) -> Array:
    """In map coordinates, or else in pixels of the full-size image. Outer rings run anticlockwise."""
    import shapely

    if placement.is_georeferenced:
        shapes = shapely.transform(shapes, partial(_on_map, placement, in_degrees))
        if in_degrees:
            shapes = _cut_at_antimeridian(shapes)
    elif placement.scale is not None:
        scale = np.array(placement.scale[::-1])
        shapes = shapely.transform(shapes, lambda corners: corners * scale)
    return np.asarray(shapely.orient_polygons(shapes))


def _on_map(geo: Placement, in_degrees: bool, corners: Array) -> Array:
    if not len(corners):
        return corners
    import rasterio.rpc
    import rasterio.transform
    import rasterio.warp

    from slic_cli.read import projection

    columns, rows = corners.T
    with projection.environment():
        if geo.matrix is not None:
            (a, b, c), (d, e, f), _ = geo.matrix.tolist()
            x, y = a * columns + b * rows + c, d * columns + e * rows + f
        else:
            model = projection.profile_of(geo)["gcps"] if geo.gcps else rasterio.rpc.RPC.from_gdal(geo.rpcs)
            x, y = rasterio.transform.xy(model, rows, columns, offset="ul")
        if in_degrees:
            x, y = np.round(rasterio.warp.transform(system_of(geo), _LONGITUDE_LATITUDE, x, y), _DEGREE_DECIMALS)
    return np.stack([x, y], axis=1)


def _cut_at_antimeridian(shapes: Array) -> Array:
    """RFC 7946 keeps longitudes within 180 degrees of Greenwich, and has a shape that crosses that line cut in two."""
    import shapely

    west, _, east, _ = shapely.bounds(shapes).T
    # A shape as wide as this in a map of the world has vertices near Greenwich. One that wraps round has none.
    wide = [
        at for at in np.flatnonzero(east - west > 180) if np.abs(shapely.get_coordinates(shapes[at])[:, 0]).min() > 90
    ]
    for index in wide:
        if (west[index], east[index]) != (-180, 180):
            shapes[index] = _cut(shapely.transform(shapes[index], lambda at: at + (at[:, :1] < 0) * [360, 0]))
    for index in np.flatnonzero(east > 180):
        shapes[index] = _cut(shapes[index])
    return shapes


def _cut(shape: Any) -> Any:
    """A shape with longitudes beyond 180 as its parts on either side of that line."""
    import shapely

    near, far = shapely.intersection(shape, [shapely.box(-180, -90, 180, 90), shapely.box(180, -90, 540, 90)])
    parts = shapely.get_parts([near, shapely.transform(far, lambda at: at - [360, 0])])
    parts = parts[shapely.area(parts) > 0]
    return parts[0] if len(parts) == 1 else shapely.multipolygons(parts)
