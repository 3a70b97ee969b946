"""PNG, JPEG, WebP, AVIF, BMP, GIF, PNM and HEIC.

Pillow reads the headers. imagecodecs decodes PNG, where Pillow cuts 16-bit colour to 8 bits. simplejpeg decodes JPEG,
where the others fill in what is missing and say nothing.
"""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import imagecodecs
import numpy as np
import simplejpeg
from PIL import Image, ImageSequence, JpegImagePlugin, PngImagePlugin, UnidentifiedImageError  # noqa: F401  (importing a plugin registers it)

from slic_cli.errors import ImageError
from slic_cli.io.decoded import Decoded, Request
from slic_cli.raster import Array

# Only these are tried. Some of Pillow's other plugins run external programs.
_FORMATS = {b"\x89PN": ["PNG"], b"\xff\xd8\xff": ["JPEG"]}
_OTHER_FORMATS = ["BMP", "GIF", "PPM", "WEBP", "AVIF"]
_HEIC_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_ORIENTATION = 274
# Stray bytes are mostly a camera's padding, but hundreds before a further scan or restart are a hole.
_LOST_PIXELS = re.compile(
    r"[Pp]remature end|bad Huffman code|instead of RST|\d{3} extraneous bytes before marker 0x(c4|d[0-7a])"
)


def decode(data: bytes, request: Request) -> Decoded:
    image = open_image(data, _FORMATS.get(data[:3]) or _other_formats(data))
    # A phone's JPEG carries previews and gain maps as further frames.
    frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    request.admit(*image.size, frames)
    if image.format == "PNG" and b"IEND" not in data[-4096:] and b"IEND\xaeB`\x82" not in data:
        raise ImageError("the file is truncated; copy it again")
    palette = None
    if request.indices and image.mode == "P":
        palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    if request.wants_volume(frames):
        mode = _viewable_mode(image, request)
        pixels = np.stack([np.asarray(frame.convert(mode)) for frame in ImageSequence.Iterator(image)])
        pixels = pixels.reshape(frames, image.height, image.width, -1)
    else:
        pixels = _first_frame(image, data, request).reshape(image.height, image.width, -1)
    bands = pixels.shape[-1]
    alpha = bands - 1 if bands in (2, 4) else None
    return Decoded(pixels, bands > 2, alpha, palette=palette, orientation=_orientation(image, data))


@contextmanager
def no_pixel_limit() -> Iterator[None]:
    """--max-pixels takes the place of Pillow's own limit, which is global."""
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def open_image(data: bytes, formats: list[str]) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=formats)
    except UnidentifiedImageError:
        raise ImageError("it is not an image of a supported type, or its header is damaged") from None


def _other_formats(data: bytes) -> list[str]:
    if data[4:8] != b"ftyp" or data[8:12] not in _HEIC_BRANDS or b"avif" in data[8:40]:
        return _OTHER_FORMATS
    try:
        import pillow_heif
    except ImportError:
        raise ImageError("HEIC files need the heic extra: pip install pillow-heif") from None
    pillow_heif.register_heif_opener()
    return ["HEIF"]


def _first_frame(image: Image.Image, data: bytes, request: Request) -> Array:
    if image.format == "PNG" and not (request.indices and data[24] < 16) and not getattr(image, "is_animated", False):
        return np.asarray(imagecodecs.png_decode(data))
    if image.format in ("JPEG", "MPO") and (whole := _whole_jpeg(image, data)) is not None:
        return whole
    if image.format == "PPM" and (deep := _deep_pnm(image, data)) is not None:
        return deep
    mode = _viewable_mode(image, request)
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _whole_jpeg(image: Image.Image, data: bytes) -> Array | None:
    """Raises if pixels are missing. None leaves to Pillow what is CMYK, or only has a quirk such as stray bytes."""
    try:
        pixels = simplejpeg.decode_jpeg(data, "GRAY" if image.mode == "L" else "RGB", strict=True)
    except ValueError as error:
        if _LOST_PIXELS.search(str(error)):
            raise
        return None
    return None if image.mode == "CMYK" else np.asarray(pixels)


def _viewable_mode(image: Image.Image, request: Request) -> str:
    if image.mode in ("I", "I;16", "I;16B", "F") or (request.indices and image.mode in ("P", "1", "L")):
        return image.mode
    return ("L" if image.mode in ("1", "L", "LA") else "RGB") + ("A" if image.has_transparency_data else "")


def _deep_pnm(image: Image.Image, data: bytes) -> Array | None:
    """The values of a binary PNM with two bytes to each, which Pillow would rescale."""
    offset = image.tile[0][2]  # type: ignore[attr-defined]
    if data[:2] not in (b"P5", b"P6") or int(data[:offset].split()[-1]) < 256:
        return None
    return np.frombuffer(data, ">u2", image.width * image.height * len(image.getbands()), offset)


def _orientation(image: Image.Image, data: bytes) -> int:
    # Asking a PNG for EXIF that it lacks makes Pillow decode it.
    if image.format == "PNG" and "exif" not in image.info and b"eXIf" not in data[-65536:]:
        return 1
    try:
        orientation = image.getexif().get(_ORIENTATION, 1)
    except (SyntaxError, struct.error):  # viewers show a picture with damaged EXIF as it is stored
        return 1
    return int(orientation) if orientation in range(1, 9) else 1
