"""A label map that was written earlier, read back as ids from 0 with -1 where invalid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import EllipsisType

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.read.source import open_stored
from slic_cli.settings import Settings

_SLAB_PIXELS = 1 << 26


@dataclass(frozen=True)
class StoredLabels:
    """It keeps no file open, so it is cheap to send to a worker. A stack of frames has them on its first axis."""

    path: str
    shape: tuple[int, ...]
    count: int
    start_label: int

    @classmethod
    def open(cls, path: str, shape: Sequence[int], superpixels: int, settings: Settings) -> "StoredLabels":
        labels = cls(path, tuple(shape), superpixels, settings.start_label)
        if settings.cleanup == "none":  # which leaves gaps among the ids
            unbounded, step = replace(labels, count=math.prod(shape)), max(1, _SLAB_PIXELS // math.prod(shape[1:]))
            slabs = (unbounded.read((slice(start, start + step),)) for start in range(0, shape[0], step))
            return replace(labels, count=max(int(slab.max()) for slab in slabs) + 1)
        return labels

    def read(self, window: tuple[slice | EllipsisType, ...] | None = None) -> Array:
        spans = [*(span for span in window or () if isinstance(span, slice)), *[slice(None)] * len(self.shape)]
        box = tuple(slice(*span.indices(length)[:2]) for span, length in zip(spans, self.shape, strict=False))
        try:
            with open_stored(self.path, {3: "volume", 4: "each"}.get(len(self.shape))) as source:
                header = source.header
                if header.extent == self.shape and header.bands == 1:
                    stored = source.read(box).pixels[..., 0]
                elif math.prod(header.extent) * header.bands == math.prod(self.shape):  # such as a stack of one slice
                    stored = source.read().pixels.reshape(self.shape)[box]
                else:
                    raise ImageError("it has been edited, and has another size")
            if stored.dtype.kind not in "iu":
                raise ImageError("it has been edited, and holds no ids")
            ids = stored.astype(np.int32, order="C") - np.int32(self.start_label)
            ids[stored == np.iinfo(stored.dtype).max] = -1
            if ids.size and not -1 <= ids.min() <= ids.max() < self.count:
                raise ImageError("it has been edited, and its ids are out of range")
        except ImageError as error:
            raise ImageError(f"its label map: {error}") from error
        return ids
