"""The table of output kinds: what each needs, how a part of it is made, and how the parts join.

To add one, give it a row in `KINDS` and its name in `options.KINDS`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from slic_cli.classes import Classes, colors_of_classes
from slic_cli.errors import ImageError
from slic_cli.options import Writing
from slic_cli.outputs import file_types, tables
from slic_cli.raster import Array
from slic_cli.read.scene import Scene
from slic_cli.regions.drawing import Drawable
from slic_cli.regions.table import Table
from slic_cli.regions.tally import FOR_FEATURES, FOR_GRAPH, FOR_MERGING, Wanted
from slic_cli.scratch import Arrays, Stage
from slic_cli.segmenting.segmentation import Segmentation
from slic_cli.write.pixels import PixelType

GREY, RGB = (PixelType(np.dtype(np.uint8), is_rgb, is_picture=True) for is_rgb in (False, True))


@dataclass(frozen=True, kw_only=True, eq=False)
class Kind:
    """An output. Its name is also that of its folder.

    format   the field of `Writing` that chooses the type of its file
    needs    what must be measured first
    options  the other fields of `Writing` that shape it
    coarser  of a coarser map, the count that was asked for
    """

    name: str
    extension: Callable[[Scene, str | None, int], str]
    format: str | None = None
    needs: Wanted = frozenset()
    options: tuple[str, ...] = ()
    coarser: int | None = None

    def extension_for(self, scene: Scene, writing: Writing, count: int) -> str:
        return self.extension(scene, self.format and getattr(writing, self.format), count)

    def __reduce__(self) -> tuple[Any, ...]:
        """It travels to a worker as its name."""
        return kind_named, (self.name,)


@dataclass(frozen=True, kw_only=True, eq=False)
class Drawn(Kind):
    """A raster, which is drawn from each whole image or window.

    pixels     gives their type, unless they are ids or, with "votes", classes
    is_render  whether it shows the image's values
    has_lines  whether it shows borders, for which a window needs the labels just outside
    is_masked  whether a GeoTIFF needs a mask to hide its invalid pixels
    """

    draw: Callable[[Drawable, Any, Writing], Array]
    pixels: Callable[[Segmentation], PixelType] | None = None
    format: str | None = "render_format"
    is_render: bool = False
    has_lines: bool = False
    is_masked: bool = True


@dataclass(frozen=True, kw_only=True, eq=False)
class Listed(Kind):
    """A file with an entry for each superpixel, which is made from the tables of some of them at a time."""

    part: Callable[[Sequence[Table], Scene, Writing, str], Arrays]
    join: Callable[[Stage, Path, Scene], None]


def _mean_pixels(image: Segmentation) -> PixelType:
    header = image.scene.header
    bands = image.scene.settings.bands or range(header.bands) if image.has_frames else image.facts["bands"]
    return RGB if header.is_rgb or len(bands) > 1 else GREY


def _snapped(image: Drawable, truth: Classes, writing: Writing) -> Array:
    classes = image.snapped(truth, writing.ignore_class)
    return colors_of_classes(np.maximum(classes, 0)) if truth.is_color_coded else classes


def _coarser(count: int, image: Drawable, _: object, writing: Writing) -> Array:
    return image.coarser_labels(count, writing.coarser or ())


_MEANS: Wanted = frozenset({"sums"})
_TABLE_OPTIONS = ("ignore_class", "statistics", "named_columns")
_LABELS = Drawn(
    name="labels",
    extension=file_types.label_extension,
    format="label_format",
    draw=lambda image, *_: image.labels,
    is_masked=False,
)
_OVERLAY = Drawn(
    name="overlay",
    extension=file_types.render_extension,
    options=("border_color",),
    draw=lambda image, _, writing: image.overlay(writing.border_color),
    pixels=lambda _: RGB,
    is_render=True,
    has_lines=True,
)
_ALL = (
    _LABELS,
    Drawn(
        name="mean",
        extension=file_types.render_extension,
        needs=_MEANS,
        draw=lambda image, *_: image.mean_image(),
        pixels=_mean_pixels,
        is_render=True,
    ),
    _OVERLAY,
    replace(_OVERLAY, name="mosaic", needs=_MEANS, draw=lambda image, _, writing: image.mosaic(writing.border_color)),
    Drawn(
        name="borders",
        extension=file_types.lossless_extension,
        draw=lambda image, *_: image.borders().view(np.uint8) * 255,
        pixels=lambda _: GREY,
        has_lines=True,
    ),
    Drawn(
        name="snapped",
        extension=file_types.class_extension,
        needs=frozenset({"votes"}),
        options=("ignore_class",),
        draw=_snapped,
    ),
    Listed(
        name="features",
        extension=lambda *_: ".csv",
        needs=FOR_FEATURES,
        options=(*_TABLE_OPTIONS, "coarser"),
        part=tables.feature_lines,
        join=tables.join_features,
    ),
    Listed(
        name="graph",
        extension=lambda *_: ".npz",
        needs=FOR_GRAPH,
        options=_TABLE_OPTIONS,
        part=tables.graph_arrays,
        join=tables.join_graph,
    ),
    Listed(
        name="polygons",
        extension=file_types.polygon_extension,
        format="polygon_format",
        needs=FOR_FEATURES | {"outlines"},
        options=(*_TABLE_OPTIONS, "coarser", "simplify"),
        part=tables.polygon_batch,
        join=tables.join_polygons,
    ),
)
KINDS = {kind.name: kind for kind in _ALL}


@cache
def kind_named(name: str) -> Kind:
    """`name` is a key of the table, or "labels-K" for a coarser map."""
    if name in KINDS:
        return KINDS[name]
    count = int(name.removeprefix("labels-"))
    return replace(_LABELS, name=name, needs=FOR_MERGING, coarser=count, draw=partial(_coarser, count))


def names_asked(writing: Writing) -> list[str]:
    return [*writing.save, *(f"labels-{count}" for count in writing.coarser or ())]


def foresee(names: Iterable[str], scene: Scene, writing: Writing) -> dict[str, str]:
    """Each kind's likely extension. Refuses, before any work, outputs that this input cannot have."""
    expected, extensions = file_types.expected_count(scene), {}
    for kind in map(kind_named, names):
        try:
            extensions[kind.name] = kind.extension_for(scene, writing, kind.coarser or expected)
        except ImageError:
            # With --size, a mask may yet bring the count down to what a PNG holds.
            extensions[kind.name] = kind.extension_for(scene, writing, 0 if scene.settings.size else expected)
    return extensions
