"""JPEG. simplejpeg decodes it, since the other libraries fill in what is missing and say nothing."""

import re

import numpy as np
import simplejpeg

from slic_cli.box import Box
from slic_cli.errors import DamagedError
from slic_cli.raster import Raster
from slic_cli.read.file import File
from slic_cli.read.formats.pictures import open_with, orientation_of, picture_header
from slic_cli.read.header import Reader
from slic_cli.read.profiles import profile_of
from slic_cli.read.request import Request

# Stray bytes are mostly a camera's padding, but hundreds before a further scan or restart are a hole.
_LOST_PIXELS = re.compile(
    r"[Pp]remature end|bad Huffman code|instead of RST|\d{3} extraneous bytes before marker 0x(c4|d[0-7a])"
)
_START_OF_SCAN = b"\xff\xda"
_METADATA = re.compile(rb"\xff[\xe1\xe2]")


def open_image(file: File, request: Request) -> Reader:
    """Only the first picture is read: any others are a phone's previews and gain maps."""
    data = file.read_all()
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(data, strict=False)
    except (ValueError, KeyError):  # a rare layout, which Pillow may know
        if _START_OF_SCAN not in data:
            raise DamagedError("the file is truncated; copy it again") from None
        image = open_with("Jpeg", data)
        height, width, space = image.height, image.width, "Gray" if image.mode == "L" else "Other"
    mode = "L" if space == "Gray" else "RGB"

    def read(_: Box) -> Raster:
        try:
            pixels = simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else "RGB", strict=True)
            if space not in ("CMYK", "YCCK", "Other"):
                return Raster(pixels)
        except (ValueError, KeyError) as error:
            if _LOST_PIXELS.search(str(error)):
                raise
        # CMYK, or only a quirk such as stray bytes.
        return Raster(np.atleast_3d(np.asarray(open_with("Jpeg", data).convert(mode))))

    # Pillow takes a tenth of a small image's time to read the header, and is only needed for EXIF, XMP and ICC.
    orientation, profile = 1, None
    if _METADATA.search(data):
        image = open_with("Jpeg", data)
        orientation, profile = orientation_of(image), profile_of(image.info.get("icc_profile"))
    return picture_header((height, width), len(mode), "u1", orientation=orientation, lossy=True, profile=profile), read
