"""A label map that was written earlier, read back as ids from 0 with -1 where invalid."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.read.guard import explained
from slic_cli.read.source import Source, open_stored


@dataclass(frozen=True)
class StoredLabels:
    """It keeps no file open, so it is cheap to send to a worker. A file without tiles is decoded once, into `cache`."""

    path: str
    shape: tuple[int, ...]
    count: int
    start_label: int
    cache: Path | None = None

    def __getitem__(self, box: Box) -> Array:
        with explained("its label map: "), open_output(self.path, self.shape, self.cache) as source:
            header = source.header
            if header.extent == self.shape and header.bands == 1:
                stored = source.read(box).pixels[..., 0]
            elif math.prod(header.extent) * header.bands == math.prod(self.shape):  # such as a stack of one slice
                stored = source.read().pixels.reshape(self.shape)[box]
            else:
                raise ImageError("it has been edited, and has another size")
            if stored.dtype.kind not in "iu":
                raise ImageError("it has been edited, and holds no ids")
            ids = stored.astype(np.int32, order="C")
            ids -= self.start_label
            ids[stored == np.iinfo(stored.dtype).max] = -1
            if not -1 <= ids.min() <= ids.max() < self.count:
                raise ImageError("it has been edited, and its ids are out of range")
        return ids


def open_output(path: str, shape: tuple[int, ...], cache: Path | None = None) -> Source:
    """A saved raster, to be read in boxes of a label map of that shape."""
    return open_stored(path, {3: "volume", 4: "each"}.get(len(shape)), cache)
