"""A damaged output is never called up to date, and an edited one is never replaced."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from slic_cli import segment_files, system
from tests.support import contents, disc, save

KINDS = "labels,mean,features,graph,polygons"
DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2].rstrip(b"\n"),
    "zeros": lambda data: bytes(len(data)),
    "half zeros": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
}


def run(**options):
    records = segment_files("imgs", "out", **{"n_segments": 20, "save": KINDS} | options)
    return sorted(records, key=lambda record: record["name"])


def statuses(**options):
    return [record["status"] for record in run(**options)]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("options", [{}, {"label_format": "npy", "render_format": "jpg"}], ids=["default", "npy"])
def test_every_type_of_damaged_output_is_made_again(tmp_path, monkeypatch, damage, options):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "imgs/a.png", disc())
    shutil.copy(Path(__file__).parent / "release_0_1/imgs/scene.tif", "imgs")
    run(**options)
    before = contents(tmp_path / "out")
    for name, data in before.items():
        if damage == "half zeros" and name.endswith((".npy", ".gpkg")):
            continue  # with no checksum of its own, such a file may still be sound, and so counts as edited
        Path("out", name).write_bytes(DAMAGE[damage](data))
        assert sorted(statuses(dry_run=True, **options)) == ["planned", "skipped"], name
        (redone,) = (record for record in run(**options) if record["status"] != "skipped")
        assert (redone["error"], redone["reason"]) == (None, f"damaged {name.partition('/')[0]}")
        assert contents(tmp_path / "out") == before


def test_a_damaged_output_that_was_not_asked_for_is_made_when_it_is(here):
    run()
    before = contents(here / "out")
    Path("out/graph/0000.npz").write_bytes(b"")
    assert "graph" not in run(save="labels")[0]["outputs"]
    assert statuses() == ["done", "skipped", "skipped"]
    assert contents(here / "out") == before


@pytest.mark.parametrize(
    ("name", "edit", "status"),
    [
        ("features/0000.csv", lambda data: data.replace(b"area", b"A"), "skipped"),
        ("features/0000.csv", lambda data: data + b"my note", "skipped"),
        ("features/0000.csv", lambda data: data.replace(b"area", b"A").rstrip(), "failed"),
        ("labels/0000.png", lambda data: b"my own notes", "failed"),
    ],
)
def test_an_edit_is_never_taken_for_damage(here, name, edit, status):
    run()
    path = Path("out", name)
    path.write_bytes(edited := edit(path.read_bytes()))
    for _ in range(2):
        assert statuses() == [status, "skipped", "skipped"]
    assert "has been edited" in run(n_segments=9)[0]["error"]
    assert path.read_bytes() == edited


def test_a_smaller_picture_is_an_edit(here):
    run()
    edited = save(here / "out/mean/0000.png", np.zeros((2, 2), np.uint8)).read_bytes()
    assert statuses() == ["skipped"] * 3
    assert Path("out/mean/0000.png").read_bytes() == edited


def test_after_a_restart_unmerged_records_are_checked_by_content(here, monkeypatch):
    run()
    before, path = contents(here / "out"), Path("out/mean/0001.png")
    os.rename("out/manifest.jsonl", "out/.slic-0123456789abcdef.worker.jsonl")
    status = path.stat()
    path.write_bytes(bytes(status.st_size))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    monkeypatch.setattr(system, "is_from_before_restart", lambda _: True)
    assert statuses() == ["skipped", "done", "skipped"]
    assert contents(here / "out") == before
