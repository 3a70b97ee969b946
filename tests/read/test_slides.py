"""Slides, microscope files and medical scans, with OpenSlide and SimpleITK as independent readers."""

import gzip
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from slic_cli import ImageError, segment_files
from slic_cli.box import Box
from slic_cli.options import Reading
from slic_cli.read.find.discover import discover
from slic_cli.read.scene import Scene
from slic_cli.settings import Settings
from tests.read.samples import RGB, read, scene
from tests.support import INSIDE, data_folder, disc, save

DISC, MACRO = disc(), np.full((48, 16, 3), 200, np.uint8)
SCAN = np.dstack([DISC] * 3)


@pytest.mark.parametrize(
    ("name", "shape", "spacing", "means"),
    [
        ("ovary_slice.tif", (647, 1024, 3), None, [25.891, 10.524, 25.891]),
        ("cmu-1-small-region.svs", (2967, 2220, 3), (0.499, 0.499), [214.011, 194.81, 207.904]),
        ("landsat5", (310, 287, 7), (30, 30), [61.279, 24.322, 17.348, 64.144, 46.732, 137.593, 14.82]),
        ("L7_ETMs.tif", (352, 349, 6), (28.5, 28.5), [79.148, 67.575, 64.359]),
        ("cog_scale.tif", (256, 256, 2), None, [4897.79, 4897.79]),
        ("rotated.tif", (15, 10, 1), (10, 20), [74.5]),
        ("nemo.jp2", (1456, 2592, 3), None, [96.317, 92.194, 107.299]),
        ("corn.hdr", (31, 43, 580), None, [18.382, 18.173, 18.9]),
        ("kinect_depth.png", (480, 640, 1), None, [1923.109]),
        ("CT_small.dcm", (128, 128, 1), (0.661468, 0.661468), [904.926 - 1024]),
        ("brain1_image.nrrd", (25, 256, 256, 1), (6.5, 0.78125, 0.78125), [385.656]),
    ],
)
def test_public_scientific_files(name, shape, spacing, means):
    (image,) = discover([str(data_folder("science") / name)], None, lambda _: False, stack="." not in name).inputs
    with Scene(image, Reading(nodata=0 if "depth" in name else None), Settings()) as opened:
        raster = opened.read()
    values = raster.pixels.reshape(-1, shape[-1]) if raster.valid is None else raster.pixels[raster.valid]
    assert raster.pixels.shape == shape
    assert values.mean(axis=0)[: len(means)] == pytest.approx(means, abs=2e-3)
    assert spacing is None or raster.spacing == pytest.approx(spacing)


def test_imagejs_display_tables_are_not_data(tmp_path):
    red = np.outer([256, 0, 0], np.arange(256)).astype("u2")
    tifffile.imwrite(tmp_path / "a.tif", RGB.transpose(2, 0, 1), imagej=True, colormap=red, metadata={"axes": "CYX"})
    tifffile.imwrite(tmp_path / "b.tif", DISC.astype("u2"), imagej=True, photometric="miniswhite")
    assert np.array_equal(read(tmp_path / "a.tif").pixels, RGB)
    assert np.array_equal(read(tmp_path / "b.tif").pixels[..., 0], DISC)


def test_the_main_image_is_found_wherever_it_lies(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(MACRO, metadata={"Name": "macro"})
        file.write(SCAN, metadata={"Name": "scan"})
    image = '<image name="i{2}"><pixels><dimension ifd="{2}"/></pixels><view sizeX="{0}" sizeY="{1}"/></image>'
    glass = f'<collection sizeX="1" sizeY="3">{image.format(1, 3, 0)}{image.format(48000, 48000, 1)}</collection>'
    with tifffile.TiffWriter(tmp_path / "a.scn") as file:
        file.write(MACRO, description=f"<scn>{glass}</scn>", metadata=None, tile=(16, 16))
        file.write(SCAN, metadata=None, tile=(16, 16))
    with tifffile.TiffWriter(tmp_path / "a.qptiff") as file:
        for plane in (DISC, DISC, DISC, SCAN[::4, ::4]):
            file.write(plane, software="PerkinElmer-QPI", metadata=None)
    for one in discover([str(tmp_path)], None, lambda _: False).inputs:
        assert np.array_equal(read(one.path).pixels, SCAN)
    assert read(tmp_path / "a.scn").metres == pytest.approx((5e-7, 5e-7))
    for series in (0, "Macro"):
        assert np.array_equal(read(tmp_path / "a.ome.tif", series=series).pixels, MACRO)


def test_several_main_images_are_listed(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for name in ("left", "right"):
            file.write(DISC, metadata={"Name": name})
    with pytest.raises(ImageError, match=r"--series among 0 left \(96x96\), 1 right"):
        read(tmp_path / "a.ome.tif")


def test_aperios_ycbcr_has_openslides_colours(tmp_path):
    ycbcr = np.asarray(Image.fromarray(RGB[:48, :48]).convert("YCbCr"))
    tiles = iter([imagecodecs.jpeg2k_encode(ycbcr, codecformat="j2k", mct=False)])
    options = {"compression": 33003, "photometric": "rgb", "description": "Aperio Image|MPP = 0.25", "metadata": None}
    tifffile.imwrite(tmp_path / "a.svs", tiles, shape=ycbcr.shape, dtype="u1", tile=(48, 48), **options)
    with pytest.importorskip("openslide").OpenSlide(tmp_path / "a.svs") as slide:
        expected = np.asarray(slide.read_region((0, 0), 0, (48, 48)), int)[..., :3]
    assert np.abs(read(tmp_path / "a.svs").pixels - expected).max() <= 2


@pytest.mark.parametrize("name", ["a.nii.gz", "a.nrrd"])
def test_a_volume_without_chunks_goes_through_windows(tmp_path, name):
    sitk = pytest.importorskip("SimpleITK")
    values = np.random.default_rng(0).integers(0, 999, (37, 30, 41), np.int16)
    image = sitk.GetImageFromArray(values)
    image.SetOrigin((4, -7, 30))
    sitk.WriteImage(image, tmp_path / name, useCompression=True)
    for kinds in ("labels", "features"):
        (record,) = segment_files(tmp_path / name, tmp_path / "out", n_segments=20, window=16, save=kinds, jobs=1)
    stored = sitk.ReadImage(tmp_path / "out" / record["outputs"]["labels"])
    labels, rows = (
        sitk.GetArrayFromImage(stored).ravel(),
        np.genfromtxt(tmp_path / "out/features/a.csv", delimiter=",", names=True),
    )
    assert stored.GetOrigin() == (4, -7, 30)
    assert rows["mean_1"] == pytest.approx(np.bincount(labels, values.ravel()) / np.bincount(labels))


def test_levels_and_thumbnail_masks(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as file:
        file.write(SCAN, subifds=1, tile=(16, 16), metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5})
        file.write(SCAN[::2, ::2], subfiletype=1, tile=(16, 16))
    with scene(path, mask=save(tmp_path / "m.png", INSIDE[::4, ::4]), level=1) as opened:
        assert (opened.header.placement.scale, opened.read().metres) == ((2, 2), (1e-6, 1e-6))
        assert np.array_equal(
            opened.read_mask(Box(np.s_[3:40, 9:31])), np.kron(INSIDE[::4, ::4], np.ones((2, 2)))[3:40, 9:31]
        )
    with pytest.raises(ImageError, match="proportions"):
        read(path, mask=save(tmp_path / "m.png", INSIDE[::4, ::3]))
    with pytest.raises(ImageError, match="levels are 0 to 1"):
        read(path, level=2)


@pytest.mark.parametrize("version", [2, 3])
def test_ome_zarr(tmp_path, version):
    import zarr

    axes = [{"name": "c", "type": "channel"}] + [{"name": one, "type": "space", "unit": "micrometer"} for one in "yx"]
    datasets = [{"path": str(n), "coordinateTransformations": [{"type": "scale", "scale": [1, n, n]}]} for n in (1, 2)]
    described = {"multiscales": [{"axes": axes, "datasets": datasets}]}
    attributes = described if version == 2 else {"ome": described}
    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="w", zarr_format=version, attributes=attributes)
    for step in (1, 2):
        group.create_array(str(step), data=RGB[::step, ::step].transpose(2, 0, 1), chunks=(1, 16, 16))
    (image,) = discover([str(tmp_path)], None, lambda _: False).inputs
    with Scene(image, Reading(level=1), Settings()) as opened:
        raster = opened.read(Box(np.s_[3:20, 5:40]))
    assert np.array_equal(raster.pixels, RGB[::2, ::2][3:20, 5:40])
    assert raster.metres == (2e-6, 2e-6)


def test_nifti_units_checksums_and_places(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    image = nibabel.Nifti1Image(SCAN.repeat(2, axis=2), affine := np.diag([2.0, 2, 5, 1]))
    image.header.set_xyzt_units("micron")
    nibabel.save(image, tmp_path / "a.nii")
    assert read(tmp_path / "a.nii").metres == pytest.approx((5e-6, 2e-6, 2e-6))
    damaged = bytearray(gzip.compress(image.to_bytes(), 0))
    damaged[5000] ^= 1
    (tmp_path / "b.nii.gz").write_bytes(damaged)
    with pytest.raises(ImageError, match="damaged"):
        read(tmp_path / "b.nii.gz")
    affine[0, 3] = 40
    nibabel.save(nibabel.Nifti1Image(image.dataobj, affine), tmp_path / "shifted.nii")
    with pytest.raises(ImageError, match="lies elsewhere"):
        read(tmp_path / "a.nii", mask=tmp_path / "shifted.nii")


@pytest.mark.parametrize("name", ["a.nrrd", "a.nhdr", "a.mha", "a.mhd"])
def test_itks_volumes_keep_their_geometry(tmp_path, monkeypatch, name):
    itk = pytest.importorskip("SimpleITK")
    image = itk.GetImageFromArray(values := RGB.transpose(2, 0, 1).astype("i2") - 90)
    image.SetSpacing((0.5, 1, 3))
    image.SetOrigin((7, 8, 9))
    itk.WriteImage(image, tmp_path / name)
    assert len(discover([str(tmp_path)], None, lambda _: False).inputs) == 1
    itk.WriteImage(image > 0, tmp_path / "mask.nii")
    with scene(tmp_path / name, mask=tmp_path / "mask.nii") as opened:
        assert np.array_equal(opened.read().pixels[..., 0], values)
        assert np.array_equal(opened.read().valid, values > 0)
        assert (opened.read().spacing, tuple(opened.header.placement.matrix[:3, 3])) == ((3, 1, 0.5), (7, 8, 9))
    largest = max(tmp_path.glob("a.*"), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:9000])
    with pytest.raises(ImageError, match="truncated"):
        read(tmp_path / name)
    monkeypatch.setitem(sys.modules, "SimpleITK", None)
    with pytest.raises(ImageError, match="medical extra"):
        read(tmp_path / name)


@pytest.mark.parametrize(("head", "what"), [(b"ZISRAWFILE", "CZI"), (b"\x89HDF\r\n", "HDF"), (b"%PDF-1.4", "PDF")])
def test_a_sound_file_of_another_format_is_not_called_damaged(tmp_path, head, what):
    (tmp_path / "a").write_bytes(head + bytes(500))
    with pytest.raises(ImageError, match=what) as caught:
        read(tmp_path / "a")
    assert "damaged" not in str(caught.value)
