"""What can still be shown when an image's input or labels are gone: the renders that the run saved, or bare borders."""

import contextlib
import os
from collections.abc import Callable
from functools import partial

import numpy as np

from slic_cli.batch import finished, upgrade
from slic_cli.batch.records import Record
from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.read.source import Source
from slic_cli.report.panels import Panel, Plane, assemble, shrink
from slic_cli.report.restore import scratch_in
from slic_cli.scratch import run_in_turn
from slic_cli.segmenting.segmentation import Labels
from slic_cli.segmenting.stored import open_output

_RENDERS = ("overlay", "mean", "mosaic", "borders")
_GREY, _WINDOW = 72, 2048


def saved_panel(out: str, record: Record) -> Panel | None:
    plane, pictures, labels, ids, valid = Plane.of(record), {}, None, None, None
    with scratch_in(out, run_in_turn, on_disk=plane.step > 1 or len(plane.shape) > 2) as scratch:
        with contextlib.suppress(ImageError), finished.output_scene(finished.labels_path(out, record), record) as scene:
            found = finished.restore(out, record, scene, scratch).labels
            (grey, ids), labels = _reduced(plane, partial(_bare, found, plane), 1), found
            valid = ids >= 0
        for kind in filter(record["outputs"].__contains__, _RENDERS):
            if labels is not None and kind == "borders":
                continue  # the page draws thinner ones
            if labels is None and kind == "overlay" and _may_show_hidden_pixels(out, record):
                continue
            with (
                contextlib.suppress(ImageError),
                open_output(os.path.join(out, record["outputs"][kind]), plane.shape) as source,
            ):
                header = source.header
                if header.extent != plane.shape or header.bands not in (1, 3) or header.dtype != np.uint8:
                    raise ImageError("it has been edited")
                pictures[kind], known = _reduced(plane, partial(_render, source, labels, plane), header.bands)
                valid = known >= 0 if valid is None else valid & (known >= 0)
    if ids is not None:
        pictures["borders"] = grey
    return None if valid is None else Panel(pictures, ids, valid, step=plane.step)


def _reduced(plane: Plane, read: Callable[[Box], tuple[Array, Array]], bands: int) -> tuple[Array, Array]:
    boxes = Box.whole(plane.shape[-2:]).tiles((_WINDOW, _WINDOW))
    return assemble((shrink(*read(box), box, plane.step) for box in boxes), plane, bands)


def _bare(labels: Labels, plane: Plane, box: Box) -> tuple[Array, Array]:
    return np.full((*box.shape, 1), _GREY, np.uint8), labels[Box(plane.box(box)[-len(labels.shape) :])].reshape(
        box.shape
    )


def _render(source: Source, labels: Labels | None, plane: Plane, box: Box) -> tuple[Array, Array]:
    pixels, valid, *_ = source.read(plane.box(box))
    own = np.zeros(box.shape, np.int8) if valid is None else valid.reshape(box.shape).astype(np.int8) - 1
    return pixels.reshape(*box.shape, -1), own if labels is None else _bare(labels, plane, box)[1]


def _may_show_hidden_pixels(out: str, record: Record) -> bool:
    if not upgrade.overlay_may_show_hidden_pixels(record["resume"]["made"]):
        return False
    with contextlib.suppress(ImageError), finished.reopen_scene(out, record) as scene:
        return (
            upgrade.layer_path(record, "mask") is not None
            or scene.read_valid(Box.whole(scene.header.shape)) is not None
        )
    return True
