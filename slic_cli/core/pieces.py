"""The connected pieces of a label map: their sizes, mean features and neighbours."""

from collections.abc import Callable
from dataclasses import dataclass

import cc3d
import numpy as np

from slic_cli.core.arrays import Colors, ColorsAt, Counts, Features, Indices, Labels
from slic_cli.core.faces import Runs, count_pairs, find_runs, label_pairs, sum_by, unravel
from slic_cli.core.kernels.select import gather

# Gives the (bands, runs) sums of the colours along each run.
RunColors = Callable[[Runs], Colors]


@dataclass(frozen=True)
class Pieces:
    """A graph of regions. Piece 0 stands for the invalid pixels: it has no area and no neighbours.

    area    (pieces,) in pixels
    sums    (features, pieces)
    image   (pieces,) which image of the stack each is in; never decreasing
    edges   (lower number, higher number) for each pair of neighbours
    sides   for each edge, how many pixel sides the two share; None if that is not known
    """

    area: Counts
    sums: Features
    image: Indices
    edges: tuple[Indices, Indices]
    sides: Counts | None = None

    def __len__(self) -> int:
        return len(self.area)

    @property
    def means(self) -> Features:
        return np.asarray((self.sums / np.maximum(self.area, 1)).astype(np.float32))

    def merged(self, into: Indices, kept: Indices, *, with_edges: bool = True) -> "Pieces":
        """The pieces after each has joined number `into` of those `kept`."""
        sums = sum_by(into, [self.area, *self.sums], len(kept))
        sums[:, 0] = 0
        if not with_edges:
            return Pieces(sums[0], sums[1:], self.image[kept], (into[:0], into[:0]))
        one, other = (gather(into, ends) for ends in self.edges)
        apart = ((one != other) & (one > 0) & (other > 0)).nonzero()[0]
        if self.sides is not None:
            apart = apart.repeat(self.sides[apart])
        one, other, sides = count_pairs([(one[apart], other[apart])], len(kept))
        return Pieces(sums[0], sums[1:], self.image[kept], (one, other), None if self.sides is None else sides)


def number_pieces(labels: Labels) -> tuple[Indices, int]:
    """Number the pieces of (images, *shape) labels that are connected through their sides, in raster order.

    Invalid pixels get 0. Also returns how many numbers there are, 0 included.
    """
    # The images are laid end to end, each with an invalid row after it.
    images, rows, *rest = labels.shape
    spaced = np.zeros((images, rows + (images > 1), *rest), f"u{labels.itemsize}")
    np.add(labels, 1, out=spaced[:, :rows], casting="unsafe")
    joined = spaced.reshape(-1, *rest)
    numbers, count = cc3d.connected_components(joined, connectivity=4 if joined.ndim == 2 else 6, return_N=True)
    return np.ascontiguousarray(numbers.reshape(spaced.shape)[:, :rows]), count + 1


def exact_sums(colors: Colors) -> RunColors:
    flat = colors.reshape(len(colors), -1)
    return lambda runs: np.add.reduceat(flat, runs.starts, axis=1)


def estimated_sums(colors_at: ColorsAt) -> RunColors:
    """From the middle pixel of each run, for where converting every pixel would take too long."""
    return lambda runs: colors_at(runs.starts + (runs.lengths >> 1)) * runs.lengths


def measure_pieces(numbers: Indices, count: int, run_colors: RunColors) -> tuple[Pieces, Runs]:
    runs = find_runs(numbers)
    piece, lengths = runs.labels.astype(np.intp), runs.lengths.astype(np.float64)
    images, *positions = unravel(runs.starts, numbers.shape)
    positions[-1] = positions[-1] + (lengths - 1) / 2
    area = np.bincount(piece, lengths, count)
    sums = sum_by(piece, [*run_colors(runs), *(at * lengths for at in positions)], count)
    image = np.zeros(count, np.intp)
    image[piece] = images
    one, other, sides = count_pairs(label_pairs(numbers, range(1, numbers.ndim)), count)
    real = slice(one.searchsorted(1), None)
    area[0] = image[0] = sums[:, 0] = 0
    return Pieces(area, sums, image, (one[real], other[real]), sides[real]), runs
