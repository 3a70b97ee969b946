"""Compare the disk with a record, to give `decide` its facts.

A record's stamp is three short hashes: of the run's options, and of the sizes and dates of the image's sources and
of its outputs. While a part is unchanged, those files need not be read. Once it differs, their contents decide.
"""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from slic_cli.batch import integrity, upgrade
from slic_cli.batch.config import Job, RunConfig, short_hash
from slic_cli.batch.decide import Decision, FileState, decide
from slic_cli.batch.records import Record, Resume, Sources, kind_of, parse, sources_of
from slic_cli.read.find import fingerprint
from slic_cli.read.find.inputs import Input
from slic_cli.read.layers import role_of


def source_stamp(image: Input, layers: Mapping[str, Input], config: RunConfig) -> tuple[str, int]:
    """Also gives the input's size in bytes."""
    text, size = fingerprint.stat_token(image)
    if layers:
        text += repr([config.reading.truth_field, {name: fingerprint.stat_token(one) for name, one in layers.items()}])
    return short_hash(f"{image.path} {image.location} {text}"), size


def output_stamp(out: str, paths: Iterable[str]) -> str:
    try:
        return short_hash(" ".join([integrity.size_and_date(f"{out}/{path}") for path in paths]))
    except OSError:
        return "incomplete"


def full_stamp(sources: str, outputs: Iterable[str], config: RunConfig) -> str:
    return f"{config.signature}:{sources}:{output_stamp(config.out, outputs)}"


def as_sources(digests: dict[str, str], config: RunConfig) -> Sources:
    """One digest for each role, whatever the order of its layers. Another attribute of polygons is another truth."""
    sources, field = dict[str, str](), config.reading.truth_field
    for name in sorted(digests, key=digests.__getitem__):
        role = role_of(name)
        sources[role] = f"{sources[role]}+{digests[name]}" if role in sources else digests[name]
    return sources if field is None else sources | {"truth": f"{sources['truth']}:{short_hash(field)}"}


def examine(job: Job, config: RunConfig) -> Decision:
    previous: Record | None = None if job.previous is None else parse(job.previous)
    made = None if previous is None else previous["resume"].get("made")
    _, sources_then, outputs_then = f"{previous and previous['resume']['stamp']}::".split(":")[:3]
    if made and sources_then == job.stamp:
        sources = sources_of(made)
    else:
        digest_of = partial(upgrade.digest_for, made, overviews=config.reading.level > 0)
        files = {"input": job.input, **job.layers}
        sources = as_sources({name: digest_of(name, file) for name, file in files.items()}, config)
    states = {} if previous is None else _states(previous, outputs_then, config.out)
    return decide(previous, job.input.location, sources, states, config)


def _states(record: Record, stamp: str, out: str) -> dict[str, FileState]:
    untouched = stamp == output_stamp(out, record["outputs"].values())
    states: dict[str, FileState] = {}
    for path, (recorded, _) in record["resume"]["made"]["files"].items() if "made" in record["resume"] else ():
        # An edit may be older than the stamp, and only the label map's matters.
        present = recorded if untouched and kind_of(path) != "labels" else integrity.digest_if_any(f"{out}/{path}")
        if present is None or present == recorded:
            states[path] = "missing" if present is None else "intact"
        else:
            states[path] = "damaged" if integrity.is_damaged(f"{out}/{path}", recorded) else "edited"
    return states


def owned(resume: Resume) -> dict[str, list[str]]:
    """For each of an image's files, the digests that slic may have left there."""
    own = {path: [*digests] for path, digests in resume.get("claimed", {}).items()}
    for path, (recorded, _) in resume["made"]["files"].items() if "made" in resume else ():
        own.setdefault(path, []).append(recorded)
    return own


def in_the_way(
    out: str, path: str, present: str | None, own: dict[str, list[str]], new: bytes | Path | None = None
) -> str | None:
    """Why the file whose digest is `present` must not be replaced, if it must not."""
    if present is None or present in own.get(path, ()):
        return None
    if path in own and integrity.is_remnant(os.path.join(out, path), own[path], new):
        return None
    problem = "has been edited since slic wrote it" if path in own else "was not written by slic"
    return f"{path} {problem}: use --overwrite to replace it, or another --out"
