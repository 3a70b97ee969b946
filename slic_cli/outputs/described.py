"""Feature columns in the file's own terms: the names of its bands, and its coordinates and units."""

import math
import re

import numpy as np

from slic_cli.band_names import column_names
from slic_cli.options import Writing
from slic_cli.raster import Array
from slic_cli.read.header import Header
from slic_cli.read.placement import Placement, apply_matrix
from slic_cli.regions.columns import AXIS_NAMES, Columns
from slic_cli.write.shapes import on_map

_OF_A_BAND = re.compile(r"(mean|std|min|max|median|texture)_(\d+)")


def described(header: Header, writing: Writing, columns: Columns) -> Columns:
    if "real_area" in columns:
        place = _place(columns, header.placement)
        columns = {name: values for name, values in columns.items() if name not in place} | place
    if not (writing.named_columns and header.band_names):
        return columns
    words = dict(enumerate(column_names(header.band_names, AXIS_NAMES), 1))
    return {
        f"{found[1]}_{words.get(int(found[2]), found[2])}" if (found := _OF_A_BAND.fullmatch(name)) else name: values
        for name, values in columns.items()
    }


def _place(columns: Columns, placement: Placement) -> Columns:
    centres = np.array([columns[name] for name in AXIS_NAMES[::-1] if name in columns])
    size: float | Array = math.prod(placement.spacing or ()) if placement.unit else 1.0
    if placement.is_georeferenced:
        points = on_map(placement, False, centres.T + 0.5).T
        size = _square_metres(placement, points)
    elif placement.matrix is not None and (len(centres) == 3 or placement.labels_as != ".ome.zarr"):
        planes = np.zeros((len(placement.matrix) - 1 - len(centres), centres.shape[1]))  # of a single slice
        points = apply_matrix(placement.matrix, np.concatenate([centres, planes]))
        points[:2] *= 1 if placement.nifti is None else -1  # NIfTI's axes point to the right and the front
    elif len(centres) == 3 and placement.unit:
        points = centres * np.array(placement.spacing)[::-1, None]
    else:
        points = (centres + 0.5) * np.array(placement.scale or [1.0] * len(centres))[::-1, None]
    if placement.unit and not placement.has_depth:
        points[2], size = np.nan, np.nan
    return dict(zip("xyz", points, strict=False)) | {"real_area": columns["area"] * size}


def _square_metres(placement: Placement, points: Array) -> float | Array:
    """Of a pixel at each point. In degrees or Mercator, that changes across a scene."""
    if not placement.is_distorted:
        return math.prod(placement.metres or [math.nan])
    from slic_cli.read import projection

    assert placement.matrix is not None
    assert placement.crs is not None
    on_ground = projection.to_ground(placement.crs, *points) @ placement.matrix[:2, :2]
    return np.asarray(np.abs(np.linalg.det(on_ground)))
