"""Features and graphs of many images, end to end. Small images of one shape are measured in a single pass."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from slic_cli.errors import ImageError, SettingError
from slic_cli.raster import Array, Raster, pick_bands
from slic_cli.regions.classes import Classes, class_columns, count_votes, with_names
from slic_cli.regions.graph import edge_arrays, node_arrays, touching
from slic_cli.regions.labelled import LabelledImage, Statistics, Truth
from slic_cli.regions.median import medians
from slic_cli.regions.runs import Regions, group_starts
from slic_cli.regions.table import Columns, feature_columns, parse_statistics
from slic_cli.regions.tally import Colors, Tally, Wanted, colors_of, join, tally

# Enough to share the fixed cost of NumPy's calls, and few enough to stay in the cache.
_PIXELS_AT_ONCE = 1 << 17


def stacked_features(
    images: Sequence[LabelledImage],
    truths: Sequence[Truth] | None = None,
    ignore_class: int | None = None,
    statistics: Statistics = None,
) -> tuple[Columns, Array]:
    """Every image's `features()` end to end, and `ptr`: image i has the rows from `ptr[i]` to `ptr[i + 1]`."""
    classes, wanted = _checked(images, truths), Wanted(statistics=parse_statistics(statistics))
    tables, sizes = [], []
    for columns, _, _, rows_each in _portions(images, classes, ignore_class, wanted):
        tables.append(with_names(columns, classes[0].names) if classes else columns)
        sizes.append(rows_each)
    table = {name: np.concatenate([columns[name] for columns in tables]) for name in tables[0]}
    return table, np.concatenate([[0], *sizes]).cumsum()


def stacked_graph(
    images: Sequence[LabelledImage],
    truths: Sequence[Truth] | None = None,
    ignore_class: int | None = None,
    statistics: Statistics = None,
) -> dict[str, Array]:
    """Every image's `graph()` end to end, with `ptr` and `batch` as in PyTorch Geometric's `Batch`."""
    classes, wanted = _checked(images, truths), Wanted(colors=True, statistics=parse_statistics(statistics))
    graphs, sizes, nodes = [], [], 0
    for columns, rows, pairs, rows_each in _portions(images, classes, ignore_class, wanted):
        graph = node_arrays(columns, classes[0].names if classes else None) | edge_arrays(rows, pairs)
        graph["edge_index"] += nodes
        nodes += len(graph["x"])
        graphs.append(graph)
        sizes.append(rows_each)
    whole, ptr = dict(graphs[0]), np.concatenate([[0], *sizes]).cumsum()
    for name in whole.keys() - {"feature_names", "class_names"}:
        whole[name] = np.concatenate([graph.pop(name) for graph in graphs], axis=int(name == "edge_index"))
    return whole | {"ptr": ptr, "batch": np.repeat(np.arange(len(images)), np.diff(ptr))}


def _checked(images: Sequence[LabelledImage], truths: Sequence[Truth] | None) -> list[Classes] | None:
    if not images:
        raise ImageError("there are no images to measure")
    if len({(image.labels.ndim, image.raster.pixels.shape[-1]) for image in images}) > 1:
        raise ImageError(
            "the images differ in their number of bands or axes, so their features have different columns: "
            "convert them to one kind, or take each result's own features or graph"
        )
    if truths is None:
        return None
    if len(truths) != len(images):
        raise SettingError("truth", f"must hold a class map for each of the {len(images)} images, not {len(truths)}")
    return [Classes.checked(truth, image.labels.shape) for truth, image in zip(truths, images, strict=True)]


def _portions(
    images: Sequence[LabelledImage], classes: list[Classes] | None, ignore: int | None, wanted: Wanted
) -> Iterator[tuple[Columns, Tally, Array, Array]]:
    """For some consecutive images at a time: their columns, tally, touching pairs, and each one's number of rows."""
    before = np.cumsum([0] + [image.labels.size for image in images[:-1]])
    for low, high in pairwise([*group_starts(before // _PIXELS_AT_ONCE).tolist(), len(images)]):
        portion = images[low:high]
        first_ids = np.cumsum([0] + [image.count for image in portion])
        alike: dict[Hashable, list[int]] = defaultdict(list)
        for index, image in enumerate(portion):
            alike[image.labels.shape, image.raster.pixels.dtype, len(image.tone.bands), image.tone.space].append(index)
        tallies, pairs, votes = [], [np.zeros((3, 0), np.int64)], []
        for members in alike.values():
            stack = [portion[index] for index in members]
            regions = _stacked_regions(stack, first_ids[members], int(first_ids[-1]))
            tallies.append(_measure(stack, regions, wanted))
            if wanted.colors:
                pairs.append(touching(regions))
            if classes:
                votes.append(count_votes(regions, _stacked_classes([classes[low + at] for at in members]), ignore))
        rows = join(_with_equal_colors(tallies))
        rows_each = np.diff(np.searchsorted(rows["id"], first_ids))
        columns = feature_columns(rows, 0, wanted.statistics)
        columns["label"] -= np.repeat(first_ids[:-1] - [image.start_label for image in portion], rows_each)
        if classes:
            columns |= class_columns(np.hstack(votes), rows["id"], rows["area"], classes[0].no_class(ignore))
        yield columns, rows, np.hstack(pairs), rows_each


def _stacked_regions(stack: list[LabelledImage], first_ids: Array, count: int) -> Regions:
    labels = np.array([image.labels for image in stack])
    each = (-1, *(1,) * (labels.ndim - 1))
    starts = np.array([image.start_label for image in stack], np.int32).reshape(each)
    valid = labels >= starts
    labels += (first_ids.reshape(each) + 1 - starts).astype(np.int32)
    labels *= valid
    return Regions(labels, 1, count, stacked=True)


def _measure(stack: list[LabelledImage], regions: Regions, wanted: Wanted) -> Tally:
    rasters = [image.raster for image in stack]
    missing = _stacked_flags([raster.missing for raster in rasters], default=False)
    raster = Raster(np.array([raster.pixels for raster in rasters]), missing=missing)
    rows = tally(regions, raster, wanted, _stacked_colors(stack) if wanted.colors else None)
    if "median" in wanted.statistics:
        rows["median"] = medians(regions, raster, rows["count"])
    return rows


def _stacked_colors(stack: list[LabelledImage]) -> Colors:
    """Images that are not 8-bit each have their own black and white, so their colours are converted one by one."""
    if all(image.tone == stack[0].tone for image in stack):
        return colors_of(stack[0].tone)
    values = (pick_bands(image.raster.pixels, image.tone.bands).reshape(image.labels.size, -1) for image in stack)
    colors = np.hstack([image.tone.colors(pixels) for image, pixels in zip(stack, values, strict=True)])
    return lambda _, index: colors.take(index, axis=1)


def _stacked_classes(classes: list[Classes]) -> Classes:
    labelled = _stacked_flags([each.labelled for each in classes], default=True)
    return Classes(np.array([each.numbers for each in classes]), labelled)


def _stacked_flags(flags: list[Array | None], *, default: bool) -> Array | None:
    shape = next((each.shape for each in flags if each is not None), None)
    return None if shape is None else np.array([np.full(shape, default) if each is None else each for each in flags])


def _with_equal_colors(tallies: list[Tally]) -> list[Tally]:
    """Pad colours with zeros, since an image with a constant band is clustered on fewer features than the rest."""
    if len(tallies) == 1 or "color" not in tallies[0]:
        return tallies
    most = max(len(rows["color"]) for rows in tallies)
    return [rows | {"color": np.pad(rows["color"], [(0, most - len(rows["color"])), (0, 0)])} for rows in tallies]
