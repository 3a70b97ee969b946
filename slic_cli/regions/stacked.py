"""The tables of many images. Small images of one shape are measured in a single pass."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise

import numpy as np

from slic_cli.classes import Classes
from slic_cli.errors import ImageError
from slic_cli.raster import Array, Raster, pick_bands
from slic_cli.regions.graph import edge_arrays, touching
from slic_cli.regions.labelled import LabelledImage
from slic_cli.regions.median import with_medians
from slic_cli.regions.runs import Regions, group_starts
from slic_cli.regions.table import Table
from slic_cli.regions.tally import Colors, Tally, Wanted, colors_of, join, tally
from slic_cli.regions.votes import class_columns, count_votes

# Enough to share the fixed cost of NumPy's calls, and few enough to stay in the cache.
_PIXELS_AT_ONCE = 1 << 17


def stacked_tables(
    images: Sequence[LabelledImage],
    wanted: Wanted,
    truths: Sequence[Classes],
    ignore_class: int | None,
    coarser: Sequence[int] = (),
    first_frame: int = 0,
) -> Iterator[Table]:
    """For some consecutive images at a time. `truths` has one for each image, or is empty."""
    if not images:
        raise ImageError("there are no images to measure")
    if len({(image.labels.ndim, image.raster.pixels.shape[-1]) for image in images}) > 1:
        raise ImageError(
            "the images differ in their number of bands or axes, so their features have different columns: "
            "convert them to one kind, or take each result's own features or graph"
        )
    before = np.cumsum([0] + [image.labels.size for image in images[:-1]])
    for low, high in pairwise([*group_starts(before // _PIXELS_AT_ONCE).tolist(), len(images)]):
        yield _table(images[low:high], wanted, truths[low:high], ignore_class, coarser, first_frame + low)


def _table(
    images: Sequence[LabelledImage],
    wanted: Wanted,
    truths: Sequence[Classes],
    ignore: int | None,
    coarser: Sequence[int],
    first_frame: int,
) -> Table:
    first_ids = np.cumsum([0] + [image.count for image in images])
    alike: dict[Hashable, list[int]] = defaultdict(list)
    for index, image in enumerate(images):
        alike[image.labels.shape, image.raster.pixels.dtype, len(image.tone.bands), image.tone.space].append(index)
    tallies, pairs, votes = [], [np.zeros((3, 0), np.int64)], []
    for members in alike.values():
        stack = [images[index] for index in members]
        regions = _stacked_regions(stack, first_ids[members], int(first_ids[-1]))
        tallies.append(_measure(stack, regions, wanted))
        if "colors" in wanted:
            pairs.append(touching(regions))
        if truths:
            votes.append(count_votes(regions, _stacked_classes([truths[at] for at in members]), ignore))
    rows = join(_with_equal_colors(tallies))
    ptr = np.searchsorted(rows["id"], first_ids)
    return Table(
        rows,
        wanted,
        np.repeat([image.start_label for image in images] - first_ids[:-1], np.diff(ptr)),
        lambda: edge_arrays(rows, np.hstack(pairs)),
        class_columns(np.hstack(votes), rows["id"], rows["area"], truths[0].no_class(ignore)) if truths else {},
        truths[0].names if truths else None,
        {count: np.concatenate([one.parents(coarser)[count] + one.start_label for one in images]) for count in coarser},
        frames=(first_frame + np.arange(len(images)), ptr),
    )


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
    rows = tally(regions, raster, wanted, _stacked_colors(stack) if "colors" in wanted else None)
    return with_medians(rows, regions, raster) if "median" in wanted else rows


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
