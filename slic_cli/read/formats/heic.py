"""HEIC, through pillow-heif."""

import io
from typing import Any

from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.read.file import File
from slic_cli.read.formats.pictures import pillow_reader
from slic_cli.read.header import Reader
from slic_cli.read.orientation import inverse, orient, oriented
from slic_cli.read.request import Request

_METADATA_BYTES = 1 << 16


def open_image(file: File, request: Request) -> Reader:
    try:
        from pillow_heif import HeifImageFile
    except ImportError:
        raise ImageError("HEIC files need the heic extra: pip install pillow-heif") from None
    data = file.read_all()
    image: Any = HeifImageFile(io.BytesIO(data))  # type: ignore[no-untyped-call]
    shown, read = pillow_reader(image, request, 1)
    # The library always applies the file's rotation and mirroring, which EXIF repeats. Undo them, so that a
    # `Source` can treat the picture like a JPEG.
    orientation = image.info.get("original_orientation")
    if orientation not in range(2, 9) or not any(box in data[:_METADATA_BYTES] for box in (b"irot", b"imir")):
        return shown, read
    header, whole = (
        shown._replace(shape=oriented(shown.shape, orientation), orientation=orientation),
        Box.whole(shown.shape[-2:]),
    )
    return header, lambda box: read(Box(box[:-2] + whole)).apply(lambda values: orient(values, inverse(orientation)))
