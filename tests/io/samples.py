"""One small photograph, and ways to save it in each format."""

import io

import numpy as np
import tifffile
from PIL import Image

from slic_cli.io.read import read_image
from slic_cli.options import Reading
from slic_cli.settings import Settings
from tests.support import photo

RGB = photo(step=5)
DEEP = RGB.astype(np.uint16) * 250 + 3


def read(path, color_space="lab", **reading):
    return read_image(str(path), Reading(**reading), Settings(color_space=color_space)).raster


WRITERS = {
    "png": lambda path: Image.fromarray(RGB).save(path, "PNG"),
    "bmp": lambda path: Image.fromarray(RGB).save(path, "BMP"),
    "ppm": lambda path: Image.fromarray(RGB).save(path, "PPM"),
    "webp": lambda path: Image.fromarray(RGB).save(path, "WEBP", lossless=True),
    "lzw tiff": lambda path: tifffile.imwrite(path, RGB, compression="lzw", tile=(16, 16)),
    "planar tiff": lambda path: tifffile.imwrite(
        path, RGB.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
    "bigtiff": lambda path: tifffile.imwrite(path, RGB, bigtiff=True, byteorder=">"),
    "npy": lambda path: path.write_bytes(npy(RGB)),
}
LOSSY = {
    "jpeg": lambda path: Image.fromarray(RGB).save(path, "JPEG", quality=95),
    "progressive": lambda path: Image.fromarray(RGB).save(path, "JPEG", quality=95, progressive=True),
    "cmyk jpeg": lambda path: Image.fromarray(RGB).convert("CMYK").save(path, "JPEG", quality=95),
    "cmyk tiff": lambda path: Image.fromarray(RGB).convert("CMYK").save(path, "TIFF"),
    "ycbcr tiff": lambda path: Image.fromarray(RGB).convert("YCbCr").save(path, "TIFF"),
    "jpeg tiff": lambda path: tifffile.imwrite(path, RGB, compression="jpeg"),
    "palette tiff": lambda path: Image.fromarray(RGB).quantize().save(path, "TIFF"),
    "gif": lambda path: Image.fromarray(RGB).save(path, "GIF"),
    "avif": lambda path: Image.fromarray(RGB).save(path, "AVIF", quality=95),
    "mpo": lambda path: Image.fromarray(RGB).save(path, "MPO", save_all=True, append_images=[Image.new("RGB", (8, 8))]),
}


def npy(values, **options):
    buffer = io.BytesIO()
    np.save(buffer, values, **options)
    return buffer.getvalue()
