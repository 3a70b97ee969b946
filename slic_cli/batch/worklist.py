"""Sort the images, before any work, into those to skip, to do and to refuse."""

import json
from collections.abc import Iterable

from slic_cli import outputs
from slic_cli.batch import disk
from slic_cli.batch.config import Job, RunConfig
from slic_cli.batch.integrity import digest_if_any
from slic_cli.batch.packed import Shelf
from slic_cli.batch.records import Entry, Outcome, Record, Status, done_record, new_record, parse
from slic_cli.batch.staged import choose_mode
from slic_cli.errors import ImageError, UsageError
from slic_cli.read.find.inputs import Input
from slic_cli.read.find.partners import Partners


class Plan:
    """`settled` images need no work. `entries` are the records that planning itself adds to the manifest."""

    def __init__(self, config: RunConfig, masks: Partners, truths: Partners) -> None:
        self._config, self._masks, self._truths, self._shelf = config, masks, truths, Shelf()
        self.jobs: list[Job] = []
        self.settled: list[Outcome] = []
        self.entries: list[Entry] = []

    def add(self, inputs: Iterable[Input], stems: dict[str, str], entries: dict[str, Entry]) -> None:
        config = self._config
        for one in inputs:
            entry = entries.get(one.name)
            try:
                mask, truth = self._masks.find(one), self._truths.find(one)
                stamp, size = disk.source_stamp(one, mask, truth, config)
                if entry is None:
                    self.jobs.append(Job(one, stems[one.name], mask, truth, None, "new", size, stamp))
                elif config.overwrite:
                    self.jobs.append(Job(one, entry.stem, mask, truth, entry.line, "--overwrite", size, stamp))
                elif entry.stamp == disk.full_stamp(stamp, entry.outputs, config):
                    self.settled.append(Outcome("skipped", one.path, entry))
                else:
                    self._reconsider(Job(one, entry.stem, mask, truth, entry.line, "", size, stamp))
            except ImageError as error:
                # The record of another input with this name must stand.
                own = entry is None or entry.record["location"] == one.location
                job = Job(one, stems[one.name], previous=entry.line if entry else None)
                self.refuse(job, str(error), recorded=own)
            except UsageError as error:
                raise UsageError(f"{one.path}: {error}") from None

    def _reconsider(self, job: Job) -> None:
        _, decision = disk.examine(job, self._config)
        job = job._replace(reason=decision.reason)
        if decision.kinds or decision.kept is None:
            self.jobs.append(job)
        else:  # note the new stamp, so that the next run need not read the files
            record = done_record(job, self._config, decision.kept)
            own = disk.owned(parse(job.previous or "")["resume"])
            if others := {path: own[path] for path in own.keys() - decision.kept["files"].keys()}:
                record["resume"]["claimed"] = others  # damaged outputs that this run does not ask for are still slic's
            record["resume"]["stamp"] = disk.full_stamp(job.stamp, record["outputs"].values(), self._config)
            self._settle("skipped", record, recorded=True)

    def refuse(self, job: Job, problem: str, *, recorded: bool = False) -> None:
        self._settle("failed", new_record(job, self._config, "failed", problem), recorded=recorded)

    def _settle(self, status: Status, record: Record, *, recorded: bool) -> None:
        entry = Entry.of(record, self._shelf.put(json.dumps(record)))
        self.settled.append(Outcome(status, record["input"], entry))
        if recorded:
            self.entries.append(entry)


def predict_outcome(job: Job, config: RunConfig) -> Outcome:
    """For a dry run: the files that a job would write, going by its header. One in the way is assumed to differ."""
    record = new_record(job, config, "planned")
    try:
        decision = None if job.previous is None or config.overwrite else disk.examine(job, config)[1]
        kinds = config.kinds if decision is None else decision.kinds
        with config.scene(job) as scene:
            plan = outputs.Plan(scene.header, config.settings, config.writing, choose_mode(scene, decision))
        outputs.check(plan, kinds)
        paths = {kind: outputs.path(kind, job.stem, plan) for kind in kinds}
        own, kept = disk.owned(record["resume"]), decision.kept["files"] if decision and decision.kept else {}
        for path in () if config.overwrite else [*paths.values(), *(own.keys() - kept.keys())]:
            if problem := disk.in_the_way(config.out, path, digest_if_any(f"{config.out}/{path}"), own):
                raise ImageError(problem)
        record["outputs"] = paths
    except ImageError as error:
        record["status"], record["error"] = "failed", str(error)
    return Outcome.of(record)
