"""Exact medians, from how often each value occurs in each superpixel.

Values are handled as unsigned keys of the same size that sort in the same order.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from slic_cli.core.faces import find_runs
from slic_cli.raster import Array, Raster
from slic_cli.regions.runs import Regions
from slic_cli.regions.tally import Tally, numbers_of


class Histogram(NamedTuple):
    """One band's values, sorted by row (the superpixel's place in the tally) and then by key."""

    rows: Array
    keys: Array
    counts: Array


def histogram(regions: Regions, raster: Raster, band: int) -> Histogram:
    rows = regions.paint(np.arange(len(regions.present), dtype=np.int32), -1)
    counted = rows >= 0 if raster.missing is None else (rows >= 0) & ~raster.missing[regions.inside][..., band]
    keys, distinct = _to_keys(numbers_of(raster)[regions.inside][..., band][counted]), None
    key_type, bits = keys.dtype, min(32, 8 * keys.itemsize)
    if keys.itemsize > 4:  # too long to share 64 bits with the row
        distinct, keys = np.unique(keys, return_inverse=True)
    packed = rows[counted].astype("uint32" if regions.slots << bits <= 1 << 32 else "int64") << bits
    np.bitwise_or(packed, keys, out=packed, casting="unsafe")
    packed.sort()
    runs = find_runs(packed)
    keys = runs.labels & ((1 << bits) - 1)
    keys = keys.astype(key_type) if distinct is None else distinct[keys]
    return Histogram((runs.labels >> bits).astype(np.int32), keys, runs.lengths.astype(np.uint32))


def with_medians(rows: Tally, regions: Regions, raster: Raster) -> Tally:
    """The tally of whole images, with its (bands, n) medians."""
    found = np.full(rows["count"].shape, np.nan)
    for band, sizes in enumerate(rows["count"]):
        _, keys, counts = histogram(regions, raster, band)
        ranks = (sizes.cumsum() - sizes + _middle_ranks(sizes))[:, sizes > 0]
        middle = keys[np.searchsorted(counts.cumsum(dtype=np.int64), ranks, side="right")]
        found[band, sizes > 0] = _mean_of_keys(middle, numbers_of(raster).dtype)
    return rows | {"median": found}


def median_of_parts(parts: Callable[[], Iterable[Histogram]], sizes: Array, dtype: np.dtype[Any]) -> Array:
    """One band's medians from the histograms of many windows, of which only one is in memory at a time.

    This is a radix selection: each pass over the parts settles one more byte of the middle values.
    """
    ranks, rows = _middle_ranks(sizes), np.arange(len(sizes))
    middle = np.zeros(ranks.shape, np.uint64)
    for shift in range(8 * dtype.itemsize - 8, -8, -8):
        table = np.zeros((*ranks.shape, 256), np.int64)
        for part in parts():
            leading = part.keys.astype(np.uint64) >> shift
            for known, counts in zip(middle, table, strict=True):
                fits = leading >> 8 == known[part.rows]
                cells = part.rows[fits] * 256 + (leading[fits] & 255).astype(np.intp)
                np.add.at(counts.ravel(), cells, part.counts[fits].astype(np.int64))
        np.cumsum(table, axis=-1, out=table)
        byte = (table > ranks[..., None]).argmax(axis=-1)
        ranks = ranks - np.where(byte > 0, table[[[0], [1]], rows, byte - 1], 0)
        middle = middle << 8 | byte.astype(np.uint64)
    found = np.full(len(sizes), np.nan)
    found[sizes > 0] = _mean_of_keys(middle[:, sizes > 0].astype(f"u{dtype.itemsize}"), dtype)
    return found


def _middle_ranks(sizes: Array) -> Array:
    return np.array([(sizes - 1) // 2, sizes // 2])


def _to_keys(values: Array) -> Array:
    bits, sign = values.view(f"u{values.itemsize}"), 1 << (8 * values.itemsize - 1)
    if values.dtype.kind == "f":
        return np.where(bits >= sign, ~bits, bits ^ sign)
    return bits ^ sign if values.dtype.kind == "i" else bits


def _mean_of_keys(keys: Array, dtype: np.dtype[Any]) -> Array:
    """The mean of the values that (2, n) keys stand for."""
    sign = 1 << (8 * dtype.itemsize - 1)
    if dtype.kind == "f":
        keys = np.where(keys >= sign, keys ^ sign, ~keys)
    elif dtype.kind == "i":
        keys = keys ^ sign
    return np.asarray((keys.view(dtype).astype(np.float64) / 2).sum(axis=0))
