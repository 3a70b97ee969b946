"""Units of length as files spell them, and quantities as users type them, such as 300m, 1ha or 200um2."""

import re
from typing import NamedTuple

_PREFIXES = {"atto": "a", "femto": "f", "pico": "p", "nano": "n", "micro": "µ", "milli": "m", "centi": "c", "deci": "d"}
_PREFIXES |= {"": "", "deca": "da", "hecto": "h", "kilo": "k"}
_POWERS = (-18, -15, -12, -9, -6, -3, -2, -1, 0, 1, 2, 3)
# By OME's symbol for each unit.
METRES = {f"{prefix}m": float(f"1e{power}") for prefix, power in zip(_PREFIXES.values(), _POWERS, strict=True)}
METRES |= {"Å": 1e-10, "thou": 2.54e-5, "in": 0.0254, "ft": 0.3048, "yd": 0.9144, "mi": 1609.344}
# The first spelling of each is OME-Zarr's.
SPELLINGS = {f"{prefix}m": f"{word}meter {word}metre" for word, prefix in _PREFIXES.items()}
SPELLINGS |= {"Å": "angstrom å ångström", "in": "inch inche", "ft": "foot feet", "yd": "yard", "mi": "mile"}
SPELLINGS["µm"] += " um \u03bcm \\u00b5m micron"  # the second has a Greek mu, and the third is ImageJ's escape
_SYMBOLS = {word: symbol for symbol, words in SPELLINGS.items() for word in (symbol, *words.split())}
_AS_ASCII = str.maketrans(
    {"\N{MICRO SIGN}": "u", "\N{GREEK SMALL LETTER MU}": "u", "²": "2", "³": "3", "^": "", " ": ""}
)
_QUANTITY = re.compile(r"([0-9.]+(?:e[-+]?[0-9]+)?)(?:([kcmun]?m)([23]?)|ha)")


def symbol_of(unit: str | None) -> str | None:
    """The usual symbol of a unit, or the text itself if it is no length that we know. "pixel" is no unit."""
    word = (unit or "").strip().lower().removesuffix("s")
    return None if word in ("", "pixel") else _SYMBOLS.get(word, unit)


def conversion(unit: str | None, to: str | None) -> float:
    """How many of `to` make one `unit`; 1 unless both are known."""
    source, target = METRES.get(symbol_of(unit) or ""), METRES.get(symbol_of(to) or "")
    return source / target if source and target else 1.0


class Quantity(NamedTuple):
    """`amount` is in metres to the `power`: 1 for a length, 2 for an area, 3 for a volume."""

    amount: float
    power: int


def parse_quantity(text: str) -> Quantity:
    if (found := _QUANTITY.fullmatch(text.translate(_AS_ASCII).lower())) is None or not float(found[1]):
        raise ValueError(text)
    number, unit, power = found.groups()
    if unit is None:
        return Quantity(float(number) * 1e4, 2)
    return Quantity(float(number) * conversion(unit, "m") ** int(power or 1), int(power or 1))


def pixels_or_quantity(value: float | str) -> float | str:
    """A plain number counts pixels. A quantity stays text, in one spelling, until an image's pixel size is known."""
    try:
        return float(value)
    except ValueError:
        parse_quantity(str(value))
        return str(value).translate(_AS_ASCII).lower()
