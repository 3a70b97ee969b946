"""NumPy's .npy and .npz. Only the part that is asked for is read, so a data set need not fit in memory."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import DamagedError, ImageError
from slic_cli.raster import Array, Raster
from slic_cli.read.file import File, read_rows
from slic_cli.read.find.archives import data_offset, open_member, zip_members
from slic_cli.read.header import Header, Reader
from slic_cli.read.placement import Placement
from slic_cli.read.request import Axes, Request, name_bare_axes


class _Layout(NamedTuple):
    """What the header of a .npy says, and how long it is."""

    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]
    offset: int


def open_image(file: File, request: Request) -> Reader:
    read: Callable[[int, tuple[int, ...], np.dtype[Any], Box], Array] = file.read_array
    start, size, compressed = 0, file.size, file.data is None and file.on_disk is None
    if file.head.startswith(b"PK"):
        archive = file.seekable()
        members = [one for one in zip_members(archive, file.input.location) if one.name.endswith(".npy")]
        layouts = [_read_layout(open_member(archive, one)) for one in members]
        shapes = [one.shape for one in layouts]
        # A data set's classes have fewer axes than its images.
        axes = min(3, max(map(len, shapes)))
        main = [at for at, shape in enumerate(shapes) if len(shape) >= axes]
        chosen = request.pick_series([one.name[:-4] for one in members], shapes, main)
        layout, member = layouts[chosen], members[chosen]
        size, compressed = member.size, member.is_compressed
        if compressed:
            read = partial(read_rows, open_member(archive, member))
        else:
            start = data_offset(archive, member)
    else:
        layout = _read_layout(file.stream)
        request.pick_series([""], [layout.shape], [0])
    if layout.dtype.hasobject:
        raise ImageError("it holds pickled objects, which are never loaded; save a numeric array")
    if layout.offset + math.prod(layout.shape) * layout.dtype.itemsize > size:
        raise DamagedError("the file is truncated; copy it again")

    def fetch(box: Box) -> Array:
        if layout.is_fortran:
            return read(start + layout.offset, layout.shape[::-1], layout.dtype, Box(box[::-1])).T
        return read(start + layout.offset, layout.shape, layout.dtype, box)

    # Each window of a compressed array would unpack it from its start.
    return bare_reader(layout.shape, layout.dtype, None if compressed else (1,) * 4, fetch, request, ".npy")


def _read_layout(stream: BinaryIO) -> _Layout:
    version = np.lib.format.read_magic(stream)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    return _Layout(*read_header(stream), stream.tell())


def bare_reader(
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    chunks: tuple[int, ...] | None,
    fetch: Callable[[Box], Array],
    request: Request,
    frames_as: str | None = None,
) -> Reader:
    """The reader of an array that says nothing about its axes or its bands. Labels of frames are `frames_as`."""
    axes = Axes(name_bare_axes(shape, request), shape, request)
    header = Header(
        axes.shape,
        axes.bands,
        dtype.newbyteorder("="),
        is_rgb=axes.bands in (3, 4),
        frames=axes.frames,
        stored_pixels=axes.stored_pixels,
        placement=Placement(labels_as=frames_as if axes.frames else None),
        chunks=chunks and axes.of(chunks),
        guess_alpha=axes.bands in (2, 4),
    )
    return header, lambda box: Raster(axes.read(fetch, box))
