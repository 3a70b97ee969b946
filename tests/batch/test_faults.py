import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from slic_cli import system
from slic_cli.batch import capacity
from slic_cli.batch.config import Job, RunConfig
from slic_cli.options import Reading, Writing
from slic_cli.read.find.inputs import Input
from slic_cli.settings import Settings
from tests.support import (
    contents,
    crops,
    free_address,
    manifest,
    photo,
    posix_only,
    running_first,
    save,
    slic,
    start,
    wait_for,
)

COUNT = 160
SLOW = ["--exact", "-k", 30]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = crops(tmp_path_factory.mktemp("images"), COUNT, size=120)
    shutil.copy(folder / "0001.png", folder / "0000.jpg")
    return folder


@pytest.fixture(scope="module")
def undisturbed(images, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    slic("segment", images, "--out", out, "-j", 1, *SLOW)
    return contents(out)


def under_way(images, out, *options, files=5):
    process = start("segment", images, "--out", out, *SLOW, *options, start_new_session=True)
    wait_for(lambda: len(list(out.glob("labels/*.png"))) >= files)
    return process, psutil.Process(process.pid).children(recursive=True)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_complete(out, undisturbed):
    assert contents(out) == undisturbed
    assert [record["status"] for record in manifest(out)] == ["done"] * (COUNT + 1)


@pytest.mark.parametrize(
    ("number", "status", "files"),
    [
        (None, None, 1),
        (None, None, 40),
        pytest.param(signal.SIGINT, 130, 5, marks=posix_only),
        pytest.param(signal.SIGTERM, 143, 5, marks=posix_only),
    ],
)
def test_a_stopped_run_resumes(images, undisturbed, tmp_path, number, status, files):
    process, workers = under_way(images, tmp_path, "-j", 2, files=files)
    if number is None:
        process.kill()
    else:
        (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    errors = process.communicate(timeout=20)[1]
    assert errors == b""
    assert process.returncode == status if status else process.returncode != 0
    assert workers
    wait_for(lambda: all(map(is_gone, workers)), 10)
    assert all(data == undisturbed[name] for name, data in contents(tmp_path).items() if ".slic-" not in name)
    slic("segment", images, "--out", tmp_path, *SLOW)
    assert_complete(tmp_path, undisturbed)


def sabotaged(code, *arguments):
    """Run the command with `code` run first."""
    script = f"import os, signal\n{code}\nfrom slic_cli.cli.main import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True, timeout=120
    )


@pytest.mark.parametrize("renames", [0, 1, 3, 4, 9])
@pytest.mark.parametrize("then", [10, 20, 30])
def test_a_kill_between_any_two_files_needs_no_overwrite(here, renames, then):
    slic("segment", "imgs", "--out", "out", "-k", 10)
    die = f"""
replace, left = os.replace, [{renames}]
def dying(*paths):
    left[0] -= 1
    if left[0] < 0:
        os._exit(9)
    replace(*paths)
os.replace = dying"""
    assert sabotaged(die, "segment", "imgs", "--out", "out", "-k", 20).returncode == 9
    for out in ("out", "clean"):
        slic("segment", "imgs", "--out", out, "-k", then)
    assert contents(here / "out") == contents(here / "clean")


def test_a_killed_worker_costs_nothing(images, undisturbed, tmp_path):
    process, workers = under_way(images, tmp_path, "-j", 2)
    workers[-1].kill()
    errors = process.communicate(timeout=100)[1].decode()
    assert errors.startswith(f"{COUNT + 1} done, 0 skipped, 0 failed"), errors
    assert_complete(tmp_path, undisturbed)


@pytest.mark.parametrize("jobs", [1, 2])
def test_only_an_image_that_kills_twice_fails(images, tmp_path, jobs):
    code = """
import os, sys
started_here = "--out" in sys.orig_argv and os.getpid()
def crash(event, arguments):
    if event == "open" and str(arguments[0]).endswith("0007.png") and os.getpid() != started_here:
        os.kill(os.getpid(), 9)
sys.addaudithook(crash)"""
    done = slic("segment", images, "--out", tmp_path, "-j", jobs, status=1, env=running_first(tmp_path, code))
    assert "0007.png: it killed its worker twice" in done.stderr
    assert [record["name"] for record in manifest(tmp_path) if record["status"] != "done"] == ["0007.png"]


@posix_only
def test_a_full_disk_stops_the_run(images, undisturbed, tmp_path):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = slic("segment", images, "--out", tmp_path, *SLOW, status=3, preexec_fn=limit)
    assert done.stderr == f"error: cannot write to {tmp_path}: File too large\n"
    slic("segment", images, "--out", tmp_path, *SLOW)
    assert_complete(tmp_path, undisturbed)


def test_an_unwritable_folder_stops_the_run(here):
    (here / "file").touch()
    assert slic("segment", "imgs", "--out", "file/out", status=3).stderr.count("\n") == 1


@posix_only
def test_a_name_too_long_fails_only_that_image(here):
    shutil.copy("imgs/0000.png", "imgs/" + "a" * 255)
    errors = slic("segment", "imgs", "imgs/" + "a" * 255, "--out", "out", status=1).stderr
    assert "3 done, 0 skipped, 1 failed" in errors


@pytest.mark.parametrize("split", ["workers", "shards", "xargs", "twice"])
def test_any_split_gives_the_same_bytes(images, undisturbed, tmp_path, split):
    files = sorted(images.iterdir())
    parts = {
        "workers": [[images, "-j", 2]],
        "shards": [[images, "--shard", f"{index}/3"] for index in range(3)],
        "xargs": [[*files[index : index + 27], "--root", images] for index in range(0, len(files), 27)],
        "twice": [[images], [images]],
    }[split]
    for process in [start("segment", *part, "--out", tmp_path, *SLOW) for part in parts]:
        errors = process.communicate(timeout=100)[1]
        assert process.returncode == 0, errors
    assert_complete(tmp_path, undisturbed)


@posix_only
@pytest.mark.parametrize("other", [[], [*SLOW, "--save", "features"]])
def test_a_second_run_with_other_options_keeps_off(images, undisturbed, tmp_path, other):
    process, _ = under_way(images, tmp_path)
    os.killpg(process.pid, signal.SIGSTOP)
    try:
        assert "another run" in slic("segment", images, "--out", tmp_path, *other, status=1).stderr
    finally:
        os.killpg(process.pid, signal.SIGCONT)
    process.communicate(timeout=100)
    assert_complete(tmp_path, undisturbed)


def test_memory_limits_the_default_number_of_workers(tmp_path, monkeypatch):
    path = str(save(tmp_path / "a.png", photo("retina.jpg"), compress_level=1))
    jobs = [Job(Input(str(index), path, path), str(index)) for index in range(20)]
    order = RunConfig("out", Settings(), Reading(), Writing(), False, "run")
    assert system.available_memory() > 0
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    monkeypatch.setattr(system, "available_memory", lambda: 400e6)
    assert capacity.choose_workers(jobs, order, None) == 3
    assert capacity.choose_workers(jobs, order, 8) == 8


@posix_only
def test_a_lock_file_that_goes_stale_on_nfs_is_taken_again(tmp_path, monkeypatch):
    import fcntl

    flock, troubles = fcntl.flock, [OSError(errno.ESTALE, "Stale file handle")] * 2

    def stale_at_first(*arguments):
        if troubles:
            raise troubles.pop()
        flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", stale_at_first)
    path = str(tmp_path / "lock")
    with system.file_lock(path), pytest.raises(TimeoutError), system.file_lock(path, wait=False):
        pass
    assert (troubles, os.listdir(tmp_path)) == ([], [])


def test_a_worker_that_has_paused_for_memory_is_waited_for(here, cluster):
    from distributed import Client, Status

    def set_status(name, dask_worker):
        dask_worker.memory_manager.memory_pause_fraction = False  # or it would resume by itself
        dask_worker.status = Status[name]

    address, _ = cluster(1)
    code = "from slic_cli.batch import distributed; distributed._WORKER_SECONDS = 0.1"
    with Client(address, set_as_default=False) as client, ThreadPoolExecutor() as threads:
        client.run(set_status, "paused")
        running = threads.submit(sabotaged, code, "segment", "imgs", "--out", "out", "--scheduler", address)
        wait_for(lambda: running.done() or client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
        time.sleep(1)
        assert not running.done(), running.result().stderr
        client.run(set_status, "running")
        assert running.result().stderr.startswith("3 done")


def test_a_cluster_that_loses_a_worker(images, undisturbed, tmp_path, cluster, monkeypatch):
    address, workers = cluster(2)
    monkeypatch.chdir(tmp_path)
    process = start("segment", os.path.relpath(images), "--out", "out", "--scheduler", address, *SLOW)
    wait_for(lambda: len(list(tmp_path.glob("out/labels/*.png"))) >= 10)
    workers[0].kill()
    errors = process.communicate(timeout=100)[1]
    assert process.returncode == 0, errors
    assert_complete(tmp_path / "out", undisturbed)


@posix_only
def test_an_interrupted_cluster_run_is_not_carried_on(images, tmp_path, cluster):
    address, _ = cluster(2)
    process, _ = under_way(images, tmp_path, "--scheduler", address)
    process.terminate()
    assert (process.communicate(timeout=20)[1], process.returncode) == (b"", 143)
    slic("segment", images, "--out", tmp_path, "-k", 5)
    assert f"{COUNT + 1} skipped" in slic("segment", images, "--out", tmp_path, "-k", 5).stderr


def test_workers_that_lack_the_package(here, cluster):
    address, _ = cluster(1, running_first(here / "hide", "import sys; sys.modules['slic_cli'] = None"))
    assert "has no slic-cli" in slic("segment", "imgs", "--out", "out", "--scheduler", address, status=3).stderr


def test_an_unreachable_scheduler(here):
    pytest.importorskip("distributed")
    errors = slic("segment", "imgs", "--out", "out", "--scheduler", free_address(), status=3).stderr
    assert errors.startswith("error: cannot reach a scheduler")
    assert errors.count("\n") == 1
