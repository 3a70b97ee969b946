"""What is scored of an input: all of it or, of one too large for memory, a part."""

from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from slic_cli.raster import Raster, Window
from slic_cli.read.scene import Scene
from slic_cli.read.truth import Truth
from slic_cli.segmenting.windows import needs_windows
from slic_cli.segmenting.windows.layout import Windows

# scikit-image needs several copies of its input as float64.
_PART_VALUES = 3 * 2048**2
_MOST_FRAMES, _MOSTLY = 64, 0.9


@dataclass(frozen=True)
class Part:
    """`description` is None for a whole input."""

    images: list[tuple[Raster, Truth | None]]
    description: str | None = None


def choose_part(scene: Scene) -> Part:
    header = scene.header
    if header.frames is not None:
        count = min(header.frames, _MOST_FRAMES)
        images = zip_longest(scene.read_frames(0, count), scene.read_frame_truths(0, count) or ())
        return Part(list(images), f"its first {count} frames" if count < header.frames else None)
    if not needs_windows(header, scene.reading.window):
        return Part([(scene.read(), scene.read_truth())])
    box = _fullest_window(scene)
    names = ("planes", "rows", "columns")[-len(box) :]
    description = ", ".join(f"{name} {part.start}:{part.stop}" for name, part in zip(names, box, strict=True))
    return Part([(scene.read(box), scene.read_truth(box))], description)


def _fullest_window(scene: Scene) -> Window:
    """Going out from the middle, the first window that is mostly valid, or else the one that is most so."""
    shape = scene.header.shape
    side = scene.reading.window or round((_PART_VALUES / max(scene.header.bands, 3)) ** (1 / len(shape)))
    windows = Windows.over(shape, (side,) * len(shape))
    boxes = [windows[index] for index in range(len(windows))]
    boxes.sort(key=lambda box: sum((part.start + part.stop - size) ** 2 for part, size in zip(box, shape, strict=True)))
    shares = []
    for box in boxes:
        valid = scene.read_mask(box)
        if scene.header.may_have_gaps and (valid is None or valid.any()):
            valid = scene.read(box).valid
        shares.append(1 if valid is None else np.count_nonzero(valid) / valid.size)
        if shares[-1] >= _MOSTLY:
            break
    return boxes[int(np.argmax(shares))]
