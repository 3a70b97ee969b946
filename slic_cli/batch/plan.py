"""Decide for each image, before any work, whether to skip it, do it or refuse it."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache

from slic_cli.batch.manifest import Entry
from slic_cli.batch.outputs import OUTPUTS
from slic_cli.batch.records import (
    Job,
    Order,
    Outcome,
    Record,
    kind_of,
    line_of,
    made_of,
    new_record,
    outcome_of,
    source_digests,
    stamp,
    what_changed,
)
from slic_cli.batch.shelf import Line, Shelf
from slic_cli.batch.store import digest_if_any, in_the_way, owned
from slic_cli.core.slic import ALGORITHM_VERSION
from slic_cli.errors import ImageError, UsageError
from slic_cli.io.discover import Input, Pairing


@dataclass
class Plan:
    """`settled` images need no work. `lines` are the records that planning itself adds to the manifest."""

    jobs: list[Job] = field(default_factory=list)
    settled: list[Outcome] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    shelf: Shelf = field(default_factory=Shelf)

    def refuse(self, job: Job, order: Order, problem: str, *, record: bool) -> None:
        self.settle("failed", new_record(job, order, "failed", problem), recorded=record)

    def settle(self, status: str, record: Record, *, recorded: bool) -> None:
        line = self.shelf.put(line_of(record))
        self.settled.append(Outcome(status, record["input"], line))
        if recorded:
            self.lines.append(line)


class Planner:
    def __init__(self, order: Order) -> None:
        self._order = order
        self._masks, self._truths = Pairing("mask", order.reading.mask), Pairing("truth", order.reading.truth)
        # One listing of a folder is far cheaper than a look at each file in it.
        self._listing = cache(self._list)
        self._plan = Plan()

    def _list(self, folder: str) -> frozenset[str]:
        try:
            return frozenset(os.listdir(os.path.join(self._order.out, folder)))
        except OSError:
            return frozenset()

    def exists(self, output: str) -> bool:
        folder, _, name = output.rpartition("/")
        return name in self._listing(folder)

    def plan(self, inputs: Iterable[Input], stems: dict[str, str], entries: dict[str, Entry], busy: set[str]) -> Plan:
        order, plan = self._order, self._plan
        for one in inputs:
            entry = entries.get(one.name)
            job = Job(one, stems[one.name], previous=entry and entry.line)
            if one.name in busy:
                problem = "another run is making its outputs from other inputs or with other options; wait for that one"
                plan.refuse(job, order, problem, record=False)
                continue
            try:
                job = Job(one, job.stem, self._masks.find(one.name), self._truths.find(one.name), job.previous)
                token, size = stamp(job, order)
                if entry is None:
                    plan.jobs.append(job._replace(size=size))
                elif entry.stamp == token and not order.overwrite and all(map(self.exists, entry.outputs)):
                    plan.settled.append(Outcome("skipped", one.path, entry.line))
                else:
                    self._reconsider(job._replace(size=size), entry.record, token)
            except ImageError as error:
                # The record of another input with this name must stand.
                own = entry is None or entry.record["location"] == one.location
                plan.refuse(job, order, str(error), record=own)
        return plan

    def _reconsider(self, job: Job, record: Record, token: str) -> None:
        """An image with a record that does not plainly match."""
        order, made = self._order, made_of(record)
        if order.overwrite:
            self._plan.jobs.append(job._replace(reason="--overwrite"))
            return
        sources = source_digests(job)
        files = {path: file for path, file in (made or {}).get("files", {}).items() if self.exists(path)}
        if made and files and record["location"] != job.input.location and made["input"] != sources["input"]:
            raise ImageError(
                f"{next(iter(files))} is the result of another input, {record['location']}: "
                "use --overwrite to replace it, or --root to keep the names apart"
            )
        reason = what_changed(made, sources, order)
        stranded = sorted({kind_of(path) for path in files} - set(order.writing.save))
        if reason and stranded:
            raise UsageError(
                f"{job.input.path}: {reason}, so its {', '.join(stranded)} in {order.out} would no longer match the "
                "labels: add them to --save, or use --overwrite to remove them"
            )
        if made and not reason:
            current = current_outputs(files, sources, order)
            missing = tuple(kind for kind in order.writing.save if kind not in current)
            if not missing and record["status"] == "done" and sources["truth"] in (None, made["truth"]):
                self._keep(job, record, current, token)
                return
            if missing and files and made["algorithm"] != ALGORITHM_VERSION:
                raise UsageError(
                    f"{job.input.path}: its labels in {order.out} were made by another version of the algorithm, and "
                    f"new outputs ({', '.join(missing)}) would not match them: use --overwrite to redo them all"
                )
            job = job._replace(missing=missing)
            if missing:
                reason = f"needs {', '.join(missing)}"
            else:
                reason = "it failed last time" if record["error"] else "the truth changed"
        self._plan.jobs.append(job._replace(reason=reason or "new"))

    def _keep(self, job: Job, record: Record, current: dict[str, str], token: str) -> None:
        """Skip an image, and note the new token so that the next run need not read its files."""
        record.update(input=job.input.path, location=job.input.location, outputs=current)
        record["resume"].update(stamp=token, revision=record["resume"]["revision"] + 1)
        self._plan.settle("skipped", record, recorded=True)

    def foresee(self, job: Job) -> Outcome:
        """For a dry run: what is expected of a job. A file in the way is assumed to differ from the new one."""
        record = new_record(job, self._order, "planned")
        own, writing = owned(record["resume"]), self._order.writing
        for kind in () if self._order.overwrite else job.missing or writing.save:
            form = next((getattr(writing, one) for one in OUTPUTS[kind].options if one.endswith("_format")), None)
            path = f"{kind}/{job.stem}{OUTPUTS[kind].extension if form is None else '.' + form[:3]}"
            present = digest_if_any(os.path.join(self._order.out, path)) if self.exists(path) else None
            if problem := in_the_way(path, present, own):
                record.update(status="failed", error=problem)
        return outcome_of(record)


def current_outputs(files: Record, sources: Record, order: Order) -> dict[str, str]:
    """Of the recorded `files`, the path of each kind that is as this run would make it, or that it does not ask for."""
    current = {}
    for path, (_, recipe) in files.items():
        kind = kind_of(path)
        if kind not in order.writing.save or recipe == OUTPUTS[kind].recipe(order.writing, sources["truth"]):
            current[kind] = path
    return current
