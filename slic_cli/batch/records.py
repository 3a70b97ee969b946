"""One image's record, and how to tell whether files have changed since. docs/outputs.md describes the fields."""

import json
import os
from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple, TypeAlias

from isal.isal_zlib import crc32

from slic_cli.batch.shelf import Line
from slic_cli.errors import ImageError
from slic_cli.io.discover import Input
from slic_cli.options import Reading, Writing
from slic_cli.raster import Array
from slic_cli.settings import Settings

FORMAT = 1
Record: TypeAlias = dict[str, Any]
_BLOCK_BYTES = 1 << 20
# The fields of `Reading` that shape the labels.
_READING_SETTINGS = ("frames", "orientation", "nodata", "series", "level", "stack", "window")


def label_settings(settings: Settings, reading: Reading) -> Record:
    chosen = asdict(settings) | {name: getattr(reading, name) for name in _READING_SETTINGS}
    read_back: Record = json.loads(json.dumps(chosen))
    return read_back


_DEFAULTS = label_settings(Settings(), Reading())


@dataclass(frozen=True)
class Order:
    """What one run asks for. `run` names its working files."""

    out: str
    settings: Settings
    reading: Reading
    writing: Writing
    overwrite: bool
    run: str

    @cached_property
    def label_settings(self) -> Record:
        """Everything that shapes the labels, as it reads back from JSON."""
        return label_settings(self.settings, self.reading)

    @cached_property
    def signature(self) -> str:
        return digest(repr((self.label_settings, self.writing, self.reading.truth_field)).encode())


class Job(NamedTuple):
    """One image to do. `previous` is its line in the manifest, and `stem` its outputs' name without the extension.

    `missing` names the kinds that it lacks, if its other outputs are up to date.
    """

    input: Input
    stem: str
    mask: str | None = None
    truth: str | None = None
    previous: Line | None = None
    reason: str = "new"
    size: int = 0
    missing: tuple[str, ...] = ()


class Outcome(NamedTuple):
    """What became of an image. The record stays text until someone wants it: most of a large run's never are."""

    status: str
    input: str
    line: Line

    @property
    def text(self) -> str:
        """The record as JSON, without the manifest's bookkeeping. See `line_of` for why cutting the text is safe."""
        text = str(self.line).rpartition(', "resume": ')[0] + "}"
        return text.replace('"status": "done"', '"status": "skipped"', 1) if self.status == "skipped" else text

    @property
    def record(self) -> Record:
        record: Record = json.loads(self.text)
        return record


def line_of(record: Record) -> str:
    """JSON in the default spacing, with `resume` last. Quotes in names are escaped, so none passes for a key."""
    resume = (record := record.copy()).pop("resume")
    return json.dumps(record | {"resume": resume})


def kind_of(output: str) -> str:
    """The kind of an output, from its path below the output folder."""
    return output.partition("/")[0]


def made_of(record: Record) -> Record | None:
    """How the files on disk were made, if there are any. Only a failed record stores their settings apart."""
    made: Record | None = record["resume"].get("made")
    return made and {"settings": record["settings"]} | made


def outcome_of(record: Record) -> Outcome:
    return Outcome(record["status"], record["input"], line_of(record))


def new_record(job: Job, order: Order, status: str, error: str | None = None) -> Record:
    """A record that adds no output. It carries over what the previous one knew about the files on disk."""
    previous = {}
    if job.previous is not None:
        previous = (record := json.loads(str(job.previous)))["resume"]
        previous |= {"made": made} if (made := made_of(record)) else {}
    return {
        "type": "image",
        "format": FORMAT,
        "input": job.input.path,
        "status": status,
        "shape": None,
        "superpixels": None,
        "iterations": None,
        "outputs": {},
        "error": error,
        "reason": job.reason,
        "name": job.input.name,
        "location": job.input.location,
        "settings": order.label_settings,
        "resume": previous | {"stem": job.stem, "revision": previous.get("revision", 0) + 1, "stamp": None},
    }


def stamp(job: Job, order: Order) -> tuple[str, int]:
    """A cheap token that stays the same while nothing at all has changed, and the input's size in bytes.

    Any write or copy moves a file's ctime. When the token differs, the files' contents decide.
    """
    parts = [order.signature, job.input.path, job.input.location]
    sizes: list[int] = []
    for path in (job.input.location, job.mask, job.truth):
        if path is None:
            parts.append("")
            continue
        try:
            status = os.stat(path)
        except OSError as error:
            raise ImageError(f"cannot read {path if sizes else 'it'}: {error.strerror}") from error
        parts.append(f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}")
        sizes.append(status.st_size)
    return blake2b(" ".join(parts).encode(errors="surrogateescape"), digest_size=8).hexdigest(), sizes[0]


def digest(data: bytes | memoryview) -> str:
    """Length and CRC-32: enough to notice an edit, and far quicker than the file is to make."""
    return f"{len(data)}:{crc32(data):08x}"


def labels_digest(labels: Array) -> str:
    return digest(labels.data.cast("B"))


def file_digest(path: str) -> str:
    size = checksum = 0
    # Opening a named pipe must not wait for a writer.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        for _ in range(-(-os.fstat(descriptor).st_size // _BLOCK_BYTES)):
            block = os.read(descriptor, _BLOCK_BYTES)
            size, checksum = size + len(block), crc32(block, checksum)
    finally:
        os.close(descriptor)
    return f"{size}:{checksum:08x}"


def source_digests(job: Job) -> Record:
    try:
        paths = {"input": job.input.location, "mask": job.mask, "truth": job.truth}
        return {role: path and file_digest(path) for role, path in paths.items()}
    except OSError as error:
        raise ImageError(f"cannot read {error.filename or 'it'}: {error.strerror}") from error


def what_changed(made: Record | None, sources: Record, order: Order) -> str | None:
    """Why labels that were `made` so are not those asked for now, if they are not."""
    if made is None:
        return "new"
    before = _DEFAULTS | made["settings"]
    if made["algorithm"] == 1 and before["threshold"] == 1 and order.settings.threshold is None:
        before["threshold"] = None  # 1 was the default then
    changes = [
        f"{name} {_shown(before[name])} -> {_shown(value)}"
        for name, value in order.label_settings.items()
        if before[name] != value
    ]
    if changes:
        return "settings changed: " + ", ".join(changes)
    return next((f"the {role} changed" for role in ("input", "mask") if made[role] != sources[role]), None)


def _shown(value: Any) -> str:
    return "unset" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
