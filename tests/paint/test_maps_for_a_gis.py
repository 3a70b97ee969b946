"""Class maps that open in colour, and tables that were edited in a GIS."""

import sqlite3
from contextlib import closing

import numpy as np
import pyogrio.raw
import pytest
import rasterio

from tests.read.samples import RGB, geotiff
from tests.support import slic

TRUTH = 1 + (np.indices(RGB.shape[:2])[1] // 31).astype(np.uint8)


@pytest.fixture(params=[[], ["--window", "32"]], ids=["memory", "windows"])
def results(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    geotiff(tmp_path / "a.tif", RGB)
    geotiff(tmp_path / "truth.tif", TRUTH)
    slic(
        "segment",
        "a.tif",
        "-k",
        "12",
        "--truth",
        "truth.tif",
        "--save",
        "labels,snapped,polygons",
        "-o",
        "run",
        *request.param,
    )


def values_and_colors(path):
    with rasterio.open(path) as file:
        has_colors = file.colorinterp[0] == rasterio.enums.ColorInterp.palette
        return file.read(1), [file.colormap(1)[value] for value in (1, 2, 3)] if has_colors else None


def test_the_classes_of_a_geopackage_are_painted_like_snapped(results):
    slic("paint", "run", "run/polygons", "--column", "class", "-o", "maps")
    (painted, colors), (snapped, its_colors) = map(values_and_colors, ("maps/a.tif", "run/snapped/a.tif"))
    assert np.array_equal(painted, snapped)
    assert colors == its_colors
    assert len(set(colors)) == 3
    slic("paint", "run", "run/polygons", "--column", "purity", "-o", "shares")
    assert values_and_colors("shares/a.tif")[1] is None


def test_a_column_that_was_added_in_a_gis(results):
    described, _, shapes, _ = pyogrio.raw.read("run/polygons/a.gpkg")
    cover = np.array(["wood", None, "crop"] * 4, object)
    columns = [np.arange(12)[::-1], cover[::-1]], ["label", "Cover"]
    pyogrio.raw.write("edited.gpkg", shapes, *columns, crs=described["crs"], geometry_type="Polygon")
    with closing(sqlite3.connect("edited.gpkg")) as database:  # as QGIS does when it saves a style
        database.execute("CREATE TABLE layer_styles (id INTEGER PRIMARY KEY, styleQML TEXT)")
    slic("paint", "run", "edited.gpkg", "--column", "cover", "-o", "maps")
    expected = np.array([2, 0, 1] * 4)[values_and_colors("run/labels/a.tif")[0]]
    assert np.array_equal(values_and_colors("maps/a.tif")[0], expected)
    assert "it has label, Cover" in slic("paint", "run", "edited.gpkg", "--column", "crop", "-o", "x", status=1).stderr
