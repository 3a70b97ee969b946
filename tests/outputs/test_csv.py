import csv
import io

import numpy as np

from slic_cli.write.csv import encode_table


def rows(columns):
    return list(csv.reader(io.StringIO(encode_table(columns).decode(), newline="")))


def test_every_number_is_read_back_exactly():
    random = np.random.default_rng(0)
    any_float = random.integers(0, 1 << 63, 20_000).view(np.float64).copy()
    any_float[:5] = np.nan, np.inf, -np.inf, -0.0, 5e-324
    columns = {
        "signed": random.integers(-(1 << 63), 1 << 63, 20_000),
        "small": random.integers(-9, 9, 20_000, np.int8),
        "unsigned": random.integers(0, 1 << 64, 20_000, np.uint64),
        "double": any_float,
        "single": random.normal(size=20_000).astype(np.float32),
    }
    header, *body = rows(columns)
    assert header == list(columns)
    for cells, values in zip(zip(*body, strict=True), columns.values(), strict=True):
        parse = float if values.dtype.kind == "f" else int
        assert [repr(parse(cell)) for cell in cells] == list(map(repr, values.tolist()))


def test_class_names_stay_text():
    names = np.array(["", 'a "b", c', "two\nlines", "=1+1", "forêt"])
    found = rows({"label": np.arange(5), "class": names})
    assert [row[1] for row in found[1:]] == ["", 'a "b", c', "two\nlines", "'=1+1", "forêt"]


def test_a_table_without_rows_has_its_header():
    assert encode_table({"label": np.arange(0), "area": np.arange(0)}) == b"label,area\n"
