"""Lengths, areas and volumes in real units, such as 300m, 1ha or 200um2."""

import re
from typing import NamedTuple

_METRES = {"km": 1e3, "m": 1, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9}
_SPELLINGS = str.maketrans(
    {"\N{MICRO SIGN}": "u", "\N{GREEK SMALL LETTER MU}": "u", "²": "2", "³": "3", "^": "", " ": ""}
)
_QUANTITY = re.compile(rf"([0-9.]+(?:e[-+]?[0-9]+)?)(?:({'|'.join(_METRES)})([23]?)|ha)")


class Quantity(NamedTuple):
    """`amount` is in metres to the `power`: 1 for a length, 2 for an area, 3 for a volume."""

    amount: float
    power: int


def parse_quantity(text: str) -> Quantity:
    if (found := _QUANTITY.fullmatch(text.translate(_SPELLINGS).lower())) is None or not float(found[1]):
        raise ValueError(text)
    number, unit, power = found.groups()
    if unit is None:
        return Quantity(float(number) * 1e4, 2)
    return Quantity(float(number) * _METRES[unit] ** int(power or 1), int(power or 1))


def pixels_or_quantity(value: float | str) -> float | str:
    """A plain number counts pixels. A quantity stays text, in one spelling, until an image's pixel size is known."""
    try:
        return float(value)
    except ValueError:
        parse_quantity(str(value))
        return str(value).translate(_SPELLINGS).lower()
