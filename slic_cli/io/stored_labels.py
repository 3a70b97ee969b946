"""A label map that was written earlier, read back as ids from 0 with -1 where invalid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import EllipsisType

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.io.source import open_stored
from slic_cli.raster import Array
from slic_cli.settings import Settings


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
            return replace(labels, count=int(replace(labels, count=math.prod(shape)).read().max()) + 1)
        return labels

    def read(self, window: tuple[slice | EllipsisType, ...] | None = None) -> Array:
        spans = [*(span for span in window or () if isinstance(span, slice)), *[slice(None)] * len(self.shape)]
        box = tuple(slice(*span.indices(length)[:2]) for span, length in zip(spans, self.shape, strict=False))
        try:
            with open_stored(self.path, "volume" if len(self.shape) > 2 else None) as source:
                header = source.header
                if header.shape == self.shape and header.bands == 1:
                    stored = source.read(box).pixels[..., 0]
                elif header.pixels * header.bands == math.prod(self.shape):  # such as a stack of one slice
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
