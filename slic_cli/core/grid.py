"""The size of a superpixel, and what that makes of the distance between two pixels."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from slic_cli.core.arrays import Floats
from slic_cli.core.tuning import Tuning


@dataclass(frozen=True)
class Grid:
    """The regular grid that superpixels would form on a flat image.

    interval  the paper's S, in pixels of the finest axis
    spacing   the size of a pixel along each axis, in the same unit
    cell      a superpixel's width in pixels along each axis
    """

    interval: float
    spacing: tuple[float, ...]
    cell: tuple[float, ...]

    def finer(self, times: float) -> "Grid":
        """The grid of `times` as many superpixels."""
        if times == 1:
            return self
        factor = times ** (1 / len(self.cell))
        return Grid(self.interval / factor, self.spacing, tuple(max(1, width / factor) for width in self.cell))


@dataclass(frozen=True)
class Metric:
    """The weight of each feature's squared difference: `bands` colours, then (m / S)² for each axis."""

    weights: Floats
    bands: int

    @cached_property
    def color(self) -> Floats:
        return np.concatenate([self.weights[: self.bands], np.zeros_like(self.weights[self.bands :])])

    @cached_property
    def position(self) -> Floats:
        return np.asarray(self.weights - self.color)

    @cached_property
    def scale(self) -> Floats:
        """(features, 1): multiplied by this, features lie at their true distances from each other."""
        return np.sqrt(self.weights)[:, None]


def relative_spacing(spacing: tuple[float, ...]) -> tuple[float, ...]:
    """In units of the finest axis. Rounding makes 0.005,0.001 the very same as 5,1."""
    return tuple(float(f"{length / min(spacing):.6g}") for length in spacing)


@lru_cache(maxsize=32)
def plan_grid(shape: tuple[int, ...], spacing: tuple[float, ...], pixels_each: float) -> Grid:
    spacing = relative_spacing(spacing)
    volume = pixels_each * math.prod(spacing)
    interval = math.sqrt(volume) if len(shape) == 2 else math.cbrt(volume)
    return Grid(interval, spacing, cell_widths(shape, spacing, pixels_each))


def cell_widths(shape: tuple[int, ...], spacing: tuple[float, ...], pixels_each: float) -> tuple[float, ...]:
    """As near a cube as the image allows: an axis too short or too coarse for that is fixed, and the rest share."""
    widths, free = [1.0] * len(shape), set(range(len(shape)))
    while free:
        volume = pixels_each * math.prod(
            spacing[axis] if axis in free else 1 / widths[axis] for axis in range(len(shape))
        )
        wanted = {axis: volume ** (1 / len(free)) / spacing[axis] for axis in free}
        for axis in free:
            widths[axis] = min(max(wanted[axis], 1), shape[axis])
        too_short = {axis for axis in free if wanted[axis] > shape[axis]}
        too_coarse = {axis for axis in free if wanted[axis] < 1}
        free -= too_short or too_coarse or free
    return tuple(widths)


@lru_cache(maxsize=32)
def make_metric(
    bands: int, is_lab: bool, grid: Grid, steps: tuple[int, ...], compactness: float, tuning: Tuning
) -> Metric:
    """SLIC's distance on a copy that keeps every `steps`-th pixel."""
    gains = (1, *tuning.chroma_gains) if is_lab else (1,) * bands
    colors = [tuning.color_gain * gain for gain in gains]
    axes = [compactness / grid.interval * length * step for length, step in zip(grid.spacing, steps, strict=True)]
    return Metric(np.square(colors + axes).astype(np.float32), bands)
