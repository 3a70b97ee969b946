"""One image's record, which is a line of the manifest. docs/outputs.md describes the fields."""

import json
from typing import Any, Literal, NamedTuple, NotRequired, TypeAlias, TypedDict, cast

import orjson

from slic_cli.batch.config import Job, RunConfig
from slic_cli.batch.packed import Line

FORMAT = 1
INTERRUPTED = "interrupted"
Status: TypeAlias = Literal["done", "failed", "skipped", "planned"]
# For each path below the output folder: the file's digest, and the recipe of options that it was made with.
Files: TypeAlias = dict[str, tuple[str, str]]


class Sources(TypedDict):
    """The digests of what an image's outputs are made from."""

    input: str
    mask: str | None
    truth: str | None


class Facts(TypedDict, total=False):
    """What a record says about the image and its labels."""

    shape: list[int] | None
    superpixels: int | None
    iterations: int | None
    movement: list[float]
    frames: int
    orientation: int
    spacing: list[float]
    bands: list[int]
    empty_bands: list[int]
    value_range: list[list[float]]
    band_names: list[str | None]
    pixel_size: list[float]
    unit: str
    scales: list[float]
    offsets: list[float]


class Made(Sources):
    """How the files on disk were made. Only a failed record stores `settings` and `facts` here; see `made_of`."""

    algorithm: int
    labels: str
    files: Files
    settings: NotRequired[dict[str, Any]]
    facts: NotRequired[Facts]


class Resume(TypedDict):
    """`claimed` holds, while outputs are being replaced, every digest that slic may have left under each path."""

    stem: str
    revision: int
    stamp: str | None
    made: NotRequired[Made]
    claimed: NotRequired[dict[str, list[str]]]
    leaves: NotRequired[list[str]]


class Record(Facts):
    type: Literal["image"]
    format: int
    input: str
    status: Status
    outputs: dict[str, str]
    error: str | None
    reason: str
    name: str
    location: str
    settings: dict[str, Any]
    mask: NotRequired[str]
    truth: NotRequired[str]
    resume: Resume


class Entry(NamedTuple):
    """A record's line, and the little of it that is needed for every image. Most lines are never parsed again."""

    name: str
    line: Line
    stem: str
    revision: int
    stamp: str | None
    outputs: tuple[str, ...]
    error: str | None

    @classmethod
    def of(cls, record: Record, line: Line | None = None) -> "Entry":
        resume, outputs = record["resume"], tuple(record["outputs"].values())
        line = line or json.dumps(record)
        return cls(record["name"], line, resume["stem"], resume["revision"], resume["stamp"], outputs, record["error"])

    @property
    def record(self) -> Record:
        return cast(Record, parse(self.line))


class Outcome(NamedTuple):
    """What became of an image in this run. `notes` are things that the user should hear about it."""

    status: Status
    input: str
    entry: Entry
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, record: Record, notes: tuple[str, ...] = ()) -> "Outcome":
        return cls(record["status"], record["input"], Entry.of(record), notes)

    @property
    def record(self) -> dict[str, Any]:
        """The record as `--json` prints it: with this run's status, and without the manifest's bookkeeping."""
        shown = {**self.entry.record, "status": self.status}
        del shown["resume"]
        return shown


def parse(line: Line) -> Any:
    """orjson is several times quicker, but refuses the escapes that stand for a file name's undecodable bytes."""
    try:
        return orjson.loads(str(line))
    except ValueError:
        return json.loads(str(line))


def kind_of(output: str) -> str:
    """The kind of an output, from its path below the output folder."""
    return output.partition("/")[0]


def made_of(record: Record | None) -> Made | None:
    """How the files on disk were made, if there are any, with `settings` and `facts` filled in."""
    if record is None or "made" not in record["resume"]:
        return None
    facts = {name: value for name, value in record.items() if name in Facts.__annotations__}
    return cast(Made, {"settings": record["settings"], "facts": facts, **record["resume"]["made"]})


def new_record(job: Job, config: RunConfig, status: Status, error: str | None = None) -> Record:
    """A record that adds no output. It carries over what the previous one knew about the files on disk."""
    resume: Resume = {"stem": job.stem, "revision": 1, "stamp": None}
    if job.previous is not None:
        previous: Record = parse(job.previous)
        resume = {**previous["resume"], **resume, "revision": previous["resume"]["revision"] + 1}
        if made := made_of(previous):
            resume["made"] = made
    record: Record = {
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
        "settings": config.label_settings,
        "resume": resume,
    }
    if config.reading.mask is not None:
        record["mask"] = config.reading.mask
    if config.reading.truth is not None:
        record["truth"] = config.reading.truth
    return record


def done_record(job: Job, config: RunConfig, made: Made) -> Record:
    """The record for once `made`, as `made_of` gives it, is true of the disk. It still lacks its stamp."""
    record, made = new_record(job, config, "done"), made.copy()
    record = {**record, **made.pop("facts"), "settings": made.pop("settings")}
    record["outputs"] = {kind_of(path): path for path in made["files"]}
    record["resume"] = {"stem": job.stem, "revision": record["resume"]["revision"] + 1, "stamp": None, "made": made}
    if job.input.leaves:
        record["resume"]["leaves"] = list(job.input.leaves)
    return record
