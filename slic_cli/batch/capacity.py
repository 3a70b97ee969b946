"""How many workers a run gets by default."""

import contextlib
import heapq
import os
from pathlib import Path

from slic_cli.batch.records import Job, Order
from slic_cli.io.read import decoded_size

# Headers are read for this many of the largest files, and of the first.
_PROBES = 8
# Below this, starting a pool takes longer than the work.
_SMALL_JOB_PIXELS = 4_000_000
# A worker's peak memory: a fixed part, bytes for each pixel, and copies of the decoded image.
_WORKER_BYTES, _BYTES_A_PIXEL, _EXACT_BYTES_A_PIXEL, _COPIES, _EXACT_COPIES = 100e6, 10, 50, 2, 10


def choose_workers(jobs: list[Job], order: Order, asked: int | None) -> int:
    """The number of worker processes; 0 for a job so small that the calling process should do it."""
    probes = {*jobs[:_PROBES], *heapq.nlargest(_PROBES, jobs, key=lambda job: job.size)}
    sizes = [decoded_size(job.input.path, order.reading) for job in probes]
    if len(jobs) <= _PROBES and sum(pixels for pixels, _ in sizes) <= _SMALL_JOB_PIXELS and not order.settings.exact:
        return 0
    import multiprocessing

    if multiprocessing.current_process().daemon:  # such as a worker of the caller's own pool, which may start none
        return 0
    if asked is None:
        from joblib import cpu_count

        each, copies = (_EXACT_BYTES_A_PIXEL, _EXACT_COPIES) if order.settings.exact else (_BYTES_A_PIXEL, _COPIES)
        peak = _WORKER_BYTES + max(pixels * (each + copies * depth) for pixels, depth in sizes)
        asked = max(1, min(cpu_count(), int(available_memory() / peak)))
    return min(asked, len(jobs))


def available_memory() -> int:
    """Bytes that the machine has free, or that this process's container or batch job may use, if fewer."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with contextlib.suppress(OSError, IndexError):
        limits.append(1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]))
        for _, controller, group in (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()):
            for folder in (Path(group), *Path(group).parents):
                name = "memory.limit_in_bytes" if controller else "memory.max"
                with contextlib.suppress(OSError, ValueError):  # no such limit, or "max"
                    limits.append(int(Path(f"/sys/fs/cgroup/{controller}{folder}", name).read_text()))
    return min(limits)
