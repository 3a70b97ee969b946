"""Polygons from pixel corners to the coordinates of their file."""

from functools import partial
from typing import Any

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.read.placement import Placement

_LONGITUDE_LATITUDE = "EPSG:4326"
_DEGREE_DECIMALS = 9  # a tenth of a millimetre
_GRID = 10.0**-_DEGREE_DECIMALS
# In pixels: the longest edge of a shape that is cut, so that no edge spans half the globe.
_FINE = 0.5


def system_of(placement: Placement) -> str | None:
    """The coordinate system that `place` gives. RPCs are always in longitude and latitude."""
    return _LONGITUDE_LATITUDE if placement.rpcs and placement.matrix is None and not placement.gcps else placement.crs


def has_longitudes(placement: Placement) -> bool:
    from slic_cli.read import projection

    return (system := system_of(placement)) is not None and projection.can_convert(system, _LONGITUDE_LATITUDE)


def place(shapes: Array, placement: Placement, *, in_degrees: bool) -> Array:
    """In map coordinates, or else in pixels of the full-size image. Outer rings run anticlockwise."""
    import shapely

    if placement.is_georeferenced:
        to_map = partial(on_map, placement, in_degrees)
        placed = shapely.transform(shapes, to_map)
        for index in _leaving_the_map(placed, placement) if in_degrees else ():
            placed[index] = _within_180(shapely.transform(shapely.segmentize(shapes[index], _FINE), to_map))
        shapes = placed
    elif placement.scale is not None:
        scale = np.array(placement.scale[::-1])
        shapes = shapely.transform(shapes, lambda corners: corners * scale)
    return np.asarray(shapely.orient_polygons(shapes))


def on_map(geo: Placement, in_degrees: bool, corners: Array) -> Array:
    if not len(corners):
        return corners
    import rasterio.rpc
    import rasterio.transform

    from slic_cli.read import projection

    columns, rows = corners.T
    with projection.environment():
        if geo.matrix is not None:
            (a, b, c), (d, e, f), _ = geo.matrix.tolist()
            x, y = a * columns + b * rows + c, d * columns + e * rows + f
        elif geo.gcps:
            x, y = rasterio.transform.xy(projection.profile_of(geo)["gcps"], rows, columns, offset="ul")
        else:  # at the scene's mean height
            model = rasterio.rpc.RPC.from_gdal(geo.rpcs)
            x, y = rasterio.transform.xy(model, rows, columns, np.full(len(rows), model.height_off), offset="ul")
    if in_degrees:
        x, y = projection.reproject(np.array([x, y]), system_of(geo), _LONGITUDE_LATITUDE).round(_DEGREE_DECIMALS)
    if not np.isfinite([x, y]).all():
        raise ImageError("some of its pixels have no longitude and latitude: mask them, or use --polygon-format gpkg")
    return np.stack([x, y], axis=1)


def _leaving_the_map(shapes: Array, placement: Placement) -> Array:
    """The shapes in degrees that cross the antimeridian, or whose edges a pole bends so much that they may cross."""
    import shapely

    from slic_cli.read.projection import is_geographic

    west, south, east, north = shapely.bounds(shapes).T
    is_bent = (east - west > 180) | (np.maximum(north, -south) > 60) & ((east - west > 5) | ~shapely.is_valid(shapes))
    return np.flatnonzero((west < -180) | (east > 180) | is_bent & (not is_geographic(system_of(placement))))


def _within_180(shape: Any) -> Any:
    """RFC 7946 keeps longitudes within 180 degrees of Greenwich, and has a shape that crosses that line cut in two."""
    import shapely

    def filled(ring: Any) -> Any:
        points = shapely.get_coordinates(ring)
        # From the vertex nearest the pole, so that a line from there to the pole cannot cross the ring.
        first = np.abs(points[:, 1]).argmax()
        x, y = np.concatenate([points[first:-1], points[: first + 1]]).T
        x = np.unwrap(x, period=360)
        if abs(x[-1] - x[0]) > 180:  # it goes round a pole
            x, y = np.append(x, [x[-1], x[0]]), np.append(y, [np.copysign(90, y.mean())] * 2)
        whole = shapely.make_valid(shapely.polygons(np.stack([x, y], axis=1)), method="structure")
        turns = range(int((x.min() + 180) // 360), int((x.max() + 180) // 360) + 1)
        moved = [shapely.transform(whole, lambda at, by=360 * turn: at - [by, 0]) for turn in turns]
        return shapely.union_all(
            shapely.intersection(moved, shapely.box(-180, -90, 180, 90), grid_size=_GRID), grid_size=_GRID
        )

    pieces = [
        shapely.difference(filled(one.exterior), shapely.union_all(list(map(filled, one.interiors))))
        for one in shapely.get_parts(shape)
    ]
    parts = shapely.get_parts(shapely.get_parts(shapely.union_all(pieces)))
    parts = parts[shapely.area(parts) > 0]
    return parts[0] if len(parts) == 1 else shapely.multipolygons(parts)
