"""Decoded pixels that wait on disk, so that all windows and all workers together decode an image only once."""

from collections.abc import Callable
from pathlib import Path

from slic_cli import scratch, system
from slic_cli.box import Box
from slic_cli.raster import Raster, join_rasters
from slic_cli.read.header import Header, Read

_TILE = {2: (1024, 1024), 3: (16, 256, 256)}


def read_through(folder: Path, decode: Read, header: Header, box: Box) -> Raster:
    """A box, from the tiles in `folder`. Those that are not there yet are decoded first."""
    extent = header.extent
    steps = _TILE[len(extent)]

    def path_of(tile: Box) -> Path:
        return folder / f"{'-'.join(map(str, tile.corner))}.npz"

    def fill(tile: Box) -> None:
        decoded = tile.aligned(header.chunks or extent, extent).aligned(steps, extent)
        folder.mkdir(parents=True, exist_ok=True)
        with system.file_lock(f"{path_of(decoded)}.lock"):
            if not path_of(tile).exists():  # or another worker has just done it
                for slab in decoded.tiles(decoded.shape if len(extent) == 2 else (steps[0], *extent[1:])):
                    _store_tiles(decode(slab), slab, steps, path_of)

    tiles = box.aligned(steps, extent).tiles(steps)
    for tile in tiles:
        if not path_of(tile).exists():
            fill(tile)
    return join_rasters(box, ((tile, Raster(**scratch.load(path_of(tile)))) for tile in tiles))


def _store_tiles(raster: Raster, box: Box, steps: tuple[int, ...], path_of: Callable[[Box], Path]) -> None:
    for tile in box.tiles(steps):
        arrays = zip(Raster._fields, raster.crop(tile.relative_to(box))[:3], strict=False)
        scratch.store(path_of(tile), {name: values for name, values in arrays if values is not None})
