"""Read one image on the grid of another: scaled, or placed by coordinates.

Each pixel takes the value under its centre, so classes and nodata stay what they are. The answer for a pixel does not
depend on the window that it is asked for in.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.raster import Array, Raster, join_rasters
from slic_cli.read.header import Header, Read
from slic_cli.read.placement import Placement, apply_matrix

# For a window of the target, the source's index along each axis, in arrays that broadcast to the window's shape.
Locate: TypeAlias = Callable[[Box], list[Array]]

_LARGEST_READ, _LARGEST_WARP = 1 << 24, 1 << 20
# Between two coordinate systems, every this many pixels are converted exactly and the rest are interpolated.
_LATTICE_STEP = 16
_SAME_PLACE = 1e-3


def scaled(read: Read, shape: tuple[int, ...], target: tuple[int, ...]) -> Read:
    """An image of this `shape` stretched to the `target` shape."""

    def locate(window: Box) -> list[Array]:
        centres = zip(_centres(window), shape, target, strict=True)
        return [(at * length / wanted).astype(np.intp) for at, length, wanted in centres]

    return read if shape == target else partial(_gather, read, shape, locate, math.inf)


def by_coordinates(read: Read, source: Header, target: Header) -> Read:
    """A georeferenced image on the grid of another. What it does not cover is invalid."""
    from slic_cli.read.projection import same_crs

    ours, theirs = target.placement, source.placement
    if not same_crs(ours.crs, theirs.crs):
        if not (_reaches(target, source) or _reaches(source, target)):
            raise _elsewhere(source, target)
        return partial(_gather, read, source.shape, partial(_interpolated, ours, theirs), _LARGEST_WARP)
    columns, rows = _corners_in(target, source)
    if min(rows.max(), columns.max(), source.shape[0] - rows.min(), source.shape[1] - columns.min()) <= _SAME_PLACE:
        raise _elsewhere(source, target)
    if source.shape == target.shape and _corner_error(target, source) < _SAME_PLACE:
        return read
    a, b, c, d, e, f = (np.linalg.inv(_matrix(theirs)) @ _matrix(ours))[:2].ravel().tolist()

    def locate(window: Box) -> list[Array]:
        y, x = _centres(window)
        # Without rotation, one index for each row and one for each column are enough.
        return [_floor(e * y + f + (d * x if d else 0)), _floor(a * x + c + (b * y if b else 0))]

    return partial(_gather, read, source.shape, locate, _LARGEST_WARP if b or d else math.inf)


def same_ground(one: Header, other: Header) -> bool:
    """Whether two georeferenced images have the same corners, to less than a pixel of the coarser."""
    fine, coarse = sorted((one, other), key=lambda header: -header.pixels)
    return _corner_error(fine, coarse) < 1 - _SAME_PLACE


def _centres(window: Box) -> tuple[Array, ...]:
    return np.ix_(*(np.arange(part.start, part.stop) + 0.5 for part in window))


def _floor(positions: Array) -> Array:
    """Indices, with -1 for a position that could not be converted."""
    return np.asarray(np.floor(np.nan_to_num(positions, nan=-1).clip(-1, 1 << 40)), np.intp)


def _matrix(placement: Placement) -> Array:
    assert placement.matrix is not None
    return placement.matrix


def _convert(pixels: Array, ours: Placement, theirs: Placement) -> Array:
    """(2, n) columns and rows of one image as those of another."""
    from slic_cli.read.projection import reproject

    places = reproject(apply_matrix(_matrix(ours), pixels), ours.crs, theirs.crs)
    return apply_matrix(np.linalg.inv(_matrix(theirs)), places)


def _corners(header: Header) -> Array:
    rows, columns = header.shape
    return np.array([[0, columns, 0, columns], [0, 0, rows, rows]], float)


def _corners_in(header: Header, other: Header) -> Array:
    return _convert(_corners(header), header.placement, other.placement)


def _corner_error(header: Header, other: Header) -> float:
    return float(np.abs(_corners_in(header, other) - _corners(other)).max())


def _reaches(header: Header, other: Header) -> bool:
    """Whether any of a lattice of points over one image lies in the other."""
    lattice = np.meshgrid(*(np.linspace(0.5, length - 0.5, 17) for length in header.shape[::-1]))
    columns, rows = _convert(np.reshape(lattice, (2, -1)), header.placement, other.placement)
    return bool(((rows >= 0) & (rows < other.shape[0]) & (columns >= 0) & (columns < other.shape[1])).any())


def _elsewhere(source: Header, target: Header) -> ImageError:
    theirs, ours = ("({2:.8g}, {5:.8g})".format(*_matrix(one.placement).ravel()) for one in (source, target))
    return ImageError(
        f"it lies elsewhere: its corner is at {theirs}, and it does not reach the image at {ours}; "
        "check that they belong together, and their coordinate systems"
    )


def _interpolated(ours: Placement, theirs: Placement, window: Box) -> list[Array]:
    steps = [np.arange(part.start // _LATTICE_STEP, (part.stop - 1) // _LATTICE_STEP + 2) for part in window]
    lattice = np.array(np.meshgrid(steps[1], steps[0])) * _LATTICE_STEP + 0.5
    places = _convert(lattice.reshape(2, -1), ours, theirs).reshape(lattice.shape)
    for axis, part, nodes in zip((1, 2), window, steps, strict=True):
        node, rest = np.divmod(np.arange(part.start, part.stop), _LATTICE_STEP)
        before, after = (places.take(node - nodes[0] + shift, axis) for shift in (0, 1))
        places = before + (after - before) * (rest / _LATTICE_STEP).reshape(-1, *[1] * (2 - axis))
    return [_floor(places[1]), _floor(places[0])]


def _gather(read: Read, shape: tuple[int, ...], locate: Locate, largest: float, window: Box) -> Raster:
    """Work in halves while the window has more than `largest` pixels, or needs too much of the source."""
    lengths = window.shape
    if math.prod(lengths) <= largest:
        found = locate(window)
        indices = [index.clip(0, length - 1) for index, length in zip(found, shape, strict=True)]
        box = Box(slice(int(index.min()), int(index.max()) + 1) for index in indices)
        if box.size <= max(_LARGEST_READ, math.prod(lengths)):
            block = read(box).apply(
                partial(_take, [index - part.start for index, part in zip(indices, box, strict=True)])
            )
            for wanted, index in zip(found, indices, strict=True):
                if not (inside := wanted == index).all():
                    block = block.within(np.broadcast_to(inside, lengths).copy())
            return block
    halves = window.tiles(
        [-(-length // 2) if axis == np.argmax(lengths) else length for axis, length in enumerate(lengths)]
    )
    return join_rasters(window, ((half, _gather(read, shape, locate, largest, half)) for half in halves))


def _take(indices: list[Array], values: Array) -> Array:
    if any(index.size != index.shape[axis] for axis, index in enumerate(indices)):
        return np.asarray(values[tuple(indices)])
    # Columns first, while a small source still has few rows.
    for axis in reversed(range(len(indices))):
        values = values.take(indices[axis].ravel(), axis)
    return values
