"""The options that concern files and runs rather than the algorithm, declared once like `Settings`."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from slic_cli.errors import SettingError
from slic_cli.settings import COUNT, FLAG, Declared, Rule, Settings, between, declare, integer, one_of, separated

KINDS = ("labels", "mean", "overlay", "mosaic", "borders", "features", "graph", "snapped", "polygons")
STATISTICS = ("median", "texture", "shape", "place")
SMALLEST_WINDOW = 16


def _items(value: Any) -> set[str]:
    """The items of "a,b", of ["a", "b"], or of a mixture, as a repeated option gives."""
    parts = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return {item.strip() for part in parts for item in str(part).split(",")} - {""}


def _some_of(names: tuple[str, ...], metavar: str) -> Rule:
    return Rule("some of " + ", ".join(names), metavar, lambda v: tuple(sorted(_items(v), key=names.index)), bool)


def _nodata(value: Any) -> float | int | str:
    """Whole numbers stay exact. NaN and the infinities stay text, because JSON cannot hold them."""
    if (text := str(value).strip().lower()) == "none":
        return text
    if text.lstrip("+-").isdecimal():
        return int(text)
    return number if math.isfinite(number := float(text)) else str(number)


def _series(value: Any) -> int | str:
    return value if isinstance(value, str) and not value.isdecimal() else integer(value)


def _color(value: Any) -> tuple[int, ...]:
    if isinstance(value, str) and not value[:1].isdigit():
        if value == "white":  # spares the default an import
            return (255, 255, 255)
        from PIL import ImageColor

        return ImageColor.getrgb(value)[:3]
    return separated(integer, ",")(value)


SOME_STATISTICS = _some_of(STATISTICS, "LIST")
PATH = Rule("a path", "PATH", os.fsdecode, bool)
PATHS = Rule(
    "a path, or several",
    "PATH",
    lambda value: tuple(dict.fromkeys(map(os.fsdecode, value if isinstance(value, list | tuple) else [value]))),
    lambda paths: bool(paths) and all(paths),
)
_VALUES = Rule("whole numbers, such as 4,5,6", "V,V,...", lambda v: tuple(sorted(set(map(int, _items(v))))), bool)
COLOR = Rule(
    "a colour such as red, #ffcc00 or 255,204,0",
    "COLOR",
    _color,
    lambda rgb: len(rgb) == 3 and all(0 <= level <= 255 for level in rgb),
)
_NODATA = Rule("a number, or none", "V", _nodata)
_SERIES = Rule("a number from 0, or a name", "N", _series, lambda one: one >= 0 if isinstance(one, int) else bool(one))
_LEVEL = Rule("a whole number from 0", "N", integer, lambda n: n >= 0)
_WINDOW = Rule(f"a whole number of at least {SMALLEST_WINDOW}", "N", integer, lambda n: n >= SMALLEST_WINDOW)
_NAME = Rule("a name", "NAME", str, bool)
_GLOBS = Rule(
    "a pattern such as '*_B?.tif'",
    "GLOB",
    lambda value: tuple(map(os.fsdecode, [value] if isinstance(value, str) else value)),
    lambda patterns: bool(patterns) and all(patterns),
)
_COUNTS = Rule(
    "whole numbers of at least 1, such as 100,20",
    "K,...",
    lambda value: tuple(sorted(set(map(int, _items(value))), reverse=True)),
    lambda counts: min(counts) >= 1,
)
_CLASS = Rule("a whole number", "N", integer, lambda n: abs(n) < 1 << 63)
_SHARD = Rule("I/N with I from 0 to N-1", "I/N", separated(integer, "/"), lambda s: len(s) == 2 and 0 <= s[0] < s[1])
_ADDRESS = Rule("an address such as tcp://host:8786", "ADDRESS", str, bool)


@dataclass(frozen=True)
class Reading(Declared):
    """How files become images."""

    mask: tuple[str, ...] | None = declare(
        None,
        PATHS,
        "Where pixels count: a file, a folder paired by name, a pattern with {name}, or polygons. May repeat.",
    )
    mask_values: tuple[int, ...] | None = declare(
        None, _VALUES, "The values that raster masks keep; 0 inverts a mask.", shown="all but 0"
    )
    truth: str | None = declare(None, PATH, "Class maps or polygons, given like --mask.")
    truth_field: str | None = declare(None, _NAME, "The attribute of polygon truth that holds the class.")
    # A number, "none", or "nan", "inf" or "-inf" as text.
    nodata: float | str | None = declare(
        None, _NODATA, "The value that means missing; none ignores the file's.", shown="the file's"
    )
    series: int | str | None = declare(
        None, _SERIES, "Which image of a file that holds several, by number from 0 or by name.", shown="the main one"
    )
    level: int = declare(0, _LEVEL, "Which level of a pyramid; 0 is full size.")
    stack: bool = declare(False, FLAG, "The files of each folder are the bands of one image.")
    include: tuple[str, ...] | None = declare(
        None, _GLOBS, "In folders and archives, take only the files whose names match. May repeat."
    )
    frames: str | None = declare(
        None, one_of("first", "volume", "each"), "What to do with a file of several frames.", shown="as the file says"
    )
    orientation: str = declare("display", one_of("display", "stored"), "Turn images as a viewer would, or not.")
    window: int | None = declare(
        None, _WINDOW, "Work in windows about this many pixels wide.", shown="above 64 megapixels"
    )
    max_pixels: int | None = declare(
        None, COUNT, "Refuse files with more pixels than this, counting frames.", shown="by format"
    )
    root: str | None = declare(
        None, PATH, "The folder that names are relative to.", shown="the deepest that holds all inputs"
    )


@dataclass(frozen=True)
class Writing(Declared):
    """Which files are made, and how."""

    save: tuple[str, ...] = declare(
        "labels,mean,overlay", _some_of(KINDS, "KIND,..."), f"What to write: {', '.join(KINDS)}. May repeat."
    )
    label_format: str | None = declare(
        None, one_of("png", "tiff", "npy"), "File type of label maps.", shown="png, or what the input needs"
    )
    render_format: str | None = declare(
        None,
        one_of("png", "jpg", "tiff"),
        "File type of mean, overlay and mosaic.",
        shown="png, or what the input needs",
    )
    polygon_format: str | None = declare(
        None, one_of("geojson", "gpkg"), "File type of polygons.", shown="gpkg if georeferenced, else geojson"
    )
    simplify: float = declare(0, between(0, 1e6), "Straighten the borders of polygons by up to this many pixels.")
    statistics: tuple[str, ...] | None = declare(
        None, SOME_STATISTICS, f"More feature columns: {', '.join(STATISTICS)}."
    )
    named_columns: bool = declare(False, FLAG, "Name columns after the bands: mean_DAPI for mean_1.")
    # From the most superpixels to the fewest.
    coarser: tuple[int, ...] | None = declare(None, _COUNTS, "Also write nested maps with these fewer superpixels.")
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


def check_together(settings: Settings, reading: Reading, writing: Writing) -> None:
    if writing.coarser and settings.n_segments is not None and writing.coarser[0] > settings.n_segments:
        raise SettingError("coarser", f"must be below the number of superpixels (-k), {settings.n_segments}")
    if reading.mask is None and reading.mask_values is not None:
        raise SettingError("mask_values", "needs --mask")
    if reading.truth is None and "snapped" in writing.save:
        raise SettingError("save", "includes snapped, which needs --truth")
    if reading.truth is None and writing.ignore_class is not None:
        raise SettingError("ignore_class", "needs --truth")
    if reading.truth is None and reading.truth_field is not None:
        raise SettingError("truth_field", "needs --truth")
