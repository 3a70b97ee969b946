"""A window, a frame or an archive's member is the same as that part of the whole."""

import io
import pickle
import shutil
import tarfile
import warnings
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from slic_cli.bare import from_array
from slic_cli.box import Box
from slic_cli.errors import ImageError, SettingError, UsageError
from slic_cli.read import file
from slic_cli.read.find import fingerprint
from slic_cli.read.find.discover import discover, parse_list
from slic_cli.read.find.inputs import locate
from slic_cli.read.find.partners import Partners
from slic_cli.read.formats import png
from tests.read.samples import LOSSY, RGB, WRITERS, geotiff, npy, read, scene
from tests.support import INSIDE, disc, save

STACK = np.stack([RGB + step for step in range(7)])
LAYOUTS = {
    "jpeg tiles": lambda path: tifffile.imwrite(path, RGB, compression="jpeg", tile=(16, 32)),
    "strips": lambda path: tifffile.imwrite(path, RGB, compression="zlib", rowsperstrip=7),
    "turned": lambda path: tifffile.imwrite(path, RGB, tile=(16, 16), extratags=[(274, "H", 1, 6)]),
    "volume": lambda path: tifffile.imwrite(path, STACK, compression="zlib", imagej=True, metadata={"axes": "ZYXS"}),
    "geotiff": lambda path: geotiff(path, RGB, tiled=True, blockxsize=16, blockysize=16),
    "fortran": lambda path: path.write_bytes(npy(np.asfortranarray(RGB.astype(">u2")))),
}


@pytest.fixture(params=["in memory", "from disk"])
def _either_way(request, monkeypatch):
    if request.param == "from disk":
        monkeypatch.setattr(file, "_SMALL_BYTES", 100)


def found(*paths, **options):
    return discover(map(str, paths), None, lambda _: False, **options)


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("kind", WRITERS | LOSSY | LAYOUTS)
def test_any_window_is_that_part_of_the_whole(tmp_path, kind):
    (tmp_path / "set").mkdir()
    (WRITERS | LOSSY | LAYOUTS)[kind](tmp_path / "set/a.tif")
    whole, random = read(tmp_path / "set/a.tif").pixels, np.random.default_rng(0)
    archives = [shutil.make_archive(tmp_path / "set", form, tmp_path / "set") for form in ("tar", "zip")]
    for folder in (tmp_path / "set", *archives):
        with pickle.loads(pickle.dumps(scene(f"{folder}/a.tif"))) as opened:
            header = opened.header
            assert ((*header.shape, header.bands), header.dtype) == (whole.shape, whole.dtype)
            for _ in range(3):
                window = tuple(slice(*sorted(random.choice(size + 1, 2, replace=False))) for size in header.shape)
                assert np.array_equal(opened.read(Box(window)).pixels, whole[window])
            assert opened.digests()["input"] == fingerprint.digest((tmp_path / "set/a.tif").read_bytes())


def test_only_the_tiles_of_a_window_are_decoded(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", RGB, compression="zlib", tile=(16, 16))
    path.write_bytes(path.read_bytes()[:-50] + bytes(50))
    with scene(path, mask=save(tmp_path / "m.png", RGB[..., 0] > 130)) as opened:
        assert np.array_equal(opened.read(Box(np.s_[0:40, 0:40])).pixels, RGB[:40, :40])
        assert np.array_equal(opened.read_mask(), RGB[..., 0] > 130)
        with pytest.raises(ImageError, match="damaged"):
            opened.read()


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_frames_of_a_data_set_with_their_masks(tmp_path, write):
    write(tmp_path / "a.npz", classes=np.arange(7), images=STACK.transpose(0, 3, 1, 2))
    np.save(tmp_path / "each.npy", keep := STACK[..., 0] > 130)
    with scene(
        tmp_path / "a.npz", frames="each", mask=tmp_path / "each.npy", truth=save(tmp_path / "t.png", keep[0])
    ) as opened:
        for start in (4, 1):
            frames = opened.read_frames(range(7)[start : start + 3])
            assert np.array_equal([one.pixels for one in frames], STACK[start : start + 3])
            assert np.array_equal([one.valid for one in frames], keep[start : start + 3])
        assert np.array_equal([one.numbers for one in opened.read_truths(range(5, 7))], [keep[0]] * 2)
    with pytest.raises(ImageError, match="--frames each"):
        read(tmp_path / "a.npz")


def test_one_mask_for_a_batch_is_decoded_once(tmp_path, monkeypatch):
    image, mask, calls = save(tmp_path / "a.bmp", disc()), save(tmp_path / "m.png", INSIDE * np.uint8(9)), []
    decode = png.imagecodecs.png_decode
    monkeypatch.setattr(png.imagecodecs, "png_decode", lambda data: calls.append(1) or decode(data))
    assert all(np.array_equal(read(image, mask=mask).valid, INSIDE) for _ in range(3))
    assert len(calls) == 1


def test_masks_pair_by_pattern(tmp_path):
    for name in ("cats/a.jpg", "cats/a_mask.png"):
        save(tmp_path / name, RGB)
    partners = Partners("mask", str(tmp_path / "{name}_mask.png"))
    (image,) = partners.others(found(tmp_path).inputs)
    assert (image.name, partners.find(image).location) == ("cats/a.jpg", str(tmp_path / "cats/a_mask.png"))


def test_an_archive_is_a_folder_that_cannot_be_left(tmp_path):
    names = ["./x/0.jpg", "x/0.json", "x/0.npy", "/top.png", "../../out.png", "..\\out2.png", "C:/d.png"]
    with tarfile.open(tmp_path / "a.tar", "w") as tar, zipfile.ZipFile(tmp_path / "b.zip", "w") as packed:
        for name in names:
            tar.addfile(tarfile.TarInfo(name), io.BytesIO())
            packed.writestr(name, b"")
    both = found(tmp_path / "a.tar", tmp_path / "b.zip")
    assert [one.name for one in both.inputs] == [f"{a}/{b}" for a in "ab" for b in ("C_/d.png", "top.png", "x/0.jpg")]
    assert [".." in one.name for one, _ in both.unreadable] == [False] * 4
    assert locate(both.inputs[2].location).member == both.inputs[2].member
    with pytest.raises(UsageError, match="would both be named"):
        found(tmp_path / "a.tar", shutil.copy(tmp_path / "b.zip", tmp_path / "a.zip"))
    (tmp_path / "a.tar").write_bytes((tmp_path / "a.tar").read_bytes()[:1024])
    assert "truncated" in found(tmp_path / "a.tar").unreadable[0][1]


def test_a_line_that_names_no_file_does_not_move_the_root(tmp_path):
    listed = found(save(tmp_path / "imgs/a.png", RGB), tmp_path / "filename")
    assert listed.root == str(tmp_path / "imgs")
    assert len(listed.inputs) == 2


@pytest.mark.parametrize("null", [False, True])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_a_utf16_list_gets_safe_advice(null, encoding):
    with pytest.raises(SettingError, match="is UTF-16: save it as UTF-8"):
        parse_list("/a.png\r\n/b.png\r\n".encode(encoding), null=null)


def test_threads_leave_global_state_alone(tmp_path):
    paths = [save(tmp_path / "a.jpg", RGB), geotiff(tmp_path / "a.tif", RGB)] * 20
    before = list(warnings.filters), Image.MAX_IMAGE_PIXELS
    with ThreadPoolExecutor(4) as pool:
        assert {one.shape for one in pool.map(read, paths)} == {RGB.shape[:2]}
    assert (warnings.filters, Image.MAX_IMAGE_PIXELS) == before


def test_a_png_with_megabytes_of_notes(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    path = save(tmp_path / "a.png", INSIDE, pnginfo=notes)
    assert np.array_equal(read(path, mask=path).valid, INSIDE)


def test_heic_as_stored(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    pytest.importorskip("pillow_heif").encode(
        "RGB", RGB.shape[1::-1], RGB.tobytes(), tmp_path / "a.heic", exif=exif.tobytes()
    )
    stored = read(tmp_path / "a.heic", orientation="stored").pixels
    assert np.abs(stored.astype(int) - RGB).mean() < 10
    assert np.array_equal(read(tmp_path / "a.heic").pixels, np.rot90(stored, -1))


def test_depth_with_a_far_plane_is_not_alpha():
    rows, columns = np.indices((96, 96))
    depth = np.where(INSIDE, 60 + rows, 255) * (columns > 9)
    with pytest.raises(ImageError, match="depth"):
        from_array(np.dstack([disc()] * 3 + [depth.astype("u1")]), "auto", plain=False, bands=None)
    for edge in (2, 12):
        alpha = np.clip((36 - np.hypot(rows - 48, columns - 48)) * 255 / edge, 0, 255).astype("u1")
        assert np.array_equal(from_array(np.dstack([disc(), alpha]), "auto", plain=False, bands=None).valid, alpha > 0)
