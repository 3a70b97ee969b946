"""Which DICOM files are slices of one volume. Only their headers can tell."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from slic_cli.errors import ImageError

_SERIES, _DESCRIPTION, _POSITION = "0020|000e", "0008|103e", "0020|0032"


class Slice(NamedTuple):
    """`depth` is the distance along the slice's normal, if the file says where it lies."""

    location: str
    series: str
    description: str
    depth: float | None


def simpleitk(needed_for: str) -> Any:
    try:
        import SimpleITK
    except ImportError:
        raise ImageError(f"{needed_for} files need the medical extra: pip install simpleitk") from None
    SimpleITK.ProcessObject.SetGlobalWarningDisplay(False)  # type: ignore[no-untyped-call]
    return SimpleITK


def is_dicom(location: str) -> bool:
    if not os.path.isfile(location):
        return False
    try:
        with open(location, "rb") as file:
            return file.read(132)[128:] == b"DICM"
    except OSError:
        return False


def read_slice(location: str) -> Slice | None:
    """None if the file holds no image, as an index or a report does."""
    reader = simpleitk("DICOM").ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    try:
        location.encode()  # SimpleITK aborts on a name that is not UTF-8
        reader.SetFileName(location)
        reader.ReadImageInformation()
    except (RuntimeError, UnicodeError):
        return None
    series, description, position = (
        reader.GetMetaData(key).strip() if reader.HasMetaDataKey(key) else ""
        for key in (_SERIES, _DESCRIPTION, _POSITION)
    )
    normal = reader.GetDirection()[2::3]
    depth = sum(a * b for a, b in zip(normal, reader.GetOrigin(), strict=True))
    return Slice(location, series, description, depth if position and reader.GetSize()[2] == 1 else None)


def hold_a_volume(locations: Iterable[str]) -> bool:
    """Whether any two files are slices of one series. Without the medical extra, each will fail by itself."""
    seen = set()
    try:
        for one in map(read_slice, locations):
            if one is not None and one.depth is not None:
                if one.series in seen:
                    return True
                seen.add(one.series)
    except ImageError:
        pass
    return False
