"""Seeds that are carried from frame to frame."""

import itertools

import numpy as np
import pytest

from slic_cli import segment
from tests.support import areas, assert_connected, assert_promises, photo

NAMES = ["chelsea.png", "coffee.png", "astronaut.png"]


@pytest.mark.parametrize("name", NAMES)
def test_they_rest_in_a_still_scene(name):
    image = photo(name)
    results = [segment(image)]
    while len(results) < 50:
        results.append(segment(image, seeds=results[-1].centers))
    assert (results[4].labels == results[49].labels).mean() > 0.85


@pytest.mark.parametrize("name", NAMES)
def test_they_stay_even_through_a_pan_and_most_follow_it(name):
    image = photo(name)
    scene, result, kept = np.hstack([image, image[:, ::-1]]), segment(image), []
    for shift in range(3, 450, 3):
        before, result = result, segment(scene[:, shift : shift + image.shape[1]], seeds=result.centers)
        kept.append((result.labels[:, :-3] == before.labels[:, 3:]).mean())
    assert_promises(result.labels, 300)
    assert areas(result.labels).std() < 0.6 * areas(result.labels).mean()
    assert np.mean(kept) > 0.7


def test_they_follow_an_object_across_a_still_scene():
    result, ids = None, []
    for left in range(20, 200, 4):
        frame = np.full((200, 260), 40, np.uint8)
        frame[80:112, left : left + 32] = 220
        result = segment(frame, 60) if result is None else segment(frame, seeds=result.centers)
        ids.append(set(result.labels[82:110, left + 2 : left + 30].ravel()))
    assert np.mean([bool(one & other) for one, other in itertools.pairwise(ids)]) > 0.9


def test_seeds_that_crowd_on_purpose_stay_there():
    dense, sparse = np.indices((8, 8)).reshape(2, -1).T * 8 + 4, np.indices((4, 4)).reshape(2, -1).T * 60 + 100
    result = segment(np.zeros((300, 300), np.uint8), seeds=np.concatenate([dense, sparse]))
    assert (result.centers[:64].min(axis=1) < 110).all()
    assert np.median(areas(result.labels)[:64]) < 0.3 * areas(result.labels).mean()


@pytest.mark.parametrize("count", [3, 40])
def test_a_mask_of_thin_lines(count):
    image, mask = np.zeros((300, 300), np.uint8), np.indices((300, 300)).sum(axis=0) % 60 < 2
    first = segment(image, count, mask=mask)
    assert_connected(segment(image, mask=mask, seeds=first.centers).labels, first.count, mask)


@pytest.mark.parametrize("outside", [10, 290])
def test_a_seed_outside_the_box_of_a_mask(outside):
    mask = np.pad(np.ones((100, 100), bool), 100)
    mask[150, 150] = False
    labels = segment(np.zeros(mask.shape, np.uint8), mask=mask, seeds=[[160, 140], [outside, outside]]).labels
    assert_promises(labels, 2, mask)
    assert labels[(100, 100) if outside < 100 else (199, 199)] == 1
