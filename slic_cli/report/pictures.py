"""One image's pictures and score for the report, from its stored labels and its input."""

import contextlib
import itertools
import json
import os
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from slic_cli.api import prepare, segment_one
from slic_cli.batch.manifest import REPORT_FOLDER
from slic_cli.batch.records import Record, file_digest, labels_digest
from slic_cli.core.color import choose_tone
from slic_cli.errors import ImageError
from slic_cli.io.decoded import Request
from slic_cli.io.read import decode, read_image
from slic_cli.options import Reading
from slic_cli.preview import fitted_size, middle, scaled, with_borders
from slic_cli.raster import Array, Raster
from slic_cli.regions import LabelledImage
from slic_cli.regions.metrics import explained_variation
from slic_cli.regions.render import border_mask
from slic_cli.settings import Settings

# Views are scaled into this range of lengths: tiny images are enlarged so that borders do not cover them.
_THUMBNAIL, _SHORTEST_VIEW, _LONGEST_VIEW = 240, 256, 2400
_ANY_SIZE = 1 << 62


def card_id(record: Record) -> str:
    """Changes whenever the pictures would, so that a second report can reuse the first one's."""
    made = record["resume"]["made"]
    return blake2b(
        json.dumps([made["input"], made["labels"], record["settings"], list(made["files"].values())]).encode(),
        digest_size=10,
    ).hexdigest()


def make_card(results: str, record: Record) -> dict[str, Any]:
    """Write the pictures, and return `views` (their names), `score` and a `note` about anything missing."""
    stem = os.path.join(results, REPORT_FOLDER, card_id(record))
    with contextlib.suppress(OSError, ValueError), open(f"{stem}.json", "rb") as file:
        return dict(json.load(file))
    pictures, score, note = _pictures(results, record)
    for name, picture in pictures.items():
        picture.save(f"{stem}.{name}.jpg", quality=80 if name == "thumbnail" else 90, subsampling=0)
    card = {"views": [name for name in pictures if name != "thumbnail"], "score": score, "note": note}
    if note is None:
        with open(f"{stem}.json", "w", encoding="ascii") as file:
            json.dump(card, file)
    return card


def _pictures(results: str, record: Record) -> tuple[dict[str, Image.Image], float | None, str | None]:
    shape, axes = tuple(record["shape"]), len(record["shape"])
    size = fitted_size(shape, min(max(*shape[-2:], _SHORTEST_VIEW), _LONGEST_VIEW))
    small = fitted_size(shape, _THUMBNAIL)
    try:
        result = _restore(results, record)
    except ImageError as error:
        views = {name: scaled(values, size) for name, values in _stored_views(results, record).items()}
        thumbnail = {"thumbnail": next(iter(views.values())).resize(small, Image.Resampling.BOX)} if views else {}
        return views | thumbnail, None, str(error)
    original, mean = (middle(picture, axes) for picture in (result.original(), result.mean_image()))
    views = {"original": scaled(original, size)}
    views["overlay"] = with_borders(views["original"], middle(result.labels, axes))
    views["mean"] = scaled(mean, size)
    # Borders drawn at a thumbnail's own scale would hide the image, and those of a large view would vanish.
    larger = views["overlay"]
    if max(size) > 3 * _THUMBNAIL:
        larger = with_borders(scaled(original, fitted_size(shape, 3 * _THUMBNAIL)), middle(result.labels, axes))
    views["thumbnail"] = larger.resize(small, Image.Resampling.BOX)
    return views, explained_variation(result.regions, result.raster.pixels), None


def _restore(results: str, record: Record) -> LabelledImage:
    chosen = dict(record["settings"])
    settings, reading = Settings.take_from(chosen), Reading(max_pixels=_ANY_SIZE, **chosen)
    raster = read_image(_find_input(results, record), reading, settings).raster
    if "labels" not in record["outputs"]:
        return _recompute(raster, settings, record)
    labels = _labels(results, record)
    raster = raster.within(labels >= settings.start_label)
    return LabelledImage.from_ids(labels - settings.start_label, raster, choose_tone(raster, settings), settings)


def _recompute(raster: Raster, settings: Settings, record: Record) -> LabelledImage:
    """For a run that kept no label map. The result is only shown if it is the very same."""
    result = segment_one(prepare(raster, settings), settings)
    if labels_digest(result.labels) != record["resume"]["made"]["labels"]:
        raise ImageError("the run did not save labels")
    return result


def _find_input(results: str, record: Record) -> str:
    """Where it was, or where it is if it has moved along with the results."""
    nearby = (folder / record["input"] for folder in Path(results).absolute().parents)
    for path in map(str, itertools.chain([record["location"], record["input"]], nearby)):
        with contextlib.suppress(OSError):
            if file_digest(path) == record["resume"]["made"]["input"]:
                return path
    raise ImageError("the input has moved or changed since the run")


def _read_output(results: str, record: Record, kind: str) -> Array:
    if kind not in record["outputs"]:
        raise ImageError(f"the run did not save {kind}")
    reading = Reading(max_pixels=_ANY_SIZE, frames="volume" if len(record["shape"]) == 3 else None)
    try:
        pixels = decode(os.path.join(results, record["outputs"][kind]), Request(reading)).pixels
    except ImageError as error:
        raise ImageError(f"{record['outputs'][kind]}: {error}") from error
    if pixels[..., 0].size != np.prod(record["shape"]):
        raise ImageError(f"{record['outputs'][kind]} has changed size since the run")
    pixels = pixels.reshape(*record["shape"], -1)
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


def _labels(results: str, record: Record) -> Array:
    stored = _read_output(results, record, "labels")
    if stored.dtype.kind not in "iu" or stored.ndim != len(record["shape"]):
        raise ImageError("its label map has been edited, and holds no ids")
    labels = stored.astype(np.int32, order="C")
    labels[stored == np.iinfo(stored.dtype).max] = record["settings"]["start_label"] - 1
    if not record["settings"]["start_label"] - 1 <= labels.min() <= labels.max() <= labels.size:
        raise ImageError("its label map has been edited, and its ids are out of range")
    return labels


def _stored_views(results: str, record: Record) -> dict[str, Array]:
    """What can be shown without the input or the labels: the renders that the run saved, or else bare borders."""
    axes, views = len(record["shape"]), {}
    for kind in ("overlay", "mean", "mosaic", "borders"):
        with contextlib.suppress(ImageError):
            views[kind] = middle(_read_output(results, record, kind), axes)
    if not views:
        with contextlib.suppress(ImageError):
            views["borders"] = border_mask(middle(_labels(results, record), axes)).view(np.uint8) * 255
    return views
