"""JPEG. simplejpeg decodes it, since the other libraries fill in what is missing and say nothing."""

import re

import numpy as np
import simplejpeg

from slic_cli.box import Box
from slic_cli.raster import Raster
from slic_cli.read.file import File
from slic_cli.read.formats.pictures import open_with, orientation_of, picture_header
from slic_cli.read.header import Reader
from slic_cli.read.request import Request

# Stray bytes are mostly a camera's padding, but hundreds before a further scan or restart are a hole.
_LOST_PIXELS = re.compile(
    r"[Pp]remature end|bad Huffman code|instead of RST|\d{3} extraneous bytes before marker 0x(c4|d[0-7a])"
)


def open_image(file: File, request: Request) -> Reader:
    """Only the first picture is read: any others are a phone's previews and gain maps."""
    data = file.read_all()
    image = open_with("Jpeg", data)
    is_grey = image.mode == "L"

    def read(_: Box) -> Raster:
        try:
            pixels = simplejpeg.decode_jpeg(data, "GRAY" if is_grey else "RGB", strict=True)
            if image.mode != "CMYK":
                return Raster(pixels)
        except ValueError as error:
            if _LOST_PIXELS.search(str(error)):
                raise
        # CMYK, or only a quirk such as stray bytes.
        return Raster(np.atleast_3d(np.asarray(image.convert("L" if is_grey else "RGB"))))

    shape, orientation = (image.height, image.width), orientation_of(image)
    return picture_header(shape, 1 if is_grey else 3, "u1", orientation=orientation, lossy=True), read
