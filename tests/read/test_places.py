"""Masks, truth and bands land where GDAL says they lie, anywhere on the globe."""

import numpy as np
import pytest
import rasterio
import shapely
from rasterio import Affine, features, warp
from rasterio.vrt import WarpedVRT

from slic_cli import ImageError
from slic_cli.box import Box
from slic_cli.options import Reading
from slic_cli.read.find.discover import discover
from slic_cli.read.scene import Scene
from slic_cli.settings import Settings
from tests.read.globe import (
    DEGREES,
    Grid,
    grid_at,
    polygons_on,
    polygons_over,
    raster_on,
    save_polygons,
    somewhere,
)
from tests.read.samples import geotiff, read, scene
from tests.support import INSIDE, disc, manifest, posix_only, slic

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

RAMP = np.tile(np.arange(1, 65, dtype="u1"), (64, 1))
PART = Box(np.s_[3:19, 5:18])


def numbers(truth):
    return truth.numbers if truth.labelled is None else truth.numbers * truth.labelled


def stacks(*paths):
    return discover(list(map(str, paths)), None, lambda _: False, stack=True).inputs


def assert_placed(folder, grid, layer, expected, is_sure):
    """As truth and as mask, whole and in a window."""
    image = grid.save(folder / "scene.tif", np.ones(grid.shape, "u1"))
    with scene(image, truth=layer, mask=layer) as opened:
        found, kept = numbers(opened.read_truth()), opened.read_mask()
        assert np.array_equal(found[is_sure], expected[is_sure])
        assert np.array_equal(kept, found > 0)
        assert np.array_equal(numbers(opened.read_truth(PART)), found[PART])


@pytest.mark.parametrize("seed", range(40))
def test_random_polygons(tmp_path, seed):
    random = np.random.default_rng(seed)
    *place, width = somewhere(random)
    grid, own = grid_at(random, *place, width), grid_at(random, *place, width * random.uniform(0.7, 2))
    shapes = polygons_over(random, own)
    layer = save_polygons(tmp_path / "layer.gpkg", shapes, own.crs)
    expected, is_sure = polygons_on(grid, own.crs, shapes)
    if expected.any():
        assert_placed(tmp_path, grid, layer, expected, is_sure)


@pytest.mark.parametrize("seed", range(40))
def test_random_rasters(tmp_path, seed):
    random = np.random.default_rng([seed, 1])
    *place, width = somewhere(random)
    grid, own = grid_at(random, *place, width), grid_at(random, *place, width * random.uniform(0.3, 3))
    values = random.integers(1, 200, own.shape, "u1")
    layer = own.save(tmp_path / "layer.tif", values)
    expected, is_sure = raster_on(grid, own, values)
    assert_placed(tmp_path, grid, layer, expected, is_sure)
    if (expected > 0).mean() > 0.6:
        second = grid.save(tmp_path / "second.tif", np.ones(grid.shape, "u1"))
        with Scene(*stacks(tmp_path / "scene.tif", second, layer), Reading(), Settings()) as opened:
            stacked = opened.read()
        band = stacked.pixels[..., 2] * (True if stacked.valid is None else stacked.valid)
        # A finer band with the same corners gives its own grid.
        assert np.array_equal(band, values) or np.array_equal(band[is_sure], expected[is_sure])


@pytest.mark.parametrize("flip", [(1, 1), (1, -1), (-1, 1), (-1, -1)])
def test_a_flipped_crop(tmp_path, flip):
    values = np.random.default_rng(0).integers(1, 200, (64, 64), "u1")
    grid = Grid("EPSG:32633", Affine(10, 0, 5e5, 0, -10, 4e6), (64, 64))
    corner = Affine.translation(7 if flip[1] > 0 else 50, 11 if flip[0] > 0 else 40)
    own = grid._replace(transform=grid.transform @ corner @ Affine.scale(*flip[::-1]))
    layer = own.save(tmp_path / "layer.tif", values[11:40, 7:50][:: flip[0], :: flip[1]])
    assert_placed(tmp_path, grid, layer, np.pad(values[11:40, 7:50], ((11, 24), (7, 14))), np.s_[:])


def test_the_far_side_of_the_earth_stays_there(tmp_path):
    image = geotiff(tmp_path / "a.tif", RAMP, corner=(777_000, 9_225_000), crs="EPSG:32748")
    boxes = [shapely.box(100, -10, 115, 0), shapely.box(-81, -5, -70, 2)]
    truth = scene(image, truth=save_polygons(tmp_path / "t.geojson", boxes, classes=["here", "far"])).read_truth()
    assert {truth.names[one] for one in np.unique(numbers(truth))} == {"here"}


@pytest.mark.parametrize(
    "grid",
    [
        Grid("EPSG:32748", Affine(9000, 0, 2e5, 0, -9000, 1.02e7), (64, 64)),
        Grid("EPSG:32660", Affine(9000, 0, 5e5, 0, -9000, 5.8e6), (64, 64)),
        Grid("EPSG:3031", Affine(9e4, 0, -2.9e6, 0, -9e4, 2.8e6), (64, 64)),
        Grid("EPSG:3857", Affine(9e4, 0, 1.7e7, 0, -9e4, 2.8e6), (64, 64)),
        Grid(DEGREES, Affine(5.625, 0, 0, 0, -5.625, 90), (32, 64)),
    ],
    ids=["equator", "utm across 180", "pole", "mercator across 180", "from 0 to 360"],
)
def test_worldwide_layers(tmp_path, grid):
    values = np.arange(1, 163, dtype="u1").reshape(9, 18)
    world = Grid(DEGREES, Affine(20, 0, -180, 0, -20, 90), values.shape)
    cells = [
        shapely.geometry.shape(one)
        for one, _ in sorted(features.shapes(values, transform=world.transform), key=lambda pair: pair[1])
    ]
    for layer in (world.save(tmp_path / "world.tif", values), save_polygons(tmp_path / "world.geojson", cells)):
        assert_placed(tmp_path, grid, layer, *raster_on(grid, world, values))


def test_edges_are_straight_in_the_polygons_own_system(tmp_path):
    grid, state = (
        Grid("EPSG:5070", Affine(8000, 0, -1.3e6, 0, -8000, 2.4e6), (128, 128)),
        [shapely.box(-109, 37, -102, 41)],
    )
    assert_placed(tmp_path, grid, save_polygons(tmp_path / "state.geojson", state), *polygons_on(grid, DEGREES, state))


@pytest.mark.parametrize("extension", [".gpkg", ".shp"])
@pytest.mark.parametrize("name", ["a!b", pytest.param("caf\udce9", marks=posix_only)], ids=["!", "not utf-8"])
def test_polygons_in_folders_with_odd_names(tmp_path, name, extension):
    grid, shapes = Grid("EPSG:32633", Affine(10, 0, 5e5, 0, -10, 4e6), (64, 64)), [shapely.box(14, 36, 15.003, 37)]
    (tmp_path / "plain").mkdir()
    layer = save_polygons(tmp_path / f"plain/t{extension}", shapes)
    try:
        folder = layer.parent.rename(tmp_path / name)
    except OSError:
        pytest.skip("the file system wants UTF-8")
    assert_placed(tmp_path, grid, folder / layer.name, *polygons_on(grid, DEGREES, shapes))


@pytest.mark.parametrize(
    "own",
    [
        Grid(DEGREES, Affine(0.1, 0.02, 177, 0.02, -0.1, 54), (64, 64)),
        Grid("EPSG:3857", Affine(9000, 0, 1.98e7, 0, -9000, 7e6), (64, 64)),
    ],
    ids=["turned", "mercator"],
)
def test_a_raster_that_runs_past_180(tmp_path, own):
    grid = Grid("EPSG:32660", Affine(3000, 0, 6e5, 0, -3000, 5.8e6), (64, 64))
    assert_placed(tmp_path, grid, own.save(tmp_path / "layer.tif", RAMP), *raster_on(grid, own, RAMP))


def test_longitudes_wrap(tmp_path):
    grid = Grid(DEGREES, Affine(5.625, 0, 0, 0, -5.625, 90), (32, 64))
    layer = geotiff(tmp_path / "layer.tif", RAMP[:32], 5.625, (-180, 90), crs=DEGREES)
    assert_placed(tmp_path, grid, layer, np.roll(RAMP[:32], 32, axis=1), np.s_[:])


def test_a_raster_in_another_system_is_as_gdal_warps_it(tmp_path):
    grid = Grid("EPSG:32660", Affine(3000, 0, 4e5, 0, -3000, 5.8e6), (64, 64))
    layer = geotiff(tmp_path / "layer.tif", RAMP, 0.1, (173.5, 54), crs=DEGREES)
    place = {"crs": grid.crs, "transform": grid.transform, "width": 64, "height": 64}
    with rasterio.open(layer) as file, WarpedVRT(file, tolerance=1e-6, **place) as warped:
        expected = warped.read(1)
    assert expected.all()
    found = scene(grid.save(tmp_path / "a.tif", RAMP), truth=layer).read_truth()
    assert (numbers(found) == expected).mean() > 0.995


@pytest.mark.parametrize(
    ("crs", "pixel", "corner", "size"),
    [("EPSG:3857", 10, (1.2e6, 8.4e6), "80m"), ("+proj=longlat +R=3396190", 1e-4, (10, 0), "95m")],
    ids=["mercator", "mars"],
)
def test_sizes_are_metres_on_the_ground(tmp_path, crs, pixel, corner, size):
    slic("segment", geotiff(tmp_path / "a.tif", RAMP, pixel, corner, crs=crs), "--size", size, "-o", tmp_path / "out")
    with rasterio.open(tmp_path / "out/labels/a.tif") as file:
        assert len(np.unique(file.read())) == 16


def test_a_fourth_band_is_alpha_only_if_it_looks_so(tmp_path):
    infrared = read(geotiff(tmp_path / "a.tif", np.dstack([disc()] * 3 + [disc() * INSIDE])))
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.colorinterp[3].name == "alpha"
        assert np.array_equal(infrared.pixels, file.read().transpose(1, 2, 0))
    assert infrared.valid is None
    collared = read(geotiff(tmp_path / "b.tif", np.dstack([disc()] * 3 + [np.uint8(255) * INSIDE])))
    assert collared.pixels.shape[-1] == 3
    assert np.array_equal(collared.valid, INSIDE)


def test_an_input_that_a_gis_has_displayed_is_not_redone(tmp_path):
    image = geotiff(tmp_path / "in/a.tif", RAMP)
    command = "segment", image.parent, "--n-segments", 4, "-o", tmp_path / "out"
    slic(*command)
    with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(geotiff(tmp_path / "copy.tif", RAMP), "r+") as file:
        file.build_overviews([2])
    (tmp_path / "copy.tif.ovr").rename(f"{image}.ovr")
    with rasterio.open(image) as file:
        file.stats()
    aux = tmp_path / "in/a.tif.aux.xml"
    assert "STATISTICS_MEAN" in aux.read_text()
    assert "1 skipped" in slic(*command).stderr
    aux.write_text(aux.read_text().replace("<Metadata>", "<NoDataValue>1</NoDataValue><Metadata>"))
    slic(*command)
    with rasterio.open(tmp_path / "out/labels/a.tif") as file:
        assert np.array_equal(file.read_masks(1) > 0, RAMP > 1)


def test_a_tile_without_polygons_has_no_class(tmp_path):
    for name, east in (("a", 500_000), ("b", 600_000)):
        geotiff(tmp_path / f"tiles/{name}.tif", RAMP, corner=(east, 4e6))
    truth = save_polygons(tmp_path / "t.gpkg", [shapely.box(5e5, 3.99e6, 5.01e5, 4e6)], "EPSG:32633", ["water"])
    options = "--n-segments", 4, "--truth", truth, "--save", "labels,features", "-o"
    slic("segment", tmp_path / "tiles", *options, tmp_path / "out")
    assert {record["status"] for record in manifest(tmp_path / "out")} == {"done"}
    assert [(tmp_path / f"out/features/{name}.csv").read_text().count("water") for name in "ab"] == [4, 0]
    with pytest.raises(ImageError, match="elsewhere"):
        scene(tmp_path / "tiles/b.tif", truth=truth).read_truth()


def test_bands_are_stacked_as_typed_and_from_several_folders(tmp_path):
    fine = [geotiff(tmp_path / f"R10m/B0{at}.tif", RAMP + at) for at in (4, 3, 2)]
    coarse = geotiff(tmp_path / "R20m/B11.tif", RAMP[::2, ::2], 20)
    for paths, bands in (
        (fine, [RAMP + 4, RAMP + 3, RAMP + 2]),
        ([fine[0], coarse], [RAMP + 4, RAMP[::2, ::2].repeat(2, 0).repeat(2, 1)]),
    ):
        (image,) = stacks(*paths)
        with Scene(image, Reading(), Settings()) as opened:
            assert opened.header.band_names == tuple(path.stem for path in paths)
            assert np.array_equal(opened.read().pixels, np.dstack(bands))


def test_a_band_cut_to_the_scenes_bounds_in_another_system_does_not_give_the_grid(tmp_path):
    bands = [geotiff(tmp_path / f"B{at}.tif", RAMP, 30, (3e5, 6e6)) for at in (2, 3)]
    with rasterio.open(bands[0]) as file:
        west, south, east, north = warp.transform_bounds(file.crs, DEGREES, *file.bounds)
    own = Grid(DEGREES, Affine((east - west) / 96, 0, west, 0, (south - north) / 96, north), (96, 96))
    with Scene(*stacks(*bands, own.save(tmp_path / "height.tif", disc())), Reading(), Settings()) as opened:
        assert np.array_equal(opened.read().pixels[..., 0], RAMP)
