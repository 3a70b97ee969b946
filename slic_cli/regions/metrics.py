"""Superpixel quality, as in Stutz, Hermans and Leibe, "Superpixels: An Evaluation of the State-of-the-Art" (2018).

Each connected piece counts as a superpixel, and invalid pixels are left out.
"""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from slic_cli.core.faces import along
from slic_cli.core.pieces import number_pieces
from slic_cli.errors import ImageError
from slic_cli.raster import Array, Raster
from slic_cli.regions.render import border_mask
from slic_cli.regions.runs import Regions
from slic_cli.regions.tally import join, tally
from slic_cli.regions.votes import overlaps

# A true border counts as found within this share of the image's diagonal.
_RECALL_TOLERANCE = 0.0025


def pieces_of(labels: Array, start: int) -> Regions:
    numbers, count = number_pieces(np.subtract(labels, start, dtype=np.int32, casting="unsafe")[None])
    return Regions(numbers[0].astype(np.int32), 1, count - 1)


def explained_variation(regions: Regions, pixels: Array) -> float:
    raster = Raster(pixels.reshape(*regions.labels.shape, -1))
    return explained_by([tally(regions, raster, frozenset({"spread"}))])


def explained_by(tallies: Iterable[Mapping[str, Array]]) -> float:
    """The share of the image's variance that the superpixels' means retain; 1 for an image that has none."""
    as_one, within = [], 0.0
    for rows in tallies:
        spread = {name: rows[name] for name in ("count", "sum", "squares")}
        as_one.append(join([spread | {"id": np.zeros(spread["sum"].shape[1], np.intp)}]))
        within += float(spread["squares"].sum())
    return 1 - within / float(join(as_one)["squares"].sum()) if within else 1.0


def score(regions: Regions, pixels: Array, truths: Sequence[Array], labelled: Array | None = None) -> dict[str, float]:
    """The four metrics that need no truth and, averaged over `truths`, the three that do.

    Pixels that are not `labelled` in the truth are left out of those three.
    """
    area, valid = regions.area[1:].astype(float), regions.labels >= regions.start
    total, surface = area.sum(), regions.perimeter[1:].astype(float)
    roundness = 4 * np.pi * area / surface**2 if valid.ndim == 2 else 36 * np.pi * area**2 / surface**3
    border = border_mask(regions.labels) & valid
    metrics = {
        "explained_variation": explained_variation(regions, pixels),
        "compactness": float(area @ roundness / total),
        "size_variation": float(area[area > 0].std() / area[area > 0].mean()),
        "contour_density": float(np.count_nonzero(border) / total),
    }
    if truths:
        near = _dilate(border, round(_RECALL_TOLERANCE * math.hypot(*valid.shape)))
        if labelled is not None:
            regions = Regions(np.where(labelled, regions.labels, regions.start - 1), regions.start, regions.slots - 1)
            valid = valid & labelled & ~border_mask(labelled)
            if not regions.area[1:].any():
                raise ImageError("its truth gives no valid pixel a class")
        rows = [_against(regions, truth, near, valid) for truth in truths]
        names = ("boundary_recall", "undersegmentation_error", "achievable_accuracy")
        metrics.update(zip(names, np.mean(rows, axis=0).tolist(), strict=True))
    return metrics


def _against(regions: Regions, truth: Array, near_border: Array, valid: Array) -> tuple[float, float, float]:
    true_border = border_mask(truth) & valid
    recall = near_border[true_border].mean() if true_border.any() else 1.0
    slots, _, pixels = overlaps(regions, truth)
    largest = np.zeros(regions.slots, np.int64)
    np.maximum.at(largest, slots, pixels)
    leak = np.minimum(pixels, regions.area[slots] - pixels).sum()
    return recall, leak / pixels.sum(), largest.sum() / pixels.sum()


def _dilate(mask: Array, radius: int) -> Array:
    mask = mask.copy()
    for axis in range(mask.ndim):
        for _ in range(radius):
            mask[along(axis, slice(1, None))] |= mask[along(axis, slice(-1))]
            mask[along(axis, slice(-1))] |= mask[along(axis, slice(1, None))]
    return mask
