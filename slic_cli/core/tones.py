"""Choose how an image's values become colours: its bands, their black and white, and the space."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from slic_cli.core.color import SPACES, Space, Tone, lightness, plain
from slic_cli.core.ranges import find_ranges, informative_bands
from slic_cli.errors import ImageError
from slic_cli.raster import Raster
from slic_cli.settings import Settings

_CHUNK_VALUES = 1 << 17


def choose_tone(raster: Raster, settings: Settings) -> Tone:
    return choose_tones([raster], settings)[0]


def choose_tones(rasters: Sequence[Raster], settings: Settings) -> list[Tone]:
    """Each raster's own tone. The value ranges of unmasked rasters that are alike are found together."""
    tones: dict[int, Tone] = {}
    alike: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for index, raster in enumerate(rasters):
        pixels = raster.pixels
        asked, bands, space, is_rgb = _bands_and_space(raster, settings)
        # A photograph's values say how bright it is meant to look. A sensor's are in units of its own.
        is_picture = is_rgb or (pixels.shape[-1] == 1 and raster.metres is None)
        if isinstance(settings.value_range, tuple):
            blacks, whites = zip(*_given_ranges(settings.value_range, asked, bands, pixels.shape[-1]), strict=True)
            tones[index] = Tone(bands, blacks, whites, space)
        elif is_picture and pixels.dtype.char == "B":
            tones[index] = _eight_bit_tone(bands, space)
        else:
            own_mask = None if raster.valid is None else index
            alike[bands, space, is_rgb, is_picture, pixels.shape, pixels.dtype, own_mask].append(index)
    for (bands, space, is_rgb, is_picture, shape, *_), indices in alike.items():
        at_once = max(1, _CHUNK_VALUES // math.prod(shape))
        for chunk in (indices[start : start + at_once] for start in range(0, len(indices), at_once)):
            lows, highs = find_ranges(
                [rasters[index] for index in chunk], bands, together=is_rgb, is_picture=is_picture
            )
            for index, low, high in zip(chunk, lows.tolist(), highs.tolist(), strict=True):
                tones[index] = Tone(bands, tuple(low), tuple(high), space)
    return [tones[index] for index in range(len(rasters))]


@cache
def _eight_bit_tone(bands: tuple[int, ...], space: Space) -> Tone:
    return Tone(bands, (0.0,) * len(bands), (255.0,) * len(bands), space)


def _bands_and_space(raster: Raster, settings: Settings) -> tuple[tuple[int, ...], tuple[int, ...], Space, bool]:
    """The bands that were asked for, those of them that say something, their space, and whether they are RGB."""
    count = raster.pixels.shape[-1]
    bands = asked = tuple(range(count)) if settings.bands is None else tuple(band - 1 for band in settings.bands)
    if max(asked) >= count:
        raise ImageError(f"bands (--bands) asks for band {max(asked) + 1}, but the image has {count}")
    if raster.empty_bands:
        bands = tuple(band for band in asked if band not in raster.empty_bands) or asked
    if not (in_color := _is_in_color(raster.is_rgb, bands, settings)):
        bands = informative_bands(raster, bands)
    return asked, bands, space_of(raster.is_rgb, bands, settings), in_color


def _is_in_color(is_rgb: bool, bands: tuple[int, ...], settings: Settings) -> bool:
    return is_rgb and bands == (0, 1, 2) and settings.color_space != "bands"


def space_of(is_rgb: bool, bands: tuple[int, ...], settings: Settings) -> Space:
    """Where those bands of an image are compared."""
    if _is_in_color(is_rgb, bands, settings):
        return SPACES[settings.color_space]
    return lightness if len(bands) == 1 and settings.color_space == "lab" else plain


def _given_ranges(
    given: tuple[Any, ...], asked: tuple[int, ...], used: tuple[int, ...], count: int
) -> list[tuple[float, float]]:
    """One range serves all bands. Several are for the bands that were `asked` for, or else for all `count` of them."""
    ranges = given if isinstance(given[0], tuple) else (given,) * len(asked)
    if len(ranges) not in (len(asked), count):
        raise ImageError(
            f"value_range (--value-range) has {len(ranges)} ranges, but {len(asked)} bands are clustered on: "
            "give one range, or one for each band"
        )
    of_band = dict(zip(asked if len(ranges) == len(asked) else range(count), ranges, strict=True))
    return [of_band[band] for band in used]
