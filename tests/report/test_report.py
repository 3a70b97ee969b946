import json
import os
import shutil

import numpy as np
import pytest
import tifffile

from tests.support import ball, crops, disc, load, manifest, save, slic

TAG = '<img src=x onerror="document.title=1">&amp;'


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("requestfailed", lambda request: "ABORTED" in request.failure or problems.append(request.url))
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))

    def go(folder):
        page.goto((folder / "report.html").as_uri())
        return page

    yield go
    page.close()
    assert not problems


def cards(folder):
    text = (folder / "report.html").read_text().partition('data-folder="report_files">')[2]
    return json.JSONDecoder().raw_decode(text)[0]


def test_a_labels_only_run_after_it_has_moved(here, visit):
    save(here / "imgs" / f"{TAG}.png", disc())
    (here / "imgs" / f"bad {TAG}.png").write_text("no picture")
    slic("segment", "imgs", "--out", "out", "-k", 20, "--save", "labels", status=1)
    slic("report", "out")
    shutil.rmtree("imgs")
    page = visit((here / "out").rename(here / "moved #1"))

    assert page.title() == "slic: out"
    assert "4 done, 1 failed" in page.inner_text("#totals")
    assert f"bad {TAG}.png" in page.inner_text("#failures")
    assert "n_segments 20" in page.inner_text(".settings")
    scores = [float(text.split()[1]) for text in page.locator(".card small").all_inner_texts()]
    assert scores == sorted(scores)
    page.fill("#filter", "IMG SRC")
    assert page.locator(".card b").all_inner_texts() == [f"{TAG}.png"]
    page.fill("#filter", "")
    page.select_option("#sort", "name")

    page.click(".card")
    for key, name, view in (
        ("ArrowRight", "0001", "overlay"),
        ("ArrowDown", "0001", "mean"),
        ("ArrowDown", "0001", "original"),
    ):
        page.keyboard.press(key)
        assert page.inner_text("#caption").startswith(name)
        assert view in page.get_attribute("#picture", "src")
        page.wait_for_function("document.getElementById('picture').naturalWidth > 0")
    width = page.locator("#picture").bounding_box()["width"]
    page.keyboard.press("+")
    assert page.locator("#picture").bounding_box()["width"] == pytest.approx(1.5 * width)
    page.keyboard.press("Escape")
    assert not page.is_visible("#viewer")


def test_ten_thousand_images(here, visit):
    slic("segment", "imgs", "--out", "out", "--save", "labels")
    records = manifest(here / "out")
    many = (json.dumps(records[index % 3] | {"name": f"{index:05}.png"}) for index in range(10_000))
    (here / "out/manifest.jsonl").write_text("\n".join(many))
    slic("report", "out")
    page = visit(here / "out")
    assert page.locator(".card").count() < 1000
    page.fill("#filter", "0999")
    assert page.inner_text("#shown") == "11 of 10,000 images"


def test_scores_match_and_a_second_report_tidies_up(here):
    crops(here / "imgs", 20)
    shutil.copy("imgs/0001.png", os.fsdecode(b"imgs/caf\xe9.png"))
    for count in (10, 30):
        slic("segment", "imgs", "--out", "out", "-k", count)
        slic("report", "out")
    assert len(os.listdir("out/report_files")) == 20 * 5
    image, labels = load("imgs/0000.png").astype(float), load("out/labels/0000.png")
    within = sum(image[labels == index].var(axis=0).sum() * (labels == index).mean() for index in range(30))
    assert cards(here / "out")[0]["score"] == pytest.approx(1 - within / image.var(axis=(0, 1)).sum())


def test_what_is_left_when_inputs_or_labels_are_missing(here):
    slic("segment", "imgs", "--out", "out", "--save", "overlay")
    os.remove("imgs/0000.png")
    slic("report", "out")
    gone, there, _ = cards(here / "out")
    assert (gone["views"], gone["score"], "moved" in gone["note"]) == (["overlay"], None, True)
    assert there["views"] == ["original", "overlay", "mean"]


def test_a_volume_shows_its_middle_slice(tmp_path):
    volume = ball((21, 40, 60), (4, 15, 20)).astype(np.uint8) * 200
    tifffile.imwrite(tmp_path / "a.tif", volume, imagej=True, metadata={"axes": "ZYX"})
    slic("segment", tmp_path / "a.tif", "--out", tmp_path / "out", "-k", 20)
    slic("report", tmp_path / "out")
    (picture,) = (tmp_path / "out/report_files").glob("*.original.jpg")
    assert load(picture).mean() == pytest.approx(volume[10].mean(), abs=2)


def test_refusals(here):
    assert "no manifest.jsonl" in slic("report", "imgs", status=2).stderr
    slic("segment", "imgs", "--out", "out")
    (here / "out/report.html").write_text("mine")
    assert "--overwrite" in slic("report", "out", status=2).stderr
    assert (here / "out/report.html").read_text() == "mine"
