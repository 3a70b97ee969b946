"""Every choice in which the default differs from the published algorithm, and every tuned constant.

They were tuned on the training photographs of BSDS500. Distances are in working colours, where m is usually 10.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

from slic_cli.settings import Settings


@dataclass(frozen=True, eq=False)
class Tuning:
    """The defaults of these fields give the published algorithm."""

    # The working copy.
    # How many pixels wide superpixels must be for a first, a second and any later halving; empty for no halving.
    halving_widths: tuple[float, ...] = ()
    # The last axis, whose pixels are the dearest to fill in again, is halved a second time from this width.
    last_axis_width: float = 5.3
    # Images of up to this many pixels are not halved: enlarging them again would cost more than it saves.
    small_image: int = 48 * 48
    # How wide superpixels must be for the light blur; None for no blur.
    blur_width: float | None = None
    # A blur changes no pixel by more than this many times the typical change; None for no limit.
    blur_limit: int | None = None
    # Multiply the colour distance; and that along a* and b*, which show objects more reliably than lightness does.
    color_gain: float = 1
    chroma_gains: tuple[float, float] = (1, 1)

    # Clustering.
    seeds_per_superpixel: float = 1
    move_seeds_off_edges: bool = True
    # A centre starts with the mean colour around its seed, which depends less on where exactly that lies.
    blur_seed_colors: bool = False
    # Search each centre's window in every iteration, and not a fixed list of the nearest centres.
    search_windows: bool = True
    # The length of that list, for a flat image and for a volume.
    candidates: tuple[int, int] = (8, 14)
    # Iterate on a sample of the pixels, and then assign them all once more.
    sample_pixels: bool = False
    # The second iteration, or the only one, moves the centres this many times as far, which saves another.
    overshoot: float = 1
    # Iterations stop below this movement, at or below `settled` times the first iteration's, or after `enough` of them.
    threshold: float = 1
    settled: float = 0
    enough: float = math.inf
    # Round the centres, so that overlapping windows of one image break their ties alike.
    snap_centers: bool = False
    # A pixel further than this in colour from its centre starts a piece of its own, so that small objects can survive.
    outlier_distance: float | None = None

    # Merging.
    # Merge whichever pieces add the least error (Ward's criterion), and do not just keep each cluster's largest.
    use_ward: bool = False
    position_weight: float = 0
    # The price of a merge grows with the merged area to this power, which keeps sizes even.
    size_power: float = 0
    # A piece above this share of the mean area only merges as a last resort, so plain areas keep their even cells.
    whole_cell: float = math.inf
    # So does a piece that would make one of more than this many mean areas.
    largest: float = math.inf
    # A piece below this share of the mean area is a speck, and is merged first whatever its colour.
    speck: float = 0
    # A mask leaves no superpixel below this share, unless it is an island.
    crumb: float = 0
    # The share of the pieces that may merge in one round. Fewer make better choices, and take longer.
    merge_share: float = 1

    # Borders. All but the first three are in units of m².
    # The sweeps of the working copy, which are worth their time once it keeps at most one pixel in `sweep_reduction`.
    sweeps: int = 0
    sweep_reduction: int = 1
    # While labels are enlarged, they are swept again at each scale where superpixels are this many pixels wide.
    sweep_width: float = 20
    # What all of a pixel's neighbours together count for: in a sweep of the copy, and in a later one.
    copy_reward: float = 1
    sweep_reward: float = 12
    # What a corner counts for against a new pixel that would keep it square.
    enlarge_reward: float = 0.5
    # The most that position counts for.
    position_limit: float = 0.5
    # Colour counts this many times as much as in clustering at a strong edge, and half that between superpixels whose
    # squared colour distance is `faint_contrast`.
    border_color_weight: float = 1.5
    faint_contrast: float = 1


PUBLISHED = Tuning()
REGULAR = Tuning(
    halving_widths=(6, 7, 20, 64),
    blur_width=6,
    blur_limit=14,
    color_gain=1.2,
    chroma_gains=(1.9, 1.55),
    move_seeds_off_edges=False,
    search_windows=False,
    sample_pixels=True,
    overshoot=1.5,
    settled=0.65,
    enough=2,
    use_ward=True,
    position_weight=0.6,
    size_power=1.4,
    whole_cell=0.65,
    largest=2.8,
    speck=0.1,
    crumb=0.03,
    sweeps=1,
    sweep_reduction=16,
)
FOLLOW_DETAIL = replace(
    REGULAR,
    color_gain=1.7,
    seeds_per_superpixel=2,
    outlier_distance=18,
    position_weight=0.3,
    size_power=0.5,
    whole_cell=math.inf,
    largest=math.inf,
    speck=0.015,
    crumb=0.015,
    merge_share=0.5,
    sweeps=3,
    sweep_reduction=1,
    sweep_width=8,
    copy_reward=2.4,
    faint_contrast=1.5,
)
# For merging finished superpixels into coarser ones.
COARSER = replace(REGULAR, size_power=0.5, whole_cell=math.inf, largest=math.inf, speck=0, merge_share=0.7)


class _Change(NamedTuple):
    """What changes in the default for superpixels from one width up to another, in pixels."""

    low: float
    high: float
    values: dict[str, Any]
    in_volumes: bool = True


_BY_WIDTH = (
    # Narrow ones have little room to move, so they get by with one iteration, and colour counts more to make up for it.
    _Change(0, 19, {"enough": 1, "color_gain": 1.25}, in_volumes=False),
    # These have no long stairs either, which votes would have to round off.
    _Change(0, 12, {"enlarge_reward": 0, "position_limit": 2}),
    _Change(0, 4.5, {"enough": 1, "candidates": (6, 10), "largest": 4.5, "color_gain": 1.15}),
    # With wide ones, clustering and merging take little of the time, so they can take care of thin and small objects.
    _Change(
        40,
        math.inf,
        {"outlier_distance": 25, "speck": 0.008, "merge_share": 0.5, "size_power": 0.7, "position_weight": 0.9},
    ),
)


def tune(settings: Settings, cell: tuple[float, ...], *, keep_ids: bool = False) -> Tuning:
    """For superpixels `cell` pixels wide.

    With `keep_ids` the seeds are the caller's: they may lie anywhere, and each must keep its superpixel.
    """
    applies = (one.low <= max(cell) < one.high and (one.in_volumes or len(cell) == 2) for one in _BY_WIDTH)
    return _tune(settings, tuple(applies), keep_ids)


@lru_cache(maxsize=16)
def _tune(settings: Settings, applies: tuple[bool, ...], keep_ids: bool) -> Tuning:
    tuning = PUBLISHED if settings.exact else FOLLOW_DETAIL if settings.follow_detail else REGULAR
    for change in compress(_BY_WIDTH, applies if tuning is REGULAR else ()):
        tuning = replace(tuning, **change.values)
    if settings.threshold is not None:
        tuning = replace(tuning, threshold=settings.threshold, settled=0, enough=math.inf)
    if settings.sigma is not None:
        tuning = replace(tuning, blur_width=None)
    if settings.cleanup != "similar":
        tuning = replace(tuning, sweeps=0)
    if keep_ids or settings.cleanup != "similar":
        tuning = replace(tuning, use_ward=False, position_weight=0, seeds_per_superpixel=1, outlier_distance=None)
    if keep_ids:
        tuning = replace(tuning, search_windows=True, move_seeds_off_edges=False, enough=math.inf, overshoot=1)
        tuning = replace(tuning, blur_seed_colors=not settings.exact)
    # Below the usual m, position keeps its weight in merging, or sizes would run wild.
    usual = max(1, Settings.compactness / settings.compactness) ** 2
    return replace(tuning, position_weight=tuning.position_weight * usual)
