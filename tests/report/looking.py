"""Making a report, and seeing what a user would see in it."""

import io
import json

import numpy as np
from PIL import Image

from tests.support import manifest, slic

BACKDROP, BORDER = (22, 22, 22), (255, 224, 0)
CHECKERBOARD = {(187, 187, 187), (238, 238, 238)}


def report(*arguments, out="out", status=0):
    slic("segment", *arguments, "--out", out, "-j", 1, status=status)
    return slic("report", out, "-j", 1)


def cards(folder):
    text = (folder / "report.html").read_text("utf-8").partition('data-folder="report_files">')[2]
    return json.JSONDecoder().raw_decode(text)[0]


def multiply(out, count):
    """Make the manifest list its images again and again, under new names."""
    records = manifest(out)
    many = (records[index % len(records)] | {"name": f"{index:05}.png"} for index in range(count))
    (out / "manifest.jsonl").write_text("\n".join(json.dumps(one | {"input": one["name"]}) for one in many))


def settle(page):
    page.wait_for_selector('#stage[aria-busy="false"]')
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def snapshot(page, selector):
    return np.asarray(
        Image.open(io.BytesIO(page.screenshot(clip=page.locator(selector).bounding_box()))).convert("RGB")
    )


def seen(page, view=None, keys=()):
    """The part of the screen that the viewer's picture covers, after choosing a view and pressing keys."""
    if view:
        page.locator("#views").get_by_text(view).click()
    settle(page)
    for key in keys:
        page.keyboard.press(key)
    settle(page)
    screen = snapshot(page, "#picture")
    rows, columns = np.nonzero((screen != BACKDROP).any(axis=-1))
    return screen[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]


def colors(pixels):
    return set(map(tuple, np.unique(pixels.reshape(-1, 3), axis=0).tolist()))


def explained(image, labels):
    image, valid = image.astype(float), labels >= 0
    within = sum(image[labels == one].var(axis=0).sum() * (labels == one).sum() for one in np.unique(labels[valid]))
    return 1 - within / (image[valid].var(axis=0).sum() * valid.sum())
