"""Mosaics of the folder's photographs as JPEG-tiled TIFF, with --size 40. They need 4 GB of disk."""

import itertools
import shutil
import tempfile
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from slic_cli.regions.metrics import explained_variation
from slic_cli.regions.runs import Regions
from tests.benchmarks.timing import SLIC, seconds_and_memory
from tests.support import load

TILE, BLOCK = 256, 1024
ALL_KINDS = "labels,mean,overlay,mosaic,borders,features,graph,polygons"


def write_mosaic(paths, path, megapixels):
    """Squares of 1024 pixels, repeated in a random order. Returns the number of pixels."""
    squares = [
        image[top : top + BLOCK, left : left + BLOCK]
        for image in map(load, paths)
        if image.shape[2:] == (3,)
        for top, left in itertools.product(*(range(0, size - BLOCK + 1, BLOCK) for size in image.shape[:2]))
    ]
    inner = range(0, BLOCK, TILE)
    tiles = [
        [[imagecodecs.jpeg_encode(one[y : y + TILE, x : x + TILE], 85) for x in inner] for y in inner]
        for one in squares
    ]
    side, each = round(megapixels**0.5 * 1000 / TILE), BLOCK // TILE
    order = np.random.default_rng(0).integers(len(squares), size=(side, side))
    data = (tiles[order[y // each, x // each]][y % each][x % each] for y in range(side) for x in range(side))
    shape = (side * TILE, side * TILE, 3)
    tifffile.imwrite(
        path, data, shape=shape, dtype="u1", tile=(TILE, TILE), compression="jpeg", photometric="ycbcr", metadata=None
    )
    return shape[0] ** 2


def measure(path, *options, save="labels"):
    shutil.rmtree(out := path.with_name("out"), ignore_errors=True)
    return seconds_and_memory(*SLIC, "segment", path, "--size", 40, "--save", save, "-q", "--out", out, *options)


def run(paths, **_):
    print("\nIn windows")
    with tempfile.TemporaryDirectory() as scratch:
        path, scores, times = Path(scratch, "mosaic.tif"), [], {}
        write_mosaic(paths, path, 100)
        for window in ([], ["--window", 10**6]):
            measure(path, *window, "--label-format", "tiff")
            labels = tifffile.imread(next(path.parent.glob("out/labels/*"))).astype(np.int32)
            scores.append(explained_variation(Regions(labels, 0, labels.max() + 1), tifffile.imread(path)))
        print(f"  explained variation at 100 MP: {scores[0]:.4f}, and {scores[1]:.4f} in memory")
        for megapixels, cases in (
            (300, {"two workers": ["-j", 2], "one worker": ["-j", 1], "in memory": ["-j", 1, "--window", 10**6]}),
            (600, {"two workers": ["-j", 2], "all outputs": ["-j", 2]}),
            (3000, {"two workers": ["-j", 2]}),
        ):
            pixels = write_mosaic(paths, path, megapixels)
            for name, options in cases.items():
                seconds, peak = measure(path, *options, save=ALL_KINDS if name == "all outputs" else "labels")
                times[megapixels, name] = seconds / pixels
                print(f"  {megapixels:5} MP, {name:12}{seconds:6.1f} s {peak / 1e9:5.2f} GB", flush=True)
    print(f"  ten times the pixels take {10 * times[3000, 'two workers'] / times[300, 'two workers']:.1f}x the time")
    print(f"  two workers are {times[300, 'one worker'] / times[300, 'two workers']:.2f}x as fast as one")
    print(f"  one worker takes {times[300, 'one worker'] / times[300, 'in memory']:.2f}x the time in memory")
