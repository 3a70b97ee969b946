"""The one road from a `Segmentation` to its files: each part is made, perhaps by a worker, and the parts are joined.

A part is an image in memory, a run of frames, or a window. The first two hold whole superpixels, so one pass makes
everything. Windows do not. Their first pass measures them and draws what needs no measurements, so that the image is
decoded once. A second draws the rest, and a third lists the superpixels, a section at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from slic_cli.box import Box
from slic_cli.classes import Classes
from slic_cli.options import Writing
from slic_cli.outputs.described import described
from slic_cli.outputs.kinds import Drawn, Kind, Listed
from slic_cli.outputs.raster_files import file_for
from slic_cli.outputs.windows import Window, Windows
from slic_cli.raster import Array
from slic_cli.read.find.fingerprint import digest
from slic_cli.regions.columns import parse_statistics
from slic_cli.regions.drawing import Drawable
from slic_cli.regions.stacked import stacked_tables
from slic_cli.regions.table import Table
from slic_cli.regions.tally import FOR_MERGING, Wanted
from slic_cli.scratch import Arrays, Scratch, Stage, group_of
from slic_cli.segmenting.segmentation import Segmentation
from slic_cli.write.raster import RasterFile

# Where to write the output of this name and extension. The caller gives it its final name.
Temporary: TypeAlias = Callable[[str, str], Path]


class Driver:
    """It is sent with each task."""

    def __init__(self, image: Segmentation, kinds: Sequence[Kind], writing: Writing) -> None:
        self._image, self._kinds, self._writing = image, kinds, writing
        self._wanted: Wanted = frozenset().union(*[kind.needs for kind in kinds])
        if "spread" in self._wanted:
            self._wanted |= parse_statistics(writing.statistics)
        if writing.coarser and any("coarser" in kind.options for kind in kinds):
            self._wanted |= FOR_MERGING
        self._windows: Windows | None = None
        self._files: dict[str, RasterFile] = {}

    def write(self, scratch: Scratch, temporary: Temporary) -> dict[str, tuple[str, bytes | Path]]:
        """By name, each output's extension, and its bytes or the temporary path that holds it."""
        image, kinds = self._image, self._kinds
        # Keeps a resumed run from taking up the tasks of a run that asked for other outputs.
        tag = "" if scratch.folder is None else digest(repr(([one.name for one in kinds], self._writing)).encode())[-8:]
        needs_pixels = self._wanted or any(isinstance(kind, Drawn) and kind.is_render for kind in kinds)
        if image.whole is None and not (image.has_frames and needs_pixels):
            stages = self._make_in_windows(scratch, tag)
        else:
            self._choose_files(kinds, image.may_have_gaps, scratch)
            stages = dict.fromkeys(kinds, scratch.map(f"write-{tag}", self._make_whole, image.boxes(), 0.9))
        made: dict[str, tuple[str, bytes | Path]] = {}
        for kind in kinds:
            parts = group_of(stages[kind], kind.name)
            if isinstance(kind, Listed):
                path = temporary(kind.name, extension := self._extension(kind))
                kind.join(parts, path, image.scene)
                made[kind.name] = extension, path
            else:
                extension = (file := self._files[kind.name]).extension
                place = partial(temporary, kind.name, extension)
                made[kind.name] = extension, file.join(parts, scratch, f"{kind.name}-{tag}", place)
        return made

    def sidecars(self) -> dict[str, bytes]:
        """The .aux.xml of each output that has one, by name."""
        return {name: aux for name, file in self._files.items() if (aux := file.sidecar())}

    def count_of(self, kind: Kind) -> int:
        """The ids in its file. No frame of a stack has more in a coarser map than the most that any has."""
        image = self._image
        if kind.coarser is None or image.has_frames:
            return image.count
        if self._windows is not None:
            return int(self._windows.sections.merged[0]["counts"][str(kind.coarser)])
        assert image.whole is not None
        return int(image.whole.parents(self._writing.coarser or ())[kind.coarser].max(initial=-1)) + 1

    def _make_whole(self, box: Box) -> Arrays:
        image, wanted, writing, tables = self._image, self._wanted, self._writing, list[Table]()
        images, frames = image.whole_images(box), range(box[0].start, box[0].stop) if image.has_frames else range(1)
        truths = image.scene.read_truths(frames) if "votes" in wanted else [None] * len(frames)
        if "spread" in wanted:
            chosen = writing.ignore_class, (writing.coarser or ()) if "parents" in wanted else ()
            if image.has_frames:
                tables += stacked_tables(images, wanted, list(filter(None, truths)), *chosen, frames.start)
            else:
                tables.append(images[0].table(wanted, truths[0], *chosen))
        return {
            kind.name: self._draw(kind, images, truths, box) if isinstance(kind, Drawn) else self._list(kind, tables)
            for kind in self._kinds
        }

    def _make_in_windows(self, scratch: Scratch, tag: str) -> dict[Kind, Stage]:
        image, boxes, drawn = self._image, self._image.boxes(), [one for one in self._kinds if isinstance(one, Drawn)]
        is_shown = any(kind.is_render for kind in drawn)
        is_masked = image.scene.header.placement.is_georeferenced and any(kind.is_masked for kind in drawn)
        windows = Windows.survey(image, boxes, self._wanted, self._writing, scratch, area=is_masked, display=is_shown)
        self._windows, has_gaps = windows, windows.area < sum(box.size for box in boxes)

        first = [kind for kind in drawn if not kind.needs]
        self._choose_files(first, has_gaps, scratch)
        stage = scratch.map(f"draw-{tag}", partial(self._make_window, first, bool(self._wanted)), boxes, 0.55)
        stages: dict[Kind, Stage] = dict.fromkeys(first, stage)
        if self._wanted:
            self._windows = windows = windows.measured(group_of(stage, "measured"), scratch, tag)
        if second := [kind for kind in drawn if kind.needs]:
            self._choose_files(second, has_gaps, scratch)
            stage = scratch.map(f"paint-{tag}", partial(self._make_window, second, False), boxes, 0.6)
            stages |= dict.fromkeys(second, stage)
        if third := [kind for kind in self._kinds if isinstance(kind, Listed)]:
            stage = scratch.map(
                f"list-{tag}", partial(self._make_section, third), range(len(windows.sections.stage)), 0.8
            )
            stages |= dict.fromkeys(third, stage)
        return stages

    def _make_window(self, kinds: Sequence[Drawn], measure: bool, box: Box) -> Arrays:
        assert self._windows is not None
        window = Window(self._windows, box, has_rim=measure or any(kind.has_lines for kind in kinds))
        part = {
            kind.name: self._draw(kind, [window], [window.truth if "votes" in kind.needs else None], box)
            for kind in kinds
        }
        return part | {"measured": window.measure()} if measure else part

    def _make_section(self, kinds: Sequence[Kind], section: int) -> Arrays:
        assert self._windows is not None
        table = self._windows.sections.table(section)
        return {kind.name: self._list(kind, [table]) for kind in kinds}

    def _list(self, kind: Any, tables: Sequence[Table]) -> Arrays:
        describe = partial(described, self._image.scene.header, self._writing)
        tables = [replace(table, describe=describe) for table in tables]
        return dict(kind.part(tables, self._image.scene, self._writing, self._extension(kind)))

    def _draw(self, kind: Drawn, images: Sequence[Drawable], truths: Sequence[Classes | None], box: Box) -> Arrays:
        file = self._files[kind.name]
        drawn = [kind.draw(image, truth, self._writing) for image, truth in zip(images, truths, strict=True)]
        is_stacked = file.has_frames and self._windows is None
        if is_stacked and file.pixels.is_rgb:  # a frame in which only one band varies is drawn in grey
            drawn = [one if one.ndim == len(box) else np.stack([one] * 3, axis=-1) for one in drawn]
        # In an unsigned type, an invalid label of -1 becomes the largest value.
        values: Array = (np.stack(drawn) if is_stacked else drawn[0]).astype(file.pixels.dtype, copy=False)
        return file.encode(values, images[0].labels >= images[0].start_label if file.has_mask else None, box)

    def _extension(self, kind: Kind) -> str:
        return kind.extension_for(self._image.scene, self._writing, self.count_of(kind))

    def _choose_files(self, kinds: Sequence[Kind], has_gaps: bool, scratch: Scratch) -> None:
        for kind in kinds:
            if isinstance(kind, Drawn):
                self._files[kind.name] = file_for(
                    kind, self._image, self.count_of(kind), has_gaps, self._writing, scratch
                )
