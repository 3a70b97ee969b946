"""The manual's recipes run, and its tables cover the options."""

import importlib.util
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import tifffile

from slic_cli.cli.segment import segment
from tests.support import ROOT, contents, photo, save, slic

RECIPES = dict(re.findall(r"^## ([^\n]+)\n(.*?)(?=^## |\Z)", (ROOT / "docs/recipes.md").read_text(), re.M | re.S))


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(title, tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", RECIPES[title], re.S)
    for module in re.findall(r"^(?:from|import) (\w+)", code, re.M):
        if importlib.util.find_spec(module) is None:
            pytest.skip(f"{module} is not installed")
    image = photo(step=3)
    save(tmp_path / "imgs/a.png", image)
    save(tmp_path / "classes/a.png", np.where(image[..., 2] > 150, 255, image[..., 0] // 128).astype(np.uint8))
    place = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0))]
    scene = np.dstack([image, image[::-1]]) * np.uint16(15)
    tifffile.imwrite(tmp_path / "scene.tif", scene, planarconfig="contig", extratags=place)
    for command in re.findall(r"^slic (.*)", RECIPES[title], re.M):
        slic(*shlex.split(command), cwd=tmp_path)
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_published_recipes(here):
    for command in re.findall(r"^    slic (.*)", (ROOT / "docs/algorithm.md").read_text(), re.M):
        slic(*shlex.split(command))
    assert (len(contents(here / "paper")), len(contents(here / "course"))) == (9, 3)


def test_every_option_is_documented():
    manual = (ROOT / "docs/segment.md").read_text()
    assert [option.name for option in segment.params[1:] if not any(name in manual for name in option.opts)] == []
