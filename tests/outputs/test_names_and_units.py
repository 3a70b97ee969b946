"""Bands by name, true colours, named columns, and places in the file's own coordinates."""

import numpy as np
import pytest
import rasterio
import tifffile

from slic_cli import segment, segment_files
from slic_cli.band_names import band_numbers, column_names, true_colors
from slic_cli.errors import ImageError, SettingError
from tests.read.samples import RGB, geotiff
from tests.support import load, save, slic

SENTINEL = tuple(f"T33UUP_20240612_{code}" for code in ("B02_10m", "B03_10m", "B04_10m", "B08_10m", "B8A_20m"))
WINDOWS = pytest.mark.parametrize("window", [None, 32], ids=["memory", "windows"])


def run(path, out, **options):
    records = sorted(segment_files(path, out, **{"n_segments": 12} | options), key=lambda record: record["name"])
    assert [record["error"] for record in records] == [None] * len(records)
    return records


def features(path, **options):
    (record,) = run(path, out := path.parent / "out", save="labels,features", **options)
    return np.genfromtxt(out / record["outputs"]["features"], delimiter=",", names=True)


def ome(path, values, names):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(
        path, values.transpose(2, 0, 1), photometric="minisblack", metadata={"axes": "CYX", "Channel": {"Name": names}}
    )
    return path


def test_names_find_their_bands():
    assert band_numbers(["B8", "b8a", 2, SENTINEL[0]], SENTINEL) == (4, 5, 2, 1)
    assert band_numbers(["cd8", "CD8"], ["CD8", "cd8"]) == (2, 1)
    assert band_numbers([488, 2], ["488", "1"]) == (1, 2)
    for wanted, names, problem in (
        ("B4", ["may_B04", "june_B04"], "2 bands are"),
        ("july_B04", ["may_B04", "may_B08"], "no band is"),
        ("CD4", ["CD45", "DAPI"], "no band is.*CD45, DAPI"),
        ("red", None, "no names"),
    ):
        with pytest.raises(ImageError, match=problem):
            band_numbers([wanted], names)
    with pytest.raises(SettingError, match="no names"):
        segment(RGB, bands="red")


def test_names_tell_the_true_colours():
    assert true_colors(SENTINEL) == true_colors(("Blue", "Green", "Red", "NIR")) == (2, 1, 0)
    assert true_colors(tuple(f"LC08_L2SP_SR_B{band}" for band in range(1, 8))) == (3, 2, 1)
    assert true_colors(tuple(f"LT52240631988227CUB02_B{band}" for band in range(1, 8))) == (2, 1, 0)
    assert true_colors(("DAPI", "CD8", "Red")) is None


def test_any_names_make_distinct_plain_columns():
    assert column_names(SENTINEL, ()) == ["B02", "B03", "B04", "B08", "B8A"]
    assert column_names(["may_B4", "june_B4"], ()) == ["may_B4", "june_B4"]
    assert column_names(['=a,"b"', "A b", "row", "?", "A_b_2"], ["row"]) == [
        "a_b_1",
        "A_b_2_2",
        "row_3",
        "4",
        "A_b_2_5",
    ]


def test_a_name_is_looked_up_in_each_image(tmp_path):
    ome(tmp_path / "in/a.ome.tif", RGB, ["DAPI", "CD8", "CD4"])
    ome(tmp_path / "in/b.ome.tif", RGB[..., ::-1], ["CD4", "CD8", "DAPI"])
    records = run(
        tmp_path / "in", out := tmp_path / "out", bands="dapi", named_columns=True, save="labels,graph", jobs=1
    )
    assert [record["bands"] for record in records] == [[1], [3]]
    assert np.array_equal(*(load(out / record["outputs"]["labels"]) for record in records))
    graphs = [dict(np.load(out / record["outputs"]["graph"])) for record in records]
    assert np.array_equal(*(graph["x"][:, graph["feature_names"].tolist().index("mean_CD4")] for graph in graphs))
    assert "slic" in slic("compare", tmp_path / "in", "--bands", "DAPI", "-k", "12").stdout


@WINDOWS
def test_a_stack_is_shown_in_its_true_colours(tmp_path, window):
    for name, level in zip(SENTINEL, (10, 100, 200, 50, 60), strict=True):
        geotiff(tmp_path / f"scene/{name}.tif", level + RGB[..., 0] // 64)
    options = {"stack": True, "window": window, "value_range": "0:255", "named_columns": True}
    (record,) = run(tmp_path / "scene", out := tmp_path / "out", save="mean,overlay,features", **options)
    for kind in ("mean", "overlay"):
        assert np.median(tifffile.imread(out / record["outputs"][kind]), axis=(0, 1)) == pytest.approx(
            [200, 100, 10], abs=4
        )
    assert ",mean_B8A," in (out / record["outputs"]["features"]).read_text()


@pytest.mark.parametrize("count", [3, 4])
def test_names_overrule_the_tags_that_gdal_gives_to_bytes(tmp_path, count):
    path = geotiff(tmp_path / "a.tif", (RGB[..., :1] // 64 + np.array([10, 100, 200, 50][:count])).astype(np.uint8))
    with rasterio.open(path, "r+") as file:
        file.descriptions = ("blue", "green", "red", "nir")[:count]
    (record,) = run(path, out := tmp_path / "out", save="mean", value_range="0:255")
    assert tifffile.imread(out / record["outputs"]["mean"])[0, 0].tolist() == pytest.approx([200, 100, 10], abs=4)


@WINDOWS
def test_the_place_of_a_scene(tmp_path, window):
    table = features(geotiff(tmp_path / "a.tif", RGB), statistics="place", window=window)
    assert table["x"] == pytest.approx(500_005 + 10 * table["col"], abs=1e-6)
    assert table["y"] == pytest.approx(3_999_995 - 10 * table["row"], abs=1e-6)
    assert np.array_equal(table["real_area"], 100 * table["area"])


@pytest.mark.parametrize(("crs", "pixel", "corner"), [("EPSG:4326", 0.5, (10, 70)), ("EPSG:3857", 50_000, (0, 9e6))])
def test_areas_follow_the_latitude(tmp_path, crs, pixel, corner):
    import shapely
    from rasterio.warp import transform

    table = features(geotiff(tmp_path / "a.tif", RGB, pixel, corner, crs=crs), statistics="place", n_segments=200)
    for x, y, area, real_area in table[["x", "y", "area", "real_area"]][::20]:
        corners = shapely.get_coordinates(shapely.box(x - pixel / 2, y - pixel / 2, x + pixel / 2, y + pixel / 2))
        on_equal_area = np.transpose(transform(rasterio.CRS.from_string(crs), "EPSG:6933", *corners.T))
        assert real_area == pytest.approx(area * shapely.Polygon(on_equal_area).area, rel=1e-3)


def test_the_place_in_a_scan_is_in_its_own_coordinates(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    affine = np.array([[0, -2.0, 0, 30], [1.5, 0, 0, -7], [0, 0, 3, 11], [0, 0, 0, 1]])
    nibabel.Nifti1Image(np.random.default_rng(0).random((12, 14, 9)), affine).to_filename(tmp_path / "a.nii")
    table = features(tmp_path / "a.nii", statistics="place")
    expected = nibabel.affines.apply_affine(affine, np.transpose([table[axis] for axis in ("col", "row", "plane")]))
    assert np.allclose(np.transpose([table[axis] for axis in "xyz"]), expected)
    assert table["real_area"] == pytest.approx(9 * table["area"])


def test_the_place_in_a_picture_is_that_of_its_polygon(tmp_path):
    result = segment(RGB, 12)
    centroids = np.array([polygon.centroid.coords[0] for polygon in result.polygons()])
    for table in (result.features(statistics="place"), features(save(tmp_path / "a.png", RGB), statistics="place")):
        assert np.allclose(np.transpose([table["x"], table["y"]]), centroids)
        assert np.array_equal(table["real_area"], table["area"])
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
    tifffile.imwrite(tmp_path / "b.ome.tif", RGB, metadata=sizes)
    table = features(tmp_path / "b.ome.tif", statistics="place")
    assert np.allclose([table["x"], table["real_area"]], [table["col"] + 0.5, table["area"] / 4])
