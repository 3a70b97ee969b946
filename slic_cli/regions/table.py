"""Superpixels that have been measured, and the features and the graph that follow."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from slic_cli.raster import Array
from slic_cli.regions.columns import Columns, feature_columns
from slic_cli.regions.graph import join_graphs, node_arrays
from slic_cli.regions.tally import Tally, Wanted


@dataclass(frozen=True)
class Table:
    """The superpixels of one image, of several, or of a section of a large one.

    start     what turns an id of the tally into a label, for all rows or for each
    edges     gives the edges of the graph that leave these rows
    votes     `class`, `purity` and `labelled`, if there is a truth
    parents   for each count of --coarser, each row's label in that map
    frames    of several images: the number of each, and `ptr`, where its rows start
    blanks    of a section: the bands in which some superpixel of the whole image has no value
    polygons  traces the rows' outlines
    describe  puts the columns in a file's own terms
    """

    rows: Tally
    wanted: Wanted
    start: int | Array
    edges: Callable[[], dict[str, Array]]
    votes: Columns = field(default_factory=dict)
    class_names: Mapping[int, str] | None = None
    parents: Mapping[int, Array] = field(default_factory=dict)
    frames: tuple[Array, Array] | None = None
    blanks: Array | None = None
    polygons: Callable[[float], Array] | None = None
    describe: Callable[[Columns], Columns] = dict

    def features(self) -> Columns:
        columns = self._columns() | {
            f"parent_{count}": labels.astype(np.int64) for count, labels in self.parents.items()
        }
        if self.class_names:  # which are empty where no pixel has a vote
            columns["class"] = np.append(self._names(), [""])[np.where(columns["labelled"] > 0, columns["class"], -1)]
        return columns if self.frames is None else {"frame": self.frames[0].repeat(np.diff(self.frames[1]))} | columns

    def graph(self) -> dict[str, Array]:
        graph = (
            node_arrays(self._columns()) | ({"class_names": self._names()} if self.class_names else {}) | self.edges()
        )
        if self.frames is not None:
            numbers, ptr = self.frames
            graph |= {"ptr": ptr, "batch": (numbers - numbers[0]).repeat(np.diff(ptr))}
        return graph

    def _columns(self) -> Columns:
        return self.describe(feature_columns(self.rows, self.start, self.wanted, self.blanks)) | self.votes

    def _names(self) -> Array:
        """As an array that a class number indexes."""
        names = self.class_names or {}
        return np.array([names.get(number, "") for number in range(max(names) + 1)])


def features_of(tables: Iterable[Table]) -> Columns:
    """Their features end to end, in new arrays."""
    parts = [table.features() for table in tables]
    return {name: np.concatenate([columns[name] for columns in parts]) for name in parts[0]}


def graph_of(tables: Iterable[Table]) -> dict[str, Array]:
    parts = [table.graph() for table in tables]
    return parts[0] if len(parts) == 1 else {name: values.whole() for name, values in join_graphs(parts).items()}
