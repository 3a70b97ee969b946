"""What a record says about an image and its labels. It is enough to draw them again as they were drawn at first."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from slic_cli.core.color import Tone
from slic_cli.core.tones import space_of
from slic_cli.read.header import Header
from slic_cli.settings import Settings


class Facts(TypedDict, total=False):
    """docs/outputs.md describes the fields."""

    shape: list[int] | None
    superpixels: int | None
    iterations: int | None
    movement: list[float]
    frames: int
    orientation: int
    spacing: list[float]
    bands: list[int]
    empty_bands: list[int]
    value_range: list[list[float]]
    band_names: list[str | None]
    pixel_size: list[float | None]
    unit: str
    scales: list[float]
    offsets: list[float]
    class_names: list[str]


def facts_of(
    header: Header, tone: Tone, spacing: Sequence[float], empty: Sequence[int], count: int, movement: Sequence[float]
) -> Facts:
    facts: Facts = {
        "shape": list(header.extent),
        "orientation": header.orientation,
        "superpixels": count,
        "iterations": len(movement),
        "movement": [round(moved, 3) for moved in movement],
        "spacing": list(spacing),
        "bands": [band + 1 for band in tone.bands],
        "value_range": [list(ends) for ends in zip(tone.low, tone.high, strict=True)],
    }
    if empty:
        facts["empty_bands"] = [band + 1 for band in empty]
    if header.frames is not None:
        facts["frames"] = header.frames
    if header.band_names is not None:
        facts["band_names"] = list(header.band_names)
    if header.placement.unit is not None and header.placement.spacing is not None:
        first, *others = header.placement.spacing
        facts |= {"pixel_size": [first if header.placement.has_depth else None, *others], "unit": header.placement.unit}
    if header.scales is not None:
        facts["scales"] = list(header.scales)
    if header.offsets is not None:
        facts["offsets"] = list(header.offsets)
    return facts


def with_class_names(facts: Facts, names: Mapping[int, str] | None) -> Facts:
    """Text classes are numbered from 1."""
    facts = facts.copy()
    facts.pop("class_names", None)
    return {**facts, "class_names": list(names.values())} if names else facts


def tone_of(facts: Facts, header: Header, settings: Settings) -> Tone:
    bands, (low, high) = tuple(band - 1 for band in facts["bands"]), zip(*facts["value_range"], strict=True)
    return Tone(bands, low, high, space_of(header.is_rgb, bands, settings))
