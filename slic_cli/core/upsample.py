"""Enlarge the labels of the working copy, placing each border by the image's own pixels.

One axis grows at a time. The new pixels between two old ones take those two labels, with one change of label between
them. So superpixels stay connected and none vanishes, and only the few pixels between different labels need a colour.
"""

from dataclasses import dataclass

import numpy as np

from slic_cli.core.arrays import ColorsAt, Counts, Features, Floats, Indices, Labels, Mask
from slic_cli.core.faces import along, changes, stride_of, unravel
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.duel import TIE, duels, scaled_means
from slic_cli.core.kernels.select import gather
from slic_cli.core.tuning import Tuning

_CHUNK_PIXELS = 1 << 14


@dataclass(frozen=True)
class FullSize:
    """A stack of images of `shape` (images, ...), with its mask and SLIC's distance between its pixels."""

    shape: tuple[int, ...]
    colors_at: ColorsAt
    valid: Mask | None
    metric: Metric
    compactness: float


@dataclass(frozen=True)
class _Growth:
    """`labels`, of every `steps`-th pixel, are to become `factor` times as many along `axis`."""

    labels: Labels
    steps: tuple[int, ...]
    axis: int
    factor: int


def upsample(labels: Labels, steps: tuple[int, ...], means: Features, image: FullSize, tuning: Tuning) -> Labels:
    """Labels of the full size, from those of every `steps`-th pixel. `means` have full-size positions.

    A superpixel always wins over INVALID, so labels spread a little beyond the mask.
    """
    table, current = scaled_means(means, image.metric), [1, *steps]
    has_votes = max(steps) >= tuning.vote_step
    while (widest := max(current)) > 1:
        axis = len(current) - 1 - current[::-1].index(widest)
        growth = _Growth(
            labels, tuple(current), axis, widest if widest <= tuning.last_growth and len(steps) == 2 else 2
        )
        current[axis] //= growth.factor
        # Fresh memory is the dearest part of a large map, so only a finished one is as wide as int32.
        dtype = np.dtype(np.int32) if max(current) == 1 and image.valid is None else labels.dtype
        finer = _repeat(labels, axis, growth.factor, -(-image.shape[axis] // current[axis]), dtype)
        offsets = np.arange(1, growth.factor)[:, None]
        disputed, chunk = changes(labels, axis).ravel().nonzero()[0], _CHUNK_PIXELS // len(offsets)
        for start in range(0, len(disputed), chunk):
            before = disputed[start : start + chunk]
            rivals = gather(labels, before + np.array([[0], [stride_of(labels.shape, axis)]]))
            coordinates = unravel(before, labels.shape)
            votes = _votes(growth, before, coordinates, rivals) if has_votes else None
            keep = _pixels_to_keep(growth, coordinates, rivals, votes, table, image, tuning)
            at = _flat(coordinates, [growth.factor if other == axis else 1 for other in range(finer.ndim)], finer.shape)
            finer.ravel()[at + offsets * stride_of(finer.shape, axis)] = rivals[0] + (rivals[1] - rivals[0]) * (
                offsets > keep
            )
        labels = finer
    return labels


def _repeat(labels: Labels, axis: int, factor: int, size: int, dtype: np.dtype[np.generic]) -> Labels:
    """Each pixel `factor` times along `axis`, cut to `size`."""
    finer = np.empty((*labels.shape[:axis], size, *labels.shape[axis + 1 :]), dtype)
    for first in range(factor):
        finer[along(axis, slice(first, None, factor))] = labels[along(axis, slice(len(range(first, size, factor))))]
    return finer


def _flat(coordinates: list[Indices], scales: list[int] | tuple[int, ...], shape: tuple[int, ...]) -> Indices:
    """The flat indices in `shape` of the coordinates times their scales."""
    flat = coordinates[-1] * scales[-1]
    for axis in range(shape[0] == 1, len(shape) - 1):
        flat += coordinates[axis] * (scales[axis] * stride_of(shape, axis))
    return flat


def _pixels_to_keep(
    growth: _Growth,
    coordinates: list[Indices],
    rivals: Labels,
    votes: Counts | None,
    table: Features,
    image: FullSize,
    tuning: Tuning,
) -> Counts:
    """How many of the new pixels after each old one keep its label: as many as are nearer to it than to its rival."""
    metric, bands, squared_m = image.metric, image.metric.bands, image.compactness**2
    offsets = np.arange(1, growth.factor)[:, None] * (growth.steps[growth.axis] // growth.factor)
    source = _flat(coordinates, growth.steps, image.shape) + offsets * stride_of(image.shape, growth.axis)
    slopes, middle = duels(rivals, table)

    # Between superpixels of nearly one colour, a pixel's own is mostly noise, and would fray the border.
    contrast = np.add.reduce(np.square(slopes[:bands]))
    colors = image.colors_at(source.ravel()).reshape(bands, *source.shape)
    colors *= metric.scale[:bands, None]
    colors -= middle[:bands, None]
    colors *= slopes[:bands, None]
    lean = np.add.reduce(colors)
    lean *= 3 * contrast / (contrast + np.float32(tuning.faint_contrast * squared_m))
    if image.valid is not None:
        lean *= gather(image.valid, source)

    scale = metric.scale[bands:]
    positions = np.array(coordinates[1:], np.float32) * (scale * np.array(growth.steps[1:], np.float32)[:, None])
    by_position = 2 * np.add.reduce((positions - middle[bands:]) * slopes[bands:])
    by_position = by_position + slopes[bands + growth.axis - 1] * (2 * scale[growth.axis - 1] * offsets).astype(
        np.float32
    )
    if votes is not None:  # position must not outvote a neighbour, or an odd shape would keep its stairs
        reward = np.float32(tuning.enlarge_reward * squared_m / (len(image.shape) - 2))
        by_position = np.minimum(np.maximum(by_position, -reward / 2), reward / 2) + votes * (
            reward * (growth.factor == 2)
        )
    lean += by_position
    return np.asarray(np.add.reduce((lean <= TIE * squared_m).view(np.uint8), dtype=np.uint8))


def _votes(growth: _Growth, before: Indices, coordinates: list[Indices], rivals: Labels) -> Floats:
    """Votes for the second label less those for the first. A label gets one wherever it is beside its rival."""
    labels, votes = growth.labels, np.zeros(len(before), np.int8)
    for other in set(range(1, labels.ndim)) - {growth.axis}:
        for side, end in ((-1, 0), (1, labels.shape[other] - 1)):
            beside = before + (coordinates[other] != end) * (side * stride_of(labels.shape, other))
            votes += gather(labels, beside) == rivals[1]
            votes -= gather(labels, beside + stride_of(labels.shape, growth.axis)) == rivals[0]
    return votes
