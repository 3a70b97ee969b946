import json
import sqlite3
from contextlib import closing

import numpy as np
import pyogrio
import pyogrio.raw
import pytest
import rasterio
import shapely
import tifffile
from rasterio.features import rasterize
from rasterio.warp import transform_geom

from slic_cli.errors import ImageError
from slic_cli.regions import sections
from slic_cli.write import tiles, tiling
from tests.outputs.making import UTM, Maker, assert_same_arrays, geotiff
from tests.outputs.test_placement import PLACES
from tests.support import INSIDE, disc, save

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
MODES = pytest.mark.parametrize("mode", ["in_memory", "in_windows"])


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(sections, "_MOST_IN_A_SECTION", 7)
    monkeypatch.setattr(tiles, "_IMAGE_TILE", 64)
    monkeypatch.setattr(tiling, "_WINDOW_PIXELS", 64 * 64)


def read(path, **options):
    about, _, shapes, fields = pyogrio.raw.read(path, **options)
    return about["crs"], shapely.from_wkb(shapes), dict(zip(about["fields"], fields, strict=True))


def burn(shapes, labels, **options):
    return rasterize(zip(shapes, labels, strict=True), (96, 96), fill=-1, dtype="int32", **options)


@MODES
def test_a_geopackage_gives_the_labels_back(tmp_path, mode):
    mask = save(tmp_path / "mask.png", disc(noise=40) < 230)
    maker = Maker(geotiff(tmp_path / "a.tif", disc(), **UTM), n_segments=30, mask=mask, save="polygons", coarser=4)
    path = getattr(maker, mode)()["polygons"]
    crs, shapes, columns = read(path)
    assert (path.suffix, crs) == (".gpkg", "EPSG:32633")
    assert shapely.is_valid(shapes).all()
    assert shapely.coverage_is_valid(shapes)
    assert np.array_equal(burn(shapes, columns["label"], transform=UTM["transform"]), maker.result.labels)
    assert_same_arrays(columns, maker.result.features(coarser=(4,)))
    about = pyogrio.read_info(path)
    assert (about["features"], about["total_bounds"]) == (len(shapes), tuple(shapely.total_bounds(shapes)))
    assert about["capabilities"]["fast_spatial_filter"]
    box = (500_105, 3_999_505, 500_305, 3_999_705)
    assert sorted(read(path, bbox=box)[2]["label"]) == list(
        np.flatnonzero(shapely.intersects(shapes, shapely.box(*box)))
    )


def test_gdal_can_add_to_our_geopackage_and_keep_its_index(tmp_path):
    path = Maker(geotiff(tmp_path / "a.tif", disc(), **UTM), n_segments=5, save="polygons").in_memory()["polygons"]
    new = shapely.to_wkb([shapely.box(0, 0, 1, 1)])
    options = {"layer": "superpixels", "geometry_type": "Polygon", "crs": UTM["crs"], "append": True}
    pyogrio.raw.write(path, new, [np.array([99])], ["label"], **options)
    assert read(path, bbox=(0, 0, 2, 2))[2]["label"].tolist() == [99]
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("form", ["gpkg", "geojson"])
def test_superpixels_in_several_pieces(tmp_path, form):
    options = {"cleanup": "none", "compactness": 1, "n_segments": 9, "save": "polygons", "polygon_format": form}
    maker = Maker(save(tmp_path / "a.png", disc(noise=30)), **options)
    _, shapes, columns = read(maker.in_memory()["polygons"])
    assert shapely.get_num_geometries(shapes).max() > 1
    assert np.array_equal(burn(shapes, columns["label"]), maker.result.labels)


@MODES
def test_geojson_of_a_scene_follows_rfc_7946(tmp_path, mode):
    maker = Maker(geotiff(tmp_path / "a.tif", disc(), **UTM), n_segments=20, save="polygons", polygon_format="geojson")
    collection = json.loads(getattr(maker, mode)()["polygons"].read_bytes())
    assert collection.keys() == {"type", "features"}
    shapes = [shapely.geometry.shape(one["geometry"]) for one in collection["features"]]
    assert all(shape.exterior.is_ccw for shape in shapes)
    assert shapes[0].centroid.coords[0] == pytest.approx((15, 36.14), abs=0.02)
    back = [transform_geom("EPSG:4326", UTM["crs"], one["geometry"]) for one in collection["features"]]
    labels = [one["properties"]["label"] for one in collection["features"]]
    assert np.array_equal(burn(back, labels, transform=UTM["transform"]), maker.result.labels)


@pytest.mark.parametrize(
    "place",
    [
        {"crs": "EPSG:32660", "transform": rasterio.Affine(1000, 0, 7.9e5, 0, -1000, 1e5)},
        {"crs": "EPSG:4326", "transform": rasterio.Affine(0.01, 0, 179.505, 0, -0.01, 1)},
    ],
)
def test_geojson_is_cut_at_the_antimeridian(tmp_path, place):
    maker = Maker(geotiff(tmp_path / "a.tif", disc(), **place), n_segments=9, save="polygons", polygon_format="geojson")
    shapes = read(maker.in_memory()["polygons"])[1]
    assert shapely.is_valid(shapes).all()
    assert shapely.total_bounds(shapes)[::2].tolist() == [-180, 180]
    assert 0.7 < shapely.area(shapes).sum() < 1


@pytest.mark.parametrize(("place", "bounds"), [("gcps", (15, 44.904, 15.096, 45)), ("rpcs", (14.9, 44.9, 15.1, 45.1))])
def test_control_points_place_the_polygons(tmp_path, place, bounds):
    maker = Maker(geotiff(tmp_path / "a.tif", disc(), **PLACES[place]), n_segments=9, save="polygons")
    crs, shapes, _ = read(maker.in_memory()["polygons"])
    assert (crs, shapely.total_bounds(shapes)) == ("EPSG:4326", pytest.approx(bounds, abs=0.002))


def test_geojson_needs_a_known_coordinate_system(tmp_path):
    maker = Maker(geotiff(tmp_path / "a.tif", disc(), **PLACES["no system"]), save="polygons", polygon_format="geojson")
    with maker.scene, pytest.raises(ImageError, match="--polygon-format gpkg"):
        maker.foresee()


@MODES
def test_qupath_gets_detections_in_full_size_pixels(tmp_path, mode):
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=True) as tiff:
        tiff.write(disc().repeat(4, 0).repeat(4, 1), subifds=1, tile=(32, 32))
        tiff.write(disc(), subfiletype=1, tile=(32, 32))
    maker = Maker(tmp_path / "a.tif", level=1, n_segments=20, save="polygons")
    features = json.loads(getattr(maker, mode)()["polygons"].read_bytes())["features"]
    assert {one["properties"]["objectType"] for one in features} == {"detection"}
    rows = [one["properties"]["measurements"] for one in features]
    assert_same_arrays({name: np.array([row[name] for row in rows]) for name in rows[0]}, maker.result.features())
    burnt = burn([one["geometry"] for one in features], range(20), transform=rasterio.Affine.scale(4))
    assert np.array_equal(burnt, maker.result.labels)


def test_text_classes_become_qupaths_classifications(tmp_path):
    ring = [[0, 0], [48, 0], [48, 96], [0, 96], [0, 0]]
    drawn = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}}
    drawn["properties"] = {"objectType": "annotation", "classification": {"name": "Tumor"}}
    (tmp_path / "truth.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [drawn]}))
    maker = Maker(save(tmp_path / "a.png", disc()), n_segments=36, truth=tmp_path / "truth.geojson", save="polygons")
    found = [one["properties"] for one in json.loads(maker.in_memory()["polygons"].read_bytes())["features"]]
    assert {one.get("classification", {}).get("name") for one in found} == {"Tumor", None}
    assert all(isinstance(value, int | float) for one in found for value in one["measurements"].values())


@pytest.mark.parametrize("form", ["gpkg", "geojson"])
def test_no_valid_pixel_gives_a_file_with_no_features(tmp_path, form):
    mask = save(tmp_path / "mask.png", INSIDE & False)
    maker = Maker(geotiff(tmp_path / "a.tif", disc(), **UTM), mask=mask, save="polygons", polygon_format=form)
    assert len(read(maker.in_memory()["polygons"])[1]) == 0
