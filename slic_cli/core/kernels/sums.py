"""Sums by group, two rows at a time.

Adding into a table waits for each previous addition, so one complex addition does the work of two real ones.
"""

from collections.abc import Sequence

import numpy as np

from slic_cli.core.arrays import Floats, Indices
from slic_cli.raster import Array


def paired(rows: Sequence[Floats | int], shape: tuple[int, ...]) -> Array:
    """Rows that broadcast to `shape`, as half as many flat complex rows. An odd row out is paired with zeros."""
    pairs = np.empty(((len(rows) + 1) // 2, *shape), np.complex64)
    for pair, real, imaginary in zip(pairs, rows[::2], [*rows[1::2], 0], strict=False):
        pair.real, pair.imag = real, imaginary
    return pairs.reshape(len(pairs), -1)


def sum_paired(group: Indices, pairs: Array, count: int) -> Floats:
    """(rows, count): the sum of each of the rows that were `paired` over each group. A row of zeros may follow."""
    totals = np.zeros((len(pairs), count), pairs.dtype)
    for total, pair in zip(totals, pairs, strict=True):
        np.add.at(total, group, pair)
    return totals.view(pairs.real.dtype).reshape(len(pairs), count, 2).swapaxes(1, 2).reshape(-1, count)
