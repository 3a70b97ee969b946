"""A PNG writer around ISA-L's deflate, which is about four times as quick as libpng with zlib at the same size."""

import io
import struct
from collections.abc import Iterator

import numpy as np
from isal import isal_zlib

from slic_cli.raster import Array

_GREY, _RGB, _PALETTE = 0, 2, 3
_FILTER_UP = 2
_ZLIB_HEADER, _STORE_ONE_BYTE = b"\x78\x01", b"\x00\x01\x00\xfe\xff"
_STRIP_BYTES = 1 << 19


def encode_png(values: Array, palette: Array | None = None) -> bytes:
    """Encode (rows, columns) or (rows, columns, 3) values of uint8 or uint16."""
    height, width = values.shape[:2]
    kind = _RGB if values.ndim == 3 else _GREY if palette is None else _PALETTE
    header = struct.pack(">IIBBBBB", width, height, 8 * values.itemsize, kind, 0, 0, 0)
    file = io.BytesIO()
    file.writelines([b"\x89PNG\r\n\x1a\n", *_chunk(b"IHDR", header)])
    if palette is not None:
        file.writelines(_chunk(b"PLTE", palette.tobytes()))
    for data in filter(None, _deflate(values)):
        file.writelines(_chunk(b"IDAT", data))
    file.writelines(_chunk(b"IEND", b""))
    return file.getvalue()


def _deflate(values: Array) -> Iterator[bytes]:
    """The zlib stream of the filtered rows, a strip at a time.

    At its first byte, ISA-L's level 1 mixes a memory address into its hash table, so about one file in 4,000 would
    differ between runs. Storing that byte plainly, and handing it over as history, avoids that code.
    """
    first = bytes([_FILTER_UP])
    compressor = isal_zlib.compressobj(1, wbits=-15, zdict=first)
    data, checksum = _ZLIB_HEADER + _STORE_ONE_BYTE + first, isal_zlib.adler32(first)
    step = max(1, _STRIP_BYTES // values[0].nbytes)
    for start in range(0, len(values), step):
        if start:
            yield data
            data = b""
        lines = _filtered(values, start, start + step).ravel()[start == 0 :].data
        data += compressor.compress(lines)
        checksum = isal_zlib.adler32(lines, checksum)
    yield data + compressor.flush() + struct.pack(">I", checksum)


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
