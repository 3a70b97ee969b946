"""What the page says about the run, and the command that writes it."""

import os
import shutil
import signal
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

from tests.report.looking import cards, explained, report, seen
from tests.support import crops, disc, load, posix_only, running_first, save, slic, start, wait_for

TAG = '<img src=x onerror="document.title=1">&amp;#' if os.name == "posix" else "img src &amp;#"


def test_a_labels_only_run_after_it_has_moved(here, visit):
    save(here / "imgs" / f"{TAG}.png", disc())
    (here / "imgs" / f"bad {TAG}.png").write_text("no picture")
    report("imgs", "-k", 20, "--save", "labels", status=1)
    shutil.rmtree("imgs")
    page = visit((here / "out").rename(here / "moved #1"))

    assert page.title() == "slic: out"
    assert "4 done, 1 failed" in page.inner_text("#totals")
    assert "unfinished" not in page.inner_text("header")
    assert abs(datetime.now(UTC) - datetime.fromisoformat(page.get_attribute("time", "datetime"))).total_seconds() < 300
    assert f"bad {TAG}.png" in page.inner_text("#failures")
    assert "n_segments 20" in page.inner_text(".settings")
    scores = [float(text.split()[1]) for text in page.locator(".card small").all_inner_texts()]
    assert scores == sorted(scores)
    page.fill("#filter", "IMG SRC")
    assert page.locator(".card b").all_inner_texts() == [f"{TAG}.png"]
    page.click(".card")
    assert np.array_equal(seen(page, "original", "1")[..., 0], disc())
    page.goto(page.locator("#saved a").evaluate("(link) => link.href"))
    assert page.evaluate("document.images[0].naturalWidth") == 96


@posix_only
def test_an_interrupted_run_says_so_until_it_is_finished(here, visit):
    crops(here / "imgs", 150)
    slow = "import os, time\nreplace = os.replace\nos.replace = lambda *a, **k: (time.sleep(0.05), replace(*a, **k))[1]"
    run = start("segment", "imgs", "--out", "out", "-j", 1, env=running_first(here / "slow", slow))
    wait_for(lambda: list(Path("out").glob("labels/0*.png")))
    run.send_signal(signal.SIGINT)
    run.communicate()
    assert "unfinished" in slic("report", "out").stderr
    page = visit(here / "out")
    done = len(cards(here / "out"))
    assert f"unfinished: {150 - done} of its 150 images are still to do" in page.inner_text(".unfinished")

    assert "out of date" in slic("segment", "imgs", "--out", "out").stderr
    slic("report", "out")
    page.reload()
    assert "150 done" in page.inner_text("#totals")
    assert not page.locator(".unfinished").count()
    assert "out of date" not in slic("segment", "imgs", "--out", "out").stderr


def test_with_mixed_settings_each_card_names_its_own(here, visit):
    save(here / "mask.png", np.tri(64, dtype=np.uint8) * 255)
    slic("segment", "imgs", "--out", "out", "-k", 20)
    report("imgs/0001.png", "--root", "imgs", "-k", 9, "--mask", "mask.png")
    page = visit(here / "out")
    page.select_option("#sort", "name")
    assert ["mask mask.png" in line for line in page.locator(".settings").all_inner_texts()] == [False, True]
    plain, masked = "n_segments 20 · no mask", "n_segments 9 · mask mask.png"
    assert page.locator(".own").all_inner_texts() == [plain, masked, plain]
    page.click(".card >> nth=1")
    assert masked in page.inner_text("#caption")


def test_failures_are_grouped_by_reason_and_searched(here, visit):
    for index in range(7):
        Path(f"imgs/text{index}.png").write_text("no picture")
    for side in (20, 30):
        save(here / f"imgs/small{side}.png", disc()[:side, :side])
    report("imgs", "-k", 9, "--mask", save(here / "mask.png", np.tri(64, dtype=np.uint8) * 255), status=1)
    page = visit(here / "out")
    assert page.locator("#failures summary b").all_inner_texts() == ["7", "2"]
    for wanted, count in (("imgs/text3.png", 1), ("mask", 2), ("30x30", 1), ("0001", 0)):
        page.fill("#filter", wanted)
        assert page.locator("#failures li:visible").count() == count
        assert (f"{count} that failed" in page.inner_text("#shown")) == bool(count)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_lost_pictures_are_made_again(here, visit, damage):
    report("imgs")
    folder = here / "out/report_files"
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for pattern in ("*.jpg", "*.js", "*.webp"):
        for path in folder.glob(pattern):
            damage(path)
        if pattern == "*.webp":
            page = visit(here / "out", may_lack_files=True)
            page.click(".card")
            page.get_by_text("run slic report again.").wait_for()
        slic("report", "out")
        assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_scores_match_and_a_second_report_tidies_up(here):
    crops(here / "imgs", 20)
    shutil.copy("imgs/0001.png", os.fsdecode(b"imgs/caf\xe9.png") if os.name == "posix" else "imgs/café.png")
    report("imgs", "-k", 10)
    for name in (f"{'a' * 20}.overlay.jpg", "mine.jpg"):
        (here / "out/report_files" / name).touch()
    report("imgs", "-k", 30)
    assert {name.partition(".")[0] for name in os.listdir("out/report_files")} == {"mine"} | {
        card["id"] for card in cards(here / "out")
    }
    assert cards(here / "out")[0]["score"] == pytest.approx(
        explained(load("imgs/0000.png"), load("out/labels/0000.png"))
    )

    written = {path: path.stat().st_mtime_ns for path in Path("out/report_files").iterdir()}
    slic("report", "out")
    assert written == {path: path.stat().st_mtime_ns for path in written}


def test_refusals(here):
    assert "no manifest.jsonl" in slic("report", "imgs", status=2).stderr
    slic("segment", "imgs", "--out", "out")
    (here / "out/report.html").write_text("mine")
    assert "--overwrite" in slic("report", "out", status=2).stderr
    assert (here / "out/report.html").read_text() == "mine"
