"""What each superpixel holds, as sums that can be joined across the parts of an image.

A tally is a dict of arrays whose last axis counts superpixels, in the order of their ids:

    id, area, perimeter      (n,)              ids are from 0
    position, low, high      (axes, n)         the sum of the coordinates, and the bounding box
    moments                  (axes, axes, n)   sums of the products of coordinates
    count, sum               (bands, n)        the values that are not missing, and their sum
    squares, min, max        (bands, n)        `squares` is the sum of squared differences from the mean
    roughness, sides         (bands, n)        absolute differences between side neighbours, and how many there are
    color                    (features, n)     the sum of the working colours
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from slic_cli.core.color import Tone
from slic_cli.core.faces import along, unravel
from slic_cli.core.kernels.select import gather_planes
from slic_cli.raster import Array, Raster
from slic_cli.regions.runs import Regions, group_starts, ranges

Tally: TypeAlias = dict[str, Array]
# Gives (features, n) working colours for n pixels, from their (bands, n) values or else their flat indices.
Colors: TypeAlias = Callable[[Array, Array], Array]

# What to find out about the superpixels. The last three are the choices of --statistics.
Need: TypeAlias = Literal[
    "sums", "spread", "positions", "colors", "pairs", "votes", "parents", "outlines", "median", "texture", "shape"
]
Wanted: TypeAlias = frozenset[Need]
FOR_FEATURES: Wanted = frozenset({"sums", "spread", "positions", "votes"})
FOR_GRAPH: Wanted = FOR_FEATURES | {"colors", "pairs"}
FOR_MERGING: Wanted = frozenset({"sums", "positions", "pairs", "parents"})

_CHUNK_VALUES = 1 << 17
_JOINED_BY = {"id": np.minimum, "low": np.minimum, "min": np.minimum, "high": np.maximum, "max": np.maximum}


def colors_of(tone: Tone) -> Colors:
    def colors(values: Array, _: Array) -> Array:
        if not values.size:  # one pixel shows how many features there are
            return tone.colors(np.zeros((1, len(tone.bands)), values.dtype))[:, :0]
        return tone.colors((values if tone.bands == tuple(range(len(values))) else values[list(tone.bands)]).T)

    return colors


def tally(
    regions: Regions,
    raster: Raster | None,
    wanted: Wanted,
    colors: Colors | None = None,
    *,
    origin: Sequence[int] | None = None,
    known: Tally | None = None,
) -> Tally:
    """Measure what is wanted and not yet `known`. Ids are the slots less one.

    For a window, `origin` is its first pixel, and `raster` includes the rim if texture is wanted.
    """
    made = dict(known or {"id": regions.present - 1, "area": regions.area[regions.present]})
    if "positions" in wanted and "position" not in made:
        made |= _geometry(regions, origin)
    if "shape" in wanted and "moments" not in made:
        made["moments"] = _moments(regions, origin)
    if raster is None:
        return made
    pixels, missing = numbers_of(raster), raster.missing
    if "texture" in wanted and "sides" not in made:
        made |= _texture(regions, pixels, missing)
    pixels, missing = pixels[regions.inside], None if missing is None else missing[regions.inside]
    spread, colors = (
        "spread" in wanted and "min" not in made,
        colors if "colors" in wanted and "color" not in made else None,
    )
    if spread or colors:
        made |= _values(regions, pixels, missing, spread, colors)
    if "sums" in wanted and "sum" not in made:
        made |= band_sums(regions, pixels, missing)
    return made


def numbers_of(raster: Raster) -> Array:
    return raster.pixels.view(np.uint8) if raster.pixels.dtype == bool else raster.pixels


def join(parts: Sequence[Mapping[str, Array]]) -> Tally:
    """One tally from several, which may share superpixels."""
    whole = dict(parts[0])
    if len(parts) > 1:
        whole = {name: np.concatenate([part[name] for part in parts], axis=-1) for name in whole}
    if (np.diff(whole["id"]) > 0).all():
        return whole
    whole = select(whole, np.argsort(whole["id"], kind="stable"))
    firsts = group_starts(whole["id"])
    with np.errstate(invalid="ignore", over="ignore"):
        joined = {name: _JOINED_BY.get(name, np.add).reduceat(rows, firsts, axis=-1) for name, rows in whole.items()}
        if "squares" in whole:
            # Each part's squares are about its own mean, so add its distance from the common one (Chan et al., 1979).
            shift = _mean(whole) - np.repeat(_mean(joined), np.diff(firsts, append=len(whole["id"])), axis=1)
            joined["squares"] += np.add.reduceat(whole["count"] * shift * shift, firsts, axis=1)
    return joined


def select(rows: Mapping[str, Array], which: Array) -> Tally:
    return {name: values[..., which] for name, values in rows.items()}


def band_sums(regions: Regions, pixels: Array, missing: Array | None) -> Tally:
    """`count` and `sum` alone, which is quicker than the whole table."""
    if missing is None:
        count = regions.area[None].repeat(pixels.shape[-1], axis=0)
    else:
        count, pixels = regions.sums(~missing).astype(np.int64), np.where(missing, 0, pixels)
    return select({"count": count, "sum": regions.sums(pixels)}, regions.present)


def _mean(rows: Tally) -> Array:
    return np.asarray(rows["sum"] / np.maximum(rows["count"], 1))


def _run_ends(regions: Regions, origin: Sequence[int] | None) -> tuple[Array, Array]:
    """(axes, runs) coordinates of the first and last pixel of each sorted run."""
    runs = regions.sorted_runs
    first = np.array(unravel(runs.starts, regions.labels.shape)[regions.axes.start :], np.int64)
    if origin is not None:
        first += np.array(origin)[:, None]
    last = first.copy()
    last[-1] += runs.lengths - 1
    return first, last


def _geometry(regions: Regions, origin: Sequence[int] | None) -> Tally:
    runs, (first, last) = regions.sorted_runs, _run_ends(regions, origin)
    firsts = group_starts(runs.labels)
    return {
        "position": np.add.reduceat((first + last) * runs.lengths, firsts, axis=1) >> 1,
        "low": np.minimum.reduceat(first, firsts, axis=1),
        "high": np.maximum.reduceat(last, firsts, axis=1),
        "perimeter": regions.perimeter[regions.present],
    }


def _moments(regions: Regions, origin: Sequence[int] | None) -> Array:
    """These may wrap round in 64 bits. That cancels when they are moved to the centroid."""
    runs, (first, _) = regions.sorted_runs, _run_ends(regions, origin)
    length = runs.lengths.astype(np.int64)
    products = first[:, None] * first * length
    # A run's pixels lie 0, 1, ..., length - 1 further along the last axis than its first.
    offsets = length * (length - 1) // 2
    products[-1] += first * offsets
    products[:, -1] += first * offsets
    products[-1, -1] += offsets * (2 * length - 1) // 3
    return np.add.reduceat(products, group_starts(runs.labels), axis=-1)


def _texture(regions: Regions, pixels: Array, missing: Array | None) -> Tally:
    """Each side inside a superpixel is credited to the pixel before it. One band at a time saves memory."""
    shape, exact = regions.labels.shape, "float32" if pixels.dtype.itemsize <= 2 else "float64"
    pairs = []
    for axis in regions.axes:
        before, after = regions.reaching(axis, slice(-1)), regions.reaching(axis, slice(1, None))
        same = regions.with_rim[before] == regions.with_rim[after]
        pairs.append((before, after, same, along(axis, slice(same.shape[axis]))))
    roughness: list[Array] = []
    sides: list[Array] = []
    for band in range(pixels.shape[-1]):
        values, total, count = pixels[..., band].astype(exact), np.zeros(shape, exact), np.zeros(shape, np.uint8)
        for before, after, same, own in pairs:
            counted = same if missing is None else same & ~(missing[..., band][before] | missing[..., band][after])
            with np.errstate(invalid="ignore", over="ignore"):
                total[own] += np.where(counted, np.abs(values[before] - values[after]), 0)
            count[own] += counted
        roughness.append(regions.sums(total)[0])
        sides.append(sides[0] if band and missing is None else regions.sums(count)[0])
    return select({"roughness": np.array(roughness), "sides": np.array(sides)}, regions.present)


def _values(regions: Regions, pixels: Array, missing: Array | None, spread: bool, colors: Colors | None) -> Tally:
    """Gather each superpixel's pixels into one stretch of memory, where NumPy reduces them fastest."""
    bands = pixels.shape[-1]
    flat, gaps = pixels.reshape(-1, bands), None if missing is None else missing.reshape(-1, bands)
    parts = []
    with np.errstate(invalid="ignore", over="ignore"):
        for slots, firsts, index in _gathered(regions, max(256, _CHUNK_VALUES // max(4, bands))):
            values, part = gather_planes(flat, index), {"id": slots - 1}
            if spread:
                part |= _spread(values, None if gaps is None else gather_planes(gaps, index), firsts)
            if colors:
                part["color"] = np.add.reduceat(colors(values, index).astype(np.float64), firsts, axis=1)
            parts.append(part)
    return join(parts)


def _gathered(regions: Regions, limit: int) -> Iterator[tuple[Array, Array, Array]]:
    """Chunks of about `limit` pixels: (the slots, where each begins, the flat indices of their pixels).

    Only a superpixel larger than that is cut, so its sums do not depend on what else is in the map.
    """
    runs = regions.sorted_runs
    firsts, before = group_starts(runs.labels), runs.lengths.cumsum() - runs.lengths
    if regions.area[1:].max(initial=0) > limit:
        within = before - np.repeat(before[firsts], np.diff(firsts, append=len(before)))
        firsts = np.union1d(firsts, group_starts(within // limit))
    offsets, bounds = before[firsts], np.append(firsts, [len(before)])
    for low, high in pairwise([0, *group_starts(offsets // limit)[1:].tolist(), len(firsts)]):
        chosen = slice(bounds[low], bounds[high])
        index = ranges(runs.starts[chosen], runs.lengths[chosen])
        yield runs.labels[firsts[low:high]], offsets[low:high] - offsets[low : low + 1], index


def _spread(values: Array, gaps: Array | None, firsts: Array) -> Tally:
    """`count`, `sum`, `squares`, `min` and `max` of the stretches of (bands, n) values that begin at `firsts`."""
    lengths = np.diff(firsts, append=values.shape[1])
    count, wide, for_min, for_max = np.tile(lengths, (len(values), 1)), values.astype(np.float64), values, values
    if gaps is not None:
        count -= np.add.reduceat(gaps, firsts, axis=1, dtype=np.int64)
        wide[gaps] = 0
        limits = np.finfo(values.dtype) if values.dtype.kind == "f" else np.iinfo(values.dtype)
        for_min, for_max = np.where(gaps, limits.max, values), np.where(gaps, limits.min, values)
    total, divisor = np.add.reduceat(wide, firsts, axis=1), np.maximum(count, 1)
    if values.dtype.kind in "iu" and values.dtype.itemsize <= 2:
        # These squares are whole numbers that float64 holds exactly, also when moved to a whole number near the mean.
        near = np.rint(total / divisor)
        rest = total - count * near
        squares = np.add.reduceat(np.square(wide, out=wide), firsts, axis=1) - near * (total + rest)
        squares -= rest * rest / divisor
    else:
        wide -= np.repeat(total / divisor, lengths, axis=1)
        if gaps is not None:
            wide[gaps] = 0
        squares = np.add.reduceat(np.square(wide, out=wide), firsts, axis=1)
    lowest, highest = np.minimum.reduceat(for_min, firsts, axis=1), np.maximum.reduceat(for_max, firsts, axis=1)
    return {"count": count, "sum": total, "squares": squares, "min": lowest, "max": highest}
