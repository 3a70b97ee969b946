"""An opened image of any format: its name, its header, its digest, and the pixels of any window."""

import importlib
import itertools
import os
import re
import threading
import weakref
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, Self

from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.raster import Raster, check_values, contiguous, describe
from slic_cli.read.cache import read_through
from slic_cli.read.file import File
from slic_cli.read.find import fingerprint
from slic_cli.read.find.inputs import Input, has_header_file, locate, opened
from slic_cli.read.formats import FOLDER_FORMATS, GDAL, PAIR_HEADER, Format, format_of
from slic_cli.read.guard import explained
from slic_cli.read.header import Header, Read, Reader
from slic_cli.read.orientation import orient, oriented, stored_window
from slic_cli.read.request import Request

# The defaults of --max-pixels. The largest slides have some 30 gigapixels.
MAX_PIXELS_WHOLE, MAX_PIXELS_IN_PARTS = 10**9, 10**11
# How many times its own size a file may claim to hold. A scene with a few bands can be almost all empty tiles.
_MOST_EXPANSION, _MOST_EXPANSION_OF_MANY_BANDS, _MANY_BANDS = 300_000, 10_000, 8
_HARMLESS_BYTES = 256 << 20
_KEPT_BYTES = 64 << 20


class Source:
    """An input, opened by its content and shown as a viewer would. Every failure is an `ImageError`.

    prefix  starts each error's message
    keep    decode a small image only once, however often it is read
    cache   a folder for the pixels of a large image, if they are slow to decode or can only be decoded all at once
    """

    def __init__(
        self, image: Input, request: Request, cache: Path | None = None, *, prefix: str = "", keep: bool = False
    ) -> None:
        self.input, self._prefix, self._lock = image, prefix, threading.RLock()
        closing = ExitStack()
        self.close = weakref.finalize(self, closing.close)
        try:
            with explained(prefix):
                self.file = File(image, closing)
                stored, self._read_stored = _open(self.file, request)
                _check_size(stored, self.file, request)
        except BaseException:
            self.close()
            raise
        header = self.header = _as_shown(stored, request)
        is_unchunked = header.chunks is None and header.frames is None
        is_small = header.nbytes * (header.frames or 1) <= _KEPT_BYTES
        self._keep = keep and (is_unchunked or is_small)
        self._cache = cache if (header.is_slow or is_unchunked) and not (keep and is_small) else None
        self._whole: Raster | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def digest(self) -> str | None:
        """If its one file is in memory."""
        return fingerprint.digest(self.file.data) if self.file.data and fingerprint.is_one_file(self.input) else None

    def read(self, box: Box | None = None) -> Raster:
        """A box of the header's extent, or everything. The arrays may be shared with later calls, so leave them be."""
        header = self.header
        everything, axes = Box.whole(header.extent), len(header.shape)
        box = box or everything
        with self._lock:
            if self._cache is not None:
                return read_through(self._cache, self._decode, header, box)
            # What cannot be read in parts is decoded once for all its windows.
            if self._whole is None and (self._keep or (header.chunks is None and box[-axes:] != everything[-axes:])):
                self._whole = self._decode(everything)
            return self._decode(box) if self._whole is None else self._whole.crop(box)

    def _decode(self, box: Box) -> Raster:
        with explained(self._prefix):
            if (turn := self.header.orientation) == 1:
                return self._read_stored(box).apply(contiguous)
            stored = self._read_stored(stored_window(box, self.header.shape, turn))
            return stored.apply(lambda values: contiguous(orient(values, turn)))


def read_frames(read: Read, frames: range, box: Box) -> list[Raster]:
    """The same box of some frames of a stack."""
    stack = read(Box((slice(frames.start, frames.stop), *box)))
    return list(map(Raster, *([None] * len(frames) if values is None else values for values in stack[:3])))


def open_stored(path: str | os.PathLike[str], frames: str | None = None, cache: Path | None = None) -> Source:
    """An output of ours, with its values as they are stored."""
    request = Request(frames, orientation="stored", max_pixels=1 << 62, indices=True)
    return Source(locate(path)._replace(parts=()), request, cache)


@cache
def _module(name: str) -> Any:
    return importlib.import_module(f"slic_cli.read.formats.{name}")


def _open(file: File, request: Request) -> Reader:
    image = file.input
    row = FOLDER_FORMATS.get(image.kind) or _format_of_file(file)
    header, read = _module(row.module).open_image(file, request)
    if request.series is not None and not row.has_series:
        request.pick_series([""], [header.shape], [0])
    if image.parts and row.takes_sidecars and not header.is_settled:
        header, read = _module(GDAL.module).with_sidecars((header, read), file, request)
    request.pick_level(header.levels or [header.shape])
    check_values(header.dtype, (*header.extent, header.bands))
    return header, read


def _format_of_file(file: File) -> Format:
    if not has_header_file(file.input.parts):
        return format_of(file.head, file.input.extension)
    with opened(next(part for part in file.input.parts if has_header_file([part]))) as header:
        return format_of(head) if re.match(PAIR_HEADER, head := header.read(4)) else GDAL


def _check_size(header: Header, file: File, request: Request) -> None:
    """Refuse from the header alone, before anything is decoded."""
    pixels = max(header.stored_pixels, header.pixels * (header.frames or 1))
    in_parts = header.chunks is not None or header.frames is not None
    limit = request.max_pixels or (MAX_PIXELS_IN_PARTS if in_parts else MAX_PIXELS_WHOLE)
    if header.frames is not None and request.max_pixels is None and header.pixels > MAX_PIXELS_WHOLE:
        pixels, limit = header.pixels, MAX_PIXELS_WHOLE
    if pixels > limit:
        raise ImageError(f"it has {pixels:,} pixels, more than --max-pixels {limit:,}")
    claimed = header.nbytes * (header.frames or 1)
    # A mask is only read where its image is, and each file of a stack has been checked by itself.
    if claimed <= _HARMLESS_BYTES or request.max_pixels is not None or request.indices or file.input.kind == "stack":
        return
    if header.chunks is None and header.bands <= 4:
        return
    needed = claimed / (_MOST_EXPANSION_OF_MANY_BANDS if header.bands > _MANY_BANDS else _MOST_EXPANSION)
    files = (one for one in fingerprint.each_file(file.input) if one != file.input.location and os.path.isfile(one))
    if not any(size >= needed for size in itertools.accumulate(map(os.path.getsize, files), initial=file.size)):
        raise ImageError(
            f"its header claims {describe(header.extent)} pixels of {header.bands} bands ({claimed / 1e9:,.1f} GB), "
            "far more than so small a file can hold; if that is right, give --max-pixels"
        )


def _as_shown(header: Header, request: Request) -> Header:
    """The header after --nodata and --orientation."""
    changes: dict[str, Any] = {}
    if request.nodata is not None and not header.is_settled:
        changes["nodata"] = request.nodata_over(header.nodata)
    marked = changes.get("nodata", header.nodata) is not None or header.alpha is not None or header.guess_alpha
    if not header.may_have_gaps and (marked or header.dtype.kind == "f"):
        changes["may_have_gaps"] = True
    if header.orientation != 1 and request.orientation == "stored":
        changes["orientation"] = 1
    elif (orientation := header.orientation) > 4:
        changes |= {
            "shape": oriented(header.shape, orientation),
            "chunks": header.chunks and oriented(header.chunks, orientation),
            "levels": tuple(oriented(level, orientation) for level in header.levels),
            "placement": header.placement.transposed(),
        }
    return header._replace(**changes) if changes else header
