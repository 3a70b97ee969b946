"""Several masks, and masks that keep some of their values."""

import json

import numpy as np
import pytest
import tifffile
from PIL import Image

from slic_cli import segment_files
from slic_cli.errors import ImageError, SettingError
from slic_cli.report.restore import restore
from slic_cli.scratch import run_in_turn
from tests.read.samples import RGB, geotiff, read
from tests.support import manifest, save, slic

CLASSES = np.add.outer(np.arange(48) // 12, np.arange(48) // 16 * 4).astype(np.uint8)
LEFT = np.indices(RGB.shape[:2])[1] < 40


@pytest.mark.parametrize("window", [[], ["--window", "32"]], ids=["memory", "windows"])
def test_scene_classes_and_an_area_of_interest(tmp_path, monkeypatch, window):
    monkeypatch.chdir(tmp_path)
    geotiff(tmp_path / "a.tif", np.random.default_rng(0).integers(1, 999, (96, 96), np.uint16))
    geotiff(tmp_path / "classes.tif", CLASSES, pixel=20, nodata=0)
    ring = [
        [500_000, 4_000_000],
        [500_500, 4_000_000],
        [500_500, 3_999_000],
        [500_000, 3_999_000],
        [500_000, 4_000_000],
    ]
    farm = {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
    system = {"type": "name", "properties": {"name": "EPSG:32633"}}
    (tmp_path / "farm.geojson").write_text(json.dumps({"type": "FeatureCollection", "crs": system, "features": [farm]}))
    masks = "--mask", "classes.tif", "--mask", "farm.geojson", "--mask-values", "4,5", "--mask-values", "2"
    slic("segment", "a.tif", "-k", "12", "--start-label", "1", *masks, *window, "-o", "out")
    expected = np.isin(CLASSES, (2, 4, 5)).repeat(2, 0).repeat(2, 1) & (np.arange(96) < 50)
    assert np.array_equal(tifffile.imread("out/labels/a.tif") > 0, expected)
    assert manifest(tmp_path / "out")[0]["mask"] == ["classes.tif", "farm.geojson"]


def test_a_change_to_any_mask_redoes_the_image(tmp_path):
    image, one, other = (save(tmp_path / f"{at}.png", values) for at, values in enumerate((RGB, LEFT, LEFT[::-1])))

    def run(*mask, **options):
        (record,) = segment_files(image, tmp_path / "out", n_segments=9, mask=mask, **options)
        return record["reason"] if record["status"] == "done" else record["status"]

    assert [run(one), run(one, other), run(other, one)] == ["new", "the mask changed", "skipped"]
    save(other, RGB[..., 0] > 0)
    assert [run(one, other), run(one)] == ["the mask changed"] * 2
    assert "mask_values" in run(one, mask_values=0)


def test_the_report_finds_all_masks_again(tmp_path):
    image, one, other = (save(tmp_path / f"{at}.png", part) for at, part in enumerate((RGB, ~LEFT, RGB[..., 0] < 99)))
    list(segment_files(image, tmp_path / "out", n_segments=9, mask=[one, other], mask_values=0, save="features"))
    (panel,), _, _ = restore(str(tmp_path / "out"), manifest(tmp_path / "out")[0], run_in_turn)
    assert np.array_equal(panel.ids >= 0, LEFT & (RGB[..., 0] >= 99))


def test_zero_inverts_a_mask_however_it_was_saved(tmp_path):
    image, white = save(tmp_path / "a.png", RGB), LEFT.astype(np.uint8) * 255
    swapped = Image.fromarray((~LEFT).astype(np.uint8))
    swapped.putpalette([255, 255, 255, 0, 0, 0])
    swapped.save(tmp_path / "palette.png")
    masks = {
        "bits.png": LEFT,
        "grey.jpg": white,
        "rgb.png": np.dstack([white] * 3),
        "cut.png": np.dstack([0 * white, white]),
    }
    for path in (tmp_path / "palette.png", *(save(tmp_path / name, values) for name, values in masks.items())):
        assert np.array_equal(read(image, mask=path, mask_values="0").valid, ~LEFT), path


@pytest.mark.parametrize("nodata", [0, 3, None])
def test_an_inverted_mask_keeps_only_its_zeros(tmp_path, nodata):
    image, mask = geotiff(tmp_path / "a.tif", CLASSES + 1), geotiff(tmp_path / "clouds.tif", CLASSES, nodata=nodata)
    assert np.array_equal(read(image, mask=mask, mask_values=0).valid, CLASSES == 0)


def test_values_that_cannot_be_trusted_are_refused(tmp_path):
    image = geotiff(tmp_path / "a.tif", CLASSES)
    with pytest.raises(ImageError, match="JPEG"):
        read(image, mask=save(tmp_path / "mask.jpg", CLASSES), mask_values=4)
    with pytest.raises(ImageError, match="2 bands"):
        read(image, mask=geotiff(tmp_path / "two.tif", np.dstack([CLASSES] * 2)), mask_values=4)
    (tmp_path / "none.geojson").write_text('{"type": "FeatureCollection", "features": []}')
    (record,) = segment_files(image, tmp_path / "out", mask=tmp_path / "none.geojson", mask_values=0)
    assert "is for rasters" in record["error"]
    assert (
        "no pixel is left"
        in slic("segment", image, "--mask", image, "--mask-values", "99", "-o", tmp_path / "o").stderr
    )
    with pytest.raises(SettingError, match="needs --mask"):
        segment_files(image, tmp_path / "out", mask_values=4)
