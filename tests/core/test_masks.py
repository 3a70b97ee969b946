"""Masks of awkward shapes."""

import itertools

import numpy as np
import pytest
from scipy import ndimage

from slic_cli import segment, slic
from tests.support import areas, assert_promises


def test_one_larger_nucleus_is_not_shredded():
    rows, columns = np.indices((1000, 1000))
    discs = np.hypot(rows % 50 - 25, columns % 50 - 25) < np.where((rows < 50) & (columns < 50), 13, 10)
    labels = segment(np.zeros(discs.shape, np.uint8), mask=discs).labels
    assert np.array_equal(labels + 1, ndimage.label(discs)[0])


@pytest.mark.parametrize("trim", [0, 1, 2, 3])
def test_a_mask_that_trims_eight_blocks_leaves_eight_blocks(trim):
    planes, rows, columns = np.indices((20, 21, 22))
    blocks = (planes >= 10) * 4 + (rows >= 10) * 2 + (columns >= 11)
    mask = np.pad(np.ones(np.subtract(blocks.shape, 2 * trim), bool), trim)
    labels = slic(np.uint8(list(itertools.product((0, 255), repeat=3)))[blocks], 8, mask=mask)
    assert len(set(zip(labels[mask], blocks[mask], strict=True))) == 8


@pytest.mark.parametrize("seed", range(12))
def test_a_ragged_mask_on_thick_slices_leaves_no_crumbs(seed):
    random = np.random.default_rng(seed)
    shape, depth, count = (random.integers(6, 30), 130, 150), random.choice([2.5, 5, 10]), random.choice([50, 200])
    field = ndimage.gaussian_filter(random.normal(size=shape), (4 / depth, 4, 4))
    pieces = ndimage.label(field > np.quantile(field, 0.65))[0]
    mask = pieces == np.bincount(pieces.ravel())[1:].argmax() + 1
    labels = segment(random.normal(size=shape), count, mask=mask, channel_axis=None, spacing=(depth, 1, 1)).labels
    assert_promises(labels, count, mask)
    assert areas(labels).min() > areas(labels).mean() / 40
