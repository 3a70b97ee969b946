"""Polygons of an image that is too large for memory: each window finds its vertices, and each block traces its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from slic_cli.core.faces import INVALID, find_runs
from slic_cli.raster import Array, Window
from slic_cli.regions.polygons import find_vertices, require_flat, trace
from slic_cli.regions.rings import Vertices
from slic_cli.regions.runs import group_starts
from slic_cli.regions.simplify import margin_for
from slic_cli.regions.windowed import StoredLabels, block_size, windows_by_block
from slic_cli.scratch import Arrays, Scratch, Stage


@dataclass(frozen=True)
class Outlines:
    """`holders` lists the windows that hold each block's ids."""

    parts: Stage
    holders: list[list[int]]
    block_size: int
    simplify: float

    def polygons(self, block: int) -> Array:
        """The very polygons that the whole label map would give for the rows of this block."""
        ids = range(block * self.block_size, (block + 1) * self.block_size)
        if not self.holders[block]:
            return np.empty(0, object)
        keys, around, nearby = [], [], [np.zeros(0, np.int64)]
        for index in self.holders[block]:
            part = Vertices(**self.parts.load(index, *Vertices._fields))
            own = ((part.around >= ids.start) & (part.around < ids.stop)).any(axis=1)
            keys.append(part.keys[own])
            around.append(part.around[own])
            if self.simplify:
                nearby.append(part.keys)
        distinct, first = np.unique(np.concatenate(keys), return_index=True)
        obstacles = np.sort(np.concatenate(nearby))
        vertices = Vertices(distinct, np.concatenate(around)[first])
        return trace(vertices, ids, self.simplify, obstacles[group_starts(obstacles)])


def trace_windows(
    scratch: Scratch, name: str, windows: Sequence[Window], labels: StoredLabels, simplify: float
) -> Outlines:
    require_flat(labels.shape)
    parts = scratch.map(f"{name}-vertices", partial(_window_vertices, labels, margin_for(simplify)), windows)
    return Outlines(parts, windows_by_block(parts, labels), block_size(labels), simplify)


def _window_vertices(labels: StoredLabels, margin: int, window: Window) -> Arrays:
    wide = tuple(
        slice(max(0, part.start - margin), min(size, part.stop + margin))
        for part, size in zip(window, labels.shape, strict=True)
    )
    ids = labels.read(wide)
    inner = tuple(slice(part.start - at.start, part.stop - at.start) for part, at in zip(window, wide, strict=True))
    own = find_runs(ids[inner]).labels
    # Beyond the image's edge all is invalid. Where the image goes on, the outermost corners are not known.
    padding = [(int(at.start == 0), int(at.stop == size)) for at, size in zip(wide, labels.shape, strict=True)]
    origin = [at.start + 1 - before for at, (before, _) in zip(wide, padding, strict=True)]
    vertices = find_vertices(np.pad(ids, padding, constant_values=INVALID), origin)
    return vertices._asdict() | {"blocks": np.unique(own[own >= 0] // block_size(labels))}
