"""Enlarge the labels of the working copy, placing each border by the image's own pixels.

One axis doubles at a time, and each new pixel joins one of the two old ones beside it. So superpixels stay connected,
none vanishes, and only the few pixels between two labels need a colour. A sweep then lets the old pixels move too.
"""

from functools import lru_cache

import numpy as np

from slic_cli.core.arrays import INVALID, Indices, Labels
from slic_cli.core.faces import along, stride_of
from slic_cli.core.kernels.frames import doubled, framed, in_chunks, meetings, spread_backwards
from slic_cli.core.kernels.select import gather
from slic_cli.core.referee import TIE, Referee
from slic_cli.core.stack import Group
from slic_cli.core.sweep import sweep


def enlarge(
    labels: Labels, steps: tuple[int, ...], referee: Referee, groups: tuple[Group, ...], cell: tuple[float, ...]
) -> Labels:
    """Labels of the referee's shape, from those of every `steps`-th pixel. Its means have full-size positions.

    Superpixels are `cell` pixels wide. Labels spread a little beyond the mask.
    """
    tuning = referee.tuning
    labels = framed(labels if referee.valid is None else spread_backwards(labels))
    while (step := max(steps)) > 1:
        axis = len(steps) - steps[::-1].index(step)
        steps = (*steps[: axis - 1], step // 2, *steps[axis:])
        labels = _double(labels, axis, steps, referee, tuning.enlarge_reward / (len(steps) - 1))
        for group in groups:  # an image with an odd number of lines has got one too many
            labels[group.images][along(axis, -(-group.shape[axis - 1] // (step // 2)))] = INVALID
        if 1 < max(steps) < step and max(cell) >= tuning.sweep_width * max(steps) and tuning.sweeps:
            sweep(labels, steps, referee, tuning.sweep_reward)
    return labels[tuple(map(slice, referee.shape))]


def _double(labels: Labels, axis: int, steps: tuple[int, ...], referee: Referee, reward: float) -> Labels:
    """Put a new pixel after each old one along `axis`, which gives every `steps`-th pixel."""
    flat, stride, finer = labels.ravel(), stride_of(labels.shape, axis), doubled(labels, axis)
    for before in in_chunks(meetings(flat, stride).nonzero()[0]):
        pairs = gather(flat, before + _pair_offsets(labels.shape, axis)[: None if reward else 1])
        first, second = pairs[0]
        between = before + (before + 1 if stride == 1 else (before // stride + 1) * stride)
        preference = referee.preferences(between, finer.shape, steps, (first, second))
        if reward:  # a label gets a vote wherever it lies beside its rival, which rounds off corners
            votes = np.add.reduce((pairs[1:] == pairs[0, ::-1]).view(np.int8), dtype=np.int8)
            preference += (votes[0] - votes[1]) * np.float32(reward)
        finer.ravel()[between] = first + (second - first) * (preference > TIE)
    return finer


@lru_cache(maxsize=32)
def _pair_offsets(shape: tuple[int, ...], axis: int) -> Indices:
    """(pairs, 2, 1): the flat offsets of a pixel and the next along `axis`, and then of the pairs beside those."""
    sideways = [sign * stride_of(shape, other) for other in range(1, len(shape)) if other != axis for sign in (-1, 1)]
    return np.array([[[offset], [offset + stride_of(shape, axis)]] for offset in (0, *sideways)])
