"""What a worker does with its share of the images: read, segment, encode, and hand over to be stored."""

import errno
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from slic_cli import outputs, system
from slic_cli.batch import disk
from slic_cli.batch.config import Job, RunConfig
from slic_cli.batch.decide import Decision
from slic_cli.batch.facts import facts_of, made_from, notes_on
from slic_cli.batch.records import Outcome, Sources
from slic_cli.batch.staged import choose_mode, deliver_staged, labels_to_add_to
from slic_cli.batch.store import Delivery, Store
from slic_cli.errors import ImageError, RunError, UsageError
from slic_cli.read.find.fingerprint import digest
from slic_cli.read.header import Header
from slic_cli.read.truth import Truth
from slic_cli.regions import LabelledImage
from slic_cli.result import Result
from slic_cli.scratch import Runner, run_in_turn
from slic_cli.segmenting.memory import Prepared, prepare, segment_many, segment_one, stack_size

T = TypeVar("T")
# Trouble with the output folder, which would recur for every image.
_DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO)


class _Loaded(NamedTuple):
    job: Job
    sources: Sources
    decision: Decision
    header: Header
    truth: Truth | None
    image: Prepared
    stack_size: int


def run_jobs(jobs: list[Job], config: RunConfig, most_staged_pixels: int = 0) -> tuple[list[Outcome], list[Job]]:
    """Gives the outcomes, and the jobs that turned out to be large enough to be spread over all workers.

    An image's trouble becomes its record. Only trouble with the output folder is raised.
    """
    store, large = Store(config), list[Job]()
    system.read_ahead(job.input.location for job in jobs[1:] if job.size)  # a size means that it is no pipe or device

    def stacks() -> Iterator[list[_Loaded]]:
        stack: list[_Loaded] = []
        for job in jobs:
            for loaded in _attempt(job, store, _load, job, config):
                if isinstance(loaded, int) and loaded > most_staged_pixels:
                    large.append(job)
                elif isinstance(loaded, int):
                    run_staged(job, config, store, run_in_turn)
                elif loaded.decision.stored_labels is not None:
                    store.put(_attempt(job, store, _deliver, loaded, None, config, store))
                else:
                    stack.append(loaded)
                del loaded  # frees a large image before the next is read
            if stack and len(stack) >= stack[-1].stack_size:
                yield stack
        yield stack

    for stack in stacks():
        _segment(stack, config, store)
        stack.clear()
    return store.finish(), large


def run_staged(job: Job, config: RunConfig, store: Store, runner: Runner) -> None:
    _attempt(job, store, deliver_staged, job, config, store, runner)


def _attempt(job: Job, store: Store, step: Callable[..., T], *arguments: object) -> list[T]:
    """The step's result or, with the image recorded as failed, nothing."""
    try:
        return [step(*arguments)]
    except (ImageError, UsageError) as error:
        store.fail(job, str(error))
    except MemoryError:
        store.fail(job, "there is not enough memory for it: try -j 1")
    except Exception as error:  # one odd image must not end a run of hours
        if isinstance(error, RunError) or (isinstance(error, OSError) and error.errno in _DISK_TROUBLE):
            raise
        store.fail(job, f"unexpected {type(error).__name__}: {error}")
    return []


def _load(job: Job, config: RunConfig, *, again: bool = True) -> _Loaded | int:
    """The image; or, if it is to be done in stages, only its number of pixels."""
    known = None if job.previous is None else disk.examine(job, config)
    with config.scene(job) as scene:
        header = scene.header
        if choose_mode(scene, known and known[1]) != "memory":
            return header.pixels * (header.frames or 1)
        sources, decision = known or (None, Decision(job.reason, config.kinds))
        outputs.check(outputs.Plan(header, config.settings, config.writing, "memory"), decision.kinds)
        raster, truth = scene.read(), scene.read_truth()
        sources = sources or disk.as_sources(config, **scene.digests())
    if (stamp := disk.source_stamp(job.input, job.mask, job.truth, config)[0]) == job.stamp:
        image = prepare(raster, config.settings)
        return _Loaded(job, sources, decision, header, truth, image, stack_size(image, config.settings))
    if again:  # it may have changed between planning and reading, which is harmless
        return _load(job._replace(stamp=stamp), config, again=False)
    raise ImageError(disk.CHANGED_MEANWHILE)


def _segment(stack: list[_Loaded], config: RunConfig, store: Store) -> None:
    if len(stack) == 1:
        results = _attempt(stack[0].job, store, segment_one, stack[0].image, config.settings)
    else:
        try:
            results = segment_many([one.image for one in stack], config.settings)
        except Exception:  # find out which image it was
            for one in stack:
                _segment([one], config, store)
            return
    deliveries: list[Delivery] = []
    for one, result in zip(stack, results, strict=False):
        deliveries += _attempt(one.job, store, _deliver, one, result, config, store)
    store.put(deliveries)


def _deliver(loaded: _Loaded, result: Result | None, config: RunConfig, store: Store) -> Delivery:
    """Encode the outputs that are needed, from a new result or else from the stored labels."""
    job, sources, decision, header, truth, prepared, _ = loaded
    image: LabelledImage
    if result is None:
        stored = labels_to_add_to(decision, header, config)
        image = LabelledImage.from_ids(stored.read(), prepared.raster, prepared.tone, config.settings, prepared.spacing)
        made = made_from(decision, sources, config)
    else:
        image, count = result, len(result.regions.present) if config.settings.cleanup == "none" else result.count
        facts = facts_of(header, count, result.movement, result.tone, result.spacing, result.raster.empty_bands)
        made = made_from(decision, sources, config, (digest(result.labels.data.cast("B")), facts))
    plan = outputs.Plan(header, config.settings, config.writing, "memory", image.count)
    product, files = outputs.Product(image, truth, plan), dict[str, bytes | Path]()
    for kind in decision.kinds:
        extension, data = outputs.encode(kind, product)
        path = f"{kind}/{job.stem}{extension}"
        files[path] = _as_folder(data, store.temporary(kind, extension)) if isinstance(data, dict) else data
    recipes = {kind: outputs.recipe(kind, plan, sources["truth"]) for kind in decision.kinds}
    return store.prepare(job, made, files, recipes, () if result is None else notes_on(made["facts"], config))


def _as_folder(members: dict[str, bytes], folder: Path) -> Path:
    for name, data in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder
