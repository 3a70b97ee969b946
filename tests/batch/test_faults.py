import os
import resource
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from slic_cli.batch import capacity
from slic_cli.batch.records import Job, Order
from slic_cli.io.discover import Input
from slic_cli.options import Reading, Writing
from slic_cli.settings import Settings
from tests.support import contents, crops, manifest, photo, running_first, save, slic, start, wait_for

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
    [(signal.SIGKILL, -9, 1), (signal.SIGKILL, -9, 40), (signal.SIGINT, 130, 5), (signal.SIGTERM, 143, 5)],
)
def test_a_stopped_run_resumes(images, undisturbed, tmp_path, number, status, files):
    process, workers = under_way(images, tmp_path, "-j", 2, files=files)
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    errors = process.communicate(timeout=20)[1]
    assert (process.returncode, errors) == (status, b"")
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
        os.kill(os.getpid(), signal.SIGKILL)
    replace(*paths)
os.replace = dying"""
    assert sabotaged(die, "segment", "imgs", "--out", "out", "-k", 20).returncode == -9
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


def test_a_full_disk_stops_the_run(images, undisturbed, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = slic("segment", images, "--out", tmp_path, *SLOW, status=3, preexec_fn=limit)
    assert done.stderr == f"error: cannot write to {tmp_path}: File too large\n"
    slic("segment", images, "--out", tmp_path, *SLOW)
    assert_complete(tmp_path, undisturbed)


def test_an_unwritable_folder_stops_the_run(here):
    (here / "file").touch()
    assert slic("segment", "imgs", "--out", "file/out", status=3).stderr.count("\n") == 1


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
    jobs = [Job(Input(str(index), path, path), "a") for index in range(20)]
    order = Order("out", Settings(), Reading(), Writing(), False, "run")
    assert capacity.available_memory() > 0
    monkeypatch.setattr("joblib.cpu_count", lambda: 16)
    monkeypatch.setattr(capacity, "available_memory", lambda: 400e6)
    assert capacity.choose_workers(jobs, order, None) == 3
    assert capacity.choose_workers(jobs, order, 8) == 8


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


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


def test_a_cluster_that_loses_a_worker(images, undisturbed, tmp_path, cluster, monkeypatch):
    address, workers = cluster(2)
    monkeypatch.chdir(tmp_path)
    process = start("segment", os.path.relpath(images), "--out", "out", "--scheduler", address, *SLOW)
    wait_for(lambda: len(list(tmp_path.glob("out/labels/*.png"))) >= 10)
    workers[0].kill()
    errors = process.communicate(timeout=100)[1]
    assert process.returncode == 0, errors
    assert_complete(tmp_path / "out", undisturbed)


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
