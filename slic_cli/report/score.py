"""Explained variation from the feature table, for images whose pixels are not all at hand, or not all present."""

from collections.abc import Iterable, Mapping

import numpy as np

from slic_cli.raster import Array


def score_of_features(blocks: Iterable[Mapping[str, Array]], bands: int) -> float:
    """`blocks` are the table's rows, some at a time. A superpixel with no value in a band is left out of that band."""
    areas, means, between, within = [], [], 0.0, 0.0
    for columns in blocks:
        mean, std = (np.array([columns[f"{name}_{band + 1}"] for band in range(bands)]).T for name in ("mean", "std"))
        is_known = np.isfinite(mean) & np.isfinite(std)
        area = columns["area"][:, None] * is_known
        total, centre, scatter = _pooled(area, np.where(is_known, mean, 0))
        areas.append(total)
        means.append(centre)
        between += scatter
        within += float((area * np.where(is_known, std, 0) ** 2).sum())
    between += _pooled(np.array(areas), np.array(means))[2]
    return between / (between + within) if within else 1.0


def _pooled(areas: Array, means: Array) -> tuple[Array, Array, float]:
    """For (groups, bands): each band's whole area and mean, and the weighted squares of the means about those."""
    total = areas.sum(axis=0)
    centre = (areas * means).sum(axis=0) / np.maximum(total, 1)
    return total, centre, float((areas * (means - centre) ** 2).sum())
