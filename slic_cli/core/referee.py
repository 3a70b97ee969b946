"""The one rule that places borders after clustering: which of two superpixels a pixel suits better.

Its colour and its position speak for the superpixel with the nearer mean, and each neighbour votes for its own.
"""

import math
from dataclasses import dataclass

import numpy as np

from slic_cli.core.arrays import ColorsAt, Features, Floats, Indices, Labels, Mask
from slic_cli.core.faces import unravel
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.select import gather
from slic_cli.core.tuning import Tuning

Rivals = tuple[Labels, Labels]

# A smaller preference is a tie, which rounding must not decide.
TIE = 1e-3


@dataclass(frozen=True)
class Picture:
    """A stack of `shape` (images, ...) that is read a few pixels at a time, with SLIC's distance between them."""

    shape: tuple[int, ...]
    colors_at: ColorsAt
    valid: Mask | None
    metric: Metric
    compactness: float


class Referee:
    """Judges the pixels of a picture against superpixels with these `means`."""

    def __init__(self, picture: Picture, means: Features, tuning: Tuning) -> None:
        self._picture, self._tuning, metric = picture, tuning, picture.metric
        self._halves = np.multiply(means, 0.5, dtype=np.float32)
        self._weights = np.array([metric.color, metric.position]) * np.float32(4 / picture.compactness**2)

    def preferences(self, at: Indices, shape: tuple[int, ...], steps: tuple[int, ...], rivals: Rivals) -> Floats:
        """How much each pixel prefers the second of its two `rivals` to the first, in units of m².

        The pixels are `at` flat indices of a map of `shape`, which has every `steps`-th pixel of the picture.
        """
        picture, tuning, bands = self._picture, self._tuning, self._picture.metric.bands
        terms = np.empty((len(self._halves), len(at)), np.float32)
        # Arithmetic on narrow integers is three times as quick.
        is_small = max(math.prod(shape), math.prod(picture.shape)) < 1 << 31
        source, *positions = unravel(at.astype(np.int32) if is_small else at, shape)
        for axis, (position, step) in enumerate(zip(positions, steps, strict=True)):
            terms[bands + axis] = position = position * step if step > 1 else position
            source = source * picture.shape[axis + 1] + position if axis or shape[0] > 1 else position
        terms[:bands] = picture.colors_at(source)

        # |p - a|² - |p - b|² is the sum of 4 (b/2 - a/2)(p - a/2 - b/2), which stays precise far from the origin.
        first, second = gather(self._halves, rivals[0], 1), gather(self._halves, rivals[1], 1)
        terms -= first
        terms -= second
        second -= first
        terms *= second
        by_color, by_position = self._weights @ terms
        # Between superpixels of nearly one colour, a pixel's own is mostly noise, and would fray the border.
        contrast = self._weights[0, :bands] @ np.square(second[:bands])
        by_color *= contrast
        contrast += tuning.faint_contrast
        by_color /= contrast
        by_color *= tuning.border_color_weight
        if picture.valid is not None:
            by_color *= gather(picture.valid, source)
        # Position must not outvote a neighbour, or a superpixel of an odd shape would keep its stairs.
        by_color += by_position.clip(-tuning.position_limit, tuning.position_limit)
        return np.asarray(by_color)
