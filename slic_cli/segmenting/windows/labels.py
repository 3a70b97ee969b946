"""The finished labels of a large image, read from its windows' stored runs."""

import os
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from slic_cli.box import Box
from slic_cli.core.arrays import INVALID, Labels
from slic_cli.core.faces import Runs, stride_of, unravel
from slic_cli.core.kernels.select import gather
from slic_cli.scratch import Stage
from slic_cli.segmenting.windows.cuts import Cuts
from slic_cli.segmenting.windows.part import stored_runs


@dataclass(frozen=True)
class WindowedLabels:
    """`parts` holds the runs and ids of each window that has labels, and `positions` says which each window's is."""

    cuts: Cuts = field(compare=False)
    parts: Stage = field(compare=False)
    positions: dict[int, int] = field(compare=False)
    # By which a worker knows the runs that it has just read for another task.
    identity: bytes = field(default_factory=lambda: os.urandom(8))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cuts.shape

    def __getitem__(self, box: Box) -> Labels:
        labels = np.empty(box.shape, np.int32)
        for index in self.cuts.overlapping(box):
            both = (core := self.cuts[index]) & box
            ids = (
                _expand(_runs(self, index), core.shape, both.relative_to(core)) if index in self.positions else INVALID
            )
            labels[both.relative_to(box)] = ids
        return labels


@lru_cache(maxsize=4)
def _runs(labels: WindowedLabels, index: int) -> Runs:
    runs = stored_runs(stored := labels.parts[labels.positions[index]])
    return replace(runs, labels=gather(np.append(stored["ids"], np.int32(INVALID)), runs.labels))


def _expand(runs: Runs, shape: tuple[int, ...], box: Box) -> Labels:
    """The pixels of one `box` of a map of runs."""
    chosen = slice(*runs.starts.searchsorted(np.array([box[0].start, box[0].stop]) * stride_of(shape, 0)).tolist())
    lengths = runs.lengths[chosen]
    if box.shape[1:] != shape[1:]:
        *lines, first = unravel(runs.starts[chosen], shape)
        lengths = np.maximum(np.minimum(first + lengths, box[-1].stop) - np.maximum(first, box[-1].start), 0)
        for at, part in zip(lines[1:], box[1:], strict=False):
            lengths *= (at >= part.start) & (at < part.stop)
    return runs.labels[chosen].repeat(lengths).reshape(box.shape)
