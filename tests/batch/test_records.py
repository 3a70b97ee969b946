"""What records and the run tell of an image, and of a run that did not finish."""

import numpy as np
import pytest
import rasterio

from slic_cli import segment_files
from slic_cli.batch.finished import read_results
from slic_cli.batch.manifest import append
from slic_cli.errors import RunError
from tests.support import crops, disc, manifest, save, slic


def unfinished():
    return [(run["images"], len(run["waiting"])) for run in read_results("out")[1]]


def test_a_scenes_bands_and_units_are_recorded_and_a_dead_band_is_named(tmp_path):
    profile = {"width": 96, "height": 96, "count": 3, "dtype": "uint16", "nodata": 0, "crs": "EPSG:32633"}
    with rasterio.open(tmp_path / "a.tif", "w", transform=rasterio.Affine(10, 0, 5e5, 0, -10, 4e6), **profile) as file:
        file.write(np.stack([disc(), disc(seed=1), 0 * disc()]))
        file.descriptions, file.scales, file.offsets = ("red", "nir", "cirrus"), (0.5, 1, 1), (-1, 0, 0)
    done = slic("segment", tmp_path / "a.tif", "--out", tmp_path / "out", "-k", 36)
    assert "a.tif: band 3 (cirrus) has no value" in done.stderr
    expected = {"band_names": ["red", "nir", "cirrus"], "pixel_size": [10, 10], "unit": "m", "superpixels": 36}
    expected |= {"scales": [0.5, 1, 1], "offsets": [-1, 0, 0], "empty_bands": [3], "bands": [1, 2]}
    assert expected.items() <= manifest(tmp_path / "out")[0].items()


def test_islands_on_top_of_k_are_mentioned_and_the_mask_is_recorded(here):
    specks = np.zeros((64, 64), np.uint8)
    specks[::8, ::8] = 1
    save(here / "specks.png", specks)
    done = slic("segment", "imgs/0000.png", "--mask", "specks.png", "--out", "out", "-k", 20)
    assert "64 superpixels, since islands of the valid area came on top of the 20 asked for" in done.stderr
    assert manifest(here / "out")[0]["mask"] == "specks.png"
    assert "islands" not in slic("segment", "imgs/0000.png", "--out", "plain", "-k", 20).stderr


def test_a_stopped_run_is_unfinished_until_its_images_are_done(here):
    crops(here / "imgs", 5)
    for count in (10, 20):  # new images, and then images that have a record already
        records = segment_files("imgs", "out", n_segments=count)
        next(records), next(records)
        assert unfinished() == [(5, 3)]
        records.close()
        assert unfinished() == [(5, 3)]
        list(segment_files("imgs/0004.png", "out", n_segments=count))
        assert unfinished() == [(5, 2)]
        list(segment_files("imgs", "out", n_segments=count))
        assert unfinished() == []


def test_a_run_says_when_it_leaves_a_report_stale(here):
    slic("segment", "imgs", "--out", "out")
    slic("report", "out")
    assert "report" not in slic("segment", "imgs", "--out", "out").stderr
    assert "report" not in slic("segment", "imgs", "--out", "out", "-k", 9, "--dry-run").stderr
    assert "report.html is now out of date" in slic("segment", "imgs", "--out", "out", "-k", 9).stderr


def test_a_worker_writes_nothing_if_its_run_ends_while_it_claims_the_files(tmp_path, monkeypatch):
    """A cluster's worker can outlive its run, whose end may have merged and removed the journal without that claim."""

    def end_the_run_first(out, run, worker, lines):
        if worker != "plan":
            (tmp_path / "out" / f".slic-{run}.run").unlink()
        append(out, run, worker, lines)

    monkeypatch.setattr("slic_cli.batch.manifest.append", end_the_run_first)
    crops(tmp_path / "imgs", 1)
    with pytest.raises(RunError, match="have gone"):
        list(segment_files(tmp_path / "imgs", tmp_path / "out", n_segments=5, jobs=1))
    assert not list(tmp_path.glob("out/*/*.png"))
