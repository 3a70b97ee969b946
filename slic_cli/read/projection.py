"""How we call GDAL, through rasterio, and what its georeferencing means for the size of a pixel."""

import math
from functools import lru_cache
from typing import Any

import rasterio

from slic_cli.read.header import Georeference, Placement, level_scale, usable_spacing
from slic_cli.read.units import metres_in_a_radian, symbol_of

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


def environment(**options: Any) -> Any:
    """The context for every call to rasterio."""
    return rasterio.Env(session=rasterio.session.DummySession(), **(_OPTIONS | options))


def placement_of(dataset: Any, full: Any) -> Placement:
    """`dataset` is the level that is read, of the pyramid whose full size is `full`."""
    scale = level_scale(full.shape, dataset.shape)
    points, points_crs = dataset.gcps
    # GDAL scales the identity for a level, so only the full size shows that there is no transform.
    transform = None if full.transform.is_identity else tuple(dataset.transform)[:6]
    crs = dataset.crs if transform or not points else points_crs
    rpcs = dataset.tags(ns="RPC") or None
    if not (transform or points or rpcs):
        return Placement(scale=scale)
    gcps = () if transform else tuple((one.row, one.col, one.x, one.y, one.z or 0.0) for one in points)
    geo = Georeference(crs.wkt if crs else None, transform, gcps, rpcs)
    if transform is None:
        return Placement(scale=scale, geo=geo)
    a, b, _, d, e, f = transform
    spacing = usable_spacing([math.hypot(b, e), math.hypot(a, d)])
    if geo.crs is None or spacing is None or (known := _unit_of(geo.crs)) is None:
        return Placement(spacing=spacing, scale=scale, geo=geo)
    unit, factor, is_angle = known
    east = north = factor
    if is_angle:
        latitude = (f + d * dataset.width / 2 + e * dataset.height / 2) * factor
        east, north = (factor * metres for metres in metres_in_a_radian(latitude))
    metres = usable_spacing([math.hypot(b * east, e * north), math.hypot(a * east, d * north)])
    return Placement(spacing=spacing, unit=unit, metres=metres, scale=scale, geo=geo)


@lru_cache(maxsize=128)
def _unit_of(wkt: str) -> tuple[str | None, float, bool] | None:
    """The unit's name, its size in metres or radians, and whether it is an angle."""
    crs = rasterio.CRS.from_wkt(wkt)
    name, factor = crs.units_factor
    return None if name == "unknown" else (symbol_of(name), factor, crs.is_geographic)


@lru_cache(maxsize=128)
def same_crs(one: str | None, other: str | None) -> bool:
    """A file that names no system is taken to be in the other's."""
    return one is None or other is None or bool(rasterio.CRS.from_wkt(one) == rasterio.CRS.from_wkt(other))
