"""A large raster as compressed tiles, with overviews. Workers cut the tiles, so that the parent only joins bytes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from slic_cli.box import Box
from slic_cli.raster import Array
from slic_cli.write.pixels import PixelType

_IMAGE_TILE, _VOLUME_TILE, _SMALLEST_TILE = 512, 256, 16


@dataclass(frozen=True)
class Pyramid:
    """The levels of an image or a volume. Each halves the rows and columns of the last, until one tile holds them."""

    shape: tuple[int, ...]
    tile: int

    @classmethod
    def of(cls, shape: tuple[int, ...]) -> "Pyramid":
        """Tiles are a power of two wide, and no larger than a small plane needs."""
        widest = _IMAGE_TILE if len(shape) == 2 else _VOLUME_TILE
        return cls(shape, min(widest, max(_SMALLEST_TILE, 1 << (max(shape[-2:]) - 1).bit_length())))

    @cached_property
    def levels(self) -> list[tuple[int, ...]]:
        shapes = [self.shape]
        while max(shapes[-1][-2:]) > self.tile:
            *planes, rows, columns = shapes[-1]
            shapes.append((*planes, -(-rows // 2), -(-columns // 2)))
        return shapes

    @property
    def planes(self) -> int:
        return math.prod(self.shape[:-2])

    def grid(self, level: int) -> tuple[int, int]:
        """The rows and columns of tiles in one plane."""
        rows, columns = self.levels[level][-2:]
        return -(-rows // self.tile), -(-columns // self.tile)


class Tiles(NamedTuple):
    """`listing` has a row for each tile: level, plane, row, column and length. `data` is their bytes, end to end."""

    listing: Array
    data: Array

    def each(self) -> Iterator[tuple[int, int, int, int, Array]]:
        ends = np.cumsum(self.listing[:, 4]).tolist()
        for (level, plane, row, column, length), end in zip(self.listing.tolist(), ends, strict=True):
            yield level, plane, row, column, self.data[end - length : end]


def cut_tiles(values: Array, pixels: PixelType, window: Box, levels: range, tile: int) -> tuple[Tiles, Array]:
    """The tiles of a window of the first of `levels`, and its (planes, rows, columns) values at the level after them.

    The window starts on a tile's corner at each of these levels.
    """
    planes = values if len(window) == 3 else values[None]
    first_plane = window[0].start if len(window) == 3 else 0
    top, left = window[-2].start, window[-1].start
    listing, blobs = [], []
    for level in levels:
        for plane, row, column in product(range(len(planes)), *(range(0, size, tile) for size in planes.shape[1:3])):
            block = planes[plane, row : row + tile, column : column + tile]
            if block.shape[:2] != (tile, tile):
                block, part = np.zeros((tile, tile, *pixels.samples), pixels.dtype), block
                block[: part.shape[0], : part.shape[1]] = part
            blobs.append(pixels.compress(block))
            listing.append((level, first_plane + plane, (top + row) // tile, (left + column) // tile, len(blobs[-1])))
        planes, top, left = _halve(planes, pixels), top // 2, left // 2
    return Tiles(np.array(listing, np.int64), np.frombuffer(b"".join(blobs), np.uint8)), planes


def _halve(planes: Array, pixels: PixelType) -> Array:
    if not pixels.is_picture:
        return planes[:, ::2, ::2]
    if planes.shape[1] % 2 or planes.shape[2] % 2:
        padding = [(0, 0), (0, planes.shape[1] % 2), (0, planes.shape[2] % 2), (0, 0)]
        planes = np.pad(planes, padding[: planes.ndim], "edge")
    rows = np.add(planes[:, ::2], planes[:, 1::2], dtype=np.uint16).reshape(len(planes), planes.shape[1] // 2, -1)
    halved = np.empty((*rows.shape[:2], planes.shape[2] // 2, *pixels.samples), np.uint8)
    bands = halved.reshape(*halved.shape[:3], -1)
    step = bands.shape[-1]
    for band in range(step):  # a band at a time, because NumPy is slow along a short axis
        bands[..., band] = (rows[..., band :: 2 * step] + rows[..., band + step :: 2 * step] + 2) >> 2
    return halved
