"""What the outputs that are made in stages share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from isal import isal_zlib

from slic_cli.options import Writing
from slic_cli.raster import Array
from slic_cli.scratch import Scratch

# Where to write the output of this name and extension. The caller gives it its final name.
Temporary: TypeAlias = Callable[[str, str], Path]


def stage_tag(names: Iterable[str], writing: Writing) -> str:
    """Keeps a resumed run from taking up the tasks of a run that asked for other outputs."""
    return f"{isal_zlib.crc32(repr((sorted(names), writing)).encode()):08x}"


class SharedTable:
    """A value for each superpixel, kept on disk, because sending it with every task would cost more than the task."""

    def __init__(self, scratch: Scratch, name: str, values: Array, invalid: float) -> None:
        scratch.folder.mkdir(parents=True, exist_ok=True)
        self.path = scratch.folder / f"{name}.npy"
        np.save(self.path, np.append(values, np.array(invalid, values.dtype)))

    def look_up(self, ids: Array) -> Array:
        """An id of -1 gets the value for invalid pixels, which is the last."""
        return np.asarray(np.load(self.path, mmap_mode="r"))[ids]
