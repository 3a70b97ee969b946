"""Renders look like their image in a viewer that manages colour. Maps of ids and classes carry no profile."""

import io
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin

from slic_cli import segment_files
from tests.read.samples import RGB, geotiff
from tests.support import save

ADOBE = bytes(imagecodecs.cms_profile("adobergb"))
GREY = bytes(imagecodecs.cms_profile("gray", gamma=1.4))
RENDERS = ["mean", "overlay", "mosaic"]
FORMS = ["png", "jpg", "tiff"]
FLAT = np.full((40, 40), 64, np.uint8)


def run(path, kinds=RENDERS, **options):
    out = path.parent / "out"
    (record,) = segment_files(path, out, n_segments=4, save=kinds, jobs=1, **options)
    assert record["status"] == "done", record
    return {kind: out / name for kind, name in record["outputs"].items()}


def info(path):
    with Image.open(path) as image:
        return image.info


def shown(path):
    """The sRGB value in which a grey picture shows away from its borders, by LittleCMS or by PNG's own formula."""
    with Image.open(path) as image:
        if "icc_profile" in image.info:
            own, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
            return np.asarray(ImageCms.profileToProfile(image, own, screen, outputMode="RGB"))[3, 3]
        value = np.asarray(image.convert("RGB"))[3, 3]
        if "gamma" not in image.info:
            return value
        return 255 * (1.055 * (value / 255) ** (1 / image.info["gamma"] / 2.4) - 0.055)


def png_with(path, values, **chunks):
    extra = PngImagePlugin.PngInfo()
    for name, content in chunks.items():
        extra.add(name.encode(), content)
    return save(path, values, pnginfo=extra)


def gamma(value):
    return struct.pack(">I", round(value * 1e5))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp", "a.avif"])
def test_renders_keep_the_profile(tmp_path, name, form):
    for path in run(save(tmp_path / name, RGB, icc_profile=ADOBE), render_format=form).values():
        assert info(path)["icc_profile"] == ADOBE


@pytest.mark.parametrize("form", FORMS)
def test_renders_in_windows_keep_the_profile(tmp_path, form):
    tifffile.imwrite(tmp_path / "a.tif", RGB, tile=(32, 32), iccprofile=ADOBE)
    for path in run(tmp_path / "a.tif", render_format=form, window=48).values():
        assert info(path)["icc_profile"] == ADOBE


SOURCES = {
    "alpha.png": lambda path: save(path, np.dstack([RGB, RGB[..., 0] | 1]), icc_profile=ADOBE),
    "palette.png": lambda path: Image.fromarray(RGB).quantize().save(path, icc_profile=ADOBE),
    "deep.tif": lambda path: tifffile.imwrite(path, RGB * np.uint16(257), iccprofile=ADOBE),
    "frames.tif": lambda path: tifffile.imwrite(path, np.stack([RGB, RGB]), iccprofile=ADOBE),
    "placed.tif": lambda path: tifffile.imwrite(path, RGB, iccprofile=ADOBE, extratags=place_tags(path)),
}


def place_tags(path):
    with tifffile.TiffFile(geotiff(path.with_name("place.tif"), RGB)) as file:
        return [file.pages.first.tags[code].astuple() for code in (33550, 33922, 34735)]


@pytest.mark.parametrize("name", SOURCES)
def test_other_kinds_of_picture_keep_the_profile(tmp_path, name):
    SOURCES[name](tmp_path / name)
    for path in run(tmp_path / name, frames="each" if name == "frames.tif" else None).values():
        assert info(path)["icc_profile"] == ADOBE


def test_a_heic_keeps_its_profile(tmp_path):
    pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(RGB)).save(tmp_path / "a.heic", icc_profile=ADOBE)
    assert info(run(tmp_path / "a.heic")["mean"])["icc_profile"] == ADOBE


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("window", [None, 32])
def test_a_grey_profile_also_holds_for_renders_in_colour(tmp_path, form, window):
    tifffile.imwrite(source := tmp_path / "a.tif", FLAT, tile=(16, 16), iccprofile=GREY)
    assert shown(source)[0] > 100
    for path in run(source, render_format=form, window=window).values():
        np.testing.assert_allclose(shown(path), shown(source), atol=3, err_msg=str(path))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("values", [FLAT, np.dstack([FLAT] * 3)], ids=["grey", "colour"])
def test_linear_gamma_is_kept(tmp_path, form, values):
    for path in run(png_with(tmp_path / "a.png", values, gAMA=gamma(1)), render_format=form).values():
        np.testing.assert_allclose(shown(path), 137, atol=3, err_msg=str(path))


def test_the_primaries_of_a_png_are_kept(tmp_path):
    primaries = struct.pack(">8I", 31_270, 32_900, 64_000, 33_000, 21_000, 71_000, 15_000, 6_000)
    green = np.full((40, 40, 3), (90, 160, 60), np.uint8)
    source = png_with(tmp_path / "a.png", green, gAMA=gamma(1 / 2.2), cHRM=primaries)
    assert info(run(source)["mean"])["chromaticity"] == info(source)["chromaticity"]
    expected = shown(save(tmp_path / "adobe.png", green, icc_profile=ADOBE))
    np.testing.assert_allclose(shown(run(source, render_format="tiff")["mean"]), expected, atol=2)


@pytest.mark.parametrize("window", [None, 48])
@pytest.mark.parametrize("form", ["png", "tiff"])
def test_maps_have_no_profile(tmp_path, form, window):
    tifffile.imwrite(tmp_path / "a.tif", RGB[..., 0], tile=(32, 32), iccprofile=GREY)
    truth = save(tmp_path / "truth.png", RGB[..., 0] // 100, icc_profile=GREY)
    options = {"label_format": form, "render_format": form, "window": window, "truth": str(truth), "coarser": [2]}
    for path in run(tmp_path / "a.tif", ["labels", "borders", "snapped"], **options).values():
        assert not info(path).keys() & {"icc_profile", "gamma"}


@pytest.mark.parametrize("form", ["png", "jpg"])
@pytest.mark.parametrize(
    "chunks",
    [
        {},
        {"gAMA": gamma(1 / 2.2)},
        {"gAMA": gamma(1), "sRGB": b"\0"},
        {"gAMA": gamma(0)},
        {"gAMA": b"\1"},
        {"gAMA": gamma(1 / 2.2), "cHRM": bytes(32)},
        {"iCCP": b"ICC\0\0broken"},
    ],
)
def test_srgb_and_broken_descriptions_add_nothing(tmp_path, chunks, form):
    path = run(png_with(tmp_path / "a.png", RGB, **chunks), ["mean"], render_format=form)["mean"]
    assert not info(path).keys() & {"icc_profile", "gamma"}


@pytest.mark.parametrize("icc", [ADOBE[:16] + b"CMYK" + ADOBE[20:], GREY, b"junk"], ids=["cmyk", "grey", "junk"])
def test_a_profile_for_other_channels_is_dropped(tmp_path, icc):
    Image.fromarray(RGB).convert("CMYK").save(tmp_path / "a.jpg", icc_profile=icc)
    assert "icc_profile" not in info(run(tmp_path / "a.jpg")["overlay"])
