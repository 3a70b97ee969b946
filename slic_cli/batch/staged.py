"""An image in windows, or a stack frame by frame: stages of tasks whose results wait in a scratch folder."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from slic_cli import __version__, outputs, system
from slic_cli.batch import disk
from slic_cli.batch.config import Job, RunConfig, short_hash
from slic_cli.batch.decide import Decision
from slic_cli.batch.facts import facts_of, header_facts, made_from, notes_on, recorded_tone
from slic_cli.batch.manifest import scratch_folder
from slic_cli.batch.records import Made, Sources
from slic_cli.batch.store import Store
from slic_cli.core.slic import ALGORITHM_VERSION
from slic_cli.errors import ImageError
from slic_cli.read.header import Header
from slic_cli.read.scene import Scene
from slic_cli.scratch import Runner, Scratch
from slic_cli.segmenting.stored import StoredLabels


def choose_mode(scene: Scene, decision: Decision | None = None) -> Literal["memory", "windows", "frames"]:
    if scene.header.frames is not None:
        return "frames"
    if scene.header.chunks is None:  # spares a folder of photographs the import
        return "memory"
    from slic_cli.segmenting import windows

    if decision and decision.stored_labels and decision.kept and decision.kept["algorithm"] == 1:
        return "memory"  # as the stored labels were made, whose file cannot be read in parts
    return "windows" if windows.needs_windows(scene.header, scene.reading.window) else "memory"


def labels_to_add_to(decision: Decision, header: Header, config: RunConfig) -> StoredLabels:
    assert decision.kept is not None
    shape, facts = header_facts(header)["shape"] or [], decision.kept["facts"]
    if shape != (facts["shape"] or shape):
        raise ImageError("its stored labels have another size than the image as it is read now: use --overwrite")
    path = os.path.abspath(f"{config.out}/{decision.stored_labels}")
    return StoredLabels.open(path, shape, facts["superpixels"] or header.pixels, config.settings)


def deliver_staged(job: Job, config: RunConfig, store: Store, runner: Runner) -> None:
    """The scratch folder outlives a kill, an interruption and a full disk, so that the next run can go on from it."""
    job = job._replace(stamp=disk.source_stamp(job.input, job.mask, job.truth, config)[0])
    sources, decision = disk.examine(job, config)
    key = short_hash(repr((sources, config.label_settings, ALGORITHM_VERSION, __version__)))
    folder = Path(scratch_folder(config.out, job.input.name)).absolute()
    temporaries: dict[str, Path] = {}

    def temporary(kind: str, extension: str) -> Path:
        return temporaries.setdefault(f"{kind}/{job.stem}{extension}", store.temporary(kind, extension).absolute())

    # Another run of the same command may be at this image, and would remove the folder when it is done.
    with system.file_lock(f"{folder}.lock"), config.scene(job) as scene:
        for stale in (path for path in folder.glob("*") if path.name != key):
            system.remove(str(stale))
        plan = outputs.Plan(scene.header, config.settings, config.writing, choose_mode(scene))
        outputs.check(plan, decision.kinds)
        write = _write_frames if scene.header.frames is not None else _write_windows
        made, plan = write(scene, plan, decision, sources, config, Scratch(folder / key, runner), temporary)
        if disk.source_stamp(job.input, job.mask, job.truth, config)[0] != job.stamp:
            system.remove(str(folder))
            raise ImageError(disk.CHANGED_MEANWHILE)
        recipes = {kind: outputs.recipe(kind, plan, sources["truth"]) for kind in decision.kinds}
        notes = () if decision.stored_labels else notes_on(made["facts"], config)
        store.put([store.prepare(job, made, dict(temporaries), recipes, notes)])
        system.remove(str(folder))


def _write_windows(
    scene: Scene,
    plan: outputs.Plan,
    decision: Decision,
    sources: Sources,
    config: RunConfig,
    scratch: Scratch,
    temporary: Callable[[str, str], Path],
) -> tuple[Made, outputs.Plan]:
    from slic_cli.segmenting import windows

    labels: StoredLabels | windows.WindowedLabels
    if decision.stored_labels is None:
        labels = windows.segment_windows(scene, config.settings, config.reading.window, scratch)
        tone, spacing, empty = labels.tone, labels.spacing, labels.empty_bands
        facts = facts_of(scene.header, labels.count, labels.movement, tone, spacing, empty)
        # A digest of the labels would take another pass over them. Other labels would have other facts.
        made = made_from(decision, sources, config, (short_hash(repr(facts)), facts))
    else:
        labels, made = labels_to_add_to(decision, scene.header, config), made_from(decision, sources, config)
        empty = tuple(band - 1 for band in made["facts"].get("empty_bands", ()))
        tone, spacing = recorded_tone(made["facts"], scene.header, config.settings), tuple(made["facts"]["spacing"])
    plan = replace(plan, count=labels.count)
    outputs.write_windows(
        decision.kinds, plan, scene, labels, scratch, temporary, tone=tone, spacing=spacing, empty_bands=empty
    )
    return made, plan


def _write_frames(
    scene: Scene,
    plan: outputs.Plan,
    decision: Decision,
    sources: Sources,
    config: RunConfig,
    scratch: Scratch,
    temporary: Callable[[str, str], Path],
) -> tuple[Made, outputs.Plan]:
    stored = None if decision.stored_labels is None else labels_to_add_to(decision, scene.header, config)
    done = outputs.write_frames(decision.kinds, plan, scene, scratch, temporary, stored)
    facts = header_facts(scene.header) | {
        "superpixels": done.count,
        "iterations": done.iterations,
        "movement": [],
        "spacing": list(done.spacing),
        "bands": list(done.bands),
        "value_range": [list(ends) for ends in done.value_range],
    }
    return made_from(decision, sources, config, None if stored else (done.labels_digest, facts)), plan
