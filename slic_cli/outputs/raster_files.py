"""Which file a drawn kind gets for one image: the type of its pixels, its place, its mask and its tiles."""

from dataclasses import replace
from functools import partial

import numpy as np

from slic_cli.box import Box
from slic_cli.classes import Classes
from slic_cli.options import Writing
from slic_cli.outputs import file_types
from slic_cli.outputs.kinds import Drawn
from slic_cli.read.profiles import for_render
from slic_cli.scratch import Arrays, Scratch
from slic_cli.segmenting.segmentation import Segmentation
from slic_cli.write.raster import ZARR, RasterFile
from slic_cli.write.tiling import Tiling


def file_for(
    kind: Drawn, image: Segmentation, count: int, has_gaps: bool, writing: Writing, scratch: Scratch
) -> RasterFile:
    """`count` is that of its ids, and `has_gaps` says that some pixel has no label."""
    scene, shape, placement = image.scene, image.labels.shape, image.scene.header.placement
    if placement.spacing is None and scene.settings.spacing is not None:
        placement = replace(placement, spacing=scene.settings.spacing, unit=None)
    extension = kind.extension_for(scene, writing, count)
    if kind.pixels is not None:
        pixels, profile = kind.pixels(image), scene.header.profile
        if kind.is_render and profile:
            pixels = replace(pixels, profile=for_render(profile, scene.header.bands, is_rgb=pixels.is_rgb))
    elif "votes" not in kind.needs:
        pixels = file_types.label_pixels(scene, extension, count)
    else:
        classes = _extreme_classes(image, scratch)
        pixels = file_types.class_pixels(scene, classes, writing.ignore_class, extension)
        extension = file_types.extension_holding(pixels, extension, scene, writing.render_format)
    is_geotiff = placement.is_georeferenced and len(shape) == 2 and extension == ".tif"
    tiling = image.tiling or (Tiling.whole(shape) if extension == ZARR else None)
    return RasterFile(
        extension, shape, pixels, placement, kind.is_masked and has_gaps and is_geotiff, image.has_frames, tiling
    )


def _extreme_classes(image: Segmentation, scratch: Scratch) -> Classes:
    """The lowest and the highest class, and a pixel without a class if there is any."""
    found = [dict(part) for part in scratch.map("classes", partial(_classes_in, image), image.boxes())]
    truth = image.scene.read_truth(Box.whole([1] * len(image.scene.header.shape)))
    assert truth is not None
    labelled = None if all(part["is_complete"] for part in found) else np.zeros(1, bool)
    return replace(truth, numbers=np.concatenate([part["ends"] for part in found]), labelled=labelled)


def _classes_in(image: Segmentation, box: Box) -> Arrays:
    scene = image.scene
    read = scene.read_truths(range(box[0].start, box[0].stop)) if image.has_frames else [scene.read_truth(box)]
    truths = list(filter(None, read))
    ends = np.array([end for truth in truths for end in (truth.numbers.min(), truth.numbers.max())])
    return {"ends": np.sort(ends)[[0, -1]], "is_complete": np.array(all(truth.labelled is None for truth in truths))}
