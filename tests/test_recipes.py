"""Every recipe of the manual runs, block by block, on small inputs."""

import importlib.util
import io
import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import rasterio
import shapely
import tifffile
from PIL import Image

from tests.support import ROOT, ball, photo, save, slic

MANUAL = (ROOT / "docs/recipes.md").read_text("utf-8")
RECIPES = dict(re.findall(r"^## ([^\n]+)\n(.*?)(?=^## |\Z)", MANUAL, re.M | re.S))
PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 5e5, 0, -30, 4e6)}
LAKE = ball((90, 120), (25, 35))


def write_scene(path, bands):
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", "GTiff", *bands.shape[:0:-1], len(bands), dtype=bands.dtype, **PLACE) as file:
        file.write(bands)


def photographs(folder):
    image = photo(step=3)
    save(folder / "imgs/a.png", image)
    save(folder / "classes/a.png", np.where(image[..., 2] > 150, 255, image[..., 0] // 128).astype(np.uint8))
    write_scene(folder / "scene.tif", np.moveaxis(np.dstack([image, image[::-1]]) * np.uint16(15), -1, 0))
    np.save(folder / "images.npy", [image[8 * at :, 9 * at :][:32, :32] for at in range(8)])
    np.save(folder / "targets.npy", np.arange(8) % 3)
    first, *rest = (Image.fromarray(image[:, at : at + 140]) for at in range(4))
    first.save(folder / "clip.gif", save_all=True, append_images=rest)


def bands_and_training(folder):
    import pyogrio.raw

    for band, (water, land) in enumerate([(900, 700), (600, 900), (200, 3000)], 2):
        noise = np.random.default_rng(band).normal(0, 30, LAKE.shape)
        write_scene(folder / f"scene/B{band}.tif", (np.where(LAKE, water, land) + noise).astype(np.uint16)[None])
    boxes = shapely.box(*(np.array([[45, -55, 75, -35], [0, -20, 30, 0]]) * 30 + [5e5, 4e6] * 2).T)
    fields = [np.array(["water", "forest"], object)], ["cover"]
    pyogrio.raw.write(
        folder / "training.gpkg", shapely.to_wkb(boxes), *fields, geometry_type="Polygon", crs="EPSG:32633"
    )


def slide(folder):
    image = np.where(ball((400, 600), (150, 200))[..., None], photo("coffee.png") // 2, np.uint8(240))
    about = {"description": "Aperio Image Library v12\n600x400|AppMag = 10|MPP = 1.0", "metadata": None}
    with tifffile.TiffWriter(folder / "slide.svs") as file:
        for step, tile in ((1, (64, 64)), (8, None), (2, (64, 64)), (4, (64, 64))):  # the thumbnail comes second
            file.write(image[::step, ::step], tile=tile, **about)


def parquet(folder):
    import pyarrow as pa
    import pyarrow.parquet as pq

    cells = []
    for step, mode in ((9, "RGB"), (9, "L"), (7, "RGB")):
        Image.fromarray(photo(step=step)).convert(mode).save(encoded := io.BytesIO(), "PNG")
        cells.append({"bytes": encoded.getvalue(), "path": None})
    pq.write_table(pa.table({"image": cells}), folder / "train.parquet")


def check_land_cover(folder):
    assert (folder / "maps/classes.csv").read_text() == 'value,class\n1,"forest"\n2,"water"\n'
    with rasterio.open(folder / "maps/scene.tif") as file:
        assert file.transform == PLACE["transform"]
        assert np.mean(file.read(1) == 1 + LAKE) > 0.98


def check_detections(folder):
    features = json.loads((folder / "tiles/polygons/slide.geojson").read_bytes())["features"]
    assert {feature["properties"]["objectType"] for feature in features} == {"detection"}
    polygons = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert shapely.coverage_is_valid(polygons)
    assert shapely.total_bounds(polygons) == pytest.approx([100, 50, 500, 350], abs=6)
    assert shapely.area(polygons).mean() == pytest.approx(50**2, rel=0.2)


# The recipes that need inputs of their own, and how to check those that end without an assertion.
SPECIAL = {
    "Band files and training polygons to a land-cover map": (bands_and_training, check_land_cover),
    "A slide to QuPath": (slide, check_detections),
    "Image bytes in a Parquet file": (parquet, None),
}


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(title, tmp_path):
    for module in re.findall(r"^(?:from (?=\S+ import)|import )(\w+)", RECIPES[title], re.M):
        if importlib.util.find_spec(module) is None:
            pytest.skip(f"{module} is not installed")
    make_inputs, check = SPECIAL.get(title, (photographs, None))
    assert check or "assert " in RECIPES[title]
    make_inputs(tmp_path)
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", RECIPES[title], re.S):
        if language == "sh":
            for command in code.replace("\\\n", "").splitlines():
                slic(*shlex.split(command)[1:], cwd=tmp_path)
        else:
            (tmp_path / "recipe.py").write_text(code, "utf-8")
            done = subprocess.run([sys.executable, "recipe.py"], cwd=tmp_path, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
    if check:
        check(tmp_path)
