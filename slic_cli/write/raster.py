"""A raster to a file of the type that its extension names, from an array or from compressed tiles."""

import errno
import io
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from slic_cli.raster import Array
from slic_cli.read.guard import quiet
from slic_cli.read.header import Placement, whole
from slic_cli.write.arrays import Pieces, encode_npy, write_npy
from slic_cli.write.cells import Cells
from slic_cli.write.medical import write_nifti, write_nrrd
from slic_cli.write.ome_zarr import zarr_files
from slic_cli.write.png import encode_png
from slic_cli.write.tiff import encode_tiff
from slic_cli.write.tiled_tiff import TileStream, write_tiled_tiff
from slic_cli.write.tiles import Pyramid, cut_tiles

ZARR = ".ome.zarr"
_JPEG_QUALITY = 92


def encode_raster(
    extension: str, values: Array, cells: Cells, placement: Placement, shown: Array | None = None
) -> bytes | dict[str, bytes]:
    """The file's bytes or, for a folder, those of each file in it. `shown` is false where a map should look empty."""
    if extension == ".png":
        return encode_png(values, cells.palette)
    if extension == ".jpg":
        import imageio.v3 as iio  # slow to import

        return iio.imwrite("<bytes>", values, plugin="pillow", extension=".jpg", quality=_JPEG_QUALITY)
    if extension == ".npy":
        return encode_npy(values)
    if extension == ".nii.gz":
        write_nifti(file := io.BytesIO(), Pieces.of(values), placement)
        return file.getvalue()
    if extension == ".nrrd":
        return bytes_written(lambda path: write_nrrd(path, values, placement), extension)
    if extension == ZARR:
        pyramid = Pyramid.of(values.shape)
        tiles, _ = cut_tiles(values, cells, whole(values.shape), range(len(pyramid.levels)), pyramid.tile)
        return dict(zarr_files(pyramid, cells, placement, [tiles]))
    return encode_tiff(values, cells, placement, shown)


def bytes_written(write: Callable[[Path], None], extension: str) -> bytes:
    """For libraries that can only write to a path."""
    with tempfile.TemporaryDirectory() as folder:
        write(path := Path(folder, "file" + extension))
        return path.read_bytes()


def write_tiles(
    path: Path,
    extension: str,
    pyramid: Pyramid,
    cells: Cells,
    placement: Placement,
    tiles: TileStream,
    mask: TileStream | None,
    spare: Path,
) -> None:
    """Types that have no tiles are converted from a TIFF at `spare`, a band of rows at a time."""
    if extension == ZARR:
        for name, data in zarr_files(pyramid, cells, placement, tiles.batches):
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            (path / name).write_bytes(data)
    elif extension == ".tif":
        write_tiled_tiff(path, pyramid, cells, placement, tiles, mask)
    else:
        write_tiled_tiff(spare, pyramid, cells, replace(placement, geo=None), tiles)
        if extension in (".png", ".jpg"):
            _copy_as_picture(spare, path, extension)
        else:
            array = Pieces(pyramid.shape, cells.dtype, _bands_of_rows(spare))
            with path.open("wb") as file:
                if extension == ".npy":
                    write_npy(file, array)
                else:
                    write_nifti(file, array, placement)
        spare.unlink()


def _bands_of_rows(path: Path) -> Iterator[Array]:
    import tifffile  # slow to import

    with tifffile.TiffFile(path, is_ome=False) as tiff:
        for page in tiff.pages:
            rows, columns = page.shape
            for top, tiles in groupby(page.segments(maxworkers=1, buffersize=1 << 22), lambda tile: tile[1][2]):
                band = np.concatenate([np.asarray(values)[0, ..., 0] for values, *_ in tiles], axis=1)
                yield band[: rows - top, :columns]


def _copy_as_picture(source: Path, path: Path, extension: str) -> None:
    import rasterio.shutil

    from slic_cli.read import projection

    options = {"driver": "PNG", "zlevel": 1} if extension == ".png" else {"driver": "JPEG", "quality": _JPEG_QUALITY}
    with quiet(), projection.environment(GDAL_PAM_ENABLED=False, GDAL_CACHEMAX=256 << 20):
        try:
            rasterio.shutil.copy(source, path, **options)
        except Exception as error:  # GDAL reports a full disk with error types that rasterio keeps private
            raise OSError(errno.EIO, str(error)) from error
