"""The foreground, found on a small copy: all but a plain colour that reaches in from the image's edge."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from slic_cli.box import Box
from slic_cli.raster import Array, Raster
from slic_cli.settings import Settings

COPY_PIXELS = 1 << 20
_MOST_BANDS = 8
# In shares of the range of the values: how close to one colour a plain edge is, and the least that stands out.
_PLAIN, _FAINTEST = 0.025, 0.02
# In Hounsfield units: a CT fills the corners round its field of view with a value far below that of air.
_PADDING_BELOW, _AIR_FROM = -1400, -1100
_EDGE_SHARE, _NOISE_WIDTHS = 0.5, 4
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


def copy_of(raster: Raster, steps: Sequence[int]) -> Raster:
    """The pixels in the middle of each tile of that size, in a few of the bands."""
    each = zip(raster.shape, steps, strict=True)
    chosen = np.ix_(*(np.arange(step // 2, length + step // 2, step).clip(max=length - 1) for length, step in each))
    bands = slice(None, None, -(-raster.pixels.shape[-1] // _MOST_BANDS))
    valid = np.ones([index.size for index in chosen], bool) if raster.valid is None else raster.valid[chosen]
    return Raster(raster.pixels[..., bands][chosen], valid)


def without_background(raster: Raster, settings: Settings) -> Raster:
    copy = copy_of(raster, copy_steps(raster.shape))
    return raster.within(
        find_foreground(copy, raster.shape, settings.in_pixels(raster.metres)).read(Box.whole(raster.shape))
    )


def find_foreground(copy: Raster, shape: tuple[int, ...], settings: Settings) -> Foreground:
    """From the `copy_of` an image of that shape. The settings are in pixels, and say how large a speck is."""
    assert copy.valid is not None
    kept = _standing_out(copy.pixels, copy.valid) if copy.valid.any() else None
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


def _standing_out(pixels: Array, valid: Array) -> Array | None:
    """The pixels that differ from the colour of the edge; None if that has no one colour."""
    from scipy import ndimage

    edge, values = _edge_of(valid), np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    color = np.median(values[edge], axis=0)
    if values.shape[-1] == 1 and color < _PADDING_BELOW and (inside := valid & (values[..., 0] > _AIR_FROM)).any():
        kept = _standing_out(pixels, inside)
        return inside if kept is None else kept
    values -= color
    values[~valid] = 0
    smooth = ndimage.uniform_filter(values, (*_in_plane(valid.ndim).shape, 1))
    if pixels.dtype == np.uint8:
        smooth /= 255
    else:
        ranges = np.ptp(np.percentile(smooth.reshape(-1, smooth.shape[-1])[::3], [0, 99.99], axis=0), axis=0)
        smooth /= np.where(ranges > 0, ranges, np.inf)
    distance = np.abs(smooth[..., 0])
    for band in range(1, smooth.shape[-1]):
        np.maximum(distance, np.abs(smooth[..., band]), out=distance)
    if (is_plain := distance[edge] <= _PLAIN).mean() < _EDGE_SHARE:
        return None
    return np.asarray(valid & (distance > max(_FAINTEST, _NOISE_WIDTHS * np.median(distance[edge][is_plain]))))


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
