"""Polygons, checked by GDAL's rasteriser and GEOS."""

import numpy as np
import pytest
import shapely
from rasterio.features import rasterize

from slic_cli import segment
from tests.regions.maps import blobs, labelled
from tests.support import ball, photo

RINGS = np.abs(np.indices((11, 11)) - 5).max(axis=0)
MAPS = {
    "one pixel": np.zeros((1, 1), int),
    "a row": np.array([[0, 1, 1, -1, 0]]),
    "chessboard": np.indices((5, 6)).sum(axis=0) % 2,
    "pieces inside their own holes": RINGS % 2,
    "a hole that touches the outside": np.array([[0, 0, 0], [0, 1, 0], [0, 0, 2]]),
    "holes that touch each other": np.pad(np.eye(3, dtype=int), 1),
    "a diamond of holes": np.pad(np.array([[0, -1, 0], [-1, 0, -1], [0, -1, 0]]), 1),
    **{f"noise {seed}": np.random.default_rng(seed).choice([-1, 0, 0, 0, 0, 1, 2], (20, 21)) for seed in range(6)},
    **{f"blobs {seed}": blobs(seed, (50, 60), noise=0.01 * (seed % 4)) for seed in range(12)},
}


def assert_coverage(polygons, valid):
    assert shapely.is_valid(polygons).all(), set(shapely.is_valid_reason(polygons))
    assert shapely.coverage_is_valid(polygons)
    assert shapely.area(polygons).sum() == pytest.approx(valid.sum())
    assert shapely.union_all(polygons).area == pytest.approx(valid.sum())


@pytest.mark.parametrize("name", MAPS)
def test_rasterising_gives_the_map_back(name):
    ids = MAPS[name]
    polygons = labelled(ids, start=1).polygons()
    assert_coverage(polygons, ids >= 0)
    shapes = zip(polygons, np.unique(ids[ids >= 0]).tolist(), strict=True)
    assert np.array_equal(rasterize(shapes, ids.shape, fill=-1, dtype="int32"), ids)


@pytest.mark.parametrize("name", MAPS)
@pytest.mark.parametrize("tolerance", [0.8, 1.5, 20])
def test_simplified_polygons_still_fit(name, tolerance):
    image = labelled(MAPS[name])
    exact, simple = image.polygons(), image.polygons(tolerance)
    assert_coverage(simple, MAPS[name] >= 0)
    assert (shapely.get_num_geometries(simple) == shapely.get_num_geometries(exact)).all()
    moved = shapely.hausdorff_distance(shapely.boundary(exact), shapely.boundary(simple), densify=0.5)
    assert moved.max() <= tolerance + 1e-9


@pytest.mark.parametrize("options", [{}, {"cleanup": "none", "exact": True}])
def test_a_photograph(options):
    image = photo(step=2)
    mask = ball(image.shape[:2], (90, 120)) & ~ball(image.shape[:2], (4, 5))
    result = segment(image, 80, mask=mask, **options)
    exact, simple, table = result.polygons(), result.polygons(simplify=1.5), result.features()
    assert np.array_equal(shapely.area(exact), table["area"])
    assert np.array_equal(shapely.length(exact), table["perimeter"])
    assert np.allclose(shapely.get_coordinates(shapely.centroid(exact)) - 0.5, np.c_[table["col"], table["row"]])
    assert_coverage(simple, mask)
    if not options:
        assert {polygon.geom_type for polygon in exact} == {"Polygon"}
        assert shapely.get_num_coordinates(simple).sum() < shapely.get_num_coordinates(exact).sum() / 2


def test_refusals():
    with pytest.raises(ValueError, match="volume"):
        labelled(np.zeros((2, 3, 4), int)).polygons()
    with pytest.raises(ValueError, match="simplify"):
        labelled(RINGS).polygons(-1)
