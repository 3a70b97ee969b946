import importlib.util
import shutil

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat
from skimage.segmentation import slic as skimage_slic

from slic_cli import segment
from tests.support import INSIDE, ball, data_folder, disc, lines, load, photo, save, slic


def compare(*arguments, status=0):
    return {row["method"]: row for row in lines(slic("compare", *arguments, "--json", status=status).stdout)}


def test_the_table_and_the_figure(here):
    done = slic("compare", "imgs", "-k", 20, "-k", 40, "-m", 10, "-m", 30, "--figure", "new/figure.png")
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert done.stdout.count("skimage-matched") == 5
    assert "K = 40, m = 30, 3 images" in done.stdout
    assert "recall" not in done.stdout
    height, width, _ = load("new/figure.png").shape
    assert height > 2 * width > 3000


def test_the_figure_never_replaces_an_input(here):
    assert "is an input" in slic("compare", "imgs", "--figure", "imgs/0000.png", status=2).stderr


def test_matching_brings_the_counts_together(tmp_path):
    rows = compare(save(tmp_path / "a.png", photo("coffee.png", 2)), "-k", 200)
    assert rows["slic"]["superpixels"] == 200
    assert abs(rows["skimage-matched"]["superpixels"] - 200) < abs(rows["skimage"]["superpixels"] - 200)


@pytest.mark.parametrize("kind", ["grey", "rgb", "bands", "volume"])
def test_scikit_image_gets_a_fair_compactness(tmp_path, kind):
    inside = ball((20, 40, 40), (8, 14, 14)) if kind == "volume" else INSIDE
    image = {
        "grey": disc(),
        "rgb": np.dstack([disc()] * 3),
        "bands": np.dstack([disc(seed=seed).astype(np.uint16) * 40 for seed in range(8)]),
        "volume": inside.astype(np.uint16) * 900,
    }[kind]
    axes = {"grey": "YX", "volume": "ZYX"}.get(kind, "YXS")
    layout = {"planarconfig": "contig"} if kind == "bands" else {}
    tifffile.imwrite(tmp_path / "a.tif", image, metadata={"axes": axes}, **layout)
    tifffile.imwrite(tmp_path / "truth.tif", inside.astype(np.uint8))
    options = ["-k", 36, "--color-space", "rgb", "--figure", tmp_path / "figure.png"]
    for row in compare(tmp_path / "a.tif", "--truth", tmp_path / "truth.tif", *options).values():
        assert row["metrics"]["achievable_accuracy"] > 0.97


def test_truth_in_any_form_scores_the_same(tmp_path):
    image, classes = save(tmp_path / "a.png", disc()), np.roll(INSIDE, 3, 0).astype(np.uint8)
    save(tmp_path / "grey.png", classes)
    save(tmp_path / "colour.png", np.array([[200, 0, 0], [0, 0, 200]], np.uint8)[classes])
    palette = Image.fromarray(classes)
    palette.putpalette([7, 7, 7] * 2)
    palette.save(tmp_path / "palette.png")
    savemat(tmp_path / "two.mat", {"groundTruth": np.array([[{"Segmentation": classes}] * 2], object)})
    names = ("grey.png", "colour.png", "palette.png", "two.mat")
    scores = [compare(image, "-k", 20, "--truth", tmp_path / name)["slic"]["metrics"] for name in names]
    assert scores[0]["undersegmentation_error"] > 0
    assert scores == [scores[0]] * 4


def test_an_image_without_usable_truth_is_named(here):
    save(here / "truth/0000.png", disc()[:64, :64] // 128)
    save(here / "truth/0001.png", disc())
    done = slic("compare", "imgs", "--truth", "truth", "--json", status=1)
    assert "imgs/0001.png: truth truth/0001.png: it is 96x96" in done.stderr
    assert "imgs/0002.png: it has no truth" in done.stderr
    assert [row["images"] for row in lines(done.stdout)] == [1, 1, 1]


def test_the_metrics_agree_with_an_independent_scorer(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    bsds = data_folder("bsds500")
    spec = importlib.util.spec_from_file_location("scorer", data_folder("yardstick") / "score.py")
    spec.loader.exec_module(scorer := importlib.util.module_from_spec(spec))
    paths = sorted((bsds / "images").glob("*.jpg"))[::50]
    for path in paths:
        shutil.copy(path, tmp_path)
    rows = compare(tmp_path, "--truth", bsds / "truth")
    for method, run in (
        ("slic", lambda image: segment(image).labels),
        ("skimage", lambda image: skimage_slic(image, 300)),
    ):
        scores = []
        for path in paths:
            labels, truths = run(load(path)), scorer.load_truth(bsds / "truth" / f"{path.stem}.mat")
            variation = scorer.regularity(load(path), labels)["size_variation"]
            scores.append(scorer.score(load(path), labels, truths) | {"size_variation": variation})
        assert rows[method]["metrics"] | {"count": rows[method]["superpixels"]} == pytest.approx(
            scorer.mean_of(scores), abs=1e-4
        )


def test_a_large_image_is_scored_on_a_part_that_is_named(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", photo("coffee.png"), tile=(64, 64))
    save(tmp_path / "mask.png", np.pad(np.ones((100, 100), bool), ((0, 300), (500, 0))))
    done = slic("compare", tmp_path / "a.tif", "--window", 100, "--mask", tmp_path / "mask.png", "-k", 20, "--json")
    assert "scored on rows 0:100, columns 500:600" in done.stderr
    assert list(lines(done.stdout)[0]["parts"].values()) == ["rows 0:100, columns 500:600"]


def test_frames_count_as_images(tmp_path):
    np.save(tmp_path / "a.npy", np.stack([disc(seed=seed) for seed in range(3)]))
    assert compare(tmp_path / "a.npy", "--frames", "each", "-k", 20)["slic"]["images"] == 3
