"""The options that concern files and runs rather than the algorithm, declared once like `Settings`."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from slic_cli.errors import SettingError
from slic_cli.settings import COUNT, FLAG, Declared, Rule, declare, integer, one_of, separated

KINDS = ("labels", "mean", "overlay", "mosaic", "borders", "features", "graph", "snapped")


def _kinds(value: str | Iterable[str]) -> tuple[str, ...]:
    names = {name.strip() for name in (value if isinstance(value, str) else ",".join(value)).split(",")}
    return tuple(sorted(names - {""}, key=KINDS.index))


def _color(value: Any) -> tuple[int, ...]:
    if isinstance(value, str) and not value[:1].isdigit():
        if value == "white":  # spares the default an import
            return (255, 255, 255)
        from PIL import ImageColor

        return ImageColor.getrgb(value)[:3]
    return separated(integer, ",")(value)


PATH = Rule("a path", "PATH", os.fsdecode, bool)
COLOR = Rule(
    "a colour such as red, #ffcc00 or 255,204,0",
    "COLOR",
    _color,
    lambda rgb: len(rgb) == 3 and all(0 <= level <= 255 for level in rgb),
)
_KINDS = Rule("some of " + ", ".join(KINDS), "KIND,...", _kinds, bool)
_CLASS = Rule("a whole number", "N", integer, lambda n: abs(n) < 1 << 63)
_SHARD = Rule("I/N with I from 0 to N-1", "I/N", separated(integer, "/"), lambda s: len(s) == 2 and 0 <= s[0] < s[1])
_ADDRESS = Rule("an address such as tcp://host:8786", "ADDRESS", str, bool)


@dataclass(frozen=True)
class Reading(Declared):
    """How files become images."""

    mask: str | None = declare(None, PATH, "Non-zero where pixels count: one file, or a folder paired by name.")
    truth: str | None = declare(None, PATH, "Class maps: one file, or a folder paired by name.")
    frames: str | None = declare(
        None, one_of("first", "volume"), "What to do with a file of several frames.", shown="as the file says"
    )
    orientation: str = declare("display", one_of("display", "stored"), "Turn images as a viewer would, or not.")
    max_pixels: int = declare(1_000_000_000, COUNT, "Refuse files with more pixels than this, counting frames.")
    root: str | None = declare(
        None, PATH, "The folder that names are relative to.", shown="the deepest that holds all inputs"
    )


@dataclass(frozen=True)
class Writing(Declared):
    """Which files are made, and how."""

    save: tuple[str, ...] = declare("labels,mean,overlay", _KINDS, f"What to write: {', '.join(KINDS)}. May repeat.")
    label_format: str | None = declare(
        None, one_of("png", "tiff", "npy"), "File type of label maps.", shown="png, or what the input needs"
    )
    render_format: str = declare("png", one_of("png", "jpg"), "File type of mean, overlay and mosaic.")
    border_color: tuple[int, int, int] = declare("white", COLOR, "A name, #rrggbb or R,G,B.")
    ignore_class: int | None = declare(None, _CLASS, "A class of --truth that gets no vote.")


@dataclass(frozen=True)
class Running(Declared):
    """Where the work is done. None of this changes a result."""

    jobs: int | None = declare(None, COUNT, "Worker processes.", short="-j", shown="all cores that memory allows")
    shard: tuple[int, int] | None = declare(None, _SHARD, "Do only part I (from 0) of N, for job arrays.")
    scheduler: str | None = declare(None, _ADDRESS, "Run on this dask.distributed cluster.")
    overwrite: bool = declare(False, FLAG, "Redo every image, replacing whatever is in the way.")
    dry_run: bool = declare(False, FLAG, "Say what would be done, and write nothing.")


def check_together(reading: Reading, writing: Writing) -> None:
    if reading.truth is None and "snapped" in writing.save:
        raise SettingError("save", "includes snapped, which needs --truth")
    if reading.truth is None and writing.ignore_class is not None:
        raise SettingError("ignore_class", "needs --truth")
