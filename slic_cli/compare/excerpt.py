"""What is scored of an input: all of it or, of one too large for memory, a part."""

import numpy as np

from slic_cli.box import Box
from slic_cli.classes import Classes
from slic_cli.raster import Raster
from slic_cli.read.scene import Scene
from slic_cli.segmenting.windows.cuts import Cuts

# scikit-image needs several copies of its input as float64.
_PART_VALUES = 3 * 2048**2
_MOST_FRAMES, _MOSTLY = 64, 0.9


def choose_excerpt(scene: Scene) -> tuple[list[tuple[Raster, Classes | None]], str | None]:
    """Images with their truth, and a description of them unless they are the whole input."""
    if (count := scene.header.frames) is not None:
        frames = range(min(count, _MOST_FRAMES))
        images = list(zip(scene.read_frames(frames), scene.read_truths(frames), strict=True))
        return images, f"its first {len(frames)} frames" if len(frames) < count else None
    if not scene.is_windowed:
        return [(scene.read(), scene.read_truth())], None
    box = _fullest_window(scene)
    names = ("planes", "rows", "columns")[-len(box) :]
    description = ", ".join(f"{name} {part.start}:{part.stop}" for name, part in zip(names, box, strict=True))
    return [(scene.read(box), scene.read_truth(box))], description


def _fullest_window(scene: Scene) -> Box:
    """Going out from the middle, the first window that is mostly valid, or else the one that is most so."""
    shape = scene.header.shape
    side = scene.reading.window or round((_PART_VALUES / max(scene.header.bands, 3)) ** (1 / len(shape)))
    boxes = Cuts.over(shape, (side,) * len(shape)).boxes()
    boxes.sort(key=lambda box: sum((part.start + part.stop - size) ** 2 for part, size in zip(box, shape, strict=True)))
    shares = []
    for box in boxes:
        valid = scene.read_valid(box)
        shares.append(1 if valid is None else np.count_nonzero(valid) / valid.size)
        if shares[-1] >= _MOSTLY:
            break
    return boxes[int(np.argmax(shares))]
