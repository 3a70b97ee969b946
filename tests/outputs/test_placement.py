"""Outputs lie over their source in the tools of its field."""

import numpy as np
import pytest
import rasterio
import tifffile
import zarr
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

from tests.outputs.making import UTM, Maker, geotiff, pixels_of
from tests.support import INSIDE, disc, load, photo, save

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")

RASTERS = "labels,mean,overlay,mosaic,borders,snapped"
GCPS = [GroundControlPoint(row, col, 15 + col / 1e3, 45 - row / 1e3, 0) for row in (0, 96) for col in (0, 96)]
ONE, BY_LONGITUDE, BY_LATITUDE = (np.eye(20)[term] for term in range(3))
RPCS = RPC(0, 1, 45, 0.1, list(ONE), list(-BY_LATITUDE), 48, 48, 15, 0.1, list(ONE), list(BY_LONGITUDE), 48, 48)
PLACES = {
    "utm": UTM,
    "rotated": {"crs": "EPSG:4326", "transform": rasterio.Affine(0.01, 0.002, 5, 0.001, -0.01, 40)},
    "south up": UTM | {"transform": rasterio.Affine(10, 0, 5e5, 0, 10, 4e6)},
    "no code": UTM | {"crs": "+proj=laea +lat_0=47.3 +lon_0=8.1 +ellps=GRS80 +units=ft"},
    "no system": {"transform": UTM["transform"]},
    "gcps": {"crs": "EPSG:4326", "gcps": GCPS},
    "rpcs": {"rpcs": RPCS},
}


def place_of(path):
    with rasterio.open(path) as file:
        points = [(point.row, point.col, point.x, point.y) for point in file.gcps[0]]
        return file.crs, file.transform, points, file.gcps[1], file.rpcs and file.rpcs.to_dict()


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("mode", ["in_memory", "in_windows"])
def test_every_raster_of_a_scene_is_georeferenced(tmp_path, place, mode):
    values = disc().astype(np.int16)
    values[:, :12] = -9999
    source = geotiff(tmp_path / "a.tif", values, nodata=-9999, **PLACES[place])
    truth = save(tmp_path / "truth.png", INSIDE.astype(np.uint8))
    maker = Maker(source, n_segments=20, save=RASTERS, coarser=4, truth=truth)
    for name, path in getattr(maker, mode)().items():
        assert place_of(path) == place_of(source), name
        with rasterio.open(path) as file:
            assert np.array_equal(file.dataset_mask() > 0, values != -9999), name
            if name == "overlay":
                assert np.array_equal(pixels_of(file), maker.result.overlay())


def test_png_renders_of_a_scene_on_request(tmp_path):
    maker = Maker(geotiff(tmp_path / "a.tif", photo(step=4), **UTM), save="labels,mean,borders", render_format="png")
    paths = maker.in_memory()
    assert [path.suffix for path in paths.values()] == [".tif", ".png", ".png"]
    assert np.array_equal(load(paths["mean"]), maker.result.mean_image())


def test_snapped_keeps_the_truths_palette_and_nodata(tmp_path):
    classes = np.where(INSIDE, 2, 1).astype(np.uint8)
    classes[:30] = 255
    with rasterio.open(geotiff(tmp_path / "truth.tif", classes, nodata=255, **UTM), "r+") as file:
        file.write_colormap(1, {1: (9, 9, 9), 2: (200, 0, 50)})
    maker = Maker(geotiff(tmp_path / "a.tif", disc(), **UTM), save="snapped", truth=tmp_path / "truth.tif")
    for paths in (maker.in_memory(), maker.in_windows()):
        with rasterio.open(paths["snapped"]) as file:
            assert (file.nodata, file.colormap(1)[2][:3]) == (255, (200, 0, 50))
            assert (file.read(1)[:15] == 255).all()
            assert (file.read(1) != classes)[30:].sum() <= 10


def test_no_output_shows_a_hidden_pixel(tmp_path):
    made = []
    for secret in (0, 200):
        colors = np.where(INSIDE[..., None], photo()[:96, :96], secret).astype(np.uint8)
        path = save(tmp_path / "a.png", np.dstack([colors, INSIDE.astype(np.uint8) * 255]))
        paths = Maker(path, n_segments=9, save="mean,overlay,mosaic").in_memory()
        made.append([path.read_bytes() for path in paths.values()])
    assert made[0] == made[1]


@pytest.mark.parametrize("mode", ["in_memory", "in_windows"])
def test_a_flat_ome_keeps_its_pixel_size(tmp_path, mode):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 500, "PhysicalSizeYUnit": "nm"}
    tifffile.imwrite(tmp_path / "a.tif", disc(), ome=True, metadata=sizes)
    for path in getattr(Maker(tmp_path / "a.tif", render_format="tiff"), mode)().values():
        with tifffile.TiffFile(path) as tiff:
            pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        microns = {"nm": 1e-3, "µm": 1}[pixels["PhysicalSizeXUnit"]]
        assert (pixels["PhysicalSizeX"] * microns, pixels["PhysicalSizeY"] * microns) == pytest.approx((0.25, 0.5))


def test_a_flat_imagej_file_keeps_its_pixel_size(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", disc(), imagej=True, resolution=(4, 2), metadata={"unit": "um"})
    with tifffile.TiffFile(Maker(tmp_path / "a.tif").in_memory()["labels"]) as tiff:
        assert (tiff.imagej_metadata["unit"], tiff.pages[0].resolution) == ("um", (4, 2))


@pytest.mark.parametrize("shape", [(96, 96), (96, 48, 2)])
@pytest.mark.parametrize(("mode", "version", "order"), [("in_memory", 1, "<"), ("in_windows", 2, ">")])
def test_a_nifti_in_microns(tmp_path, shape, mode, version, order):
    nibabel = pytest.importorskip("nibabel")
    kind = getattr(nibabel, f"Nifti{version}Image")
    source = kind(disc().reshape(shape), np.diag([2.0, 3, 5, 1]), kind.header_class(endianness=order))
    source.header.set_xyzt_units("micron")
    nibabel.save(source, tmp_path / "a.nii")
    maker = Maker(tmp_path / "a.nii", render_format="tiff")
    paths = getattr(maker, mode)()
    stored = nibabel.load(paths["labels"])
    assert (stored.shape, stored.header.get_xyzt_units()[0]) == (shape, "micron")
    assert np.array_equal(stored.affine, source.affine)
    assert np.array_equal(stored.dataobj, maker.result.labels.T)
    with tifffile.TiffFile(maker.in_memory()["mean"]) as tiff:
        microns = {"um": 1, "mm": 1000}[tiff.imagej_metadata["unit"]]
        assert [microns / dots for dots in tiff.pages[0].resolution] == pytest.approx([2, 3])


@pytest.mark.parametrize(("name", "planes"), [("a.nrrd", 4), ("a.mha", 4), ("a.dcm", 1)])
def test_labels_of_a_scan_keep_its_geometry(tmp_path, name, planes):
    sitk = pytest.importorskip("SimpleITK")
    image = sitk.GetImageFromArray(np.stack([disc().astype(np.int16)] * planes))
    image.SetOrigin((4, -7, 30))
    image.SetSpacing((0.5, 0.75, 3))
    image.SetDirection((0, -1, 0, 1, 0, 0, 0, 0, 1))
    sitk.WriteImage(image, tmp_path / name)
    maker = Maker(tmp_path / name, n_segments=12, save="labels")
    source, stored = sitk.ReadImage(tmp_path / name), sitk.ReadImage(maker.in_memory()["labels"])
    for field in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        assert getattr(stored, field)() == pytest.approx(getattr(source, field)())
    assert np.array_equal(sitk.GetArrayFromImage(stored).squeeze(), maker.result.labels)


@pytest.mark.parametrize("mode", ["in_memory", "in_windows"])
def test_ome_zarr_gives_ome_zarr_labels(tmp_path, mode):
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    moves = [{"type": "scale", "scale": [0.5, 0.25]}, {"type": "translation", "translation": [7.0, 9.0]}]
    scales = [{"version": "0.4", "axes": axes, "datasets": [{"path": "0", "coordinateTransformations": moves}]}]
    group = zarr.create_group(tmp_path / "a.ome.zarr", zarr_format=2, attributes={"multiscales": scales})
    group.create_array("0", data=np.tile(disc(), (1, 6)), chunks=(64, 64))
    maker = Maker(tmp_path / "a.ome.zarr", n_segments=30, save="labels")
    stored = zarr.open_group(getattr(maker, mode)()["labels"], mode="r")
    (found,) = stored.attrs["multiscales"]
    assert (found["axes"], found["datasets"][0]["coordinateTransformations"]) == (axes, moves)
    assert np.array_equal(stored["0"][:], maker.result.labels)
    assert np.array_equal(stored["1"][:], maker.result.labels[::2, ::2])
