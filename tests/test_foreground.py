"""--foreground on drawn slides, fields, scans and products, whose right answer is known."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

from slic_cli import foreground, segment, segment_batch, segment_files
from tests.support import data_folder, load, photo

ROWS, COLUMNS = np.indices((240, 320))


def disc(row, column, radius):
    return np.hypot(ROWS - row, COLUMNS - column) < radius


TISSUE, PALE, LUMEN = disc(120, 110, 80), disc(120, 250, 40), disc(120, 110, 30)


def slide():
    values = np.full((240, 320, 3), 243.0)
    values[TISSUE], values[PALE] = (190, 110, 170), (240, 230, 238)
    values[LUMEN | disc(70, 110, 4)] = 243  # the second is a pinhole
    values[disc(20, 280, 2) | disc(220, 250, 1.5)] = 60  # dust
    return (values + np.random.default_rng(0).normal(0, 1.5, values.shape)).round().astype(np.uint8)


def assert_is(kept, expected, margin=3):
    assert kept[ndimage.binary_erosion(expected, iterations=margin)].all()
    assert not kept[~ndimage.binary_dilation(expected, iterations=margin)].any()


@pytest.mark.parametrize("copy", [1 << 20, 9000], ids=["full size", "reduced"])
def test_pale_tissue_stays_and_dust_and_pinholes_do_not_count(monkeypatch, copy):
    monkeypatch.setattr(foreground, "COPY_PIXELS", copy)
    assert_is(segment(slide(), size=15, foreground=True).labels >= 0, (TISSUE | PALE) & ~LUMEN, 3 if copy > 9000 else 8)


def test_it_combines_with_a_mask_and_keeps_k():
    result = segment(slide(), 40, foreground=True, mask=COLUMNS > 200)
    assert_is(result.labels >= 0, PALE)
    assert result.labels.max() == 39


def test_small_nuclei_on_a_dark_field_are_no_specks():
    nuclei = np.hypot(ROWS % 40 - 20, COLUMNS % 40 - 20) < 5
    field = np.random.default_rng(0).poisson(100 + 3000 * nuclei).astype(np.uint16)
    assert_is(segment(field, size=60, foreground=True).labels >= 0, nuclei)


@pytest.mark.parametrize("third", [0, 60, 2000])
def test_a_weak_or_unstained_channel_does_not_matter(third):
    noise = np.random.default_rng(0).normal(100, 5, (*PALE.shape, 12))
    field = (noise + PALE[..., None] * np.array([0, 2000, third, *[0] * 9])).astype(np.uint16)
    result = segment(field, 10, foreground=True, channel_axis=-1, color_space="bands")
    assert_is(result.labels >= 0, PALE, margin=2)


def test_a_dim_subject_and_a_cut_out_stay():
    assert np.array_equal(segment(PALE.astype(np.uint8) * 3, 10, foreground=True).labels >= 0, PALE)
    cut_out = np.select([LUMEN[..., None], TISSUE[..., None]], [[0, 0, 255, 255], [255, 0, 0, 255]]).astype(np.uint8)
    assert np.array_equal(segment(cut_out, 10, foreground=True).labels >= 0, TISSUE)


@pytest.mark.parametrize("corners", [-1000, -3024])
def test_a_ct_keeps_its_lungs(corners):
    plane = np.select([LUMEN, TISSUE, disc(120, 130, 118)], [-990, 40, -1000], corners)
    volume = (plane + np.random.default_rng(0).normal(0, 8, (6, *plane.shape))).astype(np.int16)
    for kept in segment(volume, 50, foreground=True, channel_axis=None).labels >= 0:
        assert_is(kept, TISSUE)


def test_an_image_without_a_background_keeps_everything():
    for image in (photo(), photo("coffee.png")):
        assert np.array_equal(segment(image, foreground=True).labels, segment(image).labels)
    assert segment(np.full((40, 40, 3), 250, np.uint8), foreground=True).labels.max() == -1


def test_files_windows_frames_and_batches_agree(tmp_path):
    large = slide().repeat(3, 0).repeat(7, 1)  # so that the copy is reduced, and made in parts
    images = np.stack([large, large[::-1, ::-1]])
    expected = [segment(image, size=60, foreground=True).labels >= 0 for image in images]
    tifffile.imwrite(tmp_path / "a.tif", images[0], tile=(128, 128))
    np.save(tmp_path / "b.npy", images)
    common = {"size": 60, "foreground": True, "save": "labels", "label_format": "npy", "jobs": 1}
    for at, (path, options) in enumerate([("a.tif", {}), ("a.tif", {"window": 700}), ("b.npy", {"frames": "each"})]):
        (record,) = segment_files(tmp_path / path, out := tmp_path / str(at), **common, **options)
        assert np.array_equal(np.load(out / record["outputs"]["labels"]) >= 0, expected if at == 2 else expected[0])
    assert np.array_equal([one.labels >= 0 for one in segment_batch(images, size=60, foreground=True)], expected)


def test_a_real_slide_has_few_crumbs(tmp_path):
    path = data_folder("science") / "cmu-1-small-region.svs"
    (record,) = segment_files(path, tmp_path, size=100, foreground=True, start_label=1, save="labels")
    areas = np.bincount(load(tmp_path / record["outputs"]["labels"]).ravel())[1:]
    assert (areas < 1000).mean() < 0.05
    assert 200 < len(areas) < 300
