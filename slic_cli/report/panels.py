"""Which part of an image the report shows, and at what scale.

The page shows one plane. If that is too large for a browser, it shows a reduced copy and a close-up of true pixels.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
from PIL import Image

from slic_cli.batch.records import Record
from slic_cli.box import Box
from slic_cli.raster import Array
from slic_cli.scratch import Arrays

# The longest side is a little under WebP's limit.
MOST_PIXELS, _LONGEST_SIDE = 32_000_000, 16_000
_REDUCED_PIXELS, _CLOSE_UP_SIDE = 8_000_000, 1536


@dataclass(frozen=True)
class Panel:
    """A rectangle of the shown plane, with one pixel for each `step` x `step` of the image's.

    pictures  (rows, columns, 1 or 3) bytes, by the name of their view
    ids       (rows, columns), -1 where invalid; None if the labels are not known
    means     a picture of the mean colours; None if `pictures` are renders that the run saved
    """

    pictures: dict[str, Array]
    ids: Array | None
    valid: Array
    means: Array | None = None
    step: int = 1
    corner: tuple[int, ...] = (0, 0)


@dataclass(frozen=True)
class Plane:
    """The first frame of a stack of `frames`, and the middle slice of a volume. `shape` is the label map's."""

    shape: tuple[int, ...]
    frames: int | None

    @classmethod
    def of(cls, record: Record) -> "Plane":
        return cls(tuple(record["shape"] or ()), record.get("frames"))

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.shape[1:] if self.frames else self.shape

    @property
    def step(self) -> int:
        """The power of two by which the plane is reduced."""
        sides, step, most = self.shape[-2:], 1, MOST_PIXELS
        while math.prod(sides) > most * step**2 or max(sides) > _LONGEST_SIDE * step:
            step, most = 2 * step, _REDUCED_PIXELS
        return step

    def box(self, within: Box | None = None) -> Box:
        """The box of the label map that holds those rows and columns of the plane, or all of them."""
        leading = [0] * bool(self.frames) + [size // 2 for size in self.image_shape[:-2]]
        return Box((*(slice(at, at + 1) for at in leading), *(within or Box.whole(self.shape[-2:]))))

    def describe(self) -> str | None:
        """Both count from 0, like the features' `frame` and `plane`."""
        words = [f"first of {self.frames:,} frames (frame 0)"] if self.frames else []
        words += [f"middle slice of {size:,} (plane {size // 2:,})" for size in self.image_shape[:-2]]
        return ", ".join(words) or None


def shrink(picture: Array, ids: Array, box: Box, step: int) -> Arrays:
    """The piece of the reduced plane that `box` gives: the blocks of `step` x `step` pixels that begin in it.

    A block has the id at its centre, and the mean of its valid pixels.
    """
    top, left = (-span.start % step for span in box)
    picture, ids = picture[top:, left:], ids[top:, left:]
    if not ids.size:
        return {}
    if step > 1:
        bands = picture.shape[-1]
        picture = np.atleast_3d(np.asarray(as_image(picture, ids >= 0).reduce(step)))[..., :bands]
        centres = (np.minimum(np.arange(0, size, step) + step // 2, size - 1) for size in ids.shape)
        ids = ids[np.ix_(*centres)]
    corner = -(-np.array(box.corner) // step)
    return {"corner": corner, "picture": picture, "ids": ids}


def assemble(pieces: Iterable[Arrays], plane: Plane, bands: int) -> tuple[Array, Array]:
    """The reduced picture and ids, from what `shrink` gave. Where there is no piece they are invalid."""
    shape = Box.whole(plane.shape[-2:]).reduced((plane.step,) * 2).shape
    picture, ids = np.zeros((*shape, bands), np.uint8), np.full(shape, -1, np.int32)
    for (top, left), own_picture, own_ids in (
        itemgetter("corner", "picture", "ids")(piece) for piece in pieces if "ids" in piece
    ):
        box = np.s_[top : top + own_ids.shape[0], left : left + own_ids.shape[1]]
        picture[box], ids[box] = own_picture, own_ids
    return picture, ids


def as_image(picture: Array, valid: Array) -> Image.Image:
    """Invalid pixels become transparent and lose their values, so that no file keeps what an input or a mask hid."""
    if not valid.all():
        picture = np.dstack([picture * valid[..., None], valid * np.uint8(255)])
    return Image.fromarray(picture[..., 0] if picture.shape[-1] == 1 else picture)


def close_up_box(whole: Panel, plane: Plane) -> Box:
    """Rows and columns of the plane: the square of a grid in which the reduced picture has the most detail."""
    grey = next(iter(whole.pictures.values())).sum(axis=-1, dtype=np.int32)
    detail = (1 + np.abs(np.diff(grey, append=grey[:, -1:]))) * whole.valid
    for axis in (0, 1):
        starts = np.arange(0, detail.shape[axis], max(1, _CLOSE_UP_SIDE // whole.step))
        detail = np.add.reduceat(detail, starts, axis=axis, dtype=np.int64)
    best, sides = np.unravel_index(detail.argmax(), detail.shape), plane.shape[-2:]
    corner = (
        max(0, min(int(at) * _CLOSE_UP_SIDE, size - _CLOSE_UP_SIDE)) for at, size in zip(best, sides, strict=True)
    )
    return Box(slice(at, min(at + _CLOSE_UP_SIDE, size)) for at, size in zip(corner, sides, strict=True))
