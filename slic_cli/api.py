"""From arrays and settings to results: what both `segment` and the batch workers call."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.core.color import Tone, choose_tone
from slic_cli.core.faces import INVALID
from slic_cli.core.grid import Grid, plan_grid
from slic_cli.core.slic import Superpixels, can_stack, slic
from slic_cli.errors import ImageError, SettingError
from slic_cli.raster import Array, ChannelAxis, Raster, from_array, pick_bands
from slic_cli.result import Result
from slic_cli.settings import Settings, reject_unknown

# Images go through the core together, which shares the fixed cost of its many NumPy calls. More would spill the cache.
_STACK_VALUES, _STACK_SUPERPIXELS = 3 << 20, 10_000


def segment(
    image: ArrayLike,
    n_segments: int | None = None,
    compactness: float = Settings.compactness,
    *,
    mask: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    **settings: Any,
) -> Result:
    """Divide an image or a volume into SLIC superpixels (Achanta et al., 2012).

    Parameters
    ----------
    image
        Integers, floats or booleans, with any number of bands. It is not changed.
    n_segments
        The number of superpixels, delivered exactly. 300 unless `size` or `seeds` is given.
    compactness
        The weight of position against colour, where black to white is 100.
    mask
        Non-zero where pixels count, in the image's shape without its bands.
    seeds
        (K, axes) starting positions in array order, used as given. They set the number of superpixels.
    channel_axis
        The axis that holds the bands, or None if there is none, so that three axes are a volume. "auto" accepts a
        grey image, or one with up to 4 channels last. Three channels are RGB.
    **settings
        size, color_space, max_iter, threshold, distance, cleanup, sigma, exact, value_range, bands, spacing and
        start_label, as for the command.

    Raises
    ------
    ValueError
        For a bad argument, naming it.
    """
    settings.update(n_segments=n_segments, compactness=compactness)
    chosen = Settings.take_from(settings)
    reject_unknown(settings)
    raster = from_array(image, channel_axis, plain=chosen.color_space == "bands", bands=chosen.bands)
    if mask is not None:
        if (mask := np.asarray(mask)).dtype.kind not in "buif":
            raise SettingError("mask", f"must hold booleans or numbers, not {mask.dtype}")
        raster = raster.within(mask if mask.dtype == bool else np.abs(mask) > 0)
    return segment_one(prepare(raster, chosen), chosen, None if seeds is None else _checked_seeds(seeds, raster.shape))


@dataclass(frozen=True)
class Prepared:
    """An image that has been checked against the settings."""

    raster: Raster
    tone: Tone
    spacing: tuple[float, ...]


def prepare(raster: Raster, settings: Settings) -> Prepared:
    axes = len(raster.shape)
    spacing = settings.spacing or raster.spacing or (1.0,) * axes
    if len(spacing) != axes:
        raise ImageError(f"spacing (--spacing) has {len(spacing)} values, but the image has {axes} axes")
    return Prepared(raster, choose_tone(raster, settings), spacing)


def segment_one(image: Prepared, settings: Settings, seeds: Array | None = None) -> Result:
    raster = image.raster
    if raster.valid is None:
        return _result(image, _run([image], settings, seeds)[0], settings)
    if not raster.valid.any():
        nothing = Superpixels(np.full(raster.shape, INVALID, np.int32), np.zeros((0, len(raster.shape))), [])
        return _result(image, nothing, settings)
    box = _bounding_box(raster.valid)
    corner = [part.start for part in box]
    inner = replace(raster, pixels=raster.pixels[box], valid=None).within(np.ascontiguousarray(raster.valid[box]))
    found = _run([replace(image, raster=inner)], settings, None if seeds is None else seeds - corner)[0]
    if inner.shape == raster.shape:
        return _result(image, found, settings)
    labels = np.full(raster.shape, INVALID, np.int32)
    labels[box] = found.labels
    return _result(image, Superpixels(labels, found.centers + corner, found.movement), settings)


def stack_size(image: Prepared, settings: Settings) -> int:
    """How many images like this one go through the core together."""
    raster = image.raster
    if not can_stack(raster, settings):
        return 1
    area = math.prod(raster.shape)
    values = area * max(3, raster.pixels.shape[-1])  # a grey pixel needs nearly as much working memory
    return max(1, min(_STACK_VALUES // values, _STACK_SUPERPIXELS // _grid(image, area, settings, None).count))


def segment_many(images: Sequence[Prepared], settings: Settings) -> list[Result]:
    """The same results as `segment_one` gives, but several times sooner for small images."""
    results: dict[int, Result] = {}
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for index, image in enumerate(images):
        if stack_size(image, settings) > 1:
            alike[image.raster.shape, image.raster.pixels.dtype, image.tone, image.spacing].append(index)
        else:
            results[index] = segment_one(image, settings)
    for indices in alike.values():
        step = stack_size(images[indices[0]], settings)
        for start in range(0, len(indices), step):
            stack = indices[start : start + step]
            for index, found in zip(stack, _run([images[index] for index in stack], settings, None), strict=True):
                results[index] = _result(images[index], found, settings)
    return [results[index] for index in range(len(images))]


def _run(stack: list[Prepared], settings: Settings, seeds: Array | None) -> list[Superpixels]:
    raster, tone = stack[0].raster, stack[0].tone
    bands = [pick_bands(image.raster.pixels, tone.bands) for image in stack]
    pixels = bands[0][None] if len(stack) == 1 else np.stack(bands)
    area = raster.pixels[..., 0].size if raster.valid is None else int(np.count_nonzero(raster.valid))
    grid = _grid(stack[0], area, settings, seeds)
    return slic(pixels, None if raster.valid is None else raster.valid[None], tone, grid, settings, seeds)


def _grid(image: Prepared, area: int, settings: Settings, seeds: Array | None) -> Grid:
    count = len(seeds) if seeds is not None else settings.n_segments and min(settings.n_segments, area)
    return plan_grid(image.raster.shape, area, image.spacing, count, settings.size or 1)


def _result(image: Prepared, found: Superpixels, settings: Settings) -> Result:
    if settings.start_label:
        np.add(found.labels, settings.start_label, out=found.labels)
    count = len(found.centers)
    return Result(found.labels, count, image.raster, image.tone, settings, image.spacing, found.centers, found.movement)


def _bounding_box(valid: Array) -> tuple[slice, ...]:
    used = (np.flatnonzero(valid.any(axis=tuple(set(range(valid.ndim)) - {axis}))) for axis in range(valid.ndim))
    return tuple(slice(int(at[0]), int(at[-1]) + 1) for at in used)


def _checked_seeds(seeds: ArrayLike, shape: tuple[int, ...]) -> Array:
    try:
        positions = np.array(seeds, np.float64)
    except (TypeError, ValueError) as error:
        raise SettingError("seeds", f"must be an array of positions: {error}") from None
    if positions.ndim != 2 or positions.shape[1] != len(shape) or not len(positions):
        raise SettingError("seeds", f"must have the shape (K, {len(shape)}), not {positions.shape}")
    if not ((positions >= -0.5) & (positions <= shape)).all():
        raise SettingError("seeds", f"must lie inside the image, as positions in array order within {shape}")
    return positions
