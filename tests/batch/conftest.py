import subprocess
import sys

import pytest

from tests.support import free_address, wait_for


@pytest.fixture
def cluster(tmp_path_factory):
    """Gives a function that starts a scheduler and workers on loopback."""
    pytest.importorskip("distributed")
    processes, folder = [], tmp_path_factory.mktemp("cluster")

    def launch(workers, environment=None):
        address = free_address()
        commands = [["scheduler", "--port", address.rpartition(":")[2], "--dashboard-address", "127.0.0.1:0"]]
        commands += [
            ["worker", address, "--nthreads", "1", "--no-nanny", "--dashboard-address", "127.0.0.1:0"]
        ] * workers
        for command in commands:
            arguments = [sys.executable, "-m", "dask", *command, "--host", "127.0.0.1", "--no-dashboard"]
            with (folder / f"{len(processes)}.log").open("w") as log:
                processes.append(subprocess.Popen(arguments, cwd=folder, stderr=log, env=environment))
        wait_for(lambda: all("Registered to" in (folder / f"{n + 1}.log").read_text() for n in range(workers)))
        return address, processes[1:]

    yield launch
    for process in processes:
        process.kill()
        process.wait()
