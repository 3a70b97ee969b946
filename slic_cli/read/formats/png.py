"""PNG. imagecodecs decodes it, since Pillow cuts 16-bit colour to 8 bits, and takes longer to open a small file."""

import struct

import imagecodecs
import numpy as np

from slic_cli.errors import DamagedError
from slic_cli.raster import Raster
from slic_cli.read.file import File
from slic_cli.read.formats.pictures import open_with, orientation_of, picture_header, pillow_reader
from slic_cli.read.header import Reader
from slic_cli.read.profiles import png_profile
from slic_cli.read.request import Request

_PALETTE = 3
_BANDS = {0: 1, 2: 3, _PALETTE: 3, 4: 2, 6: 4}
# Pillow refuses a file with over a megabyte of text, such as an editor's history, and none of these concerns us.
_NOTES = (b"tEXt", b"zTXt", b"iTXt", b"iCCP")
_COLOR_CHUNKS = {b"iCCP", b"sRGB", b"gAMA", b"cHRM"}


def open_image(file: File, request: Request) -> Reader:
    data = file.read_all()
    chunks = _chunks(data)
    kinds = dict(chunks)
    width, height, bits, color_type = struct.unpack_from(">IIBB", data, 16)
    orientation = _orientation(data[kinds[b"eXIf"]][8:-4]) if b"eXIf" in kinds else 1
    profile = png_profile({kind: data[kinds[kind]][8:-4] for kind in kinds.keys() & _COLOR_CHUNKS})
    if b"acTL" in kinds or (request.indices and (bits < 8 or color_type == _PALETTE or b"tRNS" in kinds) and bits < 16):
        essential = b"".join([data[:8], *(data[span] for kind, span in chunks if kind not in _NOTES)])
        header, read = pillow_reader(open_with("Png", essential), request, orientation)
        return header._replace(profile=profile), read
    bands = _BANDS[color_type] + (b"tRNS" in kinds and color_type <= _PALETTE)
    header = picture_header(
        (height, width), bands, "u2" if bits == 16 else "u1", orientation=orientation, profile=profile
    )
    return header, lambda _: Raster(np.asarray(imagecodecs.png_decode(data)).reshape(height, width, -1))


def _chunks(data: bytes) -> list[tuple[bytes, slice]]:
    """The type of each chunk, and where it lies."""
    chunks, start = [], 8
    while start + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, start)
        chunks.append((kind, slice(start, start := start + length + 12)))
        if kind == b"IEND":
            return chunks
        if not kind.isalpha():
            break
    raise DamagedError("the file is truncated; copy it again")


def _orientation(exif: bytes) -> int:
    from PIL import Image

    holder = Image.Image()
    holder.info["exif"] = exif
    return orientation_of(holder)
