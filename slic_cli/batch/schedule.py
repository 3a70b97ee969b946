"""Share the jobs out: whole images go to the workers, and then the stages of each large image do."""

import contextlib
from collections import deque
from collections.abc import Generator
from functools import partial

from slic_cli.batch.config import Job, RunConfig
from slic_cli.batch.job import run_alone, run_jobs
from slic_cli.batch.manifest import PREFIX
from slic_cli.batch.pool import KILLED_TWICE, Pool, Progress, local_workers
from slic_cli.batch.records import Entry
from slic_cli.batch.store import Store
from slic_cli.options import Running

# A task should outlast its own overhead, yet end soon enough to keep progress moving and the workers evenly loaded.
_TASK_IMAGES, _TASK_BYTES = 128, 1_500_000
# Among this many jobs, a stack or windowed image of up to this size stays with one worker: the others are busy anyway.
_MANY_JOBS, _ONE_WORKER_PIXELS = 64, 16_000_000


def work_through(
    jobs: list[Job], config: RunConfig, running: Running, progress: Progress
) -> Generator[Entry, None, None]:
    if running.scheduler is not None:
        from slic_cli.batch.distributed import cluster_workers

        pool = Pool(partial(cluster_workers, running.scheduler, config.out))
    else:
        from slic_cli.batch.capacity import choose_workers

        count = choose_workers(jobs, config, running.jobs)
        pool = Pool(partial(local_workers, count, config.out, f"{PREFIX}{config.run}.") if count else None)
    large: list[Job] = []
    work = partial(run_jobs, config=config, most_staged_pixels=_ONE_WORKER_PIXELS if len(jobs) >= _MANY_JOBS else 0)
    with contextlib.closing(pool), contextlib.closing(pool.map(work, jobs, _take_images)) as replies:
        for share, reply in replies:
            if reply is None:
                (store := Store(config)).fail(share[0], KILLED_TWICE)
                reply = store.finish(), []
            yield from reply[0]
            large += reply[1]
        for job in large:
            run_alone(job, config, store := Store(config), pool.runner(job.input.name, progress))
            yield from store.finish()


def _take_images(waiting: deque[Job], most: int) -> list[Job]:
    share = [waiting.popleft()]
    size = share[0].size
    while waiting and len(share) < min(most, _TASK_IMAGES) and (size := size + waiting[0].size) <= _TASK_BYTES:
        share.append(waiting.popleft())
    return share
