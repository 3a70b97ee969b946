import csv

import imagecodecs
import numpy as np
import pytest
import tifffile
import zarr
from isal import isal_zlib
from PIL import Image

from slic_cli import segment, segment_files
from slic_cli.write.png import encode_png
from tests.support import INSIDE, assert_promises, ball, disc, leak, load, photo, save

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


def run(path, **options):
    """The record, and the paths of the outputs."""
    out = path.parent / "out"
    (record,) = segment_files(path, out, overwrite=True, **options)
    return record, {kind: out / name for kind, name in record["outputs"].items()}


@pytest.mark.parametrize("shape", [(1, 1), (7, 1, 3), (900, 700), (500, 801, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_libpng_reads_our_png(shape, dtype):
    values = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype)
    values[len(values) // 3 :] = 2
    assert np.array_equal(imagecodecs.png_decode(encode_png(values)), values)


@pytest.mark.parametrize(
    ("count", "suffix", "dtype"), [(300, ".png", "uint16"), (65_535, ".png", "uint16"), (65_536, ".tif", "uint32")]
)
def test_every_id_is_read_back(tmp_path, count, suffix, dtype):
    _, paths = run(save(tmp_path / "a.png", photo()), n_segments=count, save="labels")
    labels = imagecodecs.imread(paths["labels"])
    assert (paths["labels"].suffix, labels.dtype) == (suffix, dtype)
    assert_promises(labels.astype(np.int64), count)


def test_ids_are_never_clipped_to_fit_a_png(tmp_path):
    record, _ = run(save(tmp_path / "a.png", photo()), n_segments=65_535, start_label=1, label_format="png")
    assert "--label-format" in record["error"]


@pytest.mark.parametrize(
    ("form", "start", "invalid"), [("png", 0, 65535), ("tiff", 0, 65535), ("npy", 0, -1), ("png", 1, 0)]
)
def test_the_invalid_label(tmp_path, form, start, invalid):
    image = save(tmp_path / "a.png", np.dstack([disc(), INSIDE.astype(np.uint8) * 255]))
    path = run(image, n_segments=9, label_format=form, start_label=start)[1]["labels"]
    assert np.array_equal((np.load if form == "npy" else load)(path) == invalid, ~INSIDE)


def test_an_image_with_no_valid_pixel_is_a_normal_result(tmp_path):
    image = save(tmp_path / "a.png", np.zeros((9, 9, 4), np.uint8))
    record, paths = run(image, save="labels,mean,overlay,mosaic,borders,features,graph")
    assert (record["status"], record["superpixels"]) == ("done", 0)
    assert (load(paths["labels"]) == 65535).all()


@pytest.mark.parametrize("start", [0, 1])
def test_a_geotiff_keeps_its_place(tmp_path, start):
    rasterio = pytest.importorskip("rasterio")
    values = disc().astype(np.int16)
    values[:, :12] = -9999
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 96, 96, 1, dtype="int16", nodata=-9999, **place) as file:
        file.write(values, 1)
    record, paths = run(tmp_path / "a.tif", n_segments=36, start_label=start)
    with rasterio.open(paths["labels"]) as file:
        assert (file.crs, file.transform, file.nodata) == (*place.values(), 0 if start else 65535)
        labels = (file.read(1, masked=True).astype(int) - start).filled(-1)
    assert_promises(labels, 36, values != -9999)
    assert leak(labels) <= 10
    assert record["value_range"] == [[pytest.approx(72, abs=4), pytest.approx(177, abs=4)]]


def test_a_tiffs_own_mask(tmp_path):
    rasterio = pytest.importorskip("rasterio")
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.1, 0, 5, 0, -0.1, 40)}
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True),
        rasterio.open(tmp_path / "a.tif", "w", "GTiff", 96, 96, 1, dtype="uint8", **place) as file,
    ):
        file.write(disc(), 1)
        file.write_mask(INSIDE)
    assert np.array_equal(tifffile.imread(run(tmp_path / "a.tif")[1]["labels"]) != 65535, INSIDE)


def test_features_graph_and_snapped_classes(tmp_path):
    truth = Image.fromarray(np.roll(INSIDE, 2, 0).astype(np.uint8) * 2)
    truth.putpalette([9, 9, 9, 0, 0, 0, 200, 0, 50])
    truth.save(tmp_path / "truth.png")
    options = {"n_segments": 36, "truth": tmp_path / "truth.png", "save": "features,graph,snapped"}
    _, paths = run(save(tmp_path / "a.png", disc()), **options)
    result = segment(disc(), 36)
    with paths["features"].open() as file:
        rows = list(csv.DictReader(file))
    for name, values in result.features(truth).items():
        assert [float(row[name]) for row in rows] == values.tolist()
    with np.load(paths["graph"], allow_pickle=False) as stored:
        assert all(np.array_equal(stored[name], values) for name, values in result.graph(truth).items())
    with Image.open(paths["snapped"]) as snapped:
        assert (snapped.mode, snapped.getpalette()) == ("P", truth.getpalette())
        assert np.array_equal(snapped, result.snapped(truth))


def test_a_colour_coded_map_is_snapped_in_its_colours(tmp_path):
    colors = np.array([[128, 128, 128], [0, 0, 128]], np.uint8)[INSIDE.astype(int)]
    truth = save(tmp_path / "truth.png", colors)
    path = run(save(tmp_path / "a.png", disc()), n_segments=36, truth=truth, save="snapped")[1]["snapped"]
    assert (load(path) != colors).any(axis=-1).sum() <= 10


INSIDE_3D = ball((14, 50, 60), (5, 18, 22))
VOLUME = (np.where(INSIDE_3D, 900, 300) + np.random.default_rng(0).normal(0, 9, INSIDE_3D.shape)).astype(np.uint16)


def test_an_imagej_stack(tmp_path):
    metadata = {"axes": "ZYX", "spacing": 1.5, "unit": "um"}
    tifffile.imwrite(tmp_path / "a.tif", VOLUME, imagej=True, resolution=(2, 2), metadata=metadata)
    tifffile.imwrite(tmp_path / "truth.tif", INSIDE_3D.astype(np.uint8))
    kinds = "labels,mean,overlay,borders,graph,snapped"
    record, paths = run(tmp_path / "a.tif", n_segments=40, save=kinds, truth=tmp_path / "truth.tif")
    with tifffile.TiffFile(paths["labels"]) as tiff:
        assert (tiff.series[0].axes, tiff.pages[0].resolution) == ("ZYX", (2, 2))
        assert (tiff.imagej_metadata["spacing"], tiff.imagej_metadata["unit"]) == (1.5, "um")
        assert np.array_equal(tiff.asarray(), segment(VOLUME, 40, channel_axis=None, spacing=(3, 1, 1)).labels)
    assert record["shape"] == [14, 50, 60]
    assert tifffile.imread(paths["overlay"]).shape == (14, 50, 60, 3)
    assert (tifffile.imread(paths["snapped"]) != INSIDE_3D).sum() < 0.01 * INSIDE_3D.sum()
    with np.load(paths["graph"]) as stored:
        assert stored["pos"].shape == (40, 3)


@pytest.mark.parametrize(("source", "count"), [("ome", 40), ("imagej", 70_000)])
def test_ome_where_the_source_is_or_the_ids_need_it(tmp_path, source, count):
    sizes = {"PhysicalSizeZ": 2, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.5, "spacing": 2, "unit": "um"}
    volume = np.concatenate([VOLUME] * 2)
    tifffile.imwrite(tmp_path / "a.tif", volume, resolution=(2, 2), metadata={"axes": "ZYX"} | sizes, **{source: True})
    path = run(tmp_path / "a.tif", n_segments=count, save="labels")[1]["labels"]
    first = path.read_bytes()
    with tifffile.TiffFile(path) as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        assert (pixels["PhysicalSizeZ"], pixels["PhysicalSizeX"], pixels["SizeZ"]) == (2, 0.5, 28)
        assert_promises(tiff.asarray().astype(np.int64), count)
    assert run(tmp_path / "a.tif", n_segments=count, save="labels")[1]["labels"].read_bytes() == first


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_a_nifti_round_trip(tmp_path, name):
    nibabel = pytest.importorskip("nibabel")
    affine = np.array([[0, -0.5, 0, 20], [0.5, 0, 0, -7], [0, 0, 1.5, 3], [0, 0, 0, 1]])
    source = nibabel.Nifti1Image(VOLUME.T, affine)
    source.header.set_slope_inter(2, -1024)
    nibabel.save(source, tmp_path / name)
    record, paths = run(tmp_path / name, n_segments=40, save="labels,mean,features")
    assert record["outputs"]["labels"] == "labels/a.nii.gz"
    assert record["spacing"] == [1.5, 0.5, 0.5]
    stored = nibabel.load(paths["labels"])
    labels = np.asarray(stored.dataobj)
    assert np.array_equal(stored.affine, affine)
    assert labels.dtype == np.uint16
    assert_promises(labels.astype(int), 40)
    assert leak(labels.T, INSIDE_3D) < 0.01 * INSIDE_3D.sum()
    table = np.genfromtxt(paths["features"], delimiter=",", names=True)
    assert table["mean_1"][0] == pytest.approx(nibabel.load(tmp_path / name).get_fdata()[labels == 0].mean())

    nibabel.save(nibabel.Nifti1Image(np.stack([VOLUME.T] * 2, axis=-1), affine), tmp_path / name)
    assert "time points" in run(tmp_path / name)[0]["error"]
    assert run(tmp_path / name, frames="first")[0]["shape"] == [14, 50, 60]


def test_a_folder_of_ome_zarr_labels_takes_its_inputs_name(tmp_path):
    axes = [{"name": name, "type": "space"} for name in "yx"]
    datasets = [{"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1.0, 1.0]}]}]
    attributes = {"multiscales": [{"version": "0.4", "axes": axes, "datasets": datasets}]}
    zarr.create_group(tmp_path / "a.ome.zarr", zarr_format=2, attributes=attributes).create_array("0", data=disc())
    record, paths = run(tmp_path / "a.ome.zarr", n_segments=9, save="labels")
    assert record["outputs"] == {"labels": "labels/a.ome.zarr"}
    assert_promises(zarr.open_group(paths["labels"], mode="r")["0"][:].astype(int), 9)


def test_png_bytes_do_not_depend_on_memory_addresses(monkeypatch):
    """Keeping every compressor alive puts each at a new address; see `deflate_pieces`."""
    alive, make = [], isal_zlib.compressobj
    monkeypatch.setattr(
        isal_zlib, "compressobj", lambda *args, **options: alive.append(make(*args, **options)) or alive[-1]
    )
    assert len({encode_png(np.zeros((32, 32), np.uint16)) for _ in range(6000)}) == 1
