"""Where a TIFF's pixels lie: their spacing and georeferencing."""

import math
from typing import Any
from xml.etree import ElementTree

from slic_cli.io.decoded import Placement, usable_spacing

_PIXEL_SCALE = 33550
_GEOTAGS = (_PIXEL_SCALE, 33922, 34264, 34735, 34736, 34737, 50844)
_MICRONS = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}


def read_placement(tiff: Any, page: Any, axes: int) -> Placement:
    across, down = (1 / resolution if resolution else 1.0 for resolution in page.resolution)
    if tiff.is_ome:
        found = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        sizes = {} if found is None else found.attrib
        spacing = [
            float(sizes.get(f"PhysicalSize{axis}", "nan")) * _MICRONS.get(sizes.get(f"PhysicalSize{axis}Unit", ""), 1)
            for axis in "ZYX"
        ]
        if math.isnan(spacing[0]):
            spacing[0] = spacing[2]
        return Placement("ome", usable_spacing(spacing[-axes:]), "µm")
    if tiff.is_imagej:
        metadata = tiff.imagej_metadata or {}
        spacing = [abs(float(metadata.get("spacing", 1 if "unit" in metadata else across))), down, across]
        for axis, key in enumerate(("zunit", "yunit")):
            if key in metadata:
                spacing[axis] *= _MICRONS.get(metadata[key], 1) / _MICRONS.get(metadata.get("unit", ""), 1)
        return Placement("imagej", usable_spacing(spacing[-axes:]), metadata.get("unit"))
    geotags = tuple(
        (tag.code, tag.dtype, tag.count, _tag_value(tag), True) for tag in page.tags if tag.code in _GEOTAGS
    )
    if (scale := page.tags.valueof(_PIXEL_SCALE)) is not None:
        across, down = abs(scale[0]), abs(scale[1])
    return Placement("plain", usable_spacing([down, across]) if axes == 2 else None, geotags=geotags)


def _tag_value(tag: Any) -> Any:
    """Text as the very bytes stored: GeoTIFF keys point into it by offset."""
    if not isinstance(tag.value, str):
        return tag.value
    tag.parent.filehandle.seek(tag.valueoffset)
    return tag.parent.filehandle.read(tag.count)
