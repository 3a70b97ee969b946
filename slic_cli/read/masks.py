"""Which pixels a mask keeps: those that are non-zero and not transparent, or those of some values."""

from collections.abc import Iterator

import numpy as np

from slic_cli.box import Box
from slic_cli.classes import classes_of_colors
from slic_cli.errors import ImageError
from slic_cli.raster import Array, Raster, any_band, is_nodata
from slic_cli.read.source import Source

SURVEY_PIXELS = 1 << 24
_INVERTING = np.arange(255, -1, -1).repeat(3).reshape(-1, 3)


class Mask:
    """Some masks can only be understood as a whole. Those are looked over once, so that all windows agree."""

    def __init__(self, source: Source, values: tuple[int, ...] | None = None) -> None:
        self._source, self._values, header = source, values, source.header
        if header.lossy and values not in (None, (0,)):
            raise ImageError("it is compressed as JPEG, which has changed its values: --mask-values needs PNG or TIFF")
        self._shown: Array | None = None
        self._cut: float | None = None
        self._is_cut_out = False
        # A palette in which black is not first, as optimisers leave it, means what it shows. ImageJ's does not.
        palette = None if np.array_equal(header.palette, _INVERTING) else header.palette  # type: ignore[arg-type]
        if palette is not None and palette[0].any() and header.nodata != 0:
            shown = any_band(palette > 0)
            if not all(shown.take(block.pixels, mode="clip").all() for block in self._survey()):
                self._shown = shown
        # JPEG leaves faint ripples round every edge.
        if header.lossy:
            self._cut = max(block.pixels.max() for block in self._survey()) // 2
        # A picture that is all black but for its transparency is a cut-out.
        if header.alpha is not None and not any(self._keeps(block).any() for block in self._survey()):
            self._is_cut_out = not all((block.pixels[..., header.alpha] > 0).all() for block in self._survey())

    def __call__(self, window: Box) -> Raster:
        choose = self._keeps if self._values is None else self._drops if self._values == (0,) else self._is_listed
        return Raster(choose(self._source.read(window))[..., None])

    def _drops(self, block: Raster) -> Array:
        """What the mask says to leave out. Where it says nothing, neither does its inverse."""
        pixels, nodata = block.pixels[..., 0], self._source.header.nodata
        dropped = ~self._keeps(block) & ~np.isnan(pixels)
        if nodata:
            dropped &= ~is_nodata(pixels, nodata)
        return np.asarray(dropped if block.valid is None else dropped & block.valid)

    def _is_listed(self, block: Raster) -> Array:
        """Values are numbered as the classes of a truth are."""
        header, pixels = self._source.header, block.pixels
        if not header.is_rgb and header.bands - (header.alpha is not None) > 1:
            raise ImageError(f"it has {header.bands} bands, and --mask-values needs one: save that band by itself")
        keep = np.isin(classes_of_colors(pixels[..., :3]) if header.is_rgb else pixels[..., 0], self._values or ())
        if header.alpha is not None:
            keep &= pixels[..., header.alpha] > 0
        return keep if block.valid is None else keep & block.valid

    def _survey(self) -> Iterator[Raster]:
        return map(self._source.read, Box.whole(self._source.header.extent).slabs(SURVEY_PIXELS))

    def _keeps(self, block: Raster) -> Array:
        header = self._source.header
        values = block.pixels if header.alpha is None else np.delete(block.pixels, header.alpha, axis=-1)
        if self._shown is not None:
            flags = self._shown.take(values, mode="clip")
        elif self._cut is not None:
            flags = values > self._cut
        else:
            flags = np.abs(values) > 0 if values.dtype.kind == "f" else values != 0
        keep = any_band(flags)
        if header.nodata or (header.nodata == 0 and self._shown is not None):
            keep &= any_band(~is_nodata(values, header.nodata))
        if header.alpha is not None:
            keep = (keep | self._is_cut_out) & (block.pixels[..., header.alpha] > 0)
        return keep if block.valid is None else keep & block.valid
