"""What a worker does with its share of the images: open, segment, make the outputs, and hand them to the store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from slic_cli import __version__, system
from slic_cli.batch import disk
from slic_cli.batch.config import Job, RunConfig, short_hash
from slic_cli.batch.decide import Decision
from slic_cli.batch.manifest import scratch_folder
from slic_cli.batch.records import Entry, Made, with_sources
from slic_cli.batch.store import Delivery, Store
from slic_cli.core.slic import ALGORITHM_VERSION
from slic_cli.errors import ImageError
from slic_cli.outputs.driver import Driver
from slic_cli.outputs.kinds import foresee, kind_named
from slic_cli.outputs.recipes import recipe_of
from slic_cli.raster import Raster
from slic_cli.read.scene import Scene
from slic_cli.scratch import IN_MEMORY, Runner, Scratch, run_in_turn
from slic_cli.segmenting.facts import Facts, with_class_names
from slic_cli.segmenting.memory import segment_many, stack_size
from slic_cli.segmenting.segmentation import Segmentation


def run_jobs(jobs: list[Job], config: RunConfig, most_staged_pixels: int = 0) -> tuple[list[Entry], list[Job]]:
    """Gives the records, and the jobs that turned out to be large enough to be spread over all workers.

    An image's trouble becomes its record. Only trouble with the output folder is raised.
    """
    store, large = Store(config), list[Job]()
    # Small images wait here, to go through the core together.
    waiting: list[tuple[Job, Scene, Decision, Raster]] = []
    system.read_ahead(job.input.location for job in jobs[1:] if job.size)  # a size means that it is no pipe or device
    for job in jobs:
        with store.noting_failure(job), config.scene(job) as scene:
            if scene.is_staged and scene.header.pixels * (scene.header.frames or 1) > most_staged_pixels:
                large.append(job)
            elif scene.is_staged or (decision := _decide(job, scene, config)).stored_labels:
                run_alone(job, config, store, run_in_turn)
            else:
                waiting.append((job, scene, decision, scene.read()))
        if waiting and len(waiting) >= stack_size(waiting[-1][3], config.settings):
            _run_together(waiting, config, store)
    _run_together(waiting, config, store)
    return store.finish(), large


def run_alone(job: Job, config: RunConfig, store: Store, runner: Runner) -> None:
    """Any image, from start to end. `runner` does the tasks of one that is large, or a stack."""
    with store.noting_failure(job):
        job = job._replace(stamp=disk.source_stamp(job.input, job.layers, config)[0])
        with config.scene(job) as scene:
            decision = _decide(job, scene, config)
            with _scratch_for(scene, decision, config, runner) as scratch:
                image = _restore(scene, decision, config, scratch) or Segmentation.make(scene, scratch)
                if (delivery := _deliver(job, image, decision, config, store, scratch)) is None:
                    raise ImageError("it changed while it was being read; run again once it is complete")
                store.put([delivery])


def _run_together(waiting: list[tuple[Job, Scene, Decision, Raster]], config: RunConfig, store: Store) -> None:
    """Empties the list, which frees a large image before the next is read."""
    deliveries: list[Delivery] = []
    try:
        # A band's name may stand for another number in each image.
        runs = groupby(waiting, lambda one: one[1].settings)
        results = [result for alike, run in runs for result in segment_many([raster for *_, raster in run], alike)]
        again = []
    except Exception:  # alone, the image that it was fails by name
        results, again = [], [job for job, *_ in waiting]
    for (job, scene, decision, _), result in zip(waiting, results, strict=False):
        with store.noting_failure(job), scene:
            if delivery := _deliver(job, Segmentation.of(scene, result), decision, config, store, IN_MEMORY):
                deliveries.append(delivery)
            else:  # it may have changed between planning and reading, which is harmless
                again.append(job)
    store.put(deliveries)
    waiting.clear()
    for job in again:
        run_alone(job, config, store, run_in_turn)


def _decide(job: Job, scene: Scene, config: RunConfig) -> Decision:
    """Also refuses, before any work, outputs that the image cannot have and layers that do not fit it."""
    decision = None if job.previous is None else disk.examine(job, config)
    foresee(config.kinds if decision is None else decision.kinds, scene, config.writing)
    scene.open_layers()
    return decision or Decision(disk.as_sources(scene.digests(), config), job.reason, config.kinds)


@contextmanager
def _scratch_for(scene: Scene, decision: Decision, config: RunConfig, runner: Runner) -> Iterator[Scratch]:
    """A folder outlives a kill, an interruption and a full disk, so that the next run can go on from it."""
    if not scene.is_staged:
        yield IN_MEMORY
        return
    folder = Path(scratch_folder(config.out, scene.image.name)).absolute()
    made_from = (
        sorted(decision.sources.items()),
        config.label_settings,
        decision.stored_labels,
        ALGORITHM_VERSION,
        __version__,
    )
    own = folder / short_hash(repr(made_from))
    # Another run of the same command may be at this image, and would remove the folder when it is done.
    with system.file_lock(f"{folder}.lock"):
        for stale in (path for path in folder.glob("*") if path != own):
            system.remove(str(stale))
        (scratch := Scratch(own, runner)).drop_damaged()
        scene.cache_in(own / "pixels")
        try:
            yield scratch
        except ImageError:
            system.remove(str(folder))
            raise
        system.remove(str(folder))


def _restore(scene: Scene, decision: Decision, config: RunConfig, scratch: Scratch) -> Segmentation | None:
    """From the stored labels, if the outputs are to be added to those."""
    if decision.kept is None or decision.stored_labels is None:
        return None
    facts, path = decision.kept["facts"], os.path.abspath(f"{config.out}/{decision.stored_labels}")
    if list(scene.header.extent) != facts["shape"] or scene.header.frames != facts.get("frames"):
        raise ImageError("its stored labels have another size than the image as it is read now: use --overwrite")
    return Segmentation.restore(scene, path, facts, decision.kept["labels"], scratch)


def _deliver(
    job: Job, image: Segmentation, decision: Decision, config: RunConfig, store: Store, scratch: Scratch
) -> Delivery | None:
    """The outputs that are needed, ready to be stored. None if the image's files are not as the job has them."""
    made, kinds = _made(image, decision, config), list(map(kind_named, decision.kinds))
    if "truth" in decision.sources and any("votes" in kind.needs for kind in kinds):
        made = {**made, "facts": with_class_names(made["facts"], image.scene.class_names())}
    driver, truth = Driver(image, kinds, config.writing), decision.sources.get("truth")
    written = driver.write(scratch, store.temporary)
    files = {f"{name}/{job.stem}{extension}": content for name, (extension, content) in written.items()}
    if disk.source_stamp(job.input, job.layers, config)[0] != job.stamp:
        return None
    recipes = {kind.name: recipe_of(kind, image.scene, config.writing, driver.count_of(kind), truth) for kind in kinds}
    return store.prepare(
        job, made, files, driver.sidecars(), recipes, () if decision.stored_labels else _notes_on(image.facts, config)
    )


def _made(image: Segmentation, decision: Decision, config: RunConfig) -> Made:
    """What the outputs about to be written belong with."""
    kept = decision.kept
    if kept is not None and decision.stored_labels:
        return kept
    files = {} if kept is None else kept["files"]
    if kept is not None and kept["labels"] != image.digest:
        if files and not config.overwrite:
            raise ImageError(
                "its stored outputs were made by another version or on another processor, and new ones would not match "
                "them: use --overwrite to redo them all"
            )
        files = {}
    made = {"algorithm": ALGORITHM_VERSION, "labels": image.digest, "files": files}
    return with_sources(made | {"settings": config.label_settings, "facts": image.facts}, decision.sources)


def _notes_on(facts: Facts, config: RunConfig) -> tuple[str, ...]:
    notes, names, count = [], facts.get("band_names"), facts["superpixels"] or 0
    asked = (config.settings.n_segments or count) * facts.get("frames", 1)
    if count > asked and config.settings.cleanup in ("similar", "largest"):
        notes.append(f"{count:,} superpixels, since islands of the valid area came on top of the {asked:,} asked for")
    if not count and (config.settings.foreground or config.reading.mask_values):
        option = "--mask-values, which applies to every raster mask," if config.reading.mask_values else "--foreground"
        notes.append(f"no pixel is left after {option} and so there is no superpixel")
    for band in facts.get("empty_bands", ()):
        name = f" ({names[band - 1]})" if names and names[band - 1] else ""
        notes.append(f"band {band}{name} has no value at all, and was left out of the clustering")
    return tuple(notes)
