"""The Python API on arrays with missing values or doubtful axes, and on things that are not arrays."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from slic_cli import segment, segment_batch, slic
from tests.support import ball, photo

IMAGE = photo(step=5)[:60, :90]
INSIDE = ball((60, 90), (25, 40))
GAPS = np.random.default_rng(0).random((60, 90)) < 0.3


@pytest.fixture(scope="module")
def result():
    return segment(IMAGE, 12, mask=INSIDE)


def means(labels, values, known):
    return np.array([values[(labels == label) & known].mean(axis=0) for label in range(labels.max() + 1)])


@pytest.mark.parametrize(
    "shape", [(3, 60, 90), (1, 60, 90), (40, 60, 90), (64, 60, 90), (21, 15, 23), (384, 14, 14), (8, 14, 14)]
)
def test_pool_does_not_take_channels_first_for_a_grid(result, shape):
    values = np.random.default_rng(0).random(shape)
    with pytest.raises(ValueError, match="channel_axis"):
        result.pool(values)
    each = np.stack([result.pool(plane) for plane in values[:3]], axis=1)
    np.testing.assert_allclose(result.pool(values, channel_axis=0)[:, :3], each)


@pytest.mark.parametrize("shape", [(60, 90, 1), (60, 90, 90), (60, 90, 135), (4, 6, 384), (14, 14, 384), (7, 7, 3)])
def test_pool_takes_channels_last_unasked(result, shape):
    assert result.pool(np.ones(shape)).shape == (12, shape[-1])


def test_pool_of_a_volume():
    values = np.random.default_rng(0).random((2, 6, 16, 20))
    volume = segment(values[0], 4, channel_axis=None)
    with pytest.raises(ValueError, match="channel_axis"):
        volume.pool(values)
    np.testing.assert_allclose(volume.pool(values, 0), means(volume.labels, np.moveaxis(values, 0, -1), True))


@pytest.mark.parametrize(("shape", "axis"), [((60, 90), 0), ((60, 90, 3), None), ((60, 90, 3), 3), ((60, 90, 3), "c")])
def test_pool_refuses_an_axis_that_does_not_fit(result, shape, axis):
    with pytest.raises(ValueError, match="channel_axis"):
        result.pool(np.ones(shape), axis)


@pytest.mark.parametrize("image", [IMAGE, IMAGE[..., :1], IMAGE / 255, Image.fromarray(IMAGE)])
def test_one_image_is_not_a_batch(image):
    with pytest.raises(ValueError, match="channel_axis"):
        segment_batch(image, 4)


def test_narrow_grey_images_can_be_a_batch():
    assert segment_batch(IMAGE[:5], 2, channel_axis=None).labels.shape == (5, 90, 3)


@pytest.mark.parametrize(
    "hide",
    [
        lambda values, gaps: np.ma.MaskedArray(values, gaps),
        lambda values, gaps: np.ma.MaskedArray(values.astype(np.float32), gaps),
        lambda values, gaps: np.where(gaps, np.nan, values),
        lambda values, gaps: np.where(gaps, np.inf, values),
    ],
)
def test_pool_leaves_out_missing_values_of_each_channel(result, hide):
    gaps = np.dstack([GAPS, ~GAPS, GAPS & False])
    expected = np.stack([means(result.labels, IMAGE[..., band], ~gaps[..., band]) for band in range(3)], axis=1)
    values = hide(IMAGE, gaps)
    np.testing.assert_allclose(result.pool(values), expected, rtol=1e-5)
    np.testing.assert_allclose(result.pool(values[..., 0]), expected[:, 0], rtol=1e-5)
    np.testing.assert_allclose(result.pool(values.transpose(2, 0, 1), 0), expected, rtol=1e-5)


def test_pool_of_coarse_values_and_of_a_superpixel_with_none(result):
    coarse = np.ma.MaskedArray(IMAGE[::3, ::3, 0], GAPS[::3, ::3])
    fine = coarse.repeat(3, 0).repeat(3, 1)
    np.testing.assert_allclose(result.pool(coarse), means(result.labels, fine.data, ~fine.mask))
    pooled = result.pool(np.ma.MaskedArray(IMAGE[..., 0], result.labels == 5))
    assert np.flatnonzero(np.isnan(pooled)).tolist() == [5]


def test_masked_pixels_of_a_mask_do_not_count():
    mask = np.ma.MaskedArray(np.ones((60, 90), np.uint8), ~INSIDE)
    for labels in (
        segment(IMAGE, 12, mask=mask).labels,
        segment(IMAGE, 12, mask=mask > 0).labels,
        segment(IMAGE, 12, mask=np.where(INSIDE, 1, np.nan)).labels,
        slic(IMAGE, 12, mask=mask, start_label=0),
        *(segment_batch([IMAGE] * 2, 12, mask=each).labels[1] for each in (mask, [mask] * 2, np.ma.stack([mask] * 2))),
    ):
        assert np.array_equal(labels >= 0, INSIDE)


@pytest.mark.parametrize("channels", [(), (2,)])
def test_masked_values_are_painted_as_masked(result, channels):
    values = np.ma.masked_equal(np.arange(12 * max(channels, default=1)).reshape(12, *channels) % 5 + 1, 3)
    painted = result.paint(values, fill=-1)
    assert painted[INSIDE].tolist() == values[result.labels[INSIDE]].tolist()
    assert (painted[~INSIDE].filled(0) == -1).all()


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.uint16, np.int64, np.float16, np.float32])
@pytest.mark.parametrize("fill", [-9999.0, -9999, -1, 0.5, 65_535, 2**24 + 1.0, np.nan, -np.inf, -1e300])
def test_the_fill_and_the_values_are_both_kept(result, dtype, fill):
    values = (np.arange(12) * 11).astype(dtype)
    expected = np.where(INSIDE, values.astype(float)[result.labels], fill)
    np.testing.assert_array_equal(result.paint(values, fill=fill).astype(float), expected)


@pytest.mark.parametrize("fill", [[255, 0, 255], np.array([-1, 0.5, np.nan]), IMAGE])
def test_an_array_as_the_fill(result, fill):
    values = np.arange(36, dtype=np.uint8).reshape(12, 3)
    np.testing.assert_array_equal(result.paint(values, fill), np.where(INSIDE[..., None], values[result.labels], fill))


def test_text_is_painted_with_a_longer_fill(result):
    values = np.array(list("abcdefghijkl"))
    assert np.array_equal(result.paint(values, "none"), np.where(INSIDE, values[result.labels], "none"))


@pytest.mark.parametrize("fill", [[1, 2], None, "none"])
def test_a_fill_that_does_not_fit_is_named(result, fill):
    with pytest.raises(ValueError, match="fill"):
        result.paint(np.ones((12, 3), np.uint8), fill)


@pytest.mark.parametrize("path", ["a.jpg", Path("a.jpg"), b"\xff\xd8\xff", "https://example.invalid/a.jpg"])
def test_a_path_is_told_where_to_go(path):
    for call in (segment, slic, segment_batch, lambda one: segment_batch([one, one])):
        with pytest.raises(ValueError, match=r"read the image first.*segment_files"):
            call(path)
    for call, images in ((segment, IMAGE), (segment_batch, [IMAGE])):
        with pytest.raises(ValueError, match="read the image first"):
            call(images, mask=path)
