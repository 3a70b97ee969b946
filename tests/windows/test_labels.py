"""The labels of an image in windows keep every promise, and show no seam."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage
from skimage import measure

from slic_cli import segment
from slic_cli.box import Box
from slic_cli.options import Reading
from slic_cli.read.scene import Scene
from slic_cli.regions.metrics import explained_variation, pieces_of
from slic_cli.scratch import Scratch
from slic_cli.segmenting.windows.steps import segment_windows
from slic_cli.settings import Settings
from tests.support import areas, assert_connected, assert_promises, ball, open_scene, photo, stairs


class Found:
    def __init__(self, labels, facts):
        self.labels, self.facts, self.count = labels, facts, facts["superpixels"]

    def read(self, box=None):
        return self.labels[Box(box or Box.whole(self.labels.shape))]


@pytest.fixture
def in_windows(tmp_path_factory):
    def run(image, window, mask=None, frames=None, **options):
        folder, settings = tmp_path_factory.mktemp("windows"), Settings(**options)
        np.save(folder / "image.npy", image)
        reading = Reading(frames=frames, window=window)
        if mask is not None:
            np.save(folder / "mask.npy", mask.astype(np.uint8))
            reading = replace(reading, mask=folder / "mask.npy")
        with open_scene(str(folder / "image.npy"), reading, settings) as scene:
            return Found(*segment_windows(scene, Scratch(folder / "scratch")))

    return run


def smooth_noise(shape, sigma, seed=0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return (128 + 40 * field / field.std()).clip(0, 255).astype(np.uint8)


def worst_line(labels):
    return max((labels[1:] != labels[:-1]).mean(axis=1).max(), (labels[:, 1:] != labels[:, :-1]).mean(axis=0).max())


@pytest.mark.parametrize("count", [1, 10, 300, 3000, 40_000])
@pytest.mark.parametrize("options", [{}, {"follow_detail": True}])
def test_a_photograph_loses_nothing(in_windows, count, options):
    image = np.tile(photo("coffee.png"), (2, 2, 1))
    labels = in_windows(image, 256, n_segments=count, **options).read()
    assert_promises(labels, count)
    ours, whole = (
        explained_variation(pieces_of(one, 0), image) for one in (labels, segment(image, count, **options).labels)
    )
    assert ours > whole - (0.004 if count > 10 else 0.1)


@pytest.mark.parametrize("size", [8, 16, 40])
def test_no_seam_shows(in_windows, size):
    assert worst_line(in_windows(smooth_noise((1100, 1300), size / 3), 256, size=size).read()) < 0.3
    flat = np.zeros((43 * size + 3, 57 * size + 1), np.uint8)
    ours, whole = (in_windows(flat, window, size=size).read() for window in (26 * size, 33 * size))
    assert ((np.diff(ours) != 0) != (np.diff(whole) != 0)).mean() < 0.002
    assert ((np.diff(ours.T) != 0) != (np.diff(whole.T) != 0)).mean() < 0.002


@pytest.mark.parametrize("seed", range(80))
def test_random_images_masks_and_settings(in_windows, seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(20, 60, 3) if seed % 5 == 0 else random.integers(60, 400, 2))
    image, mask = smooth_noise(shape, random.choice([0.5, 3]), seed), np.ones(shape, bool)
    if seed % 3:
        field = ndimage.gaussian_filter(random.normal(size=shape), random.choice([1, 4, 15]))
        mask = field > np.quantile(field, random.choice([0.02, 0.4, 0.9]))
    count = int(np.exp(random.uniform(0, np.log(mask.sum() / 20))))
    options = [{}, {}, {"exact": True, "max_iter": 2}, {"follow_detail": True}, {"cleanup": "largest"}, {"sigma": 1}][
        random.integers(6)
    ]
    least = (
        max(1, int(0.4 * np.bincount(measure.label(mask, connectivity=1)[mask]).max() / count))
        if random.random() < 0.3
        else None
    )
    window, frames = (
        int(random.choice([16, 32] if len(shape) == 3 else [50, 64, 128])),
        "volume" if len(shape) == 3 else None,
    )
    found = in_windows(image, window, mask if seed % 3 else None, frames, n_segments=count, min_area=least, **options)
    labels, pieces = found.read(), measure.label(mask, connectivity=1)
    assert_promises(labels, count, mask & (np.bincount(pieces.ravel()) >= (least or 1))[pieces])
    assert found.count == labels.max() + 1
    assert areas(labels).min() >= (least or 1)
    box = tuple(slice(*np.sort(random.choice(size + 1, 2, replace=False)).tolist()) for size in shape)
    assert np.array_equal(found.read(box), labels[box])


@pytest.mark.parametrize("cleanup", ["mode", "none"])
@pytest.mark.parametrize(("count", "mask"), [(1000, None), (30, None), (300, photo()[..., 0] > 130)])
def test_the_clean_ups_that_do_not_merge_give_at_most_k_ids_without_gaps(in_windows, cleanup, count, mask):
    found = in_windows(photo(), 128, mask, n_segments=count, cleanup=cleanup)
    assert np.array_equal(np.flatnonzero(areas(found.read())), np.arange(found.count))
    assert 0.7 * count <= found.count <= count


def test_nor_do_windows_that_are_narrower_than_a_superpixel_give_more(in_windows):
    strip = np.random.default_rng(0).integers(0, 256, (2, 553), np.uint8).repeat(10, 0).repeat(10, 1)[:17]
    assert in_windows(strip, 128, n_segments=12, compactness=0.1, cleanup="none").count <= 12


def test_one_value_range_serves_all_windows(in_windows):
    image = (smooth_noise((400, 400), 4) * np.linspace(0.1, 30, 400)).astype(np.float32)
    image[:150, :150] = np.nan
    found, whole = in_windows(image, 128, size=12), segment(image, size=12)
    assert found.facts["value_range"] == [[*whole.tone.low, *whole.tone.high]]
    assert_promises(found.read(), whole.count, ~np.isnan(image))


def test_a_band_is_only_empty_if_it_is_so_everywhere(in_windows):
    image = np.dstack([smooth_noise((300, 300), 4, seed) for seed in range(3)]).astype(np.float32)
    image[..., 2], image[:200, :200, 1] = np.nan, np.nan
    found = in_windows(image, 64, n_segments=500)
    assert found.facts["empty_bands"] == [3]
    assert_promises(found.read(), 500, ~np.isnan(image[..., 1]))


@pytest.mark.parametrize("count", [3, 300])
def test_windows_that_the_mask_leaves_empty_are_not_decoded(tmp_path, monkeypatch, count):
    tifffile.imwrite(tmp_path / "a.tif", np.tile(photo(), (3, 2, 1)), tile=(64, 64), compression="zlib")
    mask = np.pad(ball((200, 200), (90, 90)), ((0, 700), (0, 702)))
    np.save(tmp_path / "mask.npy", mask)
    boxes, read = [], Scene.read
    monkeypatch.setattr(Scene, "read", lambda scene, box, **more: boxes.append(box) or read(scene, box, **more))
    settings = Settings(n_segments=count)
    with open_scene(str(tmp_path / "a.tif"), Reading(mask=tmp_path / "mask.npy", window=128), settings) as scene:
        assert_promises(Found(*segment_windows(scene, Scratch(tmp_path / "scratch"))).read(), count, mask)
    assert 0 < max(part.stop for box in boxes for part in box) < 450


def test_no_valid_pixel(in_windows):
    found = in_windows(photo(), 128, np.zeros((300, 451), bool))
    assert (found.count, found.read().max()) == (0, -1)


ROWS, COLUMNS = np.indices((700, 700))
THIN_MASKS = {
    "roads": (ROWS % 50 == 25) | (COLUMNS % 50 == 25),
    "diagonals": ((ROWS + COLUMNS) % 31 < 2)[:175, :238],
    "comb": (ROWS % 9 == 0) | (COLUMNS == 3),
    "maze": np.random.default_rng(0).random((300, 400)) < 0.62,
}


@pytest.mark.parametrize("name", THIN_MASKS)
@pytest.mark.parametrize(("count", "window", "share"), [(99, 128, 0), (50, 100, 0.39), (7, 64, 0), (400, 300, 0.2)])
def test_a_thin_mask_works_as_in_memory(in_windows, name, count, window, share):
    mask = THIN_MASKS[name]
    image, least = np.zeros(mask.shape, np.uint8), int(share * mask.sum() / count) or None
    whole = segment(image, count, mask=mask, min_area=least).labels
    labels = in_windows(image, window, mask, n_segments=count, min_area=least).read()
    assert_connected(labels, whole.max() + 1, whole >= 0)
    assert areas(labels).min() >= (least or 1)
    assert areas(labels).max() < 4 * areas(whole).max()


@pytest.mark.parametrize("name", THIN_MASKS)
def test_superpixels_are_cut_across_windows_where_no_window_can_do_it(in_windows, monkeypatch, name):
    monkeypatch.setattr("slic_cli.segmenting.windows.count.settle", lambda parts, change, *_: (parts, change))
    monkeypatch.setattr("slic_cli.segmenting.windows.count._SLIVER", 8)
    monkeypatch.setattr("slic_cli.segmenting.windows.steps._COPY_BYTES", 0)
    mask = THIN_MASKS[name]
    assert_promises(in_windows(np.zeros(mask.shape, np.uint8), 100, mask, n_segments=60).read(), 60, mask)


def test_wide_superpixels_have_no_stairs(in_windows):
    image = np.asarray(Image.fromarray(photo()).resize((1804, 1200)))
    assert stairs(in_windows(image, 400, n_segments=100).read()) < 30
