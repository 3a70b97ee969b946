"""The values that tracing and simplifying share."""

from typing import NamedTuple

import numpy as np

from slic_cli.raster import Array


class Vertices(NamedTuple):
    """Pixel corners at which a border turns or branches, in reading order.

    keys    (n,) positions, packed by `key_of`
    around  (n, 4) the ids to the south-east, south-west, north-west and north-east. So column h is on the right of
            an edge that leaves with heading h (east, south, west, north), and column h - 1 is on its left.
    """

    keys: Array
    around: Array


class Rings(NamedTuple):
    """Closed outlines, sorted by id. `path` holds their vertices' numbers end to end, without repeating the first."""

    path: Array
    lengths: Array
    ids: Array
    is_hole: Array

    @property
    def starts(self) -> Array:
        return np.asarray(self.lengths.cumsum() - self.lengths)


def key_of(x: Array, y: Array) -> Array:
    """One number for each position, which sorts in reading order."""
    return np.asarray((y.astype(np.int64) << 32) + x)


def coordinates(keys: Array) -> tuple[Array, Array]:
    return keys & ((1 << 32) - 1), keys >> 32
