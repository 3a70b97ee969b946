import inspect

import numpy as np
import pytest
from skimage import segmentation

from slic_cli import slic
from slic_cli.regions.metrics import pieces_of, score
from tests.support import INSIDE, assert_promises, disc, leak, photo

RANDOM = np.random.default_rng(0)


def quadrants(shape, bands):
    """An image whose corners each have a colour, and their numbers in raster order."""
    halves = [at >= size // 2 for at, size in zip(np.indices(shape), shape, strict=True)]
    regions = np.ravel_multi_index(halves, (2,) * len(shape))
    count = 2 ** len(shape)
    colors = np.stack([np.roll(np.linspace(0, 1, count), band) for band in range(bands)], axis=1)
    return (colors[regions] + RANDOM.normal(0, 0.005, (*shape, bands))).clip(0, 1), regions


def test_the_signature_is_scikit_images():
    ours, theirs = (inspect.signature(one).parameters.values() for one in (slic, segmentation.slic))
    assert [(one.name, one.default, one.kind) for one in ours] == [(one.name, one.default, one.kind) for one in theirs]


@pytest.mark.parametrize("shape", [(20, 21), (20, 20), (20, 21, 22)])
@pytest.mark.parametrize(
    ("bands", "options"), [(3, {}), (3, {"slic_zero": True}), (1, {"compactness": 1}), (8, {"compactness": 1})]
)
@pytest.mark.parametrize("connected", [False, True])
def test_quadrants(shape, bands, options, connected):
    image, regions = quadrants(shape, bands)
    axis = None if bands == 1 else -1
    labels = slic(image.squeeze(), regions.max() + 1, channel_axis=axis, enforce_connectivity=connected, **options)
    assert labels.dtype == np.intp
    assert np.array_equal(labels, regions + 1)


@pytest.mark.parametrize(
    "scaled",
    [lambda image: image * 1e4 - 7, lambda image: (image * 255).astype(np.uint8), lambda image: image.astype("f2")],
)
def test_any_scaling_of_the_values(scaled):
    image, regions = quadrants((20, 21), 3)
    assert np.array_equal(slic(scaled(image), 4, start_label=0), regions)
    assert np.array_equal(slic(scaled(image).transpose(2, 0, 1), 4, start_label=0, channel_axis=0), regions)


@pytest.mark.parametrize("start", [0, 1])
def test_a_mask_and_nan(start):
    image, regions = quadrants((20, 20), 3)
    mask = np.pad(np.ones((16, 16), bool), 2)
    expected = np.where(mask, regions, -1) + start
    assert np.array_equal(slic(image, 4, mask=mask, start_label=start), expected)
    assert np.array_equal(slic(np.where(mask[..., None], image, np.nan), 4, start_label=start), expected)


def test_spacing_turns_the_cut():
    image = np.array([[1, 1, 1, 0, 0], [1, 1, 0, 0, 0]]) + RANDOM.normal(0, 0.05, (2, 5))
    options = {"n_segments": 2, "compactness": 1, "channel_axis": None, "start_label": 0}
    assert slic(image, **options).tolist() == [[0, 0, 0, 1, 1], [0, 0, 1, 1, 1]]
    assert slic(image, spacing=[500, 1], **options).tolist() == [[0] * 5, [1] * 5]


@pytest.mark.parametrize("sigma", [-1, "a", [1, np.nan], [2, -1], [1, 2, 3, 4]])
def test_a_bad_sigma_is_named(sigma):
    with pytest.raises(ValueError, match="sigma"):
        slic(photo(step=8), sigma=sigma)


@pytest.mark.parametrize("side", [100, 300])
def test_one_sigma_is_that_sigma_along_each_axis(side):
    image = photo()[:side, :side]
    assert np.array_equal(slic(image, sigma=5), slic(image, sigma=(5, 5)))
    assert np.array_equal(slic(image, sigma=6, spacing=(2, 1)), slic(image, sigma=(3, 6), spacing=(2, 1)))
    assert not np.array_equal(slic(image, sigma=(5, 0)), slic(image, sigma=(0, 5)))


@pytest.mark.parametrize("sigma", [2, [2, 2], [0, 2, 2]])
def test_sigma(sigma):
    assert leak(slic(disc(noise=20), 36, 0.2, sigma=sigma, channel_axis=None)) < 0.03 * INSIDE.sum()


@pytest.mark.parametrize(
    ("image", "options"),
    [
        (photo(), {"compactness": 20}),
        (photo(), {"compactness": 0.3, "convert2lab": False}),
        (photo("camera.png"), {"compactness": 0.2, "channel_axis": None}),
        (photo("camera.png"), {"compactness": 0.1, "channel_axis": None, "spacing": (2, 2)}),
    ],
)
def test_m_has_scikit_images_units(image, options):
    def roundness(method, times):
        labels = method(image, **options | {"compactness": times * options["compactness"]})
        return score(pieces_of(labels, 1), np.atleast_3d(image), [])["compactness"]

    assert_promises(slic(image, **options), 100, start=1)
    assert roundness(segmentation.slic, 1 / 2) < roundness(slic, 1) < roundness(segmentation.slic, 4)


def test_what_scikit_image_refuses():
    for image, options in ((disc(), {}), (np.zeros((9, 9, 2)), {"convert2lab": True}), (photo(), {"start_label": 2})):
        with pytest.raises(ValueError, match=r"channel_axis|convert2lab|start_label"):
            slic(image, **options)
