"""What must be known of the whole image before any window is segmented: its valid area, and its value range."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from slic_cli.box import Box
from slic_cli.core.arrays import Counts, Indices, Mask
from slic_cli.core.color import Tone
from slic_cli.core.faces import along
from slic_cli.core.islands import valid_pieces
from slic_cli.core.kernels.runs import components
from slic_cli.core.tones import choose_tone
from slic_cli.read.scene import Scene
from slic_cli.scratch import Arrays, Scratch
from slic_cli.segmenting.windows.cuts import Cuts
from slic_cli.segmenting.windows.sample import Extent, of_its_kind, sample_windows
from slic_cli.settings import Settings


@dataclass(frozen=True)
class Survey:
    """The separate pieces of the valid area, and how values become colours.

    areas    of each piece in the whole image; piece 0 is the invalid pixels, and has none
    pieces   for each window, which of those its own pieces are part of, numbered as `valid_pieces` does
    """

    areas: Counts
    pieces: list[Indices]
    tone: Tone


def survey(scene: Scene, settings: Settings, windows: Cuts, scratch: Scratch) -> Survey:
    """Also tells the scene which of its bands are empty."""
    header, boxes = scene.header, windows.boxes()
    if not scene.may_have_gaps:
        tone = _tone(scene, settings, [(box, box.size, 0) for box in boxes], scratch)
        return Survey(np.array([0, header.pixels]), [np.array([0, 1])] * len(boxes), tone)

    scene.find_foreground()
    stage = scratch.map("survey", partial(_survey_window, scene), boxes, 0.1)
    found = [{name: part[name] for name in ("areas", "first", "empty_bands")} for part in stage]
    empties = [set(one["empty_bands"].tolist()) for one in found]
    empty = set.intersection(*[own for own, one in zip(empties, found, strict=True) if one["areas"].any()] or [set()])
    # A band that is only empty in this window is missing here, which makes all of it invalid.
    needed = {band - 1 for band in settings.bands or range(1, header.bands + 1)} - empty
    own_areas = [one["areas"][: 1 if own & needed else None] for own, one in zip(empties, found, strict=True)]

    firsts = np.cumsum([0] + [len(areas) for areas in own_areas])
    links = [np.array([np.zeros(len(boxes) - 1, np.intp), firsts[1:-1]])]
    for one, other, axis in windows.seams():
        if len(own_areas[one]) > 1 and len(own_areas[other]) > 1:
            before, after = stage[one][f"last_{axis}"], stage[other][f"first_{axis}"]
            pairs = np.unique((before.astype(np.int64) * len(own_areas[other]) + after)[(before > 0) & (after > 0)])
            links.append(np.array(np.divmod(pairs, len(own_areas[other]))) + firsts[[one, other], None])
    piece = components(firsts[-1], *np.concatenate(links, axis=1))
    areas = np.bincount(piece, np.concatenate(own_areas)).astype(np.int64)
    scene.empty_bands = tuple(sorted(empty))
    extents = [(box, int(own.sum()), int(one["first"])) for box, own, one in zip(boxes, own_areas, found, strict=True)]
    return Survey(areas, np.split(piece, firsts[1:-1]), _tone(scene, settings, extents, scratch))


def _survey_window(scene: Scene, box: Box) -> Arrays:
    valid: Mask | None = scene.read_mask(box)
    empty: tuple[int, ...] = ()
    if scene.header.may_have_gaps and (valid is None or valid.any()):
        raster = scene.read(box, masked=False)
        valid, empty = (raster if valid is None else raster.within(valid)).valid, raster.empty_bands
    runs, areas = valid_pieces(np.ones(box.shape, bool) if valid is None else np.ascontiguousarray(valid))
    found = {
        "areas": areas,
        "first": np.array(0 if valid is None else valid.argmax()),
        "empty_bands": np.array(empty, int),
    }
    if len(areas) > 1:
        numbers = runs.paint(np.arange(len(areas), dtype=np.min_scalar_type(len(areas))), box.shape)
        for axis in range(len(box)):
            found |= {f"first_{axis}": numbers[along(axis, 0)], f"last_{axis}": numbers[along(axis, -1)]}
    return found


def _tone(scene: Scene, settings: Settings, windows: list[Extent], scratch: Scratch) -> Tone:
    header = scene.header
    tone = choose_tone(of_its_kind(header), settings)
    # An 8-bit picture's tone does not depend on its values.
    if tone.keeps(header.dtype) and (header.bands == 1 or len(tone.bands) > 1):
        return tone
    sample = sample_windows(scene.read, header, windows, scratch, "tone")
    return choose_tone(sample._replace(empty_bands=scene.empty_bands or ()), settings)
