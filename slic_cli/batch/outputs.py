"""The table of output kinds."""

from collections.abc import Callable
from dataclasses import dataclass

from slic_cli.io import write
from slic_cli.io.companions import Truth, class_colors
from slic_cli.io.decoded import Placement
from slic_cli.io.write import Encoded
from slic_cli.options import Writing
from slic_cli.raster import Array
from slic_cli.result import Result


@dataclass(frozen=True)
class Product:
    """Everything that one image's outputs are made from."""

    result: Result
    placement: Placement
    truth: Truth | None
    writing: Writing

    @property
    def classes(self) -> Array | None:
        return None if self.truth is None else self.truth.maps[0]

    def picture(self, values: Array, form: str | None = None) -> Encoded:
        form = form or self.writing.render_format or "png"
        return write.encode_picture(values, self.result.labels.ndim, self.placement, form)


def _labels(of: Product) -> Encoded:
    result = of.result
    return write.encode_labels(
        result.labels, result.start_label, len(result.centers), of.placement, of.writing.label_format
    )


def _mean(of: Product) -> Encoded:
    return of.picture(of.result.mean_image())


def _overlay(of: Product) -> Encoded:
    return of.picture(of.result.overlay(of.writing.border_color))


def _mosaic(of: Product) -> Encoded:
    return of.picture(of.result.mosaic(of.writing.border_color))


def _borders(of: Product) -> Encoded:
    return of.picture(of.result.borders().view("u1") * 255, "png")


def _features(of: Product) -> Encoded:
    return write.encode_table(of.result.features(of.classes, of.writing.ignore_class))


def _graph(of: Product) -> Encoded:
    return write.encode_arrays(of.result.graph(of.classes, of.writing.ignore_class))


def _snapped(of: Product) -> Encoded:
    assert of.truth is not None
    classes = of.result.snapped(of.truth.maps[0], of.writing.ignore_class)
    if of.truth.color_coded:
        return of.picture(class_colors(classes), "png")
    return write.encode_classes(classes, of.truth.palette, of.placement)


@dataclass(frozen=True)
class Kind:
    """`options` are the fields of `Writing` that shape the file. `extension` is its usual one."""

    encode: Callable[[Product], Encoded]
    extension: str
    options: tuple[str, ...] = ()
    uses_truth: bool = False

    def recipe(self, writing: Writing, truth_digest: str | None) -> str:
        """What the file depends on besides the labels. It is out of date once this changes."""
        values = [getattr(writing, option) for option in self.options] + [truth_digest] * self.uses_truth
        if "render_format" in self.options:
            values[0] = values[0] or "png"
        return " ".join(str(value).replace(" ", "") for value in values)


OUTPUTS = {
    "labels": Kind(_labels, ".png", ("label_format",)),
    "mean": Kind(_mean, ".png", ("render_format",)),
    "overlay": Kind(_overlay, ".png", ("render_format", "border_color")),
    "mosaic": Kind(_mosaic, ".png", ("render_format", "border_color")),
    "borders": Kind(_borders, ".png"),
    "features": Kind(_features, ".csv", ("ignore_class",), uses_truth=True),
    "graph": Kind(_graph, ".npz", ("ignore_class",), uses_truth=True),
    "snapped": Kind(_snapped, ".png", ("ignore_class",), uses_truth=True),
}
