"""The region adjacency graph, in the layout of `torch_geometric.data.Data`."""

from collections.abc import Mapping, Sequence

import numpy as np

from slic_cli.core.color import Tone
from slic_cli.core.islands import share_out
from slic_cli.core.kernels.runs import components
from slic_cli.raster import Array
from slic_cli.regions.classes import name_table
from slic_cli.regions.hierarchy import coarser_parents
from slic_cli.regions.runs import Regions, stable_order
from slic_cli.regions.table import AXIS_NAMES, Columns
from slic_cli.regions.tally import Tally
from slic_cli.settings import Settings

_NOT_INPUTS = ("label", "class", "purity", "labelled")


def touching(regions: Regions) -> Array:
    """(3, E): the lower id, the higher id and the sides shared for each pair that touches, sorted. Ids are from 0."""
    one, other, sides = regions.contacts
    first = np.searchsorted(one, 1)
    return np.array([one[first:] - 1, other[first:] - 1, sides[first:]])


def rows_of(ids: Array, wanted: Array) -> Array:
    """Where each of `wanted` stands among the sorted `ids`. Unless the clean-up is off, these have no gaps."""
    return wanted if len(ids) == 0 or ids[-1] == len(ids) - 1 else np.searchsorted(ids, wanted)


def node_arrays(columns: Columns, class_names: Mapping[int, str] | None = None) -> dict[str, Array]:
    names = [name for name in columns if name not in _NOT_INPUTS]
    with np.errstate(over="ignore"):
        by_column = np.array([columns[name] for name in names], np.float32)
    position = by_column[[names.index(name) for name in AXIS_NAMES[::-1] if name in columns]]
    nodes = {"x": by_column.T.copy(), "feature_names": np.array(names), "pos": position.T.copy()}
    if "class" in columns:
        nodes["y"] = columns["class"]
    return nodes | ({"class_names": name_table(class_names)} if class_names else {})


def edge_arrays(rows: Tally, pairs: Array) -> dict[str, Array]:
    """Both directions of `pairs` (see `touching`), between the superpixels of a tally with colours."""
    ids, colors = rows["id"], rows["color"] / rows["area"]
    one, other = rows_of(ids, pairs[:2])
    difference = colors.take(one, axis=1) - colors.take(other, axis=1)
    attributes = np.empty((len(one), 2), np.float32)
    attributes[:, 0], attributes[:, 1] = pairs[2], np.sqrt((difference * difference).sum(axis=0))
    # With the backward edges first, a stable sort by source leaves each node's targets in order too.
    both = np.concatenate([other, one, one, other]).reshape(2, -1)
    order = stable_order(both[0], len(ids))
    return {"edge_index": both.take(order, axis=1), "edge_attr": attributes.take(order, axis=0, mode="wrap")}


def parents_of(
    rows: Tally, pairs: Array, tone: Tone, settings: Settings, spacing: tuple[float, ...], counts: Sequence[int]
) -> list[Array]:
    """For each count, each row's parent id from 0. A count above the number of rows leaves them as they are."""
    area, edges = rows["area"], rows_of(rows["id"], pairs[:2])
    if not len(area):
        return [np.zeros(0, np.int32) for _ in counts]
    # The colour of the mean serves as well as the mean of the colours, and spares converting every pixel.
    means = (rows["sum"] / np.maximum(rows["count"], 1))[list(tone.bands)]
    colors, centroids = tone.colors(means.T).T, (rows["position"] / area).T
    # As in segmenting, islands may come on top of a count, or a speckled mask would leave the main area undivided.
    pieces = np.bincount(components(len(area), edges[0], edges[1]), area).astype(np.int64)
    totals, finer = {}, len(area)
    for count in sorted(counts, reverse=True):
        totals[count] = finer = min(finer, max(count, share_out(pieces, Settings(n_segments=count), spacing).count))
    return coarser_parents(area, colors, centroids, edges, tone, settings, spacing, [totals[one] for one in counts])
