"""Whole images in memory, alone or several at a time: what `segment`, `segment_batch` and the workers all call."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from slic_cli.box import Box
from slic_cli.core.arrays import INVALID, Mask, Pixels, Positions
from slic_cli.core.color import Tone
from slic_cli.core.islands import Shares, share_pixels
from slic_cli.core.slic import Plan, Superpixels, make_plan, slic
from slic_cli.core.stack import Group, Stack, groups_of, stacked
from slic_cli.core.tones import choose_tone, choose_tones
from slic_cli.errors import ImageError
from slic_cli.raster import Raster, pick_bands
from slic_cli.results import Result
from slic_cli.settings import Settings

# Images go through the core together, which shares the fixed cost of its many NumPy calls. More would spill the cache.
_STACK_VALUES, _STACK_SUPERPIXELS = 6 << 20, 12_000
# A masked image of up to this many pixels is stacked with others, and a larger one is cropped to its mask.
_STACKED_MASK_PIXELS = 256 * 256
# No image of a stack is padded to more than this many times its area.
_MOST_PADDING = 1.45


class _Planned(NamedTuple):
    """An image, the `box` of it that the core sees, and how. The plan is None if there is nothing to label."""

    raster: Raster
    tone: Tone
    spacing: tuple[float, ...]
    box: Box | None
    shares: Shares
    plan: Plan | None


def choose_spacing(axes: int, own: tuple[float, ...] | None, settings: Settings) -> tuple[float, ...]:
    spacing = settings.spacing or own or (1.0,) * axes
    if len(spacing) != axes:
        raise ImageError(f"spacing (--spacing) has {len(spacing)} values, but the image has {axes} axes")
    return spacing


def segment_one(
    raster: Raster,
    settings: Settings,
    seeds: Positions | None = None,
    *,
    tone: Tone | None = None,
    sigmas: tuple[float, ...] | None = None,
) -> Result:
    """`tone` and `sigmas`, in pixels along each axis, replace those that the settings would give."""
    image = _plan(raster, tone or choose_tone(raster, settings), settings, seeds)
    if sigmas and image.plan:
        image = image._replace(plan=replace(image.plan, sigmas=sigmas))
    return _run([image], settings)[0]


def segment_many(rasters: Sequence[Raster], settings: Settings) -> list[Result]:
    """The same results as `segment_one` gives, but several times sooner for small images."""
    images: list[_Planned] = []
    alike: dict[Hashable, dict[tuple[int, ...], list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, (raster, tone) in enumerate(zip(rasters, choose_tones(rasters, settings), strict=True)):
        # Making a plan again would take much of a thumbnail's time.
        if images and _are_twins(raster, tone, images[-1]):
            images.append(_Planned(raster, tone, *images[-1][2:]))
        else:
            images.append(_plan(raster, tone, settings, None))
            company = alike[_kind_of(images[-1])][raster.shape]
        company.append(index)
    results: dict[int, Result] = {}
    for by_shape in alike.values():
        for stack in _stacks(by_shape, rasters, settings):
            results.update(zip(stack, _run([images[index] for index in stack], settings), strict=True))
    return [results[index] for index in range(len(rasters))]


def _are_twins(raster: Raster, tone: Tone, other: _Planned) -> bool:
    """Whether two images differ in nothing but their values."""
    theirs = other.raster
    return (
        raster.valid is theirs.valid
        and raster.pixels.shape == theirs.pixels.shape
        and raster.pixels.dtype == theirs.pixels.dtype
        and raster.metres == theirs.metres
        and raster.spacing == theirs.spacing
        and (tone is other.tone or _kind_of_colors(raster, tone) == _kind_of_colors(theirs, other.tone))
    )


def _kind_of(image: _Planned) -> Hashable:
    """What images must have in common to share a stack."""
    raster, tone, _, _, shares, plan = image
    if plan is None:
        return raster.shape
    return _kind_of_colors(raster, tone), plan.grid, plan.steps, shares.main is None, shares.count > shares.main_count


def _kind_of_colors(raster: Raster, tone: Tone) -> Hashable:
    return len(tone.bands), tone.space, tone.keeps(raster.pixels.dtype)


def _stacks(
    by_shape: dict[tuple[int, ...], list[int]], rasters: Sequence[Raster], settings: Settings
) -> Iterator[list[int]]:
    """The images' numbers, in stacks of similar shapes."""
    stack: list[int] = []
    shapes: list[tuple[int, ...]] = []
    for shape, indices in sorted(by_shape.items()):
        size, shapes = stack_size(rasters[indices[0]], settings), [*shapes, shape]
        is_wasteful = math.prod(map(max, shape, *shapes)) > _MOST_PADDING * min(map(math.prod, shapes))
        for index in indices:
            if len(stack) >= size or is_wasteful:
                yield stack
                stack, shapes, is_wasteful = [], [shape], False
            stack.append(index)
    yield stack


def stack_size(raster: Raster, settings: Settings) -> int:
    """How many images like this one go through the core together."""
    area = math.prod(raster.shape)
    if settings.exact or settings.min_area or isinstance(settings.size, str):
        return 1
    if raster.valid is not None and (area > _STACKED_MASK_PIXELS or settings.cleanup in ("mode", "none")):
        return 1
    count = min(settings.n_segments or area / (settings.size or 1) ** len(raster.shape), area)
    values = area * max(3, raster.pixels.shape[-1])  # a grey pixel needs nearly as much working memory
    return max(1, min(_STACK_VALUES // values, int(_STACK_SUPERPIXELS / count)))


def _plan(raster: Raster, tone: Tone, settings: Settings, seeds: Positions | None) -> _Planned:
    shape, valid, box = raster.shape, raster.valid, None
    spacing, settings = choose_spacing(len(shape), raster.spacing, settings), settings.in_pixels(raster.metres)
    if valid is None and seeds is None:
        return _Planned(raster, tone, spacing, None, *_plan_unmasked(shape, spacing, settings))
    if valid is not None and valid.size > _STACKED_MASK_PIXELS and valid.any():
        box = _bounding_box(valid)
        valid = np.ascontiguousarray(valid[box])
        shape, valid = valid.shape, None if valid.all() else valid
        if seeds is not None:
            seeds = (seeds - np.array(box.corner)[:, None]).clip(-0.5, np.array(shape)[:, None])
    return _Planned(raster, tone, spacing, box, *_plan_any(shape, valid, spacing, settings, seeds))


@lru_cache(maxsize=16)
def _plan_unmasked(
    shape: tuple[int, ...], spacing: tuple[float, ...], settings: Settings
) -> tuple[Shares, Plan | None]:
    return _plan_any(shape, None, spacing, settings, None)


def _plan_any(
    shape: tuple[int, ...],
    valid: Mask | None,
    spacing: tuple[float, ...],
    settings: Settings,
    seeds: Positions | None,
) -> tuple[Shares, Plan | None]:
    shares = share_pixels(shape, valid, settings, spacing, seeds)
    if not shares.count:
        return shares, None
    pixels_each = shares.main_area / shares.main_count
    given = None if seeds is None else seeds[:, : shares.main_count]
    return shares, make_plan(shape, spacing, pixels_each, settings, shares.main, given)


def _run(images: list[_Planned], settings: Settings) -> list[Result]:
    if (plan := images[0].plan) is None:
        shape = images[0].raster.shape
        found = [
            Superpixels(np.full(shape, INVALID, np.int32), np.zeros((0, len(shape))), np.zeros((1, 0)), [])
            for _ in images
        ]
        return [_result(image, one, settings) for image, one in zip(images, found, strict=True)]
    each, (pixels, groups, tone) = [image.shares for image in images], _stacked_pixels(images)
    stack = Stack(
        pixels,
        groups,
        tone,
        labelled=_stacked([shares.labelled for shares in each]),
        main=_stacked([shares.main for shares in each]),
        main_counts=np.array([shares.main_count for shares in each]),
        counts=np.array([shares.count for shares in each]),
    )
    return [_result(image, one, settings) for image, one in zip(images, slic(stack, plan), strict=True)]


def _stacked_pixels(images: list[_Planned]) -> tuple[Pixels, tuple[Group, ...], Tone]:
    """The bands to cluster on. Images with value ranges of their own are first brought to common levels."""
    tones = [image.tone for image in images]
    pixels = [
        pick_bands(image.raster.pixels[image.box or ...], tone.bands) for image, tone in zip(images, tones, strict=True)
    ]
    groups = groups_of([one.shape[:-1] for one in pixels])
    if all(one.dtype == pixels[0].dtype for one in pixels) and tones.count(tones[0]) == len(tones):
        return stacked(pixels), groups, tones[0]
    levels, bands = [tone.levels(one) for tone, one in zip(tones, pixels, strict=True)], len(tones[0].bands)
    white = levels[0][1]
    return (
        stacked([one for one, _ in levels]),
        groups,
        replace(tones[0], low=(0,) * bands, high=(white,) * bands, is_levelled=True),
    )


def _stacked(masks: list[Mask | None]) -> Mask | None:
    return None if masks[0] is None else stacked([mask for mask in masks if mask is not None])


def _result(image: _Planned, found: Superpixels, settings: Settings) -> Result:
    labels, centers, raster, box = found.labels, found.centers, image.raster, image.box
    if box is not None and labels.shape != raster.shape:
        labels, centers = np.full(raster.shape, INVALID, np.int32), centers + box.corner
        labels[box] = found.labels
    if settings.min_area:  # which leaves small islands out
        raster = raster.within(labels != INVALID)
    if settings.start_label:
        labels += settings.start_label
    return Result(labels, len(centers), raster, image.tone, settings, image.spacing, centers, found.movement)


def _bounding_box(valid: Mask) -> Box:
    used = (np.flatnonzero(valid.any(axis=tuple(set(range(valid.ndim)) - {axis}))) for axis in range(valid.ndim))
    return Box(slice(int(at[0]), int(at[-1]) + 1) for at in used)
