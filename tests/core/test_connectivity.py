import numpy as np
import pytest

from slic_cli.core.connectivity import Merging, connect
from slic_cli.core.distance import Metric
from tests.support import assert_promises


def clean(labels, colors, count, *, by_size=False, trade=False):
    rule = Merging(count, Metric(np.array([1, 1e-3, 1e-3], np.float32), 1), by_size, trade)
    flat = np.array(colors, np.float32).reshape(1, -1)
    return connect(np.array(labels, np.uint16)[None], lambda at: flat[:, at], rule)[0][0]


@pytest.mark.parametrize(("by_size", "joins"), [(False, 7), (True, 0)])
def test_a_fragment_joins_the_similar_or_the_large_neighbour(by_size, joins):
    labels = [[1, 1, 1, 1, 1, 3, 2, 2, 3, 3]]
    colors = [[0, 0, 0, 0, 0, 48, 50, 50, 90, 90]]
    result = clean(labels, colors, 3, by_size=by_size)[0]
    assert result[5] == result[joins]
    assert_promises(result[None], 3)


def test_alike_neighbours_make_room_for_a_distinct_fragment():
    labels = np.repeat([1, 2, 3, 1], [9, 8, 8, 4])[None]
    colors = np.repeat([0, 50, 51, 100], [9, 8, 8, 4])[None]
    assert clean(labels, colors, 3, trade=True)[0].tolist() == [0] * 9 + [1] * 16 + [2] * 4


def test_too_few_pieces_are_split():
    result = clean(np.ones((8, 8)), np.zeros((8, 8)), 4)
    assert np.bincount(result.ravel()).tolist() == [16] * 4
    assert_promises(result, 4)
