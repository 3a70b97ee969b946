"""Images in windows and stacks of frames, through the command: any workers, kills and a full disk."""

import os
import subprocess

import numpy as np
import pytest
import tifffile

from slic_cli import segment_files
from tests.support import (
    assert_promises,
    contents,
    crops,
    manifest,
    photo,
    posix_only,
    running_first,
    slic,
    start,
    wait_for,
)

OPTIONS = ["--window", 128, "-k", 200, "--save", "labels,mean,features,graph"]
# Notes each task's result in the file `stored`, and lets the test act when the n-th is about to be kept.
WATCH = """
import os, sys, time
def watch(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(".npz") and ".slic-scratch-" in str(arguments[1]):
        log = {log!r}
        if os.path.exists(log) and len(open(log).readlines()) >= {count} and not os.path.exists(log + ".acted"):
            open(log + ".acted", "w").close()
            {action}
        with open(log, "a") as file:
            file.write(os.path.basename(arguments[1]) + "\\n")
sys.addaudithook(watch)"""


def watching(folder, count=10**9, action="pass"):
    return running_first(folder / "site", WATCH.format(log=str(folder / "stored"), count=count, action=action))


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    """A large image among thumbnails."""
    folder = crops(tmp_path_factory.mktemp("images"), 3)
    tifffile.imwrite(folder / "large.tif", photo("coffee.png"), tile=(64, 64), compression="zlib")
    return folder


@pytest.fixture(scope="module")
def undisturbed(images, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    slic("segment", images, "--out", out, "-j", 1, *OPTIONS)
    return contents(out)


def assert_complete(out, undisturbed):
    assert contents(out) == undisturbed
    assert not list(out.rglob(".slic-*"))


def test_two_workers_give_the_same_bytes_and_a_second_run_skips(images, undisturbed, tmp_path):
    slic("segment", images, "--out", tmp_path, "-j", 2, *OPTIONS)
    assert_complete(tmp_path, undisturbed)
    record = manifest(tmp_path)[-1]
    assert (record["name"], record["shape"], record["superpixels"]) == ("large.tif", [400, 600], 200)
    assert_promises(tifffile.imread(tmp_path / record["outputs"]["labels"]).astype(int), 200)
    assert "4 skipped" in slic("segment", images, "--out", tmp_path, *OPTIONS).stderr


def test_outputs_are_added_from_the_stored_labels(images, undisturbed, tmp_path):
    slic("segment", images, "--out", tmp_path, *OPTIONS[:4], "--save", "labels")
    slic("segment", images, "--out", tmp_path, *OPTIONS)
    assert_complete(tmp_path, undisturbed)


def test_a_killed_run_goes_on_without_redoing_windows(images, undisturbed, tmp_path):
    out, command = tmp_path / "out", ["segment", images, "--out", tmp_path / "out", "-j", 1, *OPTIONS]
    process = start(*command, env=watching(tmp_path, 7, "time.sleep(100)"))
    wait_for((tmp_path / "stored.acted").exists)
    process.kill()
    process.communicate(timeout=30)
    assert not list(out.glob("*/large.*"))
    slic(*command, env=watching(tmp_path))
    stored = (tmp_path / "stored").read_text().split()
    assert len(stored) == len(set(stored)) > 20
    assert_complete(out, undisturbed)


@pytest.mark.parametrize(
    "remains",
    [lambda data: b"", lambda data: bytes(len(data)), lambda data: data[:99] + bytes(99) + data[198:]],
    ids=["empty", "zeros", "a hole"],
)
def test_a_window_that_a_power_cut_damaged_is_redone(images, undisturbed, tmp_path, remains):
    command = ["segment", images, "--out", tmp_path / "out", "-j", 1, *OPTIONS]
    slic(*command, env=watching(tmp_path, 7, "raise OSError(28, 'No space left on device')"), status=3)
    damaged = min(tmp_path.glob("out/.slic-scratch-*/*/*.npz"))
    damaged.write_bytes(remains(damaged.read_bytes()))
    slic(*command)
    assert_complete(tmp_path / "out", undisturbed)


def test_windows_of_other_settings_are_not_reused(images, undisturbed, tmp_path):
    command = ["segment", images, "--out", tmp_path / "out", "-j", 1, *OPTIONS]
    full_disk = "raise OSError(28, 'No space left on device')"
    done = slic(*command, "-m", 40, env=watching(tmp_path, 7, full_disk), status=3)
    assert done.stderr == f"error: cannot write to {tmp_path / 'out'}: No space left on device\n"
    assert list(tmp_path.glob("out/.slic-scratch-*/*/*.npz"))
    slic(*command)
    assert_complete(tmp_path / "out", undisturbed)


def test_a_killed_worker_costs_one_window(images, undisturbed, tmp_path):
    slic("segment", images, "--out", tmp_path / "out", "-j", 2, *OPTIONS, env=watching(tmp_path, 7, "os._exit(9)"))
    assert (tmp_path / "stored.acted").exists()
    assert_complete(tmp_path / "out", undisturbed)


def test_a_window_that_always_kills_fails_only_its_image(images, tmp_path):
    environment = watching(tmp_path, 3, "os.remove(log + '.acted'); os._exit(9)")
    done = slic("segment", images, "--out", tmp_path / "out", "-j", 1, *OPTIONS, env=environment, status=1)
    assert "large.tif: it killed its worker twice" in done.stderr
    assert "3 done" in done.stderr
    assert not list(tmp_path.rglob(".slic-*"))


def test_a_cluster_that_loses_a_worker(images, undisturbed, tmp_path, cluster, monkeypatch):
    address, workers = cluster(2, watching(tmp_path, 7, "os._exit(9)"))
    monkeypatch.chdir(tmp_path)
    slic("segment", os.path.relpath(images), "--out", "out", "--scheduler", address, *OPTIONS)
    assert 9 in [worker.poll() for worker in workers]
    assert_complete(tmp_path / "out", undisturbed)


def test_the_same_command_twice_at_once(images, undisturbed, tmp_path):
    for process in [start("segment", images, "--out", tmp_path, *OPTIONS, stdout=subprocess.DEVNULL) for _ in "ab"]:
        errors = process.communicate(timeout=100)[1]
        assert process.returncode == 0, errors
    assert_complete(tmp_path, undisturbed)


@posix_only
@pytest.mark.parametrize("options", [[], ["--window", 64]], ids=["memory", "windows"])
@pytest.mark.parametrize("kind", ["mean", "polygons"])
def test_a_full_disk_under_gdal_stops_the_run(tmp_path, kind, options):
    import resource

    noise = np.random.default_rng(0).integers(0, 255, (512, 512, 3), np.uint8)
    place = [(33550, "d", 3, (10, 10, 0)), (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0))]
    tifffile.imwrite(tmp_path / "a.tif", noise, tile=(64, 64), extratags=place)
    command = ["segment", tmp_path / "a.tif", "--out", tmp_path / "out", "--size", 4, "--save", kind, *options]
    done = slic(*command, status=3, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000)))
    assert "error: cannot write to" in done.stderr
    assert not os.listdir(tmp_path / "out" / kind)


def test_a_stack_of_frames_with_any_workers_and_added_outputs(tmp_path):
    np.save(
        tmp_path / "set.npy",
        photo("coffee.png")[:, :576].reshape(25, 16, 36, 16, 3).swapaxes(1, 2).reshape(-1, 16, 16, 3),
    )
    options = ["--frames", "each", "-k", 4]
    slic("segment", tmp_path / "set.npy", "--out", tmp_path / "a", "-j", 1, *options, "--save", "labels,graph")
    for kinds in ("labels", "graph"):
        slic("segment", tmp_path / "set.npy", "--out", tmp_path / "b", "-j", 2, *options, "--save", kinds)
    assert_complete(tmp_path / "b", contents(tmp_path / "a"))
    (record,) = manifest(tmp_path / "b")
    assert (record["shape"], record["frames"], record["superpixels"], record["bands"]) == (
        [900, 16, 16],
        900,
        3600,
        [1, 2, 3],
    )


def test_many_small_stacks_stay_with_one_worker_each(tmp_path):
    (tmp_path / "in").mkdir()
    for index in range(64):
        np.save(tmp_path / f"in/{index}.npy", photo(step=30)[None, :8, :8].repeat(2, 0) + index)
    records = list(segment_files(tmp_path / "in", tmp_path / "out", frames="each", n_segments=4, save="labels", jobs=2))
    assert [(record["error"], record["superpixels"]) for record in records] == [(None, 8)] * 64
    assert not list(tmp_path.rglob(".slic-*"))


@pytest.mark.parametrize("options", [[], ["--window", 64, "-j", 1]], ids=["memory", "windows"])
def test_a_folder_as_output_is_repaired_and_replaced_whole(tmp_path, options):
    import zarr

    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="w", zarr_format=2)
    group.create_array("0", shape=(100, 151), dtype="u1", chunks=(64, 64))[:] = photo(step=3)[..., 0]
    scaled = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1]}]}
    axes = [{"name": name, "type": "space"} for name in "yx"]
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": [scaled]}]
    out = tmp_path / "out"
    command = ["segment", tmp_path / "a.ome.zarr", "--out", out, "--save", "labels", *options]
    assert slic(*command, "-k", 30).stderr.count("\n") == 1
    before = contents(out)
    (out / "labels/a.ome.zarr/0/0/0").unlink()
    assert "damaged labels" in slic(*command, "-k", 30).stderr
    assert_complete(out, before)
    slic(*command, "-k", 12)
    assert zarr.open_group(out / "labels/a.ome.zarr", mode="r")["0"][:].max() == 11
    assert os.listdir(out / "labels") == ["a.ome.zarr"]


def test_outputs_are_added_to_a_time_series_of_volumes(tmp_path):
    values = photo()[:96, :16, 0].reshape(2, 4, 12, 16)
    tifffile.imwrite(tmp_path / "a.tif", values, imagej=True, metadata={"axes": "TZYX"})
    for out, kinds in (("once", "labels,features"), ("added", "labels"), ("added", "features")):
        (record,) = segment_files(tmp_path / "a.tif", tmp_path / out, frames="each", n_segments=4, save=kinds)
        assert (record["error"], record["shape"]) == (None, [2, 4, 12, 16])
    assert contents(tmp_path / "added") == contents(tmp_path / "once")
