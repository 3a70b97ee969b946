"""NRRD and MetaImage, through SimpleITK. Arrays are (z, y, x)."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array, Raster
from slic_cli.read.file import File
from slic_cli.read.find.references import REFERRING_EXTENSIONS
from slic_cli.read.header import Header, Reader
from slic_cli.read.placement import affine, in_patient, is_identity
from slic_cli.read.request import Axes, Request

_UNIT = re.compile(rb'^(?:space )?units: *(?:"" *)*"([^"]+)"', re.MULTILINE)


def open_image(file: File, request: Request) -> Reader:
    is_nrrd = file.head.startswith(b"NRRD")
    itk = _simpleitk()
    reader = itk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    reader.SetFileName(_usable_path(file, ".nrrd" if is_nrrd else ".mha"))
    with _plain_errors():
        reader.ReadImageInformation()
    size, spacing, bands = reader.GetSize(), reader.GetSpacing(), reader.GetNumberOfComponents()
    dtype = itk.GetArrayViewFromImage(itk.Image(1, 1, reader.GetPixelID())).dtype
    letters, shape = "TZYX"[-len(size) :], (*size[::-1], bands)
    axes = Axes(letters + "S", shape, request)

    @cache
    def decoded() -> Array:
        with _plain_errors():
            return np.asarray(itk.GetArrayFromImage(reader.Execute())).reshape(shape)

    sizes = axes.of([np.nan if letter == "T" else size for letter, size in zip(letters, spacing[::-1], strict=True)])
    steps = np.reshape(reader.GetDirection(), (len(size), -1)) * spacing
    matrix = affine(steps[:3, :3], reader.GetOrigin()[:3])  # a fourth axis is time
    unit = found[1].decode(errors="replace") if (found := _UNIT.search(file.head)) else "mm"
    header = Header(
        axes.shape,
        bands,
        dtype,
        is_rgb=bands == 3 and dtype == np.uint8,
        frames=axes.frames,
        stored_pixels=axes.stored_pixels,
        placement=in_patient(sizes, unit, matrix, is_placed=not is_identity(matrix), labels_as=".nrrd"),
    )
    return header, lambda box: Raster(axes.read(lambda stored: decoded()[stored], box))


def _simpleitk() -> Any:
    try:
        import SimpleITK
    except ImportError:
        raise ImageError("NRRD and MetaImage files need the medical extra: pip install simpleitk") from None
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)  # type: ignore[no-untyped-call]
    return SimpleITK


@contextmanager
def _plain_errors() -> Iterator[None]:
    """ITK's messages begin with the paths of its own source files."""
    try:
        yield
    except RuntimeError as error:
        raise RuntimeError(re.split(r"ERROR: (?:\w+\(\w+\): )?", str(error))[-1]) from error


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
