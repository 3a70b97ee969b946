"""What the page says about the run as a whole: its settings, and its failures."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from slic_cli.batch import upgrade
from slic_cli.batch.records import Record
from slic_cli.read.layers import ROLES

Options: TypeAlias = tuple[tuple[str, str], ...]
# Words with a digit, a slash or an extension: the sizes and file names that differ between failures of one kind.
_PARTICULAR = re.compile(r"""(?<!\S)\S*?(\d|[/\\]|\w\.\w)\S*?(?=[,:;]?(\s|$))""")


class Failure(NamedTuple):
    name: str
    path: str
    error: str


def text(name: str) -> str:
    """A file name that UTF-8 can hold."""
    return os.fsencode(name).decode(errors="backslashreplace")


def options_of(record: Record) -> Options:
    """A record's settings and layers, without those that are unset or off."""
    layers = {name: upgrade.layer_path(record, name) for name in ROLES}
    chosen = record["settings"] | {"level": record["settings"].get("level") or None} | layers
    return tuple((name, _as_typed(value)) for name, value in chosen.items() if value is not None and value is not False)


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(":".join(map(_as_typed, one)) if isinstance(one, list) else _as_typed(one) for one in value)
    return text(value) if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def own_options(used: Counter[Options]) -> dict[Options, str]:
    """For each set of options, those in which it differs from some other set, as a line of text."""
    every = [dict(options) for options in used]
    names = dict.fromkeys(name for options in every for name in options)
    varying = [name for name in names if len({options.get(name) for options in every}) > 1]
    return {
        options: " · ".join(f"{name} {own[name]}" if name in own else f"no {name}" for name in varying)
        for options, own in zip(used, every, strict=True)
    }


def group_failures(records: Sequence[Record]) -> list[tuple[str, list[Failure]]]:
    """(reason, failures), the commonest first. Errors that differ only in numbers and file names share a reason."""
    groups = defaultdict(list)
    for record in records:
        failure = Failure(text(record["name"]), text(record["input"]), text(record["error"] or ""))
        groups[_PARTICULAR.sub("…", failure.error)].append(failure)
    return [
        (group[0].error if len({failure.error for failure in group}) == 1 else pattern, group)
        for pattern, group in sorted(groups.items(), key=lambda item: -len(item[1]))
    ]
