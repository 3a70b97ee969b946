"""Several images in one array, which shares the fixed cost of the core's many NumPy calls among them.

Each lies in the first corner of its own plane. Beyond a smaller image the plane is padding, which never gets a label.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slic_cli.core.arrays import Counts, Mask, Pixels
from slic_cli.core.color import Tone
from slic_cli.raster import Array


class Group(NamedTuple):
    """The `length` images of a stack from number `first` on, which share a `shape`."""

    first: int
    length: int
    shape: tuple[int, ...]

    @property
    def images(self) -> slice:
        return slice(self.first, self.first + self.length)

    @property
    def box(self) -> tuple[slice, ...]:
        """Their pixels in an (images, *shape) array."""
        return (self.images, *map(slice, self.shape))

    def reduced(self, steps: tuple[int, ...]) -> "Group":
        """The same images, with every `steps`-th pixel."""
        return self._replace(shape=tuple(-(-size // step) for size, step in zip(self.shape, steps, strict=True)))


def groups_of(shapes: Sequence[tuple[int, ...]]) -> tuple[Group, ...]:
    groups, first = [], 0
    for shape, alike in itertools.groupby(shapes):
        groups.append(Group(first, len(list(alike)), shape))
        first += groups[-1].length
    return tuple(groups)


def stacked(arrays: Sequence[Array]) -> Array:
    """The arrays along a new first axis, padded with zeros to the largest shape."""
    if len(arrays) == 1:
        return arrays[0][None]
    if len(shapes := {array.shape for array in arrays}) == 1:
        return np.array(arrays)
    stack = np.zeros((len(arrays), *map(max, *shapes)), arrays[0].dtype)
    for plane, array in zip(stack, arrays, strict=True):
        plane[tuple(map(slice, array.shape))] = array
    return stack


@dataclass(frozen=True)
class Stack:
    """Images to be segmented each on its own. A mask is None if it would be true throughout every image.

    pixels       (images, *shape, bands), of the tone's bands
    labelled     (images, *shape): the pixels that get a label
    main         those of them that are clustered; the rest are islands
    main_counts  the superpixels in each image's main area
    counts       those in each whole image
    """

    pixels: Pixels
    groups: tuple[Group, ...]
    tone: Tone
    labelled: Mask | None
    main: Mask | None
    main_counts: Counts
    counts: Counts
