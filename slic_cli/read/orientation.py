"""EXIF orientations, from 1 (as stored) to 8. From 5 on, rows and columns change places."""

from typing import TypeVar

from slic_cli.box import Box
from slic_cli.raster import Array

T = TypeVar("T")
_FLIPS_ROWS, _FLIPS_COLUMNS = (3, 4, 7, 8), (2, 3, 6, 7)


def orient(values: Array, orientation: int) -> Array:
    """A view of (..., rows, columns, bands) as a viewer shows it."""
    if orientation > 4:
        values = values.swapaxes(-3, -2)
    return values[..., :: -1 if orientation in _FLIPS_ROWS else 1, :: -1 if orientation in _FLIPS_COLUMNS else 1, :]


def inverse(orientation: int) -> int:
    return {6: 8, 8: 6}.get(orientation, orientation)


def oriented(values: tuple[T, ...], orientation: int) -> tuple[T, ...]:
    """One value for each axis, such as a shape, in the order of the turned image."""
    return (*values[:-2], values[-1], values[-2]) if orientation > 4 else values


def stored_window(window: Box, shape: tuple[int, ...], orientation: int) -> Box:
    """The stored pixels that are shown in a window of the turned image, which has this `shape`."""
    parts = list(window)
    for axis, flips in ((-2, _FLIPS_ROWS), (-1, _FLIPS_COLUMNS)):
        if orientation in flips:
            parts[axis] = slice(shape[axis] - window[axis].stop, shape[axis] - window[axis].start)
    return Box(oriented(tuple(parts), orientation))
