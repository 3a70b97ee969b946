"""What `segment_batch` returns."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.regions.stacked import stacked_features, stacked_graph
from slic_cli.result import Result


class Batch(Sequence[Result]):
    """The results of several images. `batch[i]` is the i-th image's `Result`."""

    def __init__(self, results: list[Result]) -> None:
        self._results = results

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> "Batch": ...
    def __getitem__(self, index: int | slice) -> "Result | Batch":
        return Batch(self._results[index]) if isinstance(index, slice) else self._results[index]

    @cached_property
    def labels(self) -> Array | list[Array]:
        """int32 (N, H, W), with ids that start again in every image. It is a list if the images differ in shape."""
        labels = [result.labels for result in self]
        return np.array(labels, np.int32) if len({one.shape for one in labels}) <= 1 else labels

    def features(
        self, truth: Sequence[ArrayLike] | None = None, ignore_class: int | None = None, *, statistics: Any = None
    ) -> dict[str, Array]:
        """Every image's `features()` end to end, after a first column, `frame`, that says which image a row is of."""
        columns, ptr = stacked_features(self._results, self._each(truth), ignore_class, statistics)
        return {"frame": np.arange(len(self)).repeat(np.diff(ptr))} | columns

    def graph(
        self, truth: Sequence[ArrayLike] | None = None, ignore_class: int | None = None, *, statistics: Any = None
    ) -> dict[str, Array]:
        """Every image's `graph()` end to end, with `ptr` and `batch` as in PyTorch Geometric's `Batch`."""
        return stacked_graph(self._results, self._each(truth), ignore_class, statistics)

    def _each(self, truth: Sequence[ArrayLike] | None) -> list[ArrayLike] | None:
        if truth is not None and len(truth) != len(self):
            raise ImageError(f"the truth has {len(truth)} class maps, but the batch has {len(self)} images")
        return None if truth is None else list(truth)
