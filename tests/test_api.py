import subprocess
import sys

import numpy as np
import pytest

from slic_cli import segment, segment_files
from tests.support import INSIDE, SAMPLES, assert_promises, crops, disc, load, manifest, photo, posix_only


@pytest.mark.parametrize(
    "bad",
    [
        {"n_segments": 0},
        {"n_segments": 2.5},
        {"n_segments": True},
        {"compactness": 0},
        {"compactness": float("nan")},
        {"compactness": float("inf")},
        {"max_iter": 0},
        {"threshold": -1},
        {"sigma": -1},
        {"size": 10, "n_segments": 5},
        {"color_space": "xyz"},
        {"distance": "manhattan"},
        {"cleanup": None},
        {"exact": "no"},
        {"start_label": 2},
        {"value_range": (5, 5)},
        {"bands": [0]},
        {"bands": []},
        {"bands": [2]},
        {"spacing": (1, 0)},
        {"spacing": (1, 1, 1)},
        {"seeds": [[1, 2, 3]]},
        {"seeds": [[500, 2]]},
        {"seeds": [[np.nan, 2]]},
        {"mask": np.ones((3, 3))},
        {"mask": "mask.png"},
        {"channel_axis": 5},
        {"channel_axis": True},
        {"n_segmentz": 5},
    ],
    ids=lambda bad: next(iter(bad)),
)
def test_a_bad_argument_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        segment(disc(), **bad)


@pytest.mark.parametrize("image", [np.zeros((0, 5)), np.zeros((5, 5), complex), np.array([["a"]])])
def test_what_is_no_image_is_refused(image):
    with pytest.raises(ValueError, match=r"no pixels|must hold"):
        segment(image)


@pytest.mark.parametrize("shape", [(12, 40, 40), (4, 8, 8, 3), (7,)])
def test_unclear_axes_name_the_choices(shape):
    with pytest.raises(ValueError, match="channel_axis"):
        segment(np.zeros(shape))


def test_alpha_or_infrared():
    cut_out = np.dstack([disc()] * 3 + [INSIDE.astype(np.uint8) * 255])
    assert_promises(segment(cut_out, 20).labels, 20, INSIDE)
    assert_promises(segment(cut_out / 255, 20).labels, 20, INSIDE)
    scene = np.dstack([disc()] * 4)
    for image in (scene, scene * INSIDE[..., None], np.dstack([disc(), disc() // 175])):
        with pytest.raises(ValueError, match='color_space="bands"'):
            segment(image)
    assert_promises(segment(scene, 20, color_space="bands").labels, 20)


def test_masked_arrays_and_any_memory_layout():
    assert_promises(segment(np.ma.array(disc(), mask=~INSIDE), 20).labels, 20, INSIDE)
    image = photo(step=2)
    labels = segment(image).labels
    image.flags.writeable = False
    for same in (image, np.asfortranarray(image), image[::-1].copy()[::-1]):
        assert np.array_equal(segment(same).labels, labels)
    assert np.array_equal(segment(image.transpose(2, 0, 1), channel_axis=0).labels, labels)


def test_centres_lie_in_the_middle_of_their_superpixels():
    result = segment(photo(), 100)
    table = result.features()
    assert np.median(np.abs(result.centers - np.c_[table["row"], table["col"]])) < 1


def test_segment_files_gives_what_segment_gives(tmp_path):
    records = list(segment_files([SAMPLES], tmp_path, n_segments=50, jobs=2))
    assert [record["status"] for record in records] == ["done"] * 5
    for record in records:
        assert np.array_equal(load(tmp_path / record["outputs"]["labels"]), segment(load(record["input"]), 50).labels)


def test_segment_files_checks_its_options_at_once(tmp_path):
    with pytest.raises(ValueError, match="n_segments"):
        segment_files(SAMPLES, tmp_path / "out", n_segments=0)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import slic_cli.cli.main", "numpy PIL joblib"),
        ("import numpy, slic_cli; slic_cli.segment(numpy.eye(99))", "scipy skimage PIL joblib click"),
        ("import slic_cli.batch.run", "scipy skimage tifffile imageio joblib tqdm jinja2 rasterio shapely zarr"),
    ],
)
def test_slow_imports_wait_until_they_are_needed(code, unwanted):
    done = subprocess.run(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], capture_output=True, check=True
    )
    assert not set(unwanted.split()) & set(done.stdout.decode().split())


@pytest.mark.parametrize(
    "code",
    [
        "records = segment_files('many', 'out', jobs=2); next(records)",
        "[os.chdir('/') for _ in segment_files('many', 'out', jobs=2)]",
        pytest.param(
            "with multiprocessing.get_context('fork').Pool(1) as pool: assert pool.apply(work, [2]) == 40",
            marks=posix_only,
        ),
        "assert joblib.Parallel(2)(joblib.delayed(work)(jobs) for jobs in [None]) == [40]",
        "assert joblib.Parallel(2)(joblib.delayed(work)(jobs) for jobs in [2]) == [40]",
        "with contextlib.redirect_stderr(io.StringIO()): assert work(2) == 40",
        "state = lambda: (warnings.filters[:], PIL.Image.MAX_IMAGE_PIXELS, dict(os.environ), signal.getsignal(2))\n"
        "work(None); before = state()\n"
        "with ThreadPoolExecutor(4) as threads: assert list(threads.map(work, [1, 2, 1, 2], 'abcd')) == [40] * 4\n"
        "assert state() == before",
    ],
    ids=["abandoned", "moving", "in a pool", "in joblib", "a pool in joblib", "another stderr", "four threads"],
)
def test_segment_files_in_awkward_company(tmp_path, code):
    crops(tmp_path / "many", 40)
    script = f"""
import contextlib, io, joblib, multiprocessing, os, PIL.Image, signal, warnings
from concurrent.futures import ThreadPoolExecutor
from slic_cli import segment_files
def work(jobs, out="out"):
    return sum(record["status"] == "done" for record in segment_files("many", out, jobs=jobs))
{code}"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert manifest(tmp_path / "out")[0]["status"] == "done"
    assert not list(tmp_path.rglob(".slic-*"))
