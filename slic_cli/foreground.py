"""The foreground, found on a small copy: all but a plain colour that reaches in from the image's edge."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slic_cli.box import Box
from slic_cli.raster import Array, Raster
from slic_cli.settings import Settings

COPY_PIXELS = 1 << 20
_MOST_BANDS = 64
# In shares of the range of the values: how close to one colour a plain edge is, and the least that stands out.
_PLAIN, _FAINTEST = 0.025, 0.02
# In Hounsfield units: a CT fills the corners round its field of view with a value far below that of air.
_PADDING_BELOW, _AIR_FROM = -1400, -1100
_EDGE_SHARE, _NOISE_WIDTHS, _NOISE_SPAN = 0.5, 4, 150
_WHITE_FROM, _DARK = 160, 0.25
# In superpixels: the largest speck that is dropped, and the smallest hole that stays one.
_SPECK, _HOLE = 0.25, 4
# In pixels of the copy: what smoothing makes of a grain of dust.
_BLURRED_POINT = 25
# Specks that add up to more of the foreground than this are the subject, as nuclei are.
_SPECKS_SHARE = 0.05


class Foreground(NamedTuple):
    """A small mask as packed bits, since it travels with every window. It covers an image of `shape`."""

    bits: bytes
    small: tuple[int, ...]
    shape: tuple[int, ...]

    def read(self, box: Box) -> Array:
        """Interpolated, so that the outline has no steps from the copy's pixels."""
        kept = np.unpackbits(np.frombuffer(self.bits, np.uint8), count=math.prod(self.small)).reshape(self.small)
        if self.small == self.shape:
            return kept[box].astype(bool)
        places = [
            ((np.arange(part.start, part.stop) + 0.5) * small / full - 0.5).clip(0, small - 1)
            for part, small, full in zip(box, self.small, self.shape, strict=True)
        ]
        shares: Array = kept[tuple(slice(int(at[0]), math.ceil(at[-1]) + 1) for at in places)]
        if shares.all() or not shares.any():
            return np.full(box.shape, shares.any())
        shares = shares.astype(np.int16) * 128
        for axis, at in reversed(list(enumerate(places))):
            below = at.astype(np.intp) - int(at[0])
            slopes = np.diff(shares, axis=axis, append=shares.take([-1], axis)).take(below, axis)
            slopes *= (at % 1 * 128).astype(np.int16).reshape(-1, *[1] * (len(box) - 1 - axis))
            slopes >>= 7
            shares = np.add(slopes, shares.take(below, axis), out=slopes)
        return np.asarray(shares >= 64)


def copy_steps(shape: Sequence[int]) -> tuple[int, ...]:
    """The pixels of the image for each of the copy, along each axis. A thin stack keeps its planes."""
    most, steps = COPY_PIXELS * (4 if len(shape) == 3 else 1), [1] * len(shape)
    while math.prod(lengths := [-(-length // step) for length, step in zip(shape, steps, strict=True)]) > most:
        steps[lengths.index(max(lengths))] += 1
    return tuple(steps)


def copy_of(raster: Raster, steps: Sequence[int], settings: Settings) -> Raster:
    """The pixels in the middle of each tile of that size, in the bands that are clustered on."""
    each = zip(raster.shape, steps, strict=True)
    chosen = np.ix_(*(np.arange(step // 2, length + step // 2, step).clip(max=length - 1) for length, step in each))
    bands = [band for band in range(raster.pixels.shape[-1]) if band + 1 in (settings.bands or [band + 1])] or [0]
    valid = np.ones([index.size for index in chosen], bool) if raster.valid is None else raster.valid[chosen]
    return Raster(raster.pixels[chosen][..., bands[:: -(-len(bands) // _MOST_BANDS)]], valid)


def without_background(raster: Raster, settings: Settings) -> Raster:
    copy = copy_of(raster, copy_steps(raster.shape), settings)
    return raster.within(
        find_foreground(copy, raster.shape, settings.in_pixels(raster.metres)).read(Box.whole(raster.shape))
    )


def find_foreground(copy: Raster, shape: tuple[int, ...], settings: Settings) -> Foreground:
    """From the `copy_of` an image of that shape. The settings are in pixels, and say how large a speck is."""
    assert copy.valid is not None
    kept = _standing_out(copy.pixels, copy.valid, is_full_size=copy.shape == shape) if copy.valid.any() else None
    if kept is None:
        return Foreground(b"\xff", (1,) * len(shape), shape)
    if settings.size is None:
        cell = int(np.count_nonzero(kept)) / (settings.n_segments or 1)
    else:
        cell = float(settings.size) ** len(shape) * kept.size / math.prod(shape)
    kept = _without_holes(kept, copy.valid, max(_HOLE * cell, kept.size / 100))
    kept = _without_specks(kept, max(_SPECK * cell, _BLURRED_POINT))
    return Foreground(np.packbits(kept).tobytes(), kept.shape, shape)


def _in_plane(axes: int) -> Array:
    """Side neighbours within a slice: a scan's first and last slices cut through the body."""
    return np.array([[0, 1, 0], [1, 1, 1], [0, 1, 0]], bool)[(None,) * (axes - 2)]


def _edge_of(valid: Array) -> Array:
    from scipy import ndimage

    return np.asarray(valid & ~ndimage.binary_erosion(valid, _in_plane(valid.ndim)))


def _standing_out(pixels: Array, valid: Array, *, is_full_size: bool) -> Array | None:
    """The pixels that differ from the colour of the edge; None if that is no background."""
    from scipy import ndimage

    edge, flat = _edge_of(valid), _in_plane(valid.ndim).shape
    color, sample = np.median(pixels[edge].astype(np.float32), axis=0), pixels[valid][::3]
    if pixels.shape[-1] == 1 and color < _PADDING_BELOW and (inside := valid & (pixels[..., 0] > _AIR_FROM)).any():
        kept = _standing_out(pixels, inside, is_full_size=is_full_size)
        return inside if kept is None else kept
    is_white = pixels.dtype == np.uint8 and color.min() > _WHITE_FROM
    ends = np.percentile(sample.astype(np.float32), [0.01, 99.99], axis=0)
    ranges = np.full(len(color), 255.0) if is_white else np.nan_to_num(np.ptp(ends, axis=0))
    # The rim of a cut-out is its subject's. Glass beside unscanned tiles is white, and air beside padding is dark.
    is_inner = 2 * np.count_nonzero(edge & _edge_of(np.ones_like(valid))) < np.count_nonzero(edge)
    if is_inner and not is_white and (color - ends[0] > _DARK * ranges.max()).any():
        return None
    distance, unsmoothed = np.zeros((2, *valid.shape), np.float32)
    for band, (level, span) in enumerate(zip(color, ranges, strict=True)):
        values = np.nan_to_num(
            np.where(valid, pixels[..., band].astype(np.float32) - np.float32(level), 0), posinf=0, neginf=0
        )
        smooth = ndimage.uniform_filter(values, flat)
        # A channel that holds only noise must not be stretched like those that hold something.
        span = np.clip(_NOISE_SPAN * np.median(np.abs(values[edge] - smooth[edge])), span, ranges.max()) or np.inf
        np.maximum(distance, np.abs(smooth) / span, out=distance)
        np.maximum(unsmoothed, np.abs(values) / span, out=unsmoothed)
    if (is_plain := distance[edge] <= _PLAIN).mean() < _EDGE_SHARE:
        return None
    least = max(_FAINTEST, _NOISE_WIDTHS * np.median(distance[edge][is_plain]))
    # Smoothing adds a rim of one pixel, which a reduced copy needs as a margin.
    return np.asarray(valid & (distance > least) & (unsmoothed > least if is_full_size else True))


def _without_holes(kept: Array, valid: Array, smallest: float) -> Array:
    """Pale tissue looks like glass, but is enclosed. In a volume so are the lungs, whatever their size."""
    from scipy import ndimage

    neighbours = _in_plane(kept.ndim)
    closed = ndimage.binary_erosion(ndimage.binary_dilation(kept, neighbours, 2), neighbours, 2, border_value=1)
    holes, _ = ndimage.label(~closed, np.pad(neighbours, [(1, 1)] * (kept.ndim - 2) + [(0, 0)] * 2))
    is_open = np.bincount(holes.ravel()) >= (smallest if kept.ndim == 2 else np.inf)
    is_open[holes[_edge_of(valid)]], is_open[0] = True, False
    return np.asarray(~is_open[holes])


def _without_specks(kept: Array, largest: float) -> Array:
    from scipy import ndimage

    pieces, _ = ndimage.label(kept)
    areas = np.bincount(pieces.ravel())
    ordered = np.sort(areas[1:])
    too_many = ordered[np.cumsum(ordered) > _SPECKS_SHARE * ordered.sum()]
    is_kept = areas >= min([largest, *too_many[:1]])
    is_kept[0] = False
    return np.asarray(is_kept[pieces])
