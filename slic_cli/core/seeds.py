"""Step 1: exactly K starting positions, spread evenly over the valid pixels.

An image is cut into strips about one superpixel across. Each strip gets seeds in proportion to its valid area, and
they share that area equally along it.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from slic_cli.box import Box
from slic_cli.core.arrays import Colors, Counts, Indices, Mask, Positions
from slic_cli.core.faces import unravel
from slic_cli.core.grid import cell_widths


@dataclass(frozen=True)
class Seeds:
    """Starting positions, and the image of the stack that each is in, which never decreases."""

    positions: Positions
    image: Indices

    @classmethod
    def for_each(cls, images: int, positions: Positions) -> "Seeds":
        """The same positions in every image."""
        repeated = np.concatenate([positions] * images, axis=1, dtype=np.float32)
        return cls(repeated, np.arange(images).repeat(positions.shape[1]))

    @classmethod
    def joined(cls, parts: list["Seeds"]) -> "Seeds":
        """The seeds of several stacks, for a stack of all their images."""
        firsts = itertools.accumulate((int(part.image[-1]) + 1 for part in parts), initial=0)
        images = [part.image + first for part, first in zip(parts, firsts, strict=False)]
        return cls(np.concatenate([part.positions for part in parts], axis=1), np.concatenate(images))


def _strips(shape: tuple[int, ...], count: int, cell: tuple[float, ...]) -> list[int]:
    """How many strips lie side by side along each axis but the last."""
    strips = [min(size, max(1, round(size / width))) for size, width in zip(shape[:-1], cell, strict=False)]
    return strips if math.prod(strips) <= count else [max(1, round(across / 1.5)) for across in strips]


def lattice_seeds(
    shape: tuple[int, ...], count: int, spacing: tuple[float, ...], within: Box | None = None
) -> Positions:
    """The seeds of an image without a mask; or just those `within` a window, at the cost of that window alone."""
    strips = _strips(shape, count, cell_widths(shape, spacing, math.prod(shape) / count))
    box = within or Box.whole(shape)
    numbers = np.zeros(1, np.intp)
    for part, across, size in zip(box, strips, shape, strict=False):
        numbers = (numbers[:, None] * across + np.arange(*_cells_within(part, across, size))).ravel()
    across_at = unravel(numbers, tuple(strips))
    # Strips with one seed more come first, and not in between, so that a flat image gets nearly a square grid.
    fewer, longer = divmod(count, math.prod(strips))
    seeds_in = fewer + (numbers < longer)
    first, stop = _cells_within(box[-1], seeds_in, shape[-1])
    strip = np.arange(len(seeds_in)).repeat(stop - first)
    along_at = np.arange(len(strip)) - ((stop - first).cumsum() - stop)[strip]
    shares = [(at[strip] + 0.5) / across for at, across in zip(across_at, strips, strict=True)]
    shares.append((along_at + 0.5) / seeds_in[strip])
    return np.array([share * size - 0.5 for share, size in zip(shares, shape, strict=True)])


def _cells_within(part: slice, cells: Any, size: int) -> tuple[Any, Any]:
    """Of `cells` equal ones along an axis, the first whose middle lies in `part`, and the one after the last.

    `cells` is one number or an array of them.
    """
    return -((size - 2 * part.start * cells) // (2 * size)), -((size - 2 * part.stop * cells) // (2 * size))


def masked_seeds(valid: Mask, counts: Counts, cell: tuple[float, ...]) -> Seeds:
    """`counts[i]` seeds on the valid pixels of image i."""
    images, shape = len(valid), valid.shape[1:]
    lines = np.asarray(valid.any(axis=-1))
    rows, real = _cross_sections(shape[:-1], [_cuts(lines, axis, width) for axis, width in enumerate(cell[:-1], 1)])
    # (images * strips, pixels across the strip, pixels along it)
    sections = valid.reshape(images, -1, shape[-1])[np.arange(images)[:, None, None], rows] & real[..., None]
    sections = sections.reshape(-1, rows.shape[-1], shape[-1])
    strips, rows = rows.shape[1], rows.reshape(len(sections), -1)
    area = sections.sum(axis=1, dtype=np.min_scalar_type(rows.shape[1])).ravel().cumsum(dtype=np.int64)
    strip_ends = area[shape[-1] - 1 :: shape[-1]]
    strip_areas = np.diff(strip_ends, prepend=0)
    # Strips count as equally wide, or rounding their widths to pixels would upset a grid of few seeds.
    so_far = (strip_areas.reshape(images, -1) / np.maximum(real.sum(axis=-1), 1)).cumsum(axis=1)
    seeds_in = np.diff((so_far / so_far[:, -1:] * counts[:, None] + 0.5).astype(np.intp), prepend=0).ravel()
    strip = np.arange(len(seeds_in)).repeat(seeds_in)
    share_left = (seeds_in.cumsum()[strip] - np.arange(len(strip)) - 0.5) / seeds_in[strip]
    rank = strip_ends[strip] - np.ceil(share_left * strip_areas[strip]).astype(np.int64)
    column = area.searchsorted(rank, side="right") - strip * shape[-1]
    row = rows[strip, sections[strip, :, column].argmax(axis=1)]
    return Seeds(np.array([*unravel(row, shape[:-1]), column], np.float32), strip // strips)


def _cuts(lines: Mask, axis: int, width: float) -> Indices:
    """(images, n): where strips of about `width` begin and end, within the part of an axis that has valid `lines`."""
    used = np.asarray(lines.any(axis=tuple(set(range(1, lines.ndim)) - {axis})))
    first = used.argmax(axis=1)[:, None]
    extent = used.shape[1] - used[:, ::-1].argmax(axis=1)[:, None] - first
    across = np.rint(extent / width).astype(np.intp).clip(1, extent)
    return np.asarray(first + (np.minimum(np.arange(across.max() + 1), across) * extent + across // 2) // across)


def _cross_sections(shape: tuple[int, ...], cuts: list[Indices]) -> tuple[Indices, Mask]:
    """(images, strips, n): each strip's rows from the middle outwards, and which of them are not padding."""
    rows, real, distance = np.zeros((1, 1, 1), np.intp), np.ones((1, 1, 1), bool), np.zeros(1)
    for size, edges in zip(shape, cuts, strict=True):
        starts, stops = edges[:, :-1, None], edges[:, 1:, None]
        widest = (stops - starts).max()
        offsets = np.arange(widest) - widest // 2
        at = (starts + stops) // 2 + offsets
        grown = (len(edges), rows.shape[1] * at.shape[1], -1)
        rows = (rows[:, :, None, :, None] * size + at.clip(0, size - 1)[:, None, :, None]).reshape(grown)
        real = (real[:, :, None, :, None] & ((at >= starts) & (at < stops))[:, None, :, None]).reshape(grown)
        distance = (distance[:, None] + offsets**2).ravel()
    order = distance.argsort(kind="stable")
    return rows[..., order], real[..., order]


def move_to_low_gradient(seeds: Positions, colors: Colors, valid: Mask | None) -> Positions:
    """Move each seed of one image to the flattest pixel of its 3x3 neighbourhood. Ties stay put."""
    axes, last = len(seeds), np.array(colors.shape[1:]) - 1
    offsets = np.array(sorted(itertools.product((-1, 0, 1), repeat=axes), key=any))

    def moved(origin: Indices, offset: Indices) -> Indices:
        """`origin + offset`, or `origin` where that would leave the valid pixels."""
        target = (origin + offset).clip(0, last)
        return target if valid is None else np.where(valid[(*target.T,)].T[..., None], target, origin)

    options = moved((seeds.T[:, None] + 0.5).astype(np.intp), offsets)
    gradient = sum(
        ((colors[:, *moved(options, unit).T] - colors[:, *moved(options, -unit).T]) ** 2).sum(axis=0)
        for unit in np.eye(axes, dtype=int)
    )
    return np.asarray(options[np.arange(len(options)), np.argmin(gradient, axis=0)].T, np.float32)
