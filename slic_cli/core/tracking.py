"""Seeds that are carried from frame to frame: they must rest in a still scene, and stay even in a moving one."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slic_cli.core.arrays import INVALID, Counts, Floats, Labels, Mask, Positions

# A drift is likely, and certain, to be the scene's motion once it is this many times its standard error.
_LIKELY, _CERTAIN = 2.5, 4
# In superpixels: how far from its seed a superpixel's middle may lie, without moving it.
_FRICTION = 0.6
# The share of the mean area below which a superpixel is squeezed, and the share of them that may start again at once.
_SQUEEZED, _MOST_RESTARTS = 0.35, 0.03
# In superpixels: how far the centres lie to one side on average, if they crowd there.
_CROWDED = 0.2


@dataclass(frozen=True)
class Motion:
    """How one image's `seeds` moved to the `centers` of its clusters, the `labels`. Those are `cell` pixels wide."""

    seeds: Positions
    centers: Positions
    labels: Labels
    cell: Floats

    def squeezed_area(self, areas: Counts) -> float:
        """Of superpixels with these `areas`, those below this one start again where there is room; 0 for none."""
        if len(areas) < 2 or not self._piles_up():
            return 0
        limit = min(_SQUEEZED * areas.mean(), np.sort(areas)[math.ceil(_MOST_RESTARTS * len(areas))])
        return float(limit) if limit > areas.min() else 0

    def _piles_up(self) -> bool:
        """Whether the scene carries the centres to one side, to the rim or to the middle.

        Seeds that crowd on purpose drift too, but away from there, towards the room that there is.
        """
        places = self._places(self.centers)
        area = np.bincount(self.labels[self.labels != INVALID], minlength=places.shape[1])
        crowding = places.mean(axis=1) - np.average(places, 1, area)
        return bool(((np.abs(self._drift) > _LIKELY) & (crowding * np.sign(self._drift) > -_CROWDED)).any())

    def resting(self, centroids: Positions) -> Mask:
        """Which seeds to give back as they came. Without this friction, each frame's noise would walk them away."""
        gaps = np.square((centroids - self.seeds) / self.cell[:, None]).sum(axis=0)
        return np.asarray((gaps < _FRICTION**2) & (np.abs(self._drift).max() < _CERTAIN))

    @cached_property
    def _drift(self) -> Floats:
        """How the scene pans along each axis, and zooms, in standard errors."""
        moves = self._places(self.centers) - self._places(self.seeds)
        return np.asarray(moves.mean(axis=1) * np.sqrt(moves.shape[1]) / (moves.std(axis=1) + 1e-3))

    def _places(self, positions: Positions) -> Floats:
        """Each coordinate, and the distance from the middle."""
        offsets = (positions - self.seeds.mean(axis=1, keepdims=True)) / self.cell[:, None]
        return np.vstack([offsets, np.sqrt(np.square(offsets).sum(axis=0))])
