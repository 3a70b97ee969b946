"""Class maps, as numbers whatever the file held."""

from dataclasses import dataclass

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array, any_band, as_classes, is_nodata
from slic_cli.read.header import Block, Header

# In a colour-coded map a grey is its level, and any other colour this plus 0xRRGGBB: the same class in every file.
COLOR_CLASS = 1 << 24


@dataclass(frozen=True)
class Truth:
    """The classes of a window.

    maps      one class map for each annotation
    palette   (entries, 3) bytes, if the file had one
    labelled  which pixels have a class; None if all have
    names     the text of each class, if the file gave text
    nodata    the file's own value for "no class"
    """

    maps: list[Array]
    palette: Array | None = None
    color_coded: bool = False
    labelled: Array | None = None
    names: dict[int, str] | None = None
    nodata: int | None = None


def is_color_coded(header: Header) -> bool:
    return header.bands > 2 and header.format != "bsds" and header.dtype == np.uint8


def own_nodata(header: Header) -> int | None:
    """The nodata value, if a class map can hold it."""
    value = header.nodata
    return int(value) if value is not None and abs(value) < 1 << 31 and value == int(value) else None


def classes_in(block: Block, header: Header) -> Block:
    """Integers with a band for each annotation, valid where there is a class."""
    is_annotations = header.format == "bsds"
    values = block.pixels if is_annotations else block.pixels[..., : 1 if header.bands <= 2 else 3]
    labelled = block.valid
    gaps = ~np.isfinite(values) if values.dtype.kind == "f" else None
    if header.nodata is not None:
        gaps = is_nodata(values, header.nodata) | (False if gaps is None else gaps)
    if gaps is not None:
        present = any_band(~gaps)
        labelled = present if labelled is None else present & labelled
        if values.dtype.kind == "f":
            values = np.where(gaps, 0, values)
    classes = as_classes(values)
    if classes.shape[-1] == 1 or is_annotations:
        return Block(classes, labelled)
    red, green, blue = np.moveaxis(classes.astype(np.int32), -1, 0)
    is_grey = (red == green) & (green == blue)
    if values.dtype != np.uint8 and not is_grey.all():
        raise ImageError("a colour-coded class map must have 8 bits to a channel")
    return Block(np.where(is_grey, red, COLOR_CLASS + (red << 16) + (green << 8) + blue)[..., None], labelled)


def class_colors(classes: Array) -> Array:
    """The colours that became these classes."""
    packed = np.where(classes < COLOR_CLASS, classes * 0x010101, classes)
    return np.stack([(packed >> shift).astype(np.uint8) for shift in (16, 8, 0)], axis=-1)
