"""What `segment` returns."""

from dataclasses import dataclass, field

from slic_cli.raster import Array
from slic_cli.regions.labelled import LabelledImage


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
