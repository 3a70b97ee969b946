"""From a file's values to working colours, in which black to white is a distance of 100.

Values first become integer levels from 0 to some `white`. Integers smooth cheaply and exactly, and index the sRGB
table. A colour space is a function from (..., bands, n) levels and their white to (..., features, n) float32.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.lib.introspect import opt_func_info

from slic_cli.core.arrays import Colors, Floats, Levels, Pixels
from slic_cli.core.kernels.select import gather

# A whole multiple of 255, so that 8-bit data gives the same colours in whatever type it is stored.
DEEP_WHITE = 255 * 256
_CHUNK_VALUES = 1 << 17

_D65 = np.array([[0.95047], [1.0], [1.08883]])
_SRGB_TO_XYZ = np.array([[0.412453, 0.35758, 0.180423], [0.212671, 0.71516, 0.072169], [0.019334, 0.119193, 0.950227]])
_TO_RELATIVE_XYZ = (_SRGB_TO_XYZ / _D65).astype(np.float32)
_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], np.float32)
_TOE, _BRIGHTEST = np.float32(0.008856), np.float32(2)
# With AVX-512, np.cbrt is three times as quick as a logarithm and an exponential. Without, it is six times slower.
_HAS_QUICK_CUBE_ROOT = any(
    not kernel["current"].startswith("baseline")
    for kernel in opt_func_info("^cbrt$", "float32").get("cbrt", {}).values()
)
_LUMA = _TO_RELATIVE_XYZ[1:2]


def _fraction(levels: Levels, white: int) -> Colors:
    return np.asarray(np.divide(levels, white, dtype=np.float32))


@cache
def _linear_light(white: int) -> Floats:
    coded = np.arange(white + 1) / white
    return np.where(coded > 0.04045, ((coded + 0.055) / 1.055) ** 2.4, coded / 12.92).astype(np.float32)


def _lab_curve(light: Floats) -> Floats:
    """CIE's cube root, which is a straight line near black. That line is a tangent, so `minimum` joins the two."""
    root = light.clip(_TOE, _BRIGHTEST)
    if _HAS_QUICK_CUBE_ROOT:
        np.cbrt(root, out=root)
    else:
        np.exp(np.log(root, out=root) / 3, out=root)
    light *= 7.787
    light += 16 / 116
    return np.asarray(np.minimum(root, light, out=root))


@cache
def _lightness_table(white: int) -> Floats:
    return np.asarray(116 * _lab_curve(_linear_light(white).copy()) - 16)


def lab(levels: Levels, white: int) -> Colors:
    colors: Colors = _TO_LAB @ _lab_curve(_TO_RELATIVE_XYZ @ gather(_linear_light(white), levels))
    colors[..., 0, :] -= 16
    return colors


def lightness(levels: Levels, white: int) -> Colors:
    """Lab of a grey image, without the two axes that are zero."""
    return gather(_lightness_table(white), levels)


def plain(levels: Levels, white: int) -> Colors:
    colors = _fraction(levels, white)
    colors *= 100 / math.sqrt(levels.shape[-2])
    return colors


def gray(levels: Levels, white: int) -> Colors:
    return np.asarray((100 * _LUMA) @ _fraction(levels, white))


def hsv(levels: Levels, white: int) -> Colors:
    """The HSV cone: hue is an angle, so it wraps round, and counts for less as colours near black or grey."""
    red, green, blue = np.moveaxis(_fraction(levels, white), -2, 0)
    value = np.maximum(np.maximum(red, green), blue)
    chroma = value - np.minimum(np.minimum(red, green), blue)
    sextant = np.where(
        value == red, green - blue, np.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    )
    hue = sextant * np.float32(np.pi / 3) / np.maximum(chroma, np.float32(1e-9))
    chroma *= 50
    return np.stack([100 * value, chroma * np.cos(hue), chroma * np.sin(hue)], axis=-2)


Space = Callable[[Levels, int], Colors]
SPACES: dict[str, Space] = {"lab": lab, "rgb": plain, "hsv": hsv, "gray": gray, "bands": plain}


@dataclass(frozen=True)
class Tone:
    """How one image's values become colours: the bands that count, black and white for each, and the space."""

    bands: tuple[int, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]
    space: Space
    # Whether the values are deep levels already, as in a stack of images that each had a range of their own.
    is_levelled: bool = False

    @property
    def features(self) -> int:
        """How many working colours a pixel has."""
        return 1 if self.space is gray else len(self.bands)

    def keeps(self, dtype: np.dtype[np.generic]) -> bool:
        """Whether values of this type are 8-bit levels already."""
        return dtype.char == "B" and self._is_0_to_255

    @cached_property
    def _is_0_to_255(self) -> bool:
        return set(self.low) == {0} and set(self.high) == {255}

    def levels(self, values: Pixels, band_axis: int = -1) -> tuple[Levels, int]:
        """Levels for values of the tone's bands, and the level of white. NaN becomes black."""
        if self.keeps(values.dtype):
            return values, 255
        if self.is_levelled:
            return values, DEEP_WHITE
        precision = np.float32 if values.dtype.itemsize <= 2 else np.float64
        low, gain = (numbers.astype(precision) for numbers in self._scaling)
        rows: Pixels
        if band_axis == -1:  # whole rows at a time, since broadcasting along a short axis is slow
            rows = values.reshape(-1, math.prod(values.shape[-2:]) if values.ndim > 2 else len(low))
            if values.ndim > 2:
                low, gain = np.tile(low, values.shape[-2]), np.tile(gain, values.shape[-2])
        else:
            rows = values.reshape(-1, len(low), math.prod(values.shape[band_axis + 1 :])).T
            low, gain = low[:, None], gain[:, None]
        levels = np.empty_like(rows, np.uint16)
        chunk = max(1, _CHUNK_VALUES * len(rows) // max(rows.size, 1))
        with np.errstate(invalid="ignore", over="ignore"):
            for start in range(0, len(rows), chunk):
                scaled = rows[start : start + chunk] - low
                scaled *= gain
                scaled += 0.5
                if values.dtype.kind == "f":
                    scaled[np.isnan(scaled)] = 0
                levels[start : start + chunk] = scaled.clip(0, DEEP_WHITE, out=scaled)
        return (levels if band_axis == -1 else levels.T).reshape(values.shape), DEEP_WHITE

    @cached_property
    def _scaling(self) -> tuple[Floats, Floats]:
        low, high = np.array(self.low), np.array(self.high)
        return low, np.divide(DEEP_WHITE, high - low, out=np.zeros(len(low)), where=high != low)

    def colors(self, values: Pixels) -> Colors:
        """Working colours (features, n) for (n, bands) values of the tone's bands."""
        return self.space(*self.levels(np.ascontiguousarray(values.T), band_axis=0))
