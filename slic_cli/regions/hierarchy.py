"""Coarser superpixels as unions of finer ones, by the merging that the clean-up uses."""

from collections.abc import Sequence

import numpy as np

from slic_cli.core.arrays import Indices
from slic_cli.core.color import Tone, lab
from slic_cli.core.grid import make_metric, plan_grid
from slic_cli.core.islands import share_out
from slic_cli.core.kernels.runs import components, sum_pairs
from slic_cli.core.merge import MergeRule, merge
from slic_cli.core.pieces import Pieces
from slic_cli.core.tuning import COARSER
from slic_cli.raster import Array
from slic_cli.regions.graph import rows_of
from slic_cli.regions.tally import Tally
from slic_cli.settings import Settings


def parents_of(
    rows: Tally, pairs: Array, tone: Tone, settings: Settings, spacing: tuple[float, ...], counts: Sequence[int]
) -> dict[int, Indices]:
    """For each of `counts`, the coarser id from 0 of each row of the tally. Each level is nested in the next coarser.

    A count above the number of rows leaves them as they are.
    """
    area, edges = rows["area"], rows_of(rows["id"], pairs[:2])
    if not len(area):
        return {count: np.zeros(0, np.int32) for count in counts}
    # The colour of the mean serves as well as the mean of the colours, and spares converting every pixel.
    colors = tone.colors((rows["sum"] / np.maximum(rows["count"], 1))[list(tone.bands)].T)
    pieces = np.bincount(components(len(area), edges[0], edges[1]), area).astype(np.int64)
    sums = np.pad(np.concatenate([colors, rows["position"] / area]) * area, ((0, 0), (1, 0)))
    one, other, _ = sum_pairs(edges[0] + 1, edges[1] + 1, np.ones(edges.shape[1], np.intp), len(area) + 1)
    fine = Pieces(
        np.append([0.0], area), sums, np.zeros(len(area) + 1, np.intp), (one, other), np.ones(len(one), np.intp)
    )
    into, parents, left, total = np.arange(len(fine)), {}, len(area), int(area.sum())
    for count in sorted(set(counts), reverse=True):
        # As in segmenting, islands may come on top of a count, or a speckled mask would leave the main area undivided.
        left = min(left, max(count, share_out(pieces, Settings(n_segments=count), spacing).count))
        grid = plan_grid((total,) * len(spacing), spacing, max(total / left, 1))
        metric = make_metric(len(colors), tone.space is lab, grid, (1,) * len(spacing), settings.compactness, COARSER)
        level = fine.merged(into, np.arange(into.max() + 1))
        into = merge(level, np.array([left]), MergeRule(metric, COARSER))[0][into]
        parents[count] = (into[1:] - 1).astype(np.int32)
    return parents
