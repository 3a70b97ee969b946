"""Pixels cut into small tiles, which turns a loop over centres into a few batched matrix products.

Positions are stored relative to their tile, so float32 stays precise in an image of any size.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slic_cli.core.faces import unravel
from slic_cli.raster import Array, any_band


@dataclass(frozen=True)
class Tiling:
    """Tiles of `sides` pixels over images of `shape`."""

    shape: tuple[int, ...]
    sides: tuple[int, ...]

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(-(-size // side) for size, side in zip(self.shape, self.sides, strict=True))

    @cached_property
    def padded_shape(self) -> tuple[int, ...]:
        return tuple(count * side for count, side in zip(self.counts, self.sides, strict=True))

    @cached_property
    def corners(self) -> Array:
        """(axes, tiles) position of each tile's first pixel."""
        return np.asarray(
            np.indices(self.counts).reshape(len(self.shape), -1) * np.array(self.sides)[:, None], np.float32
        )

    @cached_property
    def offsets(self) -> Array:
        """(axes, pixels) position of each pixel within a tile."""
        return np.indices(self.sides, np.float32).reshape(len(self.shape), -1)

    def _tiles_of(self, padded: Array) -> Array:
        """A view of (n, *padded shape) in the order of tiles; see `_rows` for its items."""
        lengths = [length for pair in zip(self.counts, self.sides, strict=True) for length in pair]
        split = self._rows(padded).reshape(-1, *lengths[:-1])
        return split.transpose(0, *range(1, split.ndim, 2), *range(2, split.ndim, 2))

    @cached_property
    def inside(self) -> Array:
        """(tiles, pixels): which are pixels of the image, and not padding."""
        return self.cut(np.ones((1, *self.shape), bool))

    def cut(self, planes: Array) -> Array:
        """From (n, *shape) to (n * tiles, pixels), with zeros beyond the edge."""
        padded = np.zeros((len(planes), *self.padded_shape), planes.dtype)
        padded[:, *map(slice, self.shape)] = planes
        return np.ascontiguousarray(self._tiles_of(padded)).view(planes.dtype).reshape(-1, self.offsets.shape[1])

    def join(self, tiled: Array) -> Array:
        """The inverse of `cut`."""
        padded = np.empty((len(tiled) // self.corners.shape[1], *self.padded_shape), tiled.dtype)
        target = self._tiles_of(padded)
        target[...] = self._rows(tiled).reshape(target.shape)
        return np.ascontiguousarray(padded[:, *map(slice, self.shape)])

    def _rows(self, values: Array) -> Array:
        """View each row of a tile as one item, which NumPy copies much faster than it runs a short loop."""
        return values.view(f"V{self.sides[-1] * values.itemsize}")


@dataclass(frozen=True)
class Points:
    """The pixels of a stack of images, or a sample of them, in tiles.

    colors    (bands, tiles, pixels)
    valid     (tiles, pixels)
    corners   (axes, tiles)
    offsets   (axes, pixels)
    kept      which tiles these are: those without a valid pixel are left out
    """

    tiling: Tiling
    colors: Array
    valid: Array
    corners: Array
    offsets: Array
    kept: Array | slice

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.valid))

    @property
    def images(self) -> int:
        return len(self.valid) // self.tiling.corners.shape[1] if isinstance(self.kept, slice) else 1

    def sampled(self, pixels: Array | None) -> "Points":
        if pixels is None:
            return self
        colors, valid, offsets = (
            values.take(pixels, -1, mode="wrap") for values in (self.colors, self.valid, self.offsets)
        )
        return Points(self.tiling, colors, valid, self.corners, offsets, self.kept)

    def at(self, flat: Array) -> list[Array]:
        """Each feature at flat (tile, pixel) indices, with positions in the image."""
        tile, pixel = unravel(flat, self.valid.shape)
        positions = self.corners.take(tile, axis=1, mode="wrap") + self.offsets.take(pixel, axis=1, mode="wrap")
        return [*self.colors.reshape(len(self.colors), -1).take(flat, axis=1, mode="wrap"), *positions]

    def features(self) -> Iterator[Array]:
        """Each feature at every point, one at a time."""
        yield from map(np.ravel, self.colors)
        for corner, offset in zip(self.corners, self.offsets, strict=True):
            yield (corner[:, None] + offset).ravel()

    def as_map(self, tiled: Array) -> Array:
        """Arrange one value for each point as (images, *shape), with 0 in the tiles left out."""
        if not isinstance(self.kept, slice):
            everywhere = np.zeros((self.tiling.corners.shape[1], tiled.shape[1]), tiled.dtype)
            everywhere[self.kept] = tiled
            tiled = everywhere
        return self.tiling.join(tiled)


def tile_points(tiling: Tiling, colors: Array, valid: Array | None) -> Points:
    """`colors` is (bands, images, *shape), and `valid` (1, *shape)."""
    images = colors.shape[1]
    tiled = tiling.cut(colors.reshape(-1, *tiling.shape)).reshape(len(colors), -1, tiling.offsets.shape[1])
    if valid is None:
        corners = np.concatenate([tiling.corners] * images, axis=1)
        return Points(tiling, tiled, np.concatenate([tiling.inside] * images), corners, tiling.offsets, slice(None))
    inside = tiling.cut(valid)
    kept = np.flatnonzero(any_band(inside))
    return Points(tiling, tiled.take(kept, 1), inside.take(kept, 0), tiling.corners.take(kept, 1), tiling.offsets, kept)
