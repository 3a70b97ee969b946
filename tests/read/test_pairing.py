"""Which file is an image's mask or truth, and which of its pixels count."""

import io
import shutil
import tarfile
import unicodedata
import zipfile

import numpy as np
import pytest
import tifffile
from PIL import Image

from slic_cli import segment_files
from slic_cli.errors import ImageError
from tests.read.samples import RGB, read, scene
from tests.support import load, posix_only, save, slic

RAMP = np.add.outer(np.arange(32), np.arange(48)).astype(np.uint8) * 3
LEFT = np.broadcast_to(np.arange(48) < 12, RAMP.shape)
WHITE = LEFT * np.uint8(255)
NFC, NFD = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(inputs, **options):
    return list(segment_files(inputs, "out", n_segments=6, save=["labels", "features"], jobs=1, **options))


def features(record):
    return np.genfromtxt(f"out/{record['outputs']['features']}", delimiter=",", names=True)


def labelled(record):
    return load(f"out/{record['outputs']['labels']}") != 65_535


@pytest.fixture
def pairs(tmp_path):
    save(tmp_path / "pairs/a.jpg", np.dstack([RAMP] * 3))
    save(tmp_path / "pairs/a.png", WHITE)
    return tmp_path / "pairs"


@pytest.mark.parametrize("role", ["mask", "truth"])
@pytest.mark.parametrize("form", ["folder", "absolute", "tar", "zip", pytest.param("link", marks=posix_only)])
def test_the_partner_in_the_same_place_is_never_the_image(pairs, role, form):
    images = partners = "pairs"
    if form in ("tar", "zip"):
        shutil.make_archive("set", form, pairs)
        images = partners = f"set.{form}"
    elif form == "link":
        (partners := pairs.with_name("link")).symlink_to(pairs)
    elif form == "absolute":
        partners = pairs
    (record,) = run(images, include=["*.jpg"], **{role: str(partners)})
    assert record["status"] == "done", record
    if role == "mask":
        assert np.array_equal(labelled(record), LEFT)
    else:
        labels = load("out/" + record["outputs"]["labels"])
        assert features(record)["class"].tolist() == [np.bincount(WHITE[labels == at]).argmax() for at in range(6)]


@pytest.mark.parametrize("partners", ["pairs", "pairs/{name}.jpg"])
def test_an_image_alone_has_no_partner(pairs, partners):
    (pairs / "a.png").unlink()
    (record,) = run("pairs/a.jpg", mask=partners)
    assert "it has no mask" in record["error"]


def test_two_inputs_are_not_each_others_masks(pairs):
    assert {record["status"] for record in run("pairs", mask="pairs")} == {"failed"}


def with_table(values, table):
    image = Image.frombytes("P", values.shape[::-1], values.astype(np.uint8).tobytes())
    image.putpalette(np.asarray(table, np.uint8).repeat(3).tobytes())
    return image


INVERTING = np.arange(255, -1, -1)
MASKS = {
    "imagej.png": lambda path: with_table(WHITE, INVERTING).save(path),
    "imagej.bmp": lambda path: with_table(WHITE, INVERTING).save(path),
    "imagej.gif": lambda path: with_table(WHITE, INVERTING).save(path, optimize=False),
    "table.tif": lambda path: with_table(WHITE, INVERTING).save(path),
    "imagej.tif": lambda path: tifffile.imwrite(path, WHITE, photometric="miniswhite", description="ImageJ=1.54f\n"),
    "white first.png": lambda path: with_table(~LEFT, [255, 0]).save(path),
}


@pytest.mark.parametrize("name", MASKS)
def test_an_inverting_table_does_not_invert_a_mask(tmp_path, name):
    MASKS[name](tmp_path / name)
    assert np.array_equal(read(save(tmp_path / "a.png", RAMP), mask=name).valid, LEFT)


def untagged(path):
    """As OpenCV saves four channels: without ExtraSamples."""
    data = save(path, RGBA).read_bytes()
    path.write_bytes(data.replace(b"\x52\x01\x03\x00\x01\x00", b"\xe8\xfd\x03\x00\x01\x00"))


SEVEN = np.full(RAMP.shape, 7, np.uint8)
RGBA = np.dstack([SEVEN, SEVEN * 0, SEVEN * 0, WHITE])
TRANSPARENT = {
    "black.png": lambda path: save(path, np.dstack([SEVEN * 0] * 3 + [WHITE])),
    "rgba.png": lambda path: save(path, RGBA),
    "rgba.webp": lambda path: save(path, RGBA, lossless=True),
    "rgba.tif": lambda path: save(path, RGBA),
    "untagged.tif": untagged,
    "rgba.npy": lambda path: np.save(path, RGBA),
    "grey.png": lambda path: save(path, np.dstack([SEVEN, WHITE])),
    "grey.tif": lambda path: save(path, np.dstack([SEVEN, WHITE])),
    "key.png": lambda path: save(path, np.where(LEFT, SEVEN, 9), transparency=9),
    "deep key.png": lambda path: save(path, np.where(LEFT, 700, 9).astype(np.uint16), transparency=9),
    "colour key.png": lambda path: save(path, np.dstack([np.where(LEFT, SEVEN, 9)] * 3), transparency=(9, 9, 9)),
    "bit key.png": lambda path: save(path, np.array(LEFT), transparency=0),
    "palette.png": lambda path: with_table(2 - LEFT, [0, 90, 200]).save(path, transparency=2),
    "palette.gif": lambda path: with_table(2 - LEFT, [0, 90, 200]).save(path, transparency=2, optimize=False),
}


@pytest.mark.parametrize("name", TRANSPARENT)
def test_transparent_pixels_have_no_class_and_are_not_kept(tmp_path, name):
    TRANSPARENT[name](tmp_path / name)
    with scene(save(tmp_path / "a.png", RAMP), truth=name, mask=name) as opened:
        assert np.array_equal(opened.read_truth().labelled, LEFT)
        assert np.array_equal(opened.read_mask(), LEFT)


def test_a_fourth_byte_that_is_only_padding_hides_nothing(tmp_path):
    np.save("padded.npy", np.dstack([WHITE] * 3 + [WHITE * 0]))
    assert np.array_equal(read(save(tmp_path / "a.png", RAMP), mask="padded.npy").valid, LEFT)


def test_transparent_pixels_get_no_vote(tmp_path):
    TRANSPARENT["black.png"](tmp_path / "truth.png")
    (record,) = run(save(tmp_path / "a.png", RAMP), truth="truth.png")
    table = features(record)
    assert (table["labelled"] * table["area"]).sum() == pytest.approx(LEFT.sum())


def phone_photo(path, turn):
    (exif := Image.Exif())[274] = turn
    return save(path, RAMP, exif=exif)


@pytest.mark.parametrize("role", ["mask", "truth"])
@pytest.mark.parametrize("turn", [5, 6, 7, 8])
def test_a_map_that_lies_as_the_pixels_are_stored_is_refused(tmp_path, role, turn):
    save(tmp_path / "left.png", WHITE)
    (record,) = run(phone_photo(tmp_path / "a.jpg", turn), **{role: "left.png"})
    assert record["status"] == "failed"
    assert "--orientation stored" in record["error"]


def test_the_advice_fits_a_whole_phone_set(tmp_path):
    for turn in (1, 3, 6, 8):
        phone_photo(tmp_path / f"phone/{turn}.jpg", turn)
        save(tmp_path / f"masks/{turn}.png", WHITE)
    records = run("phone", mask="masks", orientation="stored")
    assert [np.array_equal(labelled(record), LEFT) for record in records] == [True] * 4


def test_a_mask_drawn_on_the_photograph_as_shown_fits(tmp_path):
    save(tmp_path / "shown.png", np.rot90(WHITE, -1))
    assert np.array_equal(read(phone_photo(tmp_path / "a.jpg", 6), mask="shown.png").valid, np.rot90(LEFT, -1))


@pytest.mark.parametrize("masks", ["masks", "masks/{name}.png", "masks.tar"])
@pytest.mark.parametrize(("ours", "theirs"), [(NFD, NFC), (NFC, NFD)])
def test_accents_pair_in_either_form(tmp_path, ours, theirs, masks):
    save(tmp_path / f"imgs/{ours}/{ours}.png", RAMP)
    with tarfile.open("masks.tar", "w") as archive:
        archive.add(save(tmp_path / f"masks/{theirs}/{theirs}.png", WHITE), f"{theirs}/{theirs}.png")
    (record,) = run("imgs", mask=masks)
    assert np.array_equal(labelled(record), LEFT)


@pytest.mark.parametrize(("name", "encoding"), [(NFC, "utf-8"), (NFD, "utf-8"), ("猫", "utf-8"), (NFC, "cp437")])
def test_names_in_a_zip_without_the_flag_for_utf_8(tmp_path, name, encoding):
    stand_in = "x" * len(stored := name.encode(encoding))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.write(save(tmp_path / "a.png", RAMP), f"{stand_in}.png")
    (tmp_path / "set.zip").write_bytes(buffer.getvalue().replace(f"{stand_in}.png".encode(), stored + b".png"))
    save(tmp_path / f"masks/{unicodedata.normalize('NFC', name)}.png", WHITE)
    (record,) = run("set.zip", mask="masks")
    assert record["outputs"]["labels"] == f"labels/{name}.png"
    assert np.array_equal(labelled(record), LEFT)


def test_a_url_is_told_from_a_missing_file(tmp_path):
    url = "https://example.invalid/a.jpg"
    done = slic("segment", url, "--out", "out", status=2)
    assert "download it" in done.stderr
    with pytest.raises(ValueError, match="download it"):
        run(save(tmp_path / "a.png", RAMP), mask=url)


def test_a_jpeg_with_441_sampling(tmp_path):
    """Four luma blocks make one unit in both 4:2:0 and 4:4:1, so only the header need change."""
    data = save(tmp_path / "a.jpg", np.full((64, 64, 3), (200, 90, 30), np.uint8), subsampling="4:2:0").read_bytes()
    assert data.count(b"\x03\x01\x22\x00") == 1
    (tmp_path / "a.jpg").write_bytes(data.replace(b"\x03\x01\x22\x00", b"\x03\x01\x14\x00"))
    np.testing.assert_allclose(read("a.jpg").pixels, np.full((64, 64, 3), (200, 90, 30)), atol=2)


@pytest.mark.parametrize("length", [4, 20, 100, 164, 188, 400])
def test_a_jpeg_that_ends_in_its_header(tmp_path, length):
    (tmp_path / "a.jpg").write_bytes(save(tmp_path / "whole.jpg", RGB).read_bytes()[:length])
    with pytest.raises(ImageError, match=r"^the file is truncated; copy it again$"):
        read("a.jpg")
