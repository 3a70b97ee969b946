"""Where an image is cut into windows. Nothing here depends on the machine."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slic_cli.box import Box
from slic_cli.read.header import Header

# A window holds at most this many pixels, bytes of image and superpixels, which bounds a worker's memory.
# A voxel takes several times as much as a pixel, since runs are short and margins are on six sides.
_WINDOW_PIXELS, _WINDOW_BYTES, _WINDOW_CELLS = {2: 3072**2, 3: 160**3}, 1 << 26, 75**2
# Windows start on multiples of this, so that they share few of a file's tiles.
_ROUND_TO = {2: 256, 3: 16}


def default_sides(header: Header, cell: tuple[float, ...] | None) -> tuple[int, ...]:
    """The size of a window along each axis, for superpixels `cell` pixels wide if that is known."""
    pixels = min(_WINDOW_PIXELS[len(header.shape)], _WINDOW_BYTES * header.pixels / header.nbytes)
    if cell is not None:
        pixels = min(pixels, max(_WINDOW_CELLS * math.prod(cell), 1 << 20))
    # Windows have the proportions of a superpixel. What a short axis cannot use goes to the others.
    widths, sides = cell or (1.0,) * len(header.shape), {}
    for axis in sorted(range(len(widths)), key=lambda axis: header.shape[axis] / widths[axis]):
        rest = [width for other, width in enumerate(widths) if other not in sides]
        sides[axis] = min(header.shape[axis], widths[axis] * (pixels / math.prod(rest)) ** (1 / len(rest)))
        pixels /= sides[axis]
    unit = _ROUND_TO[len(widths)]
    return tuple(
        size if sides[axis] >= size else max(1, round(sides[axis] / unit)) * unit
        for axis, size in enumerate(header.shape)
    )


@dataclass(frozen=True)
class Cuts:
    """Boxes that tile an image, in raster order. `cuts` are their edges along each axis, from 0 to its size."""

    cuts: tuple[tuple[int, ...], ...]

    @classmethod
    def over(cls, shape: tuple[int, ...], sides: tuple[int, ...], shifts: tuple[int, ...] | None = None) -> "Cuts":
        """The inner cuts lie `shifts` beyond multiples of `sides`. A thin remainder goes to the window before it."""
        parts = zip(shape, sides, shifts or (0,) * len(shape), strict=True)
        return cls(tuple((0, *range(side + shift, size - side // 8, side), size) for size, side, shift in parts))

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(len(edges) - 1 for edges in self.cuts)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(edges[-1] for edges in self.cuts)

    def __len__(self) -> int:
        return math.prod(self.counts)

    def __getitem__(self, index: int) -> Box:
        place = np.unravel_index(index, self.counts)
        return Box(slice(edges[at], edges[at + 1]) for edges, at in zip(self.cuts, place, strict=True))

    def boxes(self) -> list[Box]:
        return [self[index] for index in range(len(self))]

    def seams(self) -> list[tuple[int, int, int]]:
        """(window, the next one along an axis, that axis) for every pair that touches."""
        numbers = np.arange(len(self)).reshape(self.counts)
        return [
            (index, index + math.prod(self.counts[axis + 1 :]), axis)
            for axis in range(numbers.ndim)
            for index in np.delete(numbers, -1, axis).ravel().tolist()
        ]

    def overlapping(self, box: Box) -> list[int]:
        spans = [
            range(np.searchsorted(edges, part.start, "right") - 1, np.searchsorted(edges, part.stop))
            for edges, part in zip(self.cuts, box, strict=True)
        ]
        return [int(np.ravel_multi_index(place, self.counts)) for place in itertools.product(*spans)]


def scattered(indices: list[int]) -> list[int]:
    """The same windows, in an order of which any first few lie all over the image."""
    return sorted(indices, key=lambda index: index * 0.6180339887 % 1)
