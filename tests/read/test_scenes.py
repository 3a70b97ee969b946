"""Georeferenced rasters, with GDAL as the independent reader."""

import json
import shutil

import numpy as np
import pytest
import rasterio
import shapely
import tifffile
from rasterio import warp

from slic_cli import ImageError
from slic_cli.box import Box
from slic_cli.options import Reading
from slic_cli.read.find.discover import discover
from slic_cli.read.find.fingerprint import content_digest
from slic_cli.read.find.inputs import locate
from slic_cli.read.guard import quiet
from slic_cli.read.scene import Scene
from slic_cli.settings import Settings
from tests.read.samples import RGB, geotiff, read, scene
from tests.support import INSIDE, disc, save

DISC, TOP = disc(), np.indices((96, 96))[0] < 12
LOWEST = np.finfo(np.float32).min
VRT = """<VRTDataset rasterXSize="96" rasterYSize="96"><VRTRasterBand dataType="Byte" band="1"><SimpleSource>
<SourceFilename relativeToVRT="1">{}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"""


def found(folder, **options):
    return discover([str(folder)], None, lambda _: False, **options).inputs


def test_values_are_missing_by_band(tmp_path):
    bands = np.dstack([np.where(TOP, -9999, DISC.astype("i2")), DISC])
    path = geotiff(tmp_path / "a.tif", bands, nodata=-9999)
    assert np.array_equal(read(path).valid, ~TOP)
    other = read(path, bands=(2,))
    assert other.valid is None
    assert np.array_equal(other.missing, bands == -9999)
    assert read(path, nodata="none").valid is None
    assert np.array_equal(read(path, nodata=80).valid, DISC != 80)


def test_a_dead_band_is_named(tmp_path):
    bands = np.dstack([DISC, np.where(TOP, np.nan, 1), DISC * np.nan]).astype("f4")
    with scene(geotiff(tmp_path / "a.tif", bands)) as opened:
        assert opened.read().empty_bands == (2,)
        assert np.array_equal(opened.read().valid, ~TOP)
        opened.empty_bands = (2,)
        assert not opened.read(Box(np.s_[0:8, 0:8])).valid.any()


@pytest.mark.parametrize(("tag", "value"), [("-3.40282e38", LOWEST), ("-1.#INF", -np.inf), ("1.#QNAN", np.nan)])
def test_float_nodata_as_programs_print_it(tmp_path, tag, value):
    tags = [(42113, "s", 0, tag), (33550, "d", 3, (1, 1, 0)), (33922, "d", 6, (0, 0, 0, 5, 5, 0))]
    tifffile.imwrite(tmp_path / "a.tif", np.where(TOP, value, DISC).astype("f4"), extratags=tags)
    with rasterio.open(tmp_path / "a.tif") as file:
        assert np.array_equal(file.read_masks(1) > 0, ~TOP)
    assert np.array_equal(read(tmp_path / "a.tif").valid, ~TOP)


def test_a_palettes_nodata_is_an_index(tmp_path):
    colors = {0: (255, 255, 255), 1: (0, 0, 0), 2: (0, 160, 0)}
    path = geotiff(tmp_path / "a.tif", ((INSIDE + 1) * ~TOP).astype("u1"), nodata=0, palette=colors)
    assert np.array_equal(read(path).valid, ~TOP)
    assert read(path, nodata="none").valid is None


@pytest.mark.parametrize(("name", "world"), [("a.png", "a.pgw"), ("a.tif", "a.tfw"), ("a.jpg", "a.jgw")])
def test_side_cars_are_used_and_are_part_of_the_input(tmp_path, name, world):
    path = save(tmp_path / name, ~TOP * np.uint8(200))
    alone = content_digest(locate(path))
    (tmp_path / world).write_text("10\n0\n0\n-10\n500005\n3999995\n")
    band = '<PAMRasterBand band="1"><NoDataValue>0</NoDataValue></PAMRasterBand>'
    (tmp_path / f"{name}.aux.xml").write_text(f"<PAMDataset><SRS>EPSG:32633</SRS>{band}</PAMDataset>")
    (image,) = found(tmp_path)
    assert alone != content_digest(image) == content_digest(locate(path))
    with scene(path) as opened, rasterio.open(path) as file:
        assert opened.header.placement.matrix[:2].tolist() == [[10, 0, 500_000], [0, -10, 4_000_000]]
        assert opened.read().metres == (10, 10)
        assert np.array_equal(opened.read().valid, file.read_masks(1) > 0)


@pytest.mark.parametrize("internal", [True, False])
def test_gdals_masks(tmp_path, internal):
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=internal), rasterio.open(geotiff(tmp_path / "a.tif", DISC), "r+") as file:
        file.write_mask(INSIDE)
    assert np.array_equal(read(tmp_path / "a.tif").valid, INSIDE)


def test_jpeg_by_band(tmp_path):
    with rasterio.open(geotiff(tmp_path / "a.tif", RGB, compress="jpeg", interleave="band")) as file:
        assert np.array_equal(read(tmp_path / "a.tif").pixels, file.read().transpose(1, 2, 0))


@pytest.mark.parametrize(
    ("crs", "pixel", "corner", "metres"),
    [("EPSG:4326", 1e-4, (10, 60), (11.141, 5.58)), ("EPSG:2263", 10, (1e6, 2e5), (3.048, 3.048))],
)
def test_pixel_sizes_in_metres(tmp_path, crs, pixel, corner, metres):
    assert read(geotiff(tmp_path / "a.tif", DISC, pixel, corner, crs=crs)).metres == pytest.approx(metres, rel=1e-3)


def test_a_vrt_reads_its_members_and_no_url(tmp_path):
    geotiff(tmp_path / "part.tif", DISC)
    (tmp_path / "a.vrt").write_text(VRT.format("part.tif"))
    (image,) = found(tmp_path)
    assert np.array_equal(read(image.path).pixels[..., 0], DISC)
    before = content_digest(image)
    geotiff(tmp_path / "part.tif", DISC + 1)
    assert content_digest(image) != before
    (tmp_path / "inner.vrt").write_text(VRT.format((tmp_path / "part.tif").as_uri()))
    (tmp_path / "service.xml").write_text("<GDAL_WMS></GDAL_WMS>")
    for member in ("inner.vrt", "service.xml", "/vsimem/a.tif", "absent.tif"):
        (tmp_path / "a.vrt").write_text(VRT.format(member))
        with pytest.raises(ImageError, match="the VRT names"):
            read(image.path)


def test_band_files_are_brought_to_the_finest(tmp_path):
    folder = tmp_path / "S2.v1"
    geotiff(folder / "B10.tif", DISC[::2, ::2].astype("u2") * 9, 20)
    geotiff(folder / "B2.tif", DISC * ~TOP, nodata=0)
    geotiff(folder / "far.tif", DISC, corner=(9e5, 4e6))
    with pytest.raises(ImageError, match=r"far\.tif \(96x96\); leave"):
        Scene(found(folder, stack=True)[0], Reading(), Settings()).read()
    (image,) = found(folder, stack=True, include=["B*"])
    with Scene(locate(image.location, image.leaves), Reading(), Settings()) as opened:
        assert (image.stem, opened.header.band_names) == ("S2.v1", ("B2", "B10"))
        assert np.array_equal(opened.read().pixels[..., 1], np.kron(DISC[::2, ::2], np.full((2, 2), 9)))
        assert np.array_equal(opened.read().valid, ~TOP)
    with Scene(
        found(shutil.make_archive(folder, "zip", folder), stack=True, include=["B*"])[0], Reading(), Settings()
    ) as packed:
        assert (packed.image.stem, packed.read().pixels.shape) == ("S2.v1", (96, 96, 2))


def test_masks_and_truth_are_placed_by_coordinates(tmp_path):
    image = geotiff(tmp_path / "a.tif", DISC)
    shifted = geotiff(tmp_path / "shifted.tif", np.ones((10, 10), "u1"), 20, (500_100, 3_999_800))
    assert np.array_equal(read(image, mask=shifted).valid, np.pad(np.ones((20, 20)), ((20, 56), (10, 66))))
    with pytest.raises(ImageError, match="lies elsewhere"):
        read(image, mask=geotiff(tmp_path / "far.tif", DISC, corner=(9e5, 4e6)))
    classes = np.where(TOP, 255, INSIDE + 1).astype("u1")
    truth = geotiff(tmp_path / "t.tif", classes, 1e-4, (14.999, 36.145), crs="EPSG:4326", nodata=255)
    with scene(image, truth=truth) as opened, rasterio.open(truth) as source, rasterio.open(image) as target:
        expected = np.zeros((96, 96), "u1")
        warp.reproject(rasterio.band(source, 1), expected, dst_transform=target.transform, dst_crs=target.crs)
        whole = opened.read_truth()
        assert (np.where(whole.labelled, whole.numbers, 255) == expected).mean() > 0.99
        assert np.array_equal(opened.read_truth(Box(np.s_[7:50, 21:90])).numbers, whole.numbers[7:50, 21:90])


@pytest.mark.parametrize("name", ["t.geojson", "t.gpkg", "t.shp"])
def test_polygons_are_reprojected(tmp_path, name):
    from pyogrio import raw

    boxes = [shapely.box(500_100, 3_999_600, 500_300, 3_999_800), shapely.box(500_500, 3_999_100, 500_900, 3_999_200)]
    shapes = [shapely.geometry.shape(warp.transform_geom("EPSG:32633", "EPSG:4326", box)) for box in boxes]
    columns = [np.array(["water", "forêt"], object), np.array([7, 3])]
    raw.write(
        str(tmp_path / name),
        shapely.to_wkb(shapes),
        columns,
        ["cover", "code"],
        geometry_type="Polygon",
        crs="EPSG:4326",
    )
    expected = np.zeros((96, 96), int)
    expected[20:40, 10:30], expected[80:90, 50:90] = 2, 1
    image = geotiff(tmp_path / "a.tif", DISC)
    opened = scene(image, truth=tmp_path / name, truth_field="cover", mask=tmp_path / name)
    assert opened.read_truth().names == {1: "forêt", 2: "water"}
    assert np.array_equal(opened.read_truth(Box(np.s_[30:85, 20:60])).numbers, expected[30:85, 20:60])
    assert np.array_equal(opened.read_truth().labelled, expected > 0)
    assert np.array_equal(opened.read().valid, expected > 0)
    assert np.array_equal(
        scene(image, truth=tmp_path / name, truth_field="code").read_truth().numbers, np.take([0, 3, 7], expected)
    )
    with pytest.raises(ImageError, match="--truth-field with one of cover, code"):
        scene(image, truth=tmp_path / name).read_truth()
    with pytest.raises(ImageError, match="elsewhere"):
        read(geotiff(tmp_path / "far.tif", DISC, corner=(9e5, 4e6)), mask=tmp_path / name)


def test_qupath_annotations_are_in_full_size_pixels_and_numbered_over_all_files(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(DISC, subifds=1)
        file.write(DISC[::2, ::2], subfiletype=1)
    (tmp_path / "truth").mkdir()
    for stem, name in (("a", "Tumor"), ("b", "Stroma")):
        properties = {"objectType": "annotation", "classification": {"name": name, "color": [200, 0, 0]}}
        feature = {
            "type": "Feature",
            "geometry": shapely.box(20, 0, 96, 12).__geo_interface__,
            "properties": properties,
        }
        (tmp_path / f"truth/{stem}.geojson").write_text(json.dumps([feature]))
    truth = scene(tmp_path / "a.ome.tif", level=1, truth=tmp_path / "truth").read_truth()
    assert truth.names == {1: "Stroma", 2: "Tumor"}
    assert np.array_equal(truth.numbers, np.pad(np.full((6, 38), 2), ((0, 42), (10, 0))))


@pytest.mark.parametrize(("side", "bands"), [(20_000, 100), (4000, 100), (1 << 19, 1)])
def test_a_tiny_file_that_claims_to_be_huge(tmp_path, side, bands):
    place = {"transform": rasterio.Affine.scale(2), "tiled": True, "blockxsize": 16384, "blockysize": 512}
    rasterio.open(tmp_path / "a.tif", "w", "GTiff", side, side, bands, dtype="uint8", sparse_ok=True, **place).close()
    with pytest.raises(ImageError, match="--max-pixels"):
        read(tmp_path / "a.tif")


def test_nested_polygons_all_show_in_any_order_after_few_tests(tmp_path, monkeypatch):
    radii, tests, contains = np.random.default_rng(0).permutation(40) + 1, [], shapely.contains_properly
    squares = [shapely.box(48 - radius, 48 - radius, 48 + radius, 48 + radius).__geo_interface__ for radius in radii]
    features = [
        {"type": "Feature", "geometry": one, "properties": {"class": int(radius)}}
        for one, radius in zip(squares, radii, strict=True)
    ]
    (tmp_path / "t.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    monkeypatch.setattr(shapely, "contains_properly", lambda *pair: tests.append(np.size(pair[0])) or contains(*pair))
    with scene(save(tmp_path / "a.png", DISC), truth=tmp_path / "t.geojson") as opened:
        assert opened.read_truth().numbers[48, 48:88].tolist() == list(range(1, 41))
    assert sum(tests) < 40


def test_a_level_is_placed_only_if_its_pyramid_is(tmp_path):
    for name, place in (("a.tif", {}), ("b.tif", {"crs": None, "transform": None, "nodata": 0})):
        with quiet(), rasterio.open(geotiff(tmp_path / name, DISC, **place), "r+") as file:
            file.build_overviews([2])
        with scene(tmp_path / name, level=1) as opened:
            placement = opened.header.placement
        assert placement.scale == (2, 2)
        assert placement.space is None if place else placement.matrix[:2].tolist() == [[20, 0, 5e5], [0, -20, 4e6]]
