"""The time and size of `slic report`, for many images and for one slide."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from tests.benchmarks.timing import SLIC, execute, peak_bytes, seconds

_TILE = 512


def _measure(title, command, out):
    """Of a report made from nothing, and then made again."""
    shutil.rmtree(out / "report_files", ignore_errors=True)
    peaks = []
    first, again = (seconds(lambda: peaks.append(peak_bytes(*command, "report", out, "-j", 2))) for _ in range(2))
    size = sum(path.stat().st_size for path in [out / "report.html", *(out / "report_files").iterdir()])
    print(
        f"  {title:24}{first:7.1f} s, again {again:.1f} s, {size / 1e6:.1f} MB, largest process {peaks[0] / 1e6:.0f} MB"
    )


def _write_images(paths, folder, count, suffix, side):
    """Distinct images: the photographs, each cut a little differently, or squares of them."""
    folder.mkdir()
    for index in range(count):
        with Image.open(paths[index % len(paths)]) as image:
            shift = index // len(paths) % (min(image.size) // 4)
            box = (shift, shift, shift + side, shift + side) if side else (shift, 0, *image.size)
            image.convert("RGB").crop(box).save(folder / f"{index:05}{suffix}", quality=90, compress_level=1)


def many(paths, images=3000, baseline=None, **_):
    """`baseline` is the `slic` program of another release, which then reports on its own results of the same images."""
    print(f"\nThe report of {images:,} images, labels only, two workers")
    commands = {"": SLIC} | ({", baseline": [baseline]} if baseline else {})
    for title, suffix, side in (("JPEG", ".jpg", None), ("PNG", ".png", None), ("PNG 64x64", ".png", 64)):
        with tempfile.TemporaryDirectory() as scratch:
            _write_images(paths, folder := Path(scratch, "images"), images, suffix, side)
            for number, (release, command) in enumerate(commands.items()):
                execute(*command, "segment", folder, "--out", out := Path(scratch, str(number)), "--save", "labels")
                _measure(title + release, command, out)


def slide(paths, megapixels=600, **_):
    tiles = []
    for path in paths[:61]:
        with Image.open(path) as image:
            tiles.append(np.asarray(image.convert("RGB").resize((_TILE, _TILE))))
    across = max(1, round((megapixels * 1e6) ** 0.5 / _TILE))
    mosaic = (tiles[index] for index in np.random.default_rng(0).integers(len(tiles), size=across**2))
    print("\nThe report of one JPEG-tiled mosaic, --size 40, two workers")
    with tempfile.TemporaryDirectory() as scratch:
        path, out, shape = Path(scratch, "slide.tif"), Path(scratch, "out"), (across * _TILE, across * _TILE, 3)
        tifffile.imwrite(
            path, mosaic, shape=shape, dtype=np.uint8, tile=(_TILE, _TILE), compression="jpeg", bigtiff=True
        )
        execute(*SLIC, "segment", path, "--out", out, "--size", 40, "--window", 2048, "--save", "labels")
        _measure(f"{shape[0] * shape[1] / 1e6:,.0f} MP", SLIC, out)
