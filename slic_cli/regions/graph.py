"""The region adjacency graph, in the layout of `torch_geometric.data.Data`."""

import numpy as np

from slic_cli.raster import Array
from slic_cli.regions.statistics import AXIS_NAMES, Regions

_NOT_INPUTS = ("label", "class", "purity")


def build_graph(regions: Regions, features: dict[str, Array], colors: Array) -> dict[str, Array]:
    """`colors` are each slot's mean working colours. Edges are sorted by source, then target."""
    one, other, faces = (values[regions.contacts[0] > 0] for values in regions.contacts)
    node = np.zeros(regions.slots, np.int64)
    node[regions.present] = np.arange(len(regions.present))
    edge_index = node[np.array([np.concatenate([one, other]), np.concatenate([other, one])])]
    attributes = np.stack([faces, np.linalg.norm(colors[one] - colors[other], axis=1)], axis=1)
    order = np.argsort(edge_index[0] * len(node) + edge_index[1])
    names = [name for name in features if name not in _NOT_INPUTS]
    with np.errstate(over="ignore"):
        graph = {
            "x": np.stack([features[name] for name in names], axis=1).astype(np.float32),
            "feature_names": np.array(names),
            "pos": np.stack([features[name] for name in AXIS_NAMES[::-1] if name in features], axis=1).astype(
                np.float32
            ),
            "edge_index": edge_index.take(order, axis=1),
            "edge_attr": np.tile(attributes, (2, 1))[order].astype(np.float32),
        }
    return graph | ({"y": features["class"]} if "class" in features else {})
