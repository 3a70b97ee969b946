"""What to show of one image, and its score, from its input and its stored labels."""

import math
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from slic_cli.batch import finished
from slic_cli.batch.manifest import REPORT_FOLDER
from slic_cli.batch.records import Record
from slic_cli.box import Box
from slic_cli.core.slic import ALGORITHM_VERSION
from slic_cli.errors import ImageError, SettingError
from slic_cli.options import Reading, Writing
from slic_cli.outputs.windows import Window, Windows
from slic_cli.raster import Array
from slic_cli.read.find.partners import Partners
from slic_cli.read.layers import layer_paths
from slic_cli.read.scene import Scene
from slic_cli.regions.metrics import explained_by
from slic_cli.report.panels import MOST_PIXELS, Panel, Plane, assemble, close_up_box, shrink
from slic_cli.scratch import IN_MEMORY, Arrays, Runner, Scratch, group_of
from slic_cli.segmenting.segmentation import Segmentation
from slic_cli.write.tiling import Tiling

SCRATCH_PREFIX = ".scratch-"
# An image with more values than this is read in windows, if its file allows that.
_MOST_VALUES = 3 * MOST_PIXELS
_WRITING = Writing()


def is_large(plane: Plane, bands: int) -> bool:
    return plane.step > 1 or math.prod(plane.image_shape) * max(3, bands) > _MOST_VALUES


@contextmanager
def scratch_in(out: str, run: Runner, *, on_disk: bool) -> Iterator[Scratch]:
    if on_disk:
        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=os.path.join(out, REPORT_FOLDER)) as folder:
            yield Scratch(Path(folder), run)
    else:
        yield IN_MEMORY


def restore(out: str, record: Record, run: Runner) -> tuple[list[Panel], float, bytes | None]:
    """The whole plane and, if that is reduced, a close-up; the score; and the input's bytes, if they may be a JPEG's.

    Raises ImageError if the input or the labels cannot be had. `run` does the windows of a large image.
    """
    plane = Plane.of(record)
    with finished.reopen_scene(out, record) as scene:
        header = scene.header
        if header.shape != plane.image_shape:
            raise ImageError("the input is read differently now: run slic segment with --overwrite")
        in_windows = (
            is_large(plane, header.bands) and (header.chunks is not None or len(header.shape) > 2) and not plane.frames
        )
        with scratch_in(out, run, on_disk=in_windows) as scratch:
            if scratch.folder is not None:
                scene.cache_in(scratch.folder / "pixels")
            if "labels" in record["outputs"] and os.path.exists(finished.labels_path(out, record)):
                image = finished.restore(out, record, scene, scratch)
            else:
                image = _segment_again(scene, record)
            boxes = Tiling.of(header.shape, header).windows() if in_windows else [Box.whole(header.shape)]
            panels, score = _look_at(image, plane, boxes, scratch)
        return panels, score, scene.source().file.data if header.lossy and plane.step == 1 else None


def _segment_again(scene: Scene, record: Record) -> Segmentation:
    """For a run that kept no label map. The result is only shown if it is the very same."""
    made = record["resume"]["made"]
    if made["algorithm"] == ALGORITHM_VERSION and not scene.is_staged:
        named = scene.image._replace(name=record["name"])
        paths = layer_paths(Reading(mask=record.get("mask")))  # type: ignore[arg-type]
        scene.layers = {name: _masks(path).find(named)._replace(may_miss=True) for name, path in paths.items()}
        if (image := Segmentation.make(scene, IN_MEMORY)).digest == made["labels"]:
            return image
    raise ImageError("it has no saved labels")


@cache
def _masks(path: str) -> Partners:
    try:
        return Partners("mask", path)
    except SettingError:
        raise ImageError(f"it has no saved labels, and its mask {path} is not found from here") from None


def _look_at(image: Segmentation, plane: Plane, boxes: list[Box], scratch: Scratch) -> tuple[list[Panel], float]:
    """One pass over the image gives the exact means and score, and the pieces of the reduced picture."""
    windows = Windows.survey(image, boxes, frozenset({"sums", "spread"}), _WRITING, scratch, area=False, display=True)
    stage = scratch.map("measure", partial(_measure, windows, plane), boxes, 0.9)
    windows = windows.measured(group_of(stage, "measured"), scratch, "all")
    assert windows.display is not None
    picture, ids = assemble(stage, plane, len(windows.display.bands))
    panels = [Panel({"original": picture}, ids, ids >= 0, windows.means_of(ids), plane.step)]
    if plane.step > 1:
        box = close_up_box(panels[0], plane)
        picture, ids = _slice_of(Window(windows, Box(plane.box(box)[-len(boxes[0]) :]), has_rim=False), ())
        panels.append(Panel({"original": picture}, ids, ids >= 0, windows.means_of(ids), corner=box.corner))
    return panels, explained_by(section["rows"] for section in windows.sections.stage)


def _measure(windows: Windows, plane: Plane, box: Box) -> Arrays:
    window, middle = Window(windows, box, has_rim=False), plane.box()[-len(box) : -2]
    at = tuple(part.start - start for part, start in zip(middle, box.corner, strict=False))
    is_shown = all(0 <= one < size for one, size in zip(at, box.shape, strict=False))
    return {
        **(shrink(*_slice_of(window, at), Box(box[-2:]), plane.step) if is_shown else {}),
        "measured": window.measure(),
    }


def _slice_of(window: Window, at: tuple[int, ...]) -> tuple[Array, Array]:
    """The (rows, columns, 1 or 3) picture and the ids of one of its slices."""
    shape = window.ids.shape[-2:]
    return window.original()[at].reshape(*shape, -1), window.ids[at].reshape(shape)
