import contextlib
import shutil
import subprocess
import sys
import time

import numpy as np
import psutil

SLIC = [shutil.which("slic", path=sys.prefix + "/bin") or "slic"]


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def race(actions, rounds=5):
    """Each action's median time. They take turns, so that a drifting machine affects all alike."""
    return np.median([[seconds(action) for action in actions] for _ in range(rounds)], axis=0)


def execute(*arguments):
    subprocess.run(list(map(str, arguments)), check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def peak_bytes(*arguments):
    """The peak resident memory of a command's largest process. It starts from a small one, as the peak is inherited."""
    watcher = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
    watcher += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    done = subprocess.run([sys.executable, "-c", watcher, *map(str, arguments)], check=True, capture_output=True)
    return int(done.stdout) * (1 if sys.platform == "darwin" else 1024)


def seconds_and_memory(*arguments):
    """A command's time, and the peak memory of all its processes together, with shared pages counted once."""
    started, peak, run = time.perf_counter(), 0, psutil.Popen(list(map(str, arguments)))
    while True:
        with contextlib.suppress(psutil.TimeoutExpired):
            assert run.wait(0.1) == 0
            return time.perf_counter() - started, peak
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(one.memory_full_info().pss for one in (run, *run.children(recursive=True))))
