"""Sort the images, before any work, into those to skip, to do and to refuse."""

from collections.abc import Iterable
from contextlib import suppress

from slic_cli.batch import disk, upgrade
from slic_cli.batch.config import Job, RunConfig
from slic_cli.batch.integrity import digest_if_any
from slic_cli.batch.packed import PackedLines
from slic_cli.batch.records import Entry, Record, Status, as_line, done_record, new_record, parse
from slic_cli.errors import ImageError, UsageError
from slic_cli.outputs.kinds import foresee
from slic_cli.read.find.inputs import Input
from slic_cli.read.find.partners import layer_finder
from slic_cli.read.layers import layer_paths
from slic_cli.segmenting.windows.cuts import scattered


class Worklist:
    """`settled` images need no work. `entries` are the records that planning itself adds to the manifest."""

    def __init__(self, config: RunConfig, inputs: list[Input]) -> None:
        self._config, self._find_layers, self._packed = config, layer_finder(config.reading, inputs), PackedLines()
        self._inputs = inputs
        self.jobs: list[Job] = []
        self.settled: list[Entry] = []
        self.entries: list[Entry] = []

    def add(self, inputs: Iterable[Input], stems: dict[str, str], entries: dict[str, Entry]) -> None:
        config = self._config
        for one in inputs:
            entry = entries.get(one.name)
            if entry and one.kind == "stack" and not config.overwrite:
                one = upgrade.stack_as_stored(one, entry.record)
            try:
                layers = self._find_layers(one)
                stamp, size = disk.source_stamp(one, layers, config)
                if entry is None:
                    self.jobs.append(Job(one, stems[one.name], layers, None, "new", size, stamp))
                elif config.overwrite:
                    self.jobs.append(Job(one, entry.stem, layers, entry.line, "--overwrite", size, stamp))
                elif entry.stamp == disk.full_stamp(stamp, entry.outputs, config):
                    self.settled.append(entry._replace(status="skipped", input=one.path))
                else:
                    self._reconsider(Job(one, entry.stem, layers, entry.line, "", size, stamp))
            except ImageError as error:
                # The record of another input with this name must stand.
                own = entry is None or entry.record["location"] == one.location
                job = Job(one, stems[one.name], previous=entry.line if entry else None)
                self.refuse(job, str(error), recorded=own)
            except UsageError as error:
                raise UsageError(f"{one.path}: {error}") from None
        for name, file in self.jobs[0].layers.items() if self.jobs and len(self._inputs) > 1 else ():
            if file.path == layer_paths(config.reading)[name] and self._reaches_some(name, file):
                shared = {name: file._replace(may_miss=True)}
                self.jobs = [job._replace(layers={**job.layers, **shared}) for job in self.jobs]

    def _reaches_some(self, name: str, file: Input) -> bool:
        """Whether one file for all images lies on any of them. If it does not, it is more likely misplaced."""
        for at in scattered(list(range(len(self._inputs)))):
            with suppress(ImageError), self._config.scene(Job(self._inputs[at], "", {name: file})) as scene:
                scene.layer(name)
                return True
        return False

    def _reconsider(self, job: Job) -> None:
        decision = disk.examine(job, self._config)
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
        entry = Entry.of(record, self._packed.put(as_line(record)))
        self.settled.append(entry._replace(status=status))
        if recorded:
            self.entries.append(entry)


def predict_outcome(job: Job, config: RunConfig) -> Entry:
    """For a dry run: the files that a job would write, going by its header. One in the way is assumed to differ."""
    record = new_record(job, config, "planned")
    try:
        decision = None if job.previous is None or config.overwrite else disk.examine(job, config)
        kinds = config.kinds if decision is None else decision.kinds
        with config.scene(job) as scene:
            paths = {
                kind: f"{kind}/{job.stem}{ending}" for kind, ending in foresee(kinds, scene, config.writing).items()
            }
        own, kept = disk.owned(record["resume"]), decision.kept["files"] if decision and decision.kept else {}
        for path in () if config.overwrite else [*paths.values(), *(own.keys() - kept.keys())]:
            if problem := disk.in_the_way(config.out, path, digest_if_any(f"{config.out}/{path}"), own):
                raise ImageError(problem)
        record["outputs"] = paths
    except ImageError as error:
        record["status"], record["error"] = "failed", str(error)
    return Entry.of(record)
