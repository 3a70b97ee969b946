"""The manifest, and the working files through which any number of runs and workers add to it.

No file is ever shared between writers, so nothing relies on appends being atomic. In the output folder:

    manifest.jsonl               replaced whole, under the lock
    .slic-lock                   held briefly, to read or replace the manifest
    .slic-RUN.run                locked while that run lives; lists the output names that it has taken
    .slic-RUN.WORKER.jsonl       one worker's records, until they are merged
    KIND/.slic-RUN.WORKER.tmp    an output being written
"""

import contextlib
import fcntl
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from slic_cli import __version__
from slic_cli.batch.records import FORMAT, Record, kind_of, line_of
from slic_cli.batch.shelf import Line, Shelf
from slic_cli.errors import RunError, UsageError
from slic_cli.options import KINDS

MANIFEST = "manifest.jsonl"
REPORT_FOLDER = "report_files"
PREFIX = ".slic-"
_WORKING_FILE = re.compile(r"\.slic-([0-9a-f]{16})\.")


class Entry(NamedTuple):
    """A record's line, and the little of it that planning needs for every image."""

    line: Line
    stem: str
    revision: int
    stamp: str | None
    outputs: tuple[str, ...]
    status: str

    @property
    def record(self) -> Record:
        record: Record = json.loads(str(self.line))
        return record


def folders_made(out: str) -> list[str]:
    """The subfolders that hold results, if `out` has a manifest of slic's: its last line names them."""
    try:
        with open(os.path.join(out, MANIFEST), "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - 1000))
            return [*json.loads(file.read().splitlines()[-1])["kinds"], REPORT_FOLDER]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def kinds_in(entries: dict[str, Entry]) -> set[str]:
    return {kind_of(path) for entry in entries.values() for path in entry.outputs}


def load(out: str, *, forgiving: bool = False, only: list[str] | None = None) -> dict[str, Entry]:
    """The latest record of each image by name, from the manifest and all workers' files, or `only` these.

    `forgiving` passes over lines that are no records.
    """
    entries: dict[str, Entry] = {}
    shelf = Shelf()
    for name in (MANIFEST, *(_working_files(out, ".jsonl") if only is None else only)):
        path = os.path.join(out, name)
        with contextlib.suppress(FileNotFoundError), open(path, encoding="utf-8-sig", errors="replace") as file:
            for number, line in enumerate(file, 1):
                try:
                    _add(entries, line.strip(), path, shelf)
                except (ValueError, KeyError, TypeError, AttributeError):
                    # A kill can cut a worker's last line short.
                    if name == MANIFEST and not forgiving:
                        raise UsageError(
                            f"line {number} of {path} is not a record of slic's: choose another --out, "
                            "remove the line, or replace the file with --overwrite"
                        ) from None
    return entries


def _add(entries: dict[str, Entry], line: str, path: str, shelf: Shelf) -> None:
    if not line:
        return
    record = json.loads(line)
    if record["type"] in ("image", "summary") and record["format"] > FORMAT:
        raise RunError(f"{path} has format {record['format']}, from a later release: upgrade slic")
    if record["type"] != "summary":
        resume, known = record["resume"], entries.get(record["name"])
        if known is None or known.revision <= resume["revision"]:
            if not line.startswith('{"type": "image", '):  # another tool has rewritten it
                line = line_of(record)
            outputs = tuple(record["outputs"].values())
            status = "done" if record["status"] == "done" else "failed"
            entries[record["name"]] = Entry(
                shelf.put(line), resume["stem"], resume["revision"], resume["stamp"], outputs, status
            )


def append(out: str, run: str, worker: str, lines: Iterable[Line]) -> None:
    with open(os.path.join(out, f"{PREFIX}{run}.{worker}.jsonl"), "a", encoding="ascii") as file:
        # The leading newline ends any line that a dead worker of the same name left unfinished.
        file.write("\n")
        file.writelines(f"{line}\n" for line in lines)


def _working_files(folder: str, suffix: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if name.endswith(suffix) and _WORKING_FILE.match(name))
    except (FileNotFoundError, NotADirectoryError):
        return []


def _run_of(name: str) -> str:
    return name[len(PREFIX) :].partition(".")[0]


@contextlib.contextmanager
def locked(out: str) -> Iterator[None]:
    """Hold the folder's lock. Its file is removed on release, so a waiter checks that it locked the current one."""
    path = os.path.join(out, PREFIX + "lock")
    while True:
        with open(path, "ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                current = os.path.samestat(os.fstat(file.fileno()), os.stat(path))
            except FileNotFoundError:
                current = False
            if current:
                try:
                    yield
                finally:
                    os.unlink(path)
                return


def live_runs(out: str) -> dict[str, Record]:
    """What each run that is still going wrote in its `.run` file. Call with the lock held."""
    runs = {}
    for name in _working_files(out, ".run"):
        with contextlib.suppress(FileNotFoundError), open(os.path.join(out, name), "rb") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                runs[_run_of(name)] = json.load(file)
    return runs


def is_wanted(out: str, run: str) -> bool:
    """Whether a run has not yet ended. A cluster's workers do not stop along with it."""
    return os.path.exists(os.path.join(out, f"{PREFIX}{run}.run"))


class Presence:
    """Tells other runs that this one is alive, and what it has taken. Create it with the lock held."""

    def __init__(self, out: str, run: str, taken: Record) -> None:
        self._out, self._run = out, run
        self._file = open(os.path.join(out, f"{PREFIX}{run}.run"), "wb")  # noqa: SIM115  (open for the whole run)
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._file.write(json.dumps(taken).encode())
        self._file.flush()

    def leave(self, *, most_bytes: float) -> None:
        """End the run and merge its records, unless there are over `most_bytes` of them: the next run will then."""
        with locked(self._out):
            os.unlink(self._file.name)
            with contextlib.suppress(OSError):  # on a full disk, what could not be written is still buffered
                self._file.close()
            live = live_runs(self._out)
            ended = [name for name in _working_files(self._out, "") if _run_of(name) not in live]
            if ended:
                _remove_temporaries(self._out, live)
            journals = [name for name in ended if name.endswith(".jsonl")]
            paths = [os.path.join(self._out, name) for name in (MANIFEST, *journals)]
            if journals and sum(os.path.getsize(path) for path in paths if os.path.exists(path)) > most_bytes:
                return
            if journals:
                _replace_manifest(self._out, self._run, journals)
            for name in ended:
                os.unlink(os.path.join(self._out, name))


def _remove_temporaries(out: str, live: dict[str, Record]) -> None:
    for folder in (os.path.join(out, kind) for kind in KINDS):
        for name in _working_files(folder, ".tmp"):
            if _run_of(name) not in live:
                os.unlink(os.path.join(folder, name))


def _replace_manifest(out: str, run: str, journals: list[str]) -> None:
    entries = load(out, forgiving=True, only=journals)
    counts = Counter(entry.status for entry in entries.values())
    summary = {"type": "summary", "format": FORMAT, "done": counts["done"], "skipped": 0, "failed": counts["failed"]}
    temporary = os.path.join(out, f"{PREFIX}{run}.manifest.tmp")
    with open(temporary, "w", encoding="utf-8") as file:
        file.writelines(f"{entries[name].line}\n" for name in sorted(entries))
        file.write(json.dumps(summary | {"kinds": sorted(kinds_in(entries)), "version": __version__}) + "\n")
        file.flush()
        os.fsync(file.fileno())
    os.replace(temporary, os.path.join(out, MANIFEST))
