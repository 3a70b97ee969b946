"""A scene with its labels: what every output, the report and `slic paint` are made from."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from slic_cli.box import Box
from slic_cli.core.color import Tone
from slic_cli.core.tones import choose_tones
from slic_cli.raster import Array
from slic_cli.read.find.fingerprint import digest
from slic_cli.read.scene import Scene
from slic_cli.regions.labelled import LabelledImage
from slic_cli.results import Result
from slic_cli.scratch import Scratch
from slic_cli.segmenting.facts import Facts, facts_of, tone_of
from slic_cli.segmenting.frames import run_length, segment_frames
from slic_cli.segmenting.memory import segment_one
from slic_cli.segmenting.stored import StoredLabels
from slic_cli.write.tiling import Tiling

_SLAB_PIXELS = 1 << 24


class Labels(Protocol):
    """Gives any box as int32 ids from 0, and -1 where invalid. An array will do. Frames are on the first axis."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    def __getitem__(self, box: Box, /) -> Array: ...


class _FromZero:
    """An array of labels as `Labels`, without a second copy of it."""

    def __init__(self, labels: Array, start_label: int) -> None:
        self._labels, self._start_label, self.shape = labels, start_label, labels.shape

    def __getitem__(self, box: Box, /) -> Array:
        return self._labels[box] - self._start_label if self._start_label else self._labels[box]


@dataclass(frozen=True)
class Segmentation:
    """It is made by segmenting, or restored from a label map and its record. Either gives the same outputs.

    count          the ids; of a stack, the most in any frame
    digest         differs for other labels
    may_have_gaps  whether some pixel may have no label
    whole          the result itself, if it has just been made in memory
    """

    scene: Scene
    labels: Labels
    count: int
    facts: Facts
    digest: str
    may_have_gaps: bool = True
    whole: Result | None = None

    @classmethod
    def of(cls, scene: Scene, result: Result) -> "Segmentation":
        labels, raster = result.labels, result.raster
        facts = facts_of(
            scene.header, result.tone, result.spacing, raster.empty_bands, result.superpixels, result.movement
        )
        ids = _FromZero(labels, result.start_label)
        return cls(scene, ids, result.count, facts, digest(labels.data.cast("B")), raster.valid is not None, result)

    @classmethod
    def make(cls, scene: Scene, scratch: Scratch) -> "Segmentation":
        if scene.header.frames is not None:
            frames, count, facts, checksums = segment_frames(scene, scratch)
            return cls(scene, frames, count, facts, digest(checksums), scene.may_have_gaps)
        if not scene.is_windowed:
            return cls.of(scene, segment_one(scene.read(), scene.settings))
        from slic_cli.segmenting.windows.steps import segment_windows  # spares a folder of photographs the import

        labels, facts = segment_windows(scene, scratch)
        # A digest of the labels would take another pass over them. Other labels would have other facts.
        return cls(scene, labels, facts["superpixels"] or 0, facts, digest(repr(facts).encode()), scene.may_have_gaps)

    @classmethod
    def restore(
        cls, scene: Scene, path: str, facts: Facts, digest: str, scratch: Scratch, *, first_frame: bool = False
    ) -> "Segmentation":
        """From the label map at `path`. It is read at once, unless `scratch` is on disk."""
        shape, count, is_stack = tuple(facts["shape"] or ()), facts["superpixels"] or 0, "frames" in facts
        # Without a clean-up there are gaps among the ids, and a stack's count is that of all its frames.
        is_unknown = scene.settings.cleanup == "none" or is_stack
        cache = None if scratch.folder is None or is_stack else scratch.folder / "labels"
        labels: Labels = StoredLabels(
            path, shape, math.prod(shape) if is_unknown else count, scene.settings.start_label, cache
        )
        if first_frame and is_stack:
            labels = labels[Box.whole((1, *shape[1:]))][0]
        elif scratch.folder is None:
            labels = labels[Box.whole(shape)]
        if is_unknown:
            count = max(int(labels[slab].max()) for slab in Box.whole(labels.shape).slabs(_SLAB_PIXELS)) + 1
        return cls(scene, labels, count, facts, digest)

    @cached_property
    def tone(self) -> Tone:
        """Of a stack, the first frame's."""
        return tone_of(self.facts, self.scene.header, self.scene.settings)

    @property
    def spacing(self) -> tuple[float, ...]:
        return tuple(self.facts["spacing"])

    @property
    def has_frames(self) -> bool:
        return "frames" in self.facts and len(self.labels.shape) > len(self.scene.header.shape)

    @property
    def tiling(self) -> Tiling | None:
        return Tiling.of(self.labels.shape, self.scene.header) if self.scene.is_windowed else None

    def boxes(self) -> list[Box]:
        """The parts in which its outputs are made: all of it, runs of frames, or windows."""
        whole = Box.whole(self.labels.shape)
        if self.has_frames:
            return whole.tiles((run_length(self.scene.header), *whole.shape[1:]))
        return tiling.windows() if (tiling := self.tiling) else [whole]

    def whole_images(self, box: Box) -> list[LabelledImage]:
        """The image that is in memory, or the frames in a box of a stack."""
        if self.whole is not None:
            return [self.whole]
        rasters, settings = self.scene.read_frames(range(box[0].start, box[0].stop)), self.scene.settings
        each = zip(self.labels[box], rasters, choose_tones(rasters, settings), strict=True)
        return [LabelledImage.from_ids(ids, raster, tone, settings, self.spacing) for ids, raster, tone in each]
