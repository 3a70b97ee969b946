"""How a column's values are stored in the painted maps. All the maps of one command use the same coding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slic_cli.paint.column import Column
from slic_cli.raster import Array

# Types for whole numbers, smallest first, each with a nodata value at one end of its range.
_WHOLE_TYPES = (("uint8", 255), ("uint16", 65535), ("int32", -(1 << 31)))
# More whole numbers than this are rather counts or scores than classes.
_MOST_CLASSES = 64


@dataclass(frozen=True)
class Coding:
    """Text classes are numbered from 1 in the order of `names`, which is None for a column of numbers."""

    dtype: str
    nodata: float
    names: Array | None = None
    has_classes: bool = False

    @staticmethod
    def choose(columns: Sequence[Column], classes: Sequence[str] = ()) -> "Coding":
        """The smallest type that holds every value exactly, and a nodata value besides.

        The truth's text `classes` keep their numbers, if the columns name any of them. Columns that hold nothing
        else are text, even if they look like numbers.
        """
        each = [column.numbers for column in columns if column.numbers is not None]
        if len(each) < len(columns) or (classes and all(column.are_classes for column in columns)):
            names = np.unique(np.concatenate([column.cells for column in columns]))
            if not set(classes).isdisjoint(names.tolist()):
                names = np.array([*classes, *(one for one in names.tolist() if one not in classes)], names.dtype)
            return Coding(next(name for name, _ in _WHOLE_TYPES if len(names) <= np.iinfo(name).max), 0, names, True)
        numbers = np.concatenate([[0.0], *each])
        if (numbers == np.rint(numbers)).all():
            for name, nodata in _WHOLE_TYPES:
                limits = np.iinfo(name)
                if limits.min <= numbers.min() and numbers.max() <= limits.max and nodata not in numbers:
                    return Coding(name, nodata, has_classes=len(np.unique(numbers)) <= _MOST_CLASSES)
        with np.errstate(over="ignore"):
            return Coding("float32" if (numbers.astype(np.float32) == numbers).all() else "float64", math.nan)

    def table(self, column: Column, ids: range) -> Array:
        """The stored value for each of `ids`."""
        table, values = np.full(len(ids), self.nodata, self.dtype), column.numbers
        if self.names is not None:
            code_of = {name: code for code, name in enumerate(self.names.tolist(), 1)}
            values = np.fromiter(map(code_of.__getitem__, column.cells), np.int32, len(column.cells))
        table[column.labels - ids.start] = values
        return table
