"""Coarser superpixels as unions of finer ones, by the merging that the clean-up uses."""

import math
from collections.abc import Sequence

import numpy as np

from slic_cli.core.arrays import Counts, Floats, Indices
from slic_cli.core.color import Tone, lab
from slic_cli.core.grid import make_metric, plan_grid
from slic_cli.core.kernels.runs import sum_pairs
from slic_cli.core.merge import MergeRule, merge
from slic_cli.core.pieces import Pieces
from slic_cli.core.tuning import COARSER
from slic_cli.settings import Settings


def coarser_parents(
    area: Counts,
    mean_colors: Floats,
    centroids: Floats,
    edges: Indices,
    tone: Tone,
    settings: Settings,
    spacing: tuple[float, ...],
    counts: Sequence[int],
) -> list[Indices]:
    """For each of `counts`, the coarser id from 0 of every superpixel. Each level is nested in the next coarser.

    `mean_colors` (K, bands) are working colours, `centroids` are (K, axes), and `edges` (2, E) may hold each pair
    once or twice. A level has more ids than its count only if the valid area has more separate pieces.
    """
    total, one, other = float(area.sum()), *(edges + 1)
    sums = np.pad((np.concatenate([mean_colors, centroids], axis=1) * area[:, None]).T, ((0, 0), (1, 0)))
    one, other, _ = sum_pairs(one, other, np.ones(len(one), np.intp), len(area) + 1)
    fine = Pieces(
        np.append([0.0], area), sums, np.zeros(len(area) + 1, np.intp), (one, other), np.ones(len(one), np.intp)
    )
    into, parents = np.arange(len(fine)), {}
    for count in sorted(set(counts), reverse=True):
        if total:
            grid = plan_grid((math.ceil(total),) * len(spacing), spacing, max(total / count, 1))
            metric = make_metric(
                mean_colors.shape[1], tone.space is lab, grid, (1,) * len(spacing), settings.compactness, COARSER
            )
            level = fine.merged(into, np.arange(into.max() + 1))
            into = merge(level, np.array([count]), MergeRule(metric, COARSER))[0][into]
        parents[count] = into[1:] - 1
    return [parents[count] for count in counts]
