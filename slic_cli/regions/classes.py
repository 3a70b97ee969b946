"""How superpixels overlap the classes of a reference map."""

import numpy as np

from slic_cli.raster import Array
from slic_cli.regions.statistics import Regions


def overlaps(regions: Regions, truth: Array) -> tuple[Array, Array, Array]:
    """(slot, class, pixels) for each superpixel and class that share pixels, sorted by slot and then class."""
    flat = truth.ravel()
    begins = np.ones(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:])
    begins[regions.runs.starts] = True
    starts = np.flatnonzero(begins)
    slots = regions.labels.ravel()[starts].astype(np.int64) + (1 - regions.start)
    classes, rank = np.unique(flat[starts], return_inverse=True)
    pairs, pair = np.unique(slots * len(classes) + rank, return_inverse=True)
    pixels = np.bincount(pair, np.diff(starts, append=flat.size)).astype(np.int64)
    real = pairs >= len(classes)
    return pairs[real] // len(classes), classes[pairs[real] % len(classes)].astype(np.int64), pixels[real]


def majority(regions: Regions, truth: Array, ignore: int | None) -> tuple[Array, Array]:
    """For each slot, the commonest class (the lowest, in a tie) and its share of the pixels that are not ignored."""
    slots, classes, pixels = overlaps(regions, truth)
    if ignore is not None:
        slots, classes, pixels = (values[classes != ignore] for values in (slots, classes, pixels))
    order = np.lexsort((-pixels, slots))
    winners = order[np.diff(slots[order], prepend=-1) > 0]
    best, purity = np.full(regions.slots, ignore or 0, np.int64), np.zeros(regions.slots)
    best[slots[winners]] = classes[winners]
    purity[slots[winners]] = pixels[winners] / np.bincount(slots, pixels)[slots[winners]]
    return best, purity


def snap(regions: Regions, truth: Array, ignore: int | None) -> Array:
    """`truth` with each superpixel set to its majority class. Pixels in no superpixel keep theirs."""
    snapped = regions.paint(majority(regions, truth, ignore)[0].astype(truth.dtype))
    if regions.area[0]:
        np.copyto(snapped, truth, where=regions.labels < regions.start)
    return snapped
