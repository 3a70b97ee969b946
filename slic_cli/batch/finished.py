"""Reading a results folder back, for the commands that work from one."""

import contextlib
import json
import os
from pathlib import Path
from typing import NamedTuple

from slic_cli.batch.config import short_hash
from slic_cli.batch.manifest import Manifest
from slic_cli.batch.records import Record
from slic_cli.errors import ImageError
from slic_cli.options import Reading
from slic_cli.read.find import fingerprint
from slic_cli.read.find.inputs import locate
from slic_cli.read.scene import Scene
from slic_cli.segmenting.stored import StoredLabels
from slic_cli.settings import Settings


class Unfinished(NamedTuple):
    """A command that was stopped or is still going. Of its `images`, `waiting` have no result from it yet."""

    images: int
    waiting: int


class Results(NamedTuple):
    records: list[Record]
    unfinished: list[Unfinished]


def read_results(out: str) -> Results:
    stored = Manifest(out)
    unfinished = [Unfinished(agenda["images"], len(agenda["waiting"])) for agenda in stored.unfinished()]
    return Results([stored.entries[name].record for name in sorted(stored.entries)], unfinished)


def options_of(record: Record) -> tuple[Settings, Reading]:
    """Those that the labels were made with, but for mask and truth. The image has passed its size limit already."""
    chosen = {**record["settings"], "max_pixels": 1 << 62}
    return Settings.take_from(chosen), Reading.take_from(chosen)


def reopen_scene(out: str, record: Record) -> Scene:
    """A done record's input, without its mask: where it was, or where it is if it has moved along with the results."""
    made, typed = record["resume"]["made"], record["input"].replace("\\", "/")
    nearby = (str(folder / typed) for folder in Path(out).absolute().parents)
    for path in (record["location"], record["input"], *nearby):
        with contextlib.suppress(ImageError, OSError):
            image = locate(path, tuple(record["resume"].get("leaves", ())))
            if fingerprint.content_digest(image, alone=made["algorithm"] == 1) == made["input"]:
                settings, reading = options_of(record)
                return Scene(image, reading, settings)
    raise ImageError("the input has moved or changed since the run")


def stored_labels(out: str, record: Record) -> StoredLabels:
    if "labels" not in record["outputs"]:
        raise ImageError("the run did not save labels")
    path = os.path.abspath(os.path.join(out, record["outputs"]["labels"]))
    return StoredLabels.open(path, record["shape"] or (), record["superpixels"] or 0, options_of(record)[0])


def content_key(record: Record) -> str:
    """Changes whenever a done record's input, labels, settings or outputs do."""
    return short_hash(json.dumps([record["resume"]["made"], record["settings"]], sort_keys=True))
