"""The finished labels of a large image, read from its windows' stored runs."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from slic_cli.core.arrays import INVALID, Labels
from slic_cli.core.color import Tone
from slic_cli.core.faces import Runs, stride_of, unravel
from slic_cli.core.kernels.select import gather
from slic_cli.raster import Window
from slic_cli.scratch import Stage
from slic_cli.segmenting.windows.layout import Windows, relative, shape_of


@dataclass(frozen=True)
class WindowedLabels:
    """`parts` holds the runs and ids of each window that has labels, and `positions` says which each window's is."""

    windows: Windows
    parts: Stage
    positions: dict[int, int]
    count: int
    tone: Tone
    spacing: tuple[float, ...]
    empty_bands: tuple[int, ...]
    movement: list[float]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.windows.shape

    def read(self, window: Window | None = None) -> Labels:
        """int32 ids from 0, and INVALID."""
        box = window or tuple(slice(0, size) for size in self.shape)
        labels = np.empty(shape_of(box), np.int32)
        for index in self.windows.overlapping(box):
            core = self.windows[index]
            both = tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(core, box, strict=True))
            if index in self.positions:
                runs = _load_runs(self.parts, self.positions[index], _identity(self.parts.path(self.positions[index])))
                labels[relative(both, box)] = _expand(runs, shape_of(core), relative(both, core))
            else:
                labels[relative(both, box)] = INVALID
        return labels


def _identity(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


@lru_cache(maxsize=4)
def _load_runs(parts: Stage, position: int, _file_identity: tuple[int, ...]) -> Runs:
    stored = parts.load(position)
    lengths = stored["lengths"].astype(np.int32)
    return Runs(
        lengths.cumsum() - lengths, lengths, gather(np.append(stored["ids"], np.int32(INVALID)), stored["pieces"])
    )


def _expand(runs: Runs, shape: tuple[int, ...], box: Window) -> Labels:
    """The pixels of one `box` of a map of runs."""
    chosen = slice(*runs.starts.searchsorted(np.array([box[0].start, box[0].stop]) * stride_of(shape, 0)).tolist())
    lengths = runs.lengths[chosen]
    if shape_of(box)[1:] != shape[1:]:
        *lines, first = unravel(runs.starts[chosen], shape)
        lengths = np.maximum(np.minimum(first + lengths, box[-1].stop) - np.maximum(first, box[-1].start), 0)
        for at, part in zip(lines[1:], box[1:], strict=False):
            lengths *= (at >= part.start) & (at < part.stop)
    return runs.labels[chosen].repeat(lengths).reshape(shape_of(box))
