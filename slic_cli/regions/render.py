"""Viewable 8-bit pictures of an image and its superpixels."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from slic_cli.core.color import Tone, plain
from slic_cli.core.faces import changes, stride_of
from slic_cli.core.grid import plan_grid
from slic_cli.core.ranges import find_ranges, type_range
from slic_cli.raster import Array, Raster, pick_bands

Color = tuple[int, int, int]
_HYPERSPECTRAL = 32
_AS_IT_IS = {count: Tone(tuple(range(count)), (0,) * count, (255,) * count, plain) for count in (1, 3)}


def display_tone(raster: Raster, tone: Tone, with_values: Callable[[], Raster] | None = None) -> Tone:
    """The one or three bands to show, and their black and white: the true colours, else the first clustered on.

    If `raster` is only of the image's kind, `with_values` gives its values. Most images need none.
    """
    if raster.is_inverted:
        upright = display_tone(raster._replace(is_inverted=False), tone)
        return replace(upright, low=upright.high, high=upright.low)
    if raster.is_rgb:
        if raster.pixels.dtype == np.uint8:
            return _AS_IT_IS[3]
        low, high = tone.low[0], tone.high[0]
        if tone.bands != (0, 1, 2) or len(set(zip(tone.low, tone.high, strict=True))) > 1:
            ends = find_ranges([with_values() if with_values else raster], (0, 1, 2), together=True)
            low, high = (float(end[0, 0]) for end in ends)
        black, white = type_range(raster.pixels.dtype)
        # Stretching a pale picture would change its colours.
        if black == 0 <= low and white / 2 <= high <= white:
            low, high = black, white
        return Tone((0, 1, 2), (low,) * 3, (high,) * 3, plain)
    count = len(tone.bands)
    shown = {1: [0], 2: [0, 1, 0]}.get(count, [0, 1, 2])
    if count > _HYPERSPECTRAL:  # neighbouring bands are nearly the same, and the first are mostly noise
        shown = [3 * count // 4, count // 2, count // 4]
    if raster.colors and set(raster.colors) <= set(tone.bands):
        shown = list(map(tone.bands.index, raster.colors))
    bands = tuple(tone.bands[at] for at in shown)
    # A grey photograph is shown as it is. A sensor's bytes may fill little of their range, and would look dim.
    if raster.pixels.dtype == np.uint8 and raster.pixels.shape[-1] == 1 and raster.metres is None:
        return _AS_IT_IS[1]
    return Tone(bands, tuple(tone.low[at] for at in shown), tuple(tone.high[at] for at in shown), plain)


def to_8_bit(values: Array, display: Tone) -> Array:
    """(..., all bands) values as (..., 1 or 3) bytes. The result may be `values` itself."""
    levels, white = display.levels(pick_bands(values, display.bands))
    if white == 255:
        return levels
    levels += 128
    levels >>= 8
    return levels.astype(np.uint8)


def visible(raster: Raster, display: Tone) -> Array:
    """The image as (*shape, 1 or 3) bytes, black where invalid. The result may be the raster's own pixels."""
    picture = to_8_bit(raster.pixels, display)
    if raster.missing is not None:
        picture = picture * ~pick_bands(raster.missing, display.bands)
    return picture if raster.valid is None else picture * raster.valid[..., None]


def shown_means(sums: Mapping[str, Array], display: Tone) -> Array:
    """(n, 1 or 3) bytes from a tally's `sum` and `count`. A band without a value is black."""
    with np.errstate(invalid="ignore"):
        return to_8_bit((sums["sum"] / sums["count"]).T, display)


def as_picture(values: Array) -> Array:
    """Without the axis of bands, if it is grey."""
    return values[..., 0] if values.shape[-1] == 1 else values


def border_mask(labels: Array, axes: range | None = None, *, both_sides: bool = True) -> Array:
    """The pixels with a side neighbour of another label along one of the `axes`; or the first of each such pair."""
    border = np.zeros(labels.size, bool)
    for axis in axes or range(labels.ndim):
        differs, stride = changes(labels, axis).ravel(), stride_of(labels.shape, axis)
        border |= differs
        if both_sides:
            border[stride:] |= differs[:-stride]
    return border.reshape(labels.shape)


def outlines(labels: Array, *, both_sides: bool = True) -> Array:
    """The borders that pictures show. A volume is looked at slice by slice, so those between slices are left out."""
    return border_mask(labels, range(labels.ndim - 2, labels.ndim), both_sides=both_sides)


def cell_width(shape: tuple[int, ...], spacing: tuple[float, ...], area: int, count: int) -> float:
    """How wide `count` superpixels in an `area` of valid pixels look in a slice."""
    return math.sqrt(math.prod(plan_grid(shape, spacing, max(area / max(count, 1), 1)).cell[-2:]))


def draw_lines(picture: Array, lines: Array, color: Color, *, is_opaque: bool) -> Array:
    """An RGB copy of a (*shape, 1 or 3) picture, with `color` on the `lines`."""
    below = picture if picture.shape[-1] == 3 else pick_bands(picture, (0, 0, 0))
    drawn = below.copy()
    # One three-byte item for each pixel, which NumPy assigns much faster than a row of three.
    drawn.reshape(-1).view("V3")[np.flatnonzero(lines)] = np.void(bytes(color))
    return drawn if is_opaque else np.asarray((drawn & below) + ((drawn ^ below) >> 1))  # a mean that fits a byte
