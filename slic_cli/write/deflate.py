"""Reproducible zlib streams from ISA-L, which is about four times as quick as zlib at the same size."""

import struct
from collections.abc import Iterable, Iterator

import numpy as np
from isal import isal_zlib

from slic_cli.raster import Array

_ZLIB_HEADER, _STORE_ONE_BYTE = b"\x78\x01", b"\x00\x01\x00\xfe\xff"


def deflate_pieces(pieces: Iterable[Array]) -> Iterator[bytes]:
    """One zlib stream for the arrays' bytes, with a part for each array. There must be at least one byte.

    At its first byte, ISA-L's level 1 mixes a memory address into its hash table, so about one file in 4,000 would
    differ between runs. Storing that byte plainly, and handing it over as history, avoids that code.
    """
    flat = (np.ascontiguousarray(piece).reshape(-1).view(np.uint8).data for piece in pieces)
    head = next(flat)
    first = bytes(head[:1])
    compressor = isal_zlib.compressobj(1, wbits=-15, zdict=first)
    data = _ZLIB_HEADER + _STORE_ONE_BYTE + first + compressor.compress(head[1:])
    checksum = isal_zlib.adler32(head)
    for piece in flat:
        yield data
        data, checksum = compressor.compress(piece), isal_zlib.adler32(piece, checksum)
    yield data + compressor.flush() + struct.pack(">I", checksum)


def deflate(values: Array) -> bytes:
    return b"".join(deflate_pieces([values]))


def inflate(data: bytes | Array, dtype: np.dtype[np.generic] | type, shape: tuple[int, ...]) -> Array:
    return np.frombuffer(isal_zlib.decompress(memoryview(data)), dtype).reshape(shape)  # type: ignore[arg-type]
