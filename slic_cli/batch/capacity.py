"""How many workers a run gets."""

import heapq
import multiprocessing

from slic_cli import system
from slic_cli.batch.config import Job, RunConfig
from slic_cli.errors import ImageError

# Headers are read for this many of the largest files, and of the first.
_PROBES = 8
# Below this, starting a pool takes longer than the work.
_SMALL_JOB_PIXELS = 4_000_000
# A worker's peak memory: a fixed part, bytes for each pixel, and copies of the decoded image.
_WORKER_BYTES, _BYTES_A_PIXEL, _EXACT_BYTES_A_PIXEL, _COPIES, _EXACT_COPIES = 100e6, 10, 50, 2, 10
# The most that a worker holds of an image that is done in stages, unless --window says otherwise.
_STAGE_PIXELS = 4096**2


def choose_workers(jobs: list[Job], config: RunConfig, asked: int | None) -> int:
    """The number of worker processes; 0 if the calling process should do the work."""
    # In a worker of the caller's own pool, the cores are taken already, and a daemon may start no process at all.
    if multiprocessing.current_process().daemon or (asked is None and multiprocessing.parent_process()):
        return 0
    each, copies = (_EXACT_BYTES_A_PIXEL, _EXACT_COPIES) if config.settings.exact else (_BYTES_A_PIXEL, _COPIES)
    total, peak, staged = 0, 0.0, False
    for job in {
        job.stem: job for job in (*jobs[:_PROBES], *heapq.nlargest(_PROBES, jobs, key=lambda job: job.size))
    }.values():
        try:
            with config.scene(job) as scene:
                header, in_stages = scene.header, scene.is_staged
        except (ImageError, MemoryError):
            continue
        held = min(header.pixels, max(_STAGE_PIXELS, (config.reading.window or 0) ** 2)) if in_stages else header.pixels
        peak = max(peak, held * (each + copies * header.nbytes / header.pixels))
        total, staged = total + header.pixels, staged or in_stages
    if len(jobs) <= _PROBES and total <= _SMALL_JOB_PIXELS and not staged and not config.settings.exact:
        return 0
    if asked is None:
        from joblib import cpu_count

        asked = max(1, min(cpu_count(), int(system.available_memory() / (_WORKER_BYTES + peak))))
    return asked if staged else min(asked, len(jobs))
