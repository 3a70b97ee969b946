"""The windows in which a large raster is cut into tiles, and the stages that make its overviews."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from slic_cli.box import Box
from slic_cli.raster import Array, Raster, join_rasters
from slic_cli.read.header import Header
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.write.deflate import deflate, inflate
from slic_cli.write.pixels import PixelType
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
    def of(cls, shape: tuple[int, ...], source: Header) -> "Tiling":
        """In windows that suit the size of the source's pixels, and its chunks."""
        pyramid, chunks, bytes_each = Pyramid.of(shape), source.chunks, source.nbytes // source.pixels
        tile = pyramid.tile
        tiles = max(1, min(_WINDOW_PIXELS, _WINDOW_BYTES // bytes_each) // tile**2)
        if len(shape) == 3:
            return cls(pyramid, (tiles, tile, tile))
        down = 1 << (tiles.bit_length() - 1) // 2
        if chunks is not None and chunks[-1] > down * tile:  # strips, which each window across would decode again
            return cls(pyramid, (tile, tile << tiles.bit_length() - 1))
        return cls(pyramid, (down * tile, down * tile))

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Tiling":
        """With one window."""
        pyramid = Pyramid.of(shape)
        return cls(pyramid, (*shape[:-2], *[pyramid.tile << len(pyramid.levels)] * 2))

    @property
    def levels(self) -> range:
        """Those at which a window is still whole tiles."""
        halvings = (min(self.step[-2:]) // self.pyramid.tile).bit_length()
        return range(self.level, min(self.level + halvings, len(self.pyramid.levels)))

    def windows(self) -> list[Box]:
        return Box.whole(self.pyramid.levels[self.level]).tiles(self.step)

    def cut(self, values: Array, pixels: PixelType, window: Box) -> Arrays:
        """A window's tiles, and the reduced pixels that further overviews are made from."""
        tiles, rest = cut_tiles(values, pixels, window, self.levels, self.pyramid.tile)
        return {"listing": tiles.listing, "data": tiles.data, "rest": deflate(rest)}

    def stream(self, parts: Stage, pixels: PixelType, scratch: Scratch, name: str) -> TileStream:
        """All tiles, from what `cut` gave for each window. Runs a stage wherever a tile spans several windows."""
        stages, tiling = [parts], self
        while tiling.levels.stop < len(self.pyramid.levels):
            factors = (1, 1 << len(tiling.levels), 1 << len(tiling.levels))[-len(self.step) :]
            pieces = defaultdict(list)
            for index, window in enumerate(tiling.windows()):
                place = window.reduced(factors)
                pieces[place.reduced(self.step).corner].append((index, place))
            tiling = replace(tiling, level=tiling.levels.stop)
            items = [(window, pieces[window.reduced(self.step).corner]) for window in tiling.windows()]
            stages.append(
                scratch.map(f"overviews-{tiling.level}-{name}", partial(tiling._overview, stages[-1], pixels), items)
            )
        listing = np.concatenate([part["listing"] for stage in stages for part in stage])
        return TileStream((Tiles(part["listing"], part["data"]) for stage in stages for part in stage), listing)

    def _overview(self, finer: Stage, pixels: PixelType, item: tuple[Box, list[tuple[int, Box]]]) -> Arrays:
        window, places = item
        pieces = (
            (place, Raster(inflate(finer[at]["rest"], pixels.dtype, place.shape + pixels.samples)))
            for at, place in places
        )
        return self.cut(join_rasters(window, pieces).pixels, pixels, window)
