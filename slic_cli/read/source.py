"""An opened image of any format: its name, its header, its digest, and the pixels of any window."""

import importlib
import itertools
import os
import threading
import weakref
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import Any, Self

from slic_cli.errors import ImageError
from slic_cli.raster import Window, check_values, contiguous, describe
from slic_cli.read.file import File
from slic_cli.read.find import fingerprint
from slic_cli.read.find.inputs import Input, absolute, has_header_file, locate
from slic_cli.read.formats import FOLDER_FORMATS, module_for
from slic_cli.read.guard import explained
from slic_cli.read.header import Block, Header, Reader, whole
from slic_cli.read.orientation import orient, oriented, stored_window
from slic_cli.read.request import Request

# The defaults of --max-pixels. The largest slides have some 30 gigapixels.
MAX_PIXELS_WHOLE, MAX_PIXELS_IN_PARTS = 10**9, 10**11
# How many times its own size a file may claim to hold. A scene with a few bands can be almost all empty tiles.
_MOST_EXPANSION, _MOST_EXPANSION_OF_MANY_BANDS, _MANY_BANDS = 300_000, 10_000, 8
_HARMLESS_BYTES = 256 << 20
_KEPT_BYTES = 64 << 20
# The formats whose place, nodata and mask GDAL may find in side-cars.
_MAY_HAVE_SIDECARS = ("png", "jpeg", "pictures", "tiff")


class Source:
    """An input, opened by its content and shown as a viewer would. Every failure is an `ImageError`.

    prefix  starts each error's message
    keep    decode a small image only once, however often it is read
    """

    def __init__(self, image: Input, request: Request, *, prefix: str = "", keep: bool = False) -> None:
        self.input, self._prefix, self._lock = image, prefix, threading.RLock()
        closing = ExitStack()
        self.close = weakref.finalize(self, closing.close)
        try:
            with explained(prefix):
                self._file = File(image, closing)
                self._reader = _open(self._file, request)
                _check_size(self._reader, self._file, request)
        except BaseException:
            self.close()
            raise
        self.header = _as_shown(self._reader.header, request)
        self._keep = keep and self.header.nbytes * (self.header.frames or 1) <= _KEPT_BYTES
        self._keep |= keep and self.header.chunks is None and self.header.frames is None
        self._whole: Block | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def name(self) -> str:
        return self.input.name

    def digest(self) -> str:
        if self._file.data is not None and fingerprint.is_one_file(self.input):
            return fingerprint.digest(self._file.data)
        return fingerprint.content_digest(self.input)

    def read(self, window: Window | None = None) -> Block:
        """A window, or everything. If the header has frames, the window starts with a slice of them.

        The arrays may be shared with later calls, and must not be changed.
        """
        header = self.header
        everything = whole(header.extent)
        window = everything if window is None else _bounded(window, header.extent)
        axes = len(header.shape)
        with self._lock, explained(self._prefix):
            # What cannot be read in parts is decoded once for all its windows.
            if self._whole is None and (self._keep or (header.chunks is None and window[-axes:] != everything[-axes:])):
                self._whole = self._decode(everything)
            if self._whole is not None:
                return self._whole.apply(lambda values: contiguous(values[window]))
            return self._decode(window)

    def _decode(self, window: Window) -> Block:
        orientation = self.header.orientation
        if orientation == 1:
            block = self._reader.read(window)
        else:
            block = self._reader.read(stored_window(window, self.header.shape, orientation))
            block = block.apply(lambda values: orient(values, orientation))
        return block.apply(contiguous)


def open_stored(path: str | os.PathLike[str], frames: str | None = None, level: int = 0) -> Source:
    """An output of ours, with its values as they are stored."""
    location = absolute(os.fspath(path))
    image = locate(path) if os.path.isdir(location) else Input(os.path.basename(location), os.fspath(path), location)
    return Source(image, Request(frames, level=level, orientation="stored", max_pixels=1 << 62, indices=True))


def _bounded(window: Window, extent: tuple[int, ...]) -> Window:
    """The window with every start and stop given, and inside the image. Missing last axes are taken whole."""
    parts = itertools.zip_longest(window, extent, fillvalue=slice(None))
    return tuple(slice(*part.indices(length)[:2]) for part, length in parts)  # type: ignore[arg-type]


@cache
def _opener(module: str) -> Any:
    return importlib.import_module(f"slic_cli.read.formats.{module}").open_image


def _open(file: File, request: Request) -> Reader:
    image = file.input
    module = FOLDER_FORMATS.get(image.kind) or ("gdal" if has_header_file(image.parts) else module_for(file.head))
    reader: Reader = _opener(module)(file, request)
    header = reader.header
    if image.parts and module in _MAY_HAVE_SIDECARS and header.format != "gdal":
        reader = _with_sidecars(reader, file, request)
    elif module in ("png", "jpeg", "pictures", "heic", "nifti", "bsds") and request.series is not None:
        request.pick_series([""], [header.shape], [0])
    request.pick_level(reader.header.levels or [header.shape])
    check_values(header.dtype, (*header.extent, header.bands))
    return reader


def _with_sidecars(reader: Reader, file: File, request: Request) -> Reader:
    """GDAL's reading of a flat picture, if its side-cars give it a place, a nodata value, a mask or overviews."""
    header = reader.header
    if len(header.extent) > 2 or header.placement.container != "plain" or file.head[4:8] == b"ftyp":
        return reader
    theirs: Reader = _opener("gdal")(file, request)
    found = theirs.header
    return theirs if found.placement.geo or found.nodata is not None or found.may_have_gaps or found.levels else reader


def _check_size(reader: Reader, file: File, request: Request) -> None:
    """Refuse from the header alone, before anything is decoded."""
    header = reader.header
    pixels = max(reader.stored_pixels, header.pixels * (header.frames or 1))
    in_parts = header.chunks is not None or header.frames is not None
    limit = request.max_pixels or (MAX_PIXELS_IN_PARTS if in_parts else MAX_PIXELS_WHOLE)
    if header.frames is not None and request.max_pixels is None and header.pixels > MAX_PIXELS_WHOLE:
        pixels, limit = header.pixels, MAX_PIXELS_WHOLE
    if pixels > limit:
        raise ImageError(f"it has {pixels:,} pixels, more than --max-pixels {limit:,}")
    claimed = header.nbytes * (header.frames or 1)
    # A mask is only read where its image is, and each file of a stack has been checked by itself.
    if claimed <= _HARMLESS_BYTES or request.max_pixels is not None or request.indices or header.format == "stack":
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
    if request.nodata is not None and header.format not in ("gdal", "stack"):
        changes["nodata"] = request.nodata_over(header.nodata)
    marked = changes.get("nodata", header.nodata) is not None or header.alpha is not None or header.guess_alpha
    if not header.may_have_gaps and (marked or header.dtype.kind == "f"):
        changes["may_have_gaps"] = True
    if header.orientation != 1 and request.orientation == "stored":
        changes["orientation"] = 1
    elif (orientation := header.orientation) > 4:
        placement = header.placement
        sizes: dict[str, Any] = {
            name: oriented(one, orientation)
            for name in ("spacing", "metres", "scale")
            if (one := getattr(placement, name))
        }
        changes |= {
            "shape": oriented(header.shape, orientation),
            "chunks": header.chunks and oriented(header.chunks, orientation),
            "levels": tuple(oriented(level, orientation) for level in header.levels),
            "placement": replace(placement, **sizes),
        }
    return replace(header, **changes) if changes else header
