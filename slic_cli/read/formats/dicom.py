"""DICOM, through pydicom: one file or a series of slices. The values are those after its rescaling."""

import os
from collections import defaultdict
from typing import Any

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import DamagedError, ImageError
from slic_cli.raster import Array, Raster
from slic_cli.read.file import File
from slic_cli.read.find.dicom_series import is_slice, read_dataset
from slic_cli.read.find.inputs import opened
from slic_cli.read.formats import VIPS
from slic_cli.read.formats.dicom_planes import Plane, arrange, placement_of
from slic_cli.read.guard import explained, quiet
from slic_cli.read.header import Header, Reader
from slic_cli.read.request import Axes, Request

_COLORS = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT", "PALETTE COLOR")
_MOST_FRAMES = 1_000_000


def open_image(file: File, request: Request) -> Reader:
    with quiet():  # pydicom warns of every value that bends the standard
        if file.input.kind == "series":
            planes = _planes_of_series(file.input.parts, request)
        else:
            planes = _planes_of_file(file.input.location, read_dataset(file.seekable()))
            request.pick_series([""], [(len(planes),)], [0])
        return _reader(planes, request, is_series=file.input.kind == "series")


def _planes_of_file(location: str, header: Any) -> list[Plane]:
    if not (header.get("Rows") and header.get("Columns")):
        raise ImageError("it is DICOM with no readable image: a report, an index, or a file cut short")
    if "TotalPixelMatrixColumns" in header:
        raise ImageError(f"it is a DICOM slide, which slic does not read: {VIPS}")
    if "MOSAIC" in (header.get("ImageType") or ()):
        raise ImageError("it is a Siemens mosaic of slices, which slic does not read: convert it with dcm2niix")
    if (model := header.get("PhotometricInterpretation")) not in ("MONOCHROME1", "MONOCHROME2", *_COLORS):
        raise ImageError(f"it is DICOM with the colour model {model}, which slic does not read: export it as TIFF")
    if not 0 < (count := int(header.get("NumberOfFrames") or 1)) <= _MOST_FRAMES:
        raise DamagedError(f"its header claims {count:,} frames")
    return [Plane(location, header, frame) for frame in range(count)]


def _planes_of_series(locations: tuple[str, ...], request: Request) -> list[Plane]:
    groups: dict[str, list[tuple[str, Any]]] = defaultdict(list)
    for location in locations:
        with explained(f"its slice {os.path.basename(location)}: "), opened(location) as file:
            header = read_dataset(file, stop_before_pixels=True)
            kind = header.file_meta.get("MediaStorageSOPClassUID") or header.get("SOPClassUID")
            if "Rows" in header:
                groups[str(header.get("SeriesInstanceUID"))].append((location, header))
            elif not kind or "Image" in kind.name:  # else it is a report or an index
                raise DamagedError("it cannot be read; copy it again")
    if not (series := list(groups.values())):
        raise ImageError("none of its DICOM files holds an image")
    # A scout view or a screenshot is no main image.
    main = [at for at, group in enumerate(series) if len(group) > 1 and is_slice(group[0][1])] or [0]
    names = [str(group[0][1].get("SeriesDescription") or "") for group in series]
    chosen = series[request.pick_series(names, [(len(group),) for group in series], main)]
    return [plane for location, header in chosen for plane in _planes_of_file(location, header)]


def _reader(unsorted: list[Plane], request: Request, *, is_series: bool) -> Reader:
    kinds = {(one.get("Rows"), one.get("Columns"), one.get("PhotometricInterpretation")) for one in unsorted}
    if len(kinds) > 1 or np.ptp([one.spacing or (1, 1) for one in unsorted], axis=0).max() > 1e-3:
        raise ImageError("its slices differ in size or colour, so they are no volume: give them as separate files")
    ((rows, columns, model),) = kinds
    planes, letter, step = arrange(unsorted)
    bands, dtype = 3 if model in _COLORS else 1, np.result_type(*set(map(_dtype, planes)))
    axes = Axes(letter + "YXS", (len(planes), rows, columns, bands), request)
    has_padding = bands == 1 and request.nodata is None and planes[0].get("PixelPaddingValue") is not None

    def read(window: Box) -> Raster:
        chosen = planes[window[0] if len(window) == 3 else slice(1)]
        values = np.empty((len(chosen), rows, columns, bands), dtype)
        valid = np.empty((len(chosen), rows, columns), bool) if has_padding else None
        for at, plane in enumerate(chosen):
            with explained(f"its slice {os.path.basename(plane.location)}: " * is_series), quiet():
                stored = _decode(plane, is_series=is_series)
                values[at] = _rescaled(stored, plane).reshape(rows, columns, bands)
                if valid is not None:
                    valid[at] = ~_is_padding(stored, plane)
        box = (slice(None) if len(window) == 3 else 0, *window[-2:])
        return Raster(values[box], None if valid is None else valid[box])

    header = Header(
        axes.shape,
        bands,
        dtype,
        is_rgb=bands == 3,
        frames=axes.frames,
        stored_pixels=axes.stored_pixels,
        may_have_gaps=has_padding,
        placement=placement_of(planes[0], step, len(axes.shape)),
        is_inverted=model == "MONOCHROME1",
    )
    return header, read


def _decode(plane: Plane, *, is_series: bool) -> Array:
    from pydicom import uid
    from pydicom.pixels.utils import pixel_array

    from slic_cli.read.formats.dicom_codecs import plugin_for

    dataset = plane.header
    if is_series:
        with opened(plane.location) as file:
            dataset = read_dataset(file)
    syntax = dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    return np.asarray(pixel_array(dataset, index=plane.frame, decoding_plugin=plugin_for(syntax)))


def _slope_and_intercept(plane: Plane) -> tuple[float, float]:
    slope = plane.get("RescaleSlope") or plane.get("DoseGridScaling") or 1
    return float(slope), float(plane.get("RescaleIntercept", 0))


def _rescaled(stored: Array, plane: Plane) -> Array:
    from pydicom.pixels import processing

    if plane.get("PhotometricInterpretation") == "PALETTE COLOR":
        return np.asarray(processing.apply_color_lut(stored, plane.header))[..., :3]
    if plane.header.get("ModalityLUTSequence"):
        return np.asarray(processing.apply_modality_lut(stored, plane.header))
    slope, intercept = _slope_and_intercept(plane)
    return stored if (slope, intercept) == (1, 0) else stored * np.float64(slope) + intercept


def _dtype(plane: Plane) -> np.dtype[Any]:
    """The smallest type that holds whatever `_rescaled` may give."""
    if plane.get("PhotometricInterpretation") == "PALETTE COLOR":
        return _rescaled(np.zeros((1, 1), np.uint16), plane).dtype
    if plane.header.get("ModalityLUTSequence"):
        return np.dtype(np.uint16)
    slope, intercept = _slope_and_intercept(plane)
    if (bits := plane.get("BitsStored")) is None or not (slope.is_integer() and intercept.is_integer()):
        return np.dtype(np.float64)
    lowest = -(1 << bits - 1) if plane.get("PixelRepresentation") else 0
    low, high = sorted(int(slope) * end + int(intercept) for end in (lowest, lowest + (1 << bits) - 1))
    return np.min_scalar_type(min(low, -high - 1) if low < 0 else high)


def _is_padding(stored: Array, plane: Plane) -> Array:
    """Where a scanner filled the corners round its field of view."""
    if (value := plane.get("PixelPaddingValue")) is None:
        return np.zeros(stored.shape, bool)
    # Files often give a negative value as unsigned.
    ends = np.array([value, plane.get("PixelPaddingRangeLimit", value)]).astype(
        "i2" if stored.dtype.kind == "i" else "u2"
    )
    return np.asarray((ends.min() <= stored) & (stored <= ends.max()))
