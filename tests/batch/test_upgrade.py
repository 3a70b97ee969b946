"""Results that release 0.1 stored stay up to date and unchanged. Never make release_0_1/ again with a later one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.support import contents, lines, load, manifest, slic

ALL_KINDS = "labels,mean,overlay,mosaic,borders,features,graph,snapped"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A photograph, a GeoTIFF with a side-car and a stack, with every kind of output. Gives the outputs' bytes."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "release_0_1", tmp_path / "copy"))
    return contents(Path("out"))


def statuses(*options, save=ALL_KINDS):
    done = slic("segment", "imgs", "--truth", "truth", "-k", 12, "--save", save, "--out", "out", "--json", *options)
    return [record["status"] for record in sorted(lines(done.stdout)[:-1], key=lambda record: record["name"])]


@pytest.mark.parametrize("options", [[], ["--threshold", 1], ["--render-format", "png"], ["--dry-run"]], ids=str)
def test_the_same_command_skips_them(stored, options):
    for then in (options, options, []):
        assert statuses(*then) == ["skipped"] * 3
    assert contents(Path("out")) == stored


@pytest.mark.parametrize("options", [["--threshold", 2], ["--nodata", 0]], ids=str)
def test_another_setting_redoes_them(stored, options):
    assert statuses("--dry-run", *options) == ["planned"] * 3


def test_added_outputs_are_of_their_own_labels(stored):
    shutil.rmtree("out/graph")
    assert statuses(save="graph") == ["done"] * 3
    assert statuses() == ["skipped"] * 3
    for record in manifest(Path("out")):
        path = Path("out", record["outputs"]["labels"])
        labels = tifffile.imread(path) if path.suffix == ".tif" else load(path)
        with np.load(Path("out", record["outputs"]["graph"])) as graph:
            areas = graph["x"][:, list(graph["feature_names"]).index("area")]
        assert areas.tolist() == np.bincount(labels[labels < 65535]).tolist()
        assert record["settings"]["threshold"] == 1
    assert all(data == stored[name] for name, data in contents(Path("out")).items() if not name.startswith("graph/"))


def test_the_report_opens_them(stored):
    assert slic("report", "out").stderr.count("\n") == 1  # no picture had a problem


def test_damage_to_them_is_seen(stored):
    Path("out/mean/photo.png").write_bytes(b"")
    assert statuses() == ["done", "skipped", "skipped"]
    assert load("out/mean/photo.png").shape == (24, 32, 3)
    assert contents(Path("out"))["labels/photo.png"] == stored["labels/photo.png"]
