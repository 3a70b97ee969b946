"""The stages that turn windows of large rasters into tiles and overviews, and the joining of those into files."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from slic_cli.raster import Array, Window
from slic_cli.read.header import Placement, shape_of
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.write.cells import Cells
from slic_cli.write.deflate import deflate, inflate
from slic_cli.write.raster import write_tiles
from slic_cli.write.tiled_tiff import TileStream
from slic_cli.write.tiles import Pyramid, Tiles, cut_tiles

_WINDOW_PIXELS, _WINDOW_BYTES = 1 << 22, 1 << 26


@dataclass(frozen=True)
class Tiling:
    """Windows of `step` pixels over one level of a pyramid. Their rows and columns are whole tiles, a power of two."""

    pyramid: Pyramid
    step: tuple[int, ...]
    level: int = 0

    @classmethod
    def of(cls, shape: tuple[int, ...], bytes_each: int = 1, chunks: tuple[int, ...] | None = None) -> "Tiling":
        """For a source with pixels of that size, stored in such `chunks`."""
        pyramid = Pyramid.of(shape)
        tile = pyramid.tile
        tiles = max(1, min(_WINDOW_PIXELS, _WINDOW_BYTES // bytes_each) // tile**2)
        if len(shape) == 3:
            return cls(pyramid, (tiles, tile, tile))
        down = 1 << (tiles.bit_length() - 1) // 2
        if chunks is not None and chunks[1] > down * tile:  # strips, which each window across would decode again
            return cls(pyramid, (tile, tile << tiles.bit_length() - 1))
        return cls(pyramid, (down * tile, down * tile))

    @property
    def levels(self) -> range:
        """Those at which a window is still whole tiles."""
        halvings = (min(self.step[-2:]) // self.pyramid.tile).bit_length()
        return range(self.level, min(self.level + halvings, len(self.pyramid.levels)))

    def windows(self) -> list[Window]:
        spans = (
            [slice(start, min(start + step, size)) for start in range(0, size, step)]
            for size, step in zip(self.pyramid.levels[self.level], self.step, strict=True)
        )
        return list(product(*spans))

    def cut(self, layer: str, values: Array, cells: Cells, window: Window) -> Arrays:
        """A task's result for one raster: its tiles, and the reduced pixels that further overviews are made from."""
        tiles, rest = cut_tiles(values, cells, window, self.levels, self.pyramid.tile)
        return {
            f"{layer}.listing": tiles.listing,
            f"{layer}.data": tiles.data,
            f"{layer}.rest": np.frombuffer(deflate(rest), np.uint8),
            f"{layer}.rest_shape": np.array(rest.shape),
        }


@dataclass(frozen=True)
class Layer:
    """One raster, and the stages that hold its tiles, from full size down."""

    name: str
    cells: Cells
    stages: tuple[Stage, ...]

    def stream(self) -> TileStream:
        listing, data = f"{self.name}.listing", f"{self.name}.data"
        size = sum(int(part[listing][:, -1].sum()) for stage in self.stages for part in stage.each(listing))
        batches = (Tiles(part[listing], part[data]) for stage in self.stages for part in stage.each(listing, data))
        return TileStream(batches, size)


def add_overviews(scratch: Scratch, name: str, tiling: Tiling, layers: Mapping[str, Layer]) -> dict[str, Layer]:
    """Run the stages for the levels at which a tile spans several windows."""
    layers = dict(layers)
    while layers and tiling.levels.stop < len(tiling.pyramid.levels):
        factors = (1, 1 << len(tiling.levels), 1 << len(tiling.levels))[-len(tiling.step) :]
        pieces = defaultdict(list)
        for index, window in enumerate(tiling.windows()):
            corner = [part.start // factor for part, factor in zip(window, factors, strict=True)]
            pieces[tuple(at - at % step for at, step in zip(corner, tiling.step, strict=True))].append((index, corner))
        tiling = replace(tiling, level=tiling.levels.stop)
        items = [(window, pieces[tuple(part.start for part in window)]) for window in tiling.windows()]
        stage = scratch.map(f"overviews{tiling.level}-{name}", partial(_overview, tiling, layers), items)
        layers = {key: replace(layer, stages=(*layer.stages, stage)) for key, layer in layers.items()}
    return layers


def _overview(tiling: Tiling, layers: Mapping[str, Layer], item: tuple[Window, list[tuple[int, list[int]]]]) -> Arrays:
    window, pieces = item
    result: Arrays = {}
    for name, layer in layers.items():
        values = np.empty((*shape_of(window), *layer.cells.samples), layer.cells.dtype)
        for index, corner in pieces:
            data, shape = layer.stages[-1].load(index, f"{name}.rest", f"{name}.rest_shape").values()
            piece = inflate(data, values.dtype, tuple(shape[-values.ndim :]))
            starts = (at - part.start for at, part in zip(corner, window, strict=True))
            values[tuple(slice(at, at + size) for at, size in zip(starts, piece.shape, strict=False))] = piece
        result |= tiling.cut(name, values, layer.cells, window)
    return result


def write_layer(
    path: Path, extension: str, tiling: Tiling, layer: Layer, mask: Layer | None, placement: Placement
) -> None:
    spare = layer.stages[0].folder / "converting.tif"
    hidden = None if mask is None else mask.stream()
    write_tiles(path, extension, tiling.pyramid, layer.cells, placement, layer.stream(), hidden, spare)
