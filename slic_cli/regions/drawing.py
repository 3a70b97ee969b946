"""The pictures and maps that are drawn from labels, the same for a whole image and for a window of one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.classes import Classes
from slic_cli.options import COLOR
from slic_cli.raster import Array
from slic_cli.regions.render import Color, as_picture, draw_lines
from slic_cli.regions.votes import snap, snapped_type
from slic_cli.settings import Settings

# How wide superpixels must be for lines of two pixels, and for lines that the picture does not show through.
_BOLD_WIDTH, _OPAQUE_WIDTH = 12.5, 7.5


class Drawable(ABC):
    """`labels` hold ids from `settings.start_label`, and one less where invalid."""

    labels: Array
    settings: Settings

    @property
    def start_label(self) -> int:
        return self.settings.start_label

    def original(self) -> Array:
        """The image as an 8-bit grey or RGB picture. Invalid pixels are black, here and in every other render."""
        return as_picture(self._visible()).copy()

    def mean_image(self) -> Array:
        """Each superpixel in the mean of its original colours, as an 8-bit grey or RGB picture."""
        return as_picture(self._means())

    def borders(self) -> Array:
        """True for each pixel that has a side neighbour with another label; in a volume, within its slice."""
        return self._outlines(both_sides=True)

    def overlay(self, border_color: str | Color = "white") -> Array:
        """The image with borders drawn, as 8-bit RGB."""
        return self._with_lines(self._visible(), border_color)

    def mosaic(self, border_color: str | Color = "white") -> Array:
        """The mean image with borders drawn, as 8-bit RGB."""
        return self._with_lines(self._means(), border_color)

    def snapped(self, truth: ArrayLike | Classes, ignore_class: int | None = None) -> Array:
        """The class map with each superpixel set to its majority class."""
        classes = Classes.checked(truth, self.labels.shape)
        majority = self._majority(classes, ignore_class, snapped_type(classes, ignore_class))
        return snap(majority, self.labels >= self.start_label, classes, ignore_class)

    def _with_lines(self, picture: Array, color: str | Color) -> Array:
        color = COLOR.apply("border_color", color)
        return draw_lines(picture, self._lines, color, is_opaque=self._cell_width() >= _OPAQUE_WIDTH)

    @cached_property
    def _lines(self) -> Array:
        return self._outlines(both_sides=self._cell_width() >= _BOLD_WIDTH)

    @abstractmethod
    def coarser_labels(self, count: int, counts: Sequence[int]) -> Array:
        """The map of `count` unions of these superpixels, among nested maps of these `counts`."""

    @abstractmethod
    def _visible(self) -> Array:
        """The image as (*shape, 1 or 3) bytes, which must not be changed."""

    @abstractmethod
    def _means(self) -> Array: ...

    @abstractmethod
    def _majority(self, classes: Classes, ignore: int | None, dtype: np.dtype[Any]) -> Array: ...

    @abstractmethod
    def _outlines(self, *, both_sides: bool) -> Array: ...

    @abstractmethod
    def _cell_width(self) -> float: ...
