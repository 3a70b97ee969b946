"""Dialects of microscopes and scanners, each read as its own tools do or refused by name."""

import gzip
import shutil
import tarfile

import numpy as np
import pytest
import scipy.io
import tifffile
import zarr

from slic_cli import segment_files
from slic_cli.errors import ImageError
from tests.read.samples import RGB, read, scene

RAMP = np.add.outer(np.arange(32), np.arange(32)).astype(np.uint8)


def ome_zarr(path, values, corner=0, unit="micrometer"):
    group = zarr.open_group(path, mode="w", zarr_format=2)
    group.create_array("0", data=values)
    steps = [{"type": "scale", "scale": [0.5, 0.5]}, {"type": "translation", "translation": [corner, corner]}]
    axes = [{"name": axis, "type": "space", "unit": unit} for axis in "yx"]
    datasets = [{"path": "0", "coordinateTransformations": steps}]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": datasets}]
    return path


def labels_of(path, **options):
    (record,) = segment_files(path, path.parent / "out", n_segments=4, save="labels", **options)
    assert record["error"] is None
    return path.parent / "out" / record["outputs"]["labels"]


def ome_parts(folder, planes_of_images):
    """Files 0.ome.tif and 1.ome.tif of one plane each, with one header. For each image, the files of its planes."""
    images = ""
    for number, files in enumerate(planes_of_images):
        planes = "".join(
            f'<TiffData FirstZ="{z}" IFD="0" PlaneCount="1">'
            f'<UUID FileName="{at}.ome.tif">urn:uuid:{at}</UUID></TiffData>'
            for z, at in enumerate(files)
        )
        images += (
            f'<Image ID="Image:{number}"><Pixels DimensionOrder="XYZCT" Type="uint8" SizeX="32" SizeY="32" SizeC="1" '
            f'SizeT="1" SizeZ="{len(files)}" PhysicalSizeX="{number + 1}" PhysicalSizeY="{number + 1}">'
            f'<Channel SamplesPerPixel="1"/>{planes}</Pixels></Image>'
        )
    for at in range(2):
        xml = f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">{images}</OME>'
        tifffile.imwrite(folder / f"{at}.ome.tif", RAMP + at, description=xml, metadata=None)


def test_each_position_of_an_acquisition_is_an_image(tmp_path):
    ome_parts(tmp_path, [[0], [1]])
    for at in range(2):
        raster = read(tmp_path / f"{at}.ome.tif")
        assert np.array_equal(raster.pixels[..., 0], RAMP + at)
        assert raster.spacing == (at + 1, at + 1)


def test_an_image_spread_over_files_is_refused(tmp_path):
    ome_parts(tmp_path, [[0, 1]])
    for at in range(2):
        with pytest.raises(ImageError, match="multi-file OME-TIFF"):
            read(tmp_path / f"{at}.ome.tif")


def test_the_calibration_of_imagej(tmp_path):
    def calibrated(**function):
        tifffile.imwrite(tmp_path / "a.tif", RAMP.astype(np.uint16) + 32_668, imagej=True, metadata=function)
        return read(tmp_path / "a.tif").pixels[..., 0]

    assert np.array_equal(calibrated(cf=0, c0=-32768.0, c1=1.0), RAMP.astype(int) - 100)
    assert np.array_equal(calibrated(cf=0, c0=1.0, c1=0.5), RAMP / 2 + 16_335)
    with pytest.raises(ImageError, match="calibration curve"):
        calibrated(cf=4, c0=1.0, c1=0.5)


def test_a_volume_without_a_depth_is_given_none(tmp_path):
    sizes = {"axes": "ZYX", "PhysicalSizeX": 0.1, "PhysicalSizeY": 0.1}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", np.stack([RAMP] * 6), metadata=sizes)
    with tifffile.TiffFile(labels_of(path, frames="each")) as labels:
        assert labels.series[0].axes == "ZYX"
        assert 'PhysicalSizeX="0.1"' in labels.ome_metadata
        assert "PhysicalSizeZ" not in labels.ome_metadata


def test_labels_keep_their_unit(tmp_path):
    sizes = {f"PhysicalSize{axis}{what}": value for axis in "XY" for what, value in (("", 2), ("Unit", "dm"))}
    tifffile.imwrite(tmp_path / "a.ome.tif", RAMP, metadata=sizes)
    with tifffile.TiffFile(labels_of(tmp_path / "a.ome.tif")) as labels:
        assert 'PhysicalSizeX="2.0" PhysicalSizeXUnit="dm"' in labels.ome_metadata
    store = zarr.open_group(labels_of(ome_zarr(tmp_path / "b.ome.zarr", RAMP, unit="angstrom")), mode="r")
    assert store.attrs["multiscales"][0]["axes"][0]["unit"] == "angstrom"
    pytest.importorskip("SimpleITK")
    header = 'NRRD0004\ntype: uint8\ndimension: 2\nsizes: 32 32\nspacings: 3 3\nunits: "microns" "microns"\n'
    (tmp_path / "c.nrrd").write_bytes(f"{header}encoding: raw\n\n".encode() + RAMP.tobytes())
    assert read(labels_of(tmp_path / "c.nrrd")).metres == pytest.approx((3e-6, 3e-6))


def test_a_zarr_mask_lies_where_its_translation_says(tmp_path):
    mask = ome_zarr(tmp_path / "mask.ome.zarr", np.ones((16, 16), np.uint8), corner=8)
    valid = read(ome_zarr(tmp_path / "a.ome.zarr", RAMP), mask=mask).valid
    assert np.array_equal(valid, np.pad(np.ones((16, 16), bool), (16, 0)))


def test_a_store_whose_ome_folder_is_no_group_gives_no_warning(tmp_path, recwarn):
    root = zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=3)
    image = root.create_group(
        "0", attributes={"ome": {"multiscales": [{"axes": ["y", "x"], "datasets": [{"path": "0"}]}]}}
    )
    image.create_array("0", data=RAMP)
    (tmp_path / "a.zarr/OME").mkdir()
    (tmp_path / "a.zarr/OME/METADATA.ome.xml").write_text("<OME/>")
    assert np.array_equal(read(tmp_path / "a.zarr").pixels[..., 0], RAMP)
    assert not recwarn


def test_scans_are_stacked_by_their_geometry(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    values = np.random.default_rng(0).integers(0, 99, (6, 7, 8), np.int16)
    (folder := tmp_path / "sequences").mkdir()
    (first := nibabel.Nifti1Image(values, np.diag([1, 1, 2, 1]))).to_filename(folder / "t1.nii.gz")
    first.as_reoriented([[0, -1], [1, 1], [2, -1]]).to_filename(folder / "t2.nii.gz")
    (record,) = segment_files(folder, tmp_path / "out", n_segments=4, stack=True, save="features")
    table = np.genfromtxt(tmp_path / "out" / record["outputs"]["features"], delimiter=",", names=True)
    assert np.array_equal(table["mean_1"], table["mean_2"])


def test_premultiplied_alpha_gives_true_colours(tmp_path):
    stored = np.dstack([np.rint(RGB * (128 / 255)), np.full(RGB.shape[:2], 128)]).astype(np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="rgb", extrasamples=["assocalpha"])
    assert np.abs(read(tmp_path / "a.tif").pixels.astype(int) - RGB).max() <= 1


@pytest.mark.parametrize(("name", "what"), [("a.vsi", "Olympus VSI"), ("a.NEF", "camera's raw")])
def test_a_thumbnail_is_not_taken_for_its_container(tmp_path, name, what):
    tifffile.imwrite(tmp_path / name, RGB)
    with pytest.raises(ImageError, match=what):
        read(tmp_path / name)


def test_a_pair_is_refused_with_advice_that_works(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    from nibabel.cmdline import convert

    nibabel.Nifti1Pair(np.stack([RAMP] * 3), np.eye(4)).to_filename(tmp_path / "a.img")
    with pytest.raises(ImageError, match=r"NIfTI pair.*nib-convert"):
        read(tmp_path / "a.img")
    convert.main([str(tmp_path / "a.img"), str(tmp_path / "a.nii.gz")])
    with scene(tmp_path / "a.nii.gz") as opened:
        assert opened.header.shape == (32, 32, 3)


def test_packed_files_are_refused_by_name(tmp_path):
    archive = shutil.make_archive(tmp_path / "packed", "zip", ome_zarr(tmp_path / "a.ome.zarr", RAMP))
    (record,) = segment_files(archive, tmp_path / "out")
    assert "Zarr store" in record["error"]
    with gzip.open(tmp_path / "a.tar.gz", "wb") as file, tarfile.open(fileobj=file, mode="w") as tar:
        tar.add(archive, "a.zip")
    scipy.io.savemat(tmp_path / "a.mat", {"image": RAMP})
    for name, what in (("a.tar.gz", "compressed tar"), ("a.mat", "MATLAB.*loadmat")):
        with pytest.raises(ImageError, match=what):
            read(tmp_path / name)
