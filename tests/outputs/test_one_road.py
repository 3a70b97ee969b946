"""With the same labels, memory, windows and frames give the same outputs and the same record."""

import json
from dataclasses import replace

import numpy as np
import pytest
import rasterio
import tifffile
from scipy import ndimage

from slic_cli import segment_files
from slic_cli.box import Box
from slic_cli.options import KINDS
from slic_cli.read import source
from slic_cli.regions import sections
from slic_cli.scratch import IN_MEMORY, Scratch
from slic_cli.segmenting import frames, memory
from slic_cli.segmenting.segmentation import Segmentation
from slic_cli.write import tiles, tiling
from tests.outputs.making import UTM, Maker, arrays, table
from tests.report.looking import cards
from tests.support import load, manifest, photo, slic

pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(tiles, "_IMAGE_TILE", 16)
    monkeypatch.setattr(tiles, "_VOLUME_TILE", 16)
    monkeypatch.setattr(tiling, "_WINDOW_PIXELS", 32 * 32)
    monkeypatch.setattr(sections, "_MOST_IN_A_SECTION", 17)
    monkeypatch.setattr(frames, "_RUN_FRAMES", 2)


def field(random, shape, sigma):
    values = ndimage.gaussian_filter(random.normal(size=shape), sigma)
    return values / values.std()


def random_case(seed):
    """Pixels, a mask, a truth and options. Some bands are noise with a few bright objects, constant or repeated."""
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(10, 45, 3) if seed % 5 == 0 else random.integers(50, 190, 2))
    count, dtype = random.choice([1, 3, 3, 5]), random.choice(["u1", "u2", "i2", "f4"])
    bands = [
        field(random, shape, random.choice([0.1, 3])) * 9 + 40 + 70 * (field(random, shape, 2) > 2.8)
        for _ in range(count)
    ]
    if count == 5:
        bands[random.integers(5)] = np.full(shape, 7)
    pixels = (np.stack(bands, axis=-1).clip(1, 255) * (1 if dtype == "u1" else 23.7)).astype(dtype)
    if dtype == "f4":
        pixels[field(random, shape, 2) > 1.5, -1] = np.nan
    mask = field(random, shape, 6) > random.choice([-9, -0.7, 0.5])
    truth = (field(random, shape, 5) * 2 + random.choice([0, 9])).astype(random.choice(["i2", "i4", "f4"])).round()
    if truth.dtype.kind == "f":
        truth[field(random, shape, 3) > 1] = np.nan
    options = {
        "n_segments": random.choice([12, 60, 150]),
        "start_label": seed % 2,
        "coarser": "9,3",
        "statistics": "median,texture,shape",
        "cleanup": "none" if seed % 7 == 3 else "similar",
        "simplify": random.choice([0, 1.5]),
        "bands": (2,) if count > 1 and random.random() < 0.4 else None,
    }
    return pixels, mask, truth, options


def ome(path, values, axes):
    is_rgb = values.ndim > len(axes) and values.shape[-1] == 3
    if values.ndim > len(axes):
        values, axes = (values, axes + "S") if is_rgb else (np.moveaxis(values, -1, -3), axes[:-2] + "CYX")
    metadata = {"axes": axes, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1}
    tifffile.imwrite(
        path, values, ome=True, photometric="rgb" if is_rgb else "minisblack", metadata=metadata, tile=(16, 16)
    )
    return path


def read(name, path):
    if name == "polygons":
        features = json.loads(path.read_bytes())["features"]
        rows = [one["properties"]["measurements"] for one in features]
        shapes = np.array([json.dumps(one["geometry"]) for one in features])
        return {"shapes": shapes} | {key: np.array([row.get(key, np.nan) for row in rows]) for key in rows[0]}
    if name in ("features", "graph"):
        return table(path) if name == "features" else arrays(path)
    return {"values": load(path) if path.suffix == ".png" else tifffile.imread(path)}


def assert_same(found, expected, name):
    assert found.keys() == expected.keys(), name
    for key, values in expected.items():
        assert (found[key].shape, found[key].dtype) == (values.shape, values.dtype), (name, key)
        if values.dtype.kind == "f":
            last_digits = 8 * np.finfo(values.dtype).eps if values.dtype == np.float32 else 1e-11
            np.testing.assert_allclose(found[key], values, rtol=last_digits, atol=last_digits, err_msg=f"{name} {key}")
        else:
            np.testing.assert_array_equal(found[key], values, err_msg=f"{name} {key}")


def last_frame(name, read):
    """Of a stack of three."""
    if name == "features":
        return {key: values[read["frame"] == 2] for key, values in read.items() if key != "frame"}
    if name != "graph":
        return {"values": read["values"][2]}
    first, nodes = read["ptr"][2], read.pop("batch") == 2
    edges, own = read["edge_index"][0] >= first, {key: read[key][nodes] for key in ("x", "pos", "y")}
    return own | {
        "feature_names": read["feature_names"],
        "edge_index": read["edge_index"][:, edges] - first,
        "edge_attr": read["edge_attr"][edges],
    }


@pytest.mark.parametrize("seed", range(40))
def test_memory_windows_and_frames_agree(tmp_path, monkeypatch, small_parts, seed):
    pixels, mask, truth, options = random_case(seed)
    axes = "ZYX"[-mask.ndim :]
    options |= {
        "mask": ome(tmp_path / "mask.tif", mask.astype("u1"), axes),
        "truth": ome(tmp_path / "truth.tif", truth, axes),
    }
    kinds = [kind for kind in KINDS if kind != "polygons" or mask.ndim == 2]

    maker = Maker(ome(tmp_path / "a.tif", pixels, axes), window=16 if mask.ndim == 3 else 32, save=kinds, **options)
    windowed = Segmentation.make(maker.scene, scratch := Scratch(tmp_path / "scratch"))
    assert maker.scene.is_windowed
    expected = {name: read(name, path) for name, path in maker.write(windowed, "windows", scratch).items()}

    ids, run = windowed.labels[Box.whole(mask.shape)], memory._run
    given = {"labels": ids + options["start_label"], "count": windowed.count, "movement": windowed.facts["movement"]}
    monkeypatch.setattr(memory, "_run", lambda *stack: [replace(result, **given) for result in run(*stack)])
    maker = Maker(tmp_path / "a.tif", save=kinds, **options)
    for name, path in maker.in_memory().items():
        assert_same(read(name, path), expected[name], name)
    assert maker.image.facts == windowed.facts

    restored = Segmentation.restore(maker.scene, str(path.with_name("labels.tif")), windowed.facts, "", IN_MEMORY)
    for name, path in maker.write(restored, "restored", IN_MEMORY).items():
        assert path.read_bytes() == (tmp_path / "memory" / path.name).read_bytes(), name

    stack = ome(tmp_path / "stack.tif", np.stack([pixels] * 3), "T" + axes)
    maker = Maker(stack, frames="each", save=[kind for kind in kinds if kind != "polygons"], **options)
    for name, path in maker.in_frames().items():
        found = last_frame(name, read(name, path))
        if name in ("mean",) and found["values"].ndim > expected[name]["values"].ndim:
            found["values"] = found["values"][..., 0]  # a stack is in colour if any frame might be
        assert_same(found, expected[name], name)
    of_stack = {"shape": [3, *mask.shape], "frames": 3, "superpixels": 3 * windowed.count, "movement": []}
    assert maker.image.facts == windowed.facts | of_stack


def test_a_large_image_goes_into_windows_by_itself(tmp_path):
    """Halves of two colours, just over the limit of 64 megapixels."""
    image = np.zeros((8001, 8000), np.uint8)
    image[:, 4000:] = 200
    tifffile.imwrite(tmp_path / "a.tif", image, tile=(512, 512), compression="zlib")
    for out, window in (("windows", None), ("memory", 9000)):
        options = {"n_segments": 2, "save": "labels,features", "window": window, "jobs": 1}
        assert [one["error"] for one in segment_files(tmp_path / "a.tif", tmp_path / out, **options)] == [None]
    (windowed,), (whole,) = manifest(tmp_path / "windows"), manifest(tmp_path / "memory")
    assert (windowed["outputs"]["labels"], whole["outputs"]["labels"]) == ("labels/a.tif", "labels/a.png")
    assert all(windowed[name] == whole[name] for name in ("shape", "superpixels", "spacing", "bands", "value_range"))
    found, expected = (table(tmp_path / out / "features/a.csv") for out in ("windows", "memory"))
    assert sorted(found["area"]) == sorted(expected["area"])


def test_degrees_in_any_spelling_give_one_count_and_spacing(tmp_path):
    place = {"crs": "EPSG:4326", "transform": rasterio.Affine(1e-4, 0, 10, 0, -1e-4, 60)}
    with rasterio.open(tmp_path / "a.bil", "w", "EHdr", 576, 384, 1, dtype="uint8", **place) as file:
        file.write(photo("coffee.png")[None, :384, :576, 0])
    for window in (None, 256):
        (record,) = segment_files(tmp_path / "a.bil", tmp_path / str(window), size="200m", window=window, save="labels")
        assert (record["superpixels"], record["unit"]) == (344, "degree")
        assert record["spacing"] == pytest.approx([11.14, 5.58], abs=0.01)


@pytest.mark.parametrize("window", [4096, 20_000])
def test_the_report_has_the_tones_of_the_saved_render(here, window):
    strip = np.tile(photo()[100:164, :450], (1, 36, 1)).astype(np.uint16) * 30
    strip[:, :5000] //= 20
    tifffile.imwrite("a.tif", strip, tile=(64, 256), photometric="rgb")
    slic("segment", "a.tif", "--out", "out", "--bands", 2, "--size", 30, "--window", window, "--render-format", "tiff")
    slic("report", "out")
    (card,) = cards(here / "out")
    shown = load(here / "out/report_files" / f"{card['id']}.original.webp")
    assert shown.mean() == pytest.approx(tifffile.imread("out/mean/a.tif").mean(), abs=1)


def count_decoded(monkeypatch, suffix):
    sizes, decode = [], source.Source._decode

    def counting(self, box):
        sizes.append(box.size * self.input.path.endswith(suffix))
        return decode(self, box)

    monkeypatch.setattr(source.Source, "_decode", counting)
    return sizes


def test_labels_without_tiles_are_decoded_once_for_all_windows(tmp_path, monkeypatch, small_parts):
    tifffile.imwrite(tmp_path / "a.tif", photo(step=2), tile=(16, 16))
    maker = Maker(tmp_path / "a.tif", save="labels,borders,mean")
    expected, sizes = maker.in_memory(), count_decoded(monkeypatch, "labels.png")
    maker.scene.is_windowed, scratch = True, Scratch(tmp_path / "scratch")
    found = maker.write(
        Segmentation.restore(maker.scene, str(expected["labels"]), maker.image.facts, "", scratch), "added", scratch
    )
    assert np.array_equal(tifffile.imread(found["borders"]), load(expected["borders"]))
    assert sum(sizes) == maker.result.labels.size


def test_jpeg_2000_is_decoded_once(tmp_path, monkeypatch):
    image = np.tile(photo()[:, :, 0], (4, 3))
    with rasterio.open(tmp_path / "a.jp2", "w", "JP2OpenJPEG", *image.shape[::-1], 1, dtype="uint8", **UTM) as file:
        file.write(image[None])
    sizes = count_decoded(monkeypatch, ".jp2")
    monkeypatch.setattr("slic_cli.batch.capacity.choose_workers", lambda *_: 0)
    (record,) = segment_files(tmp_path / "a.jp2", tmp_path / "out", size=20, window=512)
    assert (record["error"], sum(sizes)) == (None, image.size)
