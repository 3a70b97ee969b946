"""The mask or the truth of one image, from a raster or from polygons, read in the image's own windows."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.options import Reading
from slic_cli.raster import Array, Window
from slic_cli.read import shared
from slic_cli.read.find.inputs import Input
from slic_cli.read.fitting import fit
from slic_cli.read.formats import VECTOR_EXTENSIONS
from slic_cli.read.guard import explained
from slic_cli.read.header import Block, Header, whole
from slic_cli.read.masks import Mask
from slic_cli.read.regrid import Read
from slic_cli.read.request import Request
from slic_cli.read.source import Source
from slic_cli.read.truth import Truth, classes_in, is_color_coded, own_nodata

Role: TypeAlias = Literal["mask", "truth"]


class _Opened(NamedTuple):
    """`read` gives what a mask keeps, or the classes of a truth, on the file's own grid."""

    source: Source
    read: Read


def _open_raster(image: Input, request: Request, role: Role) -> _Opened:
    source = Source(image, request, keep=True)
    if role == "mask":
        return _Opened(source, Mask(source).read)
    return _Opened(source, lambda window: classes_in(source.read(window), source.header))


class Companion:
    """With a `version`, the opened file is shared with the other images and windows that this process handles."""

    def __init__(self, role: Role, file: Input, image: Header, reading: Reading, version: str | None) -> None:
        self._role, self._file, self._image, self._version = role, file, image, version
        self._prefix = f"{role} {file.path}: "
        self._source: Source | None = None
        self._for_each_frame = False
        self._truth: Callable[..., Truth] = Truth
        with explained(self._prefix):
            is_vector = file.extension in VECTOR_EXTENSIONS
            self._read = self._open_polygons(reading.truth_field) if is_vector else self._open_raster(reading)

    def _open_polygons(self, field: str | None) -> Read:
        from slic_cli.read import burning, polygon_files  # slow to import

        arguments = (self._role == "truth", field)
        if self._version is None:
            polygons = polygon_files.read_polygons(self._file, *arguments)
        else:
            polygons = shared.opened(polygon_files.read_polygons, self._file, self._version, *arguments)
        self._truth = partial(Truth, names=polygons.names)
        return burning.on_grid(polygons, self._image)

    def _open_raster(self, reading: Reading) -> Read:
        image = self._image
        if self._role == "truth" and reading.truth_field is not None:
            raise ImageError("it is a class map, and --truth-field is for polygons")
        frames = "volume" if len(image.shape) == 3 and image.frames is None else reading.frames
        request = Request(frames, orientation=reading.orientation, max_pixels=reading.max_pixels, indices=True)
        source, read = self._open(request)
        if len(source.header.shape) < len(image.shape) and source.header.frames:  # one volume for all time points
            source, read = self._open(request._replace(frames="volume"))
        own, self._source = source.header, source
        self._truth = partial(Truth, palette=own.palette, color_coded=is_color_coded(own), nodata=own_nodata(own))
        if own.frames is None:
            return fit(read, own, image)
        if own.frames == 1:
            return fit(lambda window: read((slice(0, 1), *window)).apply(lambda values: values[0]), own, image)
        if own.frames != image.frames:
            raise ImageError(f"it has {own.frames} frames, but the image has {image.frames or 1}")
        self._for_each_frame = True
        if fit(read, own, image) is not read:
            raise ImageError("a stack of maps must have the very grid of the image's frames")
        return read

    def _open(self, request: Request) -> _Opened:
        if self._version is None:
            return _open_raster(self._file, request, self._role)
        return shared.opened(_open_raster, self._file, self._version, request, self._role)

    def read(self, window: Window | None) -> Block:
        """A window of the image, or of its first frame."""
        if self._for_each_frame:
            return self.read_frames(0, 1)[0].apply(lambda values: values[window or ()])
        with explained(self._prefix):
            return self._read(window or whole(self._image.shape))

    def read_frames(self, start: int, stop: int) -> list[Block]:
        if not self._for_each_frame:
            return [self.read(None)] * (stop - start)
        with explained(self._prefix):
            return split_frames(self._read((slice(start, stop), *whole(self._image.shape))))

    def as_truth(self, block: Block) -> Truth:
        maps = [np.ascontiguousarray(one) for one in np.moveaxis(block.pixels, -1, 0)]
        return self._truth(maps, labelled=None if block.valid is None or block.valid.all() else block.valid)

    def digest(self) -> str | None:
        """From the bytes in memory, if they are this image's alone."""
        return self._source.digest() if self._source is not None and self._version is None else None

    def close(self) -> None:
        if self._source is not None and self._version is None:
            self._source.close()


def as_mask(block: Block) -> Array:
    keep = block.pixels[..., 0].astype(bool, copy=False)
    return keep if block.valid is None else keep & block.valid


def split_frames(block: Block) -> list[Block]:
    columns = ([None] * len(block.pixels) if values is None else values for values in block)
    return list(map(Block, *columns))
