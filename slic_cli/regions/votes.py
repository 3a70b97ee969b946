"""How superpixels overlap the classes of a reference map."""

import numpy as np

from slic_cli.classes import Classes
from slic_cli.raster import Array
from slic_cli.regions.runs import Regions, group_starts, sum_by_pair


def overlaps(regions: Regions, truth: Array, labelled: Array | None = None) -> Array:
    """(3, n): slot, class and pixels for each superpixel and class that share pixels, sorted by slot and then class."""
    flat = truth.ravel()
    begins = np.ones(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=begins[1:])
    begins[regions.runs.starts] = True
    if labelled is not None:
        begins[group_starts(labelled.ravel())] = True
    starts = np.flatnonzero(begins)
    slots = regions.labels.ravel()[starts].astype(np.int64) + (1 - regions.start)
    counted = slots > 0 if labelled is None else (slots > 0) & labelled.ravel()[starts]
    return sum_by_pair(slots[counted], flat[starts[counted]], np.diff(starts, append=flat.size)[counted])


def count_votes(regions: Regions, classes: Classes, ignore: int | None) -> Array:
    """`overlaps` by id from 0, without the ignored class."""
    votes = overlaps(regions, classes.numbers, classes.labelled)
    votes[0] -= 1
    return votes if ignore is None else votes[:, votes[1] != ignore]


def class_columns(votes: Array, ids: Array, area: Array, no_class: int) -> dict[str, Array]:
    """`class` (the commonest, and the lowest in a tie), `purity` and `labelled` of the superpixels `ids`."""
    rows, (_, classes, pixels) = np.searchsorted(ids, votes[0]), votes
    order = np.lexsort((classes, -pixels, rows))
    winners = order[group_starts(rows[order])]
    best, purity, total = np.full(len(ids), no_class, np.int64), np.zeros(len(ids)), np.bincount(rows, pixels, len(ids))
    best[rows[winners]] = classes[winners]
    purity[rows[winners]] = pixels[winners] / total[rows[winners]]
    return {"class": best, "purity": purity, "labelled": total / area}


def snapped_type(classes: Classes, ignore: int | None) -> np.dtype[np.generic]:
    """The truth's own type, widened if it cannot hold the number for "no class"."""
    dtype, blank = classes.numbers.dtype, classes.no_class(ignore)
    if classes.labelled is None or np.iinfo(dtype).min <= blank <= np.iinfo(dtype).max:
        return dtype
    wider = np.promote_types(dtype, np.min_scalar_type(blank))
    return wider if wider.kind in "iu" else np.dtype(np.int64)


def snap(painted: Array, valid: Array, classes: Classes, ignore: int | None) -> Array:
    """Finish a map of majority classes, in place: pixels in no superpixel keep their own class."""
    np.copyto(painted, classes.numbers, where=~valid)
    if classes.labelled is not None:
        painted[~(valid | classes.labelled)] = classes.no_class(ignore)
    return painted
