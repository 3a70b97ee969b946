"""What a raster file holds in each pixel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from slic_cli.raster import Array
from slic_cli.read.profiles import Profile
from slic_cli.write.deflate import deflate, inflate


@dataclass(frozen=True, eq=False)
class PixelType:
    """The type and meaning of a raster's values.

    is_rgb      whether a last axis of three follows the spatial ones
    is_picture  whether values may be averaged in overviews, which ids and classes may not
    nodata      the value that a georeferenced file declares as missing
    palette     (entries, 3) bytes that show 8-bit classes
    names       the text of each class
    is_painted  whether the file declares `nodata` even without georeferencing, as it depends on the values
    profile     what the values of a picture mean, if not sRGB
    """

    dtype: np.dtype[Any]
    is_rgb: bool = False
    is_picture: bool = False
    nodata: float | None = None
    palette: Array | None = None
    is_painted: bool = False
    names: dict[int, str] | None = None
    profile: Profile | None = None

    @property
    def samples(self) -> tuple[int, ...]:
        return (3,) if self.is_rgb else ()

    def compress(self, block: Array) -> bytes:
        """A (rows, columns[, 3]) block as a strip or tile of a TIFF. Booleans are a mask, of one bit each."""
        if self.dtype == bool:
            return deflate(np.packbits(block, axis=-1))
        if not self.is_picture:
            return deflate(block)
        # TIFF's predictor: each pixel less its left neighbour.
        rows, step = block.reshape(len(block), -1), 3 if self.is_rgb else 1
        differences = np.empty_like(rows)
        differences[:, :step] = rows[:, :step]
        np.subtract(rows[:, step:], rows[:, :-step], out=differences[:, step:])
        return deflate(differences)

    def expand(self, data: bytes | Array, shape: tuple[int, ...]) -> Array:
        """The block of ids or classes that `compress` was given."""
        return inflate(data, self.dtype, shape)


MASK = PixelType(np.dtype(bool))
