import numpy as np
import pytest
import tifffile

from slic_cli import ImageError
from tests.read.samples import DEEP, LOSSY, WRITERS, read
from tests.support import photo, save


@pytest.mark.parametrize("kind", WRITERS | LOSSY)
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.8])
def test_a_truncated_file_is_an_error(tmp_path, kind, share):
    path = tmp_path / "image"
    (WRITERS | LOSSY)[kind](path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size * (0.7 if kind == "mpo" else 1))])
    with pytest.raises(ImageError, match=r"truncated|empty|damaged"):
        read(path)


@pytest.mark.parametrize("kind", ["jpeg", "progressive", "cmyk jpeg", "mpo"])
@pytest.mark.parametrize("ending", [bytes(5000), b"\xff\xd9"], ids=["room set aside", "end marker"])
def test_a_jpeg_that_only_looks_complete_is_an_error(tmp_path, kind, ending):
    path = tmp_path / "image"
    LOSSY[kind](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 5] + ending)
    with pytest.raises(ImageError, match="truncated"):
        read(path)


@pytest.mark.parametrize("options", [{"restart_marker_rows": 1}, {"progressive": True}])
def test_a_jpeg_with_a_hole_is_an_error(tmp_path, options):
    path = save(tmp_path / "a.jpg", photo(), quality=95, **options)
    data = path.read_bytes()
    path.write_bytes(data[:8192] + bytes(4096) + data[8192 + 4096 :])
    with pytest.raises(ImageError, match="damaged"):
        read(path)


def test_stray_bytes_in_a_jpeg_are_harmless(tmp_path):
    path = tmp_path / "image"
    LOSSY["jpeg"](path)
    data, clean = path.read_bytes(), read(path).pixels
    for quirky in (data + b"trailer", data[:-2] + bytes(40) + data[-2:], data[:20] + b"ab" + data[20:]):
        path.write_bytes(quirky)
        assert np.array_equal(read(path).pixels, clean)


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {"compression": "zlib"}, {}])
@pytest.mark.parametrize("frames", [None, "volume"])
def test_a_truncated_stack_is_an_error(tmp_path, options, frames):
    path = tmp_path / "stack.tif"
    tifffile.imwrite(path, np.stack([DEEP[..., 0]] * 8), metadata={"axes": "ZYX"}, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ImageError, match="truncated"):
        read(path, frames=frames)
