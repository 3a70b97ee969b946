"""Run tasks on workers that may die. A back end is a context manager that gives a `Workers`."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeAlias, TypeVar

from slic_cli.errors import ImageError
from slic_cli.scratch import Runner, Task

Item = TypeVar("Item")
Reply = TypeVar("Reply")
# Takes the items for one task off a queue, given how many would be a fair share.
Take: TypeAlias = Callable[[deque[Item], int], list[Item]]
# Hears how much of a large image is done, from 0 to 1, and of which stage.
Progress: TypeAlias = Callable[[float, str], object]
KILLED_TWICE = "it killed its worker twice, by a crash or for want of memory"
# Windows delivers Ctrl-C only once a wait has ended, so waits are short.
_TASKS_EACH, _QUIET_SECONDS = 4, 0.5


class Workers(NamedTuple):
    """`submit` starts a function and returns a future, which raises one of `deaths` if its worker died."""

    size: int
    submit: Callable[..., Any]
    deaths: tuple[type[BaseException], ...]
    check_alive: Callable[[], object] = lambda: None


@contextmanager
def local_workers(count: int, folder: str | None = None, prefix: str = "slic-") -> Iterator[Workers]:
    """Their messages wait in `folder`, under a name that starts with `prefix`."""
    from slic_cli.batch.processes import process_pool  # joblib is slow to import

    with process_pool(count, folder, prefix) as executor:
        yield Workers(count, executor.submit, (BrokenExecutor,))


class Pool:
    """Starts the back end's workers when first needed, and again after a death. With no back end, works in turn."""

    def __init__(self, backend: Callable[[], AbstractContextManager[Workers]] | None) -> None:
        self._backend, self._open = backend, ExitStack()
        self._workers: Workers | None = None

    def close(self) -> None:
        self._workers = None
        self._open.close()

    def map(
        self, function: Callable[[list[Item]], Reply], items: Iterable[Item], take: Take[Item]
    ) -> Generator[tuple[list[Item], Reply | None], None, None]:
        """Yield each share of the items with the function's reply, as they finish.

        After a death, each item that was under way is retried alone. One that then kills its worker has the reply None.
        """
        waiting, suspects = deque(items), deque[Item]()
        while waiting and self._backend is None:
            share = take(waiting, 1)
            yield share, function(share)
        try:
            while (waiting or suspects) and self._backend is not None:
                workers = self._workers = self._workers or self._open.enter_context(self._backend())
                alone = bool(suspects)
                lost = yield from _until_a_death(workers, function, suspects or waiting, take, alone=alone)
                if lost:
                    self.close()
                if alone and lost:
                    yield lost, None
                else:
                    suspects += lost
        except BaseException:  # stop the tasks that are under way, and let the back end explain its own errors
            self._workers = None
            with self._open:
                raise

    def runner(self, name: str, progress: Progress) -> Runner:
        """For the stages of the image of that name."""
        done = 0.0

        def run(stage: str, tasks: Sequence[Task], share: float) -> None:
            nonlocal done
            step = (1 - done) * share / max(len(tasks), 1)
            with closing(self.map(_run_task, tasks, lambda waiting, _: [waiting.popleft()])) as replies:
                for count, (_, reply) in enumerate(replies, 1):
                    if reply is None:
                        raise ImageError(f"{KILLED_TWICE}: try fewer workers (-j) or a smaller --window")
                    progress(done := done + step, f"{name}: {stage} {count}/{len(tasks)}")

        return run


def _run_task(share: list[Task]) -> bool:
    share[0]()
    return True


def _until_a_death(
    workers: Workers, function: Callable[[list[Item]], Reply], waiting: deque[Item], take: Take[Item], *, alone: bool
) -> Generator[tuple[list[Item], Reply], None, list[Item]]:
    """Work through `waiting`, with few tasks submitted at a time. Returns the items that a death cut short."""
    running: dict[Any, list[Item]] = {}
    finished: SimpleQueue[Any] = SimpleQueue()
    lost: list[Item] = []
    while running or (waiting and not lost):
        while waiting and not lost and len(running) < (1 if alone else 2 * workers.size):
            share = take(waiting, 1 if alone else len(waiting) // (_TASKS_EACH * workers.size))
            try:
                future = workers.submit(function, share)
            except workers.deaths:
                lost += share
            else:
                running[future] = share
                future.add_done_callback(finished.put)
        try:
            if running:
                share = running.pop(future := finished.get(timeout=_QUIET_SECONDS))
                yield share, future.result()
        except Empty:
            workers.check_alive()
        except workers.deaths:
            lost += share
    return lost
