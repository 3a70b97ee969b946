"""Fit a mask or a class map to the image that it belongs to, or say why it does not fit."""

import itertools

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array, describe
from slic_cli.read import regrid
from slic_cli.read.header import Header, Read
from slic_cli.read.orientation import orient, oriented, stored_window
from slic_cli.read.placement import Placement
from slic_cli.units import conversion


def fit(read: Read, own: Header, image: Header) -> Read:
    """A reader of the image's windows, from a reader of the map's own."""
    if own.placement.has_map_grid and image.placement.has_map_grid:
        return regrid.by_coordinates(read, own, image)
    if own.shape == image.shape:
        _check_same_place_in_patient(own, image)
        return read
    # A map with no orientation of its own that only fits the image as stored is turned along with it.
    if own.orientation == 1 and (turn := image.orientation) > 4 and oriented(own.shape, turn) == image.shape:
        return lambda window: read(stored_window(window, image.shape, turn)).apply(lambda values: orient(values, turn))
    if image.levels and _is_thumbnail(own.shape, image.levels[0]):
        return regrid.scaled(read, own.shape, image.shape)
    smaller = ", and a smaller one must have its proportions" if image.levels else ""
    raise ImageError(f"it is {describe(own.shape)}, but the image is {describe(image.shape)}{smaller}")


def _is_thumbnail(shape: tuple[int, ...], full: tuple[int, ...]) -> bool:
    """Whether one factor takes the full size to this one, give or take a pixel. Depth may also be left as it is."""
    if len(shape) != len(full) or any(small > large for small, large in zip(shape, full, strict=True)):
        return False
    pairs = list(zip(shape, full, strict=True))[-2 if shape[0] == full[0] else 0 :]
    return max((small - 1) / large for small, large in pairs) < min((small + 1) / large for small, large in pairs)


def _check_same_place_in_patient(own: Header, image: Header) -> None:
    theirs, ours = _voxel_to_patient(own.placement), _voxel_to_patient(image.placement)
    if theirs is None or ours is None:
        return
    axes = len(image.shape)
    if (run := _directions(theirs, axes)) != (wanted := _directions(ours, axes)):
        raise ImageError(f"its axes run {run}, but the image's run {wanted}: reorient it to match")
    ends = [(0, length - 1) for length in (*image.shape[::-1], 1)[:3]]
    corners = np.array([(*corner, 1) for corner in itertools.product(*ends)]).T
    if np.abs(np.linalg.pinv(ours) @ theirs @ corners - corners).max() > 0.5:
        distance = np.linalg.norm((theirs - ours) @ corners, axis=0).max()
        raise ImageError(f"it lies elsewhere, up to {distance:.3g} mm from the image: resample it onto the image")


def _voxel_to_patient(placement: Placement) -> Array | None:
    """From (i, j, k) to millimetres."""
    if placement.space != "patient" or placement.matrix is None:
        return None
    matrix, used = np.eye(4), [*range(len(placement.matrix) - 1), 3]
    matrix[np.ix_(used, used)] = placement.matrix
    matrix[:3] *= conversion(placement.unit, "mm")
    return matrix


def _directions(matrix: Array, axes: int) -> str:
    """Where each voxel axis points most, as in "RAS"."""
    columns = matrix[:3, :axes].T
    return "".join(("RL", "AP", "IS")[at][int(one[at] > 0)] for one in columns for at in [np.abs(one).argmax()])
