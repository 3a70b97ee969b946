"""The classes that a raster holds."""

from typing import Any

import numpy as np

from slic_cli.box import Box
from slic_cli.classes import as_classes, classes_of_colors
from slic_cli.raster import Raster, any_band, is_nodata
from slic_cli.read.header import Header
from slic_cli.read.source import Source


def legend_of(header: Header) -> dict[str, Any]:
    """The fields of `Classes` that say what the numbers mean."""
    value = header.nodata
    return {
        "palette": header.palette,
        "is_color_coded": header.bands > 2 and not header.is_annotations and header.dtype == np.uint8,
        "nodata": int(value) if value is not None and abs(value) < 1 << 31 and value == int(value) else None,
    }


def read_classes(source: Source, box: Box) -> Raster:
    """Integers with a band for each annotation, valid where there is a class."""
    header, (pixels, labelled, *_) = source.header, source.read(box)
    values = pixels if header.is_annotations else pixels[..., : 1 if header.bands <= 2 else 3]
    if header.alpha is not None:
        labelled = Raster(values, labelled).within(pixels[..., header.alpha] > 0).valid
    gaps = ~np.isfinite(values) if values.dtype.kind == "f" else None
    if header.nodata is not None:
        gaps = is_nodata(values, header.nodata) | (False if gaps is None else gaps)
    if gaps is not None:
        present = any_band(~gaps)
        labelled = present if labelled is None else present & labelled
        if values.dtype.kind == "f":
            values = np.where(gaps, 0, values)
    classes = as_classes(values)
    if classes.shape[-1] > 1 and not header.is_annotations:
        classes = classes_of_colors(classes)[..., None]
    return Raster(classes, labelled)
