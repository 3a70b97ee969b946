"""DICOM, NRRD and MetaImage, through SimpleITK. Arrays are (z, y, x), with DICOM's rescaling applied."""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array, Raster
from slic_cli.read.file import File
from slic_cli.read.find.dicom_series import Slice, read_slice, simpleitk
from slic_cli.read.find.references import REFERRING_EXTENSIONS
from slic_cli.read.header import Header, Reader
from slic_cli.read.placement import affine, in_patient
from slic_cli.read.request import Axes, Request

# For each container: its name, ITK's reader, and the extension that the reader expects.
_KINDS: dict[str, tuple[str, str, str]] = {
    "dicom": ("DICOM", "GDCMImageIO", ".dcm"),
    "nrrd": ("NRRD", "NrrdImageIO", ".nrrd"),
    "metaimage": ("MetaImage", "MetaImageIO", ".mha"),
}
# Pixel spacing, imager pixel spacing, nominal scanned pixel spacing.
_SPACING_TAGS = ("0028|0030", "0018|1164", "0018|2010")
_PHOTOMETRIC, _MODALITY = "0028|0004", "0008|0060"
_SLICE_GAP_TOLERANCE = 0.1


def open_image(file: File, request: Request) -> Reader:
    with _plain_errors():
        return _open_series(file, request) if file.input.kind == "series" else _open_file(file, request)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """ITK's messages begin with the paths of its own source files."""
    try:
        yield
    except RuntimeError as error:
        raise RuntimeError(re.split(r"ERROR: (?:\w+\(\w+\): )?", str(error))[-1]) from error


def _open_file(file: File, request: Request) -> Reader:
    container = "dicom" if file.head[128:132] == b"DICM" else "metaimage"
    container = "nrrd" if file.head.startswith(b"NRRD") else container
    name, _, extension = _KINDS[container]
    simpleitk(name)
    described = _described(_usable_path(file, extension), container)
    request.pick_series([""], [described.GetSize()[::-1]], [0])
    unit = _unit(described, container, file.head)
    return _reader([described], described.GetSize(), described.GetSpacing(), container, unit, request)


def _usable_path(file: File, extension: str) -> str:
    """SimpleITK reads only from a path, and only from one that is UTF-8. Anything else is copied."""
    image = file.input
    if image.member is None and image.location.isprintable():
        return image.location
    if image.extension in REFERRING_EXTENSIONS:
        raise ImageError("a header with its data in another file is only read from a folder: unpack or rename it")
    path = os.path.join(file.closing.enter_context(tempfile.TemporaryDirectory()), "image" + extension)
    with open(path, "wb") as copy:
        shutil.copyfileobj(file.seekable(), copy)
    return path


def _described(path: str, container: str) -> Any:
    reader = simpleitk(_KINDS[container][0]).ImageFileReader()
    reader.SetImageIO(_KINDS[container][1])
    reader.SetFileName(path)
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        if container != "dicom":
            raise
        raise ImageError("it is DICOM with no readable image: a report, an index, or a file cut short") from error
    return reader


def _unit(described: Any, container: str, head: bytes) -> str | None:
    if container == "dicom":
        stated = any(map(described.HasMetaDataKey, _SPACING_TAGS)) or set(described.GetSpacing()[:2]) != {1}
        return "mm" if stated else None
    found = re.search(rb'^(?:space )?units: *(?:"" *)*"([^"]+)"', head, re.MULTILINE)
    return found[1].decode(errors="replace") if found else "mm"


def _open_series(file: File, request: Request) -> Reader:
    groups: dict[str, list[Slice]] = defaultdict(list)
    for location in file.input.parts:
        if (one := read_slice(location)) is not None:
            groups[one.series].append(one)
        elif b"\xe0\x7f\x10\x00" in _contents(location):  # the tag of pixel data
            raise ImageError(f"its slice {os.path.basename(location)} cannot be read; copy it again")
    if not groups:
        raise ImageError("none of its DICOM files holds an image")
    series = list(groups.values())
    # A scout view or a screenshot is no main image.
    main = [at for at, group in enumerate(series) if len(group) > 1 and group[0].depth is not None] or [0]
    chosen = request.pick_series([one[0].description for one in series], [(len(one),) for one in series], main)
    slices = sorted(series[chosen], key=lambda one: one.depth or 0)
    first = _described(slices[0].location, "dicom")
    spacing, size = first.GetSpacing(), first.GetSize()
    if len(slices) > 1:
        gaps = np.diff([one.depth or 0 for one in slices])
        if gaps.min() <= 0 or np.ptp(gaps) > _SLICE_GAP_TOLERANCE * np.median(gaps):
            raise ImageError(
                f"its slices are from {gaps.min():g} to {gaps.max():g} mm apart, so some are missing or repeated: "
                "complete the series, or convert it with dcm2niix"
            )
        spacing, size = (*spacing[:2], float(gaps.mean())), (*size[:2], len(slices))
    # Slices may each have their own rescaling, and so their own type.
    described = [_described(one.location, "dicom") for one in slices]
    if len({one.GetSize() for one in described}) > 1:
        raise ImageError("its slices differ in size, so they are no volume: give them as separate files")
    return _reader(described, size, spacing, "dicom", "mm", request)


def _contents(location: str) -> bytes:
    with open(location, "rb") as file:
        return file.read()


def _reader(
    files: list[Any],
    size: tuple[int, ...],
    spacing: tuple[float, ...],
    container: str,
    unit: str | None,
    request: Request,
) -> Reader:
    """`files` are SimpleITK's readers, each with its header read, in the order of the slices."""
    itk, first = simpleitk(_KINDS[container][0]), files[0]
    bands = first.GetNumberOfComponents()
    dtype = np.result_type(*(itk.GetArrayViewFromImage(itk.Image(1, 1, kind)).dtype for kind in _pixel_types(files)))
    letters = "TZYX"[-len(size) :]
    # The frames of an ultrasound or an angiogram follow each other in time.
    if len(files) == 1 and _tag(first, _MODALITY) in ("US", "XA", "RF", "ES"):
        letters = "TYX"
    shape = (*size[::-1], bands)
    axes = Axes(letters + "S", shape, request)

    @cache
    def decoded() -> Array:
        with _plain_errors():
            parts = [itk.GetArrayFromImage(one.Execute()) for one in files]
        return np.asarray(parts[0] if len(parts) == 1 else np.concatenate(parts), dtype).reshape(shape)

    sizes = [spacing[0] if letter == "T" else size for letter, size in zip(letters, spacing[::-1], strict=True)]
    steps = np.reshape(first.GetDirection(), (len(size), -1)) * spacing
    matrix = affine(steps[:3, :3], first.GetOrigin()[:3])  # a fourth axis is time
    is_color = _tag(first, _PHOTOMETRIC).startswith(("RGB", "YBR", "PALETTE")) or (
        container != "dicom" and dtype == np.uint8
    )
    header = Header(
        axes.shape,
        bands,
        dtype,
        is_rgb=bands == 3 and is_color,
        frames=axes.frames,
        stored_pixels=axes.stored_pixels,
        placement=in_patient(axes.of(sizes), unit, matrix, matrix, labels_as=".nrrd"),
    )
    return header, lambda box: Raster(axes.read(lambda stored: decoded()[stored], box))


def _pixel_types(files: list[Any]) -> set[int]:
    return {one.GetPixelID() for one in files}


def _tag(described: Any, key: str) -> str:
    return str(described.GetMetaData(key)).strip() if described.HasMetaDataKey(key) else ""
