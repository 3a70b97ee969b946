"""The back end for a dask.distributed cluster that shares a file system with this machine."""

import logging
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from slic_cli import __version__
from slic_cli.batch.job import run_jobs
from slic_cli.batch.pool import Workers
from slic_cli.batch.processes import use_one_thread
from slic_cli.batch.records import Job, Order, Outcome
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
            threads = sum(client.nthreads().values())
            yield Workers(
                threads, lambda *task: _submit(client, *task), (dask.KilledWorker,), lambda: _await_worker(client)
            )
        except (OSError, dask.client.CancelledError, dask.client.ClosedClientError) as error:
            raise RunError(f"lost the cluster at {address}; run the command again to resume ({error})") from error


def _await_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise RunError(f"the scheduler has had no worker for {_WORKER_SECONDS} s: start some") from None


def _check_workers(client: Any, out: str) -> None:
    _await_worker(client)

    def inspect(folder: str) -> tuple[str | None, bool]:  # nested, so that it travels by value and needs no slic there
        import os

        try:
            import slic_cli.batch.job
        except ImportError:
            return None, False
        return slic_cli.__version__, os.path.isdir(folder)

    for worker, (version, sees_folder) in client.run(inspect, os.path.abspath(out)).items():
        if version != __version__:
            raise RunError(f"worker {worker} has {version or 'no'} slic-cli: install {__version__} on every worker")
        if not sees_folder:
            raise RunError(f"worker {worker} cannot see {os.path.abspath(out)}: the cluster must share a file system")


def _submit(client: Any, jobs: list[Job], order: Order) -> Any:
    # Workers have a working directory of their own. A closure keeps dask from searching the arguments for its keys.
    here = os.getcwd()
    return client.submit(lambda: _run_from(here, jobs, order), key=f"slic-{uuid.uuid4().hex}")


def _run_from(folder: str, jobs: list[Job], order: Order) -> list[Outcome]:
    use_one_thread()
    moved = [
        job._replace(
            mask=job.mask and os.path.join(folder, job.mask), truth=job.truth and os.path.join(folder, job.truth)
        )
        for job in jobs
    ]
    return run_jobs(moved, replace(order, out=os.path.join(folder, order.out)))
