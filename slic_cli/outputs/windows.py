"""A window of a `Segmentation`, to draw and to measure, and what it must know about the whole image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from slic_cli.box import Box
from slic_cli.classes import Classes
from slic_cli.core.color import Tone
from slic_cli.options import Writing
from slic_cli.raster import Array, Raster
from slic_cli.regions.drawing import Drawable
from slic_cli.regions.polygons import find_vertices
from slic_cli.regions.render import cell_width, display_tone, outlines, shown_means, visible
from slic_cli.regions.sections import Sections
from slic_cli.regions.simplify import margin_for
from slic_cli.regions.tally import Wanted
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.segmenting.segmentation import Segmentation
from slic_cli.segmenting.windows.sample import of_its_kind, sample_windows


@dataclass(frozen=True)
class Windows:
    """It is sent with each task.

    area     the valid pixels, if the image is to be shown or masked
    display  how it is shown
    """

    image: Segmentation
    writing: Writing
    sections: Sections
    area: int
    display: Tone | None

    @classmethod
    def survey(
        cls,
        image: Segmentation,
        boxes: list[Box],
        wanted: Wanted,
        writing: Writing,
        scratch: Scratch,
        *,
        area: bool,
        display: bool,
    ) -> "Windows":
        scene, shape, extents = image.scene, image.labels.shape, [(box, box.size, 0) for box in boxes]
        if image.may_have_gaps and (area or display):
            stage = scratch.map("area", partial(_valid_area, image), boxes)
            extents = [(box, int(part["area"]), int(part["first"])) for box, part in zip(boxes, stage, strict=True)]
        sample = partial(sample_windows, partial(_labelled_pixels, image), scene.header, extents, scratch, "display")
        shown = display_tone(of_its_kind(scene.header), image.tone, sample) if display else None
        truth = scene.read_truth(Box.whole([1] * len(shape))) if "votes" in wanted else None
        sections = Sections(
            shape, image.count, image.tone, scene.settings, image.spacing, wanted, truth, writing.ignore_class
        )
        return cls(image, writing, sections, sum(extent[1] for extent in extents), shown)

    def measured(self, parts: Stage, scratch: Scratch, name: str) -> "Windows":
        """With the superpixels' rows, from what `Window.measure` gave for each window."""
        return replace(self, sections=self.sections.joined(parts, self.writing.coarser or (), scratch, name))

    def means_of(self, ids: Array) -> Array:
        display, sums = self.display, self.sections.stage
        assert display is not None
        return self.sections.paint(
            ids, lambda at: shown_means(sums[at]["rows"], display), np.zeros(len(display.bands), np.uint8)
        )


class Window(Drawable):
    """It reads only what is asked of it. `has_rim` says that the labels just outside will be needed."""

    def __init__(self, windows: Windows, box: Box, *, has_rim: bool) -> None:
        self._windows, self._sections, self._scene, self._box = windows, windows.sections, windows.image.scene, box
        self._shape, self.settings = windows.image.labels.shape, self._scene.settings
        is_tracing = "outlines" in self._sections.wanted and not self._sections.stage
        self._outer = box.grown(margin_for(windows.writing.simplify) if is_tracing else int(has_rim), self._shape)
        self._outer_ids = np.ascontiguousarray(windows.image.labels[self._outer])
        self.ids = self._ids_in(box)

    @cached_property
    def labels(self) -> Array:  # type: ignore[override]
        return self.ids + self.start_label if self.start_label else self.ids

    @cached_property
    def truth(self) -> Classes | None:
        return self._scene.read_truth(self._box) if self._sections.truth else None

    def measure(self) -> Arrays:
        sections, box = self._sections, self._box
        if self.ids.max() < 0 and any(box.corner):
            return {"sections": np.zeros(0, np.int64)}
        with_rim = self._ids_in(box.grown(1, self._shape, only_after=True) & self._outer)
        part = sections.tally_window(with_rim, box, self._raster if "sums" in sections.wanted else None, self.truth)
        if "outlines" in sections.wanted:
            part["vertices"] = find_vertices(self._outer_ids, self._outer, self._shape)._asdict()
        return part

    def coarser_labels(self, count: int, counts: Sequence[int]) -> Array:
        ids = self._sections.paint(self.ids, lambda at: self._sections.parents(at)[str(count)], np.array(-1, np.int32))
        return ids + self.start_label

    def _ids_in(self, box: Box) -> Array:
        return np.ascontiguousarray(self._outer_ids[box.relative_to(self._outer)])

    @cached_property
    def _raster(self) -> Raster:
        """Texture needs the next pixel along each axis. The labels say what the mask would."""
        box = self._box.grown(int("texture" in self._sections.wanted), self._shape, only_after=True)
        return self._scene.read(box, masked=False)

    def _visible(self) -> Array:
        display = self._windows.display
        assert display is not None
        if not (valid := self.ids >= 0).any():
            return np.zeros((*valid.shape, len(display.bands)), np.uint8)
        return visible(self._raster.crop(Box.whole(valid.shape)).within(valid), display)

    def _means(self) -> Array:
        return self._windows.means_of(self.ids)

    def _majority(self, classes: Classes, ignore: int | None, dtype: np.dtype[Any]) -> Array:
        return self._sections.paint(
            self.ids, lambda at: self._sections.stage[at]["votes"]["class"], np.zeros((), dtype)
        )

    def _outlines(self, *, both_sides: bool) -> Array:
        return np.ascontiguousarray(
            outlines(self._outer_ids, both_sides=both_sides)[self._box.relative_to(self._outer)]
        )

    def _cell_width(self) -> float:
        image = self._windows.image
        return cell_width(self._shape, image.spacing, self._windows.area, image.facts["superpixels"] or 0)


def _valid_area(image: Segmentation, box: Box) -> Arrays:
    valid = image.labels[box] >= 0
    return {"area": np.array(np.count_nonzero(valid)), "first": np.array(valid.argmax())}


def _labelled_pixels(image: Segmentation, box: Box) -> Raster:
    return image.scene.read(box, masked=False).within(image.labels[box] >= 0)
