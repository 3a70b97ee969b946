"""Which of two superpixels a pixel is nearer to, by SLIC's distance to their means."""

import numpy as np

from slic_cli.core.arrays import INVALID, Features, Labels
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.select import gather

_FAR_AWAY = 1e15
# In units of m²: a smaller lean is a tie, which rounding must not decide.
TIE = 1e-3


def scaled_means(means: Features, metric: Metric) -> Features:
    """(features, ids + 1) for `duels`. INVALID picks the last entry, which lies so far away that it always loses."""
    table = np.zeros((len(means), means.shape[1] + 1), np.float32)
    np.multiply(means, metric.scale, out=table[:, :-1])
    table[-1, INVALID] = _FAR_AWAY
    return table


def duels(rivals: Labels, table: Features) -> tuple[Features, Features]:
    """For (2, n) pairs of superpixels a and b: the `slopes` b - a, and the `middle` between the two.

    A pixel p is nearer to b by |p - a|² - |p - b|², which is twice the sum of `slopes * (p - middle)`. That needs one
    product, and stays precise far from the origin.
    """
    both = gather(table, rivals, 1)
    slopes = both[:, 1] - both[:, 0]
    middle = both[:, 1] + both[:, 0]
    middle *= 0.5
    return slopes, middle
