"""Tiled TIFF with overviews: a GeoTIFF as GDAL lays it out, or else a pyramidal OME-TIFF."""

import os
from collections.abc import Iterable
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from slic_cli.raster import Array
from slic_cli.read.placement import Placement
from slic_cli.write import tiff
from slic_cli.write.pixels import MASK, PixelType
from slic_cli.write.tiles import Pyramid, Tiles


class TileStream(NamedTuple):
    """Every tile of a raster, in any order, and the listing of them all."""

    batches: Iterable[Tiles]
    listing: Array

    @property
    def size(self) -> int:
        return int(self.listing[:, -1].sum())


def write_tiled_tiff(
    path: Path,
    pyramid: Pyramid,
    pixels: PixelType,
    placement: Placement,
    tiles: TileStream,
    mask: TileStream | None = None,
) -> None:
    """The pages are written empty, and then pointed at the places where the tiles go as they come.

    Those follow all the tags, from the smallest overview up and in reading order, which makes a GeoTIFF
    cloud-optimised. Only a GeoTIFF may have a `mask`.
    """
    import tifffile  # slow to import

    layers = [(pixels, tiles), *([] if mask is None else [(MASK, mask)])]
    _write_empty_pages(path, pyramid, placement, layers)
    # For each layer and level, the tiles' (2, planes, rows, columns) offsets and lengths.
    places = [_unplaced(pyramid, stream.listing) for _, stream in layers]
    with path.open("r+b") as file:

        def point_pages() -> None:
            file.seek(0)
            with tifffile.TiffFile(file, name=path.name, is_ome=False) as opened:
                if placement.is_georeferenced:
                    pages = zip(list(opened.pages), (level[:, 0] for layer in places for level in layer), strict=True)
                else:
                    stored = (one for page in opened.pages for one in (page, *(page.aspage().pages or ())))
                    wanted = (level[:, plane] for plane in range(pyramid.planes) for level in places[0])
                    pages = zip(list(stored), wanted, strict=True)
                for page, (offsets, lengths) in pages:
                    tags = page.aspage().tags
                    tags["TileOffsets"].overwrite(offsets.ravel().tolist(), dtype="Q" if opened.is_bigtiff else "I")
                    tags["TileByteCounts"].overwrite(lengths.ravel().tolist(), dtype="I")

        point_pages()  # which may move tags to the end, to make room
        end = file.seek(0, os.SEEK_END)
        for offsets, lengths in (layer[level] for level in reversed(range(len(pyramid.levels))) for layer in places):
            offsets[...] = end + lengths.cumsum().reshape(lengths.shape) - lengths
            end += int(lengths.sum())
        point_pages()
        for (_, stream), layer in zip(layers, places, strict=True):
            for level, *place, data in (tile for batch in stream.batches for tile in batch.each()):
                file.seek(layer[level][0][tuple(place)])
                file.write(data.data)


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
                # GDAL takes the nodata value of an overview from its own tags.
                options |= {"subfiletype": kind, "extratags": tiff.nodata_tags(pixels, placement)} if kind else main
                writer.write(repeat(b""), shape=shape + pixels.samples, tile=(pyramid.tile,) * 2, **options)


def _unplaced(pyramid: Pyramid, listing: Array) -> list[Array]:
    places = [np.zeros((2, pyramid.planes, *pyramid.grid(level)), np.int64) for level in range(len(pyramid.levels))]
    for level, own in enumerate(places):
        _, planes, rows, columns, lengths = listing[listing[:, 0] == level].T
        own[1, planes, rows, columns] = lengths
    return places
