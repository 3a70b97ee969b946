"""Results that release 0.1 stored stay up to date and unchanged. Never make release_0_1/ again with a later one."""

import shutil
from pathlib import Path

import pytest

from tests.support import contents, lines, slic

ALL_KINDS = "labels,mean,overlay,mosaic,borders,features,graph,snapped"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A photograph, a GeoTIFF with a side-car and a stack, with every kind of output. Gives the outputs' bytes."""
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "release_0_1", tmp_path / "copy"))
    return contents(Path("out"))


def statuses(*options, save=ALL_KINDS):
    done = slic("segment", "imgs", "--truth", "truth", "-k", 12, "--save", save, "--out", "out", "--json", *options)
    return [record["status"] for record in lines(done.stdout)[:-1]]


@pytest.mark.parametrize("options", [[], ["--threshold", 1], ["--render-format", "png"], ["--dry-run"]], ids=str)
def test_the_same_command_skips_them(stored, options):
    for then in (options, options, []):
        assert statuses(*then) == ["skipped"] * 3
    assert contents(Path("out")) == stored


@pytest.mark.parametrize("options", [["--threshold", 2], ["--nodata", 0]], ids=str)
def test_another_setting_redoes_them(stored, options):
    assert statuses("--dry-run", *options) == ["planned"] * 3
