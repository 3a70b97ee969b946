"""Tiled TIFF with overviews: a GeoTIFF as GDAL lays it out, or else a pyramidal OME-TIFF."""

import os
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from slic_cli.raster import Array
from slic_cli.read.placement import Placement
from slic_cli.write import tiff
from slic_cli.write.pixels import MASK, PixelType
from slic_cli.write.tiles import Pyramid, Tiles


class TileStream(NamedTuple):
    """Every tile of a raster, in any order, and their bytes in all."""

    batches: Iterable[Tiles]
    size: int


def write_tiled_tiff(
    path: Path,
    pyramid: Pyramid,
    pixels: PixelType,
    placement: Placement,
    tiles: TileStream,
    mask: TileStream | None = None,
) -> None:
    """The pages are written empty, the tiles are appended as they come, and the pages are then pointed at them.

    Only a GeoTIFF may have a `mask`.
    """
    import tifffile  # slow to import

    layers = [(pixels, tiles), *([] if mask is None else [(MASK, mask)])]
    _write_empty_pages(path, pyramid, placement, layers)
    with path.open("r+b") as file:
        file.seek(0, os.SEEK_END)
        places = [_append(file, pyramid, stream) for _, stream in layers]
        file.seek(0)
        with tifffile.TiffFile(file, name=path.name, is_ome=False) as opened:
            if placement.is_georeferenced:
                pages = zip(opened.pages, (level[:, 0] for layer in places for level in layer), strict=True)
            else:
                stored = (one for page in opened.pages for one in (page, *(page.aspage().pages or ())))
                wanted = (level[:, plane] for plane in range(pyramid.planes) for level in places[0])
                pages = zip(stored, wanted, strict=True)
            for page, (offsets, lengths) in pages:
                tags = page.aspage().tags
                tags["TileOffsets"].overwrite(offsets.ravel().tolist(), dtype="Q" if opened.is_bigtiff else "I")
                tags["TileByteCounts"].overwrite(lengths.ravel().tolist(), dtype="I")


def _write_empty_pages(
    path: Path, pyramid: Pyramid, placement: Placement, layers: list[tuple[PixelType, TileStream]]
) -> None:
    size, is_geo = sum(stream.size for _, stream in layers), placement.is_georeferenced
    main = tiff.describe(layers[0][0], placement, "ZYX"[-len(pyramid.shape) :], size, ome=not is_geo)
    if not is_geo:
        main["subifds"] = len(pyramid.levels) - 1
    count = pyramid.planes * sum(rows * columns for rows, columns in map(pyramid.grid, range(len(pyramid.levels))))
    with path.open("wb") as file, tiff.open_writer(file, main, size, count) as writer:
        for pixels, _ in layers:
            for level, shape in enumerate(pyramid.levels):
                kind = tiff.OVERVIEW_PAGE * (level > 0) + tiff.MASK_PAGE * (pixels is MASK)
                options = tiff.page_options(pixels) | tiff.palette_options(pixels)
                options |= {"subfiletype": kind} if kind else main
                writer.write(repeat(b""), shape=shape + pixels.samples, tile=(pyramid.tile,) * 2, **options)


def _append(file: Any, pyramid: Pyramid, stream: TileStream) -> list[Array]:
    """Copy the tiles. For each level, return their (2, planes, rows, columns) offsets and lengths."""
    places = [np.zeros((2, pyramid.planes, *pyramid.grid(level)), np.int64) for level in range(len(pyramid.levels))]
    for tiles in stream.batches:
        levels, planes, rows, columns, lengths = tiles.listing.T
        found = np.stack([file.tell() + np.cumsum(lengths) - lengths, lengths])
        for level in np.unique(levels):
            at = levels == level
            places[level][:, planes[at], rows[at], columns[at]] = found[:, at]
        file.write(tiles.data.data)
    return places
