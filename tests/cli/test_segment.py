import contextlib
import os
import re
import select
import shutil
import subprocess

import numpy as np
import pytest

from tests.support import (
    COMMAND,
    SAMPLES,
    assert_promises,
    contents,
    crops,
    lines,
    load,
    manifest,
    photo,
    posix_only,
    running_first,
    save,
    slic,
    start,
)


def test_the_samples(tmp_path):
    done = slic("segment", SAMPLES, "-k", 300, "-m", 10, "--out", tmp_path)
    assert done.stdout == ""
    assert done.stderr.startswith("5 done, 0 skipped, 0 failed, 1 other file passed over")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labels", "manifest.jsonl", "mean", "overlay"]
    assert len(contents(tmp_path)) == 15
    for path in (tmp_path / "labels").iterdir():
        assert load(path).dtype == np.uint16
        assert_promises(load(path).astype(int), 300)


def test_json_records_and_a_bad_image(here):
    (here / "imgs/bad.jpg").write_text("not a picture")
    done = slic("segment", "imgs", "--out", "out", "-k", 9, "--json", status=1)
    *images, summary = lines(done.stdout)
    assert "bad.jpg: it is not an image" in done.stderr
    assert (summary["type"], summary["done"], summary["skipped"], summary["failed"]) == ("summary", 3, 0, 1)
    expected = {
        "input": os.path.join("imgs", "0000.png"),
        "status": "done",
        "shape": [64, 64],
        "superpixels": 9,
        "error": None,
    }
    assert expected.items() <= images[0].items()
    assert images[0]["outputs"]["labels"] == "labels/0000.png"
    assert [record["status"] for record in manifest(here / "out")] == ["done"] * 3 + ["failed"]
    assert manifest(here / "out")[0]["settings"]["n_segments"] == 9


@pytest.mark.parametrize(
    "bad",
    [
        "-k 0",
        "-k many",
        "-m 0",
        "-m nan",
        "--max-iter 0",
        "--threshold inf",
        "--size 9 -k 9",
        "--save pictures",
        "--save snapped",
        "--border-color plaid",
        "--value-range 9:1",
        "--shard 2/2",
        "-j 0",
        "--window 3",
        "--level -1",
        "--nodata some",
        "--coarser 0",
        "--coarser 50 -k 20",
        "--statistics mode",
        "--simplify -1",
        "--truth-field name",
        "--mask nowhere",
        "--root elsewhere",
        "nowhere.png",
    ],
)
def test_bad_usage_is_named_before_any_work(here, bad):
    assert bad.split()[0] in slic("segment", "imgs", "--out", "out", *bad.split(), status=2).stderr
    assert not (here / "out").exists()


def test_no_input(here):
    (here / "empty").mkdir()
    assert "no images in empty" in slic("segment", "empty", "--out", "out", status=2).stderr
    assert "no input" in slic("segment", "--out", "out", status=2).stderr


def test_kinds_formats_and_colours(here):
    kinds = ["--save", "mosaic,borders", "--save", "mean", "--render-format", "jpg"]
    assert slic("segment", "imgs/0000.png", "--out", "a", "-q", *kinds).stderr == ""
    assert sorted(contents(here / "a")) == ["borders/0000.png", "mean/0000.jpg", "mosaic/0000.jpg"]
    slic("segment", "imgs/0000.png", "--out", "b", "-k", 16, "--save", "overlay,borders", "--border-color", "#ff8000")
    assert (load("b/overlay/0000.png")[load("b/borders/0000.png") == 255] == (255, 128, 0)).all()


def test_verbose_shows_the_movement(here):
    assert slic("segment", "imgs/0000.png", "--out", "out", "-v", "--threshold", 0).stderr.count("movement") == 10


def test_the_tree_is_mirrored(here):
    save(here / "imgs/cats/a.b.JPEG", photo(step=8))
    save(here / "more/c.png", photo(step=8))
    for arguments, names in (
        (["imgs/cats/a.b.JPEG"], ["a.b.png"]),
        (["imgs/cats", "more/", "more/c.png"], ["imgs/cats/a.b.png", "more/c.png"]),
        (["imgs/cats/a.b.JPEG", "--root", "imgs"], ["cats/a.b.png"]),
    ):
        slic("segment", *arguments, "--out", "out", "--save", "labels")
        assert sorted(contents(here / "out/labels")) == names
        shutil.rmtree("out")


@posix_only
def test_a_real_folder(here):
    names = ["with space", "new\nline", "日本語", os.fsdecode(b"caf\xe9"), "-dash", "\x1b[31mred"]
    for name in names:
        shutil.copy("imgs/0000.png", f"imgs/{name}.png")
    for clutter in ("._x.jpg", ".hidden.png", "Thumbs.db", "notes.txt"):
        (here / "imgs" / clutter).write_text("clutter")
    crops(here / "elsewhere", 1)
    for link, target in (("loop", "."), ("up", ".."), ("linked", "../elsewhere"), ("link.png", "0000.png")):
        os.symlink(target, f"imgs/{link}")
    for counts in ((11, 0), (0, 11)):
        done = slic("segment", "imgs", "--out", "imgs/out", "--json", "-v")
        summary = lines(done.stdout)[-1]
        assert (summary["done"], summary["skipped"], summary["passed_over"]) == (*counts, 4)
        assert "\x1b" not in done.stderr
    assert {f"{name}.png" for name in names} | {"linked/0000.png"} < set(contents(here / "imgs/out/labels"))
    assert lines(slic("segment", "imgs", "--out", "imgs/second", "--json").stdout)[-1]["done"] == 11


@posix_only
def test_what_cannot_be_read_fails_by_name(here):
    os.symlink("nowhere", "imgs/dangling.png")
    os.mkfifo("imgs/pipe.png")
    errors = slic("segment", "imgs", "--out", "out", status=1).stderr
    assert "dangling.png: cannot read it" in errors
    assert "pipe.png: it is not a regular file" in errors


@pytest.mark.parametrize(
    ("data", "flags"),
    [
        (b"\xef\xbb\xbfimgs/0000.png\r\n\r\n imgs/0001.png \r\n", []),
        (b'"imgs/0000.png"\nimgs/0001.png', []),
        (b"imgs/0000.png\0imgs/0001.png\0", ["-0"]),
    ],
)
def test_lists_of_files(here, data, flags):
    (here / "list").write_bytes(data)
    for out, source in (("a", "list"), ("b", "-")):
        slic("segment", "--files-from", source, *flags, "--out", out, input=data)
        assert sorted(contents(here / out / "labels")) == ["0000.png", "0001.png"]


def test_a_folder_of_masks(here):
    save(here / "imgs/masks/0000.tif", np.tri(64, dtype=np.uint8))
    save(here / "imgs/masks/0001.png", np.ones((9, 9), np.uint8))
    errors = slic("segment", "imgs", "--mask", "imgs/masks", "--out", "out", "--start-label", 1, status=1).stderr
    errors = errors.replace(os.sep, "/")
    assert "imgs/0001.png: mask imgs/masks/0001.png: it is 9x9, but the image is 64x64" in errors
    assert "imgs/0002.png: it has no mask" in errors
    assert "1 done, 0 skipped, 2 failed" in errors
    assert np.array_equal(load("out/labels/0000.png") > 0, np.tri(64))


def test_a_closed_pipe_is_silent(here):
    process = start("segment", crops(here / "many", 200), "--out", "out", "--json")
    process.stdout.readline()
    process.stdout.close()
    process.stdout = None  # or `communicate` would read it on Windows
    assert (process.communicate(timeout=30)[1], process.returncode) == (b"", 141)


def on_a_terminal(*arguments, **environment):
    import pty

    ours, theirs = pty.openpty()
    subprocess.run(["stty", "cols", "80", "rows", "24"], stdin=theirs, check=True)
    inherited = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    subprocess.run([*COMMAND, *arguments], stderr=theirs, env=inherited | environment, timeout=120)
    assert select.select([ours], [], [], 10)[0], "nothing was shown"
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    return shown


@posix_only
def test_progress_and_colour_on_a_terminal(here):
    assert "0/3" in on_a_terminal("segment", "imgs", "--out", "out")
    assert "\x1b[31m" in on_a_terminal("segment", "imgs", "--out", "out", "-k", "0")
    assert "\x1b" not in on_a_terminal("segment", "imgs", "--out", "out", "-k", "0", NO_COLOR="1")


def test_help_and_completion():
    text = " ".join(slic("segment", "--help").stdout.split())
    assert "Examples:" in text
    assert "[default: 300]" in text
    asking = {"_SLIC_COMPLETE": "bash_complete", "COMP_WORDS": "slic segment --cleanup l", "COMP_CWORD": "3"}
    assert slic(env=os.environ | asking).stdout.strip() == "plain,largest"


def test_only_results_are_left_out_of_a_folder_that_holds_them(here):
    crops(here / "imgs/mosaic", 1)
    assert "4 done" in slic("segment", "imgs", "--out", "imgs").stderr
    assert "4 done" in slic("segment", ".", "--out", "again").stderr
    (here / "imgs/._0000.png").write_text("a resource fork")
    found = list((here / "imgs").rglob("*.png"))
    assert "4 skipped, 0 failed, 13 other files" in slic("segment", *found, "--out", "imgs").stderr


@posix_only
def test_paths_through_links(here):
    save(here / "deep/imgs/a.png", photo(step=9))
    (here / "deep/inner").mkdir()
    (here / "link").symlink_to("deep/inner")
    (here / "alias").symlink_to(".")
    assert lines(slic("segment", "link/../imgs", "--out", "a", "--json").stdout)[0]["shape"] == [34, 51]
    slic("segment", "imgs", "--root", here / "alias", "--out", "b")
    assert (here / "b/labels/imgs/0000.png").exists()


@pytest.mark.parametrize("command", [["segment", "--out", "out"], ["compare"]])
def test_a_folder_that_cannot_be_listed_is_named(here, command):
    crops(here / "imgs/locked", 1)
    # Permissions would not stop root.
    code = """
import sys
def refuse(event, arguments):
    if event == "os.scandir" and str(arguments[0]).endswith("locked"):
        raise PermissionError(13, "Permission denied")
sys.addaudithook(refuse)"""
    errors = slic(*command, "imgs", status=1, env=running_first(here, code)).stderr
    assert "locked: cannot list the folder: Permission denied" in errors


@posix_only
def test_the_progress_bar_moves_within_a_large_image(tmp_path):
    import fcntl
    import pty
    import struct
    import termios

    np.save(tmp_path / "a.npy", np.tile(photo(), (2, 2, 1)))
    terminal, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
    command = ["segment", tmp_path / "a.npy", "--out", tmp_path / "out", "--window", 128, "--size", 8]
    with start(*command, stdout=None, stderr=theirs, env=os.environ | {"TQDM_MININTERVAL": "0"}):
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # how Linux says that the command has ended
            while more := os.read(terminal, 1 << 16):
                shown += more
    os.close(terminal)
    percents = list(map(int, re.findall(rb"(\d+)%\|", shown)))
    assert percents == sorted(percents)
    assert len(set(percents)) > 10
