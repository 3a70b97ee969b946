"""What one run asks for, and one image's share of it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any, NamedTuple

from slic_cli.batch.packed import Line
from slic_cli.options import Reading, Writing
from slic_cli.outputs.kinds import names_asked
from slic_cli.read.find.inputs import Input
from slic_cli.read.layers import layer_paths
from slic_cli.read.scene import Scene
from slic_cli.settings import Settings

# The fields of `Reading` that shape the labels.
_READING_SETTINGS = ("frames", "orientation", "nodata", "series", "level", "stack", "window", "mask_values")


def label_settings(settings: Settings, reading: Reading) -> dict[str, Any]:
    """Everything that shapes the labels, as it reads back from JSON."""
    chosen = asdict(settings) | {name: getattr(reading, name) for name in _READING_SETTINGS}
    return dict(json.loads(json.dumps(chosen)))


def short_hash(text: str) -> str:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()


class Job(NamedTuple):
    """One image to do. `stem` is its outputs' name without the extension, and `previous` its line in the manifest."""

    input: Input
    stem: str
    layers: Mapping[str, Input] = {}
    previous: Line | None = None
    reason: str = "new"
    # The input's bytes, and `disk.source_stamp`, when the run was planned.
    size: int = 0
    stamp: str = ""


@dataclass(frozen=True)
class RunConfig:
    """`run` names the run's working files."""

    out: str
    settings: Settings
    reading: Reading
    writing: Writing
    overwrite: bool
    run: str

    @cached_property
    def label_settings(self) -> dict[str, Any]:
        return label_settings(self.settings, self.reading)

    @cached_property
    def kinds(self) -> list[str]:
        """The outputs asked for, each of which is also a folder's name."""
        return names_asked(self.writing)

    @cached_property
    def signature(self) -> str:
        reading = self.reading
        return short_hash(repr((self.label_settings, self.writing, layer_paths(reading), reading.truth_field)))

    def scene(self, job: Job) -> Scene:
        return Scene(job.input, self.reading, self.settings, job.layers)
