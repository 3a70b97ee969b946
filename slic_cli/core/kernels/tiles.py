"""Pixels cut into small tiles, which turns a loop over centres into a few batched matrix products.

Positions are stored relative to their tile, so float32 stays precise in an image of any size.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slic_cli.core.arrays import INVALID, Colors, Floats, Indices, Labels, Mask, Positions
from slic_cli.core.faces import unravel
from slic_cli.core.kernels.select import gather
from slic_cli.core.kernels.sums import paired
from slic_cli.raster import Array


@dataclass(frozen=True)
class Tiling:
    """Tiles of `sides` pixels over a stack of `images` of `shape`. They are numbered on through the stack."""

    images: int
    shape: tuple[int, ...]
    sides: tuple[int, ...]

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(-(-size // side) for size, side in zip(self.shape, self.sides, strict=True))

    @cached_property
    def padded_shape(self) -> tuple[int, ...]:
        return tuple(count * side for count, side in zip(self.counts, self.sides, strict=True))

    @cached_property
    def corners(self) -> Positions:
        """Where each tile's first pixel is in its image."""
        numbers = np.indices((self.images, *self.counts), np.float32)[1:].reshape(len(self.shape), -1)
        return numbers * np.array(self.sides, np.float32)[:, None]

    @cached_property
    def offsets(self) -> Positions:
        """Where each pixel is within a tile."""
        return np.indices(self.sides, np.float32).reshape(len(self.shape), -1)

    @cached_property
    def inside(self) -> Mask:
        """(tiles, pixels): which are pixels of an image, and not padding."""
        return self.cut(np.ones((self.images, *self.shape), bool))

    def cut(self, planes: Array, out: Array | None = None) -> Array:
        """From (n, *shape) to (n * tiles of one image, pixels), with zeros beyond the edge."""
        padded = planes
        if self.padded_shape != self.shape:
            padded = np.zeros((len(planes), *self.padded_shape), planes.dtype)
            padded[:, *map(slice, self.shape)] = planes
        if out is None:
            out = np.empty((padded.size // math.prod(self.sides), math.prod(self.sides)), planes.dtype)
        source = self._in_tile_order(np.ascontiguousarray(padded))
        self._rows(out).reshape(source.shape)[...] = source
        return out

    def join(self, tiled: Array) -> Array:
        """From (tiles, pixels) back to (images, *shape)."""
        padded = np.empty((self.images, *self.padded_shape), tiled.dtype)
        target = self._in_tile_order(padded)
        target[...] = self._rows(tiled).reshape(target.shape)
        return np.ascontiguousarray(padded[:, *map(slice, self.shape)])

    def _in_tile_order(self, padded: Array) -> Array:
        lengths = [length for pair in zip(self.counts, self.sides, strict=True) for length in pair]
        split = self._rows(padded).reshape(-1, *lengths[:-1])
        return split.transpose(0, *range(1, split.ndim, 2), *range(2, split.ndim, 2))

    def _rows(self, values: Array) -> Array:
        """View each row of a tile as one item, which NumPy copies much faster than it runs a short loop."""
        return values.view(f"V{self.sides[-1] * values.itemsize}")


@dataclass(frozen=True)
class Points:
    """The pixels of a stack of images, or a sample of them, in tiles.

    values   (bands + axes + 1, tiles, pixels): the colours, the position within the tile, and a plane of ones
    valid    (tiles, pixels)
    kept     which of the tiling's tiles these are: those without a valid pixel are left out
    """

    tiling: Tiling
    values: Floats
    valid: Mask
    kept: Indices | slice

    @cached_property
    def corners(self) -> Positions:
        return self.tiling.corners[:, self.kept]

    @cached_property
    def invalid_bits(self) -> Labels:
        """0 for a valid point, and else -1, which has every bit set. A bitwise or with this masks labels."""
        return self.valid.view(np.int8) - 1

    @property
    def bands(self) -> int:
        return len(self.values) - len(self.tiling.shape) - 1

    def sampled(self, pixels: Indices | None) -> "Points":
        if pixels is None:
            return self
        values = np.empty((*self.values.shape[:2], len(pixels)), np.float32)
        self.values[: self.bands].take(pixels, 2, values[: self.bands], "wrap")
        values[self.bands :] = self.values[self.bands :, :1, pixels]
        return Points(self.tiling, values, gather(self.valid, pixels, 1), self.kept)

    def features_at(self, flat: Indices) -> Floats:
        """The features of the points at flat (tile, pixel) indices, with positions in the image."""
        features = gather(self.values[:-1].reshape(len(self.values) - 1, -1), flat, 1)
        features[self.bands :] += gather(self.corners, flat // self.valid.shape[1], 1)
        return features

    def each_feature(self) -> Iterator[Floats]:
        """Each feature at every point. One at a time, since a large image has no room for a copy of all."""
        yield from self.values[: self.bands].reshape(self.bands, -1)
        for corner, offsets in zip(self.corners, self.values[self.bands : -1], strict=True):
            yield (corner[:, None] + offsets).ravel()

    @cached_property
    def paired_features(self) -> Array:
        """Each feature at every point and then a row of ones, for `sum_paired`."""
        positions = self.values[self.bands : -1] + self.corners[:, :, None]
        return paired([*self.values[: self.bands], *positions, 1], self.valid.shape)

    def image_at(self, flat: Indices) -> Indices:
        tile = unravel(flat, self.valid.shape)[0]
        return (tile if isinstance(self.kept, slice) else self.kept[tile]) // math.prod(self.tiling.counts)

    def as_map(self, labels: Labels) -> Labels:
        """Arrange the points' labels as (images, *shape)."""
        if not isinstance(self.kept, slice):
            everywhere = np.full((self.tiling.corners.shape[1], labels.shape[1]), INVALID, labels.dtype)
            everywhere[self.kept] = labels
            labels = everywhere
        return self.tiling.join(labels)


def tile_points(tiling: Tiling, colors: Colors, valid: Mask | None) -> Points:
    """`colors` is (bands, images, *shape), and `valid` (images, *shape)."""
    bands, (axes, pixels) = len(colors), tiling.offsets.shape
    planes = colors.reshape(-1, *tiling.shape)
    inside = tiling.inside if valid is None else tiling.cut(valid)
    used = None if valid is None else inside.any(axis=1)
    kept = slice(None) if used is None or used.all() else np.flatnonzero(used)
    inside = inside[kept]
    values = np.empty((bands + axes + 1, len(inside), pixels), np.float32)
    if isinstance(kept, slice):
        tiling.cut(planes, values[:bands])
    else:
        values[:bands] = tiling.cut(planes).reshape(bands, -1, pixels).take(kept, axis=1)
    values[bands:-1] = tiling.offsets[:, None]
    values[-1] = 1
    return Points(tiling, values, inside, kept)
