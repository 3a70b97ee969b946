"""A raster's file, from the parts in which it is drawn: one whole image, runs of frames, or windows."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from slic_cli.box import Box
from slic_cli.raster import Array, Streamed
from slic_cli.read.placement import NOWHERE, Placement
from slic_cli.read.profiles import icc_of
from slic_cli.scratch import Arrays, Scratch, Stage, group_of
from slic_cli.write import convert, tiff
from slic_cli.write.arrays import write_npy
from slic_cli.write.medical import write_nifti, write_nrrd
from slic_cli.write.ome_zarr import write_zarr
from slic_cli.write.pixels import MASK, PixelType
from slic_cli.write.png import encode_png
from slic_cli.write.sidecars import aux_xml
from slic_cli.write.tiled_tiff import write_tiled_tiff
from slic_cli.write.tiling import Tiling

ZARR = ".ome.zarr"


@dataclass(frozen=True)
class RasterFile:
    """Workers `encode` its parts, so that `join` only moves bytes.

    has_mask    whether it is a GeoTIFF with a mask, with which GDAL hides the invalid pixels
    has_frames  whether the first axis of `shape` counts frames
    tiling      set for a file of tiles with overviews
    """

    extension: str
    shape: tuple[int, ...]
    pixels: PixelType
    placement: Placement
    has_mask: bool = False
    has_frames: bool = False
    tiling: Tiling | None = None

    def sidecar(self) -> bytes | None:
        """The .aux.xml in which GDAL finds what the file itself cannot say."""
        crs = self.placement.crs if self.extension == ".tif" else None
        names = self.pixels.names if self.extension in (".tif", ".png") else None
        return aux_xml(crs, names) if crs or names else None

    def encode(self, values: Array, valid: Array | None, box: Box) -> Arrays:
        """`valid` is for the mask, if it has one."""
        if valid is not None and self.pixels.nodata is not None:  # GDAL ignores the nodata of a file with a mask
            valid = valid & (values != self.pixels.nodata)
        if self.tiling is not None:
            mask = {} if valid is None else {"mask": self.tiling.cut(valid, MASK, box)}
            return {"values": self.tiling.cut(values, self.pixels, box), **mask}
        if not self.has_frames:
            return {"file": self._whole(values, valid)}
        planes = values.reshape(-1, *self.shape[-2:], *self.pixels.samples)
        pages = list(map(self.pixels.compress, [planes] if self.extension == ".npy" else planes))
        return {"pages": b"".join(pages), "ends": np.cumsum([0, *map(len, pages)])}

    def join(self, parts: Stage, scratch: Scratch, name: str, temporary: Callable[[], Path]) -> bytes | Path:
        """The file's bytes, or the temporary path that holds it. `name` is for its stages."""
        if self.tiling is not None:
            self._join_tiles(path := temporary(), self.tiling, parts, scratch, name)
        elif self.has_frames:
            self._join_frames(path := temporary(), parts)
        else:
            return bytes(parts[0]["file"])
        return path

    def _whole(self, values: Array, shown: Array | None) -> bytes:
        if self.extension == ".png":
            return encode_png(values, self.pixels.palette, self.pixels.profile)
        if self.extension == ".tif":
            return tiff.encode_tiff(values, self.pixels, self.placement, shown)
        if self.extension == ".jpg":
            import imageio.v3 as iio  # slow to import

            options: dict[str, Any] = {
                "quality": convert.JPEG_QUALITY,
                "icc_profile": icc_of(self.pixels.profile, is_rgb=self.pixels.is_rgb),
            }
            return bytes(iio.imwrite("<bytes>", values, plugin="pillow", extension=".jpg", **options))
        self._write_array(file := io.BytesIO(), Streamed.of(values))
        return file.getvalue()

    def _write_array(self, file: BinaryIO, array: Streamed) -> None:
        if self.extension == ".npy":
            write_npy(file, array)
        else:
            (write_nrrd if self.extension == ".nrrd" else write_nifti)(file, array, self.placement)

    def _join_frames(self, path: Path, parts: Stage) -> None:
        def pages() -> Iterator[bytes]:
            for data, ends in (part.values() for part in parts):
                yield from (bytes(data[start:stop]) for start, stop in pairwise(ends.tolist()))

        with path.open("wb") as file:
            if self.extension == ".npy":
                write_npy(
                    file, Streamed(self.shape, self.pixels.dtype, (self.pixels.expand(page, (-1,)) for page in pages()))
                )
            else:
                size = sum(int(part["ends"][-1]) for part in parts)
                tiff.write_frames(file, pages(), self.shape, self.pixels, self.placement, size)

    def _join_tiles(self, path: Path, tiling: Tiling, parts: Stage, scratch: Scratch, name: str) -> None:
        tiles = tiling.stream(group_of(parts, "values"), self.pixels, scratch, name)
        if self.extension == ZARR:
            write_zarr(path, tiling.pyramid, self.pixels, self.placement, tiles.batches)
        elif self.extension == ".tif":
            mask = tiling.stream(group_of(parts, "mask"), MASK, scratch, f"{name}-mask") if self.has_mask else None
            write_tiled_tiff(path, tiling.pyramid, self.pixels, self.placement, tiles, mask)
        else:
            write_tiled_tiff(tiled := path.with_suffix(".tif"), tiling.pyramid, self.pixels, NOWHERE, tiles)
            if self.extension in (".png", ".jpg"):
                convert.copy_as_picture(tiled, path, self.extension)
            else:
                with path.open("wb") as file:
                    self._write_array(file, Streamed(self.shape, self.pixels.dtype, convert.bands_of_rows(tiled)))
            tiled.unlink()
