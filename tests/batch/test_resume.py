import json
import os
import pickle
import shutil
from pathlib import Path

import pytest

from slic_cli.batch.shelf import Shelf
from tests.support import contents, disc, lines, load, manifest, photo, save, slic

STORED = Path(__file__).parent / "format_1"


def run(*arguments, status=0):
    done = slic("segment", "imgs", "--out", "out", "--json", *arguments, status=status)
    done.statuses = [record["status"] for record in lines(done.stdout)[:-1]]
    return done


def test_only_what_changed_is_redone(here):
    run()
    before = contents(here / "out")
    assert run().statuses == ["skipped"] * 3
    os.utime("imgs/0000.png")
    assert run("--save", "mean").statuses == ["skipped"] * 3
    os.remove("out/mean/0001.png")
    assert run().statuses == ["skipped", "skipped", "done"]
    assert contents(here / "out") == before
    save(here / "imgs/0002.png", disc())
    assert "redoing 1 image: the input changed" in run().stderr
    assert "redoing 3 images: settings changed: n_segments 300 -> 20" in run("-k", 20).stderr
    assert load("out/labels/0000.png").max() == 19
    assert len(manifest(here / "out")) == 3


def test_a_change_that_keeps_size_and_date_is_seen(here):
    path = save(here / "imgs/a.bmp", disc())
    run()
    before = path.stat()
    save(path, disc(seed=1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run().statuses.count("done") == 1


@pytest.mark.parametrize("role", ["mask", "truth"])
def test_a_changed_companion_redoes_the_image(here, role):
    options = [f"--{role}", "map.png", "--save", "labels,features"]
    save(here / "map.png", disc()[:64, :64] // 128)
    run(*options)
    before = contents(here / "out")
    assert run(*options).statuses == ["skipped"] * 3
    save(here / "map.png", 1 - disc()[:64, :64] // 128)
    assert run(*options).statuses == ["done"] * 3
    assert contents(here / "out")["features/0000.csv"] != before["features/0000.csv"]


def test_outputs_can_be_added_and_restyled(here):
    run("--save", "labels")
    written = os.stat("out/labels/0000.png").st_mtime_ns
    run("--save", "overlay,graph")
    white = contents(here / "out")["overlay/0000.png"]
    run("--save", "overlay", "--border-color", "red")
    assert contents(here / "out")["overlay/0000.png"] != white
    assert set(manifest(here / "out")[0]["outputs"]) == {"labels", "overlay", "graph"}
    assert os.stat("out/labels/0000.png").st_mtime_ns == written


def test_older_outputs_are_never_stranded(here):
    run()
    before = contents(here / "out")
    assert "--overwrite" in run("-k", 20, "--save", "labels", status=2).stderr
    assert contents(here / "out") == before
    run("-k", 20, "--save", "labels", "--overwrite")
    assert sorted(contents(here / "out")) == [f"labels/000{index}.png" for index in range(3)]


def rewrite_manifest(change):
    records = lines(Path("out/manifest.jsonl").read_text())
    for record in records[:-1]:
        change(record)
    Path("out/manifest.jsonl").write_text(
        "\ufeff" + "".join(json.dumps(record, sort_keys=True, separators=(",", ":")) + "\r\n" for record in records)
    )


@pytest.mark.parametrize(("made", "status"), [({"algorithm": 0}, 2), ({"labels": "other"}, 1)])
def test_an_upgrade_never_changes_or_adds_to_stored_labels(here, made, status):
    run()
    before = contents(here / "out")
    rewrite_manifest(lambda record: record["resume"]["made"].update(made))
    assert run().statuses == ["skipped"] * 3
    assert "--overwrite" in run("--save", "graph", status=status).stderr
    assert contents(here / "out") == before
    assert run("--save", "labels,graph", "--overwrite").statuses == ["done"] * 3


def test_a_later_format_is_left_alone(here):
    run()
    rewrite_manifest(lambda record: record.update(format=99))
    assert "upgrade slic" in run("--overwrite", status=3).stderr


def test_results_stored_in_format_1_still_open(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    before = contents(Path("out"))
    assert run("-k", 4, "--save", "labels,graph").statuses == ["skipped"]
    assert contents(Path("out")) == before
    slic("report", "out")
    assert '"views": ["original", "overlay", "mean"]' in Path("out/report.html").read_text()


def test_a_dry_run_writes_nothing(here):
    assert "would segment imgs/0000.png (new)" in run("--dry-run").stderr
    assert not (here / "out").exists()
    run()
    before = contents(here / "out"), manifest(here / "out")
    assert run("--dry-run").statuses == ["skipped"] * 3
    assert run("--dry-run", "-m", 20).statuses == ["planned"] * 3
    assert (contents(here / "out"), manifest(here / "out")) == before


def test_a_data_sets_own_labels_are_kept(here):
    own = save(here / "out/labels/0001.png", disc()).read_bytes()
    for flags in (["--dry-run"], [], []):
        assert "labels/0001.png was not written by slic: use --overwrite" in run(*flags, status=1).stderr
    assert contents(here / "out")["labels/0001.png"] == own
    assert not (here / "out/mean/0001.png").exists()
    assert run("--overwrite").statuses == ["done"] * 3


def test_someone_elses_manifest_is_kept(here):
    (here / "out").mkdir()
    (here / "out/manifest.jsonl").write_text('{"source": "a.jpg"}\n')
    assert "--overwrite" in run(status=2).stderr
    assert os.listdir("out") == ["manifest.jsonl"]
    assert (here / "out/manifest.jsonl").read_text() == '{"source": "a.jpg"}\n'


def test_an_edited_output_is_kept(here):
    run()
    edited = save(here / "out/labels/0001.png", disc()).read_bytes()
    assert run().statuses == ["skipped"] * 3
    for flags in (["--save", "graph"], ["-k", 20, "--save", "labels,mean,overlay,graph"]):
        assert "labels/0001.png has been edited" in run(*flags, status=1).stderr
    assert contents(here / "out")["labels/0001.png"] == edited


def test_another_inputs_result_is_kept(here):
    run()
    before = contents(here / "out"), manifest(here / "out")
    save(here / "other/0000.png", disc())
    assert "result of another input" in slic("segment", "other", "--out", "out", status=1).stderr
    assert (contents(here / "out"), manifest(here / "out")) == before


def test_inputs_are_never_written_to(here):
    os.rename("imgs", "labels")
    before = contents(here)
    for inputs in ("labels", "labels/0000.png"):
        assert "is being read" in slic("segment", inputs, "--out", ".", "--overwrite", status=2).stderr
    assert contents(here) == before


def test_identical_files_are_adopted_and_moved_folders_resume(here):
    run()
    os.remove("out/manifest.jsonl")
    assert run().statuses == ["done"] * 3
    os.rename("imgs", "moved")
    assert "3 skipped" in slic("segment", "moved", "--out", "out").stderr


def test_namesakes_keep_their_names(here):
    save(here / "imgs/a.png", disc())
    run()
    save(here / "imgs/a.jpg", photo(step=5))
    save(here / "imgs/a.bmp", photo(step=6))
    run()
    os.remove("imgs/a.png")
    run("-k", 20)
    names = {record["name"]: record["outputs"]["labels"] for record in manifest(here / "out")}
    assert [names[f"a.{ending}"] for ending in ("png", "jpg", "bmp")] == [
        "labels/a.png",
        "labels/a.jpg.png",
        "labels/a.bmp.png",
    ]


def test_overwrite_never_reaches_what_is_being_read(here):
    run("--save", "labels,mean,borders")
    before = contents(here / "out")
    slic("segment", "out/mean", "--out", "out", "--save", "labels", "--overwrite", status=2)
    run("--mask", "out/borders", "--save", "labels", "--overwrite", status=2)
    assert contents(here / "out") == before

    before = contents(here / "imgs")
    (here / "linked/labels").mkdir(parents=True)
    (here / "linked/labels/imgs").symlink_to(here / "imgs")
    slic("segment", "imgs", "--root", ".", "--out", "linked", "--overwrite", status=1)
    assert contents(here / "imgs") == before


def test_an_edited_output_is_not_left_behind_under_an_old_name(here):
    run()
    save(here / "out/labels/0001.png", disc())
    assert "has been edited" in run("-k", 20, "--dry-run", status=1).stderr
    assert "has been edited" in run("-k", 20, "--label-format", "npy", status=1).stderr
    run("-k", 20, "--label-format", "npy", "--overwrite")
    assert sorted(os.listdir("out/labels")) == ["0000.npy", "0001.npy", "0002.npy"]


def test_shelved_lines_come_back_in_any_order():
    shelf, texts = Shelf(), [f"line {index} \u2028 é" for index in range(300)]
    shelved = [shelf.put(text) for text in texts]
    assert [str(line) for line in shelved[::-7]] == texts[::-7]
    assert pickle.loads(pickle.dumps(shelved)) == texts
