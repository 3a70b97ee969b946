"""The connected pieces of a label map: their sizes, mean features and neighbours."""

from collections.abc import Callable
from dataclasses import dataclass

import cc3d
import numpy as np

from slic_cli.core.arrays import INVALID, Colors, ColorsAt, Counts, Features, Indices, Labels, Mask
from slic_cli.core.faces import Runs, count_pairs, find_runs, label_pairs, sum_by, unravel
from slic_cli.core.kernels.runs import number_runs, sum_pairs, touching_runs
from slic_cli.core.kernels.select import gather
from slic_cli.core.kernels.sums import paired, sum_paired

# Gives the (bands, runs) sums of the colours along each run.
RunColors = Callable[[Runs], Colors]
# From this mean length of a run, working on runs is quicker than working on pixels. The results are the same.
_LONG_RUNS = 16


@dataclass(frozen=True)
class Pieces:
    """A graph of regions. Piece 0 stands for the invalid pixels: it has no area and no neighbours.

    area    (pieces,) in pixels
    sums    (features, pieces)
    image   (pieces,) which image of the stack each is in; never decreasing
    edges   (lower number, higher number) for each pair of neighbours
    sides   for each edge, how many pixel sides the two share
    """

    area: Counts
    sums: Features
    image: Indices
    edges: tuple[Indices, Indices]
    sides: Counts

    def __len__(self) -> int:
        return len(self.area)

    @property
    def means(self) -> Features:
        return np.asarray((self.sums / np.maximum(self.area, 1)).astype(np.float32, copy=False))

    def firsts(self, images: int) -> Indices:
        """Each image's first piece, and then the number of pieces."""
        return self.image[1:].searchsorted(np.arange(images + 1)) + 1

    def counts(self, images: int) -> Counts:
        """How many pieces each image has."""
        firsts = self.firsts(images)
        return firsts[1:] - firsts[:-1]

    def merged(self, into: Indices, kept: Indices, edges_in: Mask | None = None) -> "Pieces":
        """The pieces after each has joined number `into` of those `kept`. Only the images of `edges_in` keep edges."""
        sums = sum_by(into, [self.area, *self.sums], len(kept))
        sums[:, 0] = 0
        (one, other), sides = self.edges, self.sides
        if edges_in is not None and (wanted := np.count_nonzero(edges_in)) < len(edges_in):
            chosen = edges_in[self.image][one].nonzero()[0] if wanted else slice(0)
            one, other, sides = one[chosen], other[chosen], sides[chosen]
        if len(one):
            one, other, sides = sum_pairs(gather(into, one), gather(into, other), sides, len(kept))
        return Pieces(sums[0], sums[1:], self.image[kept], (one, other), sides)


def exact_sums(colors: Colors) -> RunColors:
    flat = colors.reshape(len(colors), -1)
    return lambda runs: np.add.reduceat(flat, runs.starts, axis=1)


def estimated_sums(colors_at: ColorsAt) -> RunColors:
    """From the middle pixel of each run, for where converting every pixel would take too long."""
    return lambda runs: colors_at(runs.starts + (runs.lengths >> 1)) * runs.lengths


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


def piece_runs(labels: Labels) -> tuple[Runs, int]:
    """The runs of `number_pieces`' map, and its count."""
    runs = find_runs(labels)
    if labels.size < _LONG_RUNS * len(runs.starts):
        numbers, count = number_pieces(labels)
        return Runs(runs.starts, runs.lengths, gather(numbers, runs.starts).astype(np.intp)), count
    piece, count = number_runs(runs, [touching_runs(runs, labels.shape, axis) for axis in range(1, labels.ndim - 1)])
    return Runs(runs.starts, runs.lengths, piece), count


@dataclass(frozen=True)
class PieceMap:
    """Which piece each pixel is in: `numbers` has one entry for each pixel or, with `runs`, for each of those."""

    numbers: Indices
    runs: Runs | None = None

    def paint(self, table: Labels) -> Labels:
        """The flat map with each piece's entry of `table`."""
        painted = gather(table, self.numbers)
        return painted if self.runs is None else painted.repeat(self.runs.lengths)

    def label_of_each(self, labels: Labels, count: int) -> Labels:
        label = np.full(count, INVALID)
        label[self.numbers] = labels.ravel() if self.runs is None else gather(labels, self.runs.starts)
        return label

    def as_runs(self, shape: tuple[int, ...]) -> Runs:
        return self.runs or find_runs(self.numbers.reshape(shape))


def find_pieces(labels: Labels, colors: Colors | RunColors) -> tuple[Pieces, PieceMap]:
    """The pieces of (images, *shape) labels.

    Give the colours as an array where pieces are a few pixels wide, and by runs where they are wider.
    """
    if callable(colors):
        runs = find_runs(labels)
        if labels.size >= _LONG_RUNS * len(runs.starts):
            pieces, runs = pieces_of_runs(runs, labels.shape, colors)
            return pieces, PieceMap(runs.labels, runs)
    numbers, count = number_pieces(labels)
    one, other, sides = count_pairs(label_pairs(numbers, range(1, numbers.ndim)), count)
    real = slice(one.searchsorted(1), None)
    edges = one[real], other[real], sides[real]
    if callable(colors):
        runs = Runs(runs.starts, runs.lengths, gather(numbers, runs.starts).astype(np.intp))
        return _measure(runs, count, labels.shape, colors(runs), edges), PieceMap(runs.labels, runs)
    flat = numbers.ravel().astype(np.intp)
    rows = [*colors, *np.indices(labels.shape[1:], np.float32, sparse=True), 1]
    totals = sum_paired(flat, paired(rows, labels.shape), count)[: len(rows)]
    totals[:, 0] = 0
    # Pieces are numbered in raster order, so an image's pieces end at its highest number.
    image = np.zeros(count, np.intp)
    if len(labels) > 1:
        ends = np.maximum.accumulate(numbers.reshape(len(labels), -1).max(axis=1)).astype(np.intp)
        image = np.arange(len(labels)).repeat(np.diff(ends, prepend=-1))
    return Pieces(totals[-1], totals[:-1], image, edges[:2], edges[2]), PieceMap(flat)


def pieces_of_runs(runs: Runs, shape: tuple[int, ...], run_colors: RunColors) -> tuple[Pieces, Runs]:
    """Like `find_pieces`, for labels that are given as their runs."""
    contacts = [touching_runs(runs, shape, axis) for axis in range(1, len(shape))]
    piece, count = number_runs(runs, contacts[:-1])
    between = []
    for one, other, sides in contacts:
        one, other = gather(piece, one), gather(piece, other)
        apart = ((one != other) & (one > 0) & (other > 0)).nonzero()[0]
        between.append((gather(one, apart), gather(other, apart), gather(sides, apart)))
    one, other, sides = map(np.concatenate, zip(*between, strict=True))
    edges = sum_pairs(one, other, sides, count)
    numbered = Runs(runs.starts, runs.lengths, piece)
    return _measure(numbered, count, shape, run_colors(runs), edges), numbered


def _measure(
    runs: Runs, count: int, shape: tuple[int, ...], colors: Colors, edges: tuple[Indices, Indices, Counts]
) -> Pieces:
    piece, lengths = runs.labels, runs.lengths.astype(np.float64)
    images, *positions = unravel(runs.starts, shape)
    positions[-1] = positions[-1] + (lengths - 1) / 2
    area = np.bincount(piece, lengths, count)
    sums = sum_by(piece, [*colors, *(at * lengths for at in positions)], count)
    image = np.zeros(count, np.intp)
    if shape[0] > 1:
        image[piece] = images
    area[0] = image[0] = sums[:, 0] = 0
    return Pieces(area, sums, image, edges[:2], edges[2])
