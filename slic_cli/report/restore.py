"""What to show of one image, and its score, from its input and its stored labels."""

import math
import os
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from slic_cli.batch import finished
from slic_cli.batch.manifest import REPORT_FOLDER
from slic_cli.batch.records import Record
from slic_cli.core.color import Tone, plain
from slic_cli.core.slic import ALGORITHM_VERSION
from slic_cli.errors import ImageError, SettingError
from slic_cli.outputs.tiling import Tiling
from slic_cli.raster import Array, Raster, Window
from slic_cli.read.file import File
from slic_cli.read.find import fingerprint
from slic_cli.read.find.partners import Partners
from slic_cli.read.scene import Scene
from slic_cli.read.source import Source, open_stored
from slic_cli.regions.labelled import LabelledImage
from slic_cli.regions.metrics import explained_variation
from slic_cli.regions.render import display_tone, visible
from slic_cli.regions.windowed import measure_windows
from slic_cli.report.panels import MOST_PIXELS, Part, Plane, assemble, close_up_box, shrink
from slic_cli.report.score import score_of_features
from slic_cli.scratch import Arrays, Runner, Scratch
from slic_cli.segmenting.memory import prepare, segment_one
from slic_cli.segmenting.stored import StoredLabels

SCRATCH_PREFIX = ".scratch-"
# An image with more values than this is read in windows, if its files allow that.
_MOST_VALUES = 3 * MOST_PIXELS


@dataclass(frozen=True)
class Restored:
    """`parts` are the whole plane and, if that is reduced, a close-up. `jpeg` is the input, if it is one."""

    parts: list[Part]
    score: float
    jpeg: bytes | None = None


def is_large(plane: Plane, bands: int) -> bool:
    return plane.step > 1 or math.prod(plane.image_shape) * max(3, bands) > _MOST_VALUES


def restore(out: str, record: Record, run: Runner) -> Restored:
    """Raises ImageError if the input or the labels cannot be had. `run` does the windows of a large image."""
    plane = Plane.of(record)
    with finished.reopen_scene(out, record) as scene:
        header = scene.header
        if header.shape != plane.image_shape:
            raise ImageError("the input is read differently now: run slic segment with --overwrite")
        in_windows = is_large(plane, header.bands) and header.chunks is not None and not plane.frames
        has_labels = "labels" in record["outputs"] and os.path.exists(os.path.join(out, record["outputs"]["labels"]))
        if not has_labels and not in_windows:
            return _in_memory(_segment_again(scene, record), plane, scene)
        labels = finished.stored_labels(out, record)
        if in_windows and is_read_in_parts(labels):
            with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=os.path.join(out, REPORT_FOLDER)) as folder:
                return _in_windows(scene, labels, record, Scratch(Path(folder), run))
        raster, ids = (
            (scene.read_frames(0, 1)[0], labels.read((slice(0, 1),))[0])
            if plane.frames
            else (scene.read(), labels.read())
        )
        return _in_memory(LabelledImage.from_ids(ids, raster, _tone(record), scene.settings), plane, scene)


def open_output(path: str, shape: tuple[int, ...]) -> Source:
    """A saved raster, to be read in windows of a label map of that shape."""
    return open_stored(path, {3: "volume", 4: "each"}.get(len(shape)))


def is_read_in_parts(labels: StoredLabels) -> bool:
    with open_output(labels.path, labels.shape) as source:
        return source.header.chunks is not None


def _tone(record: Record) -> Tone:
    """The bands, black and white of the run. Its colour space has no bearing on how the image is shown."""
    low, high = zip(*record["value_range"], strict=True)
    return Tone(tuple(band - 1 for band in record["bands"]), low, high, plain)


def _segment_again(scene: Scene, record: Record) -> LabelledImage:
    """For a run that kept no label map. The result is only shown if it is the very same."""
    made = record["resume"]["made"]
    if made["algorithm"] == ALGORITHM_VERSION and "frames" not in record:
        mask = _masks(record.get("mask")).find(scene.image._replace(name=record["name"]))
        with Scene(scene.image, scene.reading, scene.settings, mask) as masked:
            image = segment_one(prepare(masked.read(), scene.settings), scene.settings)
        if fingerprint.digest(image.labels.tobytes()) == made["labels"]:
            return image
    raise ImageError("it has no saved labels")


@cache
def _masks(path: str | None) -> Partners:
    try:
        return Partners("mask", path)
    except SettingError:
        raise ImageError(f"it has no saved labels, and its mask {path} is not found from here") from None


def _jpeg_of(scene: Scene) -> bytes | None:
    if scene.header.format != "jpeg" or scene.image.kind not in ("file", "member"):
        return None
    with ExitStack() as closing:
        return File(scene.image, closing).read_all()


def _in_memory(image: LabelledImage, plane: Plane, scene: Scene) -> Restored:
    raster, shape, step = image.raster, plane.shape[-2:], plane.step
    window = plane.window()[-image.labels.ndim :]
    ids = image.labels[window].reshape(shape) - image.start_label
    original, means = (picture[window].reshape(*shape, -1) for picture in (image.original(), image.mean_image()))
    if raster.missing is None and not raster.empty_bands:
        score = explained_variation(image.regions, raster.pixels)
    else:
        score = score_of_features([image.features()], raster.pixels.shape[-1])
    if step == 1:
        return Restored([Part({"original": original}, ids, ids >= 0, means)], score, _jpeg_of(scene))

    def means_of(some: Array) -> Array:
        colors = np.zeros((image.count + 1, means.shape[-1]), np.uint8)
        colors[ids] = means
        return np.asarray(colors[some])

    pieces = [shrink(original, ids, window[-2:], step)]
    return Restored(_reduced(plane, pieces, means.shape[-1], lambda box: (original[box], ids[box]), means_of), score)


def _reduced(
    plane: Plane,
    pieces: Iterable[Arrays],
    bands: int,
    read: Callable[[Window], tuple[Array, Array]],
    means_of: Callable[[Array], Array],
) -> list[Part]:
    """The plane from its `pieces`, and a close-up if it needs one. `read` gives a box's picture and ids."""
    picture, ids = assemble(pieces, plane, bands)
    whole = Part({"original": picture}, ids, ids >= 0, means_of(ids), plane.step)
    if plane.step == 1:
        return [whole]
    picture, ids = read(box := close_up_box(whole, plane))
    return [whole, Part({"original": picture}, ids, ids >= 0, means_of(ids), corner=(box[0].start, box[1].start))]


def _in_windows(scene: Scene, labels: StoredLabels, record: Record, scratch: Scratch) -> Restored:
    """One pass over the image gives the exact means and score, and the pieces of the reduced picture."""
    header, plane, tone = scene.header, Plane.of(record), _tone(record)
    empty_bands = tuple(band - 1 for band in record.get("empty_bands", ()))
    windows = Tiling.of(header.shape, header.nbytes // header.pixels, header.chunks).windows()
    sample = next((window for window in windows if labels.read(window).max() >= 0), windows[0])
    display = display_tone(scene.read(sample, empty_bands).within(labels.read(sample) >= 0), tone)
    table = measure_windows(
        scratch,
        "measuring",
        windows,
        labels,
        scene,
        tone=tone,
        empty_bands=empty_bands,
        start_label=labels.start_label,
        also=partial(_piece, labels, plane, display),
    )

    def read(box: Window) -> tuple[Array, Array]:
        ids = labels.read(window := plane.window(box))
        picture = visible(scene.read(window, empty_bands), display)
        return picture.reshape(picture.shape[-3:]), ids.reshape(ids.shape[-2:])

    pieces, bands = table.parts.each(), len(display.bands)
    parts = _reduced(plane, pieces, bands, read, lambda ids: np.atleast_3d(table.mean_image(ids, display)))
    return Restored(parts, score_of_features(map(table.features, range(table.blocks)), header.bands))


def _piece(labels: StoredLabels, plane: Plane, display: Tone, window: Window, raster: Raster | None) -> Arrays:
    slices = tuple(middle.start - span.start for middle, span in zip(plane.window()[:-2], window, strict=False))
    if raster is None or not all(0 <= at < size for at, size in zip(slices, raster.shape, strict=False)):
        return {}
    ids = labels.read(plane.window(window[-2:])).reshape(raster.shape[-2:])
    return shrink(visible(raster, display)[slices], ids, window[-2:], plane.step)
