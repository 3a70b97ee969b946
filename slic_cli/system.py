"""Everything that differs between Linux, macOS and Windows. No other module asks which one it runs on."""

import errno
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
# Windows can wait for only so many processes at once.
MOST_WORKERS = 60 if sys.platform == "win32" else 1 << 16
# For `os.open`. Windows would translate line endings, and elsewhere opening a named pipe would wait for a writer.
READ_FLAGS: int = os.O_RDONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NONBLOCK", 0)
_LOCK_POLL_SECONDS = 0.01
_REPLACE_ATTEMPTS = 20 if sys.platform == "win32" else 1


def replace(source: str, target: str) -> None:
    """Rename in one step. Windows refuses while a reader or a virus scanner has either file open, so wait a little."""
    for _ in range(_REPLACE_ATTEMPTS - 1):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(0.1)
    return os.replace(source, target)


def create_whole(path: str, content: bytes) -> bool:
    """Make a new file that appears complete, without a temporary name. False where that cannot be done.

    Workers that create and rename in one folder wait for its lock, which this halves. Only Linux can, on local disks.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            descriptor = os.open(os.path.dirname(path), os.O_WRONLY | os.O_TMPFILE, 0o666)
            try:
                if os.write(descriptor, content) == len(content):
                    os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
                    return True
            finally:
                os.close(descriptor)
    return False


def remove(path: str) -> None:
    """Delete a file or a folder, if it is there. A link is deleted, and not followed."""
    with suppress(FileNotFoundError):
        if os.path.isdir(path) and not os.path.islink(path):
            import shutil

            shutil.rmtree(path)
        else:
            os.unlink(path)


@contextmanager
def file_lock(path: str, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock that also ends when the process does, and leave no file behind.

    Without `wait`, raises TimeoutError if someone else holds it.
    """
    from filelock import FileLock

    lock = FileLock(path, thread_local=False)
    while not lock.is_locked:
        try:
            lock.acquire(blocking=wait, poll_interval=_LOCK_POLL_SECONDS)
        except OSError as error:
            if error.errno != errno.ESTALE:  # how NFS says that the last holder has just deleted the file
                raise
    try:
        yield
    finally:
        with suppress(OSError):  # Windows cannot delete an open file; there, filelock does it on release
            os.unlink(path)
        lock.release()


def read_ahead(paths: Iterable[str]) -> None:
    """Have the system fetch files in the background: on a cold disk, waiting for small files takes much of the time."""
    if sys.platform == "linux":
        for path in paths:
            with suppress(OSError):
                descriptor = os.open(path, READ_FLAGS)
                try:
                    os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_WILLNEED)
                finally:
                    os.close(descriptor)


def expand_wildcards(arguments: Iterable[str]) -> tuple[str, ...]:
    """Windows shells pass `*.jpg` on as typed; all others have expanded it already."""
    if sys.platform == "win32":
        from glob import glob

        arguments = [found for one in arguments for found in (not os.path.lexists(one) and glob(one)) or [one]]
    return tuple(arguments)


def is_closed_pipe(error: OSError) -> bool:
    """Whether an error in writing to stdout means that its reader has gone."""
    return error.errno == errno.EPIPE or (sys.platform == "win32" and error.errno == errno.EINVAL)


def available_memory() -> int:
    """Bytes that the machine has free, or that this process's container or batch job may use, if fewer."""
    from pathlib import Path

    import psutil

    limits = [psutil.virtual_memory().available]
    with suppress(OSError):  # only Linux has control groups, and psutil does not read them
        for _, controller, group in (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()):
            name = "memory.limit_in_bytes" if controller else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):  # no such limit, or "max"
                    limits.append(int(Path(f"/sys/fs/cgroup/{controller}{folder}", name).read_text()))
    return min(limits)


def is_from_before_restart(path: str) -> bool:
    import psutil

    return os.path.getmtime(path) < psutil.boot_time()


def may_fork() -> bool:
    """A fork spares each worker the imports, but is only safe on Linux, in a process without other threads."""
    return sys.platform == "linux" and threading.active_count() == 1


@contextmanager
def stop_signals_held() -> Iterator[None]:
    """Deliver Ctrl-C and SIGTERM after the block instead of inside it, where the system allows that."""
    if sys.platform == "win32":
        yield
    else:
        before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


def become_worker_of(parent: int) -> None:
    """Leave Ctrl-C, which reaches every process of the terminal, to the parent, and end when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        import multiprocessing

        # A worker starts no process. But under any other method, a lock that a library makes here (Zarr does) would
        # outlive the killed worker, and Python would warn of a leak.
        multiprocessing.set_start_method("fork", force=True)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    if sys.platform == "win32":  # an orphan keeps its parent's id there
        import psutil

        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(0.1)
    os._exit(1)


def kill(pid: int) -> None:
    with suppress(ProcessLookupError if sys.platform != "win32" else OSError):  # it has ended already
        os.kill(pid, signal.SIGTERM if sys.platform == "win32" else signal.SIGKILL)
