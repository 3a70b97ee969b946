"""One window of a large image, to draw rasters from. It reads only what the drawing asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from slic_cli.core.color import Tone
from slic_cli.outputs.staging import SharedTable
from slic_cli.raster import Array, Raster, Window
from slic_cli.read.scene import Scene
from slic_cli.read.truth import Truth
from slic_cli.regions.classes import Classes
from slic_cli.regions.render import Color, Pen, outlines, visible
from slic_cli.regions.windowed import StoredLabels, WindowedTable


@dataclass(frozen=True)
class Sources:
    """What every window is drawn from. It is sent with each task. `parents` holds the ids of the coarser maps."""

    scene: Scene
    labels: StoredLabels
    start_label: int
    empty_bands: tuple[int, ...]
    display: Tone | None
    pen: Pen = field(default_factory=Pen)
    table: WindowedTable | None = None
    parents: Mapping[int, SharedTable] = field(default_factory=dict)


class WindowView:
    """`rim` is 1 if borders will be drawn, which need the labels just outside. `raster` spares decoding it again."""

    def __init__(self, sources: Sources, window: Window, rim: int, raster: Raster | None = None) -> None:
        self.sources, self.window, self.raster = sources, window, raster
        outer = tuple(
            slice(max(part.start - rim, 0), min(part.stop + rim, size))
            for part, size in zip(window, sources.labels.shape, strict=True)
        )
        self.inner = tuple(
            slice(part.start - around.start, part.stop - around.start)
            for part, around in zip(window, outer, strict=True)
        )
        self.with_rim = np.ascontiguousarray(sources.labels.read(outer))
        self.ids = np.ascontiguousarray(self.with_rim[self.inner])

    @cached_property
    def truth(self) -> Truth | None:
        return self.sources.scene.read_truth(self.window)

    @cached_property
    def _lines(self) -> Array:
        return np.ascontiguousarray(outlines(self.with_rim, both_sides=self.sources.pen.both_sides)[self.inner])

    @cached_property
    def _mean(self) -> Array:
        table, display = self.sources.table, self.sources.display
        assert table is not None
        assert display is not None
        return table.mean_image(self.ids, display)

    def labels(self, coarser: int | None = None) -> Array:
        ids = self.ids if coarser is None else self.sources.parents[coarser].look_up(self.ids)
        return ids + self.sources.start_label if self.sources.start_label else ids

    def mean_image(self) -> Array:
        return self._mean

    def overlay(self, color: Color) -> Array:
        sources, valid = self.sources, self.ids >= 0
        assert sources.display is not None
        if not valid.any():
            return sources.pen.draw(np.zeros((*valid.shape, 3), np.uint8), self._lines, color)
        raster = self.raster or sources.scene.read(self.window, sources.empty_bands)
        return sources.pen.draw(visible(raster.within(valid), sources.display), self._lines, color)

    def mosaic(self, color: Color) -> Array:
        return self.sources.pen.draw(self._mean.reshape(*self.ids.shape, -1), self._lines, color)

    def borders(self) -> Array:
        return np.ascontiguousarray(outlines(self.with_rim)[self.inner])

    def snapped(self) -> Array:
        assert self.sources.table is not None
        assert self.truth is not None
        return self.sources.table.snapped(self.ids, Classes.of(self.truth))
