"""Which DICOM files are slices of one volume. Only their headers can tell."""

import io
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, BinaryIO

from slic_cli.errors import ImageError
from slic_cli.read.find.inputs import opened
from slic_cli.read.guard import explained, quiet

_HEADER_BYTES = 1 << 14


def read_dataset(file: BinaryIO, **options: Any) -> Any:
    try:
        import pydicom
    except ImportError:
        raise ImageError("DICOM files need the medical extra: pip install pydicom") from None
    # pydicom expects a name of a buffered file, which the member of an archive lacks.
    return pydicom.dcmread(file if hasattr(file, "name") else io.BytesIO(file.read()), force=True, **options)


def is_dicom(location: str) -> bool:
    with suppress(ImageError), explained(), opened(location) as file:
        return file.read(132)[128:] == b"DICM"
    return False


def count_slices(locations: Sequence[str]) -> int:
    """How many of the files share a series with another slice. Without the medical extra, each will fail by itself."""
    counts: Counter[bytes] = Counter()
    for location in locations:
        with suppress(ImageError), explained(), quiet(), opened(location) as file:
            # Parsing takes twenty times as long as looking for the name of a series that is known.
            head = file.read(_HEADER_BYTES)
            known = (one for one, count in counts.items() if count > 1)
            if (series := next((one for one in known if re.search(one, head)), None)) is None:
                file.seek(0)
                header = read_dataset(file, stop_before_pixels=True)
                if not is_slice(header):
                    continue
                series = re.escape(str(header.get("SeriesInstanceUID", "")).encode()) + rb"(?![\d.])"
            counts[series] += 1
    return sum(count for count in counts.values() if count > 1)


def is_slice(header: Any) -> bool:
    """Whether a file holds one plane, and says where that lies."""
    return "Rows" in header and int(header.get("NumberOfFrames") or 1) == 1 and bool(header.get("ImagePositionPatient"))
