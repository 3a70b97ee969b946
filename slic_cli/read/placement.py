"""Where an image lies, and how large its pixels are: one answer for scenes, slides, scans and Zarr."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from slic_cli.raster import Array
from slic_cli.settings import LARGEST
from slic_cli.units import METRES, symbol_of

Sizes: TypeAlias = tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Placement:
    """Sizes are in array order, and at the level of a pyramid that is read.

    How large:
      spacing       the size of a pixel, in `unit`; without a unit only its proportions count
      metres        the same in metres, if the unit is a real one; of a scene, on the ground at its centre
      is_distorted  whether the unit is no length on the ground, as in degrees or Mercator's metres
      has_depth     false for a volume whose file does not say how far apart its planes are; they count as cubes
      scale         full-size pixels for each pixel read; None at full size
    Where:
      space         a map, a patient (x left, y back, z up) or a microscope's stage; None if the file does not say
      matrix        affine, from (column, row[, plane], 1) to (x, y[, z], 1) in that space. As in the files, whole
                    numbers are pixel corners on a map, and pixel centres elsewhere.
      crs           a map's coordinate system, as WKT
      gcps, rpcs    what places a map that has no matrix: control points, each (row, column, x, y, z), or rational
                    polynomial coefficients as GDAL's metadata
    How outputs keep it:
      labels_as     the extension of the type of file that holds all this; None if any will do
      tiff_dialect  the metadata with which a TIFF says its spacing; None if a flat one need not
      nifti         nibabel's header
    """

    spacing: Sizes | None = None
    unit: str | None = None
    metres: Sizes | None = None
    is_distorted: bool = False
    has_depth: bool = True
    scale: Sizes | None = None
    space: Literal["map", "patient", "stage"] | None = None
    matrix: Array | None = None
    crs: str | None = None
    gcps: tuple[Sizes, ...] = ()
    rpcs: dict[str, str] | None = None
    labels_as: str | None = None
    tiff_dialect: Literal["ome", "imagej"] | None = None
    nifti: Any = None

    @property
    def is_georeferenced(self) -> bool:
        return self.space == "map"

    @property
    def has_map_grid(self) -> bool:
        return self.space == "map" and self.matrix is not None

    @property
    def pixel_shape(self) -> Sizes | None:
        """The spacing that makes superpixels round. A degree east is shorter than a degree north."""
        return self.metres if self.is_distorted else self.spacing

    def transposed(self) -> "Placement":
        """For the image with its rows as columns."""
        sizes = {name: getattr(self, name) for name in ("spacing", "metres", "scale")}
        swapped: dict[str, Any] = {name: (*one[:-2], one[-1], one[-2]) for name, one in sizes.items() if one}
        return replace(self, **swapped)


NOWHERE = Placement()


def measured(sizes: Sequence[float], unit: str | None, **more: Any) -> Placement:
    """The placement of an image whose pixels have these sizes. The first of three may be NaN."""
    if len(sizes) == 3 and math.isnan(sizes[0]) and not math.isnan(sizes[2]):
        return replace(measured((sizes[2], *sizes[1:]), unit, **more), metres=None, has_depth=False)
    if (spacing := usable_spacing(sizes)) is None:
        return Placement(**more)
    factor = METRES.get((unit := symbol_of(unit)) or "")
    return Placement(spacing, unit, None if factor is None else tuple(size * factor for size in spacing), **more)


def in_patient(sizes: Sequence[float], unit: str | None, matrix: Array, *, is_placed: bool, **more: Any) -> Placement:
    return measured(sizes, unit, space="patient" if is_placed else None, matrix=matrix, tiff_dialect="imagej", **more)


def is_identity(matrix: Array) -> bool:
    """Which says nothing: it is what scripts write for an array in its image's own order."""
    return np.array_equal(matrix, np.eye(len(matrix)))


def usable_spacing(sizes: Sequence[float]) -> Sizes | None:
    """Pixel sizes from a header, unless they are missing or nonsense."""
    return tuple(map(float, sizes)) if all(0 < size <= LARGEST * min(sizes) < math.inf for size in sizes) else None


def level_scale(full: Sequence[int], shape: Sequence[int]) -> Sizes | None:
    """Full-size pixels for each pixel of a pyramid's level."""
    return None if tuple(full) == tuple(shape) else tuple(a / b for a, b in zip(full, shape, strict=True))


def affine(steps: Array, origin: Sequence[float]) -> Array:
    """A matrix whose columns are the `steps` from one column, row and plane to the next."""
    matrix = np.eye(len(origin) + 1)
    matrix[:-1, :-1], matrix[:-1, -1] = steps, origin
    return matrix


def apply_matrix(matrix: Array, points: Array) -> Array:
    """For (axes, n) points."""
    return np.asarray(matrix[:-1, :-1] @ points + matrix[:-1, -1:])
