"""The one rule that places borders after clustering: which of two superpixels a pixel suits better.

Its colour and its position speak for the superpixel with the nearer mean, and each neighbour votes for its own.
"""

import math

import numpy as np

from slic_cli.core.arrays import ColorsAt, Features, Floats, Indices, Labels, Mask
from slic_cli.core.faces import unravel
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.select import gather
from slic_cli.core.tuning import Tuning

Rivals = tuple[Labels, Labels]

# A smaller preference is a tie, which rounding must not decide.
TIE = 1e-3


class Referee:
    """Judges pixels against superpixels with these `means`.

    The pixels are those of a stack of `shape` (images, ...), whose colours are read a few at a time.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        colors_at: ColorsAt,
        valid: Mask | None,
        means: Features,
        metric: Metric,
        compactness: float,
        tuning: Tuning,
    ) -> None:
        self.shape, self.valid, self.tuning = shape, valid, tuning
        self._colors_at, self._bands, self._halves = colors_at, metric.bands, np.multiply(means, 0.5, dtype=np.float32)
        self._weights = np.array([metric.color, metric.position]) * np.float32(4 / compactness**2)

    def preferences(self, at: Indices, shape: tuple[int, ...], steps: tuple[int, ...], rivals: Rivals) -> Floats:
        """How much each pixel prefers the second of its two `rivals` to the first, in units of m².

        The pixels are `at` flat indices of a map of `shape`, which has every `steps`-th pixel of the stack.
        """
        tuning, bands = self.tuning, self._bands
        terms = np.empty((len(self._halves), len(at)), np.float32)
        # Arithmetic on narrow integers is three times as quick.
        is_small = max(math.prod(shape), math.prod(self.shape)) < 1 << 31
        source, *positions = unravel(at.astype(np.int32) if is_small else at, shape)
        for axis, (position, step) in enumerate(zip(positions, steps, strict=True)):
            terms[bands + axis] = position = position * step if step > 1 else position
            source = source * self.shape[axis + 1] + position if axis or shape[0] > 1 else position
        terms[:bands] = self._colors_at(source)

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
        if self.valid is not None:
            by_color *= gather(self.valid, source)
        # Position must not outvote a neighbour, or a superpixel of an odd shape would keep its stairs.
        by_color += by_position.clip(-tuning.position_limit, tuning.position_limit)
        return np.asarray(by_color)
