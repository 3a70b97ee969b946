"""Putting outputs on disk so that a kill at any moment loses nothing.

A worker first records its claim to the files, then renames each into place from a temporary name, and last records the
image as done. So every file of slic's is in some record, and any other file is the user's.
"""

import contextlib
import errno
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from slic_cli import system
from slic_cli.batch import disk, manifest
from slic_cli.batch.config import Job, RunConfig, short_hash
from slic_cli.batch.integrity import digest_if_any
from slic_cli.batch.records import INTERRUPTED, Entry, Made, Record, as_line, done_record, kind_of, new_record
from slic_cli.errors import ImageError, RunError, UsageError, cannot_write
from slic_cli.outputs.recipes import Recipe
from slic_cli.read.find.fingerprint import digest
from slic_cli.write.sidecars import replace_sidecars

# Trouble with one output's name. Any other trouble in writing would recur for every image.
_BAD_NAME = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EILSEQ, errno.EINVAL, errno.ENOENT)
# Trouble with the output folder, which would recur for every image.
_DISK_TROUBLE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO)
_BUFFER_BYTES = 8192  # stating a size spares a system call for each file


class Delivery(NamedTuple):
    """An image ready to be stored. Each file is its bytes, or the temporary file or folder that holds it.

    `sidecars` has the paths whose side-cars go, each with the .aux.xml that takes their place, if any.
    """

    job: Job
    files: dict[str, bytes | Path]
    obsolete: list[str]
    sidecars: dict[str, bytes | None]
    claim: Record
    record: Record
    notes: tuple[str, ...]


class Store:
    """One worker's access to the output folder."""

    def __init__(self, config: RunConfig) -> None:
        self._config, self._out = config, os.path.join(config.out, "")
        self._worker = short_hash(f"{socket.gethostname()} {os.getpid()} {threading.get_ident()}")
        self._entries: list[Entry] = []
        self._recorded = 0

    def temporary(self, kind: str, extension: str) -> Path:
        """In the kind's own folder, which may be a link to another file system. The run's end removes what is left."""
        return Path(self._out, kind, f"{manifest.PREFIX}{self._config.run}.{os.urandom(8).hex()}{extension}").absolute()

    def prepare(
        self,
        job: Job,
        made: Made,
        files: dict[str, bytes | Path],
        aux: dict[str, bytes],
        recipes: dict[str, Recipe],
        notes: tuple[str, ...],
    ) -> Delivery:
        """Check that nothing of the user's is in the way of the `files`, which join those that were `made` before."""
        after = made["files"].copy()
        for path, content in files.items():
            written = digest_if_any(str(content)) if isinstance(content, Path) else digest(content)
            after[path] = (str(written), recipes[kind_of(path)])
        made = {**made, "files": after}
        claim = new_record(job, self._config, "failed", INTERRUPTED)
        own, obsolete, sidecars = disk.owned(claim["resume"]), [], {}
        for path in [*files, *(own.keys() - after.keys())]:
            # Asking first is quicker than the error for a file that is not there.
            if present := digest_if_any(self._out + path) if os.access(self._out + path, os.F_OK) else None:
                self._check_not_read(path, job)
            is_same = path in after and present == after[path][0]
            if ((present or path in own) and not is_same) or kind_of(path) in aux:
                sidecars[path] = aux.get(kind_of(path)) if path in after else None
            if is_same:
                del files[path]
            elif present is not None and not self._config.overwrite:  # noqa: SIM102
                if problem := disk.in_the_way(self._out, path, present, own, files.get(path)):
                    raise ImageError(problem)
            if path in after:
                own.setdefault(path, []).append(after[path][0])
            elif present is not None:
                obsolete.append(path)
        claim["resume"]["claimed"] = own
        # Until it is done, only the files that this delivery leaves alone are known to be good.
        if untouched := {path: file for path, file in after.items() if path not in files}:
            claim["resume"]["made"] = {**made, "files": untouched}
        else:
            claim["resume"].pop("made", None)
        return Delivery(job, files, obsolete, sidecars, claim, done_record(job, self._config, made), notes)

    def _check_not_read(self, path: str, job: Job) -> None:
        """Links can lead from the output folder back to an input."""
        read = (file for one in (job.input, *job.layers.values()) for file in (one.location, *one.parts))
        if any(os.path.exists(file) and os.path.samefile(self._out + path, file) for file in read):
            raise ImageError(f"its output {path} is a file that is being read: choose another --out")

    @contextlib.contextmanager
    def noting_failure(self, job: Job) -> Iterator[None]:
        """An image's trouble inside the block becomes its record."""
        try:
            yield
        except (ImageError, UsageError) as error:
            self.fail(job, str(error))
        except MemoryError:
            self.fail(job, "there is not enough memory for it: try -j 1")
        except Exception as error:  # one odd image must not end a run of hours
            if isinstance(error, RunError) or (isinstance(error, OSError) and error.errno in _DISK_TROUBLE):
                raise
            self.fail(job, f"unexpected {type(error).__name__}: {error}")

    def fail(self, job: Job, problem: str) -> None:
        self._entries.append(Entry.of(new_record(job, self._config, "failed", problem)))

    def put(self, deliveries: list[Delivery]) -> None:
        self._record([as_line(delivery.claim) for delivery in deliveries])
        for job, files, obsolete, sidecars, claim, record, notes in deliveries:
            try:
                for path, aux in sidecars.items():
                    replace_sidecars(self._out + path, aux)
                for path in obsolete:
                    system.remove(self._out + path)
                for path, content in files.items():
                    self._write(path, content)
            except OSError as error:
                if error.errno not in _BAD_NAME:
                    raise cannot_write(self._config.out, error) from error
                claim["error"] = f"cannot write {error.filename2 or error.filename}: {error.strerror}"
                self._entries.append(Entry.of(claim))
            else:
                record["resume"]["stamp"] = disk.full_stamp(job.stamp, record["outputs"].values(), self._config)
                self._entries.append(Entry.of(record, notes=notes))
        self._record([])

    def finish(self) -> list[Entry]:
        self._record([])
        return self._entries

    def _record(self, claims: list[str]) -> None:
        lines = [entry.line for entry in self._entries[self._recorded :]] + claims
        self._recorded = len(self._entries)
        if lines:
            self._check_wanted()
            manifest.append(self._config.out, self._config.run, self._worker, lines)
            # A run that ended meanwhile may have missed the claims, so their files must not follow.
            self._check_wanted()

    def _check_wanted(self) -> None:
        if not manifest.is_wanted(self._config.out, self._config.run):
            raise RunError(f"the run's files in {self._config.out} have gone")

    def _write(self, path: str, content: bytes | Path) -> None:
        target = self._out + path
        if isinstance(content, Path):
            temporary = str(content)
            if content.is_dir():  # a rename cannot replace a folder, and deleting one takes time
                with contextlib.suppress(FileNotFoundError):
                    system.replace(target, str(self.temporary(kind_of(path), ".old")))
        elif system.create_whole(target, content):
            return
        else:
            temporary = f"{self._out}{kind_of(path)}/{manifest.PREFIX}{self._config.run}.{self._worker}.tmp"
            with open(temporary, "wb", _BUFFER_BYTES) as file:
                file.write(content)
        try:
            system.replace(temporary, target)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(target), exist_ok=True)
            system.replace(temporary, target)
