"""What every decoder is asked, and what it answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from slic_cli.errors import ImageError
from slic_cli.options import Reading
from slic_cli.raster import Array, describe
from slic_cli.settings import LARGEST


@dataclass(frozen=True)
class Request:
    """`indices` asks for a palette image's indices rather than its colours. `plain` says that bands are expected."""

    reading: Reading
    indices: bool = False
    plain: bool = False
    header_only: bool = False

    def admit(self, *lengths: int, bytes_each: int = 3) -> None:
        """Called with the size in the header, frames included, before anything is decoded."""
        pixels = math.prod(lengths)
        if pixels > (limit := self.reading.max_pixels or 1_000_000_000):
            raise ImageError(f"it has {pixels:,} pixels, more than --max-pixels {limit:,}")
        if self.header_only:
            raise HeaderRead(pixels, bytes_each)

    def wants_volume(self, frames: int, what: str = "frames") -> bool:
        """Whether to stack frames whose meaning the file does not give, rather than take the first."""
        if frames > 1 and self.reading.frames is None:
            raise ImageError(f"it holds {frames} {what}: use --frames first, or --frames volume if they are slices")
        return frames > 1 and self.reading.frames == "volume"

    def is_stack(self, shape: tuple[int, ...]) -> bool:
        """Whether three unnamed axes are frames, rows and columns, rather than rows, columns and bands."""
        frames = self.reading.frames
        if frames == "volume" or shape[-1] <= 4:
            return frames == "volume"
        first_is_odd = shape[0] < min(shape[1:]) and (shape[1] == shape[2] or 2 * shape[0] < min(shape[1:]))
        if self.plain and not first_is_odd:
            return False
        if frames is None and not self.header_only:
            raise ImageError(
                f"an array of {describe(shape)} may be slices or bands: use --frames volume or --frames first for "
                "slices; for bands, save it with the bands last and use --color-space bands"
            )
        return True


class HeaderRead(Exception):  # noqa: N818
    """Ends a `header_only` request, with the number of pixels and the bytes in each."""


@dataclass(frozen=True)
class Placement:
    """What outputs need in order to lie over their source in another program."""

    container: Literal["plain", "imagej", "ome", "nifti"] = "plain"
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    geotags: tuple[Any, ...] = ()
    nifti: Any = None


@dataclass(frozen=True)
class Decoded:
    """A file's pixels (*shape, bands) as stored, and what it says about them. `palette` is (entries, 3) bytes."""

    pixels: Array
    is_rgb: bool = False
    alpha: int | None = None
    has_metadata: bool = True
    nodata: float | None = None
    valid: Array | None = None
    palette: Array | None = None
    orientation: int = 1
    placement: Placement = field(default_factory=Placement)


def usable_spacing(sizes: Sequence[float]) -> tuple[float, ...] | None:
    """Pixel sizes from a header, unless they are missing or nonsense."""
    return tuple(sizes) if all(0 < size <= LARGEST * min(sizes) < math.inf for size in sizes) else None
