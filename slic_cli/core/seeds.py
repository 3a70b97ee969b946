"""Exactly K centres, spread evenly over the valid pixels."""

import itertools

import numpy as np

from slic_cli.core.faces import unravel
from slic_cli.raster import Array


def even_seeds(valid: Array, count: int, cell: tuple[float, ...]) -> Array:
    """Positions (count, axes) on valid pixels.

    The image is cut into strips about a cell across. Each gets seeds in proportion to its valid area, and they
    share that area equally along it.
    """
    cuts = [_cuts(size, width) for size, width in zip(valid.shape[:-1], cell, strict=False)]
    if count < np.prod([len(edges) - 1 for edges in cuts]):
        cuts = [_cuts(size, 1.5 * width) for size, width in zip(valid.shape[:-1], cell, strict=False)]
    # The pixels across each strip, as row numbers of the flat image, middle first. Short strips repeat a pixel.
    rows, real = _cross_sections(valid.shape[:-1], cuts)
    sections = valid.reshape(-1, valid.shape[-1])[rows] & real[..., None]
    area = sections.sum(axis=1, dtype=np.min_scalar_type(rows.shape[1])).ravel().cumsum(dtype=np.int64)
    strip_ends = np.concatenate([[0], area[valid.shape[-1] - 1 :: valid.shape[-1]]])
    seed_ends = (strip_ends * count + area[-1] // 2) // area[-1]
    seeds_in = np.diff(seed_ends)
    strip = np.repeat(np.arange(len(seeds_in)), seeds_in)
    share = (np.arange(count) - seed_ends[strip] + 0.5) / seeds_in[strip]
    rank = strip_ends[strip] + (share * np.diff(strip_ends)[strip]).astype(np.int64)
    column = np.searchsorted(area, rank, side="right") - strip * valid.shape[-1]
    row = rows[strip, sections[strip, :, column].argmax(axis=1)]
    return np.stack([*unravel(row, valid.shape[:-1]), column], axis=1)


def _cuts(size: int, width: float) -> Array:
    strips = min(size, max(1, round(size / width)))
    return (np.arange(strips + 1) * size + strips // 2) // strips


def _cross_sections(shape: tuple[int, ...], cuts: list[Array]) -> tuple[Array, Array]:
    """For each strip, its rows (strips, n) from the middle outwards, and which of them are inside it."""
    rows, real, distance = np.zeros((1, 1), np.intp), np.ones((1, 1), bool), np.zeros(1)
    for size, edges in zip(shape, cuts, strict=True):
        widths = np.diff(edges)[:, None]
        offsets = np.arange(widths.max()) - widths.max() // 2
        at = edges[:-1, None] + widths // 2 + offsets
        inside = (at >= edges[:-1, None]) & (at < edges[1:, None])
        grown = (len(rows) * len(at), -1)
        rows = (rows[:, None, :, None] * size + at.clip(0, size - 1)[:, None]).reshape(grown)
        real = (real[:, None, :, None] & inside[:, None]).reshape(grown)
        distance = (distance[:, None] + offsets**2).ravel()
    order = distance.argsort(kind="stable")
    return rows[:, order], real[:, order]


def move_to_low_gradient(seeds: Array, colors: Array, valid: Array | None) -> Array:
    """Move each seed to the flattest pixel of its 3x3 neighbourhood in (features, *shape) colours. Ties stay put."""
    axes = seeds.shape[1]
    last = np.array(colors.shape[1:]) - 1
    offsets = np.array(sorted(itertools.product((-1, 0, 1), repeat=axes), key=any))

    def step(origin: Array, offset: Array) -> Array:
        """One step from `origin`, or none where it would leave the valid pixels."""
        target = (origin + offset).clip(0, last)
        return target if valid is None else np.where(valid[(*target.T,)].T[..., None], target, origin)

    options = step(seeds[:, None], offsets)
    gradient = sum(
        ((colors[:, *step(options, unit).T] - colors[:, *step(options, -unit).T]) ** 2).sum(axis=0)
        for unit in np.eye(axes, dtype=int)
    )
    return np.asarray(options[np.arange(len(seeds)), np.argmin(gradient, axis=0)])
