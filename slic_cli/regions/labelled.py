"""A whole image with its label map, and everything that can be derived from the two."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.bare import ChannelAxis
from slic_cli.classes import Classes
from slic_cli.core.color import Tone
from slic_cli.raster import Array, Raster, pick_bands
from slic_cli.regions.columns import Columns, parse_statistics
from slic_cli.regions.drawing import Drawable
from slic_cli.regions.graph import edge_arrays, touching
from slic_cli.regions.hierarchy import parents_of
from slic_cli.regions.median import with_medians
from slic_cli.regions.polygons import polygons_of
from slic_cli.regions.pooling import paint, pool
from slic_cli.regions.render import cell_width, display_tone, outlines, shown_means, visible
from slic_cli.regions.runs import Regions
from slic_cli.regions.table import Table, features_of
from slic_cli.regions.tally import FOR_FEATURES, FOR_GRAPH, FOR_MERGING, Tally, Wanted, band_sums, colors_of, tally
from slic_cli.regions.votes import class_columns, count_votes
from slic_cli.settings import COUNT, LARGEST, Settings, between

Truth: TypeAlias = ArrayLike | Classes
Statistics: TypeAlias = str | Iterable[str] | None


@dataclass(frozen=True, eq=False)
class LabelledImage(Drawable):
    """`labels` hold `count` ids. The image is not copied."""

    labels: Array = field(repr=False)
    count: int
    raster: Raster = field(repr=False)
    tone: Tone = field(repr=False)
    settings: Settings = field(repr=False)
    spacing: tuple[float, ...] = field(repr=False)

    @staticmethod
    def from_ids(
        ids: Array, raster: Raster, tone: Tone, settings: Settings, spacing: tuple[float, ...]
    ) -> "LabelledImage":
        """From ids from 0, and -1 where invalid. Pixels without an id become invalid in the image."""
        labels = np.add(ids, settings.start_label, dtype=np.int32, order="C")
        return LabelledImage(labels, int(ids.max()) + 1, raster.within(ids >= 0), tone, settings, spacing)

    @cached_property
    def regions(self) -> Regions:
        return Regions(self.labels, self.start_label, self.count)

    @property
    def superpixels(self) -> int:
        """Without a clean-up, some ids may have no pixel."""
        return len(self.regions.present) if self.settings.cleanup == "none" else self.count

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
        return features_of(
            [self.table(FOR_FEATURES | parse_statistics(statistics), truth, ignore_class, coarser or ())]
        )

    def graph(
        self, truth: Truth | None = None, ignore_class: int | None = None, *, statistics: Statistics = None
    ) -> dict[str, Array]:
        """`x`, `feature_names`, `pos`, `edge_index` and `edge_attr` of the adjacency graph. A class map adds `y`."""
        return self.table(FOR_GRAPH | parse_statistics(statistics), truth, ignore_class).graph()

    def table(
        self, wanted: Wanted, truth: Truth | None, ignore_class: int | None, coarser: Sequence[int] = ()
    ) -> Table:
        classes = None if truth is None else Classes.checked(truth, self.labels.shape)
        return Table(
            self._tally(wanted),
            wanted,
            self.start_label,
            lambda: edge_arrays(self._measured, touching(self.regions)),
            {} if classes is None else self._vote(classes, ignore_class),
            None if classes is None else classes.names,
            {count: ids + self.start_label for count, ids in self.parents(coarser).items()},
            polygons=self.polygons,
        )

    def polygons(self, simplify: float = 0) -> Array:
        """An array of shapely polygons in the order of the ids, in pixel corners (x, y).

        `simplify` straightens shared borders by up to that many pixels. Neighbours still fit without gap or overlap.
        A superpixel of several pieces is a MultiPolygon.
        """
        return polygons_of(self.labels - self.start_label, between(0, LARGEST).apply("simplify", simplify))

    def parents(self, counts: Sequence[int]) -> dict[int, Array]:
        """For nested maps of these counts, each superpixel's id from 0 in each."""
        counts = tuple(COUNT.apply("coarser", count) for count in counts)
        if counts and counts not in self._merged:
            found = parents_of(
                self._tally(FOR_MERGING), touching(self.regions), self.tone, self.settings, self.spacing, counts
            )
            self._merged[counts] = {count: found[count] for count in counts}
        return self._merged.get(counts, {})

    def coarser_labels(self, count: int, counts: Sequence[int]) -> Array:
        return self.regions.paint(self.parents(counts)[count] + self.start_label, self.start_label - 1)

    def pool(self, values: ArrayLike, channel_axis: ChannelAxis = "auto") -> Array:
        """Each superpixel's mean of (h, w) or (h, w, C) values that cover the image at any resolution: (K,) or (K, C).

        A value counts by the area that its cell shares with the superpixel, unless it is masked or not finite. A volume
        takes one more axis. For (C, h, w), pass `channel_axis=0`.
        """
        return pool(self.regions, np.asanyarray(values), channel_axis)

    def paint(self, values: ArrayLike, fill: ArrayLike = 0) -> Array:
        """(K,) or (K, C) values, one row for each superpixel, spread over its pixels. Invalid pixels get `fill`.

        The type widens if it cannot hold that. Masked values give a masked array.
        """
        return paint(self.regions, np.asanyarray(values), np.asarray(fill))

    @cached_property
    def _display(self) -> Tone:
        return display_tone(self.raster, self.tone)

    def _visible(self) -> Array:
        return visible(self.raster, self._display)

    def _means(self) -> Array:
        return self.regions.paint(self._mean_colors)

    def _majority(self, classes: Classes, ignore: int | None, dtype: np.dtype[Any]) -> Array:
        return self.regions.paint(self._vote(classes, ignore)["class"].astype(dtype))

    def _outlines(self, *, both_sides: bool) -> Array:
        return outlines(self.labels, both_sides=both_sides)

    def _cell_width(self) -> float:
        area = self.labels.size if self.raster.valid is None else int(np.count_nonzero(self.raster.valid))
        return cell_width(self.labels.shape, self.spacing, area, self.superpixels)

    @cached_property
    def _mean_colors(self) -> Array:
        display, (pixels, _, missing, *_) = self._display, self.raster
        if pixels.shape[-1] > 3:  # only those that are shown need be summed
            pixels, missing = (
                pick_bands(pixels, display.bands),
                None if missing is None else pick_bands(missing, display.bands),
            )
            display = replace(display, bands=tuple(range(len(display.bands))))
        return shown_means(band_sums(self.regions, pixels, missing), display)

    @cached_property
    def _measured(self) -> Tally:
        """What has been measured so far, so that several outputs share the work."""
        return {}

    @cached_property
    def _merged(self) -> dict[tuple[int, ...], dict[int, Array]]:
        return {}

    def _tally(self, wanted: Wanted) -> Tally:
        rows = self._measured
        rows |= tally(self.regions, self.raster, wanted, colors_of(self.tone), known=rows)
        return with_medians(rows, self.regions, self.raster) if "median" in wanted else rows

    def _vote(self, classes: Classes, ignore: int | None) -> Columns:
        regions, votes = self.regions, count_votes(self.regions, classes, ignore)
        return class_columns(votes, regions.present - 1, regions.area[regions.present], classes.no_class(ignore))
