"""How K is shared between the separate pieces of the valid area.

A piece smaller than one superpixel is an island, and becomes one superpixel. Islands take at most a quarter of K, and
any more come on top, so that specks never leave the main area undivided. Nor does the main area get more than its share
by area, or one nucleus that is a little larger than the others would be shredded.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from slic_cli.core.arrays import Counts, Mask, Positions
from slic_cli.core.assign import nearest_pixels
from slic_cli.core.faces import Runs
from slic_cli.core.grid import relative_spacing
from slic_cli.core.pieces import piece_runs
from slic_cli.errors import ImageError
from slic_cli.settings import Settings

_ISLAND_SHARE = 4


@dataclass(frozen=True)
class Shares:
    """What is `labelled` at all, what is part of the `main` area, which is divided, and the `count` with islands.

    The masks are of pieces from `share_out`, and of pixels from `share_pixels`, where None stands for all.
    """

    labelled: Any
    main: Any
    main_area: int
    main_count: int
    count: int


def share_out(areas: Counts, settings: Settings, spacing: tuple[float, ...], seeded: Counts | None = None) -> Shares:
    """Apply the rule to pieces of these `areas`. With the caller's seeds, `seeded` says how many lie on each piece."""
    min_area = max(float(settings.min_area or 0), 1)
    labelled = areas >= min_area
    area = int(areas @ labelled)
    if not area:
        return Shares(labelled, labelled, 0, 0, 0)
    asked = settings.n_segments if seeded is None else int(seeded.sum())
    each = area / asked if asked else float(settings.size or 1) ** len(spacing) / math.prod(relative_spacing(spacing))
    if min_area > max(each / 2, 1):
        raise ImageError(
            f"min_area (--min-area) is {min_area:g} pixels, more than half of its mean superpixel's {each:g}: "
            "lower it, or ask for larger superpixels"
        )
    main = labelled & (areas >= each if seeded is None else seeded > 0)
    if not main.any():
        main = np.arange(len(areas)) == areas.argmax()
    main_area, islands = int(areas @ main), int(np.count_nonzero(labelled) - np.count_nonzero(main))
    count = round(main_area / each)
    if asked:
        count = asked if seeded is not None else min(count, asked - min(islands, asked // _ISLAND_SHARE))
    most = main_area if min_area == 1 else int(main_area / (1.6 * min_area))
    count = max(min(count, most), int(np.count_nonzero(main)))
    return Shares(labelled, main, main_area, count, count + islands)


def valid_pieces(valid: Mask) -> tuple[Runs, Counts]:
    """A mask's runs, labelled by connected piece from 1, and each piece's area. The invalid piece 0 has none."""
    runs, count = piece_runs(valid.view(np.int8)[None] - 1)
    areas = np.bincount(runs.labels, runs.lengths, count).astype(np.int64)
    areas[0] = 0
    return runs, areas


def share_pixels(
    shape: tuple[int, ...], valid: Mask | None, settings: Settings, spacing: tuple[float, ...], seeds: Positions | None
) -> Shares:
    if valid is None:
        shares = share_out(
            np.array([math.prod(shape)]), settings, spacing, None if seeds is None else np.array([seeds.shape[1]])
        )
        labelled = None if shares.main_area else np.zeros(shape, bool)
        return replace(shares, labelled=labelled, main=labelled)
    runs, areas = valid_pieces(valid)

    def pixels_of(chosen: Mask) -> Mask:
        return valid if chosen[1:].all() else runs.paint(chosen, shape)

    seeded = None
    if seeds is not None and (usable := pixels_of(areas >= max(float(settings.min_area or 0), 1))).any():
        pixels = np.ravel_multi_index(tuple(nearest_pixels(seeds, shape, usable)), shape)
        seeded = np.bincount(runs.labels[runs.starts.searchsorted(pixels, "right") - 1], minlength=len(areas))
    shares = share_out(areas, settings, spacing, seeded)
    return replace(shares, labelled=pixels_of(shares.labelled), main=pixels_of(shares.main))
