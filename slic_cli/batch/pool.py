"""Run jobs on workers that may die. A back end is a context manager that gives a `Workers`."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

from slic_cli.batch.job import run_jobs
from slic_cli.batch.processes import process_pool
from slic_cli.batch.records import Job, Order, Outcome
from slic_cli.batch.store import Store

# A task should outlast its own overhead, yet end soon enough to keep progress moving and the workers evenly loaded.
_TASK_IMAGES, _TASK_BYTES, _TASKS_EACH = 128, 1_500_000, 4
_QUIET_SECONDS = 5


@dataclass(frozen=True)
class Workers:
    """`submit` starts `run_jobs` and returns a future, which raises one of `deaths` if its worker died."""

    count: int
    submit: Callable[[list[Job], Order], Any]
    deaths: tuple[type[BaseException], ...]
    check_alive: Callable[[], object] = lambda: None


Backend = Callable[[], AbstractContextManager[Workers]]


def run_here(jobs: list[Job], order: Order) -> Generator[Outcome, None, None]:
    for job in jobs:
        yield from run_jobs([job], order)


def run_on(backend: Backend, jobs: list[Job], order: Order) -> Generator[Outcome, None, None]:
    """After a death, every image that was under way is retried alone. Only one that then kills its worker fails."""
    waiting, suspects = deque(jobs), deque[Job]()
    while waiting or suspects:
        with backend() as workers:
            if suspects:
                culprits = yield from _until_a_death(workers, suspects, order, alone=True)
                store = Store(order)
                for job in culprits:
                    store.fail(job, "it killed its worker twice, by a crash or for want of memory")
                yield from store.finish()
                if culprits:
                    continue
            suspects += yield from _until_a_death(workers, waiting, order, alone=False)


def _until_a_death(
    workers: Workers, waiting: deque[Job], order: Order, *, alone: bool
) -> Generator[Outcome, None, list[Job]]:
    """Work through `waiting`, with few tasks submitted at a time. Returns the jobs that a death cut short."""
    running: dict[Any, list[Job]] = {}
    finished: SimpleQueue[Any] = SimpleQueue()
    lost: list[Job] = []
    while running or (waiting and not lost):
        while waiting and not lost and len(running) < (1 if alone else 2 * workers.count):
            task = _next_task(waiting, 1 if alone else len(waiting) // (_TASKS_EACH * workers.count))
            try:
                future = workers.submit(task, order)
            except workers.deaths:
                lost += task
            else:
                running[future] = task
                future.add_done_callback(finished.put)
        if running:
            try:
                future = finished.get(timeout=_QUIET_SECONDS)
            except Empty:
                workers.check_alive()
                continue
            task = running.pop(future)
            try:
                outcomes = future.result()
            except workers.deaths:
                lost += task
            else:
                yield from outcomes
    return lost


def _next_task(waiting: deque[Job], most: int) -> list[Job]:
    task = [waiting.popleft()]
    size = task[0].size
    while waiting and len(task) < min(most, _TASK_IMAGES) and (size := size + waiting[0].size) <= _TASK_BYTES:
        task.append(waiting.popleft())
    return task


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    with process_pool(count) as pool:
        yield Workers(count, lambda *task: pool.submit(run_jobs, *task), (BrokenExecutor,))
