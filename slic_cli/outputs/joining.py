"""One table or one graph from the parts that a stage's tasks made, without holding the whole."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np

from slic_cli.raster import Array
from slic_cli.scratch import Arrays, Stage
from slic_cli.write.arrays import Pieces, write_npz
from slic_cli.write.csv import table_header, table_rows

_SAME_IN_EVERY_PART = ("feature_names", "class_names")


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    """Arrays of one output, to be stored beside those of others."""
    return {f"{prefix}.{name}": values for name, values in arrays.items()} | {prefix: np.array(list(arrays))}


def load_prefixed(stage: Stage, index: int, prefix: str) -> Arrays:
    names = stage.load(index, prefix)[prefix].tolist()
    return dict(zip(names, stage.load(index, *(f"{prefix}.{name}" for name in names)).values(), strict=True))


def table_part(columns: Mapping[str, Array]) -> Arrays:
    texts = {"features.header": table_header(columns), "features.rows": table_rows(columns)}
    return {name: np.frombuffer(text, np.uint8) for name, text in texts.items()}


def join_table(path: Path, stage: Stage) -> None:
    with path.open("wb") as file:
        file.write(stage.load(0, "features.header")["features.header"].data)
        file.writelines(part["features.rows"].data for part in stage.each("features.rows"))


def graph_part(graph: Mapping[str, Array]) -> Arrays:
    sizes = [len(graph["x"]), len(graph["edge_attr"]), len(graph.get("ptr", [0])) - 1]
    return prefixed("graph", graph) | {"graph.sizes": np.array(sizes, np.int64)}


def join_graph(path: Path, stage: Stage) -> None:
    """Parts that have a `ptr` are batches of graphs, and number their own nodes from 0. Others share one numbering."""
    first = load_prefixed(stage, 0, "graph")
    sizes = [part["graph.sizes"] for part in stage.each("graph.sizes")]
    ends = np.cumsum([np.zeros(3, np.int64), *sizes], axis=0)
    nodes, edges, graphs = ends[-1].tolist()
    first_node, first_graph = ends[:-1, 0] * ("ptr" in first), ends[:-1, 2]

    def parts(name: str) -> Iterator[Array]:
        return (part[f"graph.{name}"] for part in stage.each(f"graph.{name}"))

    def joined(name: str, sample: Array) -> Pieces:
        if name in _SAME_IN_EVERY_PART:
            return Pieces.of(sample)
        if name == "edge_index":
            rows = (part[row] + at for row in (0, 1) for part, at in zip(parts(name), first_node, strict=True))
            return Pieces((2, edges), sample.dtype, rows)
        if name == "ptr":
            later = (part[1:] + at for part, at in zip(parts(name), first_node, strict=True))
            return Pieces((graphs + 1,), sample.dtype, chain([sample[:1]], later))
        if name == "batch":
            return Pieces((nodes,), sample.dtype, map(np.add, parts(name), first_graph))
        return Pieces((edges if name == "edge_attr" else nodes, *sample.shape[1:]), sample.dtype, parts(name))

    with path.open("wb") as file:
        write_npz(file, {name: joined(name, sample) for name, sample in first.items()})
