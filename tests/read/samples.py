"""One small photograph, and ways to save it in each format."""

import io
import warnings

import numpy as np
import rasterio
import tifffile
from PIL import Image

from slic_cli.options import Reading
from slic_cli.settings import Settings
from tests.support import open_scene, photo

RGB = photo(step=5)
DEEP = RGB.astype(np.uint16) * 250 + 3


def scene(path, color_space="lab", bands=None, **reading):
    return open_scene(path, Reading(**reading), Settings(color_space=color_space, bands=bands))


def read(path, color_space="lab", **options):
    with scene(path, color_space, **options) as opened:
        return opened.read()


def geotiff(path, values, pixel=10, corner=(500_000, 4_000_000), driver="GTiff", palette=None, **profile):
    """Save (rows, columns[, bands]) through GDAL, by default in UTM."""
    bands = np.atleast_3d(values).transpose(2, 0, 1)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(pixel, 0, corner[0], 0, -pixel, corner[1])}
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", driver, *bands.shape[::-1], dtype=bands.dtype, **place | profile) as file,
    ):
        file.write(bands)
        if palette:
            file.write_colormap(1, palette)
    return path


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
