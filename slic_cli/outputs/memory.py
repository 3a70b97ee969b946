"""The outputs of an image in memory, as bytes."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from slic_cli.outputs import kinds
from slic_cli.outputs.plan import Plan
from slic_cli.raster import Array
from slic_cli.read.truth import Truth
from slic_cli.regions.classes import Classes
from slic_cli.regions.labelled import LabelledImage
from slic_cli.regions.render import Color
from slic_cli.write.arrays import encode_npz
from slic_cli.write.csv import encode_table
from slic_cli.write.raster import bytes_written, encode_raster
from slic_cli.write.vectors import pack_features, write_features

_POLYGONS_AT_ONCE = 1 << 14


class Encoded(NamedTuple):
    """A file's bytes or, for an OME-Zarr folder, the bytes of each file by its path within."""

    extension: str
    data: bytes | dict[str, bytes]


class Product:
    """Everything that one image's outputs are made from. What several of them need is computed once."""

    def __init__(self, image: LabelledImage, truth: Truth | None, plan: Plan) -> None:
        self.image, self.truth, self.plan = image, truth, replace(plan, count=image.count)
        self.classes = None if truth is None else Classes.of(truth)

    @cached_property
    def coarser(self) -> dict[int, tuple[Array, int]]:
        """For each count that was asked for, the labels and their real count."""
        counts = self.plan.writing.coarser or ()
        return dict(zip(counts, self.image.coarser_labels(counts), strict=True))

    @cached_property
    def features(self) -> dict[str, Array]:
        writing = self.plan.writing
        return self.image.features(
            self.classes, writing.ignore_class, statistics=writing.statistics, coarser=writing.coarser
        )

    def labels(self, coarser: int | None = None) -> Array:
        return self.image.labels if coarser is None else self.coarser[coarser][0]

    def mean_image(self) -> Array:
        return self.image.mean_image()

    def overlay(self, color: Color) -> Array:
        return self.image.overlay(color)

    def mosaic(self, color: Color) -> Array:
        return self.image.mosaic(color)

    def borders(self) -> Array:
        return self.image.borders()

    def snapped(self) -> Array:
        assert self.classes is not None
        return self.image.snapped(self.classes, self.plan.writing.ignore_class)


def encode(name: str, product: Product) -> Encoded:
    if kinds.kind(name).drawing is not None:
        return _raster(name, product)
    extension = kinds.extension(name, product.plan)
    return Encoded(extension, {"features": _features, "graph": _graph, "polygons": _polygons}[name](product))


def _raster(name: str, product: Product) -> Encoded:
    kind, plan = kinds.kind(name), product.plan
    assert kind.drawing is not None
    if kind.coarser is not None:
        plan = replace(plan, count=product.coarser[kind.coarser][1])
    values = kind.drawing.draw(product, plan.writing)
    cells = kind.drawing.cells(kinds.Look(plan, values.ndim > len(plan.header.shape), product.truth))
    values, extension = kinds.as_cells(values, cells), kinds.extension_holding(name, plan, cells)
    start, shown = plan.settings.start_label, None
    if kind.drawing.is_masked and plan.is_georeferenced and product.labels().min() < start:
        shown = kinds.shown_pixels(product, values, cells, start)
    return Encoded(extension, encode_raster(extension, values, cells, plan.placement, shown))


def _features(product: Product) -> bytes:
    return encode_table(product.features)


def _graph(product: Product) -> bytes:
    writing = product.plan.writing
    return encode_npz(product.image.graph(product.classes, writing.ignore_class, statistics=writing.statistics))


def _polygons(product: Product) -> bytes:
    plan, columns = product.plan, product.features
    extension, shapes = kinds.extension("polygons", plan), product.image.polygons(plan.writing.simplify)
    parts = (slice(start, start + _POLYGONS_AT_ONCE) for start in range(0, max(1, len(shapes)), _POLYGONS_AT_ONCE))
    batches = (
        pack_features(extension, shapes[part], {name: one[part] for name, one in columns.items()}, plan.placement)
        for part in parts
    )
    return bytes_written(
        lambda path: write_features(path, extension, batches, plan.placement, in_pieces=plan.may_be_in_pieces),
        extension,
    )
