"""What a reader is asked for, and how that picks among a file's images, levels and axes."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.options import Reading
from slic_cli.raster import Array, describe

T = TypeVar("T")
FRAMES_ADVICE = "use --frames each to segment every one, --frames first, or --frames volume if they are slices"
# The names that scanners and converters give to the pictures that they store beside a scan.
SIDE_IMAGE = re.compile(r"(.*[ _#-])?(label|macro|overview|thumbnail|preview)s?([ _-]?image)?|map", re.IGNORECASE)


class Request(NamedTuple):
    """The options of `Reading` that concern one file, and what the caller expects of it.

    indices  a palette's indices and a bitmap's 0 and 1, rather than their colours
    plain    bands are expected, so a long last axis is taken for them
    """

    frames: str | None = None
    series: int | str | None = None
    level: int = 0
    nodata: float | str | None = None
    orientation: str = "display"
    max_pixels: int | None = None
    indices: bool = False
    plain: bool = False

    @classmethod
    def of(cls, reading: Reading, *, plain: bool) -> "Request":
        chosen = reading.frames, reading.series, reading.level, reading.nodata, reading.orientation, reading.max_pixels
        return cls(*chosen, plain=plain)

    def nodata_over(self, own: float | None) -> float | None:
        """The nodata value in force, given the file's own."""
        if isinstance(self.nodata, str):
            return None if self.nodata == "none" else float(self.nodata)
        return own if self.nodata is None else self.nodata

    def pick_level(self, levels: Sequence[T]) -> T:
        if self.level >= len(levels):
            held = "it is no pyramid" if len(levels) == 1 else f"its levels are 0 to {len(levels) - 1}"
            raise ImageError(f"it has no --level {self.level}: {held}")
        return levels[self.level]

    def pick_series(self, names: Sequence[str], shapes: Sequence[tuple[int, ...]], main: Sequence[int]) -> int:
        """The number of the image that was asked for, or else of the only one in `main`."""
        if self.series is None:
            found = list(main)
        elif isinstance(self.series, int):
            found = [self.series] if self.series < len(names) else []
        else:
            found = [at for at, name in enumerate(names) if name.casefold() == self.series.casefold()]
        if len(found) == 1:
            return found[0]
        problem = f"it holds {len(found)} images" if found else f"it has no series {self.series}"
        raise ImageError(f"{problem}: choose with --series among {list_series(names, shapes, found)}")


def list_series(names: Sequence[str], shapes: Sequence[tuple[int, ...]], numbers: Sequence[int]) -> str:
    numbers = numbers or range(len(names))
    listed = [" ".join(filter(None, [str(at), names[at], f"({describe(shapes[at])})"])) for at in numbers[:12]]
    return ", ".join(listed) + (", ..." if len(numbers) > len(listed) else "")


def name_bare_axes(shape: tuple[int, ...], request: Request) -> str:
    """Letters for the axes of an array that does not name them: Q for frames, Y, X, and S for bands."""
    if len(shape) == 2:
        return "YX"
    if len(shape) == 4:
        return "QSYX" if request.frames == "each" and shape[1] <= 4 < shape[3] else "QYXS"
    if len(shape) != 3:
        raise ImageError(f"it holds an array of {len(shape)} axes, which is no image or volume")
    if request.frames == "volume" or (request.frames == "each" and shape[-1] > 4):
        return "QYX"
    first_is_odd = shape[0] < min(shape[1:]) and (shape[1] == shape[2] or 2 * shape[0] < min(shape[1:]))
    if shape[-1] <= 4 or (request.plain and not first_is_odd):
        return "YXS"
    if request.frames is None:
        raise ImageError(
            f"an array of {describe(shape)} may be frames or bands: for frames, {FRAMES_ADVICE}; "
            "for bands, save it with the bands last and use --color-space bands"
        )
    return "QYX"


class Axes:
    """How the axes of a stored array become frames, space and bands.

    `letters` are tifffile's: Z, Y and X for space, C and S for bands, T for time, and any other for frames.
    """

    def __init__(self, letters: str, stored: Sequence[int], request: Request) -> None:
        self._stored = stored
        self._bands = [at for at, letter in enumerate(letters) if letter in "CS"]
        extra = [at for at, letter in enumerate(letters) if letter not in "YXCS" and stored[at] > 1]
        if request.frames == "each" and not extra and letters[0] == "Q":
            extra = [0]  # a data set of one image is still a data set
        frame_axis, depth = _frames_and_depth(letters, stored, extra, request.frames)
        self.spatial = [*depth, letters.index("Y"), letters.index("X")]
        self._windowed = [*frame_axis, *self.spatial]
        self.shape = self.of(stored)
        self.frame_axis = frame_axis[0] if frame_axis else 0
        self.frames = stored[self.frame_axis] if frame_axis else None
        self.bands = math.prod(stored[at] for at in self._bands)
        self.stored_pixels = math.prod(stored) // max(1, self.bands)

    def of(self, values: Sequence[T]) -> tuple[T, ...]:
        """Of one value for each stored axis, those of the spatial axes."""
        return tuple(values[at] for at in self.spatial)

    def read(self, fetch: Callable[[Box], Array], window: Box) -> Array:
        """(*window, bands) pixels, from a function that gives a box of the stored array."""
        box = [slice(0, length if at in self._bands else 1) for at, length in enumerate(self._stored)]
        for at, part in zip(self._windowed, window, strict=True):
            box[at] = part
        kept = self._windowed + self._bands
        order = [at for at in range(len(box)) if at not in kept] + kept
        return np.asarray(fetch(Box(box))).transpose(order).reshape(*window.shape, self.bands)


def _frames_and_depth(
    letters: str, stored: Sequence[int], extra: list[int], frames: str | None
) -> tuple[list[int], list[int]]:
    """Which of the `extra` axes counts frames and which is depth. Of any other, the first plane is read."""
    depth = [at for at in extra if letters[at] == "Z"]
    others = [at for at in extra if at not in depth]
    if not others:
        return [], [] if frames == "first" else depth
    if frames is None:
        what = "time points" if letters[others[0]] == "T" else "frames"
        raise ImageError(f"it holds {math.prod(stored[at] for at in others)} {what}: {FRAMES_ADVICE}")
    if frames == "first":
        return [], depth
    if len(others if frames == "each" else extra) > 1:
        raise ImageError(f"its axes are {letters}, too many for --frames {frames}: use --frames first, or split it")
    return (others, depth) if frames == "each" else ([], others)
