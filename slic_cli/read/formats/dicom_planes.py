"""The planes of DICOM files: what each says about itself, their order, and where they lie in the patient."""

from typing import Any

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.read.placement import Placement, affine, in_patient, usable_spacing

_SPACINGS = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "ImagePlanePixelSpacing")
_CENTIMETRES, _SLICE_VECTOR = 3, 0x00540080
_GAP_TOLERANCE = 0.1
_CONVERT = "convert it with dcm2niix"


class Plane:
    """One frame of a file. In an enhanced file, its own tags come before the shared ones and the file's."""

    def __init__(self, location: str, header: Any, frame: int) -> None:
        self.location, self.header, self.frame = location, header, frame
        groups = [
            *header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1],
            *header.get("SharedFunctionalGroupsSequence", []),
        ]
        items = (one.value[0] for group in groups for one in group if one.VR == "SQ" and one.value and one.keyword)
        self._sources = [*items, header]

    def get(self, keyword: str, default: Any = None) -> Any:
        values = (source.get(keyword) for source in self._sources)
        return next((value for value in values if value is not None and value != ""), default)

    @property
    def directions(self) -> Array:
        """Of its columns, its rows and its normal."""
        across, down = np.array(self.get("ImageOrientationPatient", [1, 0, 0, 0, 1, 0]), float).reshape(2, 3)
        return np.stack([across, down, np.cross(across, down)])

    @property
    def position(self) -> Array | None:
        if (corner := self.get("ImagePositionPatient")) is None:
            return None
        offsets = np.atleast_1d(self.get("GridFrameOffsetVector", 0))  # a radiotherapy dose
        shift = float(offsets[self.frame] - offsets[0]) * self.directions[2] if len(offsets) > 1 else 0
        return np.asarray(np.array(corner, float) + shift)

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """In millimetres, between rows and between columns."""
        regions = {
            (10 * abs(one.PhysicalDeltaY), 10 * abs(one.PhysicalDeltaX))
            for one in self.get("SequenceOfUltrasoundRegions", [])
            if one.get("PhysicalUnitsXDirection") == one.get("PhysicalUnitsYDirection") == _CENTIMETRES
        }
        stated = [*filter(None, map(self.get, _SPACINGS)), *(regions if len(regions) == 1 else ())]
        return next(filter(None, (usable_spacing(np.resize(np.array(one, float), 2).tolist()) for one in stated)), None)


def arrange(planes: list[Plane]) -> tuple[list[Plane], str, Array | None]:
    """The planes in order, the letter of their axis, and the step from one to the next if they lie in a row."""
    first, positions = planes[0], [one.position for one in planes]
    placed = np.array([one for one in positions if one is not None])
    is_one_file = first.location == planes[-1].location
    if len(planes) == 1 or len(placed) < len(planes) or (is_one_file and not np.ptp(placed, axis=0).any()):
        return planes, "Z" if first.get("FrameIncrementPointer") == _SLICE_VECTOR else "I", None
    if np.ptp([one.directions for one in planes], axis=0).max() > 1e-3:
        raise ImageError(f"its slices are not parallel, so they are no volume: give them one by one, or {_CONVERT}")
    order = np.argsort(placed @ first.directions[2], kind="stable")
    steps = np.diff(placed[order], axis=0)
    gaps = steps @ first.directions[2]
    if gaps.min() <= 0 or np.ptp(steps, axis=0).max() > _GAP_TOLERANCE * np.median(gaps):
        raise ImageError(
            f"its slices are from {gaps.min():g} to {gaps.max():g} mm apart, so some are missing, repeated or out of "
            f"line: complete the series, or {_CONVERT}"
        )
    return [planes[at] for at in order], "Z", steps.mean(axis=0)


def placement_of(first: Plane, step: Array | None, axes: int) -> Placement:
    """With a tilted gantry the `step` is not along the normal, and the matrix is sheared."""
    (across, down, normal), position, spacing = first.directions, first.position, first.spacing
    height, width = spacing or (1.0, 1.0)
    deep = abs(float(first.get("SpacingBetweenSlices") or np.nan)) if step is None else float(step @ normal)
    step = normal * np.nan_to_num(deep, nan=width if axes == 3 else 1) if step is None else step
    origin = [0.0] * 3 if position is None else position.tolist()
    matrix = affine(np.stack([across * width, down * height, step], axis=1), origin)
    is_placed = position is not None and spacing is not None and not (axes == 3 and np.isnan(deep))
    sizes = (deep if spacing else 1.0, height, width)[-axes:]
    return in_patient(sizes, "mm" if spacing else None, matrix, is_placed=is_placed, labels_as=".nrrd")
