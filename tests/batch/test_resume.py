import json
import os
import pickle
import shutil
import unicodedata
from pathlib import Path

import pytest

from slic_cli.batch.finished import read_results, reopen_scene, restore
from slic_cli.batch.packed import PackedLines
from slic_cli.scratch import IN_MEMORY
from tests.support import contents, crops, disc, lines, load, manifest, photo, posix_only, save, slic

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


@posix_only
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
        "\ufeff" + "".join(json.dumps(record, sort_keys=True, separators=(",", ":")) + "\r\n" for record in records),
        "utf-8",
        newline="",
    )


@pytest.mark.parametrize(("made", "status"), [({"algorithm": 0}, 2), ({"labels": "other"}, 1)])
def test_without_stored_labels_nothing_is_added_to_what_another_version_made(here, made, status):
    run("--save", "mean")
    before = contents(here / "out")
    rewrite_manifest(lambda record: record["resume"]["made"].update(made))
    assert run("--save", "mean").statuses == ["skipped"] * 3
    assert "--overwrite" in run("--save", "graph", status=status).stderr
    assert contents(here / "out") == before
    assert run("--save", "labels,graph", "--overwrite").statuses == ["done"] * 3


@pytest.mark.parametrize("options", [[], ["--start-label", 1, "--label-format", "npy"], ["--cleanup", "none"]], ids=str)
def test_added_outputs_are_those_of_a_single_run(here, options):
    options = [*options, "--mask", save(here / "mask.png", disc()[:64, :64] // 128), "-k", 20]
    run("--save", "labels", *options)
    run("--save", "mean,borders,features,graph", *options)
    slic("segment", "imgs", "--out", "once", "--save", "labels,mean,borders,features,graph", *options)
    assert contents(here / "out") == contents(here / "once")


def test_a_later_format_is_left_alone(here):
    run()
    rewrite_manifest(lambda record: record.update(format=99))
    assert "upgrade slic" in run("--overwrite", status=3).stderr


def test_results_stored_in_format_1_still_open(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    before = contents(Path("out"))
    assert run("-k", 4, "--save", "labels,graph").statuses == ["skipped"]
    assert contents(Path("out")) == before
    assert slic("report", "out").stderr.count("\n") == 1  # no picture had a problem
    assert "a.png" in Path("out/report.html").read_text("utf-8")


def test_a_dry_run_writes_nothing(here):
    assert "0000.png (new) -> labels/0000.png, mean/0000.png, overlay/0000.png" in run("--dry-run").stderr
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


@posix_only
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
    holder, texts = PackedLines(), [f"line {index} \u2028 é" for index in range(300)]
    packed = [holder.put(text) for text in texts]
    assert [str(line) for line in packed[::-7]] == texts[::-7]
    assert pickle.loads(pickle.dumps(packed)) == texts


def test_names_that_differ_only_in_case_or_accents_do_not_collide(here):
    for name in ("A.jpg", "a.png", "caf\u00e9.jpg", "cafe\u0301.png"):
        save(here / "imgs" / name, disc())
    run("--save", "labels")
    assert len({unicodedata.normalize("NFC", name).lower() for name in os.listdir("out/labels")}) == 7


def test_results_from_another_system_are_up_to_date(here):
    save(here / "imgs/cats/a.png", disc())
    run()
    assert manifest(here / "out")[-1]["name"] == "cats/a.png"
    assert manifest(here / "out")[-1]["outputs"]["labels"] == "labels/cats/a.png"

    def as_on_windows(record):
        record["input"] = "imgs\\" + record["name"].replace("/", "\\")
        record["location"], record["resume"]["stamp"] = "D:\\data\\" + record["input"], "1:2:3"

    rewrite_manifest(as_on_windows)
    record = read_results("out")[0][-1]
    with reopen_scene("out", record) as scene:
        assert scene.header.shape == restore("out", record, scene, IN_MEMORY).labels.shape == (96, 96)
    assert run().statuses == ["skipped"] * 4


def test_a_dry_run_names_real_paths_and_what_is_in_their_way(here):
    shutil.copy(Path(__file__).parent / "release_0_1/imgs/scene.tif", "imgs")
    planned = [record["outputs"] for record in lines(run("--dry-run").stdout)[:-1]]
    save(here / "out/labels/scene.tif", disc())
    for flags in (["--dry-run"], []):
        assert "labels/scene.tif was not written by slic" in run(*flags, status=1).stderr
    os.remove("out/labels/scene.tif")
    run()
    assert planned == [record["outputs"] for record in manifest(here / "out")]


def test_a_changed_side_car_redoes_the_image(here):
    world = here / "imgs/0000.pgw"
    world.write_text("10\n0\n0\n-10\n500000\n4000000\n")
    run()
    assert run().statuses == ["skipped"] * 3
    world.write_text("20\n0\n0\n-20\n500000\n4000000\n")
    assert run().statuses == ["skipped", "skipped", "done"]


@pytest.mark.parametrize("extension", [".tar", ".zip"])
def test_an_archive_resumes_and_is_sharded(here, extension):
    crops(here / "many", 12)
    slic("segment", "many", "--out", "plain")
    archive = shutil.make_archive("many", extension[1:], "many")
    summaries = [
        lines(slic("segment", archive, "--out", "out", "--json", *options).stdout)[-1]
        for options in (["--shard", "0/2"], ["-j", 2], [])
    ]
    first = summaries[0]["done"]
    assert 0 < first < 12
    assert [(one["done"], one["skipped"]) for one in summaries[1:]] == [(12 - first, first), (0, 12)]
    assert contents(here / "out") == contents(here / "plain")
    save(here / "many/0003.png", disc())
    shutil.make_archive("many", extension[1:], "many")
    assert "1 done, 11 skipped" in slic("segment", archive, "--out", "out").stderr


@pytest.mark.parametrize("gone", ["nowhere/x.png", "more/c.png"])
def test_a_listed_file_that_is_not_there_moves_no_names(here, gone):
    listed = ["imgs/0000.png", "imgs/0001.png"]
    if gone == "more/c.png":
        listed.append(save(here / gone, disc()).relative_to(here).as_posix())
    slic("segment", "--files-from", "-", "--out", "out", input="\n".join(listed).encode())
    before = contents(here / "out")
    (here / gone).unlink(missing_ok=True)
    done = slic("segment", "--files-from", "-", "--out", "out", input="\n".join({*listed, gone}).encode(), status=1)
    assert "0 done, 2 skipped, 1 failed" in done.stderr
    assert contents(here / "out") == before
