"""What every window's task knows, and how it reads its pixels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slic_cli.box import Box
from slic_cli.core.arrays import Mask, Pixels
from slic_cli.core.color import Tone
from slic_cli.core.islands import valid_pieces
from slic_cli.core.slic import Plan
from slic_cli.raster import pick_bands
from slic_cli.read.scene import Scene


class Core(NamedTuple):
    """A window's own `box`, and for each piece of its valid area whether it is `labelled`, and in the `main` area."""

    box: Box
    labelled: Mask
    main: Mask


@dataclass(frozen=True)
class Padded:
    """A core with a margin around it. `main` covers that whole `box`, and `islands` just the core."""

    box: Box
    pixels: Pixels
    main: Mask | None
    islands: Mask | None


@dataclass(frozen=True)
class Setup:
    """`pixels_each` is the mean area of a superpixel in the main area, which is not the whole image if `is_masked`."""

    scene: Scene
    shape: tuple[int, ...]
    tone: Tone
    plan: Plan
    pixels_each: float
    is_masked: bool

    def padded(self, core: Core, margins: tuple[int, ...], align: tuple[int, ...]) -> Padded:
        """Read at most `margins` around the core, starting on a multiple of `align`."""
        wide = zip(core.box.grown(margins, self.shape), align, strict=True)
        box = Box(slice(-(-part.start // unit) * unit, part.stop) for part, unit in wide)
        raster, inner = self.scene.read(box), core.box.relative_to(box)
        main, islands = raster.valid, None
        if not core.main[1:].all():
            main = np.ones(raster.shape, bool) if main is None else main.copy()
            main[inner], islands = _pieces_of(main[inner], core.main, core.labelled & ~core.main)
        return Padded(box, pick_bands(raster.pixels, self.tone.bands), main, islands)

    def main_in(self, core: Core) -> Mask | None:
        valid = self.scene.read_valid(core.box)
        return valid if core.main[1:].all() or valid is None else _pieces_of(valid, core.main)[0]


def _pieces_of(valid: Mask, *choices: Mask) -> list[Mask]:
    """The pixels of a core's chosen pieces, for each choice."""
    runs, _ = valid_pieces(np.ascontiguousarray(valid))
    return [runs.paint(chosen, valid.shape) for chosen in choices]
