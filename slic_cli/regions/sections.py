"""The table of an image in windows.

Each window is tallied. The tallies are then joined for each section of consecutive ids, from just the windows that hold
them. So no process holds more than a window or a section, whether there are ten superpixels or ten million.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from slic_cli.box import Box
from slic_cli.classes import Classes
from slic_cli.core.color import Tone
from slic_cli.core.faces import INVALID, Runs, find_runs
from slic_cli.raster import Array, Raster
from slic_cli.regions.columns import bands_with_blanks
from slic_cli.regions.graph import edge_arrays, touching
from slic_cli.regions.hierarchy import parents_of
from slic_cli.regions.median import Histogram, histogram, median_of_parts
from slic_cli.regions.polygons import trace_parts
from slic_cli.regions.runs import Regions, paint_runs, sum_by_pair
from slic_cli.regions.table import Table
from slic_cli.regions.tally import Tally, Wanted, colors_of, join, select, tally
from slic_cli.regions.votes import class_columns, count_votes
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.settings import Settings

_MOST_IN_A_SECTION = 1 << 14
# Wide superpixels have long outlines, so a section also has a limit on the sum of their widths, in pixels.
_WIDTHS_IN_A_SECTION = 1 << 19


@dataclass(frozen=True)
class Sections:
    """The rows of `count` superpixels in an image of that `shape`. `truth` is any sample of it, for its legend.

    The other fields are set by `joined`:
    parts    what `tally_window` gave
    holders  for each section, the windows that hold its ids
    stage    each section's rows, pairs and votes
    merged   one result, with each section's parents
    firsts   the rows before each section
    """

    shape: tuple[int, ...]
    count: int
    tone: Tone
    settings: Settings
    spacing: tuple[float, ...]
    wanted: Wanted
    truth: Classes | None = None
    ignore_class: int | None = None
    parts: Stage = ()
    holders: Sequence[Sequence[int]] = ()
    stage: Stage = ()
    merged: Stage = ()
    firsts: Sequence[int] = ()
    blanks: Array | None = None

    @property
    def size(self) -> int:
        width = (math.prod(self.shape) / max(1, self.count)) ** (1 / len(self.shape))
        return max(1, min(_MOST_IN_A_SECTION, int(_WIDTHS_IN_A_SECTION / width)))

    def tally_window(self, ids: Array, box: Box, raster: Raster | None, truth: Classes | None) -> dict[str, Any]:
        """`ids` also hold the next pixel along each axis, where there is one. So must `raster`, for texture."""
        runs, distinct = _renumbered(ids)
        regions = Regions(
            runs.paint(np.arange(len(distinct), dtype=np.int32), ids.shape), 1, len(distinct) - 1, shape=box.shape
        )
        ids = distinct[1:].astype(np.int64)
        rows = tally(regions, raster, self.wanted, colors_of(self.tone), origin=box.corner)
        part: dict[str, Any] = {"rows": rows | {"id": ids[rows["id"]]}, "sections": np.unique(ids // self.size)}
        if "pairs" in self.wanted:
            part["pairs"] = pairs = touching(regions)
            pairs[:2] = ids[pairs[:2]]
        if truth is not None:
            part["votes"] = votes = count_votes(regions, truth, self.ignore_class)
            votes[0] = ids[votes[0]]
        if raster is not None and "median" in self.wanted:
            for band in range(len(rows["sum"])):
                part[f"histogram_{band}"] = histogram(regions, raster, band)._asdict()
        return part

    def joined(self, parts: Stage, coarser: Sequence[int], scratch: Scratch, name: str) -> "Sections":
        holding = defaultdict(list)
        for index, part in enumerate(parts):
            for section in part["sections"].tolist():
                holding[section].append(index)
        # The first window stands in where there is none, since even a section without rows has its columns.
        holders = [holding[section] or [0] for section in range(max(1, math.ceil(self.count / self.size)))]
        stage = scratch.map(f"join-{name}", replace(self, parts=parts)._join, list(enumerate(holders)), 0.1)
        firsts = np.cumsum([0, *(section["length"] for section in stage)]).tolist()
        blanks = np.any([section["blanks"] for section in stage], axis=0)
        done = replace(self, parts=parts, holders=holders, stage=stage, firsts=firsts, blanks=blanks)
        return (
            replace(done, merged=scratch.map(f"merge-{name}", done._merge, [coarser]))
            if "parents" in self.wanted
            else done
        )

    def table(self, section: int) -> Table:
        stored, start = self.stage[section], self.settings.start_label
        return Table(
            dict(stored["rows"]),
            self.wanted,
            start,
            lambda: self._edges(section, stored["pairs"]),
            dict(stored.get("votes", {})),
            None if self.truth is None else self.truth.names,
            {int(count): ids + start for count, ids in self.parents(section).items()},
            blanks=self.blanks,
            polygons=partial(self._polygons, section),
        )

    def parents(self, section: int) -> Mapping[str, Array]:
        """By the count of each coarser map, each row's id in it."""
        return dict(self.merged[0][str(section)]) if self.merged else {}

    def paint(self, ids: Array, values_of: Callable[[int], Array], blank: Array) -> Array:
        """Each id's value, given the values of a section's rows. Invalid pixels get `blank`."""
        runs, distinct = _renumbered(ids)
        sections, table = distinct // self.size, np.full((len(distinct), *blank.shape), blank)
        for section in np.unique(sections[1:]).tolist():
            chosen = sections == section
            table[chosen] = values_of(section)[np.searchsorted(self.stage[section]["rows"]["id"], distinct[chosen])]
        return paint_runs(runs, table, ids.shape)

    def _join(self, item: tuple[int, Sequence[int]]) -> Arrays:
        section, windows = item

        def summed(name: str, id_rows: int) -> Array:
            """Pairs or votes, of which the first `id_rows` rows hold ids, summed over the windows."""
            stored = (self.parts[index][name] for index in windows)
            return sum_by_pair(
                *np.hstack([each[:, (each[:id_rows] // self.size == section).any(axis=0)] for each in stored])
            )

        tallies = (dict(self.parts[index]["rows"]) for index in windows)
        rows = join([select(part, part["id"] // self.size == section) for part in tallies])
        blanks = bands_with_blanks(rows) if "spread" in self.wanted else np.array(False)
        found: dict[str, Any] = {"rows": rows, "length": np.array(len(rows["id"])), "blanks": blanks}
        if "pairs" in self.wanted:
            found["pairs"] = summed("pairs", 2)
        if self.truth is not None:
            found["votes"] = class_columns(
                summed("votes", 1), rows["id"], rows["area"], self.truth.no_class(self.ignore_class)
            )
        if "median" in self.wanted:
            each_band = (partial(self._histograms, windows, band, rows["id"]) for band in range(len(rows["count"])))
            rows["median"] = np.array(
                list(map(partial(median_of_parts, dtype=rows["min"].dtype), each_band, rows["count"]))
            )
        return found

    def _histograms(self, windows: Sequence[int], band: int, ids: Array) -> Iterator[Histogram]:
        """Each window's histogram of one band for the superpixels `ids`, with their places in `ids` as its rows."""
        for part in (self.parts[index] for index in windows):
            own_ids, (rows, keys, counts) = part["rows"]["id"], part[f"histogram_{band}"].values()
            chosen = np.isin(own_ids, ids)[rows]
            yield Histogram(np.searchsorted(ids, own_ids)[rows[chosen]], keys[chosen], counts[chosen])

    def _merge(self, counts: Sequence[int]) -> Arrays:
        """Merging needs the whole graph in memory."""
        rows = join([_picked(section["rows"], "id", "area", "position", "sum", "count") for section in self.stage])
        stored = enumerate(section["pairs"] for section in self.stage)
        pairs = np.hstack([pairs[:2, pairs[0] // self.size == section] for section, pairs in stored])
        parents = parents_of(rows, pairs, self.tone, self.settings, self.spacing, counts)
        spans = enumerate(map(slice, self.firsts, self.firsts[1:]))
        each = {str(section): {str(count): parents[count][span] for count in counts} for section, span in spans}
        return each | {"counts": {str(count): ids.max(initial=-1) + 1 for count, ids in parents.items()}}

    def _edges(self, section: int, pairs: Array) -> dict[str, Array]:
        """Those that leave the section's nodes. `edge_index` counts the nodes of the whole graph."""
        tallies = []
        for other in np.union1d(pairs[:2] // self.size, [section]).tolist():
            rows = _picked(self.stage[other]["rows"], "id", "area", "color")
            rows["node"] = np.arange(self.firsts[other], self.firsts[other + 1])
            tallies.append(select(rows, np.isin(rows["id"], pairs[:2])))
        edges = edge_arrays(linked := join(tallies), pairs)
        index = linked["node"][edges["edge_index"]]
        own = (index[0] >= self.firsts[section]) & (index[0] < self.firsts[section + 1])
        return {"edge_index": np.ascontiguousarray(index[:, own]), "edge_attr": edges["edge_attr"][own]}

    def _polygons(self, section: int, simplify: float) -> Array:
        vertices = (self.parts[index]["vertices"] for index in self.holders[section])
        return trace_parts(vertices, range(section * self.size, (section + 1) * self.size), simplify)


def _renumbered(ids: Array) -> tuple[Runs, Array]:
    """A window's runs with labels of its own, so that its arrays stay small, and the id of each. 0 is invalid."""
    runs = find_runs(ids)
    distinct, own = np.unique(np.append([INVALID], runs.labels), return_inverse=True)
    return replace(runs, labels=own[1:]), distinct


def _picked(rows: Arrays, *names: str) -> Tally:
    return {name: rows[name] for name in names}
