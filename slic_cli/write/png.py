"""A PNG writer. It exists for the sake of ISA-L's deflate, which libpng cannot use."""

import io
import struct

import numpy as np
from isal import isal_zlib

from slic_cli.raster import Array
from slic_cli.read.profiles import Profile, png_chunks
from slic_cli.write.deflate import deflate_pieces

_GREY, _RGB, _PALETTE = 0, 2, 3
_FILTER_UP = 2
_STRIP_BYTES = 1 << 19


def encode_png(values: Array, palette: Array | None = None, profile: Profile | None = None) -> bytes:
    """Encode (rows, columns) or (rows, columns, 3) values of uint8 or uint16."""
    height, width = values.shape[:2]
    kind = _RGB if values.ndim == 3 else _GREY if palette is None else _PALETTE
    header = struct.pack(">IIBBBBB", width, height, 8 * values.itemsize, kind, 0, 0, 0)
    file = io.BytesIO()
    file.writelines([b"\x89PNG\r\n\x1a\n", *_chunk(b"IHDR", header)])
    for name, content in png_chunks(profile).items() if profile else ():
        file.writelines(_chunk(name, content))
    if palette is not None:
        file.writelines(_chunk(b"PLTE", palette.tobytes()))
    step = max(1, _STRIP_BYTES // values[0].nbytes)
    strips = (_filtered(values, start, start + step) for start in range(0, height, step))
    for data in filter(None, deflate_pieces(strips)):
        file.writelines(_chunk(b"IDAT", data))
    file.writelines(_chunk(b"IEND", b""))
    return file.getvalue()


def _filtered(values: Array, start: int, stop: int) -> Array:
    """Each row less the one above it, which leaves mostly zeros in a map of regions."""
    strip = np.ascontiguousarray(values[max(start - 1, 0) : stop], values.dtype.newbyteorder(">"))
    rows = strip.reshape(len(strip), -1).view(np.uint8)
    lines = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    lines[:, 0] = _FILTER_UP
    lines[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=lines[1:, 1:])
    return lines[1:] if start else lines


def _chunk(kind: bytes, data: bytes) -> list[bytes]:
    return [struct.pack(">I", len(data)), kind, data, struct.pack(">I", isal_zlib.crc32(data, isal_zlib.crc32(kind)))]
