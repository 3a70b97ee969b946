"""Enlarge the label map of a reduced copy, placing each border by the image's own pixels.

One axis doubles at a time, and each new pixel takes the label of one of the two pixels that it lies between. So
superpixels stay connected and none vanishes, and only the few pixels between two different labels need their colour.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from slic_cli.core.distance import linear_terms
from slic_cli.core.faces import INVALID, along, stride_of, unravel
from slic_cli.core.pieces import ColorsAt
from slic_cli.core.pyramid import Pyramid, lattice
from slic_cli.raster import Array

_CHUNK_PIXELS = 1 << 14
# What a neighbour's vote is worth, in units of m². Votes round off the steps of the reduced copy wherever colour has
# little to say. Large steps are the more visible; after small ones, the last pixel needs no rounding.
_VOTE, _VOTE_ON_LARGE_STEPS, _LARGE_STEP = 0.4, 4.0, 8
# Rounds in which labels spread into the rim that an eroded mask lost. Whatever lies deeper is left to the clean-up.
_RIM_ROUNDS = 16


@dataclass(frozen=True)
class Evidence:
    """What decides a pixel: its colour against each superpixel's mean (bands, ids), the bands' weights, m and S."""

    colors_at: ColorsAt
    means: Array
    weights: Array
    compactness: float
    step: float


@dataclass(frozen=True)
class _Doubling:
    """The geometry of one doubling of `axis`, which gives a map of `shape`.

    in_map, in_image   where each row of new pixels starts in the flat map and image, and the offset of each column
    around             offsets in the map from a new pixel: to the two that it lies between, then to those beside them
    """

    axis: int
    shape: tuple[int, ...]
    in_map: tuple[Array, Array]
    in_image: tuple[Array, Array] | None
    around: Array


def enlarge(labels: Array, shape: tuple[int, ...], pyramid: Pyramid, evidence: Evidence) -> tuple[Array, Array]:
    """Take one image's int32 labels to `shape`. Also returns the flat indices of valid pixels that no label reached."""
    terms = np.zeros((evidence.means.shape[1] + 1, len(evidence.means) + 1), np.float32)
    terms[:-1] = linear_terms(evidence.means, evidence.weights).T
    terms[INVALID, -1] = 1e35
    steps, bare = list(pyramid.steps), np.zeros(0, np.intp)
    # Fresh memory is the dearest part of a large map, so all but the last are as narrow as the ids allow.
    narrow = np.int16 if len(terms) < 1 << 15 else np.int32
    for level, axis in reversed(list(enumerate(pyramid.halvings))):
        steps[axis] //= 2
        doubling = _plan_doubling(shape, tuple(steps), axis)
        labels, disputed = _double(labels, doubling, narrow if level else np.int32)
        valid = pyramid.masks[level]
        vote, inertia = _stiffness(evidence, steps[axis], pyramid)
        for start in range(0, len(disputed), _CHUNK_PIXELS):
            at, source = _locate(disputed[start : start + _CHUNK_PIXELS], doubling)
            around = doubling.around if vote else doubling.around[:1]
            nearby = labels.take(at + around, mode="wrap")
            first, second = nearby[0]
            lean = _color_lean(terms, nearby[0], evidence.colors_at(source))
            if vote:
                lean += _votes(nearby) * np.float32(vote)
            chosen = first + (second - first) * (lean > inertia)
            # Only a disputed pixel can be invalid: the mask of the level before vouches for the others.
            labels.ravel()[at] = chosen if valid is None else (chosen - INVALID) * valid.take(at) + INVALID
        if valid is not None and (level == 0 or pyramid.halvings[level - 1] >= axis):
            bare = _spread_into_rim(labels, valid[0])
    return labels, bare


def _stiffness(evidence: Evidence, step: int, pyramid: Pyramid) -> tuple[float, float]:
    """The worth of a vote, and the lean that a pixel needs to go to the second label.

    That is about what moving a border by `step` costs in SLIC's own distance, so a high m keeps borders straight.
    Its sign alternates, which leaves an undecided border in the middle.
    """
    large = max(pyramid.steps) >= _LARGE_STEP
    vote = _VOTE_ON_LARGE_STEPS if large else _VOTE if step > 1 else 0
    inertia = 0.5 * step / evidence.step * (-1) ** (step.bit_length() + 1)
    return vote * evidence.compactness**2 / (len(pyramid.steps) - 1), inertia * evidence.compactness**2


@lru_cache(maxsize=32)
def _plan_doubling(full_shape: tuple[int, ...], steps: tuple[int, ...], axis: int) -> _Doubling:
    kept = [lattice(size, step) for size, step in zip(full_shape, steps, strict=True)]
    shape = tuple(map(len, kept))

    def new_pixels(coordinates: list[Array], within: tuple[int, ...]) -> tuple[Array, Array]:
        coordinates[axis] = coordinates[axis][1:-1:2].copy()
        return np.ravel_multi_index(np.ix_(*coordinates[:-1]), within[:-1]).ravel() * within[-1], coordinates[-1]

    strides = [stride_of(shape, other) for other in range(len(shape))]
    beside = [side * stride for other, stride in enumerate(strides) if other != axis for side in (-1, 1)]
    around = np.add.outer([0, *beside], [-strides[axis], strides[axis]])[..., None]
    in_image = None if shape == full_shape else new_pixels(kept, full_shape)
    return _Doubling(axis, shape, new_pixels([np.arange(size) for size in shape], shape), in_image, around)


def _double(labels: Array, doubling: _Doubling, dtype: type) -> tuple[Array, Array]:
    """The map with each new pixel labelled like the one before it, and which of the new pixels are in dispute."""
    axis = doubling.axis
    before, after = (labels[along(axis, slice(start, start + (doubling.shape[axis] - 1) // 2))] for start in (0, 1))
    finer: Array = np.empty(doubling.shape, dtype)
    finer[along(axis, slice(0, -1, 2))] = labels[along(axis, slice(-1))]
    finer[along(axis, slice(1, -1, 2))] = before
    finer[along(axis, -1)] = labels[along(axis, -1)]
    return finer, (before != after).ravel().nonzero()[0]


def _locate(new_pixels: Array, doubling: _Doubling) -> tuple[Array, Array]:
    """Their flat indices in the map and in the image."""
    row, column = unravel(new_pixels, (len(doubling.in_map[0]), len(doubling.in_map[1])))
    found = [
        starts.take(row, mode="wrap") + offsets.take(column, mode="wrap")
        for starts, offsets in filter(None, (doubling.in_map, doubling.in_image))
    ]
    return found[0], found[-1]


def _color_lean(terms: Array, rivals: Array, colors: Array) -> Array:
    """How much nearer each colour is to the second of its (2, n) rivals than to the first, in squared distance."""
    first, second = terms.take(rivals, axis=0, mode="wrap")
    gap = (first - second).T
    return np.asarray(np.add.reduce(np.multiply(gap[:-1], colors, out=colors)) + gap[-1])


def _votes(nearby: Array) -> Array:
    """Votes for the second label less those for the first. A label gets one wherever it is beside its rival."""
    across = (nearby[1:] == nearby[0, ::-1]).view(np.int8).sum(axis=0, dtype=np.int8)
    return np.asarray(across[0] - across[1])


def _spread_into_rim(labels: Array, valid: Array) -> Array:
    """Let labels spread into the valid pixels that have none. Returns those that are left."""
    flat = labels.ravel()
    bare = labels == INVALID
    bare = np.logical_and(bare, valid, out=bare).ravel().nonzero()[0]
    neighbours = np.array(
        [
            bare + side * stride_of(labels.shape, axis) * (at != end)
            for axis, at in enumerate(unravel(bare, labels.shape))
            for side, end in ((-1, 0), (1, labels.shape[axis] - 1))
        ]
    )
    for _ in range(_RIM_ROUNDS):
        flat[bare] = found = flat.take(neighbours).max(axis=0)
        still = (found == INVALID).nonzero()[0]
        bare, neighbours = bare[still], neighbours.take(still, axis=1)
        if len(still) in (0, len(found)):
            break
    return np.asarray(bare)
