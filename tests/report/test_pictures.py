"""What the viewer shows: true pixels, thin borders, exact means, and nothing where pixels are invalid."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageOps

from tests.report.looking import BORDER, CHECKERBOARD, cards, colors, explained, report, seen, snapshot
from tests.support import INSIDE, ROOT, ball, load, photo, save, slic


def test_true_pixels_and_exact_means(here, visit):
    image = photo()
    report(save(here / "cat.png", image))
    page = visit(here / "out")
    page.click(".card")
    assert np.array_equal(seen(page, "original", "1"), image)
    assert page.inner_text("#zoom") == "100%"
    assert np.array_equal(seen(page, "mean"), load("out/mean/cat.png"))
    assert colors(seen(page, keys="0")) == colors(load("out/mean/cat.png"))


@pytest.mark.parametrize("density", [1, 2])
def test_a_border_is_a_thin_line_between_pixels_at_any_zoom(here, visit, density):
    halves = np.repeat([[[200, 0, 0], [0, 0, 200]]], 1500, axis=1).repeat(1000, axis=0).astype(np.uint8)
    report(save(here / "halves.png", halves), "-k", 2, "--save", "labels")
    page = visit(here / "out", device_scale_factor=density)
    page.click(".card")
    for keys in ("", "+" * 12):
        shown = seen(page, keys=keys)
        row = shown[len(shown) // 2]
        (line,) = np.nonzero((row == BORDER).all(axis=-1))
        assert len(line) == density
    assert colors(row[: line[0]]) == {(200, 0, 0)}
    assert colors(row[line[-1] + 1 + density :]) == {(0, 0, 200)}


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_jpeg_is_kept_as_it_is_but_for_its_metadata(here, visit, orientation):
    exif = Image.Exif()
    exif.update({ExifTags.Base.Orientation: orientation, ExifTags.Base.Artist: "secret"})
    path = save(here / "cat.jpg", photo(), exif=exif, comment="secret", progressive=orientation == 6)
    path.write_bytes(path.read_bytes() + b"a secret video")
    report(path)
    (kept,) = Path("out/report_files").glob("*.original.jpg")
    assert b"secret" not in kept.read_bytes()
    page = visit(here / "out")
    page.click(".card")
    with Image.open(path) as image:
        assert np.array_equal(seen(page, "original", "1"), ImageOps.exif_transpose(image))


def hiding(kind, folder, hidden):
    """The arguments for a black disc with `hidden` values around it, which are invalid in that kind of way."""
    pixels = np.where(INSIDE[..., None], 0, hidden).astype(np.uint8)
    if kind == "alpha":
        return [save(folder / "logo.png", np.dstack([pixels, INSIDE * np.uint8(255)]))]
    if kind == "nodata":
        return [save(folder / "logo.png", np.where(INSIDE, 0, hidden.max()).astype(np.uint8)), "--nodata", hidden.max()]
    return [save(folder / "logo.png", pixels), "--mask", save(folder / "mask.png", INSIDE * np.uint8(255))]


@pytest.mark.parametrize(
    ("kind", "kinds"), [("alpha", "labels"), ("nodata", "labels"), ("mask", "labels"), ("mask", "mean")]
)
def test_invalid_areas_are_empty_in_every_view_and_file(here, visit, kind, kinds):
    files = []
    for name, most in (("one", 100), ("other", 250)):
        hidden = np.random.default_rng(most).integers(1, most, (96, 96, 3))
        report(*hiding(kind, here / name, hidden), "-k", 4, "--save", kinds, out=f"{name}/out")
        own = Path(name, "out/report_files").iterdir()
        files.append({path.name.partition(".")[2]: path.read_bytes() for path in own})
    assert files[0] == files[1]

    page = visit(here / "one/out")
    page.wait_for_function("document.querySelector('.card img').naturalWidth")
    assert colors(snapshot(page, ".card img")[2:20, 2:20]) >= CHECKERBOARD
    page.click(".card")
    for view in ("original", "mean", "overlay"):
        shown = seen(page, view, "1")
        assert colors(shown[~ball((96, 96), (31, 31))]) == CHECKERBOARD
        assert view == "overlay" or not shown[INSIDE].any()
    assert (shown == BORDER).all(axis=-1).any()


def test_a_masked_jpeg_is_not_copied(here):
    report(save(here / "cat.jpg", photo()[:96, :96]), "--mask", save(here / "mask.png", INSIDE * np.uint8(255)))
    (picture,) = Path("out/report_files").glob("*.original.*")
    assert not load(picture)[~INSIDE].any()


def test_a_volume_shows_and_names_its_middle_slice(here, visit):
    volume = ball((21, 40, 60), (4, 15, 20)).astype(np.uint8) * 200 + 30
    tifffile.imwrite("a.tif", volume, imagej=True, metadata={"axes": "ZYX"})
    report("a.tif", "-k", 20)
    page = visit(here / "out")
    assert "middle slice of 21 (plane 10)" in page.inner_text(".card")
    page.click(".card")
    assert "middle slice" in page.inner_text("#caption")
    assert np.array_equal(seen(page, "original", "1")[..., 0], volume[10])


def test_a_stack_of_frames_shows_and_names_its_first(here, visit):
    np.save("clips.npy", frames := np.stack([photo()[top : top + 50, 100:170] for top in (0, 80, 160)]))
    report("clips.npy", "--frames", "each", "-k", 12)
    assert cards(here / "out")[0]["score"] == pytest.approx(explained(frames[0], np.load("out/labels/clips.npy")[0]))
    page = visit(here / "out")
    assert "first of 3 frames (frame 0)" in page.inner_text(".card")
    page.click(".card")
    assert np.array_equal(seen(page, "original", "1"), frames[0])


def test_members_of_an_archive(here, visit):
    image = load(save(here / "imgs/cat.jpg", photo(step=2)))
    report(shutil.make_archive("photos", "zip", "imgs"), "-k", 12)
    assert None not in [card["score"] for card in cards(here / "out")]
    page = visit(here / "out")
    assert list(Path("out/report_files").glob("*.original.jpg"))
    page.fill("#filter", "photos.zip/cat.jpg")
    page.click(".card")
    assert np.array_equal(seen(page, "original", "1"), image)


def test_a_scene_of_stacked_bands_with_missing_values(here, visit):
    bands = photo(step=4).astype(np.float32)
    os.mkdir("scene")
    for band in range(3):
        tifffile.imwrite(f"scene/B{band}.tif", bands[..., band])
    tifffile.imwrite("scene/B3.tif", np.full(bands.shape[:2], np.nan, np.float32))
    report("scene", "--stack", "-k", 12, "--value-range", "0:255", "--label-format", "npy")
    (card,) = cards(here / "out")
    assert card["score"] == pytest.approx(explained(bands, np.load("out/labels/scene.npy")))
    page = visit(here / "out")
    page.click(".card")
    assert np.array_equal(seen(page, "original", "1"), bands)


def test_results_of_the_first_release(tmp_path, visit):
    shutil.copytree(ROOT / "tests/batch/release_0_1", folder := tmp_path / "stored")
    slic("report", folder / "out")
    assert None not in [card["score"] for card in cards(folder / "out")]
    page = visit(folder / "out")
    assert "truth yes" in page.inner_text("header")
    page.fill("#filter", "photo")
    page.click(".card")
    assert np.array_equal(seen(page, "mean", "1"), load(folder / "out/mean/photo.png"))


def test_what_is_left_when_inputs_or_labels_are_missing(here):
    slic("segment", "imgs", "--out", "out", "--save", "overlay")
    os.remove("imgs/0000.png")
    assert "no score for 1 image" in slic("report", "out").stderr
    gone, there, _ = cards(here / "out")
    assert (list(gone["parts"][0]["views"]), gone["score"], "moved" in gone["note"]) == (["overlay"], None, True)
    assert list(there["parts"][0]["views"]) == ["original", "overlay", "mean"]


def test_a_deleted_label_map_is_made_again(here):
    slic("segment", "imgs", "--out", "out", "--save", "labels")
    labels = load("out/labels/0000.png")
    shutil.rmtree("out/labels")
    slic("report", "out")
    assert cards(here / "out")[0]["score"] == pytest.approx(explained(load("imgs/0000.png"), labels))


def test_saved_renders_stand_in_for_a_lost_input_without_its_hidden_pixels(here, visit):
    report(*hiding("alpha", here, np.full((96, 96, 3), 90)), "-k", 4)
    save(here / "out/overlay/logo.png", np.full((96, 96, 3), 90, np.uint8))  # as the first release left them
    shutil.rmtree("out/report_files")
    os.remove("logo.png")
    slic("report", "out")
    page = visit(here / "out")
    page.click(".card")
    assert page.locator("#views button").all_inner_texts() == ["overlay", "mean", "borders"]
    for view in ("overlay", "mean", "borders"):
        assert colors(seen(page, view, "1")[~ball((96, 96), (31, 31))]) == CHECKERBOARD


def test_an_image_with_nothing_to_show_says_why(here, visit):
    slic("segment", "imgs", "--out", "out", "--save", "features")
    shutil.rmtree("imgs")
    slic("report", "out")
    page = visit(here / "out")
    page.click(".card")
    for key in ("ArrowDown", "+", "ArrowRight"):
        page.keyboard.press(key)
    assert "no picture: the input has moved" in page.inner_text("#message")
