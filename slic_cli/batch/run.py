"""One run over many files, from arguments to records."""

import atexit
import contextlib
import math
import os
import weakref
from collections.abc import Generator, Iterable, Iterator
from functools import partial
from hashlib import blake2b
from types import TracebackType
from typing import Any, Self

from slic_cli.batch import manifest, naming
from slic_cli.batch.capacity import choose_workers
from slic_cli.batch.plan import Plan, Planner
from slic_cli.batch.pool import local_workers, run_here, run_on
from slic_cli.batch.records import Job, Order, Outcome, Record
from slic_cli.batch.store import cannot_write
from slic_cli.errors import SettingError
from slic_cli.options import PATH, Reading, Running, Writing, check_together
from slic_cli.settings import Settings, reject_unknown

PathLike = str | os.PathLike[str]
# After an interruption, merging more records than this would delay the exit.
_HURRIED_MERGE_BYTES = 20e6


def segment_files(inputs: PathLike | Iterable[PathLike], out: PathLike, **options: Any) -> Iterator[Record]:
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
    # The caller may change directory between records.
    for name in ("mask", "truth"):
        if options.get(name) is not None:
            options[name] = os.path.join(os.getcwd(), PATH.apply(name, options[name]))
    folder = os.path.join(os.getcwd(), PATH.apply("out", out))
    run = Run([inputs] if isinstance(inputs, str | os.PathLike) else inputs, folder, options)

    def records() -> Generator[Record, None, None]:
        with run:
            for outcome in run.outcomes():
                yield outcome.record

    # An abandoned run must end while the interpreter can still write its manifest.
    alive = weakref.ref(generator := records())
    atexit.register(lambda: None if (left := alive()) is None else left.close())
    return generator


class Run:
    """Making one checks the options and finds the inputs. Entering it plans; `outcomes` does the work."""

    def __init__(self, inputs: Iterable[PathLike], out: PathLike, options: dict[str, Any]) -> None:
        settings, reading, writing = Settings.take_from(options), Reading.take_from(options), Writing.take_from(options)
        self._running = Running.take_from(options)
        reject_unknown(options)
        check_together(reading, writing)
        out = PATH.apply("out", out)
        if os.path.exists(out) and not os.path.isdir(out):
            raise SettingError("out", f"must be a folder, and {out} is a file")
        self._order = Order(out, settings, reading, writing, self._running.overwrite, os.urandom(8).hex())
        self._planner = Planner(self._order)
        arguments = [os.fsdecode(path) for path in inputs]
        self.found = naming.find_inputs(arguments, reading, out, writing.save)
        self._check_apart = partial(naming.check_apart, self._order, self.found)
        self._check_apart(writing.save)
        self._presence: manifest.Presence | None = None
        self._work: Generator[Outcome, None, None] | None = None

    def __enter__(self) -> Self:
        try:
            self._make_plan()
        except BaseException as error:
            self.__exit__(type(error), error, None)
            if isinstance(error, OSError):
                raise cannot_write(self._order.out, error) from error
            raise
        return self

    def _make_plan(self) -> None:
        order, inputs, dry = self._order, self.found.inputs, self._running.dry_run
        if not dry:
            os.makedirs(order.out, exist_ok=True)
        with contextlib.nullcontext() if dry else manifest.locked(order.out):
            entries = manifest.load(order.out, forgiving=order.overwrite)
            if order.overwrite:  # which may remove outputs of any kind
                self._check_apart(manifest.kinds_in(entries))
            others = [] if dry else list(manifest.live_runs(order.out).values())
            # Names are chosen before sharding, so that every shard agrees on them.
            stems = naming.choose_stems(inputs, entries, others)
            announced = naming.announcement(inputs, stems, order)
            if not dry:
                self._presence = manifest.Presence(order.out, order.run, announced)
        mine = [one for one in inputs if self._in_shard(one.name)] if self._running.shard else inputs
        self.plan = self._planner.plan(mine, stems, entries, naming.contested(announced, others))
        for folder, problem in self.found.unreadable:
            self.plan.refuse(Job(folder, folder.name), order, problem, record=False)
        if self.plan.lines and not dry:
            manifest.append(order.out, order.run, "plan", self.plan.lines)
        for kind in order.writing.save if self.plan.jobs and not dry else ():
            os.makedirs(os.path.join(order.out, kind), exist_ok=True)

    def _in_shard(self, name: str) -> bool:
        """By a hash of the name, so that shards agree even if files arrive between their starts."""
        assert self._running.shard is not None
        index, count = self._running.shard
        return int.from_bytes(blake2b(os.fsencode(name), digest_size=8).digest()) % count == index

    def __len__(self) -> int:
        return len(self.plan.settled) + len(self.plan.jobs)

    def outcomes(self) -> Iterator[Outcome]:
        yield from self.plan.settled
        jobs, order, running = self.plan.jobs, self._order, self._running
        if running.dry_run or not jobs:
            yield from map(self._planner.foresee, jobs)
            return
        if running.scheduler is not None:
            from slic_cli.batch.distributed import cluster_workers

            self._work = run_on(partial(cluster_workers, running.scheduler, order.out), jobs, order)
        elif count := choose_workers(jobs, order, running.jobs):
            self._work = run_on(partial(local_workers, count), jobs, order)
        else:
            self._work = run_here(jobs, order)
        yield from self._work

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if self._work is not None:
            self._work.close()
        if self._presence is not None:
            self.plan = Plan()  # merging needs the room
            try:
                self._presence.leave(most_bytes=math.inf if kind is None else _HURRIED_MERGE_BYTES)
            except OSError as trouble:
                if kind is None:
                    raise cannot_write(self._order.out, trouble) from trouble
