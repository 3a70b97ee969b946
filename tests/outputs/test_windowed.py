"""Outputs made in windows equal those made in memory from the same labels."""

import pickle

import numpy as np
import pytest
import rasterio
import tifffile

from slic_cli.options import KINDS
from slic_cli.read.scene import Scene
from slic_cli.write import tiff, tiles, tiling
from tests.outputs.making import UTM, Maker, arrays, assert_same_arrays, geotiff, pixels_of, table
from tests.support import ball, load, photo, save

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

PHOTO = photo(step=2)[:139, :211]
VALID = ball(PHOTO.shape[:2], (60, 75))
CLASSES = (PHOTO[..., 0] // 64).astype(np.uint8)


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(tiles, "_IMAGE_TILE", 16)
    monkeypatch.setattr(tiles, "_VOLUME_TILE", 16)
    monkeypatch.setattr(tiling, "_WINDOW_PIXELS", 32 * 32)


def source(folder, georeferenced=False):
    if georeferenced:
        return geotiff(folder / "a.tif", PHOTO, tiled=True, blockxsize=16, blockysize=16, **UTM)
    tifffile.imwrite(folder / "a.tif", PHOTO, tile=(16, 16))
    return folder / "a.tif"


def assert_same_outputs(found, expected):
    assert found.keys() == expected.keys()
    for name, path in expected.items():
        if name == "features":
            assert_same_arrays(table(found[name]), table(path))
        elif name == "graph":
            assert_same_arrays(arrays(found[name]), arrays(path))
        else:
            values = load(path) if path.suffix == ".png" else tifffile.imread(path)
            assert np.array_equal(tifffile.imread(found[name]), values), name


@pytest.mark.parametrize(("georeferenced", "start"), [(True, 0), (False, 1)])
def test_every_kind_equals_the_one_made_in_memory(tmp_path, georeferenced, start):
    maker = Maker(
        source(tmp_path, georeferenced),
        mask=save(tmp_path / "mask.png", VALID),
        truth=save(tmp_path / "truth.png", CLASSES),
        save=[kind for kind in KINDS if kind != "polygons"],
        coarser="12,3",
        statistics="median,texture,shape",
        n_segments=50,
        start_label=start,
    )
    assert_same_outputs(maker.in_windows(), maker.in_memory())


def test_pixels_without_a_class_in_only_some_windows(tmp_path):
    truth = geotiff(tmp_path / "truth.tif", np.where(np.arange(211) < 100, CLASSES, np.nan), **UTM)
    maker = Maker(source(tmp_path, True), truth=truth, save="snapped", n_segments=50)
    found = maker.in_windows()
    assert_same_outputs(found, maker.in_memory())
    with rasterio.open(found["snapped"]) as file:
        assert (file.nodata, file.read(1)[0, -1]) == (-1, -1)


def test_a_volume(tmp_path):
    volume = np.stack([PHOTO[plane : plane + 37, :45, 1] for plane in range(7)]).astype(np.uint16) * 9
    tifffile.imwrite(tmp_path / "a.tif", volume, ome=True, metadata={"axes": "ZYX"})
    maker = Maker(tmp_path / "a.tif", n_segments=30, save="labels,mean,overlay,borders,features,graph")
    paths = maker.in_windows()
    assert_same_outputs(paths, maker.in_memory())
    assert np.array_equal(tifffile.imread(paths["labels"], level=2), maker.result.labels[:, ::4, ::4])


def test_a_deep_colour_image_clustered_on_one_band_is_shown_alike(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PHOTO.astype(np.uint16) * 9, photometric="rgb", rowsperstrip=8)
    maker = Maker(tmp_path / "a.tif", bands=(2,), save="mean,overlay")
    for found, expected in zip(sorted(maker.in_windows().values()), sorted(maker.in_memory().values()), strict=True):
        assert np.array_equal(tifffile.imread(found), load(expected))


@pytest.mark.parametrize("is_big", [False, True])
def test_gdal_finds_the_overviews_and_their_masks(tmp_path, monkeypatch, is_big):
    monkeypatch.setattr(tiff, "_CLASSIC_BYTES", 0 if is_big else 1 << 30)
    maker = Maker(source(tmp_path, True), mask=save(tmp_path / "mask.png", VALID))
    paths, result = maker.in_windows(), maker.result
    assert paths["mean"].read_bytes()[2] == (43 if is_big else 42)
    for level in range(4):
        step = 2 << level
        with rasterio.open(paths["labels"], overview_level=level) as file:
            assert np.array_equal(file.read(1), result.labels[::step, ::step].astype(np.uint16))
        with rasterio.open(paths["overlay"], overview_level=level) as file:
            assert np.array_equal(file.dataset_mask() > 0, VALID[::step, ::step])
            rows, columns = 139 // step, 211 // step
            blocks = result.overlay()[: rows * step, : columns * step].reshape(rows, step, columns, step, 3)
            assert np.abs(pixels_of(file)[:rows, :columns] - blocks.mean(axis=(1, 3))).max() <= 2


def test_a_plain_image_gives_a_pyramidal_ome_tiff_in_a_type_that_qupath_has(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", photo()[:256, :257], tile=(16, 16))
    maker = Maker(tmp_path / "a.tif", size=1, save="labels")
    with tifffile.TiffFile(maker.in_windows()["labels"]) as stored:
        (series,) = stored.series
        assert (series.kind, series.dtype, len(series.levels), len(stored.pages)) == ("ome", np.int32, 6, 1)
        assert np.array_equal(series.asarray(), maker.result.labels)


@pytest.mark.parametrize(("labels", "renders"), [("png", "png"), ("npy", "jpg")])
def test_formats_without_tiles_are_still_given_on_request(tmp_path, labels, renders):
    maker = Maker(source(tmp_path, True), label_format=labels, render_format=renders, save="labels,mean")
    paths = maker.in_windows()
    assert {path.name for path in paths["mean"].parent.iterdir()} == {f"labels.{labels}", f"mean.{renders}"}
    assert np.array_equal((np.load if labels == "npy" else load)(paths["labels"]), maker.result.labels)
    assert np.abs(load(paths["mean"]).astype(int) - maker.result.mean_image()).mean() <= (renders == "jpg") * 4


@pytest.mark.parametrize(
    ("kinds", "decodes"), [("labels,borders,snapped", 0), ("overlay,snapped", 1), ("mean,overlay,graph,polygons", 1)]
)
def test_a_window_is_decoded_at_most_once_and_an_empty_one_never(tmp_path, monkeypatch, kinds, decodes):
    mask = np.zeros(VALID.shape, bool)
    mask[10:30, 10:60] = True
    truth = save(tmp_path / "truth.png", CLASSES)
    maker = Maker(source(tmp_path), mask=save(tmp_path / "mask.png", mask), truth=truth, save=kinds, n_segments=9)
    maker.segment()
    calls, read = [], Scene.read
    monkeypatch.setattr(Scene, "read", lambda *given, **named: calls.append(given) or read(*given, **named))
    maker.in_windows()
    assert len(calls) == 2 * decodes


def test_an_image_with_no_valid_pixel(tmp_path):
    mask = save(tmp_path / "mask.png", np.zeros(VALID.shape, bool))
    maker = Maker(source(tmp_path, True), mask=mask, save=[kind for kind in KINDS if kind != "snapped"], coarser=3)
    found, expected = maker.in_windows(), maker.in_memory()
    assert found["features"].read_bytes() == expected["features"].read_bytes()
    assert_same_arrays(arrays(found["graph"]), arrays(expected["graph"]))
    assert (tifffile.imread(found["labels-3"]) == 65535).all()


def test_an_interrupted_run_resumes_to_the_same_bytes_in_any_order(tmp_path):
    maker = Maker(source(tmp_path, True), save="labels,mean,overlay,features,graph,polygons", coarser=5, n_segments=40)
    expected, done = maker.in_windows("whole"), []

    def run_some(stage, tasks, _):
        for task in reversed(tasks):
            pickle.loads(pickle.dumps(task))()
            done.append(stage)
            if len(done) % 25 == 0:
                raise KeyboardInterrupt

    found = None
    while found is None:
        try:
            found = maker.in_windows(run=run_some)
        except KeyboardInterrupt:
            assert len(done) < 500
    assert len(done) == len(list((tmp_path / "scratch-whole").glob("*.npz")))
    assert all(found[name].read_bytes() == path.read_bytes() for name, path in expected.items())
