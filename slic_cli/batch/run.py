"""One run over many files, from arguments to records."""

import atexit
import contextlib
import json
import math
import os
import time
import weakref
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from hashlib import blake2b
from typing import Any, Self

from slic_cli.batch import manifest, naming
from slic_cli.batch.config import Job, RunConfig, short_hash
from slic_cli.batch.manifest import Agenda, Manifest
from slic_cli.batch.packed import PackedLines
from slic_cli.batch.pool import Progress
from slic_cli.batch.records import Entry
from slic_cli.batch.schedule import work_through
from slic_cli.batch.worklist import Worklist, predict_outcome
from slic_cli.errors import SettingError, cannot_write
from slic_cli.options import PATH, Reading, Running, Writing, check_together
from slic_cli.read import shared
from slic_cli.settings import Settings, reject_unknown

PathLike = str | os.PathLike[str]
# After an interruption, merging more records than this would delay the exit.
_HURRIED_MERGE_BYTES = 20e6
_BUSY = "another run is making its outputs from other inputs or with other options; wait for that one"


def segment_files(inputs: PathLike | Iterable[PathLike], out: PathLike, **options: Any) -> Iterator[dict[str, Any]]:
    """Segment image files and folders into `out`, as `slic segment` does, and yield a record for each image.

    The work happens as the records are consumed, and stops if the iterator is closed. `options` are the command's,
    with underscores: `n_segments=300, save=["labels", "graph"], jobs=4`.

    Raises
    ------
    ValueError
        For a bad option or no input, before any work. A bad image gives a record whose status is "failed".
    RunError
        If the run cannot go on, as when the disk is full.
    """
    folder = os.path.join(os.getcwd(), PATH.apply("out", out))  # the caller may change directory between records
    run = Run([inputs] if isinstance(inputs, str | os.PathLike) else inputs, folder, options)

    def records() -> Generator[dict[str, Any], None, None]:
        with run:
            for outcome in run.outcomes():
                yield outcome.shown

    # An abandoned run must end while the interpreter can still write its manifest.
    alive = weakref.ref(generator := records())
    atexit.register(lambda: None if (left := alive()) is None else left.close())
    return generator


class Run:
    """Making one checks the options and finds the inputs. Entering it plans; `outcomes` does the work."""

    def __init__(self, inputs: Iterable[PathLike], out: PathLike, options: dict[str, Any]) -> None:
        settings, reading, writing = Settings.take_from(options), Reading.take_from(options), Writing.take_from(options)
        running = self._running = Running.take_from(options)
        reject_unknown(options)
        check_together(settings, reading, writing)
        out = PATH.apply("out", out)
        if os.path.exists(out) and not os.path.isdir(out):
            raise SettingError("out", f"must be a folder, and {out} is a file")
        if running.scheduler is not None:  # its workers have a working directory of their own
            out = os.path.join(os.getcwd(), out)
        config = self._config = RunConfig(out, settings, reading, writing, running.overwrite, os.urandom(8).hex())
        arguments = [os.fsdecode(path) for path in inputs]
        self.found = naming.find_inputs(arguments, reading, out, config.kinds)
        self.worklist = Worklist(config, self.found.inputs)
        naming.check_apart(out, config.kinds, self.found, reading)
        self._command = short_hash(repr((sorted(arguments), running.shard)))
        self._lock = manifest.RunLock(out, config.run)
        self._work: Generator[Entry, None, None] | None = None
        self._results: list[Entry] = []

    def __enter__(self) -> Self:
        try:
            with self._writing():
                self._make_plan()
        except BaseException as error:
            self.__exit__(type(error))
            raise
        return self

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Trouble with reading is an ImageError by now, so an OSError concerns the output folder."""
        try:
            yield
        except OSError as error:
            raise cannot_write(self._config.out, error) from error

    def _make_plan(self) -> None:
        config, out, worklist, dry = self._config, self._config.out, self.worklist, self._running.dry_run
        work = f"{self.found.root} {config.signature}"
        if not dry:
            os.makedirs(out, exist_ok=True)
        with contextlib.nullcontext() if dry else manifest.locked(out):
            stored = Manifest(out, forgiving=config.overwrite)
            if config.overwrite:  # which may remove outputs of any kind
                naming.check_apart(out, stored.kinds(), self.found, config.reading)
            others = [] if dry else list(manifest.live_runs(out).values())
            known = {name: entry.stem for name, entry in stored.entries.items()}
            for other in others:
                known |= other["stems"]
            stems = naming.choose_stems(self.found.inputs, known)  # before sharding, so that every shard agrees
            if not dry:
                self._lock.announce({"work": work, "stems": stems})
        busy = {name for other in others if other["work"] != work for name in other["stems"]}
        mine = [one for one in self.found.inputs if self._running.shard is None or self._in_shard(one.name)]
        worklist.add((one for one in mine if one.name not in busy), stems, stored.entries)
        for one, problem in [*((one, _BUSY) for one in mine if one.name in busy), *self.found.unreadable]:
            worklist.refuse(Job(one, one.name), problem)
        if not dry and (worklist.jobs or worklist.entries or self._command in stored.agendas):
            names = (job.input.name for job in worklist.jobs)
            waiting = {name: stored.entries[name].revision if name in stored.entries else 0 for name in names}
            agenda = Agenda(
                type="agenda", command=self._command, started=time.time(), images=len(self), waiting=waiting
            )
            manifest.append(out, config.run, "plan", [json.dumps(agenda), *(entry.line for entry in worklist.entries)])
            for kind in config.kinds if worklist.jobs else ():
                os.makedirs(os.path.join(out, kind), exist_ok=True)

    def _in_shard(self, name: str) -> bool:
        """By a hash of the name, so that shards agree even if files arrive between their starts."""
        index, count = self._running.shard or (0, 1)
        return int.from_bytes(blake2b(os.fsencode(name), digest_size=8).digest()) % count == index

    def __len__(self) -> int:
        return len(self.worklist.settled) + len(self.worklist.jobs)

    def outcomes(self, progress: Progress = lambda *_: None) -> Iterator[Entry]:
        """`progress` is told how far the work within a large image has come."""
        yield from self.worklist.settled
        if self._running.dry_run or not self.worklist.jobs:
            yield from map(partial(predict_outcome, config=self._config), self.worklist.jobs)
            return
        self._work, packed = work_through(self.worklist.jobs, self._config, self._running, progress), PackedLines()
        with self._writing():
            for outcome in self._work:
                self._results.append(outcome._replace(line=packed.put(str(outcome.line))))
                yield outcome

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self._work is not None:
            self._work.close()
        shared.forget()
        if self._lock.announced:
            results = self._results if len(self._results) == len(self.worklist.jobs) else None
            del self.worklist  # merging needs the room
            with self._writing() if kind is None else contextlib.suppress(OSError):
                self._lock.leave(results, math.inf if kind is None else _HURRIED_MERGE_BYTES)
