import numpy as np
import pytest
from skimage import color, graph, measure, segmentation

from slic_cli import segment
from slic_cli.regions.metrics import pieces_of, score
from tests.support import INSIDE, ball, disc, photo

RANDOM = np.random.default_rng(0)
CASES = {
    "photo": (photo(), {}),
    "masked": (photo("coffee.png"), {"mask": ball((400, 600), (230, 260))}),
    "far from zero": (RANDOM.normal(1e8, 1, (50, 60, 5)), {}),
    "signed": (RANDOM.integers(-900, 900, (50, 60, 1), np.int16), {}),
    "unconnected": (photo(step=3), {"cleanup": "none", "exact": True}),
    "volume": (RANDOM.integers(0, 4000, (12, 30, 20, 2), np.uint16), {"color_space": "bands"}),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("start", [0, 1])
def test_features_and_edges_match_scikit_image(case, start):
    image, options = CASES[case]
    result = segment(image, 60, start_label=start, channel_axis=-1, **options)
    labels, table = result.labels + 1 - start, result.features()
    axes = ["plane", "row", "col"][-labels.ndim :]
    regions = measure.regionprops(labels, image.astype(float))
    assert len(regions) == len(table["label"])
    for row, region in enumerate(regions):
        got = {name: values[row] for name, values in table.items()}
        assert (got["label"], got["area"]) == (region.label - 1 + start, region.area)
        assert [got[axis] for axis in axes] == pytest.approx(region.centroid)
        assert (*(got[f"min_{axis}"] for axis in axes), *(got[f"max_{axis}"] + 1 for axis in axes)) == region.bbox
        assert got["perimeter"] == sum(np.diff(np.pad(region.image, 1), axis=at).sum() for at in range(labels.ndim))
        for name in ("mean", "std", "min", "max"):
            expected = np.atleast_1d(getattr(region, f"intensity_{name}"))
            assert [got[f"{name}_{band + 1}"] for band in range(image.shape[-1])] == pytest.approx(expected)

    ids, edges = table["label"] + 1 - start, result.graph()["edge_index"]
    expected = {
        pair for edge in graph.RAG(labels, connectivity=1).edges if 0 not in edge for pair in (edge, edge[::-1])
    }
    assert sorted(map(tuple, ids[edges.T])) == sorted(expected)


def test_the_layout_of_a_graph():
    image = photo(step=3)
    result = segment(image, 30)
    made, table = result.graph(), result.features()
    assert {name: values.dtype.name for name, values in made.items() if name != "feature_names"} == {
        "x": "float32",
        "pos": "float32",
        "edge_index": "int64",
        "edge_attr": "float32",
    }
    assert list(made["feature_names"]) == list(table)[1:]
    assert ",".join(table).startswith("label,area,row,col,min_row,min_col,max_row,max_col,perimeter,mean_1,std_1,")
    assert np.allclose(made["x"], np.stack(list(table.values())[1:], axis=1))
    assert np.allclose(made["pos"], np.c_[table["col"], table["row"]])
    labels, lab = result.labels, color.rgb2lab(image)
    sides = np.r_[np.c_[labels[1:].ravel(), labels[:-1].ravel()], np.c_[labels[:, 1:].ravel(), labels[:, :-1].ravel()]]
    for (one, other), (shared, distance) in zip(made["edge_index"].T, made["edge_attr"], strict=True):
        assert shared == (np.sort(sides) == sorted((one, other))).all(axis=1).sum()
        assert distance == pytest.approx(
            np.linalg.norm(lab[labels == one].mean(0) - lab[labels == other].mean(0)), abs=0.01
        )


def test_a_single_superpixel_has_no_edges():
    made = segment(disc(), 1).graph()
    assert (made["edge_index"].shape, made["edge_attr"].shape, made["x"].shape) == ((2, 0), (0, 2), (1, 12))


def test_majority_purity_and_ignored_pixels():
    result = segment(np.repeat([0, 100, 200], 4).astype(np.uint8)[None], 3)
    assert result.labels.tolist() == [[0] * 4 + [1] * 4 + [2] * 4]
    truth = np.array([[7, 7, 7, 2, 255, 255, 5, 3, 255, 255, 255, 255]])
    table = result.features(truth, ignore_class=255)
    assert (table["class"].tolist(), table["purity"].tolist()) == ([7, 3, 255], [0.75, 0.5, 0])
    assert result.graph(truth)["y"].tolist() == [7, 255, 255]
    assert result.snapped(truth, 255).tolist() == [[7] * 4 + [3] * 4 + [255] * 4]


def test_snapping_cleans_a_rough_map():
    rough = np.roll(INSIDE, 2, axis=1)
    assert (segment(disc(), 36).snapped(rough) != INSIDE).sum() < (rough != INSIDE).sum() / 5


def test_renders():
    image = photo()
    result = segment(image, 80)
    border = segmentation.find_boundaries(result.labels, connectivity=1, mode="thick")
    means = np.array([image[result.labels == index].mean(axis=0) for index in range(80)])[result.labels]
    assert np.array_equal(result.borders(), border)
    assert np.abs(result.mean_image() - means).max() <= 0.51
    assert np.array_equal(result.overlay("red"), np.where(border[..., None], (255, 0, 0), image))
    assert np.array_equal(result.mosaic(), np.where(border[..., None], 255, result.mean_image()))


@pytest.mark.parametrize("bands", [1, 2, 3, 9])
def test_renders_of_deep_data_are_viewable(bands):
    result = segment(np.dstack([disc() * 3.5 + 900] * bands), 36, channel_axis=-1, color_space="bands")
    mean = result.mean_image()
    assert (mean.dtype, result.overlay().dtype, result.overlay().shape) == (np.uint8, np.uint8, (96, 96, 3))
    assert mean[INSIDE].mean() > 200 > 50 > mean[~INSIDE].mean()


def test_metrics_of_four_squares():
    labels = np.kron([[0, 1], [2, 3]], np.ones((4, 4), int))
    truth = np.broadcast_to(np.arange(8) >= 3, (8, 8)).astype(int)
    assert score(pieces_of(labels, 0), labels[..., None], [truth]) == pytest.approx(
        {
            "explained_variation": 1,
            "compactness": np.pi / 4,
            "size_variation": 0,
            "contour_density": 28 / 64,
            "boundary_recall": 10 / 16,
            "undersegmentation_error": 16 / 64,
            "achievable_accuracy": 56 / 64,
        }
    )


def test_a_pale_float_photograph_keeps_its_colours():
    pale = photo() / 1000 + 0.7
    assert np.abs(segment(pale).original() - 255 * pale).max() <= 0.51
