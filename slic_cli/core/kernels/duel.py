"""Which of two superpixels a pixel is nearer to, by SLIC's distance to their means."""

import numpy as np

from slic_cli.core.arrays import INVALID, Features, Floats, Labels
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.select import gather

_FAR_AWAY = 1e15
# In units of m²: a smaller lean is a tie, which rounding must not decide.
TIE = 1e-3


def scaled_means(means: Features, metric: Metric) -> Features:
    """(features, ids + 1) for `leans`. INVALID picks the last entry, which lies so far away that it always loses."""
    table = np.zeros((len(means), means.shape[1] + 1), np.float32)
    np.multiply(means, metric.scale, out=table[:, :-1])
    table[-1, INVALID] = _FAR_AWAY
    return table


def leans(features: Features, first: Labels, second: Labels, table: Features, bands: int) -> tuple[Floats, ...]:
    """How much nearer each pixel is to its `second` superpixel than to its `first`, in squared distance.

    Returns the part due to colour, the part due to position, and the squared colour distance between the two means.
    `features` must be scaled like the table, and are overwritten.
    """
    # |p - a|² - |p - b|² is (b - a)·(2p - a - b), which needs one product and stays precise far from the origin.
    start, gap = gather(table, first, 1), gather(table, second, 1)
    gap -= start
    features -= start
    features += features
    features -= gap
    features *= gap
    contrast = np.square(gap[:bands], out=gap[:bands])
    return np.add.reduce(features[:bands]), np.add.reduce(features[bands:]), np.add.reduce(contrast)
