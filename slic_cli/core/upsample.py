"""Enlarge the labels of the working copy, placing each border by the image's own pixels.

One axis doubles at a time, and each new pixel takes the label of one of the two pixels that it lies between. So
superpixels stay connected and none vanishes, and only the few pixels between two different labels need their colour.
"""

from dataclasses import dataclass

import numpy as np

from slic_cli.core.arrays import ColorsAt, Features, Floats, Indices, Labels, Mask
from slic_cli.core.faces import along, changes, stride_of, unravel
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.duel import TIE, leans, scaled_means
from slic_cli.core.kernels.select import gather
from slic_cli.core.tuning import Tuning

_CHUNK_PIXELS = 1 << 13


@dataclass(frozen=True)
class FullSize:
    """A stack of images of `shape` (images, ...), with its mask and SLIC's distance between its pixels."""

    shape: tuple[int, ...]
    colors_at: ColorsAt
    valid: Mask | None
    metric: Metric
    compactness: float


def upsample(labels: Labels, steps: tuple[int, ...], means: Features, image: FullSize, tuning: Tuning) -> Labels:
    """int32 labels of the full size, from those of every `steps`-th pixel. `means` have full-size positions.

    A superpixel always wins over INVALID, so labels spread a little beyond the mask.
    """
    table, current = scaled_means(means, image.metric), [1, *steps]
    reward = np.float32(
        tuning.enlarge_reward * image.compactness**2 * (max(steps) >= tuning.vote_step) / (len(steps) - 1)
    )
    while (widest := max(current)) > 1:
        axis = len(current) - 1 - current[::-1].index(widest)
        current[axis] //= 2
        size = -(-image.shape[axis] // current[axis])
        # Fresh memory is the dearest part of a large map, so only the last one is as wide as int32.
        finer = _double(labels, axis, size, np.dtype(np.int32) if max(current) == 1 else labels.dtype)
        disputed = changes(labels, axis).ravel().nonzero()[0]
        for start in range(0, len(disputed), _CHUNK_PIXELS):
            before = disputed[start : start + _CHUNK_PIXELS]
            first, second = gather(labels, before), gather(labels, before + stride_of(labels.shape, axis))
            coordinates = unravel(before, labels.shape)
            coordinates[axis] = 2 * coordinates[axis] + 1
            by_color, by_position = _leans(coordinates, current, first, second, table, image, tuning)
            if reward:  # position must not outvote a neighbour, or an odd shape would keep its stairs
                by_position = by_position.clip(-reward / 2, reward / 2)
                by_position += _votes(labels, axis, before, coordinates, first, second) * reward
            finer.ravel()[_ravel(coordinates, finer.shape)] = np.where(
                by_color + by_position > TIE * image.compactness**2, second, first
            )
        labels = finer
    return labels


def _double(labels: Labels, axis: int, size: int, dtype: np.dtype[np.generic]) -> Labels:
    """Each pixel twice along `axis`, cut to `size`."""
    finer = np.empty((*labels.shape[:axis], size, *labels.shape[axis + 1 :]), dtype)
    finer[along(axis, slice(0, None, 2))] = labels
    finer[along(axis, slice(1, None, 2))] = labels[along(axis, slice(size // 2))]
    return finer


def _ravel(coordinates: list[Indices], shape: tuple[int, ...]) -> Indices:
    flat = coordinates[1] if shape[0] == 1 else coordinates[0] * shape[1] + coordinates[1]
    for at, size in zip(coordinates[2:], shape[2:], strict=True):
        flat = flat * size + at
    return flat


def _leans(
    coordinates: list[Indices],
    steps: list[int],
    first: Labels,
    second: Labels,
    table: Features,
    image: FullSize,
    tuning: Tuning,
) -> tuple[Floats, Floats]:
    """How much better each new pixel suits its second superpixel than its first, by colour and by position."""
    metric = image.metric
    positions = [at if step == 1 else at * step for at, step in zip(coordinates, steps, strict=True)]
    source = _ravel(positions, image.shape)
    features = np.empty((len(table), len(source)), np.float32)
    features[: metric.bands] = image.colors_at(source)
    for row, at in zip(features[metric.bands :], positions[1:], strict=True):
        row[...] = at
    features *= metric.scale
    by_color, by_position, contrast = leans(features, first, second, table, metric.bands)
    # Between superpixels of nearly one colour, a pixel's own is mostly noise, and would fray the border.
    by_color *= 1.5 * contrast / (contrast + np.float32(tuning.faint_contrast * image.compactness**2))
    if image.valid is not None:
        by_color *= gather(image.valid, source)
    return by_color, by_position


def _votes(
    labels: Labels, axis: int, before: Indices, coordinates: list[Indices], first: Labels, second: Labels
) -> Indices:
    """Votes for the second label less those for the first. A label gets one wherever it is beside its rival."""
    votes = np.zeros(len(before), np.int8)
    for other in set(range(1, labels.ndim)) - {axis}:
        for side, end in ((-1, 0), (1, labels.shape[other] - 1)):
            beside = before + (coordinates[other] != end) * (side * stride_of(labels.shape, other))
            votes += gather(labels, beside) == second
            votes -= gather(labels, beside + stride_of(labels.shape, axis)) == first
    return votes
