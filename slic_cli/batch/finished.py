"""Reading a results folder back, for the commands that work from one."""

import contextlib
import json
import os
from pathlib import Path

from slic_cli.batch import upgrade
from slic_cli.batch.config import short_hash
from slic_cli.batch.manifest import Agenda, Manifest
from slic_cli.batch.records import Record
from slic_cli.errors import ImageError
from slic_cli.options import Reading
from slic_cli.read.find.inputs import locate
from slic_cli.read.scene import Scene
from slic_cli.scratch import Scratch
from slic_cli.segmenting.segmentation import Segmentation
from slic_cli.settings import Settings


def read_results(out: str) -> tuple[list[Record], list[Agenda]]:
    """The records, and what is left of each command that was stopped or is still going."""
    stored = Manifest(out)
    return [stored.entries[name].record for name in sorted(stored.entries)], stored.unfinished()


def options_of(record: Record) -> tuple[Settings, Reading]:
    """Those that the labels were made with, but for the layers. The image has passed its size limit already."""
    chosen = {**record["settings"], "max_pixels": 1 << 62}
    return Settings.take_from(chosen), Reading.take_from(chosen)


def reopen_scene(out: str, record: Record) -> Scene:
    """A done record's input, without its layers: where it was, or where it has moved to along with the results."""
    made, typed = record["resume"]["made"], record["input"].replace("\\", "/")
    settings, reading = options_of(record)
    nearby = (str(folder / typed) for folder in Path(out).absolute().parents)
    for path in (record["location"], record["input"], *nearby):
        with contextlib.suppress(ImageError, OSError):
            image = locate(path, tuple(record["resume"].get("leaves", ())))
            if upgrade.digest_for(made, "input", image, overviews=reading.level > 0) == made["input"]:
                return Scene(image, reading, settings)
    raise ImageError("the input has moved or changed since the run")


def labels_path(out: str, record: Record) -> str:
    if "labels" not in record["outputs"]:
        raise ImageError("the run did not save labels")
    return os.path.abspath(os.path.join(out, record["outputs"]["labels"]))


def output_scene(path: str, record: Record) -> Scene:
    """One of a done record's rasters as a scene, for when the input is gone or not needed."""
    settings, reading = options_of(record)
    frames = "each" if "frames" in record else "volume" if len(record["shape"] or ()) > 2 else None
    reading = Reading(frames=frames, orientation="stored", window=reading.window, max_pixels=reading.max_pixels)
    return Scene(locate(path), reading, Settings(start_label=settings.start_label, cleanup=settings.cleanup))


def restore(out: str, record: Record, scene: Scene, scratch: Scratch) -> Segmentation:
    """A done record's labels on that scene; of a stack, the first frame's."""
    return Segmentation.restore(
        scene, labels_path(out, record), record, record["resume"]["made"]["labels"], scratch, first_frame=True
    )


def content_key(record: Record) -> str:
    """Changes whenever a done record's input, labels, settings or outputs do."""
    return short_hash(json.dumps([record["resume"]["made"], record["settings"]], sort_keys=True))
