"""Cut superpixels in two, where clusters have died out or been merged for being too small."""

import numpy as np

from slic_cli.core.arrays import INVALID, Counts, Indices, Labels, Mask
from slic_cli.core.faces import Runs, find_runs, label_type, unravel
from slic_cli.core.kernels.select import least_in_each_group, lowest_in_each_image
from slic_cli.core.pieces import Pieces, piece_runs
from slic_cli.errors import ImageError

# With a least area a cut can fail, so more pieces and more directions are tried.
_ATTEMPTS = 8


def split_largest(labels: Labels, runs: Runs, pieces: Pieces, wanted: Counts, min_area: float) -> Labels:
    """Cut up to `wanted[i]` of image i's largest pieces in two connected parts of `min_area` or more.

    `runs` are labelled by piece. The second parts get new labels.
    """
    divisible = np.flatnonzero(pieces.area >= 2 * max(min_area, 1))
    image, smallness = pieces.image[divisible], 1 / pieces.area[divisible]
    for attempt in range(_ATTEMPTS if len(divisible) else 0):
        tried = np.zeros(len(pieces), bool)
        tried[divisible[lowest_in_each_image(image, smallness, wanted * (4 << attempt if min_area > 1 else 1))]] = True
        pixels, piece = _second_parts(runs, labels.shape, tried, attempt)
        second = np.bincount(piece, minlength=len(pieces))[divisible]
        good = np.flatnonzero(np.minimum(second, pieces.area[divisible] - second) >= max(min_area, 1))
        if len(good):
            chosen = np.zeros(len(pieces), bool)
            chosen[divisible[good[lowest_in_each_image(image[good], smallness[good], wanted)]]] = True
            first_free = int(labels.max()) + 2  # one more, in case the spare label is not in use
            labels = labels.astype(label_type(first_free + len(pieces)))
            labels.ravel()[pixels[chosen[piece]]] = first_free + piece[chosen[piece]]
            return labels
    raise ImageError("its valid area is too ragged for so many superpixels of that --min-area: lower one of the two")


def _second_parts(runs: Runs, shape: tuple[int, ...], tried: Mask, attempt: int) -> tuple[Indices, Indices]:
    """The pixels that the `tried` pieces would give away, and the piece of each."""
    chosen = np.flatnonzero(tried[runs.labels])
    chosen = chosen[runs.labels[chosen].argsort(kind="stable")]
    lengths = runs.lengths[chosen]
    pixels = np.arange(lengths.sum()) + (runs.starts[chosen] + lengths - lengths.cumsum()).repeat(lengths)
    piece = runs.labels[chosen].repeat(lengths)
    each = find_runs(piece)
    positions = np.array(unravel(pixels, shape)[1:])
    if attempt:
        depth = np.random.default_rng(attempt).normal(size=len(positions)) @ positions
    else:  # across the longest side
        sides = np.maximum.reduceat(positions, each.starts, 1) - np.minimum.reduceat(positions, each.starts, 1)
        depth = positions[sides.argmax(axis=0).repeat(each.lengths), np.arange(len(pixels))]
    pixels = pixels[np.lexsort((depth, piece))]
    far_half = np.arange(len(pixels)) >= (each.starts + each.lengths // 2).repeat(each.lengths)
    # Either half may fall apart. The first part is what stays together once the far half's largest bit is gone.
    rest = ~_in_largest_bit(shape, pixels, piece, far_half)
    second = ~_in_largest_bit(shape, pixels, piece, rest)
    return pixels[second], piece[second]


def _in_largest_bit(shape: tuple[int, ...], pixels: Indices, piece: Indices, member: Mask) -> Mask:
    """Which pixels lie in the largest connected bit of their piece's members."""
    labels = np.full(shape, INVALID, label_type(piece[-1] + 1))
    labels.ravel()[pixels[member]] = piece[member]
    runs, count = piece_runs(labels)
    bit = runs.labels[runs.starts.searchsorted(pixels, "right") - 1]
    owner = np.zeros(count, np.intp)
    owner[bit] = piece
    largest = least_in_each_group(owner[1:], 1 / np.bincount(bit, minlength=count)[1:], piece[-1] + 1)[1] + 1
    return np.isin(bit, largest)
