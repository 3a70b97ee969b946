"""Which values count as black and white, so that one compactness suits all data. docs/algorithm.md gives the rule."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from slic_cli.box import Box
from slic_cli.core.arrays import Floats, Indices, Mask, Pixels
from slic_cli.raster import Array, Raster, pick_bands

SAMPLE_PIXELS, _PROBE_PIXELS = 6000, 250
_TAIL = 0.005
# A band's range over the mean step between neighbours is 4.6 for pure Gaussian noise, and grows with structure.
_PURE_NOISE, _MOSTLY_NOISE, _ROUGH, _QUIET = 5.2, 10, 25, 100
# How many times the range objects must span. The tails of noise itself reach less far than the first.
_BEYOND_NOISE, _FAR_BRIGHTER = 2.5, 15
# A fill value lies this many times the scene's range beyond it, and keeps this share as room to stay distinct.
_FILL_GAP, _FILL_ROOM, _LEAST_SCENE = 0.5, 0.2, 0.03
_CHUNK_VALUES = 1 << 19


@cache
def type_range(dtype: np.dtype[np.generic]) -> tuple[float, float]:
    if dtype.kind in "bf":
        return 0.0, 1.0
    limits = np.iinfo(dtype.name)
    return float(limits.min), float(limits.max)


def find_ranges(
    rasters: Sequence[Raster], bands: tuple[int, ...], *, together: bool, is_picture: bool = True
) -> tuple[Floats, Floats]:
    """(images, bands) black and white for those bands of images that share a shape, a type and a mask.

    If `together`, an image's bands get one pair. A picture leans towards its type's range, while measurements get
    the same range whatever type they are stored in. Several images are only quicker; each gets what it would alone.
    """
    first, valid, dtype = rasters[0], rasters[0].valid, rasters[0].pixels.dtype
    (black, white), shape = type_range(dtype), (len(rasters), len(bands))
    if (is_picture and dtype.itemsize == 1) or (valid is not None and not valid.any()):
        return np.full(shape, black), np.full(shape, white)
    chosen = (
        np.arange(0, 2 * len(first.pixels), 2) if first.survey else spread_sample(first.shape, valid, SAMPLE_PIXELS)
    )
    picked, trust = _values_at(rasters, bands, chosen), np.zeros(len(rasters))
    values = picked.astype(np.float64)
    if is_picture:
        trust = _trust_in_type(values.reshape(len(rasters), -1), black, white, together and dtype.kind == "f")
    if trust.min() == 1:
        return np.full(shape, black), np.full(shape, white)
    after = np.minimum(chosen + 1, math.prod(first.shape) - 1)
    neighbours = _values_at(rasters, bands, after if valid is None else np.where(valid.ravel()[after], after, chosen))
    low, high = _robust_ranges(rasters, bands, np.sort(picked, axis=1), values, neighbours)
    if together:
        low[:], high[:] = low.min(axis=1, keepdims=True), high.max(axis=1, keepdims=True)
    if is_picture:
        share, overflow = high[:, 0] - low[:, 0], np.maximum(black - low[:, 0], high[:, 0] - white)
        trust = np.maximum(
            trust, _ramp(share / (white - black), 0.25, 0.5) * _ramp(overflow / (white - black), 0.2, 0.02)
        )
    trust = trust[:, None]
    return low * (1 - trust) + black * trust, high * (1 - trust) + white * trust


def _ramp(values: Floats, start: float, end: float) -> Floats:
    """0 at `start`, 1 at `end`, and a slope between, so that a small change in an image is a small change here."""
    return np.asarray(np.minimum(np.maximum((values - start) / (end - start), 0), 1))


def _trust_in_type(values: Floats, black: float, white: float, is_rgb_float: bool) -> Floats:
    """For each row of values: how sure it is, from 0 to 1, that this picture is meant for its type's range."""
    scale = 255 / (white - black)
    darkest, brightest = ((ends - black) * scale for ends in (values.min(axis=1), values.max(axis=1)))
    fits = _ramp(np.maximum(-darkest, brightest - 255), 50, 15)
    # Colour from 0 to 1 is a photograph, unless it is so faint that 8 bits would show next to nothing.
    trust = fits * _ramp(brightest - darkest, 1, 4) * is_rgb_float
    if (trust == fits).all():
        return np.asarray(trust)
    # Otherwise the evidence is that the values lie on or near the 256 levels. Black fits any scale, so is no evidence.
    levels = ((values[:, :: 7 if values.shape[1] > 2000 else 1] - black) * scale).clip(0, 256)
    lit = levels >= 0.5
    count = lit.sum(axis=1)
    nearness = (count - 4 * (np.abs(levels - np.rint(levels)) * lit).sum(axis=1)) / np.maximum(count, 1)
    # Values that fall anywhere score 0. Those that span just a level or two are near one by chance, so must be exact.
    is_wide = brightest - np.where(lit, levels, 256).min(axis=1) > 3
    return np.asarray(np.maximum(trust, fits * np.where(is_wide, _ramp(nearness, 0.2, 0.5), nearness > 0.9999)))


def informative_bands(raster: Raster, bands: tuple[int, ...]) -> tuple[int, ...]:
    """`bands` without the constant ones, which would dilute the rest, and once each if all are repeated alike."""
    pixels, valid = raster.pixels, raster.valid
    if len(bands) == 1 or (valid is not None and not valid.any()):
        return bands

    def hold_throughout(name: str, claims: list[tuple[int, int | Array]]) -> Mask:
        check = partial(_equal_throughout, claims)
        return np.asarray(
            np.all(raster.survey(name, check), axis=0) if raster.survey and claims else check(pixels, valid)
        )

    # A few pixels rule out nearly every band, so that few need a full look.
    probe = pixels.reshape(-1, pixels.shape[-1])[spread_sample(raster.shape, valid, _PROBE_PIXELS)].T
    is_flat = (probe == probe[:, :1]).all(axis=1)
    flat = [band for band in bands if is_flat[band]]
    constant = set(itertools.compress(flat, hold_throughout("constant", [(band, probe[band, :1]) for band in flat])))
    bands = tuple(band for band in bands if band not in constant) or bands[:1]
    alike = defaultdict(list)
    for band in bands:
        alike[probe[band].tobytes()].append(band)
    copies: list[tuple[int, int | Array]] = [(band, group[0]) for group in alike.values() for band in group[1:]]
    if len(set(map(len, alike.values()))) == 1 and hold_throughout("copies", copies).all():
        return tuple(group[0] for group in alike.values())
    return bands


def _equal_throughout(claims: list[tuple[int, int | Array]], pixels: Pixels, valid: Mask | None) -> Mask:
    """For each (band, another band or an array of one value), whether they are equal in every valid pixel."""
    differences = (
        pixels[..., band] != (pixels[..., other] if isinstance(other, int) else other) for band, other in claims
    )
    return np.array([not (differs if valid is None else differs & valid).any() for differs in differences], bool)


def sample_stride(width: int, area: int, wanted: int) -> int:
    """Every so many pixels, from the first valid one on, about `wanted` of an `area` of valid pixels are met."""
    stride = max(1, area // wanted)
    while math.gcd(stride, width) > 1:  # or they would keep to a few columns
        stride += 1
    return stride


def spread_sample(shape: tuple[int, ...], valid: Mask | None, wanted: int) -> Indices:
    """The flat indices of about `wanted` valid pixels from all over the image."""
    if valid is None:
        return np.arange(0, size := math.prod(shape), sample_stride(shape[-1], size, wanted))
    first, stride = int(valid.argmax()), sample_stride(shape[-1], int(np.count_nonzero(valid)), wanted)
    return np.flatnonzero(valid.ravel()[first::stride]) * stride + first


def _values_at(rasters: Sequence[Raster], bands: tuple[int, ...], flat: Indices) -> Pixels:
    """(images * bands, n): the pixels at these flat indices."""
    picked = pick_bands(
        np.array([one.pixels.reshape(-1, one.pixels.shape[-1]).take(flat, axis=0) for one in rasters]), bands
    )
    # Sorting is the quicker the narrower the type, down to 16 bits.
    dtype = np.promote_types(picked.dtype, np.float32 if picked.dtype.kind == "f" else np.uint16)
    return picked.swapaxes(1, 2).astype(dtype, order="C").reshape(-1, len(flat))


def _robust_ranges(
    rasters: Sequence[Raster], bands: tuple[int, ...], ordered: Pixels, values: Floats, neighbours: Pixels
) -> tuple[Floats, Floats]:
    """The range of each band without its tails and fill values, widened where that would leave little but noise."""
    low, high, fill_below, fill_above = _scene_ranges(ordered)
    ends = low[:, None], high[:, None]
    steps = np.abs(values.clip(*ends) - neighbours.clip(*ends))
    filled = fill_below | fill_above
    if filled.any():
        in_scene = (values >= ends[0]) & (values <= ends[1])
        steps[filled] *= (in_scene / in_scene.mean(axis=1, keepdims=True))[filled]
    noise, width = steps.mean(axis=1), high - low
    # A range with some structure may be a vignetted field or a textured scene. It only yields to far brighter objects,
    # and never to a fill value.
    noisy = width <= np.where(filled, _MOSTLY_NOISE, _ROUGH) * noise
    far = np.where(width <= _MOSTLY_NOISE * noise, _BEYOND_NOISE, _FAR_BRIGHTER) * width
    darkest, brightest, shape = low, high, (len(rasters), -1)
    if noisy.any() and rasters[0].survey:
        found = np.array(rasters[0].survey("extremes", partial(_extremes_of_bands, bands, low)))
        darkest, brightest = found[:, 0].min(axis=0), found[:, 1].max(axis=0)
    elif noisy.any():  # further images count as further bands
        images = [pick_bands(raster.pixels, bands) for raster in rasters]
        pixels = images[0] if len(images) == 1 else np.stack(images, axis=-2).reshape(*images[0].shape[:-1], -1)
        if (noisy & ~(_full_range(pixels) <= far)).any():
            darkest, brightest = _object_extremes(pixels, rasters[0].valid, low)
    room = np.where(noise > 0, _QUIET * noise, np.inf)
    wide_low, wide_high = np.clip(darkest, high - room, low), np.clip(brightest, high, low + room)
    has_objects = noisy & (brightest - darkest > far)
    blank = noisy & ~has_objects & (width <= _PURE_NOISE * noise)
    low = np.where(has_objects, wide_low, low - fill_below * _FILL_ROOM * width)
    high = np.where(has_objects, wide_high, high + fill_above * _FILL_ROOM * width)
    # Pure noise must not outweigh a band with structure, but an image of nothing else keeps its contrast.
    blank = (blank.reshape(shape) & ~blank.reshape(shape).all(axis=1, keepdims=True)).ravel()
    return low.reshape(shape), np.where(blank, low + _QUIET * noise, high).reshape(shape)


def _scene_ranges(ordered: Pixels) -> tuple[Floats, Floats, Mask, Mask]:
    """For sorted (bands, n) values: each band's ends without its tails, and whether a fill value lies beyond each.

    A fill value is one exact value far from all the rest, such as a burned-in scale bar or an untagged margin.
    """
    count = ordered.shape[1]
    tail = int(_TAIL * count)
    low, high = ordered[:, tail].astype(np.float64), ordered[:, -1 - tail].astype(np.float64)
    below, above = np.zeros(len(low), bool), np.zeros(len(low), bool)
    often = max(2, tail // 2)
    repeats_low = (ordered[:, : tail + often] == low[:, None]).sum(axis=1) >= often
    repeats_high = (ordered[:, -tail - often :] == high[:, None]).sum(axis=1) >= often
    # Only a band with a repeated end and a wide gap in its values needs a closer look.
    repeating = np.flatnonzero(repeats_low | repeats_high)
    gaps = np.diff(ordered[repeating].astype(np.float64), axis=1).max(axis=1, initial=0)
    for band in repeating[gaps > 0.1 * (high - low)[repeating]]:
        values = ordered[band].astype(np.float64)
        rest = values[values.searchsorted(low[band], "right") : values.searchsorted(high[band])]
        if len(rest) < _LEAST_SCENE * count:
            continue
        inner = rest[int(_TAIL * len(rest))], rest[-1 - int(_TAIL * len(rest))]
        gap = _FILL_GAP * (inner[1] - inner[0])
        if repeats_low[band] and inner[0] - low[band] > gap > 0:
            low[band], below[band] = inner[0], True
        if repeats_high[band] and high[band] - inner[1] > gap > 0:
            high[band], above[band] = inner[1], True
    return low, high, below, above


def _full_range(pixels: Pixels) -> Floats:
    """Each band's range over all pixels: a quick bound on what `_object_extremes` can find."""
    rows = pixels.reshape(-1, *pixels.shape[-2:])
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(rows.max(axis=0).max(axis=0).astype(np.float64) - rows.min(axis=0).min(axis=0))


def _extremes_of_bands(bands: tuple[int, ...], typical: Floats, pixels: Pixels, valid: Mask | None) -> Floats:
    return _object_extremes(pick_bands(pixels, bands), valid, typical)


def _object_extremes(pixels: Pixels, valid: Mask | None, typical: Floats) -> Floats:
    """The lowest and highest value of each band that two neighbours in a slice reach, so that no hot pixel counts."""
    darkest = brightest = typical = typical.astype(pixels.dtype)
    shape, bands = pixels.shape[:-1], pixels.shape[-1]
    rows = max(1, _CHUNK_VALUES // (shape[-1] * bands))
    for box in Box.whole(shape).tiles((max(1, rows // shape[-2]), rows, shape[-1])[-len(shape) :]):
        box = box.grown((0, 1, 0)[-len(shape) :], shape, only_after=True)
        chunk = pixels[box] if valid is None else np.where(valid[box][..., None], pixels[box], typical)
        for one, other in ((chunk[..., :-1, :], chunk[..., 1:, :]), (chunk[..., :-1, :, :], chunk[..., 1:, :, :])):
            if one.size:
                # Down the columns first, which leaves little for the slow reduction over a short axis.
                down = tuple(range(len(shape) - 1))
                darkest = np.minimum(darkest, np.maximum(one, other).min(axis=down).T.copy().min(axis=1))
                brightest = np.maximum(brightest, np.minimum(one, other).max(axis=down).T.copy().max(axis=1))
    return np.array([darkest, brightest], np.float64)
