"""Awkward label maps, and stand-ins for files that are read in windows."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from slic_cli.box import Box
from slic_cli.core.tones import choose_tone
from slic_cli.options import Writing
from slic_cli.outputs.windows import Window, Windows
from slic_cli.raster import Raster
from slic_cli.read.header import Header
from slic_cli.regions.labelled import LabelledImage
from slic_cli.scratch import Scratch
from slic_cli.segmenting.facts import facts_of
from slic_cli.segmenting.segmentation import Segmentation
from slic_cli.settings import Settings


def blobs(seed, shape=(30, 37), count=12, noise=0.05, invalid=0.1):
    """Ids from 0 with holes, single pixels, several pieces, contacts at corners and gaps in the numbering."""
    random = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(random.normal(size=(count + 1, *shape)), (0, *[2.5] * len(shape)))
    ids = np.where(random.random(shape) < noise, random.integers(0, count, shape), fields[1:].argmax(axis=0))
    ids[fields[0] < np.quantile(fields[0], invalid)] = -1
    return np.where(ids > 3, ids + seed % 2, ids).astype(np.int32)


def labelled(ids, pixels=None, missing=None, start=0):
    raster = Raster(np.zeros((*ids.shape, 1), np.uint8) if pixels is None else pixels, missing=missing)
    settings = Settings(start_label=start, bands=None if missing is None else (1,))
    return LabelledImage.from_ids(
        ids, raster, choose_tone(raster.within(ids >= 0), settings), settings, (1.0,) * ids.ndim
    )


def values(shape, dtype, bands=2, seed=0):
    random = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "fb":
        return (random.normal(0, 50, (*shape, bands)).round(1) * (random.random((*shape, 1)) < 0.7)).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(max(limits.min, -(2**40)), min(limits.max, 2**40), (*shape, bands), dtype, endpoint=True)


def gaps_in_band_2(ids, pixels):
    """Scattered missing values, and none at all in superpixel 2."""
    missing = np.zeros(pixels.shape, bool)
    missing[..., 1] = (np.random.default_rng(1).random(ids.shape) < 0.2) | (ids == 2)
    if pixels.dtype.kind == "f":
        pixels[missing] = np.nan
    return missing


class ArrayScene:
    """Stands in for a file that is read in windows."""

    def __init__(self, image, classes=None):
        self.raster, self.classes, self.settings = image.raster, classes, image.settings
        self.header = Header(
            image.labels.shape, image.raster.pixels.shape[-1], image.raster.pixels.dtype, image.raster.is_rgb
        )

    def read(self, box, masked):
        part = self.raster.crop(box)
        return part if part.missing is None or part.missing.any() else part._replace(missing=None)

    def read_truth(self, box):
        of = self.classes
        return of and replace(of, numbers=of.numbers[box], labelled=of.labelled[box])


def in_windows(folder, image, wanted, classes=None, size=16, **writing):
    """The image's labels, measured in windows of that size."""
    scene, scratch, ids = ArrayScene(image, classes), Scratch(folder), image.labels - image.start_label
    facts = facts_of(scene.header, image.tone, image.spacing, (), image.count, [])
    boxes, segmentation = (
        Box.whole(ids.shape).tiles([size] * ids.ndim),
        Segmentation(scene, ids, image.count, facts, ""),
    )
    windows = Windows.survey(
        segmentation, boxes, frozenset(wanted), Writing(**writing), scratch, area=True, display=True
    )
    return windows.measured(
        scratch.map("parts", lambda box: Window(windows, box, has_rim=True).measure(), boxes), scratch, "all"
    )


def tables_of(windows):
    return list(map(windows.sections.table, range(len(windows.sections.stage))))


def assert_same_arrays(got, expected, tolerance=0):
    assert list(got) == list(expected)
    for name, values in expected.items():
        assert (got[name].shape, got[name].dtype) == (values.shape, values.dtype), name
        if tolerance and values.dtype.kind == "f":
            np.testing.assert_allclose(got[name], values, rtol=tolerance, atol=tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], values, err_msg=name)
