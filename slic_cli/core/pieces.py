"""The connected pieces of a label map: their sizes, mean features and neighbours."""

from collections.abc import Callable
from dataclasses import dataclass

import cc3d
import numpy as np

from slic_cli.core.faces import Runs, count_pairs, find_runs, label_pairs, sum_by, unravel
from slic_cli.raster import Array

# Working colours (features, n) of the pixels at these flat indices.
ColorsAt = Callable[[Array], Array]


@dataclass(frozen=True)
class Pieces:
    """Piece 0 stands for the invalid pixels, and has no neighbours.

    area    (pieces,) in pixels
    sums    (features, pieces) of colours, then positions
    image   (pieces,) which image of the stack each is in; never decreasing
    edges   (lower number, higher number) for each pair of neighbours
    """

    area: Array
    sums: Array
    image: Array
    edges: tuple[Array, Array]

    @property
    def means(self) -> Array:
        return np.asarray((self.sums / np.maximum(self.area, 1)).astype(np.float32))

    def merged(self, into: Array, kept: Array, *, with_edges: bool) -> "Pieces":
        """The pieces after each has joined number `into` of those `kept`."""
        one, other = self.edges
        if with_edges:
            apart = into[one] != into[other]
            one, other, _ = count_pairs([(into[one[apart]], into[other[apart]])], len(kept))
        sums = sum_by(into, [self.area, *self.sums], len(kept))
        return Pieces(sums[0], sums[1:], self.image[kept], (one, other))


def number_pieces(labels: Array) -> tuple[Array, int]:
    """Number the face-connected pieces of (images, *shape) labels from 1, in raster order. Label 0 stays 0.

    Images share no label, so they can be laid end to end.
    """
    joined = labels.reshape(-1, *labels.shape[2:])
    numbers, count = cc3d.connected_components(joined, connectivity=4 if joined.ndim == 2 else 6, return_N=True)
    return numbers.reshape(labels.shape), count + 1


def measure_pieces(numbers: Array, count: int, colors_at: ColorsAt) -> tuple[Pieces, Runs]:
    """A piece's colour is estimated from the middle pixel of each of its runs."""
    runs = find_runs(numbers)
    piece, lengths = runs.labels.astype(np.intp), runs.lengths.astype(np.float64)
    images, *positions = unravel(runs.starts, numbers.shape)
    positions[-1] = positions[-1] + (lengths - 1) / 2
    features = [*colors_at(runs.starts + (runs.lengths >> 1)), *positions]
    area, sums = np.bincount(piece, lengths, count), sum_by(piece, [row * lengths for row in features], count)
    image = np.zeros(count, np.intp)
    image[piece] = images
    one, other, _ = count_pairs(label_pairs(numbers, range(1, numbers.ndim)), count)
    real = slice(np.searchsorted(one, 1), None)
    area[0] = image[0] = 0
    return Pieces(area, sums, image, (one[real], other[real])), runs
