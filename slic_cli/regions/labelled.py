"""A label map with its image, and everything that can be derived from the two."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.core.color import Tone
from slic_cli.errors import SettingError
from slic_cli.options import COLOR
from slic_cli.raster import Array, Raster, describe, pick_bands
from slic_cli.regions.classes import Classes, class_columns, count_votes, snap, snapped_type, with_names
from slic_cli.regions.graph import edge_arrays, node_arrays, parents_of, touching
from slic_cli.regions.median import medians
from slic_cli.regions.polygons import polygons_of
from slic_cli.regions.pooling import pool
from slic_cli.regions.render import Color, Pen, as_picture, display_tone, outlines, shown_means, visible
from slic_cli.regions.runs import Regions
from slic_cli.regions.table import Columns, feature_columns, parse_statistics
from slic_cli.regions.tally import Tally, Wanted, band_sums, colors_of, tally
from slic_cli.settings import COUNT, LARGEST, Settings, between

Truth: TypeAlias = ArrayLike | Classes
Statistics: TypeAlias = str | Iterable[str] | None


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """`labels` hold `count` ids from `settings.start_label`, and one less where invalid. The image is not copied."""

    labels: Array = field(repr=False)
    count: int
    raster: Raster = field(repr=False)
    tone: Tone = field(repr=False)
    settings: Settings = field(repr=False)
    spacing: tuple[float, ...] = field(repr=False)

    @staticmethod
    def from_ids(
        ids: Array,
        raster: Raster,
        tone: Tone,
        settings: Settings,
        spacing: tuple[float, ...] | None = None,
        count: int | None = None,
    ) -> "LabelledImage":
        """From stored labels: ids from 0, and -1 where invalid. Pixels without an id become invalid in the image."""
        labels = np.add(ids, settings.start_label, dtype=np.int32, order="C")
        count = int(ids.max()) + 1 if count is None else count
        spacing = spacing or settings.spacing or raster.spacing or (1.0,) * ids.ndim
        return LabelledImage(labels, count, raster.within(ids >= 0), tone, settings, spacing)

    @property
    def start_label(self) -> int:
        return self.settings.start_label

    @cached_property
    def regions(self) -> Regions:
        return Regions(self.labels, self.start_label, self.count)

    def original(self) -> Array:
        """The image as an 8-bit grey or RGB picture. Invalid pixels are black, here and in every other render."""
        return as_picture(visible(self.raster, self._display)).copy()

    def mean_image(self) -> Array:
        """Each superpixel in the mean of its original colours, as an 8-bit grey or RGB picture."""
        return as_picture(self.regions.paint(self._mean_colors))

    def borders(self) -> Array:
        """True for each pixel that has a side neighbour with another label; in a volume, within its slice."""
        return outlines(self.labels)

    def overlay(self, border_color: str | Color = "white") -> Array:
        """The image with borders drawn, as 8-bit RGB."""
        color = COLOR.apply("border_color", border_color)
        return self._pen.draw(visible(self.raster, self._display), self._lines, color)

    def mosaic(self, border_color: str | Color = "white") -> Array:
        """The mean image with borders drawn, as 8-bit RGB."""
        color = COLOR.apply("border_color", border_color)
        return self._pen.draw(self.regions.paint(self._mean_colors), self._lines, color)

    def features(
        self,
        truth: Truth | None = None,
        ignore_class: int | None = None,
        *,
        statistics: Statistics = None,
        coarser: Sequence[int] | None = None,
    ) -> Columns:
        """Columns with a row for each superpixel, in the image's own units.

        A class map adds `class`, `purity` and `labelled`; if it is a masked array, its masked pixels have no class.
        `statistics` adds any of "median", "texture" and "shape", and `coarser` a column `parent_K` for each K.
        """
        chosen = parse_statistics(statistics)
        table = feature_columns(self._tally(Wanted(statistics=chosen)), self.start_label, chosen)
        columns = {name: values.copy() for name, values in table.items()}
        if truth is not None:
            classes = Classes.checked(truth, self.labels.shape)
            columns |= with_names(self._vote(classes, ignore_class), classes.names)
        for count, parents in zip(coarser or (), self._parents(coarser or ()), strict=True):
            columns[f"parent_{count}"] = parents.astype(np.int64) + self.start_label
        return columns

    def graph(
        self, truth: Truth | None = None, ignore_class: int | None = None, *, statistics: Statistics = None
    ) -> dict[str, Array]:
        """`x`, `feature_names`, `pos`, `edge_index` and `edge_attr` of the adjacency graph. A class map adds `y`."""
        chosen = parse_statistics(statistics)
        rows = self._tally(Wanted(colors=True, statistics=chosen))
        columns, names = feature_columns(rows, self.start_label, chosen), None
        if truth is not None:
            classes = Classes.checked(truth, self.labels.shape)
            columns, names = columns | self._vote(classes, ignore_class), classes.names
        return node_arrays(columns, names) | edge_arrays(rows, touching(self.regions))

    def snapped(self, truth: Truth, ignore_class: int | None = None) -> Array:
        """The class map with each superpixel set to its majority class."""
        classes = Classes.checked(truth, self.labels.shape)
        best = self._vote(classes, ignore_class)["class"].astype(snapped_type(classes, ignore_class))
        return snap(self.regions.paint(best), self.labels >= self.start_label, classes, ignore_class)

    def polygons(self, simplify: float = 0) -> Array:
        """An array of shapely polygons in the order of the ids, in pixel corners (x, y).

        `simplify` straightens shared borders by up to that many pixels. Neighbours still fit without gap or overlap.
        A superpixel of several pieces is a MultiPolygon.
        """
        return polygons_of(self.labels - self.start_label, between(0, LARGEST).apply("simplify", simplify))

    def coarser_labels(self, counts: Sequence[int]) -> list[tuple[Array, int]]:
        """For each count, a label map of that many unions of these superpixels, and its number of ids."""
        start = self.start_label
        return [
            (self.regions.paint(parents.astype(np.int32) + start, start - 1), int(parents.max(initial=-1)) + 1)
            for parents in self._parents(counts)
        ]

    def pool(self, values: ArrayLike) -> Array:
        """Each superpixel's mean of (h, w) or (h, w, C) values that cover the image at any resolution: (K,) or (K, C).

        A value counts by the area that its cell shares with the superpixel. A volume takes one more axis.
        """
        return pool(self.regions, np.asarray(values))

    def paint(self, values: ArrayLike, fill: object = 0) -> Array:
        """(K,) or (K, C) values, one row for each superpixel, spread over its pixels. Invalid pixels get `fill`."""
        rows, count = np.asarray(values), len(self.regions.present)
        if rows.shape[:1] != (count,):
            raise SettingError(
                "values", f"must have a row for each of the {count} superpixels, not the shape {describe(rows.shape)}"
            )
        if fill:
            rows = rows.astype(np.promote_types(rows.dtype, np.min_scalar_type(np.asarray(fill))))
        return self.regions.paint(rows, fill)

    @cached_property
    def _display(self) -> Tone:
        return display_tone(self.raster, self.tone)

    @cached_property
    def _pen(self) -> Pen:
        area = self.labels.size if self.raster.valid is None else int(np.count_nonzero(self.raster.valid))
        return Pen.suiting(self.labels.shape, self.spacing, area, self.count)

    @cached_property
    def _lines(self) -> Array:
        return outlines(self.labels, both_sides=self._pen.both_sides)

    @cached_property
    def _mean_colors(self) -> Array:
        bands, missing = self._display.bands, self.raster.missing
        pixels = pick_bands(self.raster.pixels, bands)
        sums = band_sums(self.regions, pixels, None if missing is None else pick_bands(missing, bands))
        return shown_means(sums, replace(self._display, bands=tuple(range(len(bands)))))

    @cached_property
    def _measured(self) -> Tally:
        """What has been measured so far, so that several outputs share the work."""
        return {}

    @cached_property
    def _merged(self) -> dict[tuple[int, ...], list[Array]]:
        return {}

    def _tally(self, wanted: Wanted) -> Tally:
        rows = self._measured
        rows |= tally(self.regions, self.raster, wanted, colors_of(self.tone), known=rows)
        if "median" in wanted.statistics and "median" not in rows:
            rows["median"] = medians(self.regions, self.raster, rows["count"])
        return rows

    def _vote(self, classes: Classes, ignore: int | None) -> Columns:
        regions, votes = self.regions, count_votes(self.regions, classes, ignore)
        return class_columns(votes, regions.present - 1, regions.area[regions.present], classes.no_class(ignore))

    def _parents(self, counts: Sequence[int]) -> list[Array]:
        counts = tuple(COUNT.apply("coarser", count) for count in counts)
        if counts and counts not in self._merged:
            rows, pairs = self._tally(Wanted(spread=False, positions=True)), touching(self.regions)
            self._merged[counts] = parents_of(rows, pairs, self.tone, self.settings, self.spacing, counts)
        return self._merged.get(counts, [])
