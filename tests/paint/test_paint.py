"""The command, on real results."""

import numpy as np
import pytest
import rasterio
import tifffile

from tests.support import ball, contents, crops, load, photo, slic

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("label,value\n" + "".join(f"{label},{value}\n" for label, value in rows), "utf-8")


@pytest.mark.parametrize("options", [[], ["--start-label", 1], ["--window", 64]])
def test_a_scene_is_painted_in_its_place(tmp_path, options):
    image = (photo(step=3) // 2 + 1) * ball((100, 151), (60, 80))[..., None]
    with rasterio.open(tmp_path / "scene.tif", "w", "GTiff", 151, 100, 3, dtype="uint8", nodata=0, **PLACE) as file:
        file.write(np.moveaxis(image, -1, 0))
    slic("segment", "scene.tif", "-k", 20, "--save", "labels", "--out", "run", *options, cwd=tmp_path)
    write_table(tmp_path / "table.csv", [(label, label / 10) for label in range(19, 2, -1)])
    slic("paint", "run", "table.csv", "--column", "value", "--out", "maps", cwd=tmp_path)
    assert [path.name for path in (tmp_path / "maps").iterdir()] == ["scene.tif"]
    with rasterio.open(tmp_path / "run/labels/scene.tif") as file:
        labels = file.read(1).astype(float)
    with rasterio.open(tmp_path / "maps/scene.tif") as file:
        assert (file.crs, file.transform, np.isnan(file.nodata)) == (*PLACE.values(), True)
        np.testing.assert_array_equal(file.read(1), np.where((labels > 2) & (labels < 20), labels / 10, np.nan))


@pytest.mark.parametrize("options", [[], ["--window", 64]])
def test_nodata_is_declared_without_georeferencing(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", photo(step=3), tile=(32, 32))
    slic("segment", "a.tif", "-k", 20, "--save", "labels", "--out", "run", *options, cwd=tmp_path)
    write_table(tmp_path / "table.csv", [(0, 7)])
    slic("paint", "run", "table.csv", "--column", "value", "--out", "maps", cwd=tmp_path)
    with tifffile.TiffFile(tmp_path / "maps/a.tif") as file:
        assert (file.pages[0].nodata, np.unique(file.asarray()).tolist()) == (255, [7, 255])


def test_a_volume(tmp_path):
    volume = ball((8, 20, 20), (3, 8, 8)).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", volume, imagej=True, metadata={"axes": "ZYX"})
    slic("segment", "a.tif", "-k", 6, "--save", "labels", "--out", "run", cwd=tmp_path)
    write_table(tmp_path / "table.csv", [(label, label / 10) for label in range(6)])
    slic("paint", "run", "table.csv", "--column", "value", "--out", "maps", cwd=tmp_path)
    assert np.array_equal(tifffile.imread(tmp_path / "maps/a.tif"), tifffile.imread(tmp_path / "run/labels/a.tif") / 10)


def test_a_folder_shares_one_legend_and_nothing_is_replaced_unasked(tmp_path):
    def paint(table, *more, status=0):
        return slic("paint", "run", table, "--column", "value", "--out", "maps", *more, status=status, cwd=tmp_path)

    crops(tmp_path / "imgs", 3)
    slic("segment", "imgs", "-k", 4, "--save", "labels", "--out", "run", cwd=tmp_path)
    write_table(tmp_path / "tables/0000.csv", [(0, "water"), (1, "forest")])
    write_table(tmp_path / "tables/0001.csv", [(3, "water"), (2, "city")])
    assert "0002.csv: cannot read it" in paint("tables", status=1).stderr
    assert (tmp_path / "maps/classes.csv").read_text() == 'value,class\n1,"city"\n2,"forest"\n3,"water"\n'
    for name, codes in (("0000", [3, 2, 0, 0]), ("0001", [0, 0, 1, 3])):
        labels = load(tmp_path / f"run/labels/{name}.png")
        assert np.array_equal(tifffile.imread(tmp_path / f"maps/{name}.tif"), np.array(codes)[labels])

    before = contents(tmp_path / "maps")
    write_table(tmp_path / "tables/0002.csv", [(0, "sand")])
    assert "classes.csv exists" in paint("tables/0002.csv", status=2).stderr
    assert "--overwrite" in paint("tables", status=2).stderr
    assert contents(tmp_path / "maps") == before
    paint("tables", "--overwrite")
    assert len(contents(tmp_path / "maps")) == 1 + 2 * 3
    write_table(tmp_path / "0001.csv", [(0, "NA")])
    assert "has no value" in paint("0001.csv", "--overwrite", status=2).stderr
    assert "named after none" in paint("maps/classes.csv", status=2).stderr


def test_inputs_and_labels_are_never_replaced(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", photo(step=6))
    slic("segment", "a.tif", "-k", 4, "--label-format", "tiff", "--out", "run", cwd=tmp_path)
    write_table(tmp_path / "table.csv", [(0, 1)])
    before = contents(tmp_path)
    for out in (".", "run/labels"):
        slic("paint", "run", "table.csv", "--column", "value", "--out", out, "--overwrite", status=2, cwd=tmp_path)
    assert contents(tmp_path) == before
