"""The region adjacency graph, in the layout of `torch_geometric.data.Data`."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from slic_cli.raster import Array, Streamed
from slic_cli.regions.columns import AXIS_NAMES, Columns
from slic_cli.regions.runs import Regions, stable_order
from slic_cli.regions.tally import Tally

_NOT_INPUTS = ("label", "class", "purity", "labelled")


def touching(regions: Regions) -> Array:
    """(3, E): the lower id, the higher id and the sides shared for each pair that touches, sorted. Ids are from 0."""
    one, other, sides = regions.contacts
    first = np.searchsorted(one, 1)
    return np.array([one[first:] - 1, other[first:] - 1, sides[first:]])


def rows_of(ids: Array, wanted: Array) -> Array:
    """Where each of `wanted` stands among the sorted `ids`. Unless the clean-up is off, these have no gaps."""
    return wanted if len(ids) == 0 or ids[-1] == len(ids) - 1 else np.searchsorted(ids, wanted)


def node_arrays(columns: Columns) -> dict[str, Array]:
    names = [name for name in columns if name not in _NOT_INPUTS]
    with np.errstate(over="ignore"):
        by_column = np.array([columns[name] for name in names], np.float32)
    position = by_column[[names.index(name) for name in AXIS_NAMES[::-1] if name in columns]]
    nodes = {"x": by_column.T.copy(), "feature_names": np.array(names), "pos": position.T.copy()}
    return nodes | ({"y": columns["class"]} if "class" in columns else {})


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


def join_graphs(parts: Sequence[Mapping[str, Array]]) -> dict[str, Streamed]:
    """Parts that have a `ptr` are batches of graphs, and number their own nodes from 0. Others share one numbering."""
    sizes = [(len(part["pos"]), len(part["edge_attr"]), len(part.get("ptr", [0])) - 1) for part in parts]
    first, ends = parts[0], np.cumsum([(0, 0, 0), *sizes], axis=0)
    nodes, edges, graphs = ends[-1].tolist()

    def each(name: str, counted_from: Array | None = None) -> Iterator[Array]:
        values = (part[name] for part in parts)
        return values if counted_from is None or "ptr" not in first else map(np.add, values, counted_from)

    def joined(name: str, sample: Array) -> Streamed:
        if name in ("feature_names", "class_names"):
            return Streamed.of(sample)
        if name == "edge_index":
            return Streamed((2, edges), sample.dtype, (part[row] for row in (0, 1) for part in each(name, ends[:, 0])))
        if name == "ptr":
            return Streamed(
                (graphs + 1,), sample.dtype, chain([sample[:1]], (part[1:] for part in each(name, ends[:, 0])))
            )
        shape = (edges if name == "edge_attr" else nodes, *sample.shape[1:])
        return Streamed(shape, sample.dtype, each(name, ends[:, 2] if name == "batch" else None))

    return {name: joined(name, sample) for name, sample in first.items()}
