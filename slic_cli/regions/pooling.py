"""From values that cover the image, at any resolution, to one for each superpixel, and back."""

import math
from typing import Any

import numpy as np

from slic_cli.bare import ChannelAxis
from slic_cli.core.faces import unravel
from slic_cli.errors import SettingError
from slic_cli.raster import Array, describe
from slic_cli.regions.runs import Regions, ranges

_SAME_PROPORTIONS = 1e-9
# What painted values widen to, in this order, until they hold a fill of whole numbers or of floats.
_TYPES = {False: ("bool", "uint8", "int8", "uint16", "int16", "int32"), True: ("bool", "float32")}


def pool(regions: Regions, values: Array, channel_axis: ChannelAxis) -> Array:
    """Each cell of `values` counts by the area that it shares with a superpixel. The values are never resized."""
    from scipy.sparse import csr_array

    shape = regions.labels.shape
    if values.dtype.kind not in "buif" or values.ndim - len(shape) not in (0, 1) or 0 in values.shape:
        raise SettingError(
            "values",
            f"must be numbers with {len(shape)} axes like the labels, and channels last if there are any, "
            f"not {values.dtype} of shape {describe(values.shape)}",
        )
    values = _channels_last(values, shape, channel_axis)
    grid, channels = values.shape[: len(shape)], values.shape[len(shape) :]
    rows, cells, weights = _shared_areas(regions, grid)
    weights /= np.bincount(rows, weights)[rows]
    dtype = np.float32 if values.dtype in (np.float16, np.float32) else np.float64
    matrix = csr_array((weights, (rows, cells)), shape=(len(regions.present), math.prod(grid))).astype(dtype)
    numbers = np.ma.filled(values.reshape(-1, *channels).astype(dtype, copy=False), np.nan)
    if np.isfinite(means := np.asarray(matrix @ numbers)).all():
        return means
    is_known = np.isfinite(numbers)
    with np.errstate(invalid="ignore"):
        return np.asarray((matrix @ np.where(is_known, numbers, 0)) / (matrix @ is_known.astype(dtype)))


def _channels_last(values: Array, shape: tuple[int, ...], channel_axis: ChannelAxis) -> Array:
    def misfit(grid: tuple[int, ...]) -> float:
        return float(np.ptp(np.log(np.divide(grid, shape))))

    if channel_axis not in ("auto", None, *range(-values.ndim, values.ndim)) or (
        channel_axis != "auto" and (channel_axis is None) != (values.ndim == len(shape))
    ):
        raise SettingError("channel_axis", f"is {channel_axis}, which does not fit values of {describe(values.shape)}")
    if channel_axis != "auto":
        return values if channel_axis is None else np.moveaxis(values, int(channel_axis), -1)
    if values.ndim == len(shape) or (last := values.shape[:-1]) == shape:
        return values
    first = values.shape[1:]
    # Networks give square maps, whatever the image's proportions.
    is_square = len(set(first)) == 1 < len(set(last))
    if first == shape or is_square or 2 * misfit(first) < misfit(last) - _SAME_PROPORTIONS:
        raise SettingError(
            "channel_axis",
            f"is needed, since values of {describe(values.shape)} look channels-first: pass 0, or -1 if they are not",
        )
    return values


def paint(regions: Regions, rows: Array, fill: Array) -> Array:
    if rows.shape[:1] != (count := len(regions.present),):
        raise SettingError(
            "values", f"must have a row for each of the {count} superpixels, not the shape {describe(rows.shape)}"
        )
    dtype = rows.dtype
    if dtype.kind in "buif":
        if fill.dtype.kind not in "buifc":
            raise SettingError("fill", f"must be a number, such as 0 or NaN, not {fill.tolist()!r}")
        types: tuple[Any, ...] = (*_TYPES[fill.dtype.kind == "f"], fill.dtype)
        wider = (np.promote_types(dtype, one) for one in types)
        dtype = next(one for one in wider if _holds(one, fill))
    elif fill.dtype.kind in "US":
        dtype = np.promote_types(dtype, fill.dtype)
    painted = regions.paint(np.ma.getdata(rows).astype(dtype))
    is_masked = np.ma.isMaskedArray(rows) and regions.paint(np.ma.getmaskarray(rows))
    if fill.any() or is_masked is not False:
        invalid = (regions.labels < regions.start).reshape(regions.labels.shape + (1,) * (rows.ndim - 1))
        try:
            np.copyto(painted, fill, "unsafe", where=invalid | is_masked)
        except ValueError:
            raise SettingError(
                "fill", f"must be one value, one for each channel, or of {describe(painted.shape)}"
            ) from None
    return painted if is_masked is False else np.ma.MaskedArray(painted, is_masked)


def _holds(dtype: np.dtype[Any], fill: Array) -> bool:
    """A float32 holds 0.1 as well as it can, but no whole number may change."""
    with np.errstate(invalid="ignore", over="ignore"):
        cast = fill.astype(dtype)
        if fill.dtype.kind not in "buif":
            return bool(np.can_cast(fill.dtype, dtype))
        is_near = dtype.kind == "f" and dtype.itemsize > 2 and np.isfinite(cast) & (fill != np.rint(fill))
        return bool(((cast == fill) | (np.isnan(fill) & (dtype.kind == "f")) | is_near).all())


def _shared_areas(regions: Regions, grid: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """(superpixel's row, flat cell, area) for each piece of a run that lies in one cell of the grid."""
    runs, shape = regions.sorted_runs, regions.labels.shape
    run = np.arange(len(runs.starts))
    cells, weights = np.zeros(len(run), np.intp), np.ones(len(run))
    for axis, first in enumerate(unravel(runs.starts, shape)):
        # In these units a pixel is `count` long and a cell is `size` long, so every overlap is a whole number.
        size, count = shape[axis], grid[axis]
        low = first[run] * count
        high = low + (runs.lengths[run] if axis == len(shape) - 1 else 1) * count
        spans = (high - 1) // size - low // size + 1
        cell = ranges(low // size, spans)
        run, cells, weights, low, high = (np.repeat(each, spans) for each in (run, cells, weights, low, high))
        weights *= np.minimum(high, (cell + 1) * size) - np.maximum(low, cell * size)
        cells = cells * count + cell
    return np.searchsorted(regions.present, runs.labels)[run], cells, weights
