"""Features, graphs and votes of an image that is too large for memory.

One stage tallies each window. A second joins the tallies for each block of consecutive ids, from just the windows that
hold them. So no process holds more than a window or a block, whether there are ten superpixels or ten million.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Protocol, TypeAlias

import numpy as np

from slic_cli.core.color import Tone
from slic_cli.core.faces import INVALID, find_runs
from slic_cli.raster import Array, Raster, Window
from slic_cli.regions.classes import (
    Classes,
    TruthFile,
    class_columns,
    count_votes,
    snap,
    snapped_type,
    with_names,
)
from slic_cli.regions.graph import edge_arrays, node_arrays, parents_of, touching
from slic_cli.regions.median import Histogram, histogram, median_of_parts
from slic_cli.regions.render import as_picture, shown_means
from slic_cli.regions.runs import Regions, sum_by_pair
from slic_cli.regions.table import Columns, bands_with_blanks, feature_columns, parse_statistics
from slic_cli.regions.tally import Tally, Wanted, colors_of, join, select, tally
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.settings import Settings

_MOST_IN_A_BLOCK = 1 << 14
# Wide superpixels have long outlines, so a block also has a limit on the sum of their widths, in pixels.
_WIDTHS_IN_A_BLOCK = 1 << 19
_VOTED = ("class", "purity", "labelled")

# Makes more arrays from a window and its pixels, if they were decoded, so that no second stage need decode them.
Also: TypeAlias = Callable[[Window, Raster | None], Arrays]


class StoredLabels(Protocol):
    """A label map that is read in windows, as int32 ids from 0, and -1 where invalid."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def count(self) -> int: ...
    def read(self, window: Window, /) -> Array: ...


class StoredImage(Protocol):
    def read(self, window: Window, empty_bands: tuple[int, ...], /) -> Raster: ...
    def read_truth(self, window: Window, /) -> TruthFile | None: ...


def block_size(labels: StoredLabels) -> int:
    width = (math.prod(labels.shape) / max(1, labels.count)) ** (1 / len(labels.shape))
    return max(1, min(_MOST_IN_A_BLOCK, int(_WIDTHS_IN_A_BLOCK / width)))


def windows_by_block(parts: Stage, labels: StoredLabels) -> list[list[int]]:
    """For each block, the windows that list it under "blocks"."""
    holders = defaultdict(list)
    for index, part in enumerate(parts.each("blocks")):
        for block in part["blocks"].tolist():
            holders[block].append(index)
    return [holders[block] for block in range(max(1, math.ceil(labels.count / block_size(labels))))]


@dataclass(frozen=True)
class _Request:
    labels: StoredLabels
    scene: StoredImage
    tone: Tone | None
    empty_bands: tuple[int, ...]
    wanted: Wanted
    truth: bool
    ignore_class: int | None


@dataclass(frozen=True)
class WindowedTable:
    """The superpixels' rows, on disk in blocks. `firsts` counts the rows before each block, and then all of them."""

    parts: Stage
    stage: Stage
    request: _Request
    start_label: int
    firsts: tuple[int, ...]
    edges: int
    blanks: Array
    class_names: dict[int, str]

    @property
    def blocks(self) -> int:
        return self.stage.count

    @property
    def rows(self) -> int:
        return self.firsts[-1]

    def features(self, block: int) -> Columns:
        return with_names(self._columns(self.stage.load(block)), self.class_names)

    def graph(self, block: int) -> Arrays:
        """The block's nodes, and the edges that leave them. `edge_index` counts the nodes of the whole graph."""
        rows = self.stage.load(block)
        near = np.union1d(rows["pairs"][:2] // block_size(self.request.labels), [block]).tolist()
        linked = join([self._nodes(other, rows["pairs"][:2]) for other in near])
        edges = edge_arrays(linked, rows["pairs"])
        index = linked["node"][edges["edge_index"]]
        own = (index[0] >= self.firsts[block]) & (index[0] < self.firsts[block + 1])
        nodes = node_arrays(self._columns(rows), self.class_names)
        return nodes | {"edge_index": np.ascontiguousarray(index[:, own]), "edge_attr": edges["edge_attr"][own]}

    def mean_image(self, ids: Array, display: Tone) -> Array:
        blank = np.zeros(len(display.bands), np.uint8)
        return as_picture(self._paint(ids, ("count", "sum"), lambda rows: shown_means(rows, display), blank))

    def snapped(self, ids: Array, classes: Classes) -> Array:
        ignore = self.request.ignore_class
        blank = np.zeros((), snapped_type(classes, ignore))
        return snap(self._paint(ids, ("class",), lambda rows: rows["class"], blank), ids >= 0, classes, ignore)

    def parents(self, counts: Sequence[int], settings: Settings, spacing: tuple[float, ...]) -> list[Array]:
        """For each count, every id's parent id from 0. Merging needs the whole graph in memory."""
        assert self.request.tone is not None
        rows, size = (
            join(list(self.stage.each("id", "area", "position", "sum", "count"))),
            block_size(self.request.labels),
        )
        stored = enumerate(part["pairs"] for part in self.stage.each("pairs"))
        pairs = np.hstack([pairs[:2, pairs[0] // size == block] for block, pairs in stored])
        by_id = np.full((len(counts), self.request.labels.count), INVALID, np.int32)
        by_id[:, rows["id"]] = parents_of(rows, pairs, self.request.tone, settings, spacing, counts)
        return list(by_id)

    def _columns(self, rows: Arrays) -> Columns:
        columns = feature_columns(rows, self.start_label, self.request.wanted.statistics, self.blanks)
        return columns | {name: rows[name] for name in _VOTED if name in rows}

    def _nodes(self, block: int, wanted: Array) -> Tally:
        rows = self.stage.load(block, "id", "area", "color")
        rows["node"] = np.arange(self.firsts[block], self.firsts[block + 1])
        return select(rows, np.isin(rows["id"], wanted))

    def _paint(self, ids: Array, names: tuple[str, ...], values_of: Callable[[Arrays], Array], blank: Array) -> Array:
        runs = find_runs(ids)
        blocks = runs.labels // block_size(self.request.labels)
        values = np.zeros((len(blocks), *blank.shape), blank.dtype)
        for block in np.unique(blocks[blocks >= 0]).tolist():
            rows, chosen = self.stage.load(block, "id", *names), blocks == block
            values[chosen] = values_of(rows)[np.searchsorted(rows["id"], runs.labels[chosen])]
        return np.repeat(values, runs.lengths, axis=0).reshape(*ids.shape, *blank.shape)


def measure_windows(
    scratch: Scratch,
    name: str,
    windows: Sequence[Window],
    labels: StoredLabels,
    scene: StoredImage,
    *,
    tone: Tone | None,
    empty_bands: tuple[int, ...],
    start_label: int,
    bands: bool | Literal["means"] = True,
    graph: bool = False,
    truth: bool = False,
    ignore_class: int | None = None,
    statistics: Sequence[str] | None = None,
    also: Also | None = None,
) -> WindowedTable:
    """Run both stages over `windows`, which must tile the image.

    `bands` is True for the feature table, "means" for mean colours alone, or False. `graph` adds what graphs and
    coarser maps need, and `truth` adds the votes. The image is only decoded if `bands` or `graph` needs it.
    What `also` returns for each window is kept in the table's `parts`.
    """
    spread = bands is True
    wanted = Wanted(bool(bands or graph), spread, graph, parse_statistics(statistics) if spread else ())
    request = _Request(labels, scene, tone, empty_bands, wanted, truth, ignore_class)
    parts = scratch.map(f"{name}-tallies", partial(_window_part, request, also), windows)
    # The first window stands in where there is none, since even a block without rows has its columns.
    holders = [(block, held or [0]) for block, held in enumerate(windows_by_block(parts, labels))]
    stage = scratch.map(f"{name}-rows", partial(_join_block, request, parts), holders)
    summaries = list(stage.each("rows", "edges", "blanks"))
    firsts = np.cumsum([0, *(summary["rows"] for summary in summaries)])
    edges = sum(int(summary["edges"]) for summary in summaries)
    blanks = np.any([summary["blanks"] for summary in summaries], axis=0)
    legend = parts.load(0, "class_numbers", "class_names").values() if truth else ()
    names = dict(zip(*(column.tolist() for column in legend), strict=True))
    return WindowedTable(parts, stage, request, start_label, tuple(firsts.tolist()), edges, blanks, names)


def _window_part(request: _Request, also: Also | None, window: Window) -> Arrays:
    part, raster = _tally_window(request, window)
    if also is None:
        return part
    if raster is not None:
        inside = tuple(slice(side.stop - side.start) for side in window)
        valid, missing = (None if flags is None else flags[inside] for flags in (raster.valid, raster.missing))
        raster = replace(raster, pixels=np.ascontiguousarray(raster.pixels[inside]), valid=valid, missing=missing)
    return part | also(window, raster)


def _tally_window(request: _Request, window: Window) -> tuple[Arrays, Raster | None]:
    """The window's tally, with the names of its arrays under "tallied", and its pairs, votes and histograms."""
    wanted, origin = request.wanted, [part.start for part in window]
    with_rim = tuple(
        slice(part.start, min(part.stop + 1, size)) for part, size in zip(window, request.labels.shape, strict=True)
    )
    regions, ids = _renumbered(request.labels.read(with_rim), tuple(part.stop - part.start for part in window))
    if not len(regions.present) and any(origin):
        return {"blocks": np.zeros(0, np.int64)}, None
    raster = None
    if wanted.sums or wanted.colors:
        raster = request.scene.read(with_rim if "texture" in wanted.statistics else window, request.empty_bands)
    rows = tally(regions, raster, wanted, colors_of(request.tone) if request.tone else None, origin=origin)
    part = rows | {"id": ids[rows["id"]], "tallied": np.array(list(rows))}
    part["blocks"] = np.unique(ids // block_size(request.labels))
    if wanted.colors:
        part["pairs"] = pairs = touching(regions)
        pairs[:2] = ids[pairs[:2]]
    if request.truth:
        truth = request.scene.read_truth(window)
        assert truth is not None
        classes = Classes.checked(Classes.of(truth), regions.labels.shape)
        part["votes"] = votes = count_votes(regions, classes, request.ignore_class)
        votes[0] = ids[votes[0]]
        names = classes.names or {}
        part["class_numbers"], part["class_names"] = np.array(list(names), int), np.array(list(names.values()), str)
        part["no_class"] = np.array(classes.no_class(request.ignore_class))
    if raster is not None and "median" in wanted.statistics:
        for band in range(raster.pixels.shape[-1]):
            part |= zip(_histogram_names(band), histogram(regions, raster, band), strict=True)
    return part, raster


def _renumbered(ids: Array, shape: tuple[int, ...]) -> tuple[Regions, Array]:
    """A window with its own ids, so that its arrays stay small, and the image's id for each of them."""
    runs = find_runs(ids)
    distinct, own = np.unique(np.append([INVALID], runs.labels), return_inverse=True)
    labels = np.repeat(own[1:].astype(np.int32), runs.lengths).reshape(ids.shape)
    return Regions(labels, 1, len(distinct) - 1, shape=shape), distinct[1:].astype(np.int64)


def _histogram_names(band: int) -> list[str]:
    return [f"histogram_{band}_{field}" for field in Histogram._fields]


def _join_block(request: _Request, parts: Stage, job: tuple[int, list[int]]) -> Arrays:
    (block, windows), size = job, block_size(request.labels)

    def joined(name: str, id_rows: int) -> Array:
        """Pairs or votes, of which the first `id_rows` rows hold ids, summed over the windows."""
        stored = (parts.load(index, name)[name] for index in windows)
        return sum_by_pair(*np.hstack([each[:, (each[:id_rows] // size == block).any(axis=0)] for each in stored]))

    names = parts.load(windows[0], "tallied")["tallied"].tolist()
    tallies = (parts.load(index, *names) for index in windows)
    rows = join([select(part, part["id"] // size == block) for part in tallies])
    ids = rows["id"]
    rows |= {"rows": np.array(len(ids)), "edges": np.array(0), "blanks": np.array(False)}
    if request.wanted.spread:
        rows["blanks"] = bands_with_blanks(rows)
    if request.wanted.colors:
        rows["pairs"] = joined("pairs", 2)
        rows["edges"] = np.array(np.count_nonzero(rows["pairs"][:2] // size == block))
    if request.truth:
        no_class = int(parts.load(windows[0], "no_class")["no_class"])
        rows |= class_columns(joined("votes", 1), ids, rows["area"], no_class)
    if "median" in request.wanted.statistics:
        rows["median"] = np.array(
            [
                median_of_parts(partial(_histograms, parts, windows, band, ids), sizes, rows["min"].dtype)
                for band, sizes in enumerate(rows["count"])
            ]
        )
    return rows


def _histograms(parts: Stage, windows: list[int], band: int, ids: Array) -> Iterator[Histogram]:
    """Each window's histogram of one band for the superpixels `ids`, with their places in `ids` as its rows."""
    for index in windows:
        own_ids, rows, keys, counts = parts.load(index, "id", *_histogram_names(band)).values()
        chosen = np.isin(own_ids, ids)[rows]
        yield Histogram(np.searchsorted(ids, own_ids)[rows[chosen]], keys[chosen], counts[chosen])
