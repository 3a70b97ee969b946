"""`slic`, which takes scikit-image's arguments in scikit-image's units. docs/python.md lists where it differs."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.api import masked_raster
from slic_cli.core import color
from slic_cli.errors import ImageError, SettingError
from slic_cli.raster import Array, Raster
from slic_cli.segmenting.memory import choose_spacing, segment_one
from slic_cli.settings import LARGEST, SMALLEST, Settings

# Without a sigma, larger images get the default's light blur. In smaller ones it would move borders that matter.
_UNBLURRED_PIXELS = 128 * 128


def compactness_ratio(color_span: float, spacing: Sequence[float]) -> float:
    """Our m over scikit-image's, for the same distance.

    It scales anything but Lab from 0 to 1, and `color_span` is what that 1 is in our working colours. It also
    measures S in pixels, but distances in the units of the spacing.
    """
    return float(color_span * math.prod(spacing) ** (1 / len(spacing)))


def slic(
    image: ArrayLike,
    n_segments: int = 100,
    compactness: float = 10.0,
    max_num_iter: int = 10,
    sigma: float | Sequence[float] = 0,
    spacing: Sequence[float] | None = None,
    convert2lab: bool | None = None,
    enforce_connectivity: bool = True,
    min_size_factor: float = 0.5,
    max_size_factor: float = 3,
    slic_zero: bool = False,
    start_label: int = 1,
    mask: ArrayLike | None = None,
    *,
    channel_axis: int | None = -1,
) -> Array:
    """Label exactly `n_segments` superpixels, as a replacement for `skimage.segmentation.slic`.

    The parameters mean what they mean there. The two size factors have no effect: they steer how scikit-image lets
    the count drift, and here it is exact.
    """
    if np.ndim(image) == 2 and channel_axis is not None:
        raise SettingError(
            "channel_axis", f"is {channel_axis}, but the image has two axes: use channel_axis=None for grey"
        )
    settings = Settings(
        n_segments=int(n_segments) if isinstance(n_segments, float) else n_segments,
        compactness=min(max(compactness, SMALLEST), LARGEST) if compactness > 0 else compactness,
        color_space="bands",
        max_iter=max_num_iter,
        distance="adaptive" if slic_zero else "euclidean",
        cleanup="similar" if enforce_connectivity else "none",
        start_label=start_label,
    )
    raster = masked_raster(image, mask, channel_axis, settings)
    axes, bands = len(raster.shape), raster.pixels.shape[-1]
    if convert2lab and channel_axis is not None and bands != 3:
        raise ImageError(f"convert2lab needs an RGB image, and this has {bands} channels")
    is_lab = bands == 3 and (convert2lab is None or bool(convert2lab))
    if spacing is not None:
        settings = replace(settings, spacing=tuple(_for_each_axis("spacing", spacing, axes)))
    lengths = choose_spacing(axes, None, settings)

    low, high = _extremes(raster)
    tone = color.Tone(tuple(range(bands)), (low,) * bands, (high,) * bands, color.lab if is_lab else color.plain)
    ratio = compactness_ratio(1 if is_lab else 100 / math.sqrt(bands), lengths)
    settings = replace(settings, compactness=min(max(settings.compactness * ratio, SMALLEST), LARGEST))
    # scikit-image takes one sigma in the units of the spacing, and several in pixels.
    given: list[Any] = _for_each_axis("sigma", sigma, axes) if np.ndim(sigma) else [sigma] * axes
    units = (1,) * axes if np.ndim(sigma) else lengths
    sigmas = tuple((Settings(sigma=one).sigma or 0) / unit for one, unit in zip(given, units, strict=True))
    if any(sigmas) or math.prod(raster.shape) <= _UNBLURRED_PIXELS:
        settings = replace(settings, sigma=max(sigmas))
    result = segment_one(raster, settings, tone=tone, sigmas=sigmas if any(sigmas) else None)
    return result.labels.astype(np.intp)


def _for_each_axis(name: str, values: ArrayLike, axes: int) -> list[float]:
    """Three values for a flat image are taken as scikit-image takes them: the first is for an axis that it lacks."""
    numbers = np.asarray(values, float)
    if numbers.shape not in ((axes,), (3,)):
        raise SettingError(name, f"must have one value for each of the image's {axes} axes")
    return list(numbers[-axes:].tolist())


def _extremes(raster: Raster) -> tuple[float, float]:
    values = raster.pixels if raster.valid is None else raster.pixels[raster.valid]
    return (float(values.min()), float(values.max())) if values.size else (0, 1)
