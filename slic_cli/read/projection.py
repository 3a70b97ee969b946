"""Coordinate systems, through rasterio: how we call GDAL, and what its georeferencing means for a pixel's size."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import rasterio
import rasterio.warp
from rasterio.control import GroundControlPoint

from slic_cli.raster import Array
from slic_cli.read.placement import Placement, level_scale, usable_spacing
from slic_cli.units import symbol_of

_OPTIONS = {
    # Windows are read once, so a large block cache would only hold memory.
    "GDAL_CACHEMAX": 32 << 20,
    # Look for side-cars by name: listing a folder of 100,000 chips for each of them takes longer than reading it.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
    "VRT_NUM_THREADS": "1",
}
# WGS 84. Other ellipsoids differ by less than a part in a thousand.
_EARTH_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669438


def environment(**options: Any) -> Any:
    """The context for every call to rasterio."""
    return rasterio.Env(session=rasterio.session.DummySession(), **(_OPTIONS | options))


def placement_of(dataset: Any, full: Any) -> Placement:
    """`dataset` is the level that is read, of the pyramid whose full size is `full`."""
    scale, rpcs = level_scale(full.shape, dataset.shape), dataset.tags(ns="RPC") or None
    # GDAL scales the identity for a level, so only the full size shows that there is no transform.
    if full.transform.is_identity:
        points, points_crs = dataset.gcps
        gcps, crs = (
            tuple((one.row, one.col, one.x, one.y, one.z or 0.0) for one in points),
            points_crs if points else dataset.crs,
        )
        if not (gcps or rpcs):
            return Placement(scale=scale)
        return Placement(scale=scale, space="map", crs=crs.wkt if crs else None, gcps=gcps, rpcs=rpcs)
    a, b, _, d, e, f = dataset.transform[:6]
    spacing, crs = usable_spacing([math.hypot(b, e), math.hypot(a, d)]), dataset.crs.wkt if dataset.crs else None
    placed = Placement(
        spacing, scale=scale, space="map", matrix=np.reshape(dataset.transform[:], (3, 3)), crs=crs, rpcs=rpcs
    )
    if crs is None or spacing is None or (known := _unit_of(crs)) is None:
        return placed
    unit, factor, is_angular = known
    east = north = factor
    if is_angular:
        latitude = (f + d * dataset.width / 2 + e * dataset.height / 2) * factor
        east, north = (factor * metres for metres in _metres_in_a_radian(latitude))
    metres = usable_spacing([math.hypot(b * east, e * north), math.hypot(a * east, d * north)])
    return replace(placed, unit=unit, metres=metres, is_angular=is_angular)


def profile_of(placement: Placement) -> dict[str, Any]:
    """The keywords with which `rasterio.open` places a new file there."""
    profile: dict[str, Any] = {"crs": placement.crs, "rpcs": placement.rpcs}
    if placement.matrix is not None:
        profile["transform"] = rasterio.Affine(*placement.matrix[:2].ravel())
    elif placement.gcps:
        profile["gcps"] = [GroundControlPoint(*point, id=str(at + 1)) for at, point in enumerate(placement.gcps)]
        profile["crs"] = placement.crs or rasterio.CRS()
    return {name: value for name, value in profile.items() if value is not None}


@lru_cache(maxsize=128)
def _unit_of(wkt: str) -> tuple[str | None, float, bool] | None:
    """The unit's name, its size in metres or radians, and whether it is an angle."""
    crs = rasterio.CRS.from_wkt(wkt)
    name, factor = crs.units_factor
    return (
        None
        if name == "unknown"
        else (name.lower() if crs.is_geographic else symbol_of(name), factor, crs.is_geographic)
    )


def _metres_in_a_radian(latitude: float) -> tuple[float, float]:
    """Eastwards and northwards, at a latitude in radians."""
    flattening = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    east = _EARTH_RADIUS * math.cos(latitude) / math.sqrt(flattening)
    return east, _EARTH_RADIUS * (1 - _ECCENTRICITY_SQUARED) / flattening**1.5


@lru_cache(maxsize=128)
def same_crs(one: str | None, other: str | None) -> bool:
    """A file that names no system is taken to be in the other's."""
    return one is None or other is None or bool(rasterio.CRS.from_wkt(one) == rasterio.CRS.from_wkt(other))


def reproject(points: Array, crs: str | None, to: str | None) -> Array:
    """(2, n) x and y in another coordinate system, with NaN for a point that lies outside it."""
    if same_crs(crs, to) or not points.size:
        return points
    try:
        with environment():
            moved = np.array(rasterio.warp.transform(crs, to, points[0], points[1]))
    except Exception:  # GDAL raises one of several errors, for all points, if any is outside
        if points.shape[1] == 1:
            return np.full_like(points, np.nan)
        return np.hstack([reproject(half, crs, to) for half in np.array_split(points, 2, axis=1)])
    return np.where(np.isfinite(moved), moved, np.nan)
