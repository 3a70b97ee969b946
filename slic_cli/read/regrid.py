"""Read one image on the grid of another: scaled, or placed by coordinates.

Each pixel takes the value under its centre, so classes and nodata stay what they are. The answer for a pixel does not
depend on the box that it is asked for in.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from slic_cli.box import Box
from slic_cli.raster import Array, Raster, join_rasters
from slic_cli.read.header import Header, Read
from slic_cli.read.placement import Placement, apply_matrix
from slic_cli.units import conversion

# For a box of the target, the source's position along each axis, in arrays that broadcast to the box's shape.
Locate: TypeAlias = Callable[[Box], list[Array]]

_LARGEST_READ, _LARGEST_WARP = 1 << 24, 1 << 20
# Between two coordinate systems, every this many pixels are converted exactly. The rest are interpolated, unless that
# would be further off than so many pixels of the finer grid, as near a pole or across the antimeridian.
_LATTICE_STEP, _LATTICE_ERROR = 16, 0.005
# In pixels: what counts as the same place, and what keeps rounding from deciding for a centre on a pixel's edge.
_SAME_PLACE, _NUDGE = 1e-3, 1e-6


def scaled(read: Read, shape: tuple[int, ...], target: tuple[int, ...]) -> Read:
    """An image of this `shape` stretched to the `target` shape."""

    def locate(box: Box) -> list[Array]:
        return [at * length / wanted for at, length, wanted in zip(_centres(box), shape, target, strict=True)]

    return read if shape == target else partial(_gather, read, shape, locate, math.inf)


class Regridding:
    """From the pixels of a `target` to those of a `source` in the same space. Points are (column, row[, plane])."""

    def __init__(self, source: Header, target: Header) -> None:
        self._theirs, self._ours = theirs, ours = source.placement, target.placement
        to_world, from_source = _from_corners(ours, theirs), _from_corners(theirs, ours)
        self._to_world, self._from_world = to_world, np.linalg.inv(from_source)
        # A single slice of a scan lies in three dimensions.
        self._source, self._target = (np.array([*one.shape[::-1], 1][: len(to_world) - 1]) for one in (source, target))
        self._source_axes, self._is_affine, self._turn = len(source.shape), True, math.inf
        if ours.space == "map":
            from slic_cli.read import projection

            self._is_affine = projection.same_crs(ours.crs, theirs.crs)
            self._turn, self._eastward = projection.full_turn(theirs.crs or ours.crs), from_source[0, :2]

    def coverage(self) -> float:
        """Roughly the share of the target that the source covers."""
        lattice = np.meshgrid(*(np.linspace(0.5, length - 0.5, min(length, 33)) for length in self._target))
        points = np.array(self._wrapped(list(self._convert(np.reshape(lattice, (len(lattice), -1))))))
        return float(((points >= 0) & (points < self._source[:, None])).all(axis=0).mean())

    def has_same_corners(self) -> bool:
        """In the same coordinate system, to less than a pixel of the source, whichever way round their axes run."""
        ends = np.indices([2] * len(self._target)).reshape(len(self._target), -1)
        errors = np.sort(self._convert(ends * self._target[:, None])) - np.sort(ends) * self._source[:, None]
        return self._is_affine and bool(np.abs(errors).max() < 1 - _SAME_PLACE)

    def reader(self, read: Read) -> Read:
        """`read` itself, if the grids are the same."""
        shape = tuple(self._source[::-1].tolist())
        if not self._is_affine:
            return partial(_gather, read, shape, self._interpolated, _LARGEST_WARP)
        matrix, lengths = self._from_world @ self._to_world, np.append(self._target, 1)
        if (
            np.array_equal(self._source, self._target)
            and np.abs((matrix - np.eye(len(matrix))) * lengths).max() < _SAME_PLACE
        ):
            return read
        matrix[:, :-1] *= np.abs(matrix * lengths)[:, :-1] > _SAME_PLACE
        source = (
            read if self._source_axes == len(shape) else lambda box: read(Box(box[1:])).apply(lambda one: one[None])
        )
        is_turned = np.count_nonzero(matrix[:-1, :-1]) > len(shape)
        return partial(_gather, source, shape, partial(self._through, matrix), _LARGEST_WARP if is_turned else math.inf)

    def _through(self, matrix: Array, box: Box) -> list[Array]:
        """Without rotation, one position for each row and one for each column are enough."""
        terms = [*_centres(box)[::-1], 0.5][: len(matrix) - 1]
        one = np.ones([1] * len(box))
        found = [
            sum((step * at for step, at in zip(row, terms, strict=False) if step), one * row[-1]) for row in matrix[:-1]
        ]
        return self._wrapped(found)[::-1]

    def _wrapped(self, points: list[Array]) -> list[Array]:
        """Moved onto the source by whole turns: longitudes may run from -180, from 0, or across the antimeridian."""
        if self._turn == math.inf:
            return points
        sides = self._eastward * self._source
        east = sum(step * (at + _NUDGE) for step, at in zip(self._eastward, points, strict=True) if step)
        east -= sides.clip(max=0).sum()
        back = np.where((east < 0) | (east > np.abs(sides).sum()), np.floor(east / self._turn) * self._turn, 0)
        return [at - step * back if step else at for step, at in zip(self._from_world[:2, 0], points, strict=True)]

    def _convert(self, points: Array) -> Array:
        places = apply_matrix(self._to_world, points)
        if not self._is_affine:
            from slic_cli.read.projection import reproject

            places = reproject(places, self._ours.crs, self._theirs.crs)
        return apply_matrix(self._from_world, places)

    def _interpolated(self, box: Box) -> list[Array]:
        step, cells = _LATTICE_STEP, box.reduced((_LATTICE_STEP,) * 2)

        def exact(rows: Array, columns: Array) -> Array:
            points = np.array(np.broadcast_arrays(columns, rows), float)
            return self._convert(points.reshape(2, -1) + 0.5).reshape(points.shape)

        rows, columns = np.ix_(*(np.arange(part.start, part.stop + 1) * step for part in cells))
        nodes, middles = exact(rows, columns), exact(rows[:-1] + step / 2, columns[:, :-1] + step / 2)
        around = np.array([nodes[:, :-1, :-1], nodes[:, 1:, 1:], nodes[:, :-1, 1:], nodes[:, 1:, :-1]])
        # Along either diagonal, since errors along the two can cancel.
        error = np.abs((around[::2] + around[1::2]) / 2 - middles).max(axis=0)
        finer = np.minimum(np.hypot(*(around[::2] - around[1::2])) / (step * math.sqrt(2)), 1)
        is_bent = ~(error <= _LATTICE_ERROR * finer).all(axis=0) & ~(
            np.isnan(around).all(axis=(0, 1)) & np.isnan(middles[0])
        )
        places, within = nodes, []
        for axis, part, first in zip((1, 2), box, cells.corner, strict=True):
            cell, rest = np.divmod(np.arange(part.start, part.stop) - first * step, step)
            before, after = places.take(cell, axis), places.take(cell + 1, axis)
            places = before + (after - before) * (rest / step).reshape(-1, *[1] * (2 - axis))
            within.append(cell)
        if is_bent.any():
            rows, columns = np.nonzero(is_bent[np.ix_(*within)])
            places[:, rows, columns] = exact(rows + box[0].start, columns + box[1].start)
        return self._wrapped(list(places))[::-1]


def _from_corners(placement: Placement, other: Placement) -> Array:
    """From pixel corners to the space, in a unit that both share."""
    assert placement.matrix is not None
    assert other.matrix is not None
    matrix = placement.matrix.copy()
    if placement.space != "map":
        # The levels of a Zarr pyramid mostly repeat its position, and mean their corners by it.
        own, others = (
            one.matrix[:-1, -1] * conversion(one.unit, "mm") for one in (placement, other) if one.matrix is not None
        )
        if placement.space == "patient" or not np.allclose(own, others, rtol=1e-9, atol=0):
            matrix[:-1, -1] -= matrix[:-1, :-1].sum(axis=1) / 2
        matrix[:-1] *= conversion(placement.unit, "mm")
    return matrix


def _centres(box: Box) -> tuple[Array, ...]:
    return np.ix_(*(np.arange(part.start, part.stop) + 0.5 for part in box))


def _gather(read: Read, shape: tuple[int, ...], locate: Locate, largest: float, box: Box) -> Raster:
    """Work in halves while the box has more than `largest` pixels, or needs too much of the source."""
    if box.size <= largest:
        # A position that could not be converted lies outside.
        found = [np.floor(np.nan_to_num(at + _NUDGE, nan=-1).clip(-1, 1 << 40)).astype(np.intp) for at in locate(box)]
        indices = [index.clip(0, length - 1) for index, length in zip(found, shape, strict=True)]
        needed = Box(slice(int(index.min()), int(index.max()) + 1) for index in indices)
        if needed.size <= max(_LARGEST_READ, box.size):
            raster = read(needed).apply(partial(_take, list(map(np.subtract, indices, needed.corner)), box.shape))
            for wanted, index in zip(found, indices, strict=True):
                if not (inside := wanted == index).all():
                    raster = raster.within(np.broadcast_to(inside, box.shape).copy())
            return raster
    longest = int(np.argmax(box.shape))
    halves = box.tiles([-(-length // 2) if axis == longest else length for axis, length in enumerate(box.shape)])
    return join_rasters(box, ((half, _gather(read, shape, locate, largest, half)) for half in halves))


def _take(indices: list[Array], shape: tuple[int, ...], values: Array) -> Array:
    if len(indices) != len(shape) or any(
        not index.size == index.shape[axis] == shape[axis] for axis, index in enumerate(indices)
    ):
        return np.asarray(values[tuple(np.broadcast_to(index, shape) for index in indices)])
    # Columns first, while a small source still has few rows.
    for axis in reversed(range(len(indices))):
        values = values.take(indices[axis].ravel(), axis)
    return values
