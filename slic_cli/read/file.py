"""An input's bytes, wherever they lie. A small file is read once, and serves its header, its pixels and its digest."""

import io
import math
import os
import stat
from contextlib import ExitStack
from typing import Any, BinaryIO

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import DamagedError, ImageError
from slic_cli.raster import Array
from slic_cli.read.find.archives import data_offset, open_member
from slic_cli.read.find.inputs import Input

_SMALL_BYTES = 8 << 20
_LARGEST_UNPACKED = 1 << 30
_HEAD_BYTES = 1024


class File:
    """`head` is the start of the file, and `data` is all of it once that is in memory. A folder has neither.

    What a reader enters into `closing` is closed with the file.
    """

    def __init__(self, image: Input, closing: ExitStack) -> None:
        self.input, self.closing = image, closing
        self.size, self.head = 0, b""
        self.data: bytes | None = None
        self.stream: BinaryIO = io.BytesIO()
        # The open file on disk, and where in it the bytes start, if they lie there uncompressed.
        self.on_disk: tuple[BinaryIO, int] | None = None
        if image.kind in ("file", "member"):
            self._open()

    def _open(self) -> None:
        member = self.input.member
        location = self.input.location if member is None else member.archive
        if not stat.S_ISREG((status := os.stat(location)).st_mode):
            raise ImageError("it is not a regular file")
        self.size = status.st_size if member is None else member.size
        if self.size <= _SMALL_BYTES:
            with open(location, "rb", buffering=0) as raw:
                self._keep(raw.read() if member is None else open_member(raw, member, check=True).read(self.size))
        else:
            file = self.closing.enter_context(open(location, "rb"))  # noqa: SIM115
            self.stream = file if member is None else open_member(file, member)
            if member is None or not member.is_compressed:
                self.on_disk = file, 0 if member is None else data_offset(file, member)
            self.head = self.stream.read(_HEAD_BYTES)
            self.stream.seek(0)
        if not self.head:
            raise DamagedError("the file is empty")

    def _keep(self, data: bytes) -> bytes:
        self.data, self.head, self.stream, self.size = data, data[:_HEAD_BYTES], io.BytesIO(data), len(data)
        return data

    def read_all(self) -> bytes:
        if self.data is not None:
            return self.data
        if self.on_disk is None and self.size > _LARGEST_UNPACKED:
            raise ImageError(f"it would unpack to {self.size:,} bytes in memory; unpack the archive, or use a tar")
        self.stream.seek(0)
        return self._keep(self.stream.read(self.size))

    def seekable(self) -> BinaryIO:
        """The bytes as a file in which jumping about is cheap."""
        if self.on_disk is None:
            self.read_all()
        self.stream.seek(0)
        return self.stream

    def read_array(self, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], box: Box) -> Array:
        """A box of the C-ordered array that starts at `offset`."""
        if self.data is not None:
            return np.frombuffer(self.data, dtype, math.prod(shape), offset).reshape(shape)[box]
        if self.on_disk is None or box.shape[1:] == shape[1:]:
            return read_rows(self.stream, offset, shape, dtype, box)
        # A new map for each box, because the pages of a map that stays open count as the process's memory.
        file, start = self.on_disk
        return np.array(np.memmap(file, dtype, "r", start + offset, shape)[box])


def read_rows(stream: BinaryIO, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], box: Box) -> Array:
    """A box of a C-ordered array in a stream, which is read a few whole rows of its first axis at a time."""
    row_bytes = math.prod(shape[1:]) * dtype.itemsize
    values = np.empty(box.shape, dtype)
    stream.seek(offset + box[0].start * row_bytes)
    step = max(1, _SMALL_BYTES // max(1, row_bytes))
    for first in range(0, len(values), step):
        rows = values[first : first + step]
        if len(data := stream.read(len(rows) * row_bytes)) < len(rows) * row_bytes:
            raise DamagedError("the file is truncated; copy it again")
        rows[...] = np.frombuffer(data, dtype).reshape(len(rows), *shape[1:])[(slice(None), *box[1:])]
    return values
