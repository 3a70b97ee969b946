"""How superpixels overlap the classes of a reference map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.errors import ImageError
from slic_cli.raster import Array, as_classes, describe
from slic_cli.regions.runs import Regions, group_starts, sum_by_pair
from slic_cli.regions.table import Columns


class TruthFile(Protocol):
    """What `Classes` takes from a truth that was read from a file."""

    @property
    def maps(self) -> Sequence[Array]: ...
    @property
    def labelled(self) -> Array | None: ...
    @property
    def names(self) -> Mapping[int, str] | None: ...
    @property
    def nodata(self) -> int | None: ...


@dataclass(frozen=True)
class Classes:
    """A class map.

    numbers   whole numbers, in the image's shape
    labelled  where a pixel has a class, or None if all do
    names     the text of each number, if the classes are text
    nodata    the file's own number for "no class"
    """

    numbers: Array
    labelled: Array | None = None
    names: Mapping[int, str] | None = None
    nodata: int | None = None

    @staticmethod
    def of(truth: TruthFile) -> "Classes":
        return Classes(truth.maps[0], truth.labelled, truth.names, truth.nodata)

    @staticmethod
    def checked(truth: "ArrayLike | Classes", shape: tuple[int, ...]) -> "Classes":
        """From a caller's array. The masked pixels of a masked array have no class."""
        if isinstance(truth, np.ma.MaskedArray):
            truth = Classes(truth.filled(0), ~np.ma.getmaskarray(truth))
        elif not isinstance(truth, Classes):
            truth = Classes(np.asarray(truth))
        if truth.numbers.shape != shape:
            raise ImageError(f"the truth is {describe(truth.numbers.shape)} but the image is {describe(shape)}")
        return replace(truth, numbers=as_classes(truth.numbers))

    def no_class(self, ignore: int | None) -> int:
        """The class of a superpixel in which no pixel has a vote."""
        return ignore if ignore is not None else self.nodata if self.nodata is not None else -1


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


def class_columns(votes: Array, ids: Array, area: Array, no_class: int) -> Columns:
    """`class` (the commonest, and the lowest in a tie), `purity` and `labelled` of the superpixels `ids`."""
    rows, (_, classes, pixels) = np.searchsorted(ids, votes[0]), votes
    order = np.lexsort((classes, -pixels, rows))
    winners = order[group_starts(rows[order])]
    best, purity, total = np.full(len(ids), no_class, np.int64), np.zeros(len(ids)), np.bincount(rows, pixels, len(ids))
    best[rows[winners]] = classes[winners]
    purity[rows[winners]] = pixels[winners] / total[rows[winners]]
    return {"class": best, "purity": purity, "labelled": total / area}


def with_names(columns: Columns, names: Mapping[int, str] | None) -> Columns:
    """The same columns with text classes as text, which is empty where no pixel has a vote."""
    if not names:
        return columns
    numbers = np.where(columns["labelled"] > 0, columns["class"], max(names) + 1)
    return columns | {"class": np.append(name_table(names), [""])[numbers]}


def name_table(names: Mapping[int, str]) -> Array:
    """The names as an array that a class number indexes."""
    return np.array([names.get(number, "") for number in range(max(names) + 1)])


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
