"""Every algorithm setting, declared once.

Command options, Python keywords and the manifest derive from `Settings`. This module does not import NumPy,
which keeps `slic --help` quick.
"""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from slic_cli.errors import SettingError

DEFAULT_SEGMENTS = 300
# Squared distances are float32; beyond these bounds one of their two terms would overflow or vanish.
SMALLEST, LARGEST = 1e-6, 1e6


@dataclass(frozen=True)
class Rule:
    """What a value must be: `parse` takes text or a Python value, and `accepts` judges what it returns."""

    expected: str
    metavar: str
    parse: Callable[[Any], Any]
    accepts: Callable[[Any], bool] = lambda _: True
    choices: tuple[str, ...] = ()

    def apply(self, name: str, value: Any) -> Any:
        try:
            parsed = self.parse(value)
            if self.accepts(parsed):
                return parsed
        except (TypeError, ValueError, OverflowError):
            pass
        raise SettingError(name, f"must be {self.expected}, not {value!r}")


def integer(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError
    return int(value) if isinstance(value, str) else operator.index(value)


def separated(item: Callable[[Any], Any], separator: str) -> Callable[[Any], tuple[Any, ...]]:
    return lambda value: tuple(map(item, value.split(separator) if isinstance(value, str) else value))


def one_of(*choices: str) -> Rule:
    return Rule("one of " + ", ".join(choices), f"[{'|'.join(choices)}]", str, choices.__contains__, choices)


def between(low: float, high: float) -> Rule:
    return Rule(f"a number from {low:g} to {high:g}", "NUMBER", float, lambda x: low <= x <= high)


COUNT = Rule("a whole number of at least 1", "N", integer, lambda n: n >= 1)
FLAG = Rule("True or False", "", lambda value: {False: False, True: True}.get(value), lambda flag: flag is not None)
_NOT_NEGATIVE = Rule("a finite number of at least 0", "NUMBER", float, lambda x: 0 <= x < math.inf)
_START = Rule("0 or 1", "[0|1]", integer, lambda n: n in (0, 1))
_RANGE = Rule(
    "auto, or LO:HI with LO below HI",
    "LO:HI",
    lambda value: "auto" if isinstance(value, str) and value == "auto" else separated(float, ":")(value),
    lambda ends: ends == "auto" or (len(ends) == 2 and -math.inf < ends[0] < ends[1] < math.inf),
)
_BANDS = Rule("band numbers from 1, such as 4,3,2", "B,B,...", separated(integer, ","), lambda bands: min(bands) >= 1)
_SPACING = Rule(
    "two or three positive sizes within a factor of a million, such as 5,1,1",
    "Z,Y,X",
    separated(float, ","),
    lambda sizes: len(sizes) in (2, 3) and all(0 < size <= LARGEST * min(sizes) < math.inf for size in sizes),
)


def declare(default: Any, rule: Rule, text: str, *, short: str | None = None, shown: str | None = None) -> Any:
    """A dataclass field that is also a command option. `shown` describes a default of None."""
    return field(default=default, metadata={"rule": rule, "help": text, "short": short, "shown": shown})


@dataclass(frozen=True)
class Declared:
    """Base of the dataclasses made of `declare` fields: parses and checks each on construction."""

    def __post_init__(self) -> None:
        for one in fields(self):
            value = getattr(self, one.name)
            if value is not None or one.default is not None:
                object.__setattr__(self, one.name, one.metadata["rule"].apply(one.name, value))

    @classmethod
    def take_from(cls, keywords: dict[str, Any]) -> Self:
        """Build an instance from the keywords that are its own, and remove them from `keywords`."""
        return cls(**{one.name: keywords.pop(one.name) for one in fields(cls) if one.name in keywords})


def reject_unknown(keywords: Mapping[str, Any]) -> None:
    for name in keywords:
        raise SettingError(name, "is not a setting; docs/segment.md lists them")


@dataclass(frozen=True)
class Settings(Declared):
    """How to segment. Values may be given as Python values or as the command line's text."""

    n_segments: int | None = declare(None, COUNT, "Number of superpixels.", short="-k", shown=str(DEFAULT_SEGMENTS))
    size: float | None = declare(
        None, between(1, LARGEST), "Instead of -k: the width of a superpixel in pixels, for folders of mixed sizes."
    )
    compactness: float = declare(
        10, between(SMALLEST, LARGEST), "Weight of position against colour. Higher is more regular.", short="-m"
    )
    color_space: str = declare(
        "lab",
        one_of("lab", "rgb", "hsv", "gray", "bands"),
        "Where colours are compared. 'bands' takes every band as it is, none as alpha.",
    )
    max_iter: int = declare(10, COUNT, "Most iterations.")
    threshold: float = declare(1, _NOT_NEGATIVE, "Stop when the centres move less than this; 0 never stops early.")
    distance: str = declare(
        "euclidean", one_of("euclidean", "additive", "adaptive"), "How colour and position combine; adaptive is SLICO."
    )
    cleanup: str = declare(
        "similar",
        one_of("similar", "largest", "mode", "none"),
        "Fragments join the most similar or the largest neighbour. 'mode' (a 5x5 mode filter) and 'none' do not "
        "promise K connected superpixels.",
    )
    sigma: float | None = declare(
        None, between(0, 1000), "Gaussian smoothing before clustering, in pixels.", shown="light; 0 with --exact"
    )
    exact: bool = declare(False, FLAG, "Run the published algorithm, with no shortcuts.")
    value_range: tuple[float, float] | str = declare("auto", _RANGE, "The values that count as black and white.")
    bands: tuple[int, ...] | None = declare(None, _BANDS, "Bands to cluster on, from 1.", shown="all")
    spacing: tuple[float, ...] | None = declare(
        None, _SPACING, "Voxel size, or Y,X for an image. Only the ratios matter.", shown="the file's, else 1"
    )
    start_label: int = declare(0, _START, "The first id.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size is not None and self.n_segments is not None:
            raise SettingError("size", "and the number of superpixels (-k, n_segments) exclude each other; give one")
        if self.size is None and self.n_segments is None:
            object.__setattr__(self, "n_segments", DEFAULT_SEGMENTS)
