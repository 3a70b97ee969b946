"""Stacks of images, and images in windows, give what one image in memory gives."""

import numpy as np
import pytest
import shapely

from slic_cli import Batch, segment
from slic_cli.box import Box
from slic_cli.classes import Classes
from slic_cli.outputs.windows import Window
from slic_cli.regions import sections, stacked
from slic_cli.regions.table import features_of, graph_of
from slic_cli.regions.tally import FOR_FEATURES, FOR_GRAPH
from tests.regions.maps import (
    ArrayScene,
    assert_same_arrays,
    blobs,
    gaps_in_band_2,
    in_windows,
    labelled,
    tables_of,
    values,
)
from tests.support import ball, photo

ALL = ("median", "texture", "shape")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(sections, "_MOST_IN_A_SECTION", 5)
    monkeypatch.setattr(stacked, "_PIXELS_AT_ONCE", 6000)


def end_to_end(parts):
    return {
        name: first if name.endswith("_names") else np.concatenate([part[name] for part in parts], int("index" in name))
        for name, first in parts[0].items()
    }


@pytest.mark.parametrize(
    ("shape", "dtype", "seed"),
    [((33, 37), "u1", 0), ((33, 37), "i2", 1), ((33, 37), "f4", 2), ((17, 20), "f8", 3), ((18, 9, 20), "u2", 5)],
)
def test_windows_give_the_same_table_graph_and_renders(tmp_path, shape, dtype, seed):
    ids, pixels = blobs(seed, shape), values(shape, dtype, 3)
    if seed == 1:
        ids[:17, :32] = -1
    image = labelled(ids, pixels, gaps_in_band_2(ids, pixels) if seed else None, start=seed % 2)
    classes = Classes(blobs(8, shape, 3, invalid=0) + 1, blobs(9, shape) > 5, {1: "a", 2: "bb", 3: "c"})
    windows = in_windows(tmp_path, image, FOR_GRAPH | set(ALL), classes)
    tables, whole = tables_of(windows), Window(windows, Box.whole(shape), has_rim=False)
    assert len(tables) > 1
    assert_same_arrays(features_of(tables), image.features(classes, statistics=ALL), 1e-12)
    assert_same_arrays(graph_of(tables), image.graph(classes, statistics=ALL), 1e-6)
    assert np.array_equal(whole.mean_image(), image.mean_image())
    assert np.array_equal(whole.snapped(classes), image.snapped(classes))


def test_only_what_is_needed_is_decoded(tmp_path, monkeypatch):
    ids, decoded, read = np.full((32, 48), -1, np.int32), [], ArrayScene.read
    ids[:10, :20] = 0
    monkeypatch.setattr(ArrayScene, "read", lambda scene, box, masked: decoded.append(box) or read(scene, box, masked))
    image, classes = labelled(ids, values(ids.shape, "u1")), Classes(ids + 4, ids == 0)
    assert in_windows(tmp_path / "a", image, {"votes"}, classes).sections.stage[0]["votes"]["class"] == [4]
    assert decoded == []
    windows = in_windows(tmp_path / "b", image, {"sums"})
    assert decoded == Box.whole(ids.shape).tiles((16, 16))[:2]
    assert np.array_equal(windows.means_of(ids), image.mean_image())


def test_windows_without_a_valid_pixel(tmp_path):
    image = labelled(np.full((20, 20), -1, np.int32))
    (table,) = tables_of(in_windows(tmp_path, image, FOR_GRAPH | {"outlines", *ALL}))
    assert_same_arrays(table.graph(), image.graph(statistics=ALL))
    assert len(table.polygons(1)) == 0


@pytest.mark.parametrize("simplify", [0, 1.5, 4])
@pytest.mark.parametrize("source", ["blobs", "photo"])
def test_windows_give_the_same_polygons(tmp_path, source, simplify):
    ids = blobs(1, (50, 49), noise=0.02) if source == "blobs" else segment(photo(step=4), 40).labels
    tables = tables_of(in_windows(tmp_path, labelled(ids), FOR_FEATURES | {"outlines"}, simplify=simplify))
    got = np.concatenate([table.polygons(simplify) for table in tables])
    assert shapely.equals_exact(got, labelled(ids).polygons(simplify)).all()


@pytest.mark.parametrize("kind", ["photographs", "grey", "floats", "mixed"])
def test_a_stack_gives_each_image_its_own_features_and_graph(kind):
    source, results = photo("coffee.png"), []
    for index in range(14):
        size = 20 if kind == "mixed" and index % 3 == 1 else 32
        image, options = source[20 * index :, 30 * index :][:size, :size].copy(), {"start_label": int(kind == "grey")}
        if kind == "mixed":
            image[..., 2] *= index % 2
            options |= {"color_space": "bands", "mask": ball((size, size), (30, 3 * index + 0.1))}
        image = {"grey": image[..., 0], "floats": (image - 90.0) / 7}.get(kind, image)
        results.append(segment(image, 75, **options))
    truths = [blobs(index, result.labels.shape) for index, result in enumerate(results)]
    table = Batch(results).features(truths, -1, statistics=ALL)
    ptr = table.pop("frame").searchsorted(range(15))
    pairs = list(zip(results, truths, strict=True))
    assert_same_arrays(table, end_to_end([result.features(truth, -1, statistics=ALL) for result, truth in pairs]))
    graphs = [result.graph(truth) for result, truth in pairs]
    sizes = [len(graph["x"]) for graph in graphs]
    assert ptr.tolist() == [0, *np.cumsum(sizes)]
    for graph, first in zip(graphs, ptr, strict=False):
        graph["edge_index"] += first
    expected = end_to_end(graphs) | {"ptr": ptr, "batch": np.repeat(np.arange(14), sizes)}
    assert_same_arrays(Batch(results).graph(truths), expected)


def test_a_stack_needs_equal_bands():
    with pytest.raises(ValueError, match="number of bands"):
        Batch([segment(photo(step=9), 5), segment(photo(step=9)[..., 0], 5)]).graph()
