"""Each trick against its plain version."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

from slic_cli.core.distance import euclidean
from slic_cli.core.faces import find_runs
from slic_cli.core.grid import Metric
from slic_cli.core.kernels import blur, candidates, frames, select, sums, topology
from slic_cli.core.kernels.runs import sum_pairs
from slic_cli.core.kernels.tiles import Tiling
from slic_cli.core.pieces import exact_sums, find_pieces, pieces_of_runs
from slic_cli.core.referee import Referee
from slic_cli.core.seeds import lattice_seeds
from slic_cli.core.tuning import Tuning

RANDOM = np.random.default_rng(0)


def test_first_least_is_argmin():
    scores = RANDOM.integers(0, 4, (7, 30, 9)).astype(np.float32)
    index, least = select.first_least(scores)
    assert np.array_equal(index, scores.argmin(axis=0))
    assert np.array_equal(least, scores.min(axis=0))


def test_least_in_each_group():
    group, values = RANDOM.integers(0, 40, 100), RANDOM.integers(0, 5, 100) / 3
    groups, index = select.least_in_each_group(group, values, 45)
    assert groups.tolist() == sorted(set(group))
    assert index.tolist() == [min(np.flatnonzero(group == one), key=values.__getitem__) for one in groups]


def test_lowest_in_each_image():
    image, values, quota = np.sort(RANDOM.choice([0, 1, 3, 4], 60)), RANDOM.integers(0, 9, 60) / 7, [3, 0, 2, 99, -1]
    expected = [sorted(np.flatnonzero(image == one), key=values.__getitem__)[: max(quota[one], 0)] for one in range(5)]
    assert select.lowest_in_each_image(image, values, np.array(quota)).tolist() == list(itertools.chain(*expected))


@pytest.mark.parametrize("size", [1, 2, 7, 8])
@pytest.mark.parametrize("step", [1, 2])
def test_blurs_match_scipy(size, step):
    values = RANDOM.integers(0, 256, (3, size, 5), np.uint8)
    expected = ndimage.convolve1d(values.astype(int), [1, 2, 1], axis=1, mode="nearest")
    assert np.array_equal(blur.binomial(values, 1, step, np.int16), expected[:, ::step])
    for order in itertools.permutations(range(3)):
        turned = blur.binomial(values.transpose(order), order.index(1), step, np.int16)
        assert np.array_equal(turned, expected[:, ::step].transpose(order))
    expected = ndimage.gaussian_filter1d(values.astype(float), 1.3, axis=1)
    assert np.allclose(blur.gaussian(values, 1, step, 1.3), expected[:, ::step], atol=1e-3)


@pytest.mark.parametrize("axes", [2, 3])
def test_a_pixel_can_leave_if_its_neighbours_stay_connected(axes):
    offsets = topology.neighbour_offsets(axes)
    same = RANDOM.random((len(offsets), 600)) < RANDOM.random(600)
    for pattern, answer in zip(same.T, topology.can_leave(same, axes), strict=True):
        block = np.zeros((3,) * axes, bool)
        block[*(offsets + 1).T] = pattern
        beside = ndimage.label(block)[0][*(offsets[: 2 * axes] + 1).T]
        assert answer == (len(set(beside) - {0}) == 1)


def test_tiles_are_cut_and_joined():
    planes, tiling = RANDOM.integers(1, 99, (2, 7, 10), np.int16), Tiling(2, (7, 10), (3, 4))
    tiles = tiling.cut(planes)
    assert tiles[9 + 4].tolist() == planes[1, 3:6, 4:8].ravel().tolist()
    assert np.array_equal(tiling.inside, tiles > 0)
    assert np.array_equal(tiling.join(tiles), planes)


def test_candidates_are_the_centres_whose_windows_overlap_or_the_nearest():
    tiling, image = Tiling(1, (30, 40), (5, 5)), np.zeros(60, np.intp)
    positions = (RANDOM.random((2, 60)) * [[29], [39]]).astype(np.float32)
    by_window = candidates.window_candidates(tiling, positions, image, np.array([6.0, 6.0]))
    by_distance = candidates.nearest_candidates(tiling, positions, image, np.array([6.0, 6.0]), 4)
    for corner, windows, nearest in zip(tiling.corners.T, by_window, by_distance, strict=True):
        gaps = np.abs(positions.T - (corner + 2))
        assert windows[windows >= 0].tolist() == np.flatnonzero((gaps <= 8).all(axis=1)).tolist()
        around = np.sort(np.hypot(*gaps.T)[(gaps <= 8).all(axis=1)])[:4]
        assert np.hypot(*gaps.T)[nearest[nearest >= 0]] == pytest.approx(around, abs=0.3)


def test_products_rank_centres_as_distances_do():
    metric = Metric(np.array([1, 2, 0.5], np.float32), 1)
    near, points = RANDOM.random((3, 4, 6), np.float32), np.ones((4, 4, 20), np.float32)
    points[:3] = RANDOM.random((3, 4, 20))
    plain = np.einsum("f,ftsp->stp", metric.weights, (points[:3, :, None] - near[..., None]) ** 2)
    scores = euclidean(near, metric, None)(slice(4), points, 6)
    assert np.allclose(scores - scores[0], plain - plain[0], atol=1e-5)


def test_a_preference_is_a_difference_of_squared_distances():
    metric, colors = Metric(np.array([1, 2, 0.5], np.float32), 1), RANDOM.random((2, 12, 9), np.float32)
    means, (first, second) = RANDOM.random((3, 9)) * 9, RANDOM.permutation(9)[[[0, 1, 2, 3] * 10, [4, 5, 6, 7] * 10]]
    at = RANDOM.integers(0, 2 * 6 * 9, 40)
    image, row, column = np.unravel_index(at, (2, 6, 9))
    features = np.array([colors[image, 2 * row, column], 2 * row, column])
    plain = metric.weights @ ((features - means[:, first]) ** 2 - (features - means[:, second]) ** 2) / 3**2
    tuning = Tuning(faint_contrast=1e-12, border_color_weight=1, position_limit=np.inf)
    referee = Referee(colors.shape, lambda at: colors.ravel()[at][None], None, means, metric, 3, tuning)
    assert np.allclose(referee.preferences(at, (2, 6, 9), (2, 1), (first, second)), plain, atol=1e-4)


@pytest.mark.parametrize("dtype", [np.int16, np.int32])
def test_framed_maps(dtype):
    labels = RANDOM.integers(-1, 3, (2, 5, 6), dtype)
    larger = frames.framed(labels)
    assert np.array_equal(larger, np.pad(labels, ((0, 0), (0, 1), (0, 1)), constant_values=-1))
    for axis in (1, 2):
        assert np.array_equal(frames.doubled(larger, axis), larger.repeat(2, axis))
    flat = larger.ravel().tolist()
    assert frames.meetings(larger.ravel(), 7).tolist() == [
        -1 != a != b != -1 for a, b in zip(flat, flat[7:], strict=False)
    ]


@pytest.mark.parametrize("shape", [(90, 130), (20, 31, 45)])
def test_a_windows_seeds_are_those_of_the_whole_lattice(shape):
    seeds, window = lattice_seeds(shape, 211, (1,) * len(shape)), tuple(slice(size // 3, size - 4) for size in shape)
    inside = np.all(
        [(part.start <= at + 0.5) & (at + 0.5 < part.stop) for at, part in zip(seeds, window, strict=True)], 0
    )
    assert seeds.shape == (len(shape), 211)
    assert np.array_equal(lattice_seeds(shape, 211, (1,) * len(shape), window), seeds[:, inside])


@pytest.mark.parametrize("shape", [(1, 1, 9), (1, 30, 1), (1, 25, 31), (3, 9, 14), (1, 6, 7, 8), (2, 4, 5, 6)])
@pytest.mark.parametrize("kinds", [1, 3])
def test_pieces_from_runs_are_those_from_pixels(shape, kinds):
    labels = RANDOM.choice(np.arange(-1, kinds), shape, p=[0.35] + [0.65 / kinds] * kinds).astype(np.int16)
    colors = RANDOM.integers(0, 9, (2, *shape)).astype(np.float32)
    (ours, runs), (plain, _) = pieces_of_runs(find_runs(labels), shape, exact_sums(colors)), find_pieces(labels, colors)
    expected = [measure.label(one, background=-1, connectivity=1) for one in labels]
    firsts = np.cumsum([0] + [one.max() for one in expected])
    expected = [np.where(one, one + first, 0) for one, first in zip(expected, firsts, strict=False)]
    assert np.array_equal(runs.labels.repeat(runs.lengths).reshape(shape), expected)
    for name in ("area", "sums", "image", "edges", "sides"):
        assert np.array_equal(getattr(ours, name), getattr(plain, name))


@pytest.mark.parametrize("count", [1, 4, 5])
def test_paired_sums_are_plain_sums(count):
    rows, group = RANDOM.random((count, 50)), RANDOM.integers(0, 6, 50)
    expected = [np.bincount(group, row, 7) for row in rows]
    assert np.allclose(sums.sum_paired(group, sums.paired(rows, (50,)), 7)[:count], expected)


@pytest.mark.parametrize("bands", [1, 3, 9])
def test_gathered_planes(bands):
    pixels, at = RANDOM.random((30, bands)), RANDOM.integers(0, 30, 50)
    assert np.array_equal(select.gather_planes(pixels, at), pixels[at].T)


@pytest.mark.parametrize("repeats", [1, 200])
def test_runs_expand_to_their_map(repeats):
    labels = RANDOM.integers(-1, 3, (5, 9), np.int32).repeat(repeats, axis=1)
    runs = find_runs(labels)
    assert np.array_equal(runs.paint(np.array([0, 1, 2, -1]), labels.shape), labels)


def test_pairs_are_summed():
    (one, other), weights, expected = RANDOM.integers(0, 7, (2, 90)), RANDOM.integers(1, 99, 90), Counter()
    for *pair, weight in zip(one, other, weights, strict=True):
        if 0 < min(pair) < max(pair):
            expected[min(pair), max(pair)] += weight
    assert list(zip(*sum_pairs(one, other, weights, 7), strict=True)) == [(*k, n) for k, n in sorted(expected.items())]
