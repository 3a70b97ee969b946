"""The size of a superpixel, and what that makes of the distance between two pixels."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from slic_cli.core.distance import Metric
from slic_cli.raster import Array
from slic_cli.settings import Settings

# Object borders show more reliably in a* and b* than in lightness, which shading and texture also change.
_CHROMA_WEIGHT = 1.75
# Reducing an image smooths away some of its contrast, so colour counts for more there. By the step of the reduction;
# a step above 4 is only taken where it leaves superpixels wide.
_COLOR_GAIN, _COLOR_GAIN_BEYOND = {1: 1.0, 2: 1.4, 4: 2.0}, 1.5


@dataclass(frozen=True)
class Grid:
    """K; the step S and the spacing, in units of the finest axis; and a superpixel's width in pixels on each axis."""

    count: int
    step: float
    spacing: tuple[float, ...]
    cell: tuple[float, ...]


@lru_cache(maxsize=8)
def plan_grid(shape: tuple[int, ...], area: int, spacing: tuple[float, ...], count: int | None, size: float) -> Grid:
    """The grid of `count` superpixels on `area` valid pixels or, without a count, of superpixels `size` wide."""
    # Rounding makes 0.005,0.001 the very same as 5,1.
    spacing = tuple(float(f"{length / min(spacing):.6g}") for length in spacing)
    volume = area * math.prod(spacing)
    count = count or min(area, max(1, round(volume / size ** len(shape))))
    step = math.sqrt(volume / count) if len(shape) == 2 else math.cbrt(volume / count)
    return Grid(count, step, spacing, _cell_widths(shape, spacing, area / count))


def _cell_widths(shape: tuple[int, ...], spacing: tuple[float, ...], pixels_each: float) -> tuple[float, ...]:
    """As near a cube as the image allows: an axis too short or too coarse for that is fixed, and the rest share."""
    widths, free = [1.0] * len(shape), set(range(len(shape)))
    while free:
        volume = pixels_each * math.prod(
            spacing[axis] if axis in free else 1 / widths[axis] for axis in range(len(shape))
        )
        wanted = {axis: volume ** (1 / len(free)) / spacing[axis] for axis in free}
        for axis in free:
            widths[axis] = min(max(wanted[axis], 1), shape[axis])
        free -= (
            {axis for axis in free if wanted[axis] > shape[axis]} or {axis for axis in free if wanted[axis] < 1} or free
        )
    return tuple(widths)


def reduced_metric(bands: int, is_lab: bool, grid: Grid, steps: tuple[int, ...], settings: Settings) -> Metric:
    """Weights for `bands` colours and for positions on a copy reduced by `steps`."""
    colors = [1.0] * bands
    if is_lab and not settings.exact:
        colors[1:] = _CHROMA_WEIGHT, _CHROMA_WEIGHT
    colors = [weight * _COLOR_GAIN.get(max(steps), _COLOR_GAIN_BEYOND) for weight in colors]
    axes = [settings.compactness / grid.step * length * step for length, step in zip(grid.spacing, steps, strict=True)]
    weights: Array = np.square(colors + axes).astype(np.float32)
    return Metric(weights, bands)
