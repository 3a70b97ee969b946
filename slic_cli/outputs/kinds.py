"""The table of output kinds: the path of each, what it depends on, and what it holds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.options import Writing
from slic_cli.outputs import plan as files
from slic_cli.outputs.plan import Plan
from slic_cli.raster import Array
from slic_cli.read.truth import Truth, class_colors
from slic_cli.regions.classes import Classes, snapped_type
from slic_cli.regions.render import Color
from slic_cli.write.cells import Cells


class View(Protocol):
    """What rasters are drawn from: a whole image, one frame, or one window."""

    @property
    def truth(self) -> Truth | None: ...
    def labels(self, coarser: int | None = None) -> Array: ...
    def mean_image(self) -> Array: ...
    def overlay(self, color: Color) -> Array: ...
    def mosaic(self, color: Color) -> Array: ...
    def borders(self) -> Array: ...
    def snapped(self) -> Array: ...


@dataclass(frozen=True)
class Look:
    """What the type of a raster's pixels depends on.

    Unless the image is in memory, `truth` is only a sample, and `has_unlabelled` says if any pixel lacks a class.
    """

    plan: Plan
    is_color: bool
    truth: Truth | None
    has_unlabelled: bool = False


@dataclass(frozen=True)
class Drawing:
    """A raster kind. `is_masked` says that a GeoTIFF needs a mask to hide its invalid pixels."""

    draw: Callable[[View, Writing], Array]
    cells: Callable[[Look], Cells]
    is_masked: bool = True


@dataclass(frozen=True)
class Kind:
    """`options` and `extras` are the fields of `Writing` that shape the file. Extras only count when they are set.

    `needs` says what must be measured first: "means" of the shown bands, "votes" of the truth, every "features" column,
    the "graph" as well, or the "parents" in coarser maps.
    """

    extension: Callable[[Plan], str]
    drawing: Drawing | None = None
    needs: str | None = None
    options: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    uses_truth: bool = False
    coarser: int | None = None

    @property
    def follows_render_format(self) -> bool:
        return self.drawing is not None and self.drawing.is_masked


def _label_cells(look: Look) -> Cells:
    dtype, start = files.label_type(look.plan), look.plan.settings.start_label
    return Cells(dtype, nodata=int(np.array(start - 1).astype(dtype)))


def _picture(is_rgb: bool) -> Cells:
    return Cells(np.dtype(np.uint8), is_rgb=is_rgb, is_picture=True)


def _class_cells(look: Look) -> Cells:
    truth = look.truth
    assert truth is not None
    if truth.color_coded:
        return Cells(np.dtype(np.uint8), is_rgb=True)
    classes, ignore = Classes.of(truth), look.plan.writing.ignore_class
    if look.has_unlabelled:
        classes = replace(classes, labelled=np.zeros(classes.numbers.shape, bool))
    dtype = snapped_type(classes, ignore)
    nodata = truth.nodata if classes.labelled is None else classes.no_class(ignore)
    if dtype not in (np.uint8, np.uint16) and look.plan.mode == "memory":
        numbers = [int(truth.maps[0].min()), int(truth.maps[0].max()), nodata or 0]
        low, high = min(numbers), max(numbers)
        dtype = np.result_type(np.min_scalar_type(low), np.min_scalar_type(-high - 1 if low < 0 else high))
    elif dtype.itemsize == 8:
        dtype = np.dtype(np.int32)  # OME has no wider integers
    palette = truth.palette if dtype == np.uint8 and not look.plan.is_stack else None
    if palette is not None and len(palette) <= (top := max(int(truth.maps[0].max()), nodata or 0)):
        palette = np.pad(palette, ((0, top + 1 - len(palette)), (0, 0)))
    return Cells(dtype, nodata=nodata, palette=palette)


def _snapped(view: View, _: Writing) -> Array:
    assert view.truth is not None
    classes = view.snapped()
    return class_colors(np.maximum(classes, 0)) if view.truth.color_coded else classes


_BORDERED = ("render_format", "border_color")
KINDS = {
    "labels": Kind(
        files.label_extension,
        Drawing(lambda view, _: view.labels(), _label_cells, is_masked=False),
        options=("label_format",),
    ),
    "mean": Kind(
        files.render_extension,
        Drawing(lambda view, _: view.mean_image(), lambda look: _picture(look.is_color)),
        needs="means",
        options=("render_format",),
    ),
    "overlay": Kind(
        files.render_extension,
        Drawing(lambda view, writing: view.overlay(writing.border_color), lambda _: _picture(True)),
        options=_BORDERED,
    ),
    "mosaic": Kind(
        files.render_extension,
        Drawing(lambda view, writing: view.mosaic(writing.border_color), lambda _: _picture(True)),
        needs="means",
        options=_BORDERED,
    ),
    "borders": Kind(
        files.lossless_extension, Drawing(lambda view, _: view.borders().view("u1") * 255, lambda _: _picture(False))
    ),
    "snapped": Kind(
        files.class_extension, Drawing(_snapped, _class_cells), "votes", options=("ignore_class",), uses_truth=True
    ),
    "features": Kind(
        lambda _: ".csv", None, "features", ("ignore_class",), extras=("statistics", "coarser"), uses_truth=True
    ),
    "graph": Kind(lambda _: ".npz", None, "graph", ("ignore_class",), extras=("statistics",), uses_truth=True),
    "polygons": Kind(
        files.polygon_extension,
        needs="features",
        options=("polygon_format", "ignore_class"),
        extras=("statistics", "coarser", "simplify"),
        uses_truth=True,
    ),
}


def kind(name: str) -> Kind:
    """`name` is a key of the table, or "labels-K" for a coarser map."""
    if name in KINDS:
        return KINDS[name]
    count = int(name.removeprefix("labels-"))
    drawing = Drawing(lambda view, _: view.labels(count), _label_cells, is_masked=False)
    return replace(KINDS["labels"], drawing=drawing, needs="parents", coarser=count)


def names(writing: Writing) -> list[str]:
    """The outputs to make. Each is also the name of their folder."""
    return [*writing.save, *(f"labels-{count}" for count in writing.coarser or ())]


def extension(name: str, plan: Plan) -> str:
    """A coarser map is expected to have the count that was asked for."""
    one = kind(name)
    return one.extension(plan if one.coarser is None else replace(plan, count=one.coarser))


def extension_holding(name: str, plan: Plan, cells: Cells) -> str:
    """For a raster whose own count is in `plan`: the usual extension, unless such a file cannot hold the classes."""
    usual = kind(name).extension(plan)
    if usual in (".nii.gz", ".nrrd") and cells.is_rgb:
        return files.lossless_extension(plan)
    return ".tif" if usual == ".png" and cells.dtype not in (np.uint8, np.uint16) else usual


def path(name: str, stem: str, plan: Plan) -> str:
    return f"{name}/{stem}{extension(name, plan)}"


def check(plan: Plan, wanted: Iterable[str]) -> None:
    """Refuse, before any work, outputs that this input cannot have."""
    for name in wanted:
        try:
            extension(name, plan)
        except ImageError:
            # With --size, a mask may yet bring the count down to what a PNG holds.
            extension(name, plan if plan.settings.size is None or plan.count is not None else replace(plan, count=0))


def as_cells(values: Array, cells: Cells) -> Array:
    """In an unsigned type, an invalid label of -1 becomes the largest value."""
    cast = values.astype(cells.dtype, copy=False)
    if values.dtype.itemsize == 8 and not np.array_equal(cast, values):
        raise ImageError("the truth has class numbers beyond 32 bits, which `snapped` cannot hold: renumber them")
    return cast


def shown_pixels(view: View, values: Array, cells: Cells, start_label: int) -> Array:
    """The mask of a GeoTIFF. GDAL ignores the nodata value of a file that has one."""
    valid = view.labels() >= start_label
    return valid if cells.nodata is None else valid & (values != cells.nodata)


# A recipe is what a file depends on besides the labels. The file is out of date once that changes.
#
# A render's type also depends on the input, which a rerun does not open. So its recipe has a word for what was done:
# "png" where the default is a PNG anyway, "default" for a default that is not, and "plain" for a PNG in its place.
_SATISFIED_BY = {None: ("png", "default"), "png": ("png", "plain"), "jpg": ("jpg",), "tiff": ("tiff",)}


def recipe(name: str, plan: Plan, truth_digest: str | None) -> str:
    words = _words(kind(name), plan.writing)
    differs = (plan.is_georeferenced or plan.mode == "windows") and not plan.is_stack
    return _recipe(kind(name), plan.writing, truth_digest, words[-1] if differs else words[0])


def is_current(name: str, stored: str, writing: Writing, truth_digest: str | None) -> bool:
    one = kind(name)
    return any(stored == _recipe(one, writing, truth_digest, word) for word in _words(one, writing))


def _words(one: Kind, writing: Writing) -> tuple[str, ...]:
    if not one.follows_render_format:
        return ("png",)
    is_never_jpeg = "render_format" not in one.options
    return _SATISFIED_BY[None if is_never_jpeg and writing.render_format == "jpg" else writing.render_format]


def _recipe(one: Kind, writing: Writing, truth_digest: str | None, word: str) -> str:
    values = [word if option == "render_format" else getattr(writing, option) for option in one.options]
    values += [truth_digest] * one.uses_truth
    values += [f"{option}={value}" for option in one.extras if (value := getattr(writing, option))]
    if "render_format" not in one.options and word != "png":
        values.append(word)
    return " ".join(str(value).replace(" ", "") for value in values)
