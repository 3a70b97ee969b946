"""Tables as pandas, R and spreadsheets save them."""

import math

import numpy as np
import pytest

from slic_cli.errors import ImageError
from slic_cli.paint.coding import Coding
from slic_cli.paint.column import read_column


@pytest.fixture
def read(tmp_path):
    def column(text, known=range(4)):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_column(tmp_path / "table.csv", "p", known)

    return column


@pytest.mark.parametrize(
    "text",
    [
        "label,p\n0,0.5\n2,-1250.25\n",
        ",label,p\n0,2.0,-1250.25\n1,0.0,5e-1\n2,1.0,\n",
        '"","label","p"\n"1",0,0.5\n"2",1,NA\n"3",2e+00,-1250.25\n',
        '"";"label";"p"\r\n"1";0;0,5\r\n"3";2;-1250,25\r\n',
        "\ufefflabel;p;;\r\n0;0,5;;\r\n;;;\r\n2;-1250,25;;\r\n3;#N/A;;",
        "sep=;\rMy predictions\r\rP ; Label\r0.5 ; 0\r-1250.25 ; 2\r",
        'label\tnote\tp\n0\t"two\nlines"\t0.5\n2\ta, b\t\u22121250.25\n\n',
        'label,p\n0,"0,5"\n2,"-1250,25"\n',
    ],
)
def test_the_same_numbers_however_they_are_saved(read, text):
    column = read(text)
    assert dict(zip(column.labels.tolist(), column.numbers.tolist(), strict=True)) == {0: 0.5, 2: -1250.25}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,p\n0,1\n7,1\n-1,1\n", "unknown labels: 7, -1.*from 0 to 3"),
        ("label,p\n0,1\n2,1\n2,\n", "repeated labels: 2"),
        ("label,p\n0,1\nTotal,1\n", "line 3 has the label 'Total'"),
        ("label,p\n0,1\n,1\n", "line 3 has the label ''"),
        ("label,p\n0.5,1\n", "line 2 has the label '0.5'"),
        ("id,p\n0,1\n", "no column named label"),
        ("", "no column named label"),
        ("label,q\n0,1\n", "no column named 'p'; it has label, q"),
        ("label,p,p\n0,1,2\n", "2 columns named 'p'"),
        ("label,p\n0,0,5\n", "line 2 has 3 cells"),
        ("label,p\n0,1\n1", "line 3 has 1 cells"),
        ('label,p\n0,"a\n1,b\n', "not a sound CSV"),
        ('label,p\n0,"1,250"\n1,7\n', "line 2 has '1,250', which may be"),
        ("label;p\n0;7\n1;1.250\n", "line 3 has '1.250', which may be"),
        ("label;p\n0;0,5\n1;0.25\n", "mixes decimal points"),
        ("label,p\n0,1\n1,2\n2,#DIV/0!\n", "line 4 has '#DIV/0!'"),
        ("label,p\n0,10%\n1,20%\n", "line 2 has '10%'"),
        ("label,p\n0,forêt\n".encode("cp1252"), "CSV UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(read, text, message):
    with pytest.raises(ImageError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("cells", "dtype", "expected"),
    [
        ("0 3 1.0", "uint8", [0, 3, 1, 255]),
        ("TRUE False true", "uint8", [1, 0, 1, 255]),
        ("0 255 1", "uint16", [0, 255, 1, 65535]),
        ("0 -1 1", "int32", [0, -1, 1, -(2**31)]),
        ("0.5 2 Inf", "float32", [0.5, 2, math.inf, math.nan]),
        ("0.1 2 NaN", "float64", [0.1, 2, math.nan, math.nan]),
        ("water forêt None", "uint8", [3, 2, 1, 0]),
    ],
)
def test_values_are_stored_exactly(read, cells, dtype, expected):
    column = read("label,p\n" + "".join(f"{at},{cell}\n" for at, cell in enumerate(cells.split(), 1)), range(1, 5))
    table = Coding.choose([column]).table(column, range(1, 5))
    assert table.dtype == dtype
    np.testing.assert_array_equal(table, expected)
