"""What must be known of the whole image before any window is segmented: its valid area, and its value range."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from slic_cli.core.arrays import Counts, Indices, Mask
from slic_cli.core.color import Tone
from slic_cli.core.faces import along
from slic_cli.core.islands import valid_pieces
from slic_cli.core.kernels.runs import components
from slic_cli.core.ranges import spread_sample
from slic_cli.core.tones import choose_tone
from slic_cli.raster import Raster, Window
from slic_cli.read.scene import Scene
from slic_cli.scratch import Arrays, Scratch
from slic_cli.segmenting.windows.layout import Windows, scattered, shape_of
from slic_cli.settings import Settings

# The value range comes from about this many values, in short lines so that the noise between neighbours shows.
_SAMPLE_VALUES, _LINE = 1 << 20, 32
_SAMPLED_WINDOWS = 24


@dataclass(frozen=True)
class Survey:
    """The separate pieces of the valid area, and how values become colours.

    areas    of each piece in the whole image; piece 0 is the invalid pixels, and has none
    pieces   for each window, which of those its own pieces are part of, numbered as `valid_pieces` does
    """

    areas: Counts
    pieces: list[Indices]
    empty_bands: tuple[int, ...]
    tone: Tone


def survey(scene: Scene, settings: Settings, windows: Windows, scratch: Scratch) -> Survey:
    header, boxes = scene.header, [windows[index] for index in range(len(windows))]
    if scene.mask is None and not header.may_have_gaps:
        own_areas = [np.array([0, np.prod(shape_of(box))]) for box in boxes]
        tone = _tone(scene, settings, boxes, own_areas, (), scratch)
        return Survey(np.array([0, header.pixels]), [np.array([0, 1])] * len(boxes), (), tone)

    stage = scratch.map("survey", partial(_survey_window, scene), boxes)
    found = list(stage.each("areas", "empty_bands"))
    empties = [set(one["empty_bands"].tolist()) for one in found]
    empty = set.intersection(*[own for own, one in zip(empties, found, strict=True) if one["areas"].any()] or [set()])
    # A band that is only empty in this window is missing here, which makes all of it invalid.
    needed = {band - 1 for band in settings.bands or range(1, header.bands + 1)} - empty
    own_areas = [one["areas"][: 1 if own & needed else None] for own, one in zip(empties, found, strict=True)]

    firsts = np.cumsum([0] + [len(areas) for areas in own_areas])
    links = [np.array([np.zeros(len(boxes) - 1, np.intp), firsts[1:-1]])]
    for one, other, axis in windows.seams():
        if len(own_areas[one]) > 1 and len(own_areas[other]) > 1:
            (before,), (after,) = stage.load(one, f"last_{axis}").values(), stage.load(other, f"first_{axis}").values()
            pairs = np.unique((before.astype(np.int64) * len(own_areas[other]) + after)[(before > 0) & (after > 0)])
            links.append(np.array(np.divmod(pairs, len(own_areas[other]))) + firsts[[one, other], None])
    piece = components(firsts[-1], *np.concatenate(links, axis=1))
    areas = np.bincount(piece, np.concatenate(own_areas)).astype(np.int64)
    tone = _tone(scene, settings, boxes, own_areas, tuple(sorted(empty)), scratch)
    return Survey(areas, np.split(piece, firsts[1:-1]), tuple(sorted(empty)), tone)


def _survey_window(scene: Scene, box: Window) -> Arrays:
    valid: Mask | None = scene.read_mask(box)
    empty: tuple[int, ...] = ()
    if scene.header.may_have_gaps and (valid is None or valid.any()):
        raster = scene.read(box)
        valid, empty = raster.valid, raster.empty_bands
    runs, areas = valid_pieces(np.ones(shape_of(box), bool) if valid is None else np.ascontiguousarray(valid))
    found = {"areas": areas, "empty_bands": np.array(empty, int)}
    if len(areas) > 1:
        numbers = runs.labels.astype(np.min_scalar_type(len(areas))).repeat(runs.lengths).reshape(shape_of(box))
        for axis in range(len(box)):
            found |= {f"first_{axis}": numbers[along(axis, 0)], f"last_{axis}": numbers[along(axis, -1)]}
    return found


def _tone(
    scene: Scene, settings: Settings, boxes: list[Window], areas: list[Counts], empty: tuple[int, ...], scratch: Scratch
) -> Tone:
    header = scene.header
    blank = Raster(np.zeros((1, 1, header.bands), header.dtype), None, header.is_rgb, None, header.placement.metres)
    tone = choose_tone(blank, settings)
    chosen = scattered([index for index, own in enumerate(areas) if own.any()])[:_SAMPLED_WINDOWS]
    # An 8-bit picture's tone does not depend on its values.
    if not chosen or (tone.keeps(header.dtype) and (header.bands == 1 or len(tone.bands) > 1)):
        return tone
    valid_areas = np.array([areas[index].sum() for index in chosen])
    lines = np.ceil(valid_areas / valid_areas.sum() * max(_SAMPLE_VALUES / header.bands, 1 << 14) / _LINE).astype(int)
    items = [(boxes[index], count) for index, count in zip(chosen, lines.tolist(), strict=True)]
    samples = list(scratch.map("sample", partial(_sample_window, scene, empty), items).each())
    pixels, valid = (np.concatenate([one[name] for one in samples]) for name in ("pixels", "valid"))
    return choose_tone(Raster(pixels, valid, header.is_rgb, None, header.placement.metres, None, empty), settings)


def _sample_window(scene: Scene, empty_bands: tuple[int, ...], item: tuple[Window, int]) -> Arrays:
    raster = scene.read(item[0], empty_bands)
    flat = raster.pixels.reshape(-1, raster.pixels.shape[-1])
    at = np.minimum(spread_sample(raster.shape, raster.valid, item[1])[:, None] + np.arange(_LINE), len(flat) - 1)
    return {"pixels": flat[at], "valid": np.ones(at.shape, bool) if raster.valid is None else raster.valid.ravel()[at]}
