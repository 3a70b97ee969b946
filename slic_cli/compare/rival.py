"""scikit-image's `slic`, given the same pixels and an equivalent compactness."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from skimage import segmentation

from slic_cli.core import color
from slic_cli.core.grid import relative_spacing
from slic_cli.raster import Array, Raster, pick_bands
from slic_cli.regions.metrics import pieces_of
from slic_cli.regions.runs import Regions
from slic_cli.results import Result
from slic_cli.settings import Settings
from slic_cli.skimage_style import compactness_ratio

_MOST_TRIALS = 7
_skimage_slic: Any = segmentation.slic


@dataclass(frozen=True)
class Trial:
    """A label map's connected pieces, and the time that it took."""

    regions: Regions
    seconds: float

    @classmethod
    def of(cls, labels: Array, seconds: float) -> "Trial":
        """`labels` start at 1."""
        return cls(pieces_of(labels, 1), seconds)

    @property
    def count(self) -> int:
        return self.regions.slots - 1


def rival_for(raster: Raster, ours: Result, settings: Settings) -> Callable[[int], Trial]:
    """A function from n_segments to scikit-image's result. Preparing its input is not timed."""
    tone = ours.tone
    values = pick_bands(raster.pixels, tone.bands)
    is_photo = tone.space is color.lab
    color_span = 1.0
    if is_photo:
        values = tone.levels(values)[0]
    else:
        # It stretches its input to 0..1, so our working colours go in, and m shrinks by their range.
        values = tone.colors(values.reshape(-1, values.shape[-1])).T.reshape(*raster.shape, -1).astype(float, order="C")
        color_span = float(np.ptp(values if raster.valid is None else values[raster.valid])) or 100
    spacing = relative_spacing(ours.spacing)
    compactness = settings.compactness / compactness_ratio(color_span, spacing)

    def run(n_segments: int) -> Trial:
        with warnings.catch_warnings(action="ignore"):
            started = time.perf_counter()
            labels = _skimage_slic(
                values,
                n_segments=n_segments,
                compactness=compactness,
                max_num_iter=settings.max_iter,
                sigma=settings.sigma or 0,
                spacing=spacing,
                convert2lab=is_photo,
                enforce_connectivity=settings.cleanup != "none",
                slic_zero=settings.distance == "adaptive",
                start_label=1,
                mask=raster.valid,
                channel_axis=-1,
            )
            seconds = time.perf_counter() - started
        return Trial.of(labels, seconds)

    return run


def match_count(run: Callable[[int], Trial], wanted: int, asked: int, first: Trial) -> Trial:
    """Change n_segments until the count is nearest `wanted`; `asked` gave `first`. Counts move in jumps."""
    trials = {asked: first}
    for _ in range(_MOST_TRIALS):
        low = max((tried for tried, trial in trials.items() if trial.count <= wanted), default=0)
        high = min((tried for tried, trial in trials.items() if trial.count >= wanted), default=0)
        if low and high:
            if high - low <= 0.04 * low:
                break
            asked = (low + high) // 2
        else:
            factor = wanted / max(trials[low or high].count, 1)
            factor = min(max(factor, 1.08), 3) if low else min(factor, 0.92)
            asked = min(max(round((low or high) * factor), 1), first.regions.labels.size)
        if asked in trials:
            break
        trials[asked] = run(asked)
    return min(trials.values(), key=lambda trial: abs(trial.count - wanted))
