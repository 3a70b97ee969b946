"""CSV with every digit of every number."""

from collections.abc import Iterable, Mapping
from itertools import groupby

import numpy as np

from slic_cli.raster import Array

_ROWS_AT_ONCE = 1 << 14
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def encode_table(columns: Mapping[str, Array]) -> bytes:
    return table_header(columns) + table_rows(columns)


def table_header(names: Iterable[str]) -> bytes:
    return ",".join(names).encode() + b"\n"


def table_rows(columns: Mapping[str, Array]) -> bytes:
    """The lines below the header, so that a long table can be made in parts."""
    groups = [list(alike) for _, alike in groupby(columns.values(), lambda values: values.dtype.kind)]
    lines = []
    for start in range(0, len(groups[0][0]), _ROWS_AT_ONCE):
        blocks = (np.stack([values[start : start + _ROWS_AT_ONCE] for values in group], axis=1) for group in groups)
        lines.append(b"\n".join(map(b",".join, zip(*map(_cells, blocks), strict=True))) + b"\n")
    return b"".join(lines)


def _cells(block: Array) -> list[bytes]:
    """For each row of a (rows, columns) block, its cells joined by commas."""
    import orjson

    if block.dtype.kind in "UO":
        return [",".join(map(_quoted, row)).encode() for row in block.tolist()]
    if block.dtype.kind == "f":
        block = block.astype(np.float64, copy=False)
    # A JSON array of numbers is nearly CSV, and orjson prints a whole block many times quicker than `repr` does.
    rows = orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY)[2:-2].replace(b"null", b"nan").split(b"],[")
    for index in np.unique(np.nonzero(np.isinf(block))[0]):
        rows[index] = ",".join(map(repr, block[index].tolist())).encode()
    return rows


def _quoted(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a class name as a formula."""
    return '"' + "'" * text.startswith(FORMULA_STARTS) + text.replace('"', '""') + '"'
