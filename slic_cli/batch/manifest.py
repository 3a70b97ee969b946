"""The manifest, and the working files through which any number of runs and workers add to it.

No file is ever shared between writers, so nothing relies on appends being atomic. In the output folder:

    manifest.jsonl               replaced whole, under the lock
    .slic-lock                   held briefly, to read or replace the manifest
    .slic-RUN.lock               held while that run lives
    .slic-RUN.run                the output names that it has taken
    .slic-RUN.WORKER.jsonl       one worker's journal of records, until they are merged
    KIND/.slic-RUN.WORKER.*      an output being written
    .slic-scratch-IMAGE/         the finished windows of a large image
"""

import contextlib
import json
import os
import re
from collections.abc import Iterable
from typing import TypedDict

from slic_cli import __version__, system
from slic_cli.batch.config import short_hash
from slic_cli.batch.packed import Line, PackedLines
from slic_cli.batch.records import FORMAT, INTERRUPTED, Entry, kind_of, parse
from slic_cli.errors import RunError, UsageError
from slic_cli.options import KINDS

MANIFEST, REPORT_FOLDER, PREFIX, SCRATCH = "manifest.jsonl", "report_files", ".slic-", ".slic-scratch-"
_WORKING_FILE = re.compile(r"\.slic-([0-9a-f]{16})\.")


class Announcement(TypedDict):
    """What other runs in the folder need to know about a live one."""

    work: str
    stems: dict[str, str]


class Agenda(TypedDict):
    """What a command set out to do: of its `images`, those `waiting` for work, each with its record's revision then."""

    type: str
    command: str
    started: float
    images: int
    waiting: dict[str, int]


class Manifest:
    """The latest record of each image, from the manifest and all workers' journals, or only from these `journals`."""

    def __init__(self, out: str, *, forgiving: bool = False, journals: list[str] | None = None) -> None:
        """`forgiving` passes over lines that are no records."""
        self.entries: dict[str, Entry] = {}
        self.agendas: dict[str, Agenda] = {}
        self._out, self._packed = out, PackedLines()
        for name in (MANIFEST, *(_working_files(out, ".jsonl") if journals is None else journals)):
            path = os.path.join(out, name)
            with contextlib.suppress(FileNotFoundError), open(path, encoding="utf-8-sig", errors="replace") as file:
                # After a power cut, files of the right size and date may hold nothing, so their stamps prove nothing.
                distrust = name != MANIFEST and system.is_from_before_restart(path)
                for number, line in enumerate(file, 1):
                    try:
                        if line := line.strip():
                            self._add_line(line, path, distrust=distrust)
                    except (ValueError, KeyError, TypeError, AttributeError):
                        if name == MANIFEST and not forgiving:  # a kill can cut a journal's last line short
                            raise UsageError(
                                f"line {number} of {path} is not a record of slic's: choose another --out, "
                                "remove the line, or replace the file with --overwrite"
                            ) from None

    def _add_line(self, line: str, path: str, *, distrust: bool) -> None:
        record = parse(line)
        if record["type"] in ("image", "summary") and record["format"] > FORMAT:
            raise RunError(f"{path} has format {record['format']}, from a later release: upgrade slic")
        if record["type"] in ("summary", "agenda"):
            for agenda in record.get("unfinished", ()) if record["type"] == "summary" else [record]:
                if agenda["started"] >= self.agendas.get(agenda["command"], agenda)["started"]:
                    self.agendas[agenda["command"]] = agenda
        else:
            if distrust:
                record["resume"]["stamp"] = None
            self.add(Entry.of(record, self._packed.put(json.dumps(record) if distrust else line)))

    def add(self, entry: Entry) -> None:
        if entry.revision >= self.entries.get(entry.name, entry).revision:
            self.entries[entry.name] = entry

    def kinds(self) -> set[str]:
        return {kind_of(path) for entry in self.entries.values() for path in entry.outputs}

    def unfinished(self) -> list[Agenda]:
        """The agendas that still have images waiting, with only those."""

        def waits(name: str, revision: int) -> bool:
            entry = self.entries.get(name)
            return entry is None or entry.revision <= revision or entry.error == INTERRUPTED

        return [
            {**agenda, "waiting": left}
            for agenda in self.agendas.values()
            if (left := {name: revision for name, revision in agenda["waiting"].items() if waits(name, revision)})
        ]

    def save(self, run: str) -> None:
        failed = sum(entry.error is not None for entry in self.entries.values())
        summary = {"type": "summary", "format": FORMAT, "done": len(self.entries) - failed, "skipped": 0}
        summary |= {"failed": failed, **({"unfinished": left} if (left := self.unfinished()) else {})}
        temporary = os.path.join(self._out, f"{PREFIX}{run}.manifest.tmp")
        with open(temporary, "w", encoding="utf-8", newline="\n") as file:
            file.writelines(f"{self.entries[name].line}\n" for name in sorted(self.entries))
            file.write(json.dumps(summary | {"kinds": sorted(self.kinds()), "version": __version__}) + "\n")
            file.flush()
            os.fsync(file.fileno())
        system.replace(temporary, os.path.join(self._out, MANIFEST))


def folders_made(out: str) -> list[str]:
    """The subfolders that hold results, if `out` has a manifest of slic's. They are named at the end of its summary."""
    try:
        with open(os.path.join(out, MANIFEST), "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - 4000))
            return [*json.loads(re.findall(rb'"kinds": ?(\[.*?\])', file.read())[-1]), REPORT_FOLDER]
    except (OSError, ValueError, LookupError):
        return []


def append(out: str, run: str, worker: str, lines: Iterable[Line]) -> None:
    with open(os.path.join(out, f"{PREFIX}{run}.{worker}.jsonl"), "a", encoding="utf-8", newline="\n") as file:
        # The leading newline ends any line that a dead worker of the same name left unfinished.
        file.write("\n")
        file.writelines(f"{line}\n" for line in lines)


def scratch_folder(out: str, name: str) -> str:
    return os.path.join(out, SCRATCH + short_hash(name))


def _working_files(folder: str, suffix: str = "") -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if name.endswith(suffix) and _WORKING_FILE.match(name))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []


def _run_of(name: str) -> str:
    return name[len(PREFIX) :].partition(".")[0]


def locked(out: str) -> contextlib.AbstractContextManager[None]:
    return system.file_lock(os.path.join(out, PREFIX + "lock"))


def live_runs(out: str) -> dict[str, Announcement]:
    """Call with the folder's lock held."""
    runs = {}
    for run in map(_run_of, _working_files(out, ".run")):
        try:
            with system.file_lock(os.path.join(out, f"{PREFIX}{run}.lock"), wait=False):
                pass
        except TimeoutError:
            with open(os.path.join(out, f"{PREFIX}{run}.run"), "rb") as file:
                runs[run] = json.load(file)
    return runs


def is_wanted(out: str, run: str) -> bool:
    """Whether a run has not yet ended. A cluster's workers do not stop along with it."""
    return os.path.exists(os.path.join(out, f"{PREFIX}{run}.run"))


class RunLock:
    """Tells other runs that this one is alive, and what it has taken. Announce it with the folder's lock held."""

    def __init__(self, out: str, run: str) -> None:
        self._out, self._run, self._held = out, run, contextlib.ExitStack()
        self._path = os.path.join(out, PREFIX + run)
        self.announced = False

    def announce(self, announcement: Announcement) -> None:
        self.announced = True
        self._held.enter_context(system.file_lock(self._path + ".lock"))
        with open(self._path + ".run", "w", encoding="ascii") as file:
            file.write(json.dumps(announcement))

    def leave(self, results: list[Entry] | None, most_bytes: float) -> None:
        """End the run, and merge the journals of all ended runs, unless they hold over `most_bytes`.

        `results` are all that this run's workers recorded, if known, which spares parsing their journals.
        """
        out, own = self._out, os.path.basename(self._path)
        with self._held, locked(out):
            system.remove(self._path + ".run")
            self._held.close()
            live = live_runs(out)
            ended = [name for name in _working_files(out) if _run_of(name) not in live]
            journals = [name for name in ended if name.endswith(".jsonl")]
            if ended:
                _remove_temporaries(out, live)
            if journals:
                paths = [os.path.join(out, name) for name in (MANIFEST, *journals)]
                if sum(os.path.getsize(path) for path in paths if os.path.exists(path)) > most_bytes:
                    return
                unread = [name for name in journals if not (results and name.startswith(own)) or ".plan." in name]
                merged = Manifest(out, forgiving=True, journals=unread)
                for entry in results or ():
                    merged.add(entry)
                merged.save(self._run)
                if not live:
                    _remove_idle_scratch(out, merged)
            for name in ended:
                system.remove(os.path.join(out, name))


def _remove_temporaries(out: str, live: dict[str, Announcement]) -> None:
    for kind in (name for name in os.listdir(out) if name.partition("-")[0] in KINDS):
        for name in _working_files(os.path.join(out, kind)):
            if _run_of(name) not in live:
                system.remove(os.path.join(out, kind, name))


def _remove_idle_scratch(out: str, manifest: Manifest) -> None:
    if folders := {os.path.join(out, name) for name in os.listdir(out) if name.startswith(SCRATCH)}:
        needed = {scratch_folder(out, name) for agenda in manifest.unfinished() for name in agenda["waiting"]}
        for folder in folders - needed:
            system.remove(folder)
