"""Which values count as black and white, so that one compactness suits all data. docs/inputs.md gives the rule."""

import math
from collections import defaultdict
from functools import cache

import numpy as np

from slic_cli.raster import Array

_SAMPLE_PIXELS, _PROBE_PIXELS = 6000, 250
_TAIL = 0.005
# A band's range over the mean step between neighbours is 4.6 for pure Gaussian noise, and grows with structure.
_PURE_NOISE, _MOSTLY_NOISE, _ROUGH, _QUIET = 5.2, 10, 25, 100
# How many times the range objects must span. The tails of noise itself reach less far than the first.
_BEYOND_NOISE, _FAR_BRIGHTER = 2.5, 15
_CHUNK_VALUES = 1 << 19


@cache
def type_range(dtype: np.dtype[np.generic]) -> tuple[float, float]:
    if dtype.kind in "bf":
        return 0.0, 1.0
    limits = np.iinfo(dtype.name)
    return float(limits.min), float(limits.max)


def find_ranges(pixels: Array, valid: Array | None, *, together: bool) -> tuple[Array, Array]:
    """Black and white for each band of (*shape, bands) pixels, or one pair for all of them if `together`."""
    black, white = type_range(pixels.dtype)
    bands = pixels.shape[-1]
    if pixels.dtype.itemsize == 1 or (valid is not None and not valid.any()):
        return np.full(bands, black), np.full(bands, white)
    values, neighbours = _sample(pixels, valid)
    if _is_8_bit(values, black, white):
        return np.full(bands, black), np.full(bands, white)
    low, high = _robust_ranges(pixels, valid, values, neighbours)
    if together:
        low, high = np.full(bands, low.min()), np.full(bands, high.max())
    slack = 0.01 * (white - black)
    fills_type = (high - low >= (white - black) / 2) & (low >= black - slack) & (high <= white + slack)
    return np.where(fills_type, black, low), np.where(fills_type, white, high)


def informative_bands(pixels: Array, valid: Array | None, bands: tuple[int, ...]) -> tuple[int, ...]:
    """`bands` without the constant ones, which would dilute the rest, and once each if all are repeated alike."""
    if len(bands) == 1 or (valid is not None and not valid.any()):
        return bands

    def equal(band: int, other: Array) -> bool:
        differs = pixels[..., band] != other
        return not (differs if valid is None else differs & valid).any()

    # A few pixels rule out nearly every band, so that few need a full look.
    probe = pixels.reshape(-1, pixels.shape[-1])[_spread(pixels.shape[:-1], valid, _PROBE_PIXELS)].T
    flat = (probe == probe[:, :1]).all(axis=1)
    bands = tuple(band for band in bands if not (flat[band] and equal(band, probe[band, 0]))) or bands[:1]
    alike = defaultdict(list)
    for band in bands:
        alike[probe[band].tobytes()].append(band)
    copies = [(group[0], band) for group in alike.values() for band in group[1:]]
    if len(set(map(len, alike.values()))) == 1 and all(equal(band, pixels[..., first]) for first, band in copies):
        return tuple(group[0] for group in alike.values())
    return bands


def _spread(shape: tuple[int, ...], valid: Array | None, wanted: int) -> Array:
    """The flat indices of about `wanted` valid pixels from all over the image."""
    size = math.prod(shape)
    stride = max(1, (size if valid is None else int(np.count_nonzero(valid))) // wanted)
    while math.gcd(stride, shape[-1]) > 1:  # or they would keep to a few columns
        stride += 1
    if valid is None:
        return np.arange(0, size, stride)
    first = int(valid.argmax())
    return np.flatnonzero(valid.ravel()[first::stride]) * stride + first


def _sample(pixels: Array, valid: Array | None) -> tuple[Array, Array]:
    """Valid pixels, and the pixel after each (itself if that is invalid), as (bands, n)."""
    flat = pixels.reshape(-1, pixels.shape[-1])
    chosen = _spread(pixels.shape[:-1], valid, _SAMPLE_PIXELS)
    after = np.minimum(chosen + 1, len(flat) - 1)
    if valid is not None:
        after = np.where(valid.ravel()[after], after, chosen)
    values, neighbours = (flat.take(at, axis=0).T.astype(np.float64, order="C") for at in (chosen, after))
    return values, neighbours


def _is_8_bit(values: Array, black: float, white: float) -> bool:
    """Whether these are 8-bit values stretched over a deeper type. Zeros fit any scale, so they are no evidence."""
    levels = (values[values != black][::7] - black) * (255 / (white - black))
    on_a_level = (np.abs(levels - np.rint(levels)) < 1e-4) & (levels > 0.5) & (levels < 255.5)
    return bool(levels.size) and bool(on_a_level.mean() > 0.99)


def _robust_ranges(pixels: Array, valid: Array | None, values: Array, neighbours: Array) -> tuple[Array, Array]:
    """The range of each band without its tails, widened where that would leave little but noise."""
    tail = int(_TAIL * values.shape[1])
    low, high = np.sort(values, axis=1)[:, [tail, -1 - tail]].T
    ends = low[:, None], high[:, None]
    noise = np.abs(values.clip(*ends) - neighbours.clip(*ends)).mean(axis=1)
    noisy = high - low <= _ROUGH * noise
    # A range with some structure may be a vignetted field or a textured scene. It only yields to far brighter objects.
    far = np.where(high - low <= _MOSTLY_NOISE * noise, _BEYOND_NOISE, _FAR_BRIGHTER) * (high - low)
    darkest, brightest = low, high
    if noisy.any() and (noisy & ~(_full_range(pixels) <= far)).any():
        darkest, brightest = _object_extremes(pixels, valid, low)
    room = np.where(noise > 0, _QUIET * noise, np.inf)
    wide_low, wide_high = np.clip(darkest, high - room, low), np.clip(brightest, high, low + room)
    has_objects = noisy & (brightest - darkest > far)
    blank = noisy & ~has_objects & (high - low <= _PURE_NOISE * noise)
    low, high = np.where(has_objects, wide_low, low), np.where(has_objects, wide_high, high)
    return low, high if blank.all() else np.where(blank, low + _QUIET * noise, high)


def _full_range(pixels: Array) -> Array:
    """Each band's range over all pixels: a quick bound on what `_object_extremes` can find."""
    rows = pixels.reshape(-1, *pixels.shape[-2:])
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(rows.max(axis=0).max(axis=0).astype(np.float64) - rows.min(axis=0).min(axis=0))


def _object_extremes(pixels: Array, valid: Array | None, typical: Array) -> tuple[Array, Array]:
    """The lowest and highest value of each band that two neighbouring pixels reach, so that no hot pixel counts."""
    width, bands = pixels.shape[-2:]
    rows = pixels.reshape(-1, width, bands)
    darkest = brightest = typical = typical.astype(pixels.dtype)
    step = max(1, _CHUNK_VALUES // (width * bands))
    for start in range(0, len(rows), step):
        chunk = rows[start : start + step + 1]
        if valid is not None:
            chunk = np.where(valid.reshape(-1, width, 1)[start : start + step + 1], chunk, typical)
        for one, other in ((chunk[:, :-1], chunk[:, 1:]), (chunk[:-1], chunk[1:])):
            if one.size:
                # Down the columns first, which leaves little for the slow reduction over a short axis.
                darkest = np.minimum(darkest, np.maximum(one, other).min(axis=0).T.copy().min(axis=1))
                brightest = np.maximum(brightest, np.minimum(one, other).max(axis=0).T.copy().max(axis=1))
    return darkest.astype(np.float64), brightest.astype(np.float64)
