"""Any box of a TIFF series, decoding only the tiles or strips that it touches."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import DamagedError
from slic_cli.raster import Array
from slic_cli.read.file import File


class SeriesPixels:
    """`chunks` is the size of a tile along each axis of the series, or None if it can only be read whole.

    tifffile gives every page five axes: (separate samples, depth, rows, columns, interleaved samples).
    """

    def __init__(self, file: File, series: Any) -> None:
        self._file, self._series, self._page = file, series, series.keyframe
        page = self._page
        self._tile = (1, 1, page.rowsperstrip, page.imagewidth, page.shaped[4])
        if page.is_tiled:
            self._tile = (1, page.tiledepth, page.tilelength, page.tilewidth, page.shaped[4])
        self._grid = [-(-length // max(1, size)) for length, size in zip(page.shaped, self._tile, strict=True)]
        # The last axes of the series are the page's, apart from those of length 1. The others count pages.
        own = [at for at, length in enumerate(page.shaped) if length > 1]
        long = [at for at, length in enumerate(series.shape) if length > 1]
        split = len(long) - len(own)
        self._paging, self._inside = long[:split], dict(zip(own, long[split:], strict=False))
        self._whole: Array | None = None
        self.chunks: tuple[int, ...] | None = None
        if series.dataoffset is not None:
            self.chunks = (1,) * series.ndim
        elif [series.shape[at] for at in long[split:]] == [page.shaped[at] for at in own]:
            sizes = {axis: min(self._tile[at], page.shaped[at]) for at, axis in self._inside.items()}
            self.chunks = tuple(sizes.get(axis, 1) for axis in range(series.ndim))

    def read(self, box: Box) -> Array:
        series = self._series
        if series.dataoffset is not None:
            dtype = series.dtype.newbyteorder(series.parent.byteorder)
            return self._file.read_array(series.dataoffset, series.shape, dtype, box)
        if self.chunks is None:
            if self._whole is None:
                self._whole = series.asarray(maxworkers=1)
            return self._whole[box]
        inner = Box(box[self._inside[at]] if at in self._inside else slice(0, 1) for at in range(5))
        numbers = np.arange(len(series)).reshape([series.shape[axis] for axis in self._paging])
        numbers = numbers[tuple(box[axis] for axis in self._paging)].ravel()
        values = np.empty((len(numbers), *inner.shape), series.dtype)
        for number, out in zip(numbers.tolist(), values, strict=True):
            self._read_page(series[number], inner, out)
        return values.reshape(box.shape)

    def _read_page(self, page: Any, box: Box, out: Array) -> None:
        stream, decode = page.parent.filehandle, self._page.decode
        tables = {"jpegtables": page.jpegtables, "jpegheader": self._page.jpegheader}
        _, depths, rows, columns, _ = self._grid
        for overlaps in itertools.product(*map(_overlaps, box, self._tile)):
            (sample, depth, row, column, _), source, target = zip(*overlaps, strict=True)
            index = ((sample * depths + depth) * rows + row) * columns + column
            if page.dataoffsets[index] and (size := page.databytecounts[index]):
                stream.seek(page.dataoffsets[index])
                out[target] = decode(stream.read(size), index, **tables)[0][source[1:]]
            else:
                out[target] = self._page.nodata

    def scanned_area(self) -> Callable[[Box], Array] | None:
        """If a slide lacks the tiles that were not scanned, a function that says which pixels of a window exist."""
        if all(self._page.databytecounts) or math.prod(self._grid[:2]) > 1:
            return None
        stored = np.reshape(self._page.databytecounts, self._grid[2:4]) > 0
        return lambda window: stored[
            np.ix_(
                *(np.arange(part.start, part.stop) // size for part, size in zip(window, self._tile[2:4], strict=True))
            )
        ]


def _overlaps(part: slice, size: int) -> list[tuple[int, slice, slice]]:
    """Along one axis, each tile that `part` touches: its number, and what they share as a slice of each."""
    found = []
    for number in range(part.start // size, -(-part.stop // size)):
        start, stop = max(part.start, number * size), min(part.stop, (number + 1) * size)
        in_tile = slice(start - number * size, stop - number * size)
        found.append((number, in_tile, slice(start - part.start, stop - part.start)))
    return found


def check_complete(tiff: Any, series: Any) -> None:
    """tifffile fills what is missing with zeros, or settles for the pages that it finds. None checks the first page."""
    is_contiguous = series is not None and series.dataoffset is not None
    pages = [tiff.pages.first] if series is None else [series.keyframe] if is_contiguous else list(series)
    ends = [series.dataoffset + series.nbytes if is_contiguous else 0]
    for page in pages:
        if page is None or not page.dataoffsets:
            ends.append(math.inf)
        else:
            ends.append(max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0))
    promised = (tiff.imagej_metadata or {}).get("images", 0) if series is not None and tiff.is_imagej else 0
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    next_page = tiff.filehandle.read(tiff.tiff.offsetsize)
    if (
        max(ends) > tiff.filehandle.size
        or (promised and promised * series.keyframe.size > series.size)
        or int.from_bytes(next_page, "little" if tiff.byteorder == "<" else "big") >= tiff.filehandle.size
    ):
        raise DamagedError("the file is truncated, or is one part of a set of files; copy it again, or join the parts")
