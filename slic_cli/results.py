"""What `segment` and `segment_batch` return."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import overload

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.classes import Classes
from slic_cli.errors import ImageError, SettingError
from slic_cli.raster import Array
from slic_cli.regions.columns import parse_statistics
from slic_cli.regions.labelled import LabelledImage, Statistics
from slic_cli.regions.stacked import stacked_tables
from slic_cli.regions.table import Table, features_of, graph_of
from slic_cli.regions.tally import FOR_FEATURES, FOR_GRAPH, Wanted
from slic_cli.settings import COUNT


@dataclass(frozen=True, eq=False)
class Result(LabelledImage):
    """Superpixels, and what can be derived from them. It refers to the image, which is not copied.

    Attributes
    ----------
    labels
        int32, in the image's shape without its bands. Invalid pixels hold `start_label - 1`.
    centers
        (superpixels, axes) positions in array order; row i belongs to the i-th id.
    movement
        How far the centres moved in each iteration.
    """

    centers: Array = field(repr=False)
    movement: list[float]

    @property
    def iterations(self) -> int:
        return len(self.movement)

    def coarser(self, n_segments: int) -> "Result":
        """`n_segments` connected superpixels, each a union of these. Its centres are their centroids.

        Separate pieces of the valid area are never joined. Islands beyond a quarter of `n_segments` come on top.
        """
        present = self.regions.present
        if COUNT.apply("n_segments", n_segments) > len(present):
            raise SettingError("n_segments", f"must be at most the {len(present)} superpixels here, not {n_segments}")
        labels, parents, rows = (
            self.coarser_labels(n_segments, [n_segments]),
            self.parents([n_segments])[n_segments],
            self._measured,
        )
        sums = np.array([np.bincount(parents, values) for values in (rows["area"], *rows["position"])])
        return replace(self, labels=labels, count=sums.shape[1], centers=(sums[1:] / sums[0]).T)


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
        self,
        truth: Sequence[ArrayLike] | None = None,
        ignore_class: int | None = None,
        *,
        statistics: Statistics = None,
    ) -> dict[str, Array]:
        """Every image's `features()` end to end, after a first column, `frame`, that says which image a row is of."""
        return features_of(self._tables(FOR_FEATURES | parse_statistics(statistics), truth, ignore_class))

    def graph(
        self,
        truth: Sequence[ArrayLike] | None = None,
        ignore_class: int | None = None,
        *,
        statistics: Statistics = None,
    ) -> dict[str, Array]:
        """Every image's `graph()` end to end, with `ptr` and `batch` as in PyTorch Geometric's `Batch`."""
        return graph_of(self._tables(FOR_GRAPH | parse_statistics(statistics), truth, ignore_class))

    def _tables(self, wanted: Wanted, truth: Sequence[ArrayLike] | None, ignore_class: int | None) -> Iterator[Table]:
        if truth is not None and len(truth) != len(self):
            raise ImageError(f"the truth has {len(truth)} class maps, but the batch has {len(self)} images")
        pairs = () if truth is None else zip(truth, self, strict=True)
        return stacked_tables(
            self._results, wanted, [Classes.checked(one, result.labels.shape) for one, result in pairs], ignore_class
        )
