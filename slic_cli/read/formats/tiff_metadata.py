"""What the dialects of TIFF say about the size of a pixel, the names of the bands and the role of each image."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any
from xml.etree import ElementTree

from slic_cli.errors import ImageError
from slic_cli.read.placement import Placement, Sizes, measured
from slic_cli.units import conversion

_MICRONS_IN_RESOLUTION_UNIT = {2: 25_400.0, 3: 10_000.0, 4: 1000.0, 5: 1.0}
# Coarser resolutions are those of a screen or a printer, and say nothing of the subject.
_LARGEST_MICROSCOPE_PIXEL = 10.0


def is_slide(tiff: Any) -> bool:
    return bool(tiff.is_svs or tiff.is_ndpi or tiff.is_scn or tiff.is_qpi or tiff.is_philips or tiff.is_bif)


def placement(tiff: Any, number: int, letters: Sequence[str], scale: Sizes | None) -> Placement:
    """Of series `number`, with these spatial axes, at the level that has this `scale`."""
    (dialect, sizes, unit), axes = _full_size_spacing(tiff, number), len(letters)
    if letters[0] == "T":
        sizes[0] = math.nan
    spacing = [size * factor for size, factor in zip(sizes[-axes:], scale or (1,) * axes, strict=True)]
    found = measured(spacing, unit, scale=scale, tiff_dialect=dialect)
    # A slide's labels are drawn over it by position, while a microscope's are opened as an image of their own.
    return replace(found, labels_as=".tif") if found.metres and (tiff.is_ome or tiff.is_imagej) else found


def _full_size_spacing(tiff: Any, number: int) -> tuple[str | None, list[float], str | None]:
    """The dialect that outputs keep it in, the (z, y, x) sizes with NaN for what is unknown, and their unit."""
    page = tiff.series[number].keyframe
    across, down = (1 / resolution if resolution else 1.0 for resolution in page.resolution)
    if tiff.is_ome:
        pixels = _ome_pixels(tiff, number)
        units = [pixels.get(f"PhysicalSize{axis}Unit", "µm") for axis in "ZYX"]
        sizes = [
            float(pixels.get(f"PhysicalSize{axis}", "nan")) * conversion(unit, units[2])
            for axis, unit in zip("ZYX", units, strict=True)
        ]
        return "ome", sizes, None if units[2] in ("pixel", "reference frame") else units[2]
    if tiff.is_imagej:
        metadata = tiff.imagej_metadata or {}
        unit = None if "unit" not in metadata else str(metadata["unit"])
        deep = abs(float(metadata.get("spacing", 1 if unit else across))) * conversion(metadata.get("zunit"), unit)
        return "imagej", [deep, down * conversion(metadata.get("yunit"), unit), across], unit
    microns = _MICRONS_IN_RESOLUTION_UNIT.get(page.resolutionunit, math.nan)
    is_microscopic = max(across, down) * microns <= _LARGEST_MICROSCOPE_PIXEL
    if is_slide(tiff):
        stated = _slide_microns(tiff, number)
        sizes = stated or [size * microns if is_microscopic else math.nan for size in (down, across)]
        return "ome", [math.nan, *sizes], "µm"
    if is_microscopic:
        return None, [math.nan, down * microns, across * microns], "µm"
    return None, [math.nan, down, across], None


def _slide_microns(tiff: Any, number: int) -> list[float] | None:
    """(y, x) sizes, for the scanners that keep them in a description."""
    description, page = tiff.pages.first.description, tiff.series[number].keyframe
    if tiff.is_svs and number == 0 and (found := re.search(r"\|MPP *= *([\d.,]+)", description)):
        return [float(found[1].replace(",", "."))] * 2
    if tiff.is_scn and (view := _parsed(description).findall(".//{*}image")[number].find("{*}view")) is not None:
        lengths = (("sizeY", page.imagelength), ("sizeX", page.imagewidth))
        return [float(view.get(name, "nan")) / pixels / 1000 for name, pixels in lengths]
    if tiff.is_philips and number == 0 and (found := re.search(r'"DICOM_PIXEL_SPACING"[^>]*>([^<]*)', description)):
        return [float(size) * 1000 for size in re.findall(r"[\d.]+(?:[eE]-?\d+)?", found[1])][:2]
    return None


def scn_overviews(tiff: Any) -> list[int]:
    """Leica's overviews have no telling name, but their view is the whole glass."""
    glass = _parsed(tiff.pages.first.description).find("{*}collection")
    if glass is None:
        return []
    views = [image.find("{*}view") for image in glass.findall("{*}image")]
    return [
        at
        for at, view in enumerate(views)
        if view is not None and all(view.get(size) == glass.get(size) for size in ("sizeX", "sizeY"))
    ]


def band_names(tiff: Any, number: int, bands: int) -> tuple[str, ...] | None:
    names: list[str | None] = []
    if tiff.is_ome:
        names = [channel.get("Name") for channel in _ome_pixels(tiff, number).findall("{*}Channel")]
    elif tiff.is_qpi:
        described = (page.aspage().description for page in tiff.series[number])
        names = [(found := re.search(r"<Name>(.*?)</Name>", text)) and found[1] for text in described]
    return tuple(map(str, names)) if len(names) == bands and all(names) else None


def own_part(xml: str, leaf: str) -> str | None:
    """An OME header without the images that lie in other files; None if it names no file."""
    if not re.search(r"<(\w+:)?(UUID|BinaryOnly)\b", xml):
        return None
    root = ElementTree.fromstring(xml)
    named = {one.text: one.get("FileName") for one in root.iterfind(".//{*}TiffData/{*}UUID")}
    own = root.get("UUID") or next((one for one, name in named.items() if name == leaf or len(named) == 1), None)
    is_split = False
    for image in root.findall("{*}Image"):
        if (files := {one.text for one in image.iterfind(".//{*}TiffData/{*}UUID")}) and own not in files:
            root.remove(image)
        is_split |= own in files and len(files) > 1
    if is_split or root.find("{*}Image") is None:
        raise ImageError("it is one part of a multi-file OME-TIFF: join the parts with Bio-Formats' bfconvert")
    for planes in root.findall(".//{*}TiffData"):
        del planes[:]
    return ElementTree.tostring(root, "unicode")


def _ome_pixels(tiff: Any, number: int) -> ElementTree.Element:
    images = _parsed(tiff.ome_metadata).findall("{*}Image")
    if len(images) != len(tiff.series):  # tifffile leaves out an image that has no pixels
        images, number = [one for one in images if one.get("Name", "") == tiff.series[number].name] or images, 0
    pixels = images[number].find("{*}Pixels") if images else None
    return ElementTree.Element("Pixels") if pixels is None else pixels


@lru_cache(maxsize=1)
def _parsed(xml: str) -> ElementTree.Element:
    return ElementTree.fromstring(xml)
