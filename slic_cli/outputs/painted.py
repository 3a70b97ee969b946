"""A TIFF in which each superpixel holds a given value, placed like its labels."""

from functools import partial
from pathlib import Path

import numpy as np

from slic_cli.outputs.staging import SharedTable
from slic_cli.outputs.tiling import Layer, Tiling, add_overviews, write_layer
from slic_cli.raster import Array, Window
from slic_cli.read.header import Placement, whole
from slic_cli.regions.windowed import StoredLabels
from slic_cli.scratch import Arrays, Scratch
from slic_cli.write.cells import Cells
from slic_cli.write.tiff import encode_tiff


def write_painted(
    path: Path,
    labels: StoredLabels,
    table: Array,
    nodata: float,
    placement: Placement,
    scratch: Scratch,
    in_windows: bool,
) -> None:
    """`table` has a value for each id. Invalid pixels get `nodata`. `scratch` must be new, or hold this same work."""
    cells = Cells(table.dtype, nodata=nodata, is_painted=True)
    if not in_windows:
        ids = labels.read(whole(labels.shape))
        path.write_bytes(encode_tiff(np.append(table, np.array(nodata, table.dtype))[ids], cells, placement))
        return
    tiling = Tiling.of(labels.shape)
    paint = partial(_paint, tiling, labels, SharedTable(scratch, "values", table, nodata), cells)
    layers = {"painted": Layer("painted", cells, (scratch.map("paint", paint, tiling.windows()),))}
    write_layer(path, ".tif", tiling, add_overviews(scratch, "paint", tiling, layers)["painted"], None, placement)


def _paint(tiling: Tiling, labels: StoredLabels, table: SharedTable, cells: Cells, window: Window) -> Arrays:
    return tiling.cut("painted", table.look_up(labels.read(window)), cells, window)
