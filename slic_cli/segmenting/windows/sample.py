"""The pixels by which black and white are chosen: from windows, the very same that the whole image would give."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np

from slic_cli.box import Box
from slic_cli.core.ranges import SAMPLE_PIXELS, sample_stride
from slic_cli.raster import Array, Raster
from slic_cli.read.header import Header, Read
from slic_cli.scratch import Arrays, Scratch
from slic_cli.segmenting.windows.cuts import scattered

# A window, its number of valid pixels, and the flat index within it of the first.
Extent: TypeAlias = tuple[Box, int, int]
# Of an image with more pixels than this, only so many windows are read.
_ALL_PIXELS, _SOME_WINDOWS = 100_000_000, 24


def of_its_kind(header: Header) -> Raster:
    """One black pixel, which says all that does not depend on the values."""
    pixel = np.zeros((1, 1, header.bands), header.dtype)
    return header.describe(Raster(pixel, is_rgb=header.is_rgb))._replace(spacing=None)


def sample_windows(read: Read, header: Header, windows: Sequence[Extent], scratch: Scratch, name: str) -> Raster:
    chosen = [windows[at] for at in scattered([at for at, (_, area, _) in enumerate(windows) if area])]
    if not chosen:
        return of_its_kind(header)._replace(valid=np.zeros((1, 1), bool))
    chosen = chosen[: _SOME_WINDOWS if sum(box.size for box, _, _ in chosen) > _ALL_PIXELS else None]
    boxes, stride = (
        [box for box, _, _ in chosen],
        sample_stride(header.shape[-1], sum(one[1] for one in chosen), SAMPLE_PIXELS),
    )
    first = min(int(_flat(box, header.shape, np.array([at]))[0]) for box, _, at in chosen)
    stage = scratch.map(f"sample-{name}", partial(_sample, read, header.shape, first, stride), boxes, 0.1)
    at, pixels = (np.concatenate([part[key] for part in stage]) for key in ("at", "pixels"))
    order = at.argsort()
    at, pixels = at[order], pixels[order]
    own = np.flatnonzero((at - first) % stride == 0)
    pairs = np.stack([own, own + (np.diff(at, append=-1)[own] == 1)], axis=1)

    def survey(what: str, function: Callable[[Array, Array | None], Array]) -> list[Array]:
        task = partial(_look_at, read, header.shape, function)
        return [part["found"] for part in scratch.map(f"survey-{name}-{what}", task, boxes, 0.1)]

    return of_its_kind(header)._replace(pixels=pixels[pairs], survey=survey)


def _flat(box: Box, shape: tuple[int, ...], within: Array) -> Array:
    """Flat indices into the image, from those into a box."""
    return np.asarray(
        np.ravel_multi_index(tuple(np.unravel_index(within, box.shape) + np.array(box.corner)[:, None]), shape)
    )


def _sample(read: Read, shape: tuple[int, ...], first: int, stride: int, box: Box) -> Arrays:
    """The window's valid pixels among every `stride`-th of the image and those that follow them."""
    raster, width = read(box), box.shape[-1]
    lines = np.arange(0, box.size, width)
    columns = ((first - _flat(box, shape, lines)) % stride)[:, None] + np.arange(-stride, width, stride)
    columns = np.hstack([columns, columns + 1]) if stride > 1 else columns
    within = (lines[:, None] + columns)[(columns >= 0) & (columns < width)]
    within = within if raster.valid is None else within[raster.valid.ravel()[within]]
    return {"at": _flat(box, shape, within), "pixels": raster.pixels.reshape(box.size, -1)[within]}


def _look_at(read: Read, shape: tuple[int, ...], function: Callable[[Array, Array | None], Array], box: Box) -> Arrays:
    raster = read(box.grown(1, shape, only_after=True))
    return {"found": function(raster.pixels, raster.valid)}
