"""The bytes of the report's files: lossless pictures, the ids for the page to draw from, and thumbnails."""

import base64
import io

import numpy as np
from isal import isal_zlib
from PIL import ExifTags, Image, ImageOps

from slic_cli.core.faces import find_runs
from slic_cli.preview import fitted_size, scaled_labels, with_borders
from slic_cli.raster import Array
from slic_cli.report.panels import as_image

THUMBNAIL_SIDE = 240
_START_OF_SCAN, _END_OF_IMAGE, _COMMENT = 0xDA, b"\xff\xd9", 0xFE
# Adobe's marker says how colours are coded. The other application markers only hold metadata.
_METADATA = {*range(0xE0, 0xF0), _COMMENT} - {0xEE}


def encode_picture(picture: Array, valid: Array, jpeg: bytes | None = None) -> tuple[str, bytes]:
    """An extension, and a file with exactly these pixels. `jpeg` is the input, which is far smaller if it will do."""
    if jpeg is not None and jpeg.startswith(b"\xff\xd8") and valid.all() and (bare := _bare_jpeg(jpeg, picture)):
        return "jpg", bare
    return _lossless(as_image(picture, valid))


def _lossless(image: Image.Image) -> tuple[str, bytes]:
    # WebP's least effort is still about a quarter smaller than PNG on photographs.
    return "webp", _saved(image, "webp", lossless=True, quality=0, method=0)


def _saved(image: Image.Image, file_format: str, **options: int) -> bytes:
    image.save(file := io.BytesIO(), file_format, **options)
    return file.getvalue()


def _bare_jpeg(data: bytes, picture: Array) -> bytes | None:
    """The JPEG without its previews, location, colour profile and so on, if it then decodes to `picture`."""
    try:
        with Image.open(io.BytesIO(data)) as image:
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        kept, at = [data[:2], _orientation_segment(orientation)], 2
        while data[at + 1] != _START_OF_SCAN:
            end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
            kept.append(b"" if data[at + 1] in _METADATA else data[at:end])
            at = end
        bare = b"".join([*kept, data[at : data.index(_END_OF_IMAGE, at) + 2]])
        with Image.open(io.BytesIO(bare)) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return bare if np.array_equal(np.atleast_3d(np.asarray(image)), picture) else None
    except (OSError, ValueError, IndexError):
        return None


def _orientation_segment(orientation: int) -> bytes:
    if orientation not in range(2, 9):
        return b""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return b"\xff\xe1" + (2 + len(body := exif.tobytes())).to_bytes(2) + body


def encode_labels(ids: Array, means: Array | None) -> tuple[bytes, int]:
    """A script that hands the ids to the page, and the number of superpixels in it.

    It holds deflated 32-bit words: the number of runs, each run's length, each run's id, and each id's mean colour as
    RGBA. The ids are numbered afresh, since a part of a large image has few of them. The invalid one is transparent.
    """
    runs = find_runs(np.ascontiguousarray(ids))
    distinct, first, renumbered = np.unique(runs.labels, return_index=True, return_inverse=True)
    colors = np.full((len(distinct), 4), 255, np.uint8)
    if means is not None:
        colors[:, :3] = means[np.unravel_index(runs.starts[first], ids.shape)]
    colors[distinct < 0] = 0
    words = np.concatenate([[len(renumbered)], runs.lengths, renumbered]).astype("<u4")
    packed = base64.b64encode(isal_zlib.compress(words.tobytes() + colors.tobytes(), 2))
    return b'document.currentScript.labels = "%b";\n' % packed, int(np.count_nonzero(distinct >= 0))


def encode_thumbnail(picture: Array, valid: Array, ids: Array | None, cell: float) -> tuple[str, bytes]:
    """With the borders of `ids`, whose superpixels are `cell` wide: the more crowded they are, the fainter."""
    size = fitted_size(valid.shape, THUMBNAIL_SIDE)
    small = as_image(picture, valid).resize(size, Image.Resampling.BOX)
    if ids is not None:
        width = cell * THUMBNAIL_SIDE / max(valid.shape)
        small = with_borders(small, ids, opacity=min(max((width - 3) / 16, 0), 0.7))
    if valid.all():
        return "jpg", _saved(small, "jpeg", quality=70, subsampling=0)
    return _lossless(as_image(np.asarray(small.convert("RGB")), scaled_labels(valid, size)))
