"""Keys, touch, the filter, and the browser's own buttons."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from tests.report.looking import BACKDROP, cards, colors, multiply, report, seen, settle, snapshot
from tests.support import crops, disc, save, slic


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    slic("segment", crops(folder / "imgs", 3), "--out", folder / "out", "-k", 12, "--save", "labels")
    multiply(folder / "out", 10_000)
    slic("report", folder / "out")
    return folder / "out"


@pytest.fixture
def page(many, visit):
    page = visit(many, has_touch=True)
    page.select_option("#sort", "name")
    return page


def zoom(page):
    settle(page)
    return float(page.inner_text("#zoom").removesuffix("%"))


def focused(page):
    return page.locator(".card:focus b").inner_text()


def test_ten_thousand_images(page):
    assert page.locator(".card").count() < 1000
    page.fill("#filter", "0999")
    assert page.inner_text("#shown") == "11 of 10,000 images"


def test_keys_change_the_image_and_the_view(page):
    page.click(".card")
    for key, view in (("ArrowRight", "overlay"), ("ArrowDown", "mean"), ("ArrowDown", "original"), ("ArrowUp", "mean")):
        page.keyboard.press(key)
        assert page.inner_text("#caption").startswith("00001")
        assert page.inner_text('#views [aria-pressed="true"]') == view
    fitted = zoom(page)
    page.keyboard.press("+")
    assert zoom(page) == pytest.approx(1.5 * fitted, abs=2)
    page.keyboard.press("ArrowUp")
    assert zoom(page) == pytest.approx(1.5 * fitted, abs=2)


def test_keys_pan(page):
    page.click(".card")
    start = seen(page, "original", "+++")
    for right, back in (("Shift+ArrowRight", "Shift+ArrowLeft"), ("d", "a")):
        assert np.array_equal(seen(page, keys=[right])[5:-5, :-125], start[5:-5, 125:])
        assert np.array_equal(seen(page, keys=[back]), start)
    for down, back in (("Shift+ArrowDown", "Shift+ArrowUp"), ("s", "w")):
        assert not np.array_equal(seen(page, keys=[down]), start)
        assert np.array_equal(seen(page, keys=[back]), start)


def test_pinch_zooms(page):
    page.click(".card")
    fitted, touch = zoom(page), page.context.new_cdp_session(page)
    for kind, reach in (("touchStart", 50), ("touchMove", 100), ("touchMove", 150)):
        fingers = [{"x": 500 + side * reach, "y": 350, "id": side + 1} for side in (-1, 1)]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert zoom(page) == pytest.approx(3 * fitted, abs=3)


def test_the_picture_cannot_be_dragged_away_and_fit_brings_all_of_it_back(page):
    page.click(".card")
    fitted = seen(page)
    for keys in ("", "+++"):
        before = seen(page, keys=keys)
        for _ in range(4):
            page.mouse.move(100, 150)
            page.mouse.down()
            page.mouse.move(990, 690)
            page.mouse.up()
        assert seen(page).shape == before.shape
        assert np.array_equal(seen(page), before) == (not keys)
    page.click("#fit")
    assert np.array_equal(seen(page), fitted)


def test_the_filter_takes_paths_as_typed_and_accents_however_they_are_stored(here, visit):
    for name in ("odd/a.png", "cafe\u0301.png", "th\u00e9.png"):
        save(here / "imgs" / name, disc())
    report("imgs", "-k", 9)
    page = visit(here / "out")
    for wanted, name in (
        ("imgs/odd/a.png", "odd/a.png"),
        (".\\imgs\\odd", "odd/a.png"),
        (str(here / "imgs/odd/a.png"), "odd/a.png"),
        ("CAF\u00c9", "cafe\u0301.png"),
        ("the\u0301", "th\u00e9.png"),
    ):
        page.fill("#filter", wanted)
        assert page.locator(".card b").all_inner_texts() == [name]


def test_sorting_goes_back_to_the_top(page):
    page.evaluate("scrollTo(0, 3000)")
    page.select_option("#sort", "best")
    assert page.evaluate("scrollY") == 0


def test_back_closes_the_viewer_and_forward_opens_it(page):
    page.click(".card")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    page.wait_for_url(lambda url: "image=00003" in url)
    page.go_back()
    assert focused(page) == "00003.png"
    assert not page.is_visible("#viewer")
    page.go_forward()
    assert page.inner_text("#caption").startswith("00003")
    page.keyboard.press("Escape")
    page.wait_for_url(lambda url: "image=" not in url)
    page.go_back()
    assert page.url == "about:blank"


def test_a_reload_keeps_the_place(page):
    page.fill("#filter", "00")
    for _ in range(2):
        count = page.locator(".card").count()
        page.locator(".card").last.scroll_into_view_if_needed()
        page.locator(".card").nth(count).wait_for()
    scroll = page.evaluate("scrollY")
    page.reload()
    assert (page.input_value("#filter"), page.input_value("#sort"), page.evaluate("scrollY")) == ("00", "name", scroll)

    page.click(".card >> nth=398")
    before = seen(page, "mean", "++d")
    page.reload()
    assert page.inner_text("#caption").startswith("00398")
    assert np.array_equal(seen(page), before)
    page.go_back()
    assert focused(page) == "00398.png"


def test_the_grid_stays_still_behind_the_viewer_and_then_shows_the_image_last_seen(page):
    page.click(".card")
    for selector in ("#caption", "#picture"):
        page.hover(selector)
        page.mouse.wheel(0, 900)
    for key in ("PageDown", "End", "ArrowLeft"):
        page.keyboard.press(key)
    page.wait_for_timeout(300)
    assert page.evaluate("scrollY") == 0
    page.keyboard.press("Escape")
    assert focused(page) == "09999.png"
    assert 0 < page.locator(".card:focus").bounding_box()["y"] < 700


@pytest.fixture
def slow_page(many, browser):
    """The report from a local server, and a gate that holds back the second image's picture until it is set."""
    gate, slow = threading.Event(), f"{cards(many)[1]['id']}.original"

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if slow in self.path:
                gate.wait(60)
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=many)) as server, browser.new_page() as page:
        threading.Thread(target=server.serve_forever).start()
        try:
            page.goto(f"http://127.0.0.1:{server.server_port}/report.html#sort=name")
            yield page, gate
        finally:
            gate.set()
            server.shutdown()


def test_on_a_slow_link_the_old_picture_goes_at_once(slow_page):
    page, gate = slow_page
    page.click(".card")
    first = seen(page)
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#caption").startswith("00001")
    assert page.inner_text("#message") == "Loading…"
    assert colors(snapshot(page, "#picture")[60:-1]) == {BACKDROP}

    page.keyboard.press("ArrowRight")
    third = seen(page)
    with page.expect_event("requestfinished"):
        gate.set()  # the image that was passed over arrives last
    assert np.array_equal(seen(page), third)
    assert not np.array_equal(third, first)


def test_a_narrow_window_needs_no_sideways_scrolling(many, visit):
    page = visit(many, viewport={"width": 340, "height": 640})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.click(".card")
    assert seen(page).shape[1] == 340
    assert page.evaluate("document.getElementById('viewer').scrollWidth") <= 340
