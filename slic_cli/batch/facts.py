"""Describe new labels, for the record and for the user."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from slic_cli.batch.config import RunConfig
from slic_cli.batch.decide import Decision
from slic_cli.batch.records import Facts, Made, Sources
from slic_cli.core.color import Tone
from slic_cli.core.slic import ALGORITHM_VERSION
from slic_cli.core.tones import choose_tone
from slic_cli.errors import ImageError
from slic_cli.raster import Raster
from slic_cli.read.header import Header
from slic_cli.settings import Settings


def header_facts(header: Header) -> Facts:
    facts: Facts = {"shape": list(header.shape), "orientation": header.orientation}
    if header.frames is not None:
        facts |= {"shape": [header.frames, *header.shape], "frames": header.frames}
    if header.band_names is not None:
        facts["band_names"] = list(header.band_names)
    if header.placement.unit is not None and header.placement.spacing is not None:
        facts |= {"pixel_size": list(header.placement.spacing), "unit": header.placement.unit}
    if header.scales is not None:
        facts["scales"] = list(header.scales)
    if header.offsets is not None:
        facts["offsets"] = list(header.offsets)
    return facts


def facts_of(
    header: Header, count: int, movement: Sequence[float], tone: Tone, spacing: Sequence[float], empty: Sequence[int]
) -> Facts:
    facts = header_facts(header) | {
        "superpixels": count,
        "iterations": len(movement),
        "movement": [round(moved, 3) for moved in movement],
        "spacing": list(spacing),
        "bands": [band + 1 for band in tone.bands],
        "value_range": [list(ends) for ends in zip(tone.low, tone.high, strict=True)],
    }
    if empty:
        facts["empty_bands"] = [band + 1 for band in empty]
    return facts


def recorded_tone(facts: Facts, header: Header, settings: Settings) -> Tone:
    """The tone that `facts_of` described. Only its colour space must be chosen again, which needs no real pixels."""
    varied = Raster(np.arange(2 * header.bands, dtype=np.float32).reshape(1, 2, -1), is_rgb=header.is_rgb)
    space = choose_tone(varied, replace(settings, bands=tuple(facts["bands"]), value_range=(0, 1))).space
    low, high = zip(*facts["value_range"], strict=True)
    return Tone(tuple(band - 1 for band in facts["bands"]), low, high, space)


def made_from(decision: Decision, sources: Sources, config: RunConfig, new: tuple[str, Facts] | None = None) -> Made:
    """What the outputs about to be written belong with. `new` is the digest and facts of labels that were just made."""
    kept = decision.kept
    if new is None:
        assert kept is not None
        return kept
    labels, facts = new
    matches = kept is not None and kept["labels"] == labels
    if kept is not None and kept["files"] and not matches and not config.overwrite:
        raise ImageError(
            "its stored outputs were made by another version or on another processor, and new ones would not match "
            "them: use --overwrite to redo them all"
        )
    return {
        "algorithm": ALGORITHM_VERSION,
        "labels": labels,
        **sources,
        "files": kept["files"] if kept is not None and matches else {},
        "settings": config.label_settings,
        "facts": facts,
    }


def notes_on(facts: Facts, config: RunConfig) -> tuple[str, ...]:
    notes, names, count = [], facts.get("band_names"), facts["superpixels"] or 0
    asked = (config.settings.n_segments or count) * facts.get("frames", 1)
    if count > asked and config.settings.cleanup in ("similar", "largest"):
        notes.append(f"{count:,} superpixels, since islands of the valid area came on top of the {asked:,} asked for")
    for band in facts.get("empty_bands", ()):
        name = f" ({names[band - 1]})" if names and names[band - 1] else ""
        notes.append(f"band {band}{name} has no value at all, and was left out of the clustering")
    return tuple(notes)
