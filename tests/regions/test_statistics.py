"""Features, votes and pooling against literal loops and scikit-image."""

import numpy as np
import pytest
from skimage import measure

from slic_cli import segment
from slic_cli.classes import Classes
from slic_cli.regions import tally
from tests.regions.maps import blobs, gaps_in_band_2, labelled, values
from tests.support import INSIDE, disc, photo

ALL = "median,texture,shape"


def literal_statistics(inside, band):
    kept, steps = band[inside], []
    for axis in range(band.ndim):
        steps.extend(np.abs(np.diff(np.where(inside, band, np.nan), axis=axis)).ravel())
    steps = [step for step in steps if not np.isnan(step)]
    if not kept.size:
        return [np.nan] * 6
    return [kept.mean(), kept.std(), kept.min(), kept.max(), np.median(kept), np.mean(steps or [0])]


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i2", "i4", "u8", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize(("shape", "has_gaps"), [((30, 37), False), ((30, 37), True), ((7, 12, 9), True)])
def test_band_statistics_match_a_loop(dtype, shape, has_gaps):
    ids, pixels = blobs(1, shape), values(shape, dtype)
    missing = gaps_in_band_2(ids, pixels) if has_gaps else None
    table = labelled(ids, pixels, missing, start=1).features(statistics=ALL)
    assert table["label"].tolist() == (np.unique(ids[ids >= 0]) + 1).tolist()
    for row, label in enumerate(table["label"]):
        for band in (0, 1):
            inside = (ids == label - 1) & (True if missing is None else ~missing[..., band])
            got = [table[f"{name}_{band + 1}"][row] for name in ("mean", "std", "min", "max", "median", "texture")]
            assert got == pytest.approx(literal_statistics(inside, pixels[..., band].astype(float)), nan_ok=True)
    assert table["min_1"].dtype == (np.uint8 if dtype == "?" else dtype)


def test_superpixels_larger_than_a_chunk(monkeypatch):
    monkeypatch.setattr(tally, "_CHUNK_VALUES", 1)
    pixels = 60000 + values(INSIDE.shape, "u2", 6) % 3
    table = labelled(INSIDE.astype(np.int32), pixels).features()
    for row, inside in enumerate([~INSIDE, INSIDE]):
        assert table["std_6"][row] == pytest.approx(pixels[inside, 5].std(), rel=1e-12)
        assert (table["min_6"][row], table["max_6"][row]) == (60000, 60002)


@pytest.mark.parametrize("ids", [blobs(0), blobs(3, count=150), blobs(2, (8, 12, 10))], ids=["few", "tiny", "volume"])
def test_shapes_match_regionprops(ids):
    if ids.ndim == 3:
        pytest.importorskip("skimage", "0.26", "its regionprops fails on a flat region of a volume")
    table = labelled(ids).features(statistics=["shape"])
    for row, region in enumerate(measure.regionprops(ids + 1)):
        expected = [region.axis_major_length, region.axis_minor_length]
        assert [table["major_axis"][row], table["minor_axis"][row]] == pytest.approx(expected, abs=1e-5)
        if ids.ndim == 2:
            assert table["eccentricity"][row] == pytest.approx(region.eccentricity, abs=1e-6)
            if region.eccentricity > 1e-4 or region.area == 1:
                assert np.sin(table["orientation"][row] - region.orientation) == pytest.approx(0, abs=1e-6)


def test_statistics_join_x_only_when_asked_for():
    result = segment(disc(), 9)
    more = result.graph(INSIDE, statistics="shape, median")["feature_names"].tolist()
    plain = result.graph(INSIDE)["feature_names"].tolist()
    assert more == [*plain, "median_1", "eccentricity", "orientation", "major_axis", "minor_axis"]
    assert plain[-1] == "max_1"
    with pytest.raises(ValueError, match="statistics must be some of"):
        result.features(statistics="mode")


def test_unlabelled_pixels_have_no_vote():
    image = labelled(np.array([[0, 0, 0, 0, 1, 1, 2, 2, -1, -1]]))
    numbers = np.array([[1, 1, 1, 2, 1, 2, 2, 2, 1, 1]], np.uint8)
    known = np.array([[0, 0, 0, 1, 1, 1, 0, 0, 1, 0]], bool)
    table = image.features(np.ma.array(numbers, mask=~known))
    assert [table[name].tolist() for name in ("class", "purity", "labelled")] == [[2, 1, -1], [1, 0.5, 0], [0.25, 1, 0]]
    assert image.features(numbers, ignore_class=1)["labelled"].tolist() == [0.25, 0.5, 1]
    assert image.snapped(Classes(numbers, known)).tolist() == [[2, 2, 2, 2, 1, 1, -1, -1, 1, -1]]
    assert image.snapped(Classes(numbers, known, nodata=255))[0, 6:].tolist() == [255, 255, 1, 255]
    named = Classes(numbers, known, {1: "forest", 2: "water"})
    assert image.features(named)["class"].tolist() == ["water", "forest", ""]
    graph = image.graph(named)
    assert graph["class_names"][graph["y"][:2]].tolist() == ["water", "forest"]


def test_renders_show_nothing_of_hidden_pixels():
    one = photo()[:96, :96]
    other = np.where(INSIDE[..., None], one, 255 - one)
    for render in ("original", "overlay", "mosaic", "mean_image"):
        pictures = [getattr(labelled(INSIDE.astype(np.int32) - 1, image), render)() for image in (one, other)]
        assert np.array_equal(*pictures)
        assert not pictures[0][:10].any()
        assert pictures[0][INSIDE].any()


@pytest.mark.parametrize("grid", [(1, 1), (4, 5), (30, 37), (45, 11), (3, 2, 4)])
def test_pooling_weighs_by_area(grid):
    ids = blobs(1, (30, 37) if len(grid) == 2 else (5, 9, 6))
    cells = np.random.default_rng(0).normal(size=(*grid, 3))
    fine_ids, fine_cells = ids, cells
    for axis in range(ids.ndim):
        fine_ids, fine_cells = fine_ids.repeat(grid[axis], axis), fine_cells.repeat(ids.shape[axis], axis)
    expected = np.array([fine_cells[fine_ids == label].mean(axis=0) for label in np.unique(ids[ids >= 0])])
    image = labelled(ids, start=1)
    assert np.allclose(image.pool(cells, channel_axis=-1), expected)
    assert np.allclose(image.pool(cells[..., 0].astype(np.float32)), expected[:, 0], atol=1e-5)


def test_painting_undoes_pooling():
    result = segment(disc(), 9, mask=INSIDE, start_label=1)
    rows = np.arange(18.0).reshape(9, 2)
    painted = result.paint(rows)
    assert np.array_equal(painted[INSIDE], rows[result.labels[INSIDE] - 1])
    assert not painted[~INSIDE].any()
    assert np.allclose(result.pool(painted), rows)
    assert np.isnan(result.paint(np.arange(9), fill=np.nan)[~INSIDE]).all()
    assert result.paint(np.arange(9, dtype=np.uint8), fill=-1).min() == -1
    with pytest.raises(ValueError, match="each of the 9 superpixels"):
        result.paint(rows.T)
    with pytest.raises(ValueError, match="channels last"):
        result.pool(np.zeros((1, 4, 7, 7)))


def test_an_image_without_a_valid_pixel():
    result = segment(disc(), 9, mask=np.zeros_like(INSIDE))
    assert result.graph(INSIDE, statistics=ALL)["x"].shape == (0, 18)
    assert (len(result.polygons(1)), result.pool(disc()).shape, result.mean_image().any()) == (0, (0,), False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_image_with_no_value_has_no_medians(dtype):
    table = segment(np.full((32, 32), np.nan, dtype)).features(statistics="median,texture,shape")
    assert len(table["median_1"]) == 0
