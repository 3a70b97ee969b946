"""One image's files in the report's folder, and the description of them that the page works from."""

import contextlib
import json
import math
import os
import re
from pathlib import Path
from typing import NotRequired, TypedDict, cast

import numpy as np

from slic_cli.batch import finished
from slic_cli.batch.config import short_hash
from slic_cli.batch.manifest import REPORT_FOLDER
from slic_cli.batch.records import Record
from slic_cli.errors import ImageError
from slic_cli.report.encoding import encode_labels, encode_picture, encode_thumbnail
from slic_cli.report.panels import Panel, Plane
from slic_cli.report.restore import restore
from slic_cli.report.saved import saved_panel
from slic_cli.report.summary import text
from slic_cli.scratch import Runner, run_in_turn

# Raise this when the files change, so that a report does not reuse those of an earlier release.
_VERSION = 3
# The name of a card's file, of this release or an earlier one. It begins with the card's id.
OWN_FILE = re.compile(r"([0-9a-f]{16}|[0-9a-f]{20})\.(json|[a-z0-9-]+\.(jpg|webp|js))")


class View(TypedDict, total=False):
    """The picture to show, and what the page draws from the ids. Files are named without the card's id."""

    picture: str
    borders: bool
    means: bool


class ShownPanel(TypedDict):
    """`cell` is a superpixel's width in the picture, and `marked` the close-up's left, top, width and height there."""

    width: int
    height: int
    step: int
    cell: float
    views: dict[str, View]
    labels: NotRequired[str]
    scope: NotRequired[str]
    marked: NotRequired[list[float]]


class Card(TypedDict):
    """`note` says why there is no score."""

    parts: list[ShownPanel]
    thumbnail: str | None
    score: float | None
    note: str | None


def card_id(record: Record) -> str:
    """Changes whenever the pictures would, so that a second report can reuse the first one's."""
    return short_hash(f"{_VERSION} {finished.content_key(record)}")


def make_card(out: str, record: Record, run: Runner = run_in_turn) -> Card:
    """Write the image's files, unless an earlier report left all of them whole."""
    stem = os.path.join(out, REPORT_FOLDER, card_id(record))
    with contextlib.suppress(OSError, ValueError):
        card, sizes = json.loads(Path(f"{stem}.json").read_bytes())
        if all(os.path.getsize(f"{stem}.{suffix}") == size for suffix, size in sizes.items()):
            return cast(Card, card)
    card, files = _draw(out, record, run)
    for suffix, data in files.items():
        Path(f"{stem}.{suffix}").write_bytes(data)
    if card["note"] is None:  # otherwise try again next time: what is missing may be back
        Path(f"{stem}.json").write_text(json.dumps([card, {suffix: len(data) for suffix, data in files.items()}]))
    return card


def _draw(out: str, record: Record, run: Runner) -> tuple[Card, dict[str, bytes]]:
    card: Card = {"parts": [], "thumbnail": None, "score": None, "note": None}
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            parts, score, jpeg = restore(out, record, run)
        if math.isfinite(score):
            card["score"] = score
        else:
            card["note"] = "its values are too large to score"
    except ImageError as error:
        parts, jpeg, card["note"] = list(filter(None, [saved_panel(out, record)])), None, text(str(error))
    files: dict[str, bytes] = {}
    for part, prefix in zip(parts, ("", "close-up-"), strict=False):
        card["parts"].append(_show(part, prefix, jpeg, files))
    if parts:
        whole, shown = parts[0], card["parts"][0]
        name, picture = next(iter(whole.pictures.items()))
        ids = whole.ids if name in ("original", "borders") else None
        extension, data = encode_thumbnail(picture, whole.valid, ids, shown["cell"])
        card["thumbnail"] = suffix = f"thumbnail.{extension}"
        files[suffix] = data
        _explain_scale(card["parts"], parts, Plane.of(record))
    return card, files


def _show(part: Panel, prefix: str, jpeg: bytes | None, files: dict[str, bytes]) -> ShownPanel:
    """Describe a part, and add its files to `files`."""
    views: dict[str, View] = {}
    for name, picture in part.pictures.items():
        extension, data = encode_picture(picture, part.valid, jpeg)
        views[name] = {"picture": f"{prefix}{name}.{extension}"}
        files[views[name]["picture"]] = data
    height, width = part.valid.shape
    shown: ShownPanel = {"width": width, "height": height, "step": part.step, "cell": 1, "views": views}
    if part.ids is not None:
        shown["labels"] = suffix = f"{prefix}labels.js"
        files[suffix], count = encode_labels(part.ids, part.means)
        shown["cell"] = round(math.sqrt(max(1, int(np.count_nonzero(part.valid))) / max(1, count)), 1)
        if part.means is None:
            views["borders"]["borders"] = True
        else:
            views |= {"overlay": {**views["original"], "borders": True}, "mean": {"means": True}}
    return shown


def _explain_scale(shown: list[ShownPanel], parts: list[Panel], plane: Plane) -> None:
    if plane.step == 1:
        return
    shown[0]["scope"] = f"Reduced to 1:{plane.step}, as the image is too large for this page."
    if len(parts) > 1:
        (top, left), (rows, columns) = parts[1].corner, parts[1].valid.shape
        shown[0]["scope"] += " The close-up has the true pixels of the blue box."
        shown[0]["marked"] = [length / plane.step for length in (left, top, columns, rows)]
        shown[1]["scope"] = (
            f"True pixels of rows {top:,} to {top + rows - 1:,}, columns {left:,} to {left + columns - 1:,}."
        )
