"""Putting outputs on disk so that a kill at any moment loses nothing.

A worker first records its claim to the files, then writes each under a temporary name and renames it, and last
records the image as done. So every file of slic's is in some record, and any other file is the user's.
"""

import contextlib
import errno
import os
import threading
from dataclasses import dataclass

from slic_cli.batch import manifest
from slic_cli.batch.records import (
    Job,
    Order,
    Outcome,
    Record,
    digest,
    file_digest,
    kind_of,
    line_of,
    new_record,
    outcome_of,
)
from slic_cli.errors import ImageError, RunError

# Trouble with one output's name. Any other trouble in writing would recur for every image.
_BAD_NAME = (errno.ENAMETOOLONG, errno.ENOTDIR, errno.EISDIR, errno.EEXIST, errno.EILSEQ, errno.EINVAL)


@dataclass(frozen=True)
class Delivery:
    """An image ready to be stored: the files to write and to remove, and its record for during and after."""

    files: dict[str, bytes]
    obsolete: list[str]
    claim: Record
    record: Record


def cannot_write(out: str, error: OSError) -> RunError:
    return RunError(f"cannot write to {out}: {error.strerror or error}")


def digest_if_any(path: str) -> str | None:
    try:
        return file_digest(path)
    except OSError as error:
        return None if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG) else "unreadable"


def owned(resume: Record) -> dict[str, list[str]]:
    """For each of an image's files, the digests that slic may have left there."""
    own = {path: [*digests] for path, digests in resume.get("claimed", {}).items()}
    for path, (recorded, _) in resume.get("made", {}).get("files", {}).items():
        own.setdefault(path, []).append(recorded)
    return own


def in_the_way(path: str, present: str | None, own: dict[str, list[str]]) -> str | None:
    """Why the file that is `present` must not be replaced, if it must not."""
    if present is None or present in own.get(path, ()):
        return None
    problem = "has been edited since slic wrote it" if path in own else "was not written by slic"
    return f"{path} {problem}: use --overwrite to replace it, or another --out"


class Store:
    """One worker's access to the output folder."""

    def __init__(self, order: Order) -> None:
        self._order, self._out = order, os.path.join(order.out, "")
        self._worker = digest(f"{os.uname().nodename} {threading.get_ident()}".encode())[-8:] + f"-{os.getpid()}"
        self._outcomes: list[Outcome] = []
        self._recorded = 0

    def intact(self, files: Record) -> Record:
        return {path: file for path, file in files.items() if os.path.lexists(self._out + path)}

    def digest_of(self, path: str) -> str | None:
        return digest_if_any(self._out + path)

    def prepare(self, job: Job, record: Record, state: Record, files: dict[str, bytes]) -> Delivery:
        """Check that nothing of the user's is in the way. `state` is what the record will say once all is written."""
        resume, after = record["resume"], state["made"]["files"]
        own, obsolete = owned(resume), []
        for path in [*files, *(own.keys() - after.keys())]:
            if (present := self.digest_of(path)) is not None:
                self._check_not_read(path, job)
            if path in after and present == after[path][0]:
                del files[path]
            elif not self._order.overwrite and (problem := in_the_way(path, present, own)):
                raise ImageError(problem)
            if path in after:
                own.setdefault(path, []).append(after[path][0])
            elif present is not None:
                obsolete.append(path)

        # Until it is done, only the files that this delivery leaves alone are known to be good.
        untouched = {path: file for path, file in after.items() if path not in files and path in own}
        during = resume | {"claimed": own, "made": state["made"] | {"files": untouched}}
        claim = record | {"status": "failed", "outputs": {}, "error": "interrupted", "resume": during}
        final = {"stem": resume["stem"], "revision": resume["revision"] + 1} | state
        return Delivery(files, obsolete, claim, record | {"resume": final})

    def _check_not_read(self, path: str, job: Job) -> None:
        """Links can lead from the output folder back to an input."""
        if any(os.path.samefile(self._out + path, read) for read in (job.input.location, job.mask, job.truth) if read):
            raise ImageError(f"its output {path} is a file that is being read: choose another --out")

    def fail(self, job: Job, problem: str) -> None:
        self._outcomes.append(outcome_of(new_record(job, self._order, "failed", problem)))

    def put(self, deliveries: list[Delivery]) -> None:
        self._record([line_of(delivery.claim) for delivery in deliveries])
        for delivery in deliveries:
            try:
                for path in delivery.obsolete:
                    os.unlink(self._out + path)
                for path, data in delivery.files.items():
                    self._write(path, data)
            except OSError as error:
                if error.errno not in _BAD_NAME:
                    raise cannot_write(self._order.out, error) from error
                problem = f"cannot write {error.filename2 or error.filename}: {error.strerror}"
                self._outcomes.append(outcome_of(delivery.claim | {"error": problem}))
            else:
                self._outcomes.append(outcome_of(delivery.record))
        self._record([])

    def finish(self) -> list[Outcome]:
        self._record([])
        return self._outcomes

    def _record(self, claims: list[str]) -> None:
        lines = [outcome.line for outcome in self._outcomes[self._recorded :]] + claims
        self._recorded = len(self._outcomes)
        if lines:
            if not manifest.is_wanted(self._order.out, self._order.run):
                raise RunError(f"the run's files in {self._order.out} have gone")
            try:
                manifest.append(self._order.out, self._order.run, self._worker, lines)
            except OSError as error:
                raise cannot_write(self._order.out, error) from error

    def _write(self, path: str, data: bytes) -> None:
        # In the kind's own folder, which may be a link to another file system.
        temporary = f"{self._out}{kind_of(path)}/{manifest.PREFIX}{self._order.run}.{self._worker}.tmp"
        try:
            with open(temporary, "wb") as file:
                file.write(data)
            try:
                os.replace(temporary, self._out + path)
            except FileNotFoundError:
                os.makedirs(os.path.dirname(self._out + path), exist_ok=True)
                os.replace(temporary, self._out + path)
        except OSError:
            with contextlib.suppress(OSError):
                os.unlink(temporary)
            raise
