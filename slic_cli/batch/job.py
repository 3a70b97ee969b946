"""What a worker does with its share of the images: read, segment, encode, and hand over to be stored."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

from slic_cli.api import Prepared, prepare, segment_many, segment_one, stack_size
from slic_cli.batch.outputs import OUTPUTS, Product
from slic_cli.batch.plan import current_outputs
from slic_cli.batch.records import (
    Job,
    Order,
    Outcome,
    Record,
    digest,
    kind_of,
    labels_digest,
    new_record,
    source_digests,
    stamp,
    what_changed,
)
from slic_cli.batch.store import Delivery, Store
from slic_cli.core.slic import ALGORITHM_VERSION
from slic_cli.errors import ImageError
from slic_cli.io.companions import Truth, read_masked, read_truth
from slic_cli.io.read import Picture
from slic_cli.result import Result

T = TypeVar("T")


@dataclass(frozen=True)
class _Loaded:
    job: Job
    stamp: str
    sources: Record
    picture: Picture
    truth: Truth | None
    image: Prepared


def run_jobs(jobs: list[Job], order: Order) -> list[Outcome]:
    """An image's trouble becomes its record. Only trouble with the output folder is raised."""
    store = Store(order)
    _read_ahead(jobs[1:])
    for group in _groups(jobs, order, store):
        _process(group, order, store)
        group.clear()  # frees a large image before the next is read
    return store.finish()


def _read_ahead(jobs: list[Job]) -> None:
    """Have the system fetch the files meanwhile: on a cold disk, waiting for small files is a real share."""
    for job in jobs if sys.platform == "linux" else ():
        if job.size:  # so not a pipe or a device
            with contextlib.suppress(OSError), open(job.input.location, "rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_WILLNEED)


def _groups(jobs: list[Job], order: Order, store: Store) -> Iterator[list[_Loaded]]:
    """Images are read until they would fill a stack."""
    group: list[_Loaded] = []
    for job in jobs:
        group += _attempt(job, store, _load, job, order)
        if group and len(group) >= stack_size(group[-1].image, order.settings):
            yield group
    yield group


def _process(group: list[_Loaded], order: Order, store: Store) -> None:
    if len(group) == 1:
        results = _attempt(group[0].job, store, segment_one, group[0].image, order.settings)
    else:
        try:
            results = segment_many([one.image for one in group], order.settings)
        except Exception:  # find out which image it was
            for one in group:
                _process([one], order, store)
            return
    deliveries: list[Delivery] = []
    for one, result in zip(group, results, strict=False):
        deliveries += _attempt(one.job, store, _deliver, one, result, order, store)
    store.put(deliveries)


def _attempt(job: Job, store: Store, step: Callable[..., T], *arguments: object) -> list[T]:
    """The step's result or, with the image recorded as failed, nothing."""
    try:
        return [step(*arguments)]
    except ImageError as error:
        store.fail(job, str(error))
    except MemoryError:
        store.fail(job, "there is not enough memory for it: try -j 1")
    except Exception as error:  # one odd image must not end a run of hours
        store.fail(job, f"unexpected {type(error).__name__}: {error}")
    return []


def _load(job: Job, order: Order) -> _Loaded:
    # Taken first: a file that changes while it is being read must not pass as up to date.
    token, _ = stamp(job, order)
    picture = read_masked(job.input.location, job.mask, order.reading, order.settings)
    truth = None if job.truth is None else read_truth(job.truth, picture, order.reading)
    sources = source_digests(job)
    if stamp(job, order)[0] != token:
        raise ImageError("it changed while it was being read; run again once it is complete")
    return _Loaded(job, token, sources, picture, truth, prepare(picture.raster, order.settings))


def _deliver(loaded: _Loaded, result: Result, order: Order, store: Store) -> Delivery:
    """Encode the outputs that are missing or out of date, and describe them."""
    job, sources, tone = loaded.job, loaded.sources, result.tone
    record = new_record(job, order, "done")
    old, labels = record["resume"].get("made"), labels_digest(result.labels)
    kept: Record = {}
    if not what_changed(old, sources, order) and (old["labels"] == labels or not order.overwrite):
        kept = store.intact(old["files"])
    outputs = current_outputs(kept, sources, order)
    kinds = [kind for kind in order.writing.save if kind not in outputs or order.overwrite]
    if kept and kinds and not order.overwrite:
        _check_labels_match(old, labels, kept, store)
    made = {"algorithm": ALGORITHM_VERSION, "labels": labels}
    if kept and not kinds:  # the files stay as they are, whatever this version would make
        made = {name: old[name] for name in made}

    placement = replace(loaded.picture.placement, spacing=loaded.picture.placement.spacing or order.settings.spacing)
    product, files = Product(result, placement, loaded.truth, order.writing), {}
    for kind in kinds:
        extension, data = OUTPUTS[kind].encode(product)
        outputs[kind] = path = f"{kind}/{job.stem}{extension}"
        files[path] = data
        kept[path] = [digest(data), OUTPUTS[kind].recipe(order.writing, sources["truth"])]
    record.update(
        shape=list(result.labels.shape),
        superpixels=len(result.regions.present if order.settings.cleanup == "none" else result.centers),
        iterations=result.iterations,
        outputs=outputs,
        movement=[round(moved, 3) for moved in result.movement],
        orientation=loaded.picture.orientation,
        spacing=list(loaded.image.spacing),
        bands=[band + 1 for band in tone.bands],
        value_range=[list(ends) for ends in zip(tone.low, tone.high, strict=True)],
    )
    made = made | sources | {"files": kept}
    return store.prepare(job, record, {"stamp": loaded.stamp, "made": made}, files)


def _check_labels_match(old: Record, labels: str, kept: Record, store: Store) -> None:
    if old["labels"] != labels:
        raise ImageError(
            "its stored labels were made by another version or on another processor, and new outputs would not match "
            "them: use --overwrite to redo them all"
        )
    for path, (recorded, _) in kept.items():
        if kind_of(path) == "labels" and store.digest_of(path) != recorded:
            raise ImageError(f"{path} has been edited, and new outputs would not match it: use --overwrite to redo it")
