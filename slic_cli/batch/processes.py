"""joblib's process pool, made to end promptly whenever and however its workers die.

The executor is used directly, since `Parallel` gives up on the whole call when one worker dies. All workers share its
two pipes, so a long message that a kill cuts short would block the reader for ever. Tasks and results therefore travel
in files, and the pipes carry only messages short enough to be written in one piece.
"""

import gc
import itertools
import multiprocessing
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from joblib.externals import loky

from slic_cli import system


@contextmanager
def process_pool(count: int, folder: str | None = None, prefix: str = "slic-") -> Iterator[Executor]:
    """Leaving the block kills the workers, so collect their results inside it. Messages wait in `folder`."""
    # joblib refuses to fork inside another pool's worker.
    may_fork = system.may_fork() and multiprocessing.parent_process() is None
    context = _Context(multiprocessing.get_context("fork" if may_fork else "loky"))
    with tempfile.TemporaryDirectory(prefix=prefix, dir=folder, ignore_cleanup_errors=True) as messages:
        executor = _Executor(min(count, system.MOST_WORKERS), context, os.path.abspath(messages))
        try:
            # An exception from a signal handler would be lost in a fork's hooks, or leave an unknown worker running.
            with system.stop_signals_held():
                executor.submit(int)  # starts the workers
            yield executor
        finally:
            # Asking workers to stop can hang: one that has just died may hold the lock of the queue of tasks.
            with system.stop_signals_held():
                for worker in context.started:
                    if worker.is_alive():
                        system.kill(worker.pid)
            executor.shutdown()


class _Context:
    """A multiprocessing context that remembers the processes made through it."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self.started: list[Any] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def Process(self, **options: Any) -> Any:  # noqa: N802
        self.started.append(self._context.Process(**options))
        return self.started[-1]


class _Executor(loky.ProcessPoolExecutor):  # type: ignore[misc]
    def __init__(self, count: int, context: _Context, folder: str) -> None:
        super().__init__(count, context=context, initializer=_start_worker, initargs=(os.getpid(),))
        self._message_paths = (Path(folder, str(number)) for number in itertools.count())

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        path, future = next(self._message_paths), Future[Any]()
        path.write_bytes(pickle.dumps(partial(function, *arguments, **options)))
        future.set_running_or_notify_cancel()
        super().submit(_answer, str(path)).add_done_callback(partial(_collect, path, future))
        return future


def _answer(path: str) -> tuple[int | None, str | None] | None:
    """Replace the task in a file with its result. Returns why that could not be written, if it could not."""
    try:
        reply = pickle.dumps((pickle.loads(Path(path).read_bytes())(), None))
    except Exception as error:
        reply = pickle.dumps((None, error))
    try:
        os.unlink(path)  # ext4 would flush a file that is truncated and written again
        Path(path).write_bytes(reply)
    except OSError as error:
        return error.errno, error.strerror
    return None


def _collect(path: Path, future: Future[Any], answered: Future[Any]) -> None:
    try:
        if trouble := answered.result():
            raise OSError(*trouble)
        result, error = pickle.loads(path.read_bytes())
        path.unlink()
        if error is not None:
            raise error
    except Exception as error:
        future.set_exception(error)
    else:
        future.set_result(result)


def _start_worker(parent: int) -> None:
    # The one private name, and why pyproject.toml bounds joblib's version. There is no public way to keep joblib from
    # taking an image library's cache for a leak, and then forking a new worker from a thread, with a warning.
    loky.process_executor._USE_PSUTIL = False
    # Otherwise joblib starts faulthandler, which kills the worker if the caller has replaced stderr, as notebooks do.
    os.environ.setdefault("PYTHONFAULTHANDLER", "")
    system.become_worker_of(parent)
    gc.freeze()  # or each collection would visit, and so copy, the parent's whole plan
    use_one_thread()


def use_one_thread() -> None:
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1" or os.environ.get("MKL_NUM_THREADS") != "1":
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)
