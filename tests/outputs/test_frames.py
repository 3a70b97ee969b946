import numpy as np
import pytest
import tifffile

from slic_cli import segment
from slic_cli.errors import ImageError
from slic_cli.segmenting import frames
from tests.outputs.making import Maker, arrays, assert_same_arrays, table
from tests.support import photo

STACK = np.stack([photo()[20 * at : 20 * at + 24, 30 * at : 30 * at + 32] for at in range(7)])


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(frames, "_RUN_FRAMES", 3)


def array_file(folder, values=STACK, name="a.npy"):
    np.save(folder / name, values)
    return folder / name


@pytest.mark.parametrize("start", [0, 1])
def test_each_file_holds_every_frames_own_result(tmp_path, start):
    kinds = "labels,mean,overlay,mosaic,borders,features,graph"
    maker = Maker(array_file(tmp_path), frames="each", n_segments=9, start_label=start, save=kinds, coarser=3)
    paths, results = maker.in_frames(), [segment(frame, 9, start_label=start) for frame in STACK]
    assert maker.image.facts["superpixels"] == 63
    assert np.array_equal(np.load(paths["labels"]), [one.labels for one in results])
    assert np.array_equal(np.load(paths["labels-3"]), [one.coarser(3).labels for one in results])
    assert np.array_equal(tifffile.imread(paths["mean"]), [one.mean_image() for one in results])
    assert np.array_equal(tifffile.imread(paths["overlay"]), [one.overlay() for one in results])
    assert np.array_equal(tifffile.imread(paths["borders"]) > 0, [one.borders() for one in results])

    rows = [one.features(coarser=(3,)) for one in results]
    columns = {name: np.concatenate([one[name] for one in rows]) for name in rows[0]}
    assert_same_arrays(table(paths["features"]), {"frame": np.repeat(range(7), 9)} | columns)

    graph, graphs = arrays(paths["graph"]), [one.graph() for one in results]
    assert np.array_equal(graph["ptr"], np.arange(0, 64, 9))
    assert np.array_equal(graph["batch"], np.repeat(range(7), 9))
    assert np.array_equal(graph["edge_index"], np.hstack([one["edge_index"] + 9 * at for at, one in enumerate(graphs)]))
    for name in ("x", "pos", "edge_attr"):
        np.testing.assert_allclose(graph[name], np.concatenate([one[name] for one in graphs]), rtol=1e-5, atol=1e-5)


def test_a_time_lapse_gives_a_tiff_with_its_pixel_size(tmp_path):
    metadata, lapse = {"axes": "TYX", "unit": "um"}, STACK[..., 0].astype(np.uint16) * 9
    tifffile.imwrite(tmp_path / "a.tif", lapse, imagej=True, resolution=(2, 2), metadata=metadata)
    with tifffile.TiffFile(Maker(tmp_path / "a.tif", frames="each", n_segments=6).in_frames()["labels"]) as tiff:
        assert (tiff.series[0].axes, tiff.pages[0].resolution, tiff.imagej_metadata["unit"]) == ("TYX", (2, 2), "um")
        assert np.array_equal(tiff.asarray(), [segment(frame, 6).labels for frame in lapse])


def test_stored_labels_and_truth_are_used_frame_by_frame(tmp_path):
    ids = np.broadcast_to(np.arange(32, dtype=np.int32) // 16, STACK.shape[:3])
    classes = (ids + np.arange(7)[:, None, None]).astype(np.uint8)
    truth = array_file(tmp_path, classes, "truth.npy")
    maker = Maker(array_file(tmp_path), frames="each", truth=truth, save="features,graph,snapped")
    paths = maker.in_frames(ids=ids)
    assert table(paths["features"])["mean_1"][-1] == pytest.approx(STACK[-1, :, 16:, 0].mean())
    assert arrays(paths["graph"])["y"].tolist() == [frame + half for frame in range(7) for half in (0, 1)]
    assert np.array_equal(tifffile.imread(paths["snapped"]), classes)


def test_a_frame_with_more_ids_than_foreseen_widens_the_type(tmp_path):
    ids = np.stack([np.zeros((256, 257), np.int32), np.arange(256 * 257, dtype=np.int32).reshape(256, 257)])
    maker = Maker(array_file(tmp_path, ids.astype(np.uint8)), frames="each", save="labels", label_format="tiff")
    assert np.array_equal(tifffile.imread(maker.in_frames(ids=ids)["labels"]), ids)


@pytest.mark.parametrize("options", [{"save": "polygons"}, {"label_format": "png"}])
def test_what_a_stack_cannot_have_is_refused_before_any_work(tmp_path, options):
    maker = Maker(array_file(tmp_path), frames="each", **options)
    with maker.scene, pytest.raises(ImageError, match=r"--frames|--label-format"):
        maker.in_frames()
    assert not (tmp_path / "scratch-frames").exists()
