"""A part of an image."""

import itertools
import math
from collections.abc import Sequence


class Box(tuple[slice, ...]):
    """One slice for each axis, each with its start and stop. It indexes an array as it is: `pixels[box]`."""

    __slots__ = ()

    @classmethod
    def whole(cls, shape: Sequence[int]) -> "Box":
        return cls([slice(0, length) for length in shape])

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple([part.stop - part.start for part in self])

    @property
    def corner(self) -> tuple[int, ...]:
        return tuple(part.start for part in self)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __and__(self, other: "Box") -> "Box":
        """What both boxes hold. They must overlap."""
        return Box(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(self, other, strict=True))

    def grown(self, margins: int | Sequence[int], shape: Sequence[int], *, only_after: bool = False) -> "Box":
        """With a margin round it, as far as an image of that shape goes."""
        each = zip(self, [margins] * len(self) if isinstance(margins, int) else margins, strict=True)
        wider = Box(slice(part.start - (0 if only_after else margin), part.stop + margin) for part, margin in each)
        return wider & Box.whole(shape)

    def aligned(self, steps: Sequence[int], shape: Sequence[int]) -> "Box":
        """Grown to whole tiles of that size."""
        each = zip(self.reduced(steps), steps, strict=True)
        return Box(slice(part.start * step, part.stop * step) for part, step in each) & Box.whole(shape)

    def reduced(self, steps: Sequence[int]) -> "Box":
        """The same part of a copy that has one pixel for each tile of that size."""
        return Box(slice(part.start // step, -(-part.stop // step)) for part, step in zip(self, steps, strict=True))

    def relative_to(self, outer: "Box") -> "Box":
        """This box as an index into the pixels of `outer`."""
        return Box(slice(part.start - at, part.stop - at) for part, at in zip(self, outer.corner, strict=True))

    def tiles(self, steps: Sequence[int]) -> list["Box"]:
        """Boxes of that size from its corner on, in reading order. The last along each axis may be smaller."""
        spans = (
            [slice(start, min(start + step, part.stop)) for start in range(part.start, part.stop, step)]
            for part, step in zip(self, steps, strict=True)
        )
        return list(map(Box, itertools.product(*spans)))

    def slabs(self, pixels: int) -> list["Box"]:
        """Cut along its first axis only, into boxes of about that many pixels."""
        return self.tiles((max(1, pixels // math.prod(self.shape[1:])), *self.shape[1:]))
