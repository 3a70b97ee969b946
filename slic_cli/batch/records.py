"""One image's record, which is a line of the manifest. docs/outputs.md describes the fields."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple, NotRequired, TypeAlias, TypedDict, cast

import orjson

from slic_cli.batch import upgrade
from slic_cli.batch.config import Job, RunConfig
from slic_cli.batch.packed import Line
from slic_cli.outputs.recipes import Recipe
from slic_cli.read.layers import ROLES, typed_paths
from slic_cli.segmenting.facts import Facts

FORMAT = 1
INTERRUPTED = "interrupted"
Status: TypeAlias = Literal["done", "failed", "skipped", "planned"]
# For each path below the output folder: the file's digest, and what it was made with.
Files: TypeAlias = dict[str, tuple[str, Recipe]]
# The digests of what an image's outputs are made from: "input", and the layers by their role.
Sources: TypeAlias = dict[str, str]


class Made(TypedDict):
    """How the files on disk were made. It also has a digest, or null, under the name of each layer.

    Only a failed record stores `settings` and `facts` here; see `made_of`.
    """

    algorithm: int
    input: str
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
    mask: NotRequired[str | list[str]]
    truth: NotRequired[str]
    resume: Resume


class Entry(NamedTuple):
    """A record's line, and the little of it that is needed for every image. Most lines are never parsed again.

    `status` and `input` are this run's, and `notes` are things that the user should hear about the image.
    """

    name: str
    line: Line
    stem: str
    revision: int
    stamp: str | None
    outputs: tuple[str, ...]
    error: str | None
    status: Status
    input: str
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, record: Record, line: Line | None = None, notes: tuple[str, ...] = ()) -> "Entry":
        resume, outputs = record["resume"], tuple(record["outputs"].values())
        kept = resume["stem"], resume["revision"], resume["stamp"], outputs, record["error"], record["status"]
        return cls(record["name"], line or as_line(record), *kept, record["input"], notes)

    @property
    def record(self) -> Record:
        return cast(Record, parse(self.line))

    @property
    def shown(self) -> dict[str, Any]:
        """The record as `--json` prints it: with this run's status, and without the manifest's bookkeeping."""
        shown = {**self.record, "status": self.status}
        del shown["resume"]
        return shown


def as_line(record: Record) -> str:
    """ASCII, so that any program reads it. orjson is ten times quicker, but cannot escape other characters."""
    with suppress(TypeError):  # an undecodable byte of a file name, or an integer beyond 64 bits
        if (line := orjson.dumps(record)).isascii():
            return line.decode()
    return json.dumps(record)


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
    return cast(Made, upgrade.made({"settings": record["settings"], "facts": facts, **record["resume"]["made"]}))


def sources_of(made: Mapping[str, Any]) -> Sources:
    return {name: made[name] for name in ("input", *ROLES) if made.get(name)}


def with_sources(made: Mapping[str, Any], sources: Sources) -> Made:
    return cast(Made, {**made, "input": None, **dict.fromkeys(ROLES), **sources})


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
    return cast(Record, record | typed_paths(config.reading))


def done_record(job: Job, config: RunConfig, made: Made) -> Record:
    """The record for once `made`, as `made_of` gives it, is true of the disk. It still lacks its stamp."""
    record, made = new_record(job, config, "done"), made.copy()
    record = {**record, **made.pop("facts"), "settings": made.pop("settings")}
    record["outputs"] = {kind_of(path): path for path in made["files"]}
    record["resume"] = {"stem": job.stem, "revision": record["resume"]["revision"] + 1, "stamp": None, "made": made}
    if job.input.leaves:
        record["resume"]["leaves"] = list(job.input.leaves)
    return record
