"""Even cells by default, and the settings that steer their sizes."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage import measure

from slic_cli import ImageError, segment
from slic_cli.raster import Raster
from slic_cli.regions.metrics import pieces_of, score
from slic_cli.segmenting.memory import segment_one
from slic_cli.settings import Settings
from tests.support import areas, assert_promises, data_folder, disc, leak, photo

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("count", [100, 300, 3000])
def test_a_busy_half_takes_no_cells_from_a_plain_one(count):
    image = np.full((600, 600, 3), 255, np.uint8)
    image[:, :300] = RANDOM.integers(0, 256, (600, 300, 3))
    labels = segment(image, count).labels
    plain = areas(labels)[np.unique(labels[:, 400:])]
    assert areas(labels).max() <= 4 * labels.size / count
    assert plain.max() < 1.6 * plain.min()
    assert areas(segment(image, count, follow_detail=True).labels).std() > areas(labels).std()


def test_tissue_and_glass_get_cells_of_the_size_asked_for():
    table = segment(tifffile.imread(data_folder("science") / "cmu-1-small-region.svs"), size=100).features()
    for part in (table["mean_2"] < 200, table["mean_2"] >= 200):
        assert np.median(table["area"][part]) == pytest.approx(10_000, rel=0.25)
        assert table["area"][part].mean() == pytest.approx(10_000, rel=0.12)


def test_following_detail_finds_small_objects():
    image, corners = (
        np.full((4000, 4000), 40, np.uint8),
        RANDOM.integers(0, 500, (30, 2)) + 650 * np.indices((5, 6)).reshape(2, -1).T,
    )
    for top, left in corners:
        image[top : top + 40, left : left + 40] = 220
    result = segment(image, follow_detail=True)
    bright = result.features()["mean_1"] > 130
    assert sum(bright[result.labels[top + 20, left + 20]] for top, left in corners) >= 28


@pytest.mark.parametrize("kind", ["photograph", "tiny", "large", "bands", "volume"])
def test_every_m_has_a_clear_effect(kind):
    image, options = {
        "photograph": (photo(), {}),
        "tiny": (photo(step=2)[60:92, 60:92], {"n_segments": 20}),
        "large": (photo("retina.jpg")[300:1100, 100:900], {"n_segments": 100}),
        "bands": (np.dstack([photo(), photo()[::-1]]) * np.uint16(9), {"channel_axis": -1}),
        "volume": (
            np.stack([photo()[at : at + 80, 150:250, 0] for at in range(50)]),
            {"channel_axis": None, "n_segments": 100},
        ),
    }[kind]
    maps = [segment(image, compactness=m, **options).labels for m in (1, 10, 100)]
    low, usual, high = (score(pieces_of(labels, 0), labels[..., None], [])["compactness"] for labels in maps)
    assert high > 1.1 * usual > 1.1**2 * low


@pytest.mark.parametrize("seed", range(60))
def test_no_superpixel_is_below_the_least_area(seed):
    random = np.random.default_rng(seed)
    shape = (24, 30, 36) if seed % 5 == 0 else tuple(random.integers(40, 200, 2))
    image, field = (
        ndimage.gaussian_filter(random.normal(size=shape), random.choice(sigmas)) for sigmas in ([0, 1, 3], [1, 4])
    )
    mask = field > np.quantile(field, 0.4) if seed % 2 else np.ones(shape, bool)
    count = int(random.integers(2, 150))
    least = max(1, int(random.choice([0.1, 0.45]) * mask.sum() / count))
    options = [{}, {"exact": True, "max_iter": 2}, {"follow_detail": True}, {"cleanup": "largest"}][seed // 2 % 4]
    labels = segment(
        image, count, random.choice([1, 10]), mask=mask, min_area=least, channel_axis=None, **options
    ).labels
    pieces = measure.label(mask, connectivity=1)
    assert_promises(labels, count, mask & (np.bincount(pieces.ravel()) >= least)[pieces])
    assert areas(labels).min() >= least


def test_a_least_area_of_half_the_mean_is_the_limit():
    assert areas(segment(photo(), 300, min_area=225).labels).min() >= 225
    with pytest.raises(ImageError, match="more than half"):
        segment(photo(), 300, min_area=226)


SPECKS = np.zeros((96, 96), bool)
SPECKS[31:], SPECKS[:28:4, ::4] = True, True


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize(("options", "main"), [({"n_segments": 36}, 27), ({"size": 16}, round(65 * 96 / 256))])
def test_specks_never_leave_the_main_area_undivided(options, main, exact):
    labels = segment(disc(), mask=SPECKS, exact=exact, **options).labels
    assert (len(np.unique(labels[31:])), labels.max() + 1) == (main, main + 7 * 24)
    assert leak(labels) <= 10


def test_a_few_islands_count_towards_k():
    mask = SPECKS & (np.indices(SPECKS.shape)[0] > 30)
    mask[5, [5, 15, 25]] = True
    assert segment(disc(), 36, mask=mask).labels.max() == 35


@pytest.mark.parametrize(
    "options", [{}, {"exact": True}, {"follow_detail": True}, {"min_area": 100}, {"mask": photo()[..., 0] > 90}]
)
def test_seeds_keep_their_ids(options):
    first = segment(photo(), **options)
    order = RANDOM.permutation(len(first.centers))
    again = segment(photo(), seeds=first.centers[order], **options)
    assert len(again.centers) >= len(order)
    assert (np.append(order, np.full(999, -1))[again.labels] == first.labels).mean() > 0.65


def test_ids_follow_a_moving_scene():
    frames = [photo()[:, shift : shift + 400] for shift in range(0, 15, 3)]
    result = segment(frames[0], 100)
    for frame in frames[1:]:
        before, result = result, segment(frame, seeds=result.centers)
        assert (result.labels[:, :-3] == before.labels[:, 3:]).mean() > 0.75


def test_real_units_give_the_same_cells_at_any_resolution():
    for metres in (10, 30):
        raster, settings = (
            Raster(photo()[:: metres // 10, :: metres // 10].copy(), metres=(metres, metres)),
            Settings(size="300m", min_area="2ha"),
        )
        labels = segment_one(raster, settings).labels
        assert labels.max() + 1 == pytest.approx(150, abs=1)
        assert areas(labels).min() * metres**2 >= 20_000
    with pytest.raises(ImageError, match="no pixel size"):
        segment(disc(), size="50 µm")
