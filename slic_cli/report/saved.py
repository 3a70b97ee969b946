"""What can still be shown when an image's input or labels are gone: the renders that the run saved, or bare borders."""

import contextlib
import os
from collections.abc import Callable, Iterator

import numpy as np

from slic_cli.batch import finished
from slic_cli.batch.records import Record
from slic_cli.errors import ImageError
from slic_cli.outputs.tiling import Tiling
from slic_cli.raster import Array, Window
from slic_cli.report.panels import Part, Plane, assemble, shrink
from slic_cli.report.restore import is_read_in_parts, open_output
from slic_cli.scratch import Arrays

_RENDERS = ("overlay", "mean", "mosaic", "borders")
_GREY = 72
# Gives a box's ids.
_ReadIds = Callable[[Window], Array]


def saved_part(out: str, record: Record) -> Part | None:
    plane, pictures, ids = Plane.of(record), {}, None
    read_ids: _ReadIds | None = None
    with contextlib.suppress(ImageError):
        reader = _label_reader(out, record, plane)
        pieces = (_blank_piece(reader(box), box, plane) for box in _boxes(plane))
        (grey, ids), read_ids = assemble(pieces, plane, 1), reader
    valid = None if ids is None else ids >= 0
    for kind in filter(record["outputs"].__contains__, _RENDERS):
        if ids is not None and kind == "borders":
            continue  # the page draws thinner ones
        if ids is None and kind == "overlay" and _may_show_hidden_pixels(out, record):
            continue
        with contextlib.suppress(ImageError):
            pictures[kind], known = _render(os.path.join(out, record["outputs"][kind]), plane, read_ids)
            valid = known >= 0 if valid is None else valid & (known >= 0)
    if ids is not None:
        pictures["borders"] = grey
    return None if valid is None else Part(pictures, ids, valid, step=plane.step)


def _boxes(plane: Plane, in_parts: bool = True) -> list[Window]:
    return Tiling.of(plane.shape[-2:]).windows() if in_parts else [plane.window()[-2:]]


def _label_reader(out: str, record: Record, plane: Plane) -> _ReadIds:
    labels = finished.stored_labels(out, record)
    if is_read_in_parts(labels):
        return lambda box: labels.read(plane.window(box)).reshape(box[0].stop - box[0].start, -1)
    return labels.read(plane.window()).reshape(plane.shape[-2:]).__getitem__


def _blank_piece(ids: Array, box: Window, plane: Plane) -> Arrays:
    return shrink(np.full((*ids.shape, 1), _GREY, np.uint8), ids, box, plane.step)


def _render(path: str, plane: Plane, read_ids: _ReadIds | None) -> tuple[Array, Array]:
    with open_output(path, plane.shape) as source:
        header = source.header
        if header.extent != plane.shape or header.bands not in (1, 3) or header.dtype != np.uint8:
            raise ImageError("it has been edited")

        def pieces() -> Iterator[Arrays]:
            for box in _boxes(plane, header.chunks is not None):
                block = source.read(plane.window(box))
                picture = block.pixels.reshape(block.pixels.shape[-3:])
                valid = np.ones(picture.shape[:2], bool) if block.valid is None else block.valid
                ids = read_ids(box) if read_ids else valid.reshape(picture.shape[:2]).astype(np.int8) - 1
                yield shrink(picture, ids, box, plane.step)

        return assemble(pieces(), plane, header.bands)


def _may_show_hidden_pixels(out: str, record: Record) -> bool:
    """Overlays of the algorithm's first version kept the values of invalid pixels."""
    made = record["resume"]["made"]
    if made["algorithm"] > 1:
        return False
    with contextlib.suppress(ImageError), finished.reopen_scene(out, record) as scene:
        return made["mask"] is not None or (scene.header.may_have_gaps and scene.read().valid is not None)
    return True
