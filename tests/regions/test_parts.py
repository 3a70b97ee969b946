"""Stacks of images, and images in windows, give what one image in memory gives."""

import numpy as np
import pytest
import shapely

from slic_cli import segment
from slic_cli.regions import stacked, windowed
from slic_cli.regions.classes import Classes
from slic_cli.regions.render import display_tone
from slic_cli.regions.windowed_polygons import trace_windows
from slic_cli.scratch import Scratch
from tests.regions.maps import Labels, Scene, assert_same_arrays, blobs, gaps_in_band_2, labelled, tiles, values
from tests.support import ball, photo

ALL = ("median", "texture", "shape")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(windowed, "_MOST_IN_A_BLOCK", 5)
    monkeypatch.setattr(stacked, "_PIXELS_AT_ONCE", 6000)


def end_to_end(parts):
    return {
        name: first if name.endswith("_names") else np.concatenate([part[name] for part in parts], int("index" in name))
        for name, first in parts[0].items()
    }


def measured(folder, ids, image, classes=None, size=16, **options):
    options |= {"tone": image.tone, "empty_bands": (), "start_label": image.start_label, "truth": classes is not None}
    scene = Scene(image.raster, classes)
    return windowed.measure_windows(Scratch(folder), "test", tiles(ids.shape, size), Labels(ids), scene, **options)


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
    table = measured(tmp_path, ids, image, classes, graph=True, statistics=ALL)
    blocks = range(table.blocks)
    assert table.blocks > 1
    features = end_to_end([table.features(block) for block in blocks])
    assert_same_arrays(features, image.features(classes, statistics=ALL), 1e-12)
    graph = end_to_end([table.graph(block) for block in blocks])
    assert_same_arrays(graph, image.graph(classes, statistics=ALL), 1e-6)
    assert (table.rows, table.edges) == (len(graph["x"]), len(graph["edge_attr"]))
    assert np.array_equal(table.mean_image(ids, display_tone(image.raster, image.tone)), image.mean_image())
    assert np.array_equal(table.snapped(ids, classes), image.snapped(classes))


def test_only_what_is_needed_is_decoded(tmp_path, monkeypatch):
    ids, decoded, read = np.full((32, 48), -1, np.int32), [], Scene.read
    ids[:10, :20] = 0
    monkeypatch.setattr(Scene, "read", lambda *given: decoded.append(given[1]) or read(*given))
    image, classes = labelled(ids, values(ids.shape, "u1")), Classes(ids + 4, ids == 0)
    assert measured(tmp_path / "a", ids, image, classes, bands=False).snapped(ids, classes).max() == 4
    assert decoded == []
    table = measured(tmp_path / "b", ids, image, bands="means", also=lambda _, raster: {"seen": np.array(bool(raster))})
    assert decoded == tiles(ids.shape, 16)[:2]
    assert [bool(part["seen"]) for part in table.parts.each("seen")] == [True] * 2 + [False] * 4
    assert np.array_equal(table.mean_image(ids, display_tone(image.raster, image.tone)), image.mean_image())


def test_windows_without_a_valid_pixel(tmp_path):
    ids = np.full((20, 20), -1, np.int32)
    image = labelled(ids)
    table = measured(tmp_path, ids, image, graph=True, statistics=ALL)
    assert_same_arrays(table.graph(0), image.graph(statistics=ALL))
    assert len(trace_windows(Scratch(tmp_path), "test", tiles(ids.shape, 16), Labels(ids), 1).polygons(0)) == 0


@pytest.mark.parametrize("simplify", [0, 1.5, 4])
@pytest.mark.parametrize("source", ["blobs", "photo"])
def test_windows_give_the_same_polygons(tmp_path, source, simplify):
    ids = blobs(1, (50, 49), noise=0.02) if source == "blobs" else segment(photo(step=4), 40).labels
    outlines = trace_windows(Scratch(tmp_path), "test", tiles(ids.shape, 16), Labels(ids), simplify)
    got = np.concatenate([outlines.polygons(block) for block in range(len(outlines.holders))])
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
    table, ptr = stacked.stacked_features(results, truths, -1, ALL)
    pairs = list(zip(results, truths, strict=True))
    assert_same_arrays(table, end_to_end([result.features(truth, -1, statistics=ALL) for result, truth in pairs]))
    graphs = [result.graph(truth) for result, truth in pairs]
    sizes = [len(graph["x"]) for graph in graphs]
    assert ptr.tolist() == [0, *np.cumsum(sizes)]
    for graph, first in zip(graphs, ptr, strict=False):
        graph["edge_index"] += first
    expected = end_to_end(graphs) | {"ptr": ptr, "batch": np.repeat(np.arange(14), sizes)}
    assert_same_arrays(stacked.stacked_graph(results, truths), expected)


def test_a_stack_needs_equal_bands():
    with pytest.raises(ValueError, match="number of bands"):
        stacked.stacked_graph([segment(photo(step=9), 5), segment(photo(step=9)[..., 0], 5)])
