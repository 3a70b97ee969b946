"""Results that earlier releases stored stay up to date and unchanged. Never make their folders again."""

import shutil
from pathlib import Path

import numpy as np
import pyogrio.raw
import pytest
import tifffile

from tests.outputs.making import arrays, assert_same_arrays, table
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


# Release 0.2 made a photograph, a scene in windows and a stack of frames with these two commands.
IN_0_2 = (
    "imgs --truth truth -k 8 --window 32 --coarser 3 --statistics median --simplify 1 --border-color red "
    "--ignore-class 0 --save labels,mean,overlay,borders,features,graph,snapped,polygons",
    "frames --frames each -k 4 --save labels,mean,features,graph",
)


@pytest.fixture
def stored_by_0_2(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "release_0_2", tmp_path / "copy"))
    return contents(Path("out"))


def rerun(command, *options):
    return lines(slic("segment", *command.split(), "--out", "out", "--json", *options).stdout)[:-1]


@pytest.mark.parametrize("command", IN_0_2)
def test_windows_frames_and_polygons_are_skipped(stored_by_0_2, command):
    assert {record["status"] for _ in range(2) for record in rerun(command)} == {"skipped"}
    assert contents(Path("out")) == stored_by_0_2


@pytest.mark.parametrize(
    ("option", "reasons"),
    [
        ("--simplify=2", ["needs polygons"] * 2),
        ("--border-color=white", ["needs overlay"] * 2),
        ("--render-format=png", ["new", "needs mean, overlay, borders, snapped"]),
        ("--render-format=jpg", ["needs mean, overlay"] * 2),
    ],
)
def test_an_option_outdates_only_the_stored_files_that_it_shapes(stored_by_0_2, option, reasons):
    records = sorted(rerun(IN_0_2[0], option, "--dry-run"), key=lambda record: record["name"])
    assert [record["reason"] for record in records] == reasons


def test_outputs_made_again_from_their_labels_have_the_same_values(stored_by_0_2):
    for kind in ("mean", "borders", "snapped", "features", "graph", "polygons", "labels-3"):
        shutil.move(f"out/{kind}", kind)
    assert {record["status"] for command in IN_0_2 for record in rerun(command)} == {"done"}
    assert all(
        Path("out", name).read_bytes() == data for name, data in stored_by_0_2.items() if name.startswith("labels/")
    )
    for old in (path for kind in ("mean", "borders", "snapped") for path in Path(kind).iterdir()):
        assert np.array_equal(*map(load if old.suffix == ".png" else tifffile.imread, (old, "out" / old))), old
    for read, kind in ((table, "features"), (arrays, "graph")):
        for old in Path(kind).iterdir():
            assert_same_arrays(read("out" / old), read(old))
    for old in Path("polygons").iterdir():
        assert list(pyogrio.raw.read(old)[2]) == list(pyogrio.raw.read("out" / old)[2])


def test_the_report_and_paint_open_them(stored_by_0_2):
    assert slic("report", "out").stderr.count("\n") == 1
    slic("paint", "out", "out/features/scene.csv", "--column", "area", "--out", "maps")
    labels = tifffile.imread("out/labels/scene.tif")
    valid = labels < 65535
    assert np.array_equal(tifffile.imread("maps/scene.tif")[valid], np.bincount(labels[valid])[labels[valid]])
