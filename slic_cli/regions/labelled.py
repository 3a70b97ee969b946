"""A label map with its image, and everything that can be derived from the two."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.core.color import Tone
from slic_cli.errors import ImageError
from slic_cli.options import COLOR
from slic_cli.raster import Array, Raster, as_classes, describe, pick_bands
from slic_cli.regions.classes import majority, snap
from slic_cli.regions.graph import build_graph
from slic_cli.regions.render import Color, border_mask, display_tone, draw_borders, to_8_bit, visible
from slic_cli.regions.statistics import Regions, feature_table
from slic_cli.settings import Settings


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

    @cached_property
    def _display(self) -> Tone:
        return display_tone(self.raster, self.tone)

    @cached_property
    def _border(self) -> Array:
        return border_mask(self.labels)

    @cached_property
    def _features(self) -> dict[str, Array]:
        return feature_table(self.regions, self.raster.pixels)

    def original(self) -> Array:
        """The image as an 8-bit grey or RGB picture."""
        return _picture(visible(self.raster, self._display)).copy()

    def mean_image(self) -> Array:
        """Each superpixel in the mean of its original colours, as an 8-bit grey or RGB picture. Invalid is black."""
        shown = self._display
        means = self.regions.means(pick_bands(self.raster.pixels, shown.bands))
        colors = to_8_bit(means, Tone(tuple(range(len(shown.bands))), shown.low, shown.high, shown.space))
        colors[0] = 0
        return _picture(self.regions.paint(colors))

    def borders(self) -> Array:
        """True for each pixel that has a face neighbour with another label."""
        return self._border.copy()

    def overlay(self, border_color: str | Color = "white") -> Array:
        """The image with borders drawn, as 8-bit RGB."""
        color = COLOR.apply("border_color", border_color)
        return draw_borders(visible(self.raster, self._display), self._border, color)

    def mosaic(self, border_color: str | Color = "white") -> Array:
        """The mean image with borders drawn, as 8-bit RGB."""
        color = COLOR.apply("border_color", border_color)
        return draw_borders(self.mean_image().reshape(*self.labels.shape, -1), self._border, color)

    def features(self, truth: ArrayLike | None = None, ignore_class: int | None = None) -> dict[str, Array]:
        """Columns with a row for each superpixel, in the image's own units. A class map adds `class` and `purity`."""
        columns = {name: values.copy() for name, values in self._features.items()}
        if truth is not None:
            best, purity = majority(self.regions, self._classes(truth), ignore_class)
            columns |= {"class": best[self.regions.present], "purity": purity[self.regions.present]}
        return columns

    def graph(self, truth: ArrayLike | None = None, ignore_class: int | None = None) -> dict[str, Array]:
        """`x`, `feature_names`, `pos`, `edge_index` and `edge_attr` of the adjacency graph. A class map adds `y`."""
        bands = self.tone.bands
        colors = self.regions.means(self.raster.pixels, lambda chunk, _: self.tone.colors(pick_bands(chunk, bands)).T)
        return build_graph(self.regions, self.features(truth, ignore_class), colors)

    def snapped(self, truth: ArrayLike, ignore_class: int | None = None) -> Array:
        """The class map with each superpixel set to its majority class."""
        return snap(self.regions, self._classes(truth), ignore_class)

    def _classes(self, truth: ArrayLike) -> Array:
        classes = as_classes(np.asarray(truth))
        if classes.shape != self.labels.shape:
            raise ImageError(f"the truth is {describe(classes.shape)} but the image is {describe(self.labels.shape)}")
        return classes


def _picture(values: Array) -> Array:
    return values[..., 0] if values.shape[-1] == 1 else values
