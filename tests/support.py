"""Small inputs with obvious answers, independent checks, and the command as a real subprocess."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import measure

from slic_cli.options import Reading
from slic_cli.read.find.inputs import locate
from slic_cli.read.find.partners import layer_finder
from slic_cli.read.scene import Scene
from slic_cli.settings import Settings

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_images"
COMMAND = [sys.executable, "-m", "slic_cli"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, links, pipes or file names")


def photo(name="chelsea.png", step=1):
    return np.ascontiguousarray(np.asarray(Image.open(SAMPLES / name))[::step, ::step])


def ball(shape, radii):
    grids = np.indices(shape)
    return sum(((at - (size - 1) / 2) / radius) ** 2 for at, size, radius in zip(grids, shape, radii, strict=True)) < 1


INSIDE = ball((96, 96), (29, 29))


def disc(inside=170, outside=80, noise=3, seed=0):
    values = np.where(INSIDE, inside, outside) + np.random.default_rng(seed).normal(0, noise, INSIDE.shape)
    return np.rint(values).astype(np.uint8)


def leak(labels, inside=INSIDE):
    """Pixels on the wrong side of an edge after a vote in each superpixel."""
    valid = labels >= 0
    within, total = np.bincount(labels[valid], inside[valid]), np.bincount(labels[valid])
    return int(np.minimum(within, total - within).sum())


def stairs(labels, arm=6):
    """The square corners in borders between two superpixels, with both arms straight for `arm` pixels."""
    count, steps = 0, np.arange(arm)[:, None]
    for view in (labels, labels[::-1], labels[:, ::-1], labels[::-1, ::-1]):
        outer = view[:-arm, :-arm]
        rows, columns = np.nonzero((outer >= 0) & (outer != view[1 : 1 - arm, 1 : 1 - arm]))
        inner, outer = view[rows + 1, columns + 1], view[rows, columns]
        along = (view[rows + 1, columns + 1 + steps] == inner) & (view[rows, columns + 1 + steps] == outer)
        down = (view[rows + 1 + steps, columns + 1] == inner) & (view[rows + 1 + steps, columns] == outer)
        count += np.count_nonzero((along & down).all(axis=0) & (inner >= 0))
    return count


def areas(labels):
    return np.bincount(labels[labels >= 0])


def assert_connected(labels, count, valid, start=0):
    assert (labels[~valid] == start - 1).all()
    assert np.array_equal(np.unique(labels[valid]), start + np.arange(count))
    assert measure.label(labels, background=start - 1, connectivity=1).max() == count


def assert_promises(labels, count, valid=None, start=0):
    """Exactly `count` connected superpixels, unless islands would leave the main area less than its share."""
    valid = np.ones(labels.shape, bool) if valid is None else valid
    pieces = np.bincount(measure.label(valid, connectivity=1).ravel())[1:]
    is_island = pieces < valid.sum() / count
    share = min(round(pieces[~is_island].sum() / (valid.sum() / count)), count - count // 4)
    main = min(max(count - is_island.sum(), share), pieces[~is_island].sum())
    assert_connected(labels, max(main, (~is_island).sum()) + is_island.sum(), valid, start)


def data_folder(name):
    """A folder of public test data that the project does not carry."""
    if "SLIC_TEST_DATA" not in os.environ:
        pytest.skip("SLIC_TEST_DATA is not set")
    return Path(os.environ["SLIC_TEST_DATA"]).resolve() / name


def open_scene(path, reading=None, settings=None):
    """The scene of one file, with the layers that `reading` pairs it with."""
    image, reading = locate(path), reading or Reading()
    return Scene(image, reading, settings or Settings(), layer_finder(reading)(image))


def save(path, values, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values).save(path, **options)
    return path


def load(path):
    with Image.open(path) as image:
        return np.asarray(image)


def crops(folder, count, size=64, suffix=".png"):
    """A folder of distinct small photographs."""
    source, random = photo("coffee.png"), np.random.default_rng(0)
    for index in range(count):
        top, left = random.integers(0, 400 - size), random.integers(0, 600 - size)
        save(folder / f"{index:04}{suffix}", source[top : top + size, left : left + size], compress_level=1)
    return folder


def slic(*arguments, status=0, **options):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=120, **options)
    done.stdout, done.stderr = (text.decode().replace(os.linesep, "\n") for text in (done.stdout, done.stderr))
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **options)


def running_first(folder, code):
    """An environment in which every Python process, spawned workers too, starts by running `code`."""
    folder.mkdir(exist_ok=True)
    (folder / "sitecustomize.py").write_text(code)
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def manifest(out):
    return [record for record in lines((out / "manifest.jsonl").read_text("utf-8")) if record["type"] == "image"]


def contents(out):
    """Every file but the manifest, hidden ones included."""
    files = (path for path in out.rglob("*") if path.is_file() and path.name != "manifest.jsonl")
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in files}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return found


def free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"
