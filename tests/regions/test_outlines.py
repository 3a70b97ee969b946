"""The borders that pictures show."""

import numpy as np
import pytest
import tifffile
from skimage.segmentation import find_boundaries

from slic_cli import segment
from tests.support import ball, photo, slic

DARK = photo() // 2


def test_a_volume_has_outlines_within_each_slice():
    volume = np.stack([DARK[at : at + 120, 150:300, 0] for at in range(0, 40, 5)])
    result = segment(volume, 60, channel_axis=None, spacing=(9, 1, 1))
    expected = np.array([find_boundaries(labels) for labels in result.labels])
    assert np.array_equal(result.borders(), expected)
    for picture in (result.overlay(), result.mosaic()):
        assert np.array_equal((picture == 255).all(axis=-1), expected)


def test_narrow_superpixels_get_lines_of_one_pixel():
    result = segment(DARK, size=10)
    white, labels = (result.overlay() == 255).all(axis=-1), np.pad(result.labels, (0, 1), mode="edge")
    assert np.array_equal(white, (result.labels != labels[1:, :-1]) | (result.labels != labels[:-1, 1:]))
    assert np.array_equal(result.borders(), find_boundaries(result.labels))


def test_the_image_shows_through_the_lines_of_very_narrow_ones():
    overlay = segment(DARK, size=5).overlay((255, 0, 255))
    lines = (overlay != DARK).any(axis=-1)
    assert 0.3 < lines.mean() < 0.45
    assert np.array_equal(overlay[lines], (DARK[lines] + np.array([255, 0, 255])) // 2)


@pytest.mark.parametrize(("count", "radius"), [(40, 140), (200, 80), (300, 40)])
def test_windows_choose_the_same_lines_by_the_valid_area(tmp_path, count, radius):
    mask = ball(DARK.shape[:2], (radius, radius))
    tifffile.imwrite(tmp_path / "a.tif", DARK)
    np.save(tmp_path / "mask.npy", mask)
    options = ["-k", count, "--window", 128, "--mask", tmp_path / "mask.npy"]
    slic("segment", tmp_path / "a.tif", *options, "--out", tmp_path / "out")
    ours, whole = tifffile.imread(tmp_path / "out/overlay/a.tif"), segment(DARK, count, mask=mask).overlay()
    assert (ours == 255).mean() == pytest.approx((whole == 255).mean(), rel=0.15)
