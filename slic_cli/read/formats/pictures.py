"""WebP, AVIF, BMP, GIF and PNM through Pillow, which also serves the unusual kinds of PNG and JPEG.

A plugin's class is called directly, and reads the header without Pillow's own pixel limit: --max-pixels decides.
"""

import importlib
import io
import struct
from typing import Any

import numpy as np

from slic_cli.box import Box
from slic_cli.raster import Array, Raster
from slic_cli.read.file import File
from slic_cli.read.guard import quiet
from slic_cli.read.header import Header, Reader
from slic_cli.read.profiles import profile_of
from slic_cli.read.request import Axes, Request

_PLUGINS = {b"BM": "Bmp", b"GI": "Gif", b"RI": "WebP", b"\0\0": "Avif"}
_ORIENTATION = 274
_DEEP_MODES = {"I": "i4", "I;16": "u2", "I;16B": "u2", "F": "f4"}


def open_image(file: File, request: Request) -> Reader:
    data = file.read_all()
    plugin = _PLUGINS.get(data[:2], "Ppm")
    image = open_with(plugin, data)
    if plugin == "Ppm" and data[:2] in (b"P5", b"P6") and int(data[: image.tile[0][2]].split()[-1]) > 255:
        return _deep_pnm(image, file)
    return pillow_reader(image, request, orientation_of(image))


def open_with(plugin: str, data: bytes) -> Any:
    from PIL import Image  # most PNGs and JPEGs do without

    module = importlib.import_module(f"PIL.{plugin}ImagePlugin")
    with quiet():  # which also makes threads take turns with the limit
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return getattr(module, f"{plugin}ImageFile")(io.BytesIO(data))
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def orientation_of(image: Any) -> int:
    """From the EXIF or XMP of a Pillow image."""
    if not image.info.keys() & {"exif", "xmp"}:
        return 1
    try:
        with quiet():
            orientation = image.getexif().get(_ORIENTATION, 1)
    except (SyntaxError, struct.error):  # viewers show a picture with damaged EXIF as it is stored
        return 1
    return int(orientation) if orientation in range(1, 9) else 1


def picture_header(shape: tuple[int, ...], bands: int, dtype: Any, **more: Any) -> Header:
    """The header of grey or RGB, either with or without alpha."""
    return Header(shape, bands, np.dtype(dtype), bands > 2, alpha=None if bands % 2 else bands - 1, **more)


def pillow_reader(image: Any, request: Request, orientation: int) -> Reader:
    mode = _viewable_mode(image, request)
    bands = 1 if mode in _DEEP_MODES else len(mode)
    count = getattr(image, "n_frames", 1)
    axes = Axes("IYXS", (count, image.height, image.width, bands), request)
    palette = None
    if mode == "P":
        palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
        if axes.frames or len(axes.shape) == 3:
            # Pillow gives a GIF's later frames as colours, so all of them are read that way.
            return pillow_reader(image, request._replace(indices=False), orientation)
    dtype = np.dtype(_DEEP_MODES.get(mode, "?" if mode == "1" else "u1"))

    def fetch(box: Box) -> Array:
        frames = []
        for frame in range(box[0].start, box[0].stop):
            if count > 1:
                image.seek(frame)
            frames.append(np.asarray(image if image.mode == mode else image.convert(mode)))
        values = frames[0] if len(frames) == 1 else np.stack(frames)
        return values.reshape(len(frames), image.height, image.width, bands)

    def read(box: Box) -> Raster:
        values = axes.read(fetch, box)
        if mode not in ("P", "1", "L") or not image.has_transparency_data or count > 1:
            return Raster(values)
        return Raster(values, np.asarray(image.convert("RGBA"))[..., 3] > 0)  # indices carry no alpha of their own

    more = {"frames": axes.frames, "orientation": orientation, "palette": palette, "stored_pixels": axes.stored_pixels}
    return picture_header(axes.shape, bands, dtype, profile=profile_of(image.info.get("icc_profile")), **more), read


def _viewable_mode(image: Any, request: Request) -> str:
    if image.mode in _DEEP_MODES or (request.indices and image.mode in ("P", "1", "L")):
        return str(image.mode)
    return ("L" if image.mode in ("1", "L", "LA") else "RGB") + ("A" if image.has_transparency_data else "")


def _deep_pnm(image: Any, file: File) -> Reader:
    """A binary PNM with two bytes to each value, which Pillow would rescale."""
    shape = image.height, image.width, len(image.getbands())
    header = picture_header(shape[:2], shape[2], "u2")
    return header, lambda box: Raster(
        file.read_array(image.tile[0][2], shape, np.dtype(">u2"), Box((*box, slice(0, shape[2]))))
    )
