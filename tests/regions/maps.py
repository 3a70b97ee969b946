"""Awkward label maps, and stand-ins for files that are read in windows."""

import itertools
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np
from scipy import ndimage

from slic_cli.core.tones import choose_tone
from slic_cli.raster import Raster
from slic_cli.regions import LabelledImage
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
    return LabelledImage.from_ids(ids, raster, choose_tone(raster.within(ids >= 0), settings), settings)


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


def tiles(shape, size):
    sides = [[slice(at, min(at + size, length)) for at in range(0, length, size)] for length in shape]
    return list(itertools.product(*sides))


class Labels:
    def __init__(self, ids):
        self.ids, self.shape, self.count = ids, ids.shape, int(ids.max()) + 1

    def read(self, window):
        return self.ids[window].copy()


@dataclass
class Scene:
    raster: Raster
    classes: object = None

    def read(self, window, _):
        valid, missing = (None if each is None else each[window] for each in (self.raster.valid, self.raster.missing))
        missing = missing if missing is not None and missing.any() else None
        return replace(self.raster, pixels=self.raster.pixels[window].copy(), valid=valid, missing=missing)

    def read_truth(self, window):
        of = self.classes
        return SimpleNamespace(maps=[of.numbers[window]], labelled=of.labelled[window], names=of.names, nodata=None)


def assert_same_arrays(got, expected, tolerance=0):
    assert list(got) == list(expected)
    for name, values in expected.items():
        assert (got[name].shape, got[name].dtype) == (values.shape, values.dtype), name
        if tolerance and values.dtype.kind == "f":
            np.testing.assert_allclose(got[name], values, rtol=tolerance, atol=tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], values, err_msg=name)
