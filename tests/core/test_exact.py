import numpy as np
import pytest
from scipy import ndimage
from skimage import color, measure

from slic_cli import segment
from slic_cli.core.mode import mode_filter
from slic_cli.core.seeds import move_to_low_gradient
from tests.core.oracle import literal_mode, literal_slic
from tests.support import photo

SPACES = {"lab": color.rgb2lab, "rgb": lambda image: image / 255 * 100 / np.sqrt(3)}
RAW = {"exact": True, "cleanup": "none", "threshold": 0}


def grid_seeds(shape, step):
    return np.stack(np.meshgrid(*(np.arange(step // 2, size, step) for size in shape), indexing="ij"), -1).reshape(
        -1, len(shape)
    )


@pytest.mark.parametrize("name", ["chelsea.png", "astronaut.png"])
@pytest.mark.parametrize("space", SPACES)
@pytest.mark.parametrize("distance", ["euclidean", "additive", "adaptive"])
def test_agrees_with_the_literal_loop(name, space, distance):
    image = photo(name, 2)
    seeds = grid_seeds(image.shape[:2], 19)
    labels, movements = literal_slic(SPACES[space](image), seeds, distance=distance)
    result = segment(image, seeds=seeds, color_space=space, distance=distance, **RAW)
    assert (result.labels == labels).mean() >= 0.99
    assert result.movement[:3] == pytest.approx(movements[:3], rel=0.01)


def test_a_pixel_in_no_window_goes_to_the_nearest_centre():
    image = photo(step=4)
    seeds = np.random.default_rng(0).uniform(0, 30, (40, 2))
    labels, _ = literal_slic(color.rgb2lab(image), seeds, iterations=4)
    assert (segment(image, seeds=seeds, max_iter=4, **RAW).labels == labels).mean() >= 0.99


def test_a_volume_agrees_with_the_literal_loop():
    volume = np.stack([photo("camera.png", 12)[shift : shift + 28, :40] for shift in range(15)])
    seeds = grid_seeds(volume.shape, 7)
    labels, _ = literal_slic(volume[..., None] / 2.55, seeds)
    result = segment(volume, seeds=seeds, channel_axis=None, color_space="bands", **RAW)
    assert (result.labels == labels).mean() >= 0.99


def test_a_centre_with_no_pixels_stays():
    result = segment(np.zeros((10, 10), np.uint8), seeds=[(2, 3), (2, 3)], max_iter=1, **RAW)
    assert (result.labels == 0).all()
    assert result.centers.tolist() == [[4.5, 4.5], [2, 3]]


@pytest.mark.parametrize("exact", [False, True])
def test_the_threshold_stops_at_the_first_smaller_movement(exact):
    movement = segment(photo(), threshold=0, max_iter=12, exact=exact).movement
    assert len(movement) == 12
    assert min(movement) > 0
    stopped = segment(photo(), threshold=(movement[2] + movement[3]) / 2, exact=exact)
    assert stopped.movement == movement[:4]
    assert stopped.iterations == 4


def test_auto_stops_early_and_a_looser_threshold_never_takes_longer():
    movement = segment(photo()).movement
    assert len(movement) < 5
    assert movement == segment(photo(), threshold=0).movement[: len(movement)]
    counts = [segment(photo(), threshold=threshold, max_iter=30).iterations for threshold in (0, 1, 2, 20, 60, 1000)]
    assert counts == sorted(counts, reverse=True)


def test_the_movement_is_what_the_centres_moved():
    """On a flat image the centres change in position alone."""
    blank, seeds = np.zeros((200, 300), np.uint8), np.random.default_rng(0).uniform(0, 199, (40, 2))
    results = [segment(blank, seeds=seeds, cleanup="none", threshold=0, max_iter=count) for count in (1, 2, 3)]
    moved = np.linalg.norm(np.diff([seeds, *(result.centers for result in results)], axis=0), axis=(1, 2))
    assert results[-1].movement == pytest.approx(moved, rel=1e-3)


def test_seeds_step_off_an_edge_and_stay_put_on_flat_ground():
    colors = np.zeros((1, 9, 9), np.float32)
    colors[..., 5:] = 50
    moved = move_to_low_gradient(np.array([[4, 4], [4, 5], [1, 1]]).T, colors, None).T
    assert moved[:, 1].tolist() == [3, 6, 1]
    assert moved[2, 0] == 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (23, 31), (6, 7, 8)])
def test_the_mode_filter_matches_a_loop(shape):
    labels = np.random.default_rng(1).integers(-1, 4, shape).astype(np.int32)
    labels[: shape[0] // 2] = 2
    assert np.array_equal(mode_filter(labels), literal_mode(labels))


def test_mode_filters_the_last_assignment_and_closes_gaps():
    image = photo(step=6)
    raw = segment(image, 900, exact=True, cleanup="none").labels
    result = segment(image, 900, exact=True, cleanup="mode")
    kept, expected = np.unique(literal_mode(raw), return_inverse=True)
    assert len(kept) == len(result.centers) < 900
    assert np.array_equal(result.labels, expected.reshape(raw.shape))


@pytest.mark.parametrize("cleanup", ["similar", "largest"])
def test_each_cluster_keeps_its_largest_piece(cleanup):
    raw = segment(photo(step=2), 60, exact=True, cleanup="none").labels
    clean = segment(photo(step=2), 60, exact=True, cleanup=cleanup).labels
    pieces = measure.label(raw + 1, connectivity=1)
    owners = [np.unique(clean[pieces == np.bincount(pieces[raw == index]).argmax()]) for index in range(60)]
    assert sorted(np.concatenate(owners)) == list(range(60))


def test_sigma_is_a_gaussian():
    image = photo("camera.png", 3)
    options = {"seeds": grid_seeds(image.shape, 19), "color_space": "bands", "value_range": (0, 255), "max_iter": 2}
    expected = segment(ndimage.gaussian_filter(image.astype(float), 1.5), **options, **RAW).labels
    assert (segment(image, sigma=1.5, **options, **RAW).labels == expected).mean() > 0.999
