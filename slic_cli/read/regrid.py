"""Read one image on the grid of another: scaled, or placed by coordinates.

Each pixel takes the value under its centre, so classes and nodata stay what they are. The answer for a pixel does not
depend on the window that it is asked for in.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias, cast

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array, Window
from slic_cli.read.header import Block, Georeference, Header, shape_of

Read: TypeAlias = Callable[[Window], Block]
# For a window of the target, the source's index along each axis, in arrays that broadcast to the window's shape.
Locate: TypeAlias = Callable[[Window], list[Array]]

_LARGEST_READ, _LARGEST_WARP = 1 << 24, 1 << 20
# Between two coordinate systems, every this many pixels are converted exactly and the rest are interpolated.
_LATTICE_STEP = 16
_SAME_PLACE = 1e-3


def scaled(read: Read, shape: tuple[int, ...], target: tuple[int, ...]) -> Read:
    """An image of this `shape` stretched to the `target` shape."""

    def locate(window: Window) -> list[Array]:
        centres = zip(_centres(window), shape, target, strict=True)
        return [(at * length / wanted).astype(np.intp) for at, length, wanted in centres]

    return read if shape == target else partial(_gather, read, shape, locate, math.inf)


def is_placed(header: Header) -> bool:
    return header.placement.geo is not None and header.placement.geo.transform is not None


def by_coordinates(read: Read, source: Header, target: Header) -> Read:
    """A georeferenced image on the grid of another. What it does not cover is invalid."""
    from slic_cli.read.projection import same_crs

    ours, theirs = _geo(target), _geo(source)
    if not same_crs(ours.crs, theirs.crs):
        if not (_reaches(target, source) or _reaches(source, target)):
            raise _elsewhere(source, target)
        return partial(_gather, read, source.shape, partial(_interpolated, ours, theirs), _LARGEST_WARP)
    columns, rows = _corners_in(target, source)
    if min(rows.max(), columns.max(), source.shape[0] - rows.min(), source.shape[1] - columns.min()) <= _SAME_PLACE:
        raise _elsewhere(source, target)
    if source.shape == target.shape and _corner_error(target, source) < _SAME_PLACE:
        return read
    a, b, c, d, e, f = (np.linalg.inv(matrix_of(theirs)) @ matrix_of(ours))[:2].ravel().tolist()

    def locate(window: Window) -> list[Array]:
        y, x = _centres(window)
        # Without rotation, one index for each row and one for each column are enough.
        return [_floor(e * y + f + (d * x if d else 0)), _floor(a * x + c + (b * y if b else 0))]

    return partial(_gather, read, source.shape, locate, _LARGEST_WARP if b or d else math.inf)


def same_ground(one: Header, other: Header) -> bool:
    """Whether two georeferenced images have the same corners, to less than a pixel of the coarser."""
    fine, coarse = sorted((one, other), key=lambda header: -header.pixels)
    return _corner_error(fine, coarse) < 1 - _SAME_PLACE


def matrix_of(geo: Georeference) -> Array:
    return np.reshape((*cast("Any", geo.transform), 0, 0, 1), (3, 3))


def _geo(header: Header) -> Georeference:
    return cast("Georeference", header.placement.geo)


def _centres(window: Window) -> tuple[Array, ...]:
    return np.ix_(*(np.arange(part.start, part.stop) + 0.5 for part in window))


def _floor(positions: Array) -> Array:
    """Indices, with -1 for a position that could not be converted."""
    return np.asarray(np.floor(np.nan_to_num(positions, nan=-1).clip(-1, 1 << 40)), np.intp)


def reproject(points: Array, crs: str | None, to: str | None) -> Array:
    """(2, n) x and y in another coordinate system, with NaN for a point that lies outside it."""
    from rasterio import warp

    from slic_cli.read import projection

    if projection.same_crs(crs, to) or not points.size:
        return points
    try:
        with projection.environment():
            moved = np.array(warp.transform(crs, to, points[0], points[1]))
    except Exception:  # GDAL raises one of several errors, for all points, if any is outside
        if points.shape[1] == 1:
            return np.full_like(points, np.nan)
        return np.hstack([reproject(half, crs, to) for half in np.array_split(points, 2, axis=1)])
    return np.where(np.isfinite(moved), moved, np.nan)


def apply_matrix(matrix: Array, points: Array) -> Array:
    return np.asarray(matrix[:2, :2] @ points + matrix[:2, 2:])


def _convert(pixels: Array, ours: Georeference, theirs: Georeference) -> Array:
    """(2, n) columns and rows of one image as those of another."""
    places = reproject(apply_matrix(matrix_of(ours), pixels), ours.crs, theirs.crs)
    return apply_matrix(np.linalg.inv(matrix_of(theirs)), places)


def _corners(header: Header) -> Array:
    rows, columns = header.shape
    return np.array([[0, columns, 0, columns], [0, 0, rows, rows]], float)


def _corners_in(header: Header, other: Header) -> Array:
    return _convert(_corners(header), _geo(header), _geo(other))


def _corner_error(header: Header, other: Header) -> float:
    return float(np.abs(_corners_in(header, other) - _corners(other)).max())


def _reaches(header: Header, other: Header) -> bool:
    """Whether any of a lattice of points over one image lies in the other."""
    lattice = np.meshgrid(*(np.linspace(0.5, length - 0.5, 17) for length in header.shape[::-1]))
    columns, rows = _convert(np.reshape(lattice, (2, -1)), _geo(header), _geo(other))
    return bool(((rows >= 0) & (rows < other.shape[0]) & (columns >= 0) & (columns < other.shape[1])).any())


def _elsewhere(source: Header, target: Header) -> ImageError:
    theirs, ours = ("({2:.8g}, {5:.8g})".format(*cast("Any", _geo(one).transform)) for one in (source, target))
    return ImageError(
        f"it lies elsewhere: its corner is at {theirs}, and it does not reach the image at {ours}; "
        "check that they belong together, and their coordinate systems"
    )


def _interpolated(ours: Georeference, theirs: Georeference, window: Window) -> list[Array]:
    steps = [np.arange(part.start // _LATTICE_STEP, (part.stop - 1) // _LATTICE_STEP + 2) for part in window]
    lattice = np.array(np.meshgrid(steps[1], steps[0])) * _LATTICE_STEP + 0.5
    places = _convert(lattice.reshape(2, -1), ours, theirs).reshape(lattice.shape)
    for axis, part, nodes in zip((1, 2), window, steps, strict=True):
        node, rest = np.divmod(np.arange(part.start, part.stop), _LATTICE_STEP)
        before, after = (places.take(node - nodes[0] + shift, axis) for shift in (0, 1))
        places = before + (after - before) * (rest / _LATTICE_STEP).reshape(-1, *[1] * (2 - axis))
    return [_floor(places[1]), _floor(places[0])]


def _gather(read: Read, shape: tuple[int, ...], locate: Locate, largest: float, window: Window) -> Block:
    """Work in halves while the window has more than `largest` pixels, or needs too much of the source."""
    lengths = shape_of(window)
    if math.prod(lengths) <= largest:
        found = locate(window)
        indices = [index.clip(0, length - 1) for index, length in zip(found, shape, strict=True)]
        box = tuple(slice(int(index.min()), int(index.max()) + 1) for index in indices)
        if math.prod(shape_of(box)) <= max(_LARGEST_READ, math.prod(lengths)):
            block = read(box).apply(
                partial(_take, [index - part.start for index, part in zip(indices, box, strict=True)])
            )
            for wanted, index in zip(found, indices, strict=True):
                if not (inside := wanted == index).all():
                    block = block._replace(valid=inside & _filled(block, "valid"))
            return block
    axis = int(np.argmax(lengths))
    middle = window[axis].start + lengths[axis] // 2
    parts = slice(window[axis].start, middle), slice(middle, window[axis].stop)
    halves = [_gather(read, shape, locate, largest, (*window[:axis], part, *window[axis + 1 :])) for part in parts]
    used = [name for name in Block._fields if any(getattr(half, name) is not None for half in halves)]
    return Block(**{name: np.concatenate([_filled(half, name) for half in halves], axis) for name in used})


def _take(indices: list[Array], values: Array) -> Array:
    if any(index.size != index.shape[axis] for axis, index in enumerate(indices)):
        return np.asarray(values[tuple(indices)])
    # Columns first, while a small source still has few rows.
    for axis in reversed(range(len(indices))):
        values = values.take(indices[axis].ravel(), axis)
    return values


def _filled(block: Block, name: str) -> Array:
    """A field of a block as an array, even if it marks nothing."""
    if (values := getattr(block, name)) is not None:
        return np.asarray(values)
    return np.ones(block.pixels.shape[:-1], bool) if name == "valid" else np.zeros(block.pixels.shape, bool)
