"""Which values count as black and white, so that one compactness suits all data. docs/algorithm.md gives the rule."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from slic_cli.core.arrays import Floats, Indices, Mask, Pixels

_SAMPLE_PIXELS, _PROBE_PIXELS = 6000, 250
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
    images: Sequence[Pixels], valid: Mask | None, *, together: bool, is_picture: bool = True
) -> tuple[Floats, Floats]:
    """(images, bands) black and white for (*shape, bands) images that share a shape, a type and a mask.

    If `together`, an image's bands get one pair. A picture leans towards its type's range, while measurements get
    the same range whatever type they are stored in. Several images are only quicker; each gets what it would alone.
    """
    (black, white), shape = type_range(images[0].dtype), (len(images), images[0].shape[-1])
    if (is_picture and images[0].dtype.itemsize == 1) or (valid is not None and not valid.any()):
        return np.full(shape, black), np.full(shape, white)
    chosen = spread_sample(images[0].shape[:-1], valid, _SAMPLE_PIXELS)
    picked, trust = _values_at(images, chosen), np.zeros(len(images))
    values = picked.astype(np.float64)
    if is_picture:
        trust = _trust_in_type(values.reshape(len(images), -1), black, white, together and images[0].dtype.kind == "f")
    if trust.min() == 1:
        return np.full(shape, black), np.full(shape, white)
    after = np.minimum(chosen + 1, images[0].size // shape[1] - 1)
    neighbours = _values_at(images, after if valid is None else np.where(valid.ravel()[after], after, chosen))
    low, high = _robust_ranges(images, valid, np.sort(picked, axis=1), values, neighbours)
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


def informative_bands(pixels: Pixels, valid: Mask | None, bands: tuple[int, ...]) -> tuple[int, ...]:
    """`bands` without the constant ones, which would dilute the rest, and once each if all are repeated alike."""
    if len(bands) == 1 or (valid is not None and not valid.any()):
        return bands

    def equal(band: int, other: Pixels) -> bool:
        differs = pixels[..., band] != other
        return not (differs if valid is None else differs & valid).any()

    # A few pixels rule out nearly every band, so that few need a full look.
    probe = pixels.reshape(-1, pixels.shape[-1])[spread_sample(pixels.shape[:-1], valid, _PROBE_PIXELS)].T
    flat = (probe == probe[:, :1]).all(axis=1)
    bands = tuple(band for band in bands if not (flat[band] and equal(band, probe[band, 0]))) or bands[:1]
    alike = defaultdict(list)
    for band in bands:
        alike[probe[band].tobytes()].append(band)
    copies = [(group[0], band) for group in alike.values() for band in group[1:]]
    if len(set(map(len, alike.values()))) == 1 and all(equal(band, pixels[..., first]) for first, band in copies):
        return tuple(group[0] for group in alike.values())
    return bands


def spread_sample(shape: tuple[int, ...], valid: Mask | None, wanted: int) -> Indices:
    """The flat indices of about `wanted` valid pixels from all over the image."""
    size = math.prod(shape)
    stride = max(1, (size if valid is None else int(np.count_nonzero(valid))) // wanted)
    while math.gcd(stride, shape[-1]) > 1:  # or they would keep to a few columns
        stride += 1
    if valid is None:
        return np.arange(0, size, stride)
    first = int(valid.argmax())
    return np.flatnonzero(valid.ravel()[first::stride]) * stride + first


def _values_at(images: Sequence[Pixels], flat: Indices) -> Pixels:
    """(images * bands, n): the pixels at these flat indices."""
    picked = np.array([image.reshape(-1, image.shape[-1]).take(flat, axis=0) for image in images])
    # Sorting is the quicker the narrower the type, down to 16 bits.
    dtype = np.promote_types(picked.dtype, np.float32 if picked.dtype.kind == "f" else np.uint16)
    return picked.swapaxes(1, 2).astype(dtype, order="C").reshape(-1, len(flat))


def _robust_ranges(
    images: Sequence[Pixels], valid: Mask | None, ordered: Pixels, values: Floats, neighbours: Pixels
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
    darkest, brightest, shape = low, high, (len(images), -1)
    if noisy.any():  # further images count as further bands
        pixels = images[0] if len(images) == 1 else np.stack(images, axis=-2).reshape(*images[0].shape[:-1], -1)
        if (noisy & ~(_full_range(pixels) <= far)).any():
            darkest, brightest = _object_extremes(pixels, valid, low)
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


def _object_extremes(pixels: Pixels, valid: Mask | None, typical: Floats) -> tuple[Floats, Floats]:
    """The lowest and highest value of each band that two neighbouring pixels reach, so that no hot pixel counts."""
    width, bands = pixels.shape[-2:]
    rows = pixels.reshape(-1, width, bands)
    darkest = brightest = typical = typical.astype(pixels.dtype)
    rows_at_once = max(1, _CHUNK_VALUES // (width * bands))
    for start in range(0, len(rows), rows_at_once):
        chunk = rows[start : start + rows_at_once + 1]
        if valid is not None:
            chunk = np.where(valid.reshape(-1, width, 1)[start : start + rows_at_once + 1], chunk, typical)
        for one, other in ((chunk[:, :-1], chunk[:, 1:]), (chunk[:-1], chunk[1:])):
            if one.size:
                # Down the columns first, which leaves little for the slow reduction over a short axis.
                darkest = np.minimum(darkest, np.maximum(one, other).min(axis=0).T.copy().min(axis=1))
                brightest = np.maximum(brightest, np.minimum(one, other).max(axis=0).T.copy().max(axis=1))
    return darkest.astype(np.float64), brightest.astype(np.float64)
