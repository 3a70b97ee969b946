"""joblib's process pool, made to end promptly whenever and however its workers die.

The executor is used directly, since `Parallel` gives up on the whole call when one worker dies. It has no public way to
its workers or its result pipe; tests/batch/test_races.py guards each use of a private one.
"""

import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def process_pool(count: int) -> Iterator[Executor]:
    """Leaving the block kills the workers, so collect their results inside it."""
    import multiprocessing

    from joblib.externals.loky import ProcessPoolExecutor

    # Without psutil or pgrep, loky complains that it cannot look for the workers' children. They have none.
    warnings.filterwarnings("ignore", "Failed to kill subprocesses", module="joblib")
    # A fork spares each worker the imports, but is only safe on Linux in a process without other threads.
    may_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork") if may_fork else None
    pool = ProcessPoolExecutor(count, context=context, initializer=_start_worker, initargs=(os.getpid(),))
    _give_up_on_cut_results(pool)
    try:
        with _signals_held():
            pool.submit(int)  # starts the workers
        yield pool
    finally:
        _kill(pool)


def _give_up_on_cut_results(pool: Any) -> None:
    """The pipe is shared, so it never closes: loky would wait for ever for the rest of a dead worker's result."""
    from multiprocessing.connection import wait

    reader, workers = pool._result_queue._reader, pool._processes

    def read(pipe: int, size: int) -> bytes:
        ready = wait([pipe, *(worker.sentinel for worker in list(workers.values()))])
        return os.read(pipe, size) if pipe in ready else b""

    reader._recv = partial(reader._recv, read=read)


def _kill(pool: Any) -> None:
    """Asking workers to stop can hang: one that has just died may hold the lock of the queue that the others read."""
    with _signals_held():
        workers, manager, calls = list(pool._processes.values()), pool._executor_manager_thread, pool._call_queue
        pool.shutdown(wait=False)
        for worker in workers:
            if worker.exitcode is None:
                with suppress(ProcessLookupError):
                    os.kill(worker.pid, signal.SIGKILL)  # loky's own processes have no `kill`
    if manager is not None:
        manager.join()
    calls._reader.close()  # frees a thread that may still be sending a task


@contextmanager
def _signals_held() -> Iterator[None]:
    """An exception from a signal handler would be lost in a fork's hooks, or leave a worker that nobody knows of."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start_worker(parent: int) -> None:
    from joblib.externals.loky import process_executor

    # With psutil, loky takes a large image for a leak, and replaces the worker with a warning.
    process_executor._USE_PSUTIL = False
    # Ctrl-C reaches the whole process group; the parent alone decides what follows.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
    gc.freeze()  # or each collection would visit, and so copy, the parent's whole plan
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    use_one_thread()


def use_one_thread() -> None:
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1" or os.environ.get("MKL_NUM_THREADS") != "1":
        from threadpoolctl import threadpool_limits

        threadpool_limits(1)


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)
