"""Images too large for the page. A long strip is one, and is quick to make."""

import os
import re
import shutil
import tracemalloc
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pytest
import tifffile

from slic_cli.batch.finished import read_results
from slic_cli.box import Box
from slic_cli.report import panels, restore
from slic_cli.scratch import run_in_turn
from slic_cli.write import tiling
from tests.report.looking import cards, report, seen
from tests.support import ball, load, photo, save, slic

STRIP = np.tile(photo()[100:164, :450], (1, 36, 1))


@pytest.mark.parametrize("name", ["strip.tif", "strip.png"])
def test_a_large_image_says_its_scale_and_has_a_close_up_and_links(here, visit, name):
    if name.endswith("tif"):
        tifffile.imwrite(name, STRIP, tile=(64, 256))
    else:
        save(here / name, STRIP, compress_level=1)
    report(name, "--size", 30, "--window", 4096, "--save", "labels,mean")
    (saved,) = Path("out/mean").iterdir()
    means = tifffile.imread(saved) if saved.suffix == ".tif" else load(saved)
    assert cards(here / "out")[0]["score"] == pytest.approx(
        1 - (STRIP - means.astype(float)).var() / STRIP.var(axis=(0, 1)).mean(), abs=1e-3
    )
    assert not [name for name in os.listdir("out/report_files") if name.startswith(".")]
    (reduced,) = Path("out/report_files").glob("*.original.webp")
    assert np.abs(load(reduced) - STRIP.reshape(32, 2, -1, 2, 3).mean(axis=(1, 3))).max() <= 0.5

    page = visit(here / "out", viewport={"width": 1600, "height": 500})
    page.click(".card")
    assert "1:2" in page.inner_text("#scope")
    seen(page, keys="1")
    assert page.inner_text("#zoom") == "50%"
    link = page.locator("#saved").get_by_text("mean").evaluate("(link) => link.href")
    assert saved.samefile(url2pathname(urlparse(link).path))

    page.get_by_role("button", name="close-up").click()
    first, last = map(int, re.findall(r"\d+", page.inner_text("#scope").replace(",", ""))[2:])
    assert np.array_equal(seen(page, "original", "1"), STRIP[:, first : last + 1])
    assert np.array_equal(seen(page, "mean"), means[:, first : last + 1])

    os.remove(name)
    shutil.rmtree("out/report_files")
    slic("report", "out")
    (part,) = cards(here / "out")[0]["parts"]
    assert (list(part["views"]), part["step"]) == (["mean", "borders"], 2)


def restored(monkeypatch=None):
    """With `monkeypatch`, every image counts as large, and its windows are small."""
    if monkeypatch:
        monkeypatch.setattr(restore, "_MOST_VALUES", 0)
        monkeypatch.setattr(tiling, "_WINDOW_PIXELS", 1)
    os.makedirs("out/report_files", exist_ok=True)
    return restore.restore("out", read_results("out")[0][0], run_in_turn)


@pytest.mark.parametrize("shape", [(600, 700), (9, 300, 280)])
def test_windows_give_what_memory_gives(here, monkeypatch, shape):
    values = np.random.default_rng(0).normal(1e6, 1, shape) + 5 * ball(shape, np.divide(shape, 4))
    values[..., :270, :260] = np.nan
    np.save("a.npy", values)
    options = ["--frames", "volume", "-k", 60, "--window", 256, "--save", "labels", "--start-label", 1]
    slic("segment", "a.npy", "--out", "out", "-j", 1, *options)
    ((one,), score, _), ((other,), score_in_windows, _) = restored(), restored(monkeypatch)
    assert score_in_windows == pytest.approx(score)
    assert np.array_equal(one.ids, other.ids)
    assert np.array_equal(one.means, other.means)
    assert np.array_equal(one.pictures["original"], other.pictures["original"])


def test_memory_stays_far_below_the_size_of_the_image(here, monkeypatch):
    image = np.tile(photo("camera.png").astype(np.float32), (8, 6))
    tifffile.imwrite("a.tif", image, tile=(256, 256))
    slic("segment", "a.tif", "--out", "out", "--size", 100, "--window", 1024, "--save", "labels", "-j", 1)
    for name, limit in (("MOST_PIXELS", 1 << 16), ("_REDUCED_PIXELS", 1 << 16), ("_CLOSE_UP_SIDE", 256)):
        monkeypatch.setattr(panels, name, limit)
    tracemalloc.start()
    try:
        whole, _ = restored(monkeypatch)[0]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert whole.step == 16
    assert peak < image.nbytes / 2


def test_pieces_of_any_windows_make_the_whole_and_leave_hidden_pixels_out():
    ids = np.where(ball((50, 70), (20, 30)), 3, -1)
    picture = np.where(ids[..., None] < 0, 255, [10, 20, 30]).astype(np.uint8)
    boxes = [Box(np.s_[a:b, c:d]) for a, b in ((0, 17), (17, 19), (19, 50)) for c, d in ((0, 33), (33, 70))]
    covered = np.zeros((13, 18), int)
    for piece in filter(None, (panels.shrink(picture[box], ids[box], box, 4) for box in boxes)):
        (top, left), (rows, columns) = piece["corner"], piece["ids"].shape
        covered[top : top + rows, left : left + columns] += 1
        assert np.abs(piece["picture"][piece["ids"] >= 0] - np.array([10, 20, 30])).max() <= 3
    assert (covered == 1).all()
