"""What `segment` returns."""

from dataclasses import dataclass, field, replace

import numpy as np

from slic_cli.errors import SettingError
from slic_cli.raster import Array
from slic_cli.regions.labelled import LabelledImage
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
        ((labels, count),), (parents,) = self.coarser_labels([n_segments]), self._parents([n_segments])
        rows = self._measured
        sums = np.array([np.bincount(parents, values) for values in (rows["area"], *rows["position"])])
        return replace(self, labels=labels, count=count, centers=(sums[1:] / sums[0]).T)
