import itertools

import numpy as np
import pytest
from scipy import ndimage

from slic_cli import segment, segment_batch
from slic_cli.core.slic import slic
from slic_cli.raster import Raster
from slic_cli.segmenting.memory import segment_many, segment_one
from slic_cli.settings import Settings
from tests.support import INSIDE, SAMPLES, areas, assert_connected, assert_promises, ball, disc, leak, photo


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.glob("*.*g")))
@pytest.mark.parametrize("count", [1, 7, 300, 5000])
def test_photographs(name, count):
    result = segment(photo(name), count)
    assert result.labels.dtype == np.int32
    assert result.centers.shape == (count, 2)
    assert_promises(result.labels, count)


@pytest.mark.parametrize("count", [65, 75, 100, 125])
def test_a_tiny_image_with_a_bar(count):
    image = np.zeros((28, 28), np.uint8)
    image[6:22, 12:16] = 255
    assert_promises(segment(image, count).labels, count)


@pytest.mark.parametrize("exact", [False, True])
def test_a_blank_image_gives_even_cells(exact):
    labels = segment(np.zeros((224, 224, 3), np.uint8), 90, exact=exact).labels
    assert_promises(labels, 90)
    assert areas(labels).max() < 1.7 * areas(labels).min()


@pytest.mark.parametrize("exact", [False, True])
def test_noise(exact):
    image = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
    assert_promises(segment(image, 100, exact=exact).labels, 100)


@pytest.mark.parametrize(
    ("shape", "count"), [((1, 1), 36), ((1, 200), 36), ((200, 1), 36), ((8, 8), 500), ((50, 50), 1), ((2, 9000), 5)]
)
@pytest.mark.parametrize("exact", [False, True])
def test_extremes(shape, count, exact):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert_promises(segment(image, count, exact=exact).labels, count)


def random_case(random):
    axes = random.choice([2, 2, 3])
    shape = tuple(
        np.exp(random.uniform(0, np.log(260 if axes == 2 else 45), axes)).astype(int) + random.integers(2) * 12
    )
    smooth = ndimage.gaussian_filter(random.normal(size=(*shape, random.choice([1, 3, 5]))), random.choice([0, 1, 4]))
    image = [smooth, (smooth * 500 + 128).clip(0, 255).astype(np.uint8), (smooth > 0).astype(np.int16)][
        random.integers(3)
    ]
    field = ndimage.gaussian_filter(random.normal(size=shape), random.choice([0, 2, 8]))
    mask = None if random.random() < 0.4 else field >= np.quantile(field, random.choice([0.002, 0.1, 0.5, 0.95]))
    settings = {
        "n_segments": int(np.exp(random.uniform(0, np.log(2000)))),
        "compactness": random.choice([1e-3, 1, 10, 10, 1e4]),
        "distance": random.choice(["euclidean", "additive", "adaptive"]),
        "cleanup": random.choice(["similar", "similar", "largest", "mode", "none"]),
        "color_space": random.choice(["lab", "rgb", "hsv", "gray", "bands"]),
        "exact": bool(random.random() < 0.3),
        "sigma": random.choice([None, None, 0, 1.5]),
        "spacing": tuple(random.choice([1, 1, 1, 2.5, 30], axes)),
        "start_label": random.integers(2),
        "max_iter": random.integers(1, 5),
    }
    settings["follow_detail"] = settings["cleanup"] == "similar" and not settings["exact"] and random.random() < 0.3
    if random.random() < 0.15:
        settings["seeds"] = random.random((min(settings.pop("n_segments"), 200), axes)) * (np.array(shape) - 1)
    return image, mask, settings


@pytest.mark.parametrize("seed", range(300))
def test_random_images_masks_and_settings(seed):
    image, mask, settings = random_case(np.random.default_rng(seed))
    untouched = image.copy()
    result = segment(image, mask=mask, channel_axis=-1, **settings)
    start, valid = settings["start_label"], np.ones(image.shape[:-1], bool) if mask is None else mask
    assert np.array_equal(image, untouched)
    assert np.array_equal(result.labels >= start, valid)
    assert result.labels.max() < start + len(result.centers)
    if settings["cleanup"] in ("similar", "largest") and "seeds" in settings:
        assert_connected(result.labels, len(result.centers), valid, start)
        assert len(result.centers) >= min(len(settings["seeds"]), valid.sum()) or mask is not None
    elif settings["cleanup"] in ("similar", "largest"):
        assert_promises(result.labels, settings["n_segments"], mask, start)
    if mask is not None:
        image[~mask] = 77
        assert np.array_equal(segment(image, mask=mask, channel_axis=-1, **settings).labels, result.labels)


def assert_same_as_alone(stack, settings):
    images = [Raster(one, is_rgb=one.shape[-1] == 3) for one in stack]
    for image, together in zip(images, segment_many(images, settings), strict=True):
        alone = segment_one(image, settings)
        assert np.array_equal(alone.labels, together.labels)
        assert np.array_equal(alone.centers, together.centers)
        assert alone.movement == together.movement


@pytest.mark.parametrize(
    ("distance", "cleanup", "size", "count"),
    [
        (distance, cleanup, *sizes)
        for distance, cleanup in itertools.product(["euclidean", "adaptive"], ["similar", "largest", "mode", "none"])
        for sizes in [(32, 75), (60, 20), (9, 70), (80, 9), (79, 100)]
    ],
)
def test_company_does_not_change_an_image(distance, cleanup, size, count):
    settings = Settings(n_segments=count, distance=distance, cleanup=cleanup, start_label=1)
    pixels = [photo()[top : top + size, 200 : 200 + size].copy() for top in range(0, 240, 20)]
    pixels.insert(3, np.zeros_like(pixels[0]))
    assert_same_as_alone(pixels, settings)


@pytest.mark.parametrize("cleanup", ["similar", "largest"])
def test_nor_does_an_image_whose_clusters_die_out(cleanup):
    settings = Settings(n_segments=300, compactness=1, cleanup=cleanup)
    pixels = [photo()[top : top + 23, 200:226].copy() for top in range(0, 240, 20)]
    pixels += [np.zeros_like(pixels[0]), pixels[0] // 64 * 64]
    assert_same_as_alone(pixels, settings)


@pytest.mark.parametrize("cleanup", ["similar", "none"])
def test_an_unclaimed_voxel_stays_in_its_own_volume(cleanup):
    """Cells just under 1.5 voxels wide get tiles of one voxel, a few of which have no centre nearby."""
    settings = Settings(n_segments=2000, cleanup=cleanup)
    volumes = np.random.default_rng(0).integers(0, 256, (3, 13, 16, 32, 1), np.uint8)
    assert_same_as_alone(volumes, settings)


@pytest.mark.parametrize("seed", range(40))
def test_nor_do_images_of_other_shapes(seed, monkeypatch):
    random = np.random.default_rng(seed)
    side, stacks = random.choice([20, 60, 130, 220]), []
    shapes = (side * random.uniform(0.88, 1, (9, 3))).astype(int)
    pixels = [photo()[top : top + rows, 5 * top : 5 * top + columns] for top, (rows, columns, _) in enumerate(shapes)]
    if seed % 8 == 0:
        pixels = [np.stack([photo()[at : at + b, 99 : 99 + c, :1] for at in range(a)]) for a, b, c in shapes // 8 + 16]
    elif seed % 8 == 1:
        pixels = [np.dstack([one, one[::-1]]) * np.uint16(3 + number) for number, one in enumerate(pixels)]
    masks = [one[..., 0] > np.quantile(one[..., 0], 0.2) if seed % 3 == 0 else None for one in pixels]
    options = [{}, {}, {"follow_detail": True}, {"sigma": 1}, {"cleanup": "largest"}, {"cleanup": "none"}][seed % 7 % 6]
    options |= {"size": random.choice([4, 7, 11, 17, 45])} if seed % 2 else {"n_segments": random.choice([9, 60, 200])}
    alone = [segment(one, mask=mask, channel_axis=-1, **options) for one, mask in zip(pixels, masks, strict=True)]
    monkeypatch.setattr(
        "slic_cli.segmenting.memory.slic", lambda stack, plan: stacks.append(stack) or slic(stack, plan)
    )
    for one, together in zip(alone, segment_batch(pixels, mask=masks, channel_axis=-1, **options), strict=True):
        assert np.array_equal(one.labels, together.labels)
        assert np.array_equal(one.centers, together.centers)
        assert one.movement == together.movement
    assert len(stacks) < len(pixels) or masks[0] is not None


def test_size_sets_the_count():
    assert_promises(segment(photo(), size=30).labels, round(300 * 451 / 900))


def test_more_compactness_gives_shorter_borders():
    loose, usual, tight = (segment(photo(), compactness=m).borders().mean() for m in (2, 10, 200))
    assert loose > usual > tight
    assert tight < 1.05 * segment(np.zeros((300, 451), np.uint8)).borders().mean()


def test_an_enlarged_border_is_exact_and_has_no_steps():
    inside = ball((900, 1100), (300, 380))
    assert leak(segment(np.where(inside, 200, 50).astype(np.uint8), 30).labels, inside) < 20


def test_an_island_gets_a_superpixel():
    mask = np.zeros((64, 64), bool)
    mask[1:3, 1:3] = mask[10:62, 10:62] = True
    assert_promises(segment(np.zeros((64, 64), np.uint8), 9, mask=mask).labels, 9, mask)


def test_one_region_and_none():
    assert_promises(segment(disc(), 1, mask=INSIDE).labels, 1, INSIDE)
    empty = segment(disc(), 36, mask=np.zeros((96, 96)))
    assert (empty.labels == -1).all()
    assert empty.iterations == len(empty.centers) == len(empty.features()["area"]) == len(empty.graph()["x"]) == 0


def test_seeds_spread_evenly_over_a_ring():
    ring = ball((300, 300), (140, 140)) & ~ball((300, 300), (80, 80))
    sizes = areas(segment(np.zeros((300, 300), np.uint8), 80, mask=ring).labels)
    assert sizes.std() < 0.2 * sizes.mean()


def test_a_nan_hole_does_not_spread():
    image = disc().astype(np.float32)
    image[20:30, 40:50] = np.nan
    image[0, 0] = np.inf
    labels = segment(image, 36, sigma=1).labels
    assert_promises(labels, 36, np.isfinite(image))
    assert leak(labels) <= 10


def test_one_masked_pixel_costs_little_memory():
    import tracemalloc

    mask = np.ones((256, 256), bool)
    mask[100, 100] = False
    peaks = []
    for chosen in (None, mask):
        tracemalloc.start()
        labels = segment(photo("astronaut.png", 2), 3000, mask=chosen).labels
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert_promises(labels, 3000, chosen)
    assert peaks[1] < 1.5 * peaks[0]


def test_thick_slices_give_cubes_in_real_units():
    blank = np.zeros((16, 80, 80), np.uint8)
    result = segment(blank, 64, channel_axis=None, spacing=(5, 1, 1))
    assert_promises(result.labels, 64)
    table = result.features()
    for axis, spacing in (("plane", 5), ("row", 1), ("col", 1)):
        assert np.median(table[f"max_{axis}"] - table[f"min_{axis}"] + 1) * spacing == pytest.approx(20, rel=0.25)
    assert np.array_equal(segment(blank, 64, channel_axis=None, spacing=(0.005, 0.001, 0.001)).labels, result.labels)


def test_spacing_in_two_dimensions():
    table = segment(np.zeros((60, 240), np.uint8), 36, spacing=(4, 1)).features()
    assert np.median(table["max_row"] - table["min_row"] + 1) == pytest.approx(10, abs=2)


@pytest.mark.parametrize("noise", [3, 10, 25])
def test_a_noisy_ellipsoid(noise):
    inside = ball((96, 128, 128), (30, 45, 38))
    volume = np.where(inside, 170, 80) + np.random.default_rng(0).normal(0, noise, inside.shape)
    labels = segment(volume.astype(np.float32), 500, channel_axis=None).labels
    assert_promises(labels, 500)
    assert leak(labels, inside) < 0.01 * inside.sum()
