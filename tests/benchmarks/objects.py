"""What graphs, polygons and coarser maps cost, beside segmenting alone."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from slic_cli import segment, segment_batch
from tests.benchmarks.timing import SLIC, execute, race
from tests.support import load

# The usual way from a label map to polygons, with the libraries alone. It even leaves out the feature columns.
_WITH_GDAL = """
import sys, numpy as np, pyogrio.raw, rasterio, rasterio.features, shapely
with rasterio.open(sys.argv[1]) as file:
    shapes = list(rasterio.features.shapes(file.read(1).astype(np.int32), transform=file.transform))
    crs = file.crs.to_wkt()
geometry = shapely.to_wkb([shapely.geometry.shape(shape) for shape, _ in shapes])
columns = [np.array([label for _, label in shapes], np.int32)]
pyogrio.raw.write(sys.argv[2], geometry, columns, ["label"], geometry_type="Polygon", crs=crs)
"""


def graphs(paths, small=2000, **_):
    photos = [load(path) for path in paths[:50]]
    print("\nTime with graph(), over without")
    alone, both = race(
        [lambda: [segment(image) for image in photos], lambda: [segment(image).graph() for image in photos]]
    )
    print(f"  {'photographs, K = 300':28}{both / alone:5.2f}x ({1e3 * (both - alone) / len(photos):.3f} ms a graph)")
    for name, size, bands in (("28x28 grey", 28, 1), ("32x32", 32, 3), ("64x64", 64, 3), ("224x224", 224, 3)):
        count = max(1, small * 32**2 // size**2)
        images = np.array([photos[at % len(photos)][at % 64 :, at % 61 :][:size, :size, :bands] for at in range(count)])
        run = partial(segment_batch, images, 75)
        alone, both = race([run, lambda run=run: run().graph()])
        print(f"  {name + ' stacked, K = 75':28}{both / alone:5.2f}x ({1e3 * (both - alone) / count:.3f} ms a graph)")


def coarser(paths, **_):
    photos = [load(path) for path in paths[:50]]
    alone, both = race(
        [lambda: [segment(one, 1200) for one in photos], lambda: [segment(one, 1200).coarser(300) for one in photos]]
    )
    print(f"\nMerging 1200 superpixels to 300 takes {both / alone - 1:.2f}x as long as making them")


def polygons(paths, size=(3464, 2309), **_):
    import rasterio

    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(1, 0, 5e5, 0, -1, 4e6)}
    with tempfile.TemporaryDirectory() as scratch, Image.open(max(paths, key=os.path.getsize)) as source:
        scene, out = Path(scratch, "scene.tif"), Path(scratch, "out")
        with rasterio.open(scene, "w", "GTiff", *size, 3, dtype="uint8", photometric="RGB", **place) as file:
            file.write(np.moveaxis(np.asarray(source.convert("RGB").resize(size)), -1, 0))
        save = partial(execute, *SLIC, "segment", scene, "--size", 10, "--out", out, "--overwrite", "--save")

        def with_gdal():
            save("labels,features")
            execute(sys.executable, "-c", _WITH_GDAL, out / "labels/scene.tif", out / "a.gpkg")

        theirs, ours = race([with_gdal, partial(save, "labels,polygons")], 3)
    print(f"\nPolygons of {size[0]}x{size[1]}, --size 10: {ours:.2f} s, {theirs / ours:.2f}x as fast as with rasterio")
