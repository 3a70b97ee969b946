"""What the names of bands say: which band a user means, which are the true colours, and what to call columns."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from slic_cli.errors import ImageError

# A satellite's band within a longer name, as in T33UUP_20240612_B8A_20m.
_CODE = re.compile(r"(?<![a-z0-9])b\d+a?(?![a-z0-9])", re.IGNORECASE)
_OLDER_LANDSAT = re.compile(r"L[TE]0?[457]", re.IGNORECASE)
_TRUE_COLORS = (("red", "green", "blue"), ("r", "g", "b"), ("b4", "b3", "b2"))


def band_numbers(bands: Sequence[int | str], names: Sequence[str] | None) -> tuple[int, ...]:
    """From 1, for bands that are given by number or by name. A number beyond the last may be a name, as 488 is."""
    names = names or ()
    named = (
        str(band) if isinstance(band, int) and band > len(names) and str(band) in names else band for band in bands
    )
    return tuple(band if isinstance(band, int) else _number_of(band, names) for band in named)


def _number_of(wanted: str, names: Sequence[str]) -> int:
    if not names:
        raise ImageError(f"its bands have no names, so {wanted!r} is none of them: give --bands as numbers from 1")
    for plain in (str, _plain):
        if found := [number for number, name in enumerate(names, 1) if plain(name) == plain(wanted)]:
            break
    if len(found) != 1 or (_short(wanted) != wanted and wanted.casefold() != names[found[0] - 1].casefold()):
        problem = f"{len(found)} bands are" if len(found) > 1 else "no band is"
        raise ImageError(f"{problem} named {wanted!r}: choose among {', '.join(names[:40])}, or give numbers")
    return found[0]


def _short(name: str) -> str:
    return codes[0] if len(codes := _CODE.findall(name)) == 1 else name


def _plain(name: str) -> str:
    """B08 is b8."""
    return re.sub(r"^b0+(?=\d)", "b", _short(name).strip().casefold())


@lru_cache(maxsize=16)
def true_colors(names: tuple[str, ...] | None) -> tuple[int, ...] | None:
    """The red, green and blue bands from 0, if the names tell. Of several dates, the first."""
    plain = [_plain(name) for name in names or ()]
    known = [("b3", "b2", "b1")] if names and _OLDER_LANDSAT.match(names[0]) else _TRUE_COLORS
    return next((tuple(map(plain.index, colors)) for colors in known if set(colors) <= set(plain)), None)


def column_names(names: Sequence[str], taken: Sequence[str]) -> list[str]:
    """Words that any table can hold, and that differ from each other and from those `taken`, even in a database."""
    short = list(map(_short, names))
    words = [re.sub(r"\W+", "_", name).strip("_") for name in (short if len(set(short)) == len(names) else names)]
    while any(counts := [Counter(map(str.casefold, [*words, *taken, ""]))[word.casefold()] - 1 for word in words]):
        words = [
            f"{word}_{at}".lstrip("_") if more else word
            for at, (word, more) in enumerate(zip(words, counts, strict=True), 1)
        ]
    return words
