"""Outputs as a GIS meets them: placed whole, valid, and with nothing stale beside them."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
import rasterio
import shapely
import tifffile
from pyogrio import raw
from rasterio import Affine, warp
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

from slic_cli.batch import integrity
from tests.outputs.making import UTM, Maker, geotiff, pixels_of
from tests.support import disc, posix_only, slic

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

ROTATED_POLE = "+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=40 +lon_0=18 +datum=WGS84"
SITE_GRID = 'LOCAL_CS["site",UNIT["metre",1]]'


def paint(folder, *options):
    (folder / "table.csv").write_text("label,cover\n0,water\n1,forest\n2,water\n")
    slic("paint", folder / "out", folder / "table.csv", "--column", "cover", "-o", folder / "maps", *options)
    return folder / "maps/a.tif"


def test_a_system_that_geotiff_has_no_keys_for_is_kept(tmp_path):
    image = geotiff(tmp_path / "a.tif", disc(), crs=ROTATED_POLE, transform=Affine(0.1, 0, 0, 0, -0.1, 5))
    slic("segment", image, "--n-segments", 4, "--save", "labels,mean", "-o", tmp_path / "out")
    with rasterio.open(image) as source:
        for path in (tmp_path / "out/labels/a.tif", tmp_path / "out/mean/a.tif", paint(tmp_path)):
            with rasterio.open(path) as file:
                assert file.crs
                assert (file.crs, file.transform) == (source.crs, source.transform)


def test_rpcs_place_polygons_at_their_mean_height(tmp_path):
    one, by_longitude, by_latitude, by_height = np.eye(20)[:4]
    lines, samples = list(-by_latitude), list(by_longitude + by_height / 10)
    rpcs = RPC(2000, 500, 45, 0.1, list(one), lines, 48, 48, 15, 0.1, list(one), samples, 48, 48)
    maker = Maker(geotiff(tmp_path / "a.tif", disc(), rpcs=rpcs), n_segments=4, save="polygons")
    with RPCTransformer(rpcs) as model:
        (west, east), (south, north) = model.xy([96, 0], [0, 96], [2000, 2000], offset="ul")
    shapes = shapely.from_wkb(raw.read(maker.in_memory()["polygons"])[2])
    assert shapely.total_bounds(shapes) == pytest.approx((west, south, east, north), abs=1e-4)


def test_overviews_declare_nodata_and_come_in_the_order_of_a_cog(tmp_path):
    values = np.tile(disc(), (6, 12)) * (np.arange(1152) >= 500)
    image = geotiff(tmp_path / "a.tif", values, nodata=0, **UTM)
    slic("segment", image, "--n-segments", 12, "--window", 512, "-o", tmp_path / "out")
    for path in (tmp_path / "out/labels/a.tif", paint(tmp_path)):
        with rasterio.open(path) as full:
            assert full.overviews(1)
            for level in range(len(full.overviews(1))):
                with rasterio.open(path, OVERVIEW_LEVEL=level) as file:
                    assert file.nodata == full.nodata is not None
                    assert not file.read_masks(1)[:, : file.width // 3].any()
        with tifffile.TiffFile(path) as file:
            tags = [page.offset for page in file.pages]
            tiles = [offset for page in list(file.pages)[::-1] for offset in page.dataoffsets]
        assert tags[0] == 8
        assert tags + tiles == sorted(tags + tiles)


def test_what_a_gis_left_goes_with_the_old_file(tmp_path):
    def display(path):
        with rasterio.open(path) as file:
            geotiff(Path(f"{path}.ovr"), pixels_of(file)[::2, ::2], **UTM)
            file.stats()
        with rasterio.open(path) as file:
            assert file.overviews(1) == [2]

    command = "segment", geotiff(tmp_path / "a.tif", disc(), **UTM), "-o", tmp_path / "out", "--overwrite"
    slic(*command, "--n-segments", 4)
    paths = tmp_path / "out/labels/a.tif", paint(tmp_path)
    for path in paths:
        display(path)
    slic(*command, "--n-segments", 9)
    paint(tmp_path, "--overwrite")
    for path in paths:
        with rasterio.open(path) as file:
            assert (file.overviews(1), file.tags(1).get("STATISTICS_MEAN")) == ([], None)


@posix_only
def test_an_edited_geopackage_on_a_windows_share_is_not_damaged(tmp_path, monkeypatch):
    path = Maker(geotiff(tmp_path / "a.tif", disc(), **UTM), n_segments=4, save="polygons").in_memory()["polygons"]
    written = integrity.digest_if_any(str(path))
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE notes (note TEXT)")

    class OnShare(PureWindowsPath):
        def absolute(self):
            return self

    # The first folder stands for the host: POSIX reads //tmp/x as /tmp/x.
    monkeypatch.setattr(integrity, "Path", lambda name: OnShare(f"/{name}"))
    assert not integrity.is_damaged(str(path), written)
    path.write_bytes(path.read_bytes()[:9000])
    assert integrity.is_damaged(str(path), written)


@pytest.mark.parametrize(
    "name", ["wow! 100% #1", pytest.param("caf\udce9", marks=posix_only)], ids=["punctuation", "not utf-8"]
)
def test_geopackages_in_folders_with_odd_names(tmp_path, name):
    try:
        (out := tmp_path / name).mkdir()
    except OSError:
        pytest.skip("the file system wants UTF-8")
    command = "segment", geotiff(tmp_path / "a.tif", disc(), **UTM), "--n-segments", 4, "--save", "polygons", "-o", out
    slic(*command)
    path = out / "polygons/a.gpkg"
    copy = shutil.copy(path, tmp_path)
    assert shapely.area(shapely.from_wkb(raw.read(copy)[2])).sum() == 960**2
    with closing(sqlite3.connect(os.fsencode(path))) as database:
        database.execute("CREATE TABLE notes (note TEXT)")
    edited = path.read_bytes()
    slic(*command)
    assert path.read_bytes() == edited


@pytest.mark.parametrize("crs", [SITE_GRID, "+proj=longlat +R=3396190"], ids=["site", "mars"])
def test_geojson_needs_longitudes_on_earth(tmp_path, crs):
    image = geotiff(tmp_path / "a.tif", disc(), crs=crs, transform=Affine(0.1, 0, 0, 0, -0.1, 5))
    done = slic("segment", image, "--save", "polygons", "--polygon-format", "geojson", "-o", tmp_path / "out", status=1)
    assert "gpkg" in done.stderr
    assert "PROJ" not in done.stderr


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:3031", Affine(1000, 0, -48_300, 0, -1000, 47_600)),
        ("EPSG:3413", Affine(1000, 0, -48_000, 0, -1000, 48_000)),
        ("EPSG:3031", Affine(1000, 0, 0, 0, -1000, 0)),
        ("EPSG:32660", Affine(3000, 0, 6e5, 0, -3000, 5.8e6)),
        ("EPSG:4326", Affine(3.75, 0, 0, 0, -1.875, 90)),
    ],
    ids=["round a pole", "pole on a corner", "pole at the edge", "across 180", "from 0 to 360"],
)
@pytest.mark.parametrize("count", [1, 30])
def test_geojson_is_valid_and_holds_its_pixels(tmp_path, crs, transform, count):
    image = geotiff(tmp_path / "a.tif", disc(), crs=crs, transform=transform)
    paths = Maker(image, n_segments=count, save="labels,polygons", polygon_format="geojson").in_memory()
    with rasterio.open(paths["labels"]) as file:
        labels = file.read(1).ravel()
        x, y = np.array(warp.transform(crs, "EPSG:4326", *file.xy(*np.indices(file.shape).reshape(2, -1))))
    for feature in json.loads(paths["polygons"].read_text())["features"]:
        shape = shapely.geometry.shape(feature["geometry"])
        assert shape.is_valid
        assert shapely.box(-180, -90, 180, 90).covers(shape)
        holds = shapely.intersects_xy(shape, (x + 180) % 360 - 180, y)
        assert np.array_equal(holds, labels == feature["properties"]["label"])
