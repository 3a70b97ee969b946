"""What reading costs: a folder of GeoTIFF chips, and the windows of a JPEG-tiled TIFF."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from slic_cli.io.scene import open_scene
from tests.benchmarks.timing import SLIC, execute, race
from tests.io.samples import geotiff
from tests.support import load


def _tiled(path, side):
    image = load(path)
    return np.tile(image, (side // image.shape[0] + 1, side // image.shape[1] + 1, 1))[:side, :side]


def chips(paths, count=2000, baseline=None, **_):
    """`baseline` is the command of another installation, to take turns with."""
    images = [_tiled(path, 256) for path in paths[:50]]
    with tempfile.TemporaryDirectory() as scratch:
        for index in range(count):
            geotiff(Path(scratch, f"chips/{index:05}.tif"), images[index % len(images)], compress="deflate")
        options = ["segment", Path(scratch, "chips"), "--save", "labels", "--overwrite", "-j", 2, "--out"]
        commands = {"slic": SLIC} | ({"baseline": [baseline]} if baseline else {})
        times = race([partial(execute, *one, *options, Path(scratch, name)) for name, one in commands.items()], 3)
    print(f"\n{count:,} GeoTIFF chips of 256x256, labels only, two workers")
    for name, total in zip(commands, times, strict=True):
        print(f"  {name:24}{total:6.2f} s")


def decoding(paths, side=4096, **_):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "slide.tif")
        tifffile.imwrite(path, _tiled(paths[0], side + 200), compression="jpeg", tile=(256, 256))
        with open_scene(path) as scene:
            window = (slice(100, 100 + side),) * 2
            ours, whole = race([partial(scene.read, window), partial(tifffile.imread, path, maxworkers=1)])
    print(f"\nA window of {side}x{side} in JPEG tiles: {ours:.3f} s; the same tiles by tifffile: {whole:.3f} s")
