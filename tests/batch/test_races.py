"""Kills and signals at the worst moment, forced so that they do not depend on luck."""

import subprocess
import sys

import pytest

from slic_cli.batch.processes import process_pool
from tests.support import contents, crops, posix_only, running_first, slic

pytestmark = posix_only
COUNT = 24
# The first worker to send a result dies or stalls in the middle, holding the pipe's lock. POSIX writes up to 512 bytes
# to a pipe in one piece, so half of any longer message is left there.
HALF_SENT = """
from multiprocessing.connection import Connection
send = Connection._send
def half(self, data):
    if os.getpid() != parent and b"Result" in bytes(data):
        if len(data) > 512:
            send(self, data[: len(data) // 2])
        if len(data) > 512 or is_first():
            time.sleep(0.2)
            {then}
    send(self, data)
Connection._send = half"""
PREAMBLE = """
import os, signal, sys, time
parent = int(os.environ.setdefault("PARENT", str(os.getpid())))
def is_first():
    try:
        os.mkdir("happened")
    except FileExistsError:
        return False
    return True
"""
# With another thread in the parent, workers are spawned, as on macOS.
either_start = pytest.mark.parametrize(
    "start",
    ["", "import threading; threading.Thread(target=time.sleep, args=[99], daemon=True).start()"],
    ids=["forked", "spawned"],
)


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives a function that runs the command, on enough images to need a pool, with some code run first."""
    monkeypatch.chdir(tmp_path)
    crops(tmp_path / "imgs", COUNT)

    def run(code, status=0, command=("segment", "imgs", "--out", "out"), **environment):
        done = slic(*command, "-j", 2, status=status, env=running_first(tmp_path, PREAMBLE + code) | environment)
        assert (tmp_path / "happened").exists()
        return done.stderr

    return run


@either_start
def test_a_worker_that_dies_while_sending_a_result(run, tmp_path, start):
    assert run(start + HALF_SENT.format(then="os.kill(os.getpid(), 9)")).startswith(f"{COUNT} done")
    slic("segment", "imgs", "--out", "clean")
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_the_same_in_a_report(run):
    slic("segment", "imgs", "--out", "out")
    assert run(HALF_SENT.format(then="os.kill(os.getpid(), 9)"), command=["report", "out"]).startswith("wrote")


def test_a_death_where_pgrep_is_missing(run):
    assert run(HALF_SENT.format(then="os.kill(os.getpid(), 9)"), PATH="").startswith(f"{COUNT} done")


@either_start
def test_a_stop_while_a_result_is_half_sent(run, tmp_path, start):
    assert run(start + HALF_SENT.format(then="os.kill(parent, signal.SIGTERM); time.sleep(100)"), 143) == ""
    assert not list(tmp_path.glob("out/.slic-*"))


def test_a_worker_that_dies_idle_with_the_queue_locked(run):
    code = """
from multiprocessing import connection
from slic_cli import system
receive, kill = connection.Connection.recv_bytes, system.kill
def receiving(self):
    if os.getpid() != parent:
        with open("holders", "a") as file:
            file.write(f"{os.getpid()} ")
    return receive(self)
def after_a_death(pid):
    if is_first():
        time.sleep(0.2)
        kill(int(open("holders").read().split()[-1]))
    kill(pid)
connection.Connection.recv_bytes, system.kill = receiving, after_a_death"""
    assert run(code).startswith(f"{COUNT} done")


@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_signal_while_workers_are_forked(run, tmp_path, name, status):
    code = f"os.register_at_fork(before=lambda: is_first() and os.kill(parent, signal.{name}))"
    assert run(code, status) == ""
    assert not list(tmp_path.glob("out/.slic-*"))


def test_a_second_signal_does_not_cut_the_clean_up_short(run, tmp_path):
    code = """
def interrupt(event, arguments):
    first = event in ("os.link", "os.rename") and str(arguments[1]).startswith("out/labels") and is_first()
    if first or event == "fcntl.flock" and os.path.exists("happened"):
        os.kill(parent, signal.SIGINT)
sys.addaudithook(interrupt)"""
    assert run(code, 130) == ""
    assert not list(tmp_path.glob("out/.slic-*"))


def test_a_signal_that_lands_in_a_destructor(run):
    code = """
class Unlucky:
    def __del__(self):
        os.kill(parent, signal.SIGTERM)
        time.sleep(100)
def interrupt(event, arguments):
    if event == "fcntl.flock" and is_first():
        Unlucky()
        time.sleep(10)
sys.addaudithook(interrupt)"""
    assert run(code, 143) == ""


def test_a_worker_that_grows_is_not_replaced(run):
    code = """
from joblib.externals.loky import process_executor
process_executor._MAX_MEMORY_LEAK_SIZE, process_executor._MEMORY_LEAK_CHECK_DELAY = -1e12, 0
is_first()"""
    assert run(code).startswith(f"{COUNT} done")


def test_a_pool_that_is_left_with_tasks_unsent_leaves_no_thread():
    script = """
import threading, time
from slic_cli.batch.processes import process_pool
with process_pool(1) as pool:
    pool.submit(time.sleep, 100)
    pool.submit(len, bytes(1 << 20))
    time.sleep(0.3)
while threading.active_count() > 1:
    time.sleep(0.01)"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=30).stderr == b""


def test_long_results_and_errors_come_back():
    with process_pool(2) as pool:
        assert [len(data) for data in pool.map(bytes, [1 << 20, 5, 0], chunksize=2)] == [1 << 20, 5, 0]
        with pytest.raises(KeyError, match=r"x{99999}"):
            pool.submit({}.pop, "x" * 99_999).result()
