"""Every algorithm setting, declared once.

Command options, Python keywords and the manifest derive from `Settings`. This module does not import NumPy,
which keeps `slic --help` quick.
"""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from slic_cli.errors import ImageError, SettingError
from slic_cli.units import parse_quantity, pixels_or_quantity

DEFAULT_SEGMENTS = 300
# Squared distances are float32; beyond these bounds one of their two terms would overflow or vanish.
SMALLEST, LARGEST = 1e-6, 1e6
_SCIKIT_IMAGE_KEYWORDS = {
    "max_num_iter": "max_iter",
    "convert2lab": 'color_space="lab" or "rgb"',
    "enforce_connectivity": 'cleanup="similar" or "none"',
    "slic_zero": 'distance="adaptive"',
    "min_size_factor": "min_area",
    "max_size_factor": "a higher compactness",
    "multichannel": "channel_axis",
}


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
_START = Rule("0 or 1", "[0|1]", integer, lambda n: n in (0, 1))
_THRESHOLD = Rule(
    "auto, or a finite number of at least 0",
    "NUMBER",
    lambda value: None if value == "auto" else float(value),
    lambda number: number is None or 0 <= number < math.inf,
)
_SIZE = Rule(
    f"a width from 1 to {LARGEST:g} pixels, or a length such as 300m or 50um",
    "WIDTH",
    pixels_or_quantity,
    lambda size: parse_quantity(size).power == 1 if isinstance(size, str) else 1 <= size <= LARGEST,
)
_AREA = Rule(
    "a number of pixels of at least 1, or an area or volume such as 1ha, 200um2 or 5mm3",
    "AREA",
    pixels_or_quantity,
    lambda area: parse_quantity(area).power > 1 if isinstance(area, str) else 1 <= area < math.inf,
)


def _ranges(value: Any) -> Any:
    """The word auto, one (low, high) pair, or several pairs."""
    if isinstance(value, str) and value == "auto":
        return value
    parts: list[Any] = value.split(",") if isinstance(value, str) else list(value)
    if not any(hasattr(part, "__len__") for part in parts):
        parts = [parts]
    pairs = tuple(map(separated(float, ":"), parts))
    if not all(-math.inf < low < high < math.inf for low, high in pairs):
        raise ValueError
    return pairs[0] if len(pairs) == 1 else pairs


_RANGE = Rule("auto, LO:HI with LO below HI, or one for each band, as in 0:255,0:4000", "LO:HI,...", _ranges, bool)


def _band(value: Any) -> int | str:
    is_name = isinstance(value, str) and not value.strip().lstrip("+-").isdecimal()
    return value.strip() if is_name else integer(value)


_BANDS = Rule(
    "band numbers from 1 or names, such as 4,3,2 or DAPI,CD8",
    "B,B,...",
    separated(_band, ","),
    lambda bands: bool(bands) and all(band >= 1 if isinstance(band, int) else band for band in bands),
)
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
        if name in _SCIKIT_IMAGE_KEYWORDS:
            raise SettingError(
                name,
                f"is scikit-image's keyword: use {_SCIKIT_IMAGE_KEYWORDS[name]} here, "
                "or call slic_cli.slic, which takes scikit-image's keywords and units",
            )
        raise SettingError(name, "is not a setting; docs/segment.md lists them")


@dataclass(frozen=True)
class Settings(Declared):
    """How to segment. Values may be given as Python values or as the command line's text."""

    n_segments: int | None = declare(None, COUNT, "Number of superpixels.", short="-k", shown=str(DEFAULT_SEGMENTS))
    size: float | str | None = declare(
        None, _SIZE, "Instead of -k: the width of a superpixel, in pixels or in real units such as 300m or 50um."
    )
    compactness: float = declare(
        10, between(SMALLEST, LARGEST), "Weight of position against colour. Higher is more regular.", short="-m"
    )
    follow_detail: bool = declare(
        False, FLAG, "Small superpixels where the image is busy, and large ones where it is flat."
    )
    min_area: float | str | None = declare(
        None, _AREA, "No superpixel is smaller, in pixels or in real units such as 1ha or 200um2."
    )
    foreground: bool = declare(False, FLAG, "Leave out the background: glass, a dark field, air or a plain backdrop.")
    color_space: str = declare(
        "lab",
        one_of("lab", "rgb", "hsv", "gray", "bands"),
        "Where colours are compared. 'bands' takes every band as it is, none as alpha.",
    )
    max_iter: int = declare(10, COUNT, "Most iterations.")
    threshold: float | None = declare(
        None, _THRESHOLD, "Stop when the centres move less than this; 0 never stops early.", shown="auto"
    )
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
    value_range: tuple[float, float] | tuple[tuple[float, float], ...] | str = declare(
        "auto", _RANGE, "The values that count as black and white, in all bands or in each."
    )
    # A scene turns names into numbers.
    bands: tuple[Any, ...] | None = declare(None, _BANDS, "Bands to cluster on, from 1 or by name.", shown="all")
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
        if self.follow_detail and (self.exact or self.cleanup != "similar"):
            raise SettingError(
                "follow_detail", "works by merging similar pieces, so it excludes --exact and any other --cleanup"
            )
        if self.min_area is not None and self.cleanup in ("mode", "none"):
            raise SettingError("min_area", "needs a clean-up that merges: --cleanup similar or largest")
        if (
            isinstance(self.size, float)
            and isinstance(self.min_area, float)
            and self.min_area > max(1, self.size**3 / 2)
        ):
            raise SettingError("min_area", "is more than half of a superpixel of that --size: lower it")

    def in_pixels(self, metres: tuple[float, ...] | None) -> Self:
        """These settings for an image whose pixels measure `metres` along each axis, with no real units left."""
        real = {name: text for name in ("size", "min_area") if isinstance(text := getattr(self, name), str)}
        converted: dict[str, Any] = {}
        for name, text in real.items():
            option, (amount, power) = f"--{name.replace('_', '-')} {text}", parse_quantity(text)
            if metres is None:
                raise ImageError(
                    f"it has no pixel size, or none along one axis, which {option} needs: give that in pixels"
                )
            if name == "min_area" and power != len(metres):
                raise ImageError(
                    f"it has {len(metres)} axes, which {option} does not fit: use a unit such as mm{len(metres)}"
                )
            # Rounding keeps 900m2 on pixels of 30 m at exactly one pixel.
            pixels = float(f"{amount / (min(metres) if name == 'size' else math.prod(metres)):.9g}")
            if name == "size" and not 1 <= pixels <= LARGEST:
                raise ImageError(
                    f"{option} is {pixels:.3g} of its pixels, which measure {min(metres):g} m: choose another"
                )
            converted[name] = max(pixels, 1)
        try:
            return replace(self, **converted) if converted else self
        except SettingError as error:
            raise ImageError(str(error)) from None
