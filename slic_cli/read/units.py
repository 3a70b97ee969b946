"""Units of length as image files spell them."""

import math
from collections.abc import Sequence
from typing import Any

from slic_cli.read.header import Container, Placement, usable_spacing

_METRES = {"pm": 1e-12, "Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "km": 1e3}
_METRES |= {"in": 0.0254, "ft": 0.3048}
_SPELLINGS = {
    "pm": "picometer picometre",
    "Å": "å angstrom",
    "nm": "nanometer nanometre",
    # The second is with a Greek mu, and the third is ImageJ's escape.
    "µm": "um \u03bcm \\u00b5m micron micrometer micrometre",
    "mm": "millimeter millimetre",
    "cm": "centimeter centimetre",
    "m": "meter metre",
    "km": "kilometer kilometre",
    "in": "inch inche",
    "ft": "foot feet",
}
_SYMBOLS = {word: symbol for symbol, words in _SPELLINGS.items() for word in (symbol, *words.split())}
# WGS 84. Other ellipsoids differ by less than a part in a thousand.
_EARTH_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669438


def symbol_of(unit: str | None) -> str | None:
    """The usual symbol of a unit, or the text itself if it is no length that we know. "pixel" is no unit."""
    word = (unit or "").strip().lower().removesuffix("s")
    return None if word in ("", "pixel") else _SYMBOLS.get(word, unit)


def conversion(unit: str | None, to: str | None) -> float:
    """How many of `to` make one `unit`; 1 unless both are known."""
    source, target = _METRES.get(symbol_of(unit) or ""), _METRES.get(symbol_of(to) or "")
    return source / target if source and target else 1.0


def measured(container: Container, sizes: Sequence[float], unit: str | None, **more: Any) -> Placement:
    """The placement of an image whose pixels have these sizes."""
    if (spacing := usable_spacing(sizes)) is None:
        return Placement(container, **more)
    factor = _METRES.get((unit := symbol_of(unit)) or "")
    metres = None if factor is None else tuple(size * factor for size in spacing)
    return Placement(container, spacing, unit, metres, **more)


def metres_in_a_radian(latitude: float) -> tuple[float, float]:
    """Eastwards and northwards, at a latitude in radians."""
    flattening = 1 - _ECCENTRICITY_SQUARED * math.sin(latitude) ** 2
    east = _EARTH_RADIUS * math.cos(latitude) / math.sqrt(flattening)
    return east, _EARTH_RADIUS * (1 - _ECCENTRICITY_SQUARED) / flattening**1.5
