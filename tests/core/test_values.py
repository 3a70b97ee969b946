import numpy as np
import pytest
from scipy import ndimage
from skimage import color as reference

from slic_cli import segment
from slic_cli.core import color
from tests.support import INSIDE, areas, assert_promises, disc, leak, photo


def same_partition(one, other):
    """The share of pixels on which two maps agree, whatever their numbering."""
    return np.array([np.bincount(other[one == index]).max() for index in np.unique(one)]).sum() / one.size


def with_hot_pixel(image):
    image = image.copy()
    image[5, 5] = 65535
    return image


DISCS = {
    "grey": lambda d: (d, {}),
    "rgba": lambda d: (np.dstack([d, d, d, np.full_like(d, 255)]), {}),
    **{
        space: lambda d, space=space: (np.dstack([d] * 3), {"color_space": space})
        for space in ("rgb", "hsv", "gray", "bands")
    },
    "8 bands": lambda d: (np.dstack([d.astype(np.uint16) * 40] * 8), {"channel_axis": -1}),
    "bands first": lambda d: (np.stack([d] * 6), {"channel_axis": 0}),
    "int64": lambda d: (d.astype(np.int64) * 10 - 1000, {}),
    "hot pixel": lambda d: (with_hot_pixel(d.astype(np.uint16) * 4), {}),
    "elevation": lambda d: (d / 100 + 4000, {}),
    "tiny floats": lambda d: (d * 1e-12, {}),
    "half floats": lambda d: (d.astype(np.float16), {}),
    "big-endian": lambda d: (d.astype(">u2"), {}),
    "boolean": lambda d: (d > 125, {}),
}


@pytest.mark.parametrize("kind", DISCS)
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_disc_does_not_leak(kind, exact, seed):
    image, options = DISCS[kind](disc(seed=seed))
    labels = segment(image, 36, exact=exact, **options).labels
    assert_promises(labels, 36)
    assert leak(labels) <= 10


@pytest.mark.parametrize("name", ["chelsea.png", "camera.png"])
@pytest.mark.parametrize("darkening", [1, 6])
@pytest.mark.parametrize("options", [{}, {"exact": True, "max_iter": 2}, {"color_space": "rgb"}, {"sigma": 1}])
def test_the_type_of_a_photograph_does_not_matter(name, darkening, options):
    image = photo(name) // darkening
    labels = segment(image, **options).labels
    for deeper in (image.astype(np.uint16) * 257, image / 255, image.astype(np.float32) / 255):
        assert np.array_equal(segment(deeper, **options).labels, labels)


def test_a_hot_pixel_changes_nothing_far_away():
    image = disc().astype(np.uint16) * 4
    assert same_partition(segment(image, 36).labels[32:], segment(with_hot_pixel(image), 36).labels[32:]) == 1


def test_extreme_pixels_barely_move_a_faint_disc():
    image = np.dstack([disc(132, 124, 2, seed) for seed in range(3)])
    before = segment(image, 36).labels
    image[4, 4], image[90, 90] = 0, 255
    after = segment(image, 36).labels
    assert_promises(after, 36)
    assert same_partition(before, after) > 0.96
    assert same_partition(before[24:72, 24:72], after[24:72, 24:72]) > 0.99


@pytest.mark.parametrize("bands", [1, 3])
def test_bright_spots_do_not_turn_noise_into_contrast(bands):
    image = np.random.default_rng(0).normal(100, 5, (400, 400, bands)).astype(np.uint16)
    for top, left in ((50, 60), (200, 310), (330, 120)):
        image[top : top + 5, left : left + 5, 0] = 3000
    result = segment(image, 36, color_space="bands")
    assert result.borders().mean() < 1.2 * segment(np.zeros((400, 400), np.uint8), 36).borders().mean()
    assert np.median(areas(result.labels)) == pytest.approx(400 * 400 / 36, rel=0.15)


def test_repeated_and_constant_bands_count_for_nothing():
    bands = photo(step=2).astype(np.uint16) * 16
    labels = segment(bands, color_space="bands").labels
    padded = np.dstack([bands, np.full((*labels.shape, 5), 7, np.uint16)])
    assert np.array_equal(segment(padded, channel_axis=-1).labels, labels)
    assert np.array_equal(segment(np.tile(bands, 4), channel_axis=-1).labels, labels)


def test_bands_are_scaled_one_by_one():
    loud = np.broadcast_to(np.linspace(0, 9000, 96), (96, 96))
    assert leak(segment(np.dstack([loud, disc() / 1000]), 36, color_space="bands").labels) <= 10


def test_bands_picks_what_to_cluster_on():
    cube = np.random.default_rng(0).integers(0, 256, (96, 96, 5), np.uint8)
    cube[..., 3] = disc()
    result = segment(cube, 36, channel_axis=-1, bands=[4], value_range="0:255")
    assert np.array_equal(result.labels, segment(disc(), 36).labels)
    assert "mean_5" in result.features()


def test_value_range_fixes_black_and_white():
    image = disc().astype(np.uint16)
    assert np.array_equal(segment(image, 36, value_range=(0, 255)).labels, segment(disc(), 36).labels)
    assert leak(segment(image, 36, value_range="0:65535").labels) > 300


def test_lab_matches_scikit_image():
    pixels = np.random.default_rng(0).integers(0, 256, (5000, 3), np.uint8)
    assert np.allclose(color.lab(pixels.T, 255).T, reference.rgb2lab(pixels), atol=0.01)


@pytest.mark.parametrize("space", color.SPACES)
def test_black_to_white_is_100(space):
    black, white = color.SPACES[space](np.array([[0, 255]] * 3), 255).T
    assert np.linalg.norm(white - black) == pytest.approx(100, abs=0.01)


def test_hue_wraps_round():
    below, above, cyan = color.hsv(np.array([[255, 0, 5], [255, 5, 0], [0, 255, 255]]).T, 255).T
    assert np.linalg.norm(below - above) < 3
    assert np.linalg.norm(below - cyan) > 95


@pytest.mark.parametrize("field", ["vignette", "grain", "frame", "fibre"])
def test_bright_objects_on_an_uneven_field(field):
    noise = np.random.default_rng(0).normal(0, 5, (400, 400))
    image = 100 + (5 * ndimage.gaussian_filter(noise, 1.5) if field == "grain" else noise)
    image += np.linspace(0, 80, 400) * (field == "vignette")
    image[:4] *= field != "frame"
    image[np.s_[50:150, 60] if field == "fibre" else np.s_[50:55, 60:65]] = 3000
    tone = segment(image, 36).tone
    assert tone.high[0] - tone.low[0] > 3 * np.ptp(np.percentile(image, [0.5, 99.5]))


def test_nan_only_matters_in_the_bands_clustered_on():
    assert_promises(segment(np.dstack([disc(), disc(), np.full((96, 96), np.nan)]), 9, bands=[1, 2]).labels, 9)


@pytest.mark.parametrize("fill", ["bar", "margin", "both", "wide margin"])
@pytest.mark.parametrize("bands", [1, 3])
def test_a_fill_value_does_not_set_the_range(fill, bands):
    image, filled = np.dstack([disc(seed=seed).astype(np.int32) * 4 for seed in range(bands)]), np.zeros((96, 96), bool)
    if fill in ("bar", "both"):
        image[92:, 71:], filled[92:, 71:] = 65535, True
    if fill != "bar":
        width = 18 if fill == "wide margin" else 5
        image[:, :width], filled[:, :width] = -9999, True
    result = segment(image, 36)
    assert leak(result.labels) <= 10
    assert result.mean_image()[INSIDE].mean() > result.mean_image()[~INSIDE & ~filled].mean() + 120
    assert fill == "bar" or leak(result.labels, image[..., 0] == -9999) <= 30


@pytest.mark.parametrize("bands", [None, [4], [3, 2, 1]])
def test_measurement_bands_are_alike_in_every_type(bands):
    scene = np.dstack([photo(step=2), photo(step=2)[::-1]]) // 4 + 40
    labels = segment(scene, channel_axis=-1, bands=bands).labels
    for dtype in (np.uint16, np.int32, np.float32):
        assert np.array_equal(segment(scene.astype(dtype), channel_axis=-1, bands=bands).labels, labels)


@pytest.mark.parametrize(("name", "noise"), [("chelsea.png", 1e-4), ("chelsea.png", 1e-2), ("camera.png", 1e-4)])
def test_a_little_noise_keeps_a_dark_photographs_scale(name, noise):
    dark = photo(name) // 4 / 255
    tone = segment(dark + np.random.default_rng(0).normal(0, noise, dark.shape)).tone
    assert (tone.low[0], tone.high[0]) == (0, 1)


def test_the_range_of_floats_has_no_cliff():
    image = ndimage.gaussian_filter(photo("camera.png", 4) / 255, 1)
    widths = [np.ptp([*(tone := segment(image * gain, 4).tone).low, *tone.high]) for gain in np.geomspace(0.1, 3, 80)]
    assert np.abs(np.diff(np.log(widths))).max() < 0.2


def test_a_range_for_each_band():
    image = np.dstack([disc().astype(np.uint16), disc()[::-1] * np.uint16(16), disc() * 0])
    tone = segment(image, 36, bands=[2, 1], value_range="0:4080,0:255").tone
    assert (tone.bands, tone.high) == ((1, 0), (4080, 255))
    assert segment(image, 36, bands=[2, 1], value_range=[(0, 255), (0, 4080), (0, 1)]).tone == tone
    with pytest.raises(ValueError, match="one for each band"):
        segment(image, 36, value_range=np.array([(0, 1), (0, 2)]))
