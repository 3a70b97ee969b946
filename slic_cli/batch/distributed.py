"""The back end for a dask.distributed cluster that shares a file system with this machine."""

import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from slic_cli import __version__
from slic_cli.batch.pool import Workers
from slic_cli.batch.processes import use_one_thread
from slic_cli.errors import RunError, UsageError

_CONNECT_SECONDS, _WORKER_SECONDS = 5, 30


@contextmanager
def cluster_workers(address: str, out: str) -> Iterator[Workers]:
    """Uses the client itself: joblib's dask back end hangs on a task that always kills its worker."""
    try:
        import distributed
    except ImportError:
        raise UsageError('--scheduler needs the dask extra: pip install "dask[distributed]"') from None
    dask: Any = distributed
    for name in ("distributed", "distributed.client"):  # they log tracebacks for what is reported below
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RunError(f"cannot reach a scheduler at {address}: {error}") from error
    with client:
        try:
            _check_workers(client, out)
            threads = max(1, sum(client.nthreads().values()))
            yield Workers(threads, partial(_submit, client), (dask.KilledWorker,), partial(_await_worker, client))
        except (OSError, dask.client.CancelledError, dask.client.ClosedClientError) as error:
            if isinstance(error, OSError) and error.errno and not isinstance(error, ConnectionError):
                raise  # a task's own trouble, such as a full disk
            raise RunError(f"lost the cluster at {address}; run the command again to resume ({error})") from error


def _await_worker(client: Any) -> None:
    """dask's own `wait_for_workers` does not count a worker that has paused for want of memory."""
    deadline = time.monotonic() + _WORKER_SECONDS
    while not client.nthreads():
        if time.monotonic() > deadline:
            raise RunError(f"the scheduler has had no worker for {_WORKER_SECONDS} s: start some")
        time.sleep(0.1)


def _check_workers(client: Any, out: str) -> None:
    _await_worker(client)

    def inspect(folder: str) -> tuple[str | None, bool]:  # nested, so that it travels by value and needs no slic there

        try:
            import slic_cli.batch.job
        except ImportError:
            return None, False
        return slic_cli.__version__, os.path.isdir(folder)

    for worker, (version, sees_folder) in client.run(inspect, out).items():
        if version != __version__:
            raise RunError(f"worker {worker} has {version or 'no'} slic-cli: install {__version__} on every worker")
        if not sees_folder:
            raise RunError(f"worker {worker} cannot see {out}: the cluster must share a file system")


def _submit(client: Any, function: Callable[[Any], Any], share: Any) -> Any:
    # A closure keeps dask from searching the arguments for its keys.
    return client.submit(lambda: _run(function, share), key=f"slic-{uuid.uuid4().hex}")


def _run(function: Callable[[Any], Any], share: Any) -> Any:
    use_one_thread()
    return function(share)
