"""Coordinate systems, through rasterio: how we call GDAL, and what its georeferencing means for a pixel's size."""

import json
import math
import re
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import rasterio
import rasterio.warp
from rasterio.control import GroundControlPoint

from slic_cli.errors import ImageError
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
_ELLIPSOID = re.compile(r'(?:SPHEROID|ELLIPSOID)\["[^"]*", *([^,]+), *([^,\]]+)')
# A map's units count as lengths on the ground while they are this near, as in any national grid or UTM zone.
_TRUE_TO_SCALE = 0.01
LONGITUDE_LATITUDE = "EPSG:4326"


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
    a, b, _, d, e = dataset.transform[:5]
    spacing, crs = usable_spacing([math.hypot(b, e), math.hypot(a, d)]), dataset.crs.wkt if dataset.crs else None
    placed = Placement(
        spacing, scale=scale, space="map", matrix=np.reshape(dataset.transform[:], (3, 3)), crs=crs, rpcs=rpcs
    )
    if crs is None or spacing is None or (known := _unit_of(crs)) is None:
        return placed
    unit, factor, is_angular = known
    steps, centre = np.array([[b, a], [e, d]]), dataset.xy(dataset.height / 2, dataset.width / 2, offset="ul")
    # Chips come in thousands, and most lie where a look at the nearest round place settles it.
    if not is_angular and _is_true_to_scale(crs, *(round(at * factor, -4) / factor for at in centre)):
        return replace(placed, unit=unit, metres=usable_spacing([size * factor for size in spacing]))
    on_ground = to_ground(crs, *centre) @ steps
    lengths = np.linalg.norm(on_ground, axis=0)
    lengths *= math.sqrt(abs(np.linalg.det(on_ground)) / lengths.prod())  # so that a sheared pixel keeps its area
    return replace(placed, unit=unit, metres=usable_spacing(lengths.tolist()), is_distorted=True)


@lru_cache(maxsize=1024)
def _is_true_to_scale(crs: str, x: float, y: float) -> bool:
    scales = np.linalg.svd(to_ground(crs, x, y), compute_uv=False) / _parsed(crs).units_factor[1]
    return bool(np.abs(scales - 1).max() < _TRUE_TO_SCALE)


def to_ground(crs: str, x: Array | float, y: Array | float) -> Array:
    """For each place, a matrix from small steps in a system's units to metres on its own planet."""
    system = _parsed(crs)
    factor, ellipsoid = system.units_factor[1], _ELLIPSOID.search(crs)
    nominal = np.broadcast_to(np.eye(2) * factor, (*np.shape(x), 2, 2))
    if ellipsoid is None or not (system.is_geographic or system.is_projected) or not np.size(x):
        return nominal
    step = 1e-6 / factor if system.is_geographic else 10 / factor
    angles = np.array([np.add.outer(x, [0, step, 0]), np.add.outer(y, [0, 0, step])])
    if system.is_projected:
        angles = reproject(angles.reshape(2, -1), crs, base := _geographic_base(crs)).reshape(angles.shape)
        factor = _parsed(base).units_factor[1]
    (longitude, latitude), radius, inverse_flattening = angles * factor, float(ellipsoid[1]), float(ellipsoid[2])
    flattening = 1 / inverse_flattening if inverse_flattening else 0
    squared_eccentricity = flattening * (2 - flattening)
    # In three dimensions, where neither a pole nor the antimeridian is special.
    normal = radius / np.sqrt(1 - squared_eccentricity * np.sin(latitude) ** 2)
    across, up = normal * np.cos(latitude), normal * (1 - squared_eccentricity) * np.sin(latitude)
    points = np.stack([across * np.cos(longitude), across * np.sin(longitude), up], axis=-2)
    moves = (points[..., 1:] - points[..., :1]) / step
    is_known = np.isfinite(moves).all(axis=(-2, -1), keepdims=True)
    return np.where(is_known, np.linalg.qr(np.where(is_known, moves, 0), "r"), nominal)


@lru_cache(maxsize=128)
def _geographic_base(crs: str) -> str:
    described = _parsed(crs).to_dict(projjson=True)
    while "Geographic" not in described.get("type", "Geographic") and "Geodetic" not in described["type"]:
        described = described.get("base_crs") or described.get("source_crs") or described["components"][0]
    return str(
        rasterio.CRS.from_user_input(json.dumps({"type": "GeographicCRS", **described})).to_wkt(version="WKT2_2019")
    )


@lru_cache(maxsize=128)
def _parsed(crs: str) -> Any:
    with environment():
        return rasterio.CRS.from_user_input(crs)


def is_geographic(crs: str | None) -> bool:
    return bool(crs and _parsed(crs).is_geographic)


@lru_cache(maxsize=128)
def full_turn(crs: str | None) -> float:
    """After how many of its units x repeats: 360 for degrees, the map's width for a cylinder, or else infinity."""
    if crs and is_geographic(crs):
        return float(round(2 * math.pi / _parsed(crs).units_factor[1], 9))
    if not (crs and _parsed(crs).is_projected and can_convert(base := _geographic_base(crs), crs)):
        return math.inf
    # On a cylinder such as Mercator's, all steps east are alike, except the one across the map's edge.
    angles = np.reshape(np.meshgrid([0.01, 0.06, 0.11, 0.16], [0.02, 0.1]), (2, -1)) * full_turn(base)
    steps = np.abs(np.diff(reproject(angles, base, crs)[0].reshape(2, -1)))
    step = float(np.median(steps))
    return 20 * step if np.isclose(steps, step, rtol=1e-9).sum() >= 4 else math.inf


@lru_cache(maxsize=128)
def can_convert(crs: str, to: str) -> bool:
    """It cannot be done for a site's own grid, or between planets."""
    try:
        with environment():
            rasterio.warp.transform(crs, to, [0], [0])
    except Exception as error:  # a point outside the system has another type of error
        return type(error).__name__ not in ("CPLE_NotSupportedError", "CRSError")
    return True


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
    crs = _parsed(wkt)
    name, factor = crs.units_factor
    return (
        None
        if name == "unknown"
        else (name.lower() if crs.is_geographic else symbol_of(name), factor, crs.is_geographic)
    )


@lru_cache(maxsize=128)
def same_crs(one: str | None, other: str | None) -> bool:
    """A file that names no system is taken to be in the other's."""
    return one is None or other is None or bool(_parsed(one) == _parsed(other))


def reproject(points: Array, crs: str | None, to: str | None) -> Array:
    """(2, n) x and y in another coordinate system, with NaN for a point that lies outside it."""
    if same_crs(crs, to) or not points.size:
        return points
    if not can_convert(crs, to):
        raise ImageError(
            "its coordinate system cannot be converted to the image's: check both, with gdalinfo and ogrinfo"
        )
    if not (is_known := np.isfinite(points).all(axis=0)).all():
        moved = np.full(points.shape, np.nan)
        moved[:, is_known] = reproject(points[:, is_known], crs, to)
        return moved
    try:
        with environment():
            moved = np.array(rasterio.warp.transform(crs, to, points[0], points[1]))
    except Exception:  # GDAL raises one of several errors, for all points, if any is outside
        if points.shape[1] == 1:
            return np.full_like(points, np.nan)
        return np.hstack([reproject(half, crs, to) for half in np.array_split(points, 2, axis=1)])
    return np.where(np.isfinite(moved), moved, np.nan)
