"""Commands whose time goes mostly to their outputs. `shrink` divides every input's size, for a quick trial."""

import sys
import tempfile
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from tests.benchmarks.timing import SLIC, execute, race, seconds_and_memory

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}
# The usual way to get polygons from a GeoTIFF of labels.
WITH_RASTERIO = """
import sys, numpy, pyogrio.raw, rasterio, rasterio.features, shapely
with rasterio.open(sys.argv[1]) as file:
    found = list(rasterio.features.shapes(file.read(1).astype("i4"), file.read_masks(1), transform=file.transform))
    crs = file.crs.to_wkt()
shapes = shapely.to_wkb([shapely.geometry.shape(shape) for shape, _ in found])
ids = numpy.array([label for _, label in found], "i4")
pyogrio.raw.write(sys.argv[2], shapes, [ids], ["label"], geometry_type="Polygon", crs=crs)
"""


def squares(paths, side):
    """An endless supply of the photographs, each as a square."""
    found = []
    for path in paths[:100]:
        with Image.open(path) as image:
            found.append(np.asarray(image.convert("RGB").resize((side, side))))
    return cycle(found)


def write_scene(path, values):
    with rasterio.open(path, "w", "GTiff", *values.shape[1::-1], 3, dtype="uint8", compress="deflate", **UTM) as file:
        file.write(np.moveaxis(values, -1, 0))
    return path


def segment(source, out, *options, command=SLIC):
    return [*command, "segment", source, "--out", out, "--overwrite", *options]


def chips(paths, shrink=1, baseline=None, **_):
    """`baseline` is another release's `slic`, to time in turn with this one."""
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "chips")).mkdir()
        for index, chip in zip(range(2000 // shrink), squares(paths, 256), strict=False):
            write_scene(folder / f"{index:04}.tif", chip)
        commands = {"this release": SLIC} | ({"baseline": [baseline]} if baseline else {})
        runs = [segment(folder, Path(scratch, name), "-j", 2, command=one) for name, one in commands.items()]
        print(f"\n{2000 // shrink:,} GeoTIFF chips of 256x256, three outputs, two workers")
        for name, total in zip(commands, race([partial(execute, *run) for run in runs], 3), strict=True):
            print(f"  {name:24}{total:6.2f} s")


def polygons(paths, shrink=1, **_):
    with tempfile.TemporaryDirectory() as scratch:
        photos, out = squares(paths, max(20, 480 // shrink)), Path(scratch, "out")
        mosaic = np.vstack([np.hstack([next(photos) for _ in range(6)]) for _ in range(6)])
        command = segment(write_scene(Path(scratch, "a.tif"), mosaic), out, "--size", 10, "--save")

        def with_rasterio():
            execute(*command, "labels,features")
            execute(sys.executable, "-c", WITH_RASTERIO, out / "labels/a.tif", Path(scratch, "a.gpkg"))
            Path(scratch, "a.gpkg").unlink()

        ours, theirs = race([partial(execute, *command, "labels,polygons"), with_rasterio], 3)
        print(f"\nPolygons of {mosaic.size / 3e6:.1f} MP, --size 10")
        print(f"  {ours:.2f} s; features and then rasterio {theirs:.2f} s, {theirs / ours:.1f} times as long")


def frames(paths, shrink=1, **_):
    with tempfile.TemporaryDirectory() as scratch:
        photos = squares(paths, 32)
        np.save(path := Path(scratch, "a.npy"), np.stack([next(photos) for _ in range(60_000 // shrink)]))
        print(f"\n{60_000 // shrink:,} images of 32x32 in one .npy, K = 75, two workers")
        for kinds in ("labels", "graph"):
            command = segment(path, Path(scratch, kinds), "--frames", "each", "-k", 75, "-j", 2, "--save", kinds)
            seconds, peak = seconds_and_memory(*command, "-q")
            print(f"  {kinds:24}{seconds:6.1f} s {peak / 1e9:5.2f} GB")
