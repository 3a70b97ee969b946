"""The working copy that is clustered: every `step`-th pixel along each axis, blurred, in working colours."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from slic_cli.core.arrays import Colors, Levels, Mask, Pixels
from slic_cli.core.color import DEEP_WHITE, Tone
from slic_cli.core.faces import along, unravel
from slic_cli.core.grid import Grid
from slic_cli.core.kernels import blur
from slic_cli.core.ranges import spread_sample
from slic_cli.core.stack import Group, Stack
from slic_cli.core.tuning import Tuning

_CHUNK_PIXELS = 1 << 14
# The typical change of a blur is measured on every so many pixels, but on about that many at least.
_STATISTICS_STRIDE, _FEW_PIXELS = 11, 200
# A mask may be reduced while this share of its pixels is next to a valid pixel of the copy.
_MASK_COVER, _MASK_PROBES = 0.85, 400


@dataclass(frozen=True)
class WorkingCopy:
    """`colors` is (bands, images, *reduced shape). `groups` have the images' full sizes.

    `valid` is (images, *reduced shape), and false for padding and, if `is_masked`, where a mask says so.
    """

    colors: Colors
    valid: Mask | None
    is_masked: bool
    steps: tuple[int, ...]
    groups: tuple[Group, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.colors.shape[2:]


def choose_steps(shape: tuple[int, ...], grid: Grid, valid: Mask | None, tuning: Tuning) -> tuple[int, ...]:
    """Halve the axes along which superpixels are widest, while they stay wide enough. `valid` is one image's."""
    options = [(1,) * len(shape)]
    while tuning.halving_widths and math.prod(shape) > tuning.small_image:
        steps = options[-1]
        widths = [width / step for width, step in zip(grid.cell, steps, strict=True)]
        limits = [
            max(tuning.halving_widths[min(step.bit_length(), len(tuning.halving_widths)) - 1], max(widths) / 1.5)
            for step in steps
        ]
        if steps[-1] == 2 and len(shape) == 2:
            limits[-1] = max(tuning.last_axis_width, max(widths) / 1.5)
        halved = tuple(
            step * 2 if wide >= limit else step for step, wide, limit in zip(steps, widths, limits, strict=True)
        )
        if halved == steps:
            break
        options.append(halved)
    while valid is not None and len(options) > 1 and not _mask_survives(valid, options[-1]):
        options.pop()
    return options[-1]


def _mask_survives(valid: Mask, steps: tuple[int, ...]) -> bool:
    """Thin lines can fall between the pixels that are kept."""
    kept = valid[_every(steps)]
    probes = unravel(spread_sample(valid.shape, valid, _MASK_PROBES), valid.shape)
    corners = np.indices((2,) * valid.ndim).reshape(valid.ndim, -1, 1)
    around = [
        np.minimum(at // step + corner, size - 1)
        for at, step, corner, size in zip(probes, steps, corners, kept.shape, strict=True)
    ]
    enough = 2 * np.count_nonzero(kept) * math.prod(steps) >= np.count_nonzero(valid)
    return bool(enough and kept[*around].any(axis=0).mean() >= _MASK_COVER)


def _every(steps: tuple[int, ...] | list[int]) -> tuple[slice, ...]:
    return tuple(slice(None, None, step) for step in steps)


def working_copy(
    stack: Stack, grid: Grid, steps: tuple[int, ...], sigmas: tuple[float, ...] | None, tuning: Tuning
) -> WorkingCopy:
    masks = [None if stack.main is None else stack.main[group.box] for group in stack.groups]
    parts = [
        reduce(stack.pixels[group.box], mask, stack.tone, grid, steps, sigmas, tuning)
        for group, mask in zip(stack.groups, masks, strict=True)
    ]
    colors, valid = parts[0]
    if len(parts) > 1:
        valid = np.zeros(stack.pixels[:, *_every(steps)].shape[:-1], bool)
        colors = np.zeros((len(colors), *valid.shape), np.float32)
        for group, (own_colors, own_valid) in zip(stack.groups, parts, strict=True):
            box = group.reduced(steps).box
            colors[:, *box], valid[box] = own_colors, True if own_valid is None else own_valid
    return WorkingCopy(colors, valid, stack.main is not None, steps, stack.groups)


def reduce(
    pixels: Pixels,
    valid: Mask | None,
    tone: Tone,
    grid: Grid,
    steps: tuple[int, ...],
    sigmas: tuple[float, ...] | None,
    tuning: Tuning,
) -> tuple[Colors, Mask | None]:
    """The colours and mask of a copy of (images, *shape, bands) pixels. No invalid pixel affects a valid one."""
    smooth: Levels | None
    if sigmas:
        sharp, smooth, white = _gaussian(pixels, valid, tone, steps, sigmas)
    else:
        blurred = [tuning.blur_width is not None and width >= tuning.blur_width for width in grid.cell]
        sharp, smooth, white = _binomial(pixels, valid, tone, steps, blurred)
    kept = None if valid is None else valid[:, *_every(steps)].copy()
    if smooth is not None:
        sharp = smooth if tuning.blur_limit is None else _keep_edges(sharp, smooth, kept, tuning.blur_limit)
    if white > DEEP_WHITE:
        sharp, white = sharp // (white // DEEP_WHITE), DEEP_WHITE
    colors = _convert(sharp, white, tone)
    if kept is not None and max(steps) > 1:
        _fill_pinholes(colors, kept)
    return colors, kept


def _planes(pixels: Pixels, tone: Tone, steps: tuple[int, ...] | list[int]) -> tuple[Levels, int]:
    """The levels of every `steps`-th pixel, as (images, bands, *shape), and their white."""
    order = (0, -1, *range(1, pixels.ndim - 1))
    if steps[-1] == 1:  # whole rows are used, so there is no need to pick the bands apart yet
        levels, white = tone.levels(pixels[:, *_every(steps)])
        return levels.transpose(order), white
    return tone.levels(np.ascontiguousarray(pixels[:, *_every(steps)].transpose(order)), band_axis=1)


def _binomial(
    pixels: Pixels, valid: Mask | None, tone: Tone, steps: tuple[int, ...], blurred: list[bool]
) -> tuple[Levels, Levels | None, int]:
    """Levels before and after the filter [1 2 1] at half the step, and their white. Other pixels are never read."""
    last = [min(step, 2) if is_blurred else 1 for step, is_blurred in zip(steps, blurred, strict=True)]
    first = [step // rest for step, rest in zip(steps, last, strict=True)]
    levels, white = _planes(pixels, tone, first)
    if not any(blurred):
        return levels, None, white
    gain, dtype = 4 ** sum(blurred), np.int16 if white == 255 else np.int32

    def filtered(planes: Levels, dtype: type) -> Levels:
        for axis in itertools.compress(range(len(blurred)), blurred):
            planes = blur.binomial(planes, 2 + axis, last[axis], dtype)
        return np.ascontiguousarray(planes)

    sharp = np.multiply(np.ascontiguousarray(levels[:, :, *_every(last)]), gain, dtype=dtype)
    smooth = filtered(levels, dtype)
    if valid is not None:
        valid_share = filtered(valid[:, None, *_every(first)], np.uint8)
        np.copyto(smooth, sharp, where=valid_share < gain)
    return sharp, smooth, white * gain


def _gaussian(
    pixels: Pixels, valid: Mask | None, tone: Tone, steps: tuple[int, ...], sigmas: tuple[float, ...]
) -> tuple[Levels, Levels, int]:
    """Like `_binomial`, for a Gaussian."""
    levels, white = _planes(pixels, tone, [1] * len(steps))
    smooth = levels if valid is None else np.concatenate([levels * valid[:, None], valid[:, None]], axis=1)
    for axis, (sigma, step) in enumerate(zip(sigmas, steps, strict=True)):
        smooth = blur.gaussian(smooth, 2 + axis, step, sigma)
    if valid is not None:
        smooth = smooth[:, :-1] / np.maximum(smooth[:, -1:], np.float32(1e-30))
    gain = DEEP_WHITE // white
    sharp = np.multiply(levels[:, :, *_every(steps)], gain, dtype=np.int32, order="C")
    return sharp, np.rint(smooth * gain).astype(np.int32, order="C"), DEEP_WHITE


def _keep_edges(sharp: Levels, smooth: Levels, valid: Mask | None, times_typical: int) -> Levels:
    """Limit what the blur changes, or a clean edge would become a band of mixed colour that clusters on its own."""
    change = np.subtract(smooth, sharp, out=smooth).reshape(*sharp.shape[:2], -1)
    stride = min(_STATISTICS_STRIDE, change.shape[-1] // _FEW_PIXELS | 1)
    size = np.abs(change[..., ::stride], dtype=np.int32)
    count = size.shape[-1]
    if valid is not None:
        valid = valid.reshape(len(valid), 1, -1)[..., ::stride]
        size *= valid
        count = np.maximum(valid.sum(axis=-1, keepdims=True), 1)
    # Deep levels are 256 times finer. Rounding the limit alike gives a deep copy of an image the same result.
    unit = 1 if sharp.dtype == np.int16 else 256
    # The typical change is a mean in which no pixel counts for more than the plain mean, so that edges add little.
    mean = (np.add.reduce(size, -1, np.int64, keepdims=True) // (count * unit) + 1) * unit
    total = np.add.reduce(size.clip(0, mean), -1, keepdims=True)
    limit = (np.minimum(times_typical * total // (count * unit) + 1, 1 << 14) * unit).astype(change.dtype)
    sharp += change.clip(-limit, limit, out=change).reshape(sharp.shape)
    return sharp


def _convert(planes: Levels, white: int, tone: Tone) -> Colors:
    """Working colours for (images, bands, *shape) levels, in chunks that stay in the cache."""
    flat = planes.reshape(*planes.shape[:2], -1)
    # Small images are converted several at a time, and large ones in parts.
    images, pixels = max(1, _CHUNK_PIXELS // flat.shape[-1]), _CHUNK_PIXELS
    colors = np.empty((tone.features, len(flat), flat.shape[-1]), np.float32)
    for first, start in itertools.product(range(0, len(flat), images), range(0, flat.shape[-1], pixels)):
        part = slice(first, first + images), slice(None), slice(start, start + pixels)
        colors.swapaxes(0, 1)[part] = tone.space(flat[part], white)
    return colors.reshape(*colors.shape[:2], *planes.shape[2:])


def _fill_pinholes(colors: Colors, valid: Mask) -> None:
    """An invalid pixel between two valid ones takes the colour of the first.

    A speck in the mask would otherwise count as a hole as wide as the step, and cut superpixels that it does not cut.
    """
    for axis in range(1, valid.ndim):
        before, middle, after = (along(axis, part) for part in (slice(-2), slice(1, -1), slice(2, None)))
        holes = valid[before] & valid[after] & ~valid[middle]
        np.copyto(colors[:, *middle], colors[:, *before], where=holes)
        valid[middle] |= holes
