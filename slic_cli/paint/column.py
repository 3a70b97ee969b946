"""One column of a CSV, as pandas, R or a spreadsheet saves it, or of a GeoPackage."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.read.find.inputs import locate
from slic_cli.read.guard import explained
from slic_cli.write.csv import FORMULA_STARTS

_TEXT = np.dtypes.StringDType()
_SEPARATORS = ",;\t|"
_LINES_ABOVE_HEADER, _ROWS_AT_ONCE, _MOST_NAMED = 20, 1 << 16, 10
_BLANKS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# Digits with signs, separators, a percent sign or a currency, as a spreadsheet displays them.
_DISPLAYED_NUMBER = re.compile(r"[-+\u2212($€£\s]*\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[-)%$€£\s]*")


@dataclass(frozen=True)
class Column:
    """The rows that have a value: their labels, their cells as text, and the same as numbers if they all are.

    `are_classes` says that every cell is one of the truth's text classes.
    """

    labels: Array
    cells: Array
    numbers: Array | None
    are_classes: bool = False


def read_column(path: Path, name: str, known: range, classes: Sequence[str] = ()) -> Column:
    """Every label must be `known`, and occur once. Errors do not repeat the file's name.

    Among text, one of the truth's `classes` is never a blank, even if it is spelled NA.
    """
    separator, rows = (",", _geopackage_rows(path, name)) if path.suffix.lower() == ".gpkg" else _csv_rows(path, name)
    lines, label_cells, cells = np.strings.strip(rows).T
    labels = _labels(label_cells, lines, separator, known)
    filled = np.all([cells != blank for blank in _BLANKS], axis=0)
    named = np.any([filled, *(cells == blank for blank in _BLANKS if blank in classes)], axis=0)
    are_classes = bool(classes) and set(map(_as_name, set(cells[named].tolist()))) <= set(classes)
    numbers = None
    # Classes such as 1.1 and 1.1.1 need not be sound numbers.
    with suppress(ImageError) if are_classes else nullcontext():
        if not are_classes or (named == filled).all():
            numbers = _numbers(cells[filled], lines[filled], separator)
    if numbers is not None:
        return Column(labels[filled], cells[filled], numbers, are_classes)
    return Column(labels[named], np.array(list(map(_as_name, cells[named])), _TEXT), None, are_classes)


def _csv_rows(path: Path, name: str) -> tuple[str, Array]:
    """The separator, and each row's line number, label and value."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            separator, rows = _find_header(file, name)
            chunks = [np.array(chunk, _TEXT) for chunk in iter(lambda: list(islice(rows, _ROWS_AT_ONCE)), [])]
    except UnicodeDecodeError:
        raise ImageError("it is not UTF-8 text: save it as CSV UTF-8") from None
    except OSError as error:
        raise ImageError(f"cannot read it: {error.strerror}") from error
    except csv.Error as error:
        raise ImageError(f"it is not a sound CSV file: {error}") from error
    return separator, np.concatenate([np.empty((0, 3), _TEXT), *chunks])


def _geopackage_rows(path: Path, name: str) -> Array:
    """As text, so that the same rules hold as for a CSV. A feature's id stands for the line."""
    from slic_cli.read.polygon_files import read_attributes  # slow to import

    with explained():
        ids, columns = read_attributes(
            locate(path), lambda held: [held[_position(held, one)] for one in ("label", name)]
        )
    return np.array([["" if cell is None else str(cell) for cell in one.tolist()] for one in (ids, *columns)], _TEXT).T


@lru_cache(maxsize=4096)
def _as_name(cell: str) -> str:
    """In one Unicode form, and without the apostrophe that keeps a spreadsheet from taking it for a formula."""
    return unicodedata.normalize("NFC", cell.removeprefix("'") if cell[1:].startswith(FORMULA_STARTS) else cell)


def _find_header(file: TextIO, name: str) -> tuple[str, Iterator[tuple[str, str, str]]]:
    """The separator is the one that sets `label` apart in the header. A title may stand above that."""
    for number, line in enumerate(islice(file, _LINES_ABOVE_HEADER), 1):
        for separator in _SEPARATORS:
            header = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
            if "label" in map(str.casefold, header):
                return separator, _rows(file, separator, header, number, name)
    raise ImageError("it has no column named label: keep that column of the features, and the header line")


def _position(header: list[str], name: str) -> int:
    found = [at for at, cell in enumerate(header) if cell == name]
    found = found or [at for at, cell in enumerate(header) if cell.casefold() == name.casefold()]
    if not found:
        raise ImageError(f"it has no column named {name!r}; it has {', '.join(filter(None, header))}")
    if len(found) > 1:
        raise ImageError(f"it has {len(found)} columns named {name!r}: rename all but one")
    return found[0]


def _rows(file: TextIO, separator: str, header: list[str], above: int, name: str) -> Iterator[tuple[str, str, str]]:
    """(line number, label, value) for each row that is not empty."""
    label, value = _position(header, "label"), _position(header, name)
    width = len(header) - next(at for at, cell in enumerate(reversed(header)) if cell)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    for row in reader:
        if len(row) == width and row[label]:
            yield str(above + reader.line_num), row[label], row[value]
        elif "".join(row).strip():
            line = above + reader.line_num
            if len(row) <= max(label, value) or "".join(row[width:]).strip():
                raise ImageError(
                    f"line {line} has {len(row)} cells, but the header has {width}: "
                    f"name every column, and put quotes around cells that contain {separator!r}"
                )
            yield str(line), row[label], row[value]


def _labels(cells: Array, lines: Array, separator: str, known: range) -> Array:
    numbers = _as_floats(cells, lines, separator)
    if numbers is None or not (np.isfinite(numbers) & (numbers == np.rint(numbers))).all():
        at = next((at for at, cell in enumerate(cells) if not re.fullmatch(r"-?\d+([.,]0*)?", cell)), 0)
        raise ImageError(f"line {lines[at]} has the label {cells[at]!r}, which is not a whole number")
    unknown = (numbers < known.start) | (numbers >= known.stop)
    if unknown.any():
        ids = f"run from {known.start} to {known.stop - 1}" if known else "are all invalid"
        raise ImageError(
            f"unknown labels: {_some(cells[unknown])}. The image's labels {ids}; is this table from another run?"
        )
    labels = numbers.astype(np.int64)
    repeated = np.flatnonzero(np.bincount(labels) > 1)
    if len(repeated):
        raise ImageError(f"repeated labels: {_some(repeated)}. Give each superpixel one row")
    return labels


def _some(values: Array) -> str:
    more = len(values) - _MOST_NAMED
    return ", ".join(map(str, values[:_MOST_NAMED])) + (f" and {more:,} more" if more > 0 else "")


def _numbers(cells: Array, lines: Array, separator: str) -> Array | None:
    """None for text classes. A column of numbers with a stray cell must not be taken for those."""
    numbers = _as_floats(cells, lines, separator)
    if numbers is not None:
        return numbers
    distinct, counts = np.unique(cells, return_counts=True)
    if {cell.lower() for cell in distinct} <= {"true", "false"}:
        return np.asarray(np.strings.str_len(cells) == len("true"), np.float64)
    if 2 * counts[[bool(_DISPLAYED_NUMBER.fullmatch(cell)) for cell in distinct]].sum() > len(cells):
        at = next((at for at, cell in enumerate(cells) if not _PLAIN_NUMBER.fullmatch(cell)), None)
        if at is None:
            raise ImageError("the column mixes decimal points and decimal commas: use one of them")
        raise ImageError(
            f"line {lines[at]} has {cells[at]!r} in a column of numbers: write plain numbers without units or "
            "thousands separators, and leave a cell empty where there is no value"
        )
    return None


def _as_floats(cells: Array, lines: Array, separator: str) -> Array | None:
    """With a decimal point or a decimal comma throughout, or else None."""
    has_point, has_comma = (np.strings.find(cells, mark) >= 0 for mark in ".,")
    if has_point.any() and has_comma.any():
        return None
    try:
        numbers = np.strings.replace(np.strings.replace(cells, ",", "."), "\N{MINUS SIGN}", "-").astype(np.float64)
    except ValueError:
        return None
    # Files with semicolons come from places where a point groups thousands. Elsewhere a comma does.
    doubtful = np.flatnonzero(has_point if separator == ";" else has_comma)
    if len(doubtful) and all(_THOUSANDS.fullmatch(cells[at]) for at in doubtful):
        raise ImageError(
            f"line {lines[doubtful[0]]} has {cells[doubtful[0]]!r}, which may be a fraction or thousands: "
            "save the table with commas between cells, decimal points and no thousands separators"
        )
    return np.asarray(numbers)
