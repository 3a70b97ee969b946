"""A large raster in a type of file that has no tiles, from a tiled TIFF, a band of rows at a time."""

import errno
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from slic_cli.raster import Array
from slic_cli.read.guard import quiet

JPEG_QUALITY = 92


def bands_of_rows(path: Path) -> Iterator[Array]:
    import tifffile  # slow to import

    with tifffile.TiffFile(path, is_ome=False) as tiff:
        for page in tiff.pages:
            rows, columns = page.shape
            for top, tiles in groupby(page.segments(maxworkers=1, buffersize=1 << 22), lambda tile: tile[1][2]):
                band = np.concatenate([np.asarray(values)[0, ..., 0] for values, *_ in tiles], axis=1)
                yield band[: rows - top, :columns]


def copy_as_picture(source: Path, path: Path, extension: str) -> None:
    import rasterio.shutil

    from slic_cli.read import projection

    options = {"driver": "PNG", "zlevel": 1} if extension == ".png" else {"driver": "JPEG", "quality": JPEG_QUALITY}
    with quiet(), projection.environment(GDAL_PAM_ENABLED=False, GDAL_CACHEMAX=256 << 20):
        try:
            rasterio.shutil.copy(source, path, **options)
        except Exception as error:  # GDAL reports a full disk with error types that rasterio keeps private
            raise OSError(errno.EIO, str(error)) from error
