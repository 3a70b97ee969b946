"""What every window's task knows, and how it reads its pixels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slic_cli.core.arrays import Mask, Pixels
from slic_cli.core.color import Tone
from slic_cli.core.islands import valid_pieces
from slic_cli.core.slic import Plan
from slic_cli.raster import Window, pick_bands
from slic_cli.read.scene import Scene
from slic_cli.segmenting.windows.layout import relative


class Task(NamedTuple):
    """A window's `core`, and for each piece of its valid area whether it is `labelled`, and part of the `main` area."""

    core: Window
    labelled: Mask
    main: Mask


@dataclass(frozen=True)
class View:
    """A core with a margin around it. `main` covers that whole `box`, and `islands` just the core."""

    box: Window
    pixels: Pixels
    main: Mask | None
    islands: Mask | None


@dataclass(frozen=True)
class Job:
    """`pixels_each` is the mean area of a superpixel in the main area, which is not the whole image if `is_masked`."""

    scene: Scene
    shape: tuple[int, ...]
    tone: Tone
    empty_bands: tuple[int, ...]
    plan: Plan
    pixels_each: float
    is_masked: bool

    def view(self, task: Task, margins: tuple[int, ...], align: tuple[int, ...]) -> View:
        """Read at most `margins` around the core, starting on a multiple of `align`."""
        box = tuple(
            slice(max(0, -((margin - part.start) // unit) * unit), min(size, part.stop + margin))
            for part, margin, unit, size in zip(task.core, margins, align, self.shape, strict=True)
        )
        raster, inner = self.scene.read(box, self.empty_bands), relative(task.core, box)
        main, islands = raster.valid, None
        if not task.main[1:].all():
            main = np.ones(raster.shape, bool) if main is None else main.copy()
            main[inner], islands = _pieces_of(main[inner], task.main, task.labelled & ~task.main)
        return View(box, pick_bands(raster.pixels, self.tone.bands), main, islands)

    def main_in(self, task: Task) -> Mask | None:
        """The core's main area. The pixels are only decoded if some of them may be missing."""
        scene = self.scene
        valid = (
            scene.read(task.core, self.empty_bands).valid if scene.header.may_have_gaps else scene.read_mask(task.core)
        )
        return valid if task.main[1:].all() or valid is None else _pieces_of(valid, task.main)[0]


def _pieces_of(valid: Mask, *choices: Mask) -> list[Mask]:
    """The pixels of a core's chosen pieces, for each choice."""
    runs, _ = valid_pieces(np.ascontiguousarray(valid))
    return [runs.paint(chosen, valid.shape) for chosen in choices]
