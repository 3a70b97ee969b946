import numpy as np
import pytest
from scipy import ndimage

from slic_cli.core.cleanup import Cleanup, clean_up
from slic_cli.core.grid import Metric
from slic_cli.core.merge import MergeRule
from slic_cli.core.pieces import exact_sums
from slic_cli.core.tuning import PUBLISHED
from tests.support import areas, assert_promises


def clean(labels, colors, count, *, by_size=False, min_area=0, **how):
    rule = MergeRule(Metric(np.array([1, 1e-3, 1e-3], np.float32), 1), PUBLISHED, by_size, min_area)
    cleanup = Cleanup(exact_sums(np.array(colors, np.float32)[None, None]), rule, **how)
    return clean_up(np.array(labels, np.int16)[None], np.array([count]), cleanup)[0][0]


@pytest.mark.parametrize(("by_size", "joins"), [(False, 7), (True, 0)])
def test_a_fragment_joins_the_similar_or_the_large_neighbour(by_size, joins):
    labels = [[0, 0, 0, 0, 0, 2, 1, 1, 2, 2]]
    colors = [[0, 0, 0, 0, 0, 48, 50, 50, 90, 90]]
    result = clean(labels, colors, 3, by_size=by_size)[0]
    assert result[5] == result[joins]
    assert_promises(result[None], 3)


def test_alike_neighbours_make_room_for_a_distinct_fragment():
    labels = np.repeat([0, 1, 2, 0], [9, 8, 8, 4])[None]
    colors = np.repeat([0, 50, 51, 100], [9, 8, 8, 4])[None]
    assert clean(labels, colors, 3, use_ward=True)[0].tolist() == [0] * 9 + [1] * 16 + [2] * 4


def test_too_few_pieces_are_split():
    result = clean(np.zeros((8, 8)), np.zeros((8, 8)), 4)
    assert np.bincount(result.ravel()).tolist() == [16] * 4
    assert_promises(result, 4)


def test_a_split_leaves_two_connected_parts_of_any_shape():
    for seed in range(20):
        field = ndimage.label(np.random.default_rng(seed).random((30, 30)) < 0.65)[0]
        blob = field == np.bincount(field.ravel())[1:].argmax() + 1
        result = clean(blob - 1, np.zeros(blob.shape), 5, min_area=blob.sum() // 12)
        assert_promises(result, 5, blob)
        assert areas(result).min() >= blob.sum() // 12


def test_ids_can_follow_the_labels():
    labels = [[2, 2, 2, 0, 1, 1, 1, 0, 0, -1, 3]]
    colors = [[0, 0, 0, 1, 50, 50, 50, 90, 90, 0, 0]]
    assert clean(labels, colors, 4, kept_ids=3, spare=3).tolist() == [[2, 2, 2, 2, 1, 1, 1, 0, 0, -1, 3]]
