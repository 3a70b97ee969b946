import csv
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from slic_cli import ImageError
from tests.read.samples import DEEP, LOSSY, RGB, WRITERS, npy, read, scene
from tests.support import data_folder, save, slic


def turned(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return exif


def test_public_files(tmp_path):
    folder = data_folder("formats")
    with (folder / "expected.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    for row in rows:
        raster, whole = read(folder / row["file"], frames="first"), read(folder / row["file"], "bands", frames="first")
        assert raster.shape == (int(row["height"]), int(row["width"])), row
        assert raster.pixels.dtype == row["dtype"], row
        assert (0 if raster.valid is None else (~raster.valid).sum()) == int(row["invalid_pixels"]), row
        means = np.nanmean(whole.pixels.astype(float), axis=(0, 1))
        assert means == pytest.approx(list(map(float, row["band_means"].split(","))), rel=2e-3), row
    done = slic("segment", folder, "--frames", "first", "--out", tmp_path, "--save", "labels,mosaic,graph", "-q")
    assert done.stderr == ""


@pytest.mark.parametrize("kind", WRITERS | LOSSY)
def test_the_content_decides_not_the_name(tmp_path, kind):
    (WRITERS | LOSSY)[kind](tmp_path / "misnamed.JPG")
    raster = read(tmp_path / "misnamed.JPG")
    assert raster.is_rgb
    assert np.abs(raster.pixels.astype(int) - RGB).mean() <= (6 if kind in LOSSY else 0)


def test_sixteen_bit_colour_keeps_its_bits(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(DEEP))
    (tmp_path / "a.ppm").write_bytes(b"P6\n# note\n%d %d\n65535\n" % DEEP.shape[1::-1] + DEEP.astype(">u2").tobytes())
    assert np.array_equal(read(tmp_path / "a.png").pixels, DEEP)
    assert np.array_equal(read(tmp_path / "a.ppm").pixels, DEEP)


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_palette_transparency_is_invalid(tmp_path, name):
    image = Image.fromarray(RGB).quantize(8)
    image.save(tmp_path / name, transparency=3)
    assert np.array_equal(read(tmp_path / name).valid, np.asarray(image) != 3)


def test_min_is_white_is_inverted(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB[..., 0], photometric="miniswhite")
    assert np.array_equal(read(tmp_path / "a.tif").pixels[..., 0], 255 - RGB[..., 0])


@pytest.mark.parametrize(("extra", "bands"), [("unassalpha", 3), ("unspecified", 4)])
def test_a_tiff_says_whether_a_band_is_alpha(tmp_path, extra, bands):
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([RGB, RGB[..., 0] // 128]), photometric="rgb", extrasamples=[extra])
    raster = read(tmp_path / "a.tif")
    assert (raster.pixels.shape[-1], raster.valid is None) == (bands, bands == 4)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.tif", "cmyk.tif", "a.avif"])
def test_orientation_is_what_a_viewer_shows(tmp_path, orientation, name):
    image = Image.fromarray(RGB).convert("CMYK" if "cmyk" in name else "RGB")
    image.save(tmp_path / name, exif=turned(orientation))
    stored = read(tmp_path / name, orientation="stored").pixels
    assert np.abs(stored.astype(int) - RGB).mean() < 10
    viewed = Image.fromarray(stored)
    viewed.getexif()[274] = orientation
    assert np.array_equal(read(tmp_path / name).pixels, ImageOps.exif_transpose(viewed))


def test_masks_and_truth_turn_with_the_image(tmp_path):
    image, keep = str(save(tmp_path / "a.jpg", RGB, exif=turned(6))), RGB[..., 0] > 130
    shown = np.rot90(keep, -1)
    stored = save(tmp_path / "stored.png", keep)
    with pytest.raises(ImageError, match="--orientation stored"):
        read(image, mask=stored)
    assert np.array_equal(read(image, mask=stored, orientation="stored").valid, keep)
    for mask in (
        save(tmp_path / "tagged.png", keep, exif=turned(6)),
        save(tmp_path / "shown.png", shown),
    ):
        opened = scene(image, mask=mask, truth=mask)
        assert np.array_equal(opened.read().valid, shown)
        assert np.array_equal(opened.read_truth().numbers > 0, shown)
        assert np.array_equal(opened.read_mask(np.s_[5:40, 7:30]), shown[5:40, 7:30])


def test_masks_as_people_save_them(tmp_path):
    keep = np.zeros(RGB.shape[:2], np.uint8)
    keep[11:43, 20:61] = 1
    inverted = Image.fromarray(1 - keep)
    inverted.putpalette([255, 255, 255, 0, 0, 0])
    inverted.save(tmp_path / "white is index 0.png")
    tifffile.imwrite(tmp_path / "booleans.tif", keep > 0)
    masks = [
        tmp_path / "white is index 0.png",
        tmp_path / "booleans.tif",
        save(tmp_path / "ones.png", keep),
        save(tmp_path / "bits.tif", keep > 0),
        save(tmp_path / "lossy.jpg", keep * 255),
        save(tmp_path / "red.png", np.dstack([keep * 255, 0 * keep, 0 * keep, 0 * keep + 255])),
        save(tmp_path / "cut-out.png", np.dstack([0 * keep, keep * 255])),
        save(tmp_path / "float.tif", np.where(keep, 0.5, np.nan).astype(np.float32)),
    ]
    image = str(save(tmp_path / "a.png", RGB))
    for mask in masks:
        assert np.array_equal(read(image, mask=mask).valid, keep), mask


def test_frames_need_a_decision(tmp_path):
    stack = RGB.transpose(2, 0, 1).repeat(2, axis=0) + np.arange(6, dtype=np.uint8)[:, None, None]
    tifffile.imwrite(tmp_path / "pages.tif", stack, metadata=None)
    tifffile.imwrite(tmp_path / "time.tif", stack, imagej=True, metadata={"axes": "TYX"})
    for page in stack:
        tifffile.imwrite(tmp_path / "appended.tif", page, append=True)
    np.save(tmp_path / "stack.npy", stack)
    save(tmp_path / "animated.png", stack[0], save_all=True, append_images=list(map(Image.fromarray, stack[1:])))
    for path in tmp_path.iterdir():
        with pytest.raises(ImageError, match="--frames"):
            read(path)
        assert np.array_equal(read(path, frames="first").pixels[..., 0], stack[0])
        assert np.array_equal(read(path, frames="volume").pixels[..., 0], stack)
        with scene(path, frames="each") as opened:
            assert np.array_equal([one.pixels[..., 0] for one in opened.read_frames(range(2, 5))], stack[2:5])


def test_channels_and_pyramid_levels_are_no_frames(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.ome.tif", DEEP.transpose(2, 0, 1), photometric="minisblack", metadata={"axes": "CYX"}
    )
    with tifffile.TiffWriter(tmp_path / "pyramid.tif") as tiff:
        tiff.write(DEEP, metadata=None)
        tiff.write(DEEP[::2, ::2], subfiletype=1, metadata=None)
    for name, is_rgb in (("a.ome.tif", False), ("pyramid.tif", True)):
        assert np.array_equal(read(tmp_path / name).pixels, DEEP)
        assert read(tmp_path / name).is_rgb == is_rgb


def test_an_array_of_bands(tmp_path):
    np.save(tmp_path / "last.npy", np.tile(DEEP, 3))
    np.save(tmp_path / "first.npy", np.tile(DEEP, 3).transpose(2, 0, 1))
    tifffile.imwrite(tmp_path / "last.tif", np.tile(DEEP, 3))
    for name in ("last.npy", "last.tif"):
        assert np.array_equal(read(tmp_path / name, "bands", frames="first").pixels, np.tile(DEEP, 3))
    with pytest.raises(ImageError, match="bands last"):
        read(tmp_path / "first.npy", "bands")


def test_pickles_are_never_loaded(tmp_path):
    (tmp_path / "a.npy").write_bytes(npy(np.array([[{}]]), allow_pickle=True))
    with pytest.raises(ImageError, match="pickled"):
        read(tmp_path / "a.npy")


def test_the_pixel_limit_is_read_from_the_header(tmp_path):
    data = bytearray(save(tmp_path / "a.png", RGB).read_bytes())
    data[16:24] = struct.pack(">II", 50_000, 50_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(ImageError, match=r"2,500,000,000 pixels.*--max-pixels"):
        read(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 10, 10), np.uint8))
    with pytest.raises(ImageError, match="500 pixels"):
        read(tmp_path / "a.tif", frames="first", max_pixels=499)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.gif"])
def test_pillows_own_limit_does_not_apply(tmp_path, monkeypatch, name):
    Image.fromarray(RGB).convert("CMYK" if name == "a.tif" else "RGB").save(tmp_path / name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read(tmp_path / name).shape == RGB.shape[:2]
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("name", ["imageio:chelsea.png", "a.zip/b.png", "~/a.png", "http:/a.png"])
def test_a_path_is_only_a_path(tmp_path, monkeypatch, name):
    save(tmp_path / name, RGB)
    monkeypatch.chdir(tmp_path)
    assert np.array_equal(read(name.replace(":/", "://")).pixels, RGB)


def test_heic_with_and_without_its_extra(tmp_path, monkeypatch):
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(RGB)).save(tmp_path / "a.heic", quality=95)
    assert np.abs(read(tmp_path / "a.heic").pixels.astype(int) - RGB).mean() < 6
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ImageError, match="pip install"):
        read(tmp_path / "a.heic")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("dtype", "nodata", "options"),
    [
        ("float32", np.nan, {"compress": "lerc"}),
        ("float32", np.nan, {"compress": "lerc_deflate", "tiled": True}),
        ("float32", float(np.finfo("f4").min), {"sparse_ok": True, "tiled": True}),
        ("uint8", 15, {"nbits": 4}),
    ],
)
def test_nodata_as_gdal_writes_it(tmp_path, dtype, nodata, options):
    values = np.full((300, 400), nodata, dtype)
    values[20:200, 30:220] = 7
    with pytest.importorskip("rasterio").open(
        tmp_path / "a.tif", "w", "GTiff", 400, 300, 1, dtype=dtype, nodata=nodata, **options
    ) as file:
        file.write(values, 1)
    assert np.array_equal(read(tmp_path / "a.tif").valid, values == 7)


def test_opencvs_unlabelled_alpha(tmp_path):
    keep = RGB[..., 0] > 130
    pytest.importorskip("cv2").imwrite(tmp_path / "a.tif", np.dstack([RGB, keep * np.uint8(255)]))
    assert np.array_equal(read(tmp_path / "a.tif").valid, keep)


def test_imagej_units_that_differ_by_axis(tmp_path):
    metadata = {"axes": "ZYX", "unit": "nm", "zunit": "um", "spacing": 1}
    tifffile.imwrite(
        tmp_path / "a.tif", np.zeros((5, 9, 9), "u1"), imagej=True, resolution=(0.004, 0.004), metadata=metadata
    )
    assert read(tmp_path / "a.tif").spacing == pytest.approx((1000, 250, 250))


def test_a_nifti_mask_may_lie_the_other_way_round(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    keep, mirrored = np.indices((6, 7, 8))[0].astype(np.uint8) // 3, np.diag([-2.0, 2, 2, 1])
    image, mask = str(tmp_path / "a.nii"), str(tmp_path / "mask.nii")
    nibabel.save(nibabel.Nifti1Image(np.ones((6, 7, 8, 2), np.uint8), mirrored), image)
    nibabel.save(same := nibabel.Nifti1Image(keep, mirrored), mask)
    assert np.array_equal(read(image, mask=mask, frames="first").valid, keep.T)
    nibabel.save(nibabel.as_closest_canonical(same), mask)
    assert np.array_equal(read(image, mask=mask, frames="first").valid, keep.T)
