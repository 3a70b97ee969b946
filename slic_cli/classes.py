"""A class map, as numbers whatever its file held."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.errors import ImageError
from slic_cli.raster import Array, describe

# In a colour-coded map a grey is its level, and any other colour this plus 0xRRGGBB: the same class in every file.
_COLOR_CLASS = 1 << 24


@dataclass(frozen=True)
class Classes:
    """The classes of an image, or of a box of it.

    numbers   whole numbers, in the image's shape
    labelled  where a pixel has a class, or None if all do
    names     the text of each number, if the classes are text
    nodata    the file's own number for "no class"
    palette   (entries, 3) bytes, if the file had one
    others    the further maps of a file that holds several people's
    """

    numbers: Array
    labelled: Array | None = None
    names: dict[int, str] | None = None
    nodata: int | None = None
    palette: Array | None = None
    is_color_coded: bool = False
    others: tuple[Array, ...] = ()

    @staticmethod
    def checked(truth: "ArrayLike | Classes", shape: tuple[int, ...]) -> "Classes":
        """From a caller's array. The masked pixels of a masked array have no class."""
        if isinstance(truth, np.ma.MaskedArray):
            truth = Classes(truth.filled(0), ~np.ma.getmaskarray(truth))
        elif not isinstance(truth, Classes):
            truth = Classes(np.asarray(truth))
        if truth.numbers.shape != shape:
            raise ImageError(f"the truth is {describe(truth.numbers.shape)} but the image is {describe(shape)}")
        return replace(truth, numbers=as_classes(truth.numbers))

    def no_class(self, ignore: int | None) -> int:
        """The class of a superpixel in which no pixel has a vote."""
        return ignore if ignore is not None else self.nodata if self.nodata is not None else -1


def as_classes(values: Array) -> Array:
    """A class map as C-contiguous integers."""
    if values.dtype.kind in "iu":
        return np.ascontiguousarray(values)
    if values.dtype.kind == "b":
        return np.ascontiguousarray(values, np.uint8)
    if values.dtype.kind != "f" or not (np.isfinite(values) & (values == np.rint(values))).all():
        raise ImageError("the truth must hold whole class numbers; fill its gaps with a class, and ignore that one")
    return np.ascontiguousarray(values, np.int64)


def classes_of_colors(colors: Array) -> Array:
    red, green, blue = np.moveaxis(colors.astype(np.int32), -1, 0)
    is_grey = (red == green) & (green == blue)
    if colors.dtype != np.uint8 and not is_grey.all():
        raise ImageError("a colour-coded class map must have 8 bits to a channel")
    return np.asarray(np.where(is_grey, red, _COLOR_CLASS + (red << 16) + (green << 8) + blue))


def colors_of_classes(classes: Array) -> Array:
    packed = np.where(classes < _COLOR_CLASS, classes * 0x010101, classes)
    return np.stack([(packed >> shift).astype(np.uint8) for shift in (16, 8, 0)], axis=-1)
