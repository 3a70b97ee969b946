"""SLIC, stage by stage. docs/algorithm.md explains the five steps and the default's shortcuts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from slic_cli.core.assign import nearest
from slic_cli.core.cluster import cluster
from slic_cli.core.color import Tone, lab
from slic_cli.core.connectivity import Merging, connect
from slic_cli.core.distance import Metric
from slic_cli.core.faces import unravel
from slic_cli.core.grid import Grid, reduced_metric
from slic_cli.core.layout import plan_layout
from slic_cli.core.mode import close_gaps, mode_filter
from slic_cli.core.pieces import ColorsAt
from slic_cli.core.pyramid import plan_pyramid
from slic_cli.core.refine import Evidence, enlarge
from slic_cli.core.smooth import working_colors
from slic_cli.raster import Array, Raster
from slic_cli.settings import Settings

# Raise this whenever the same input and settings could give other labels: resuming a run relies on it.
ALGORITHM_VERSION = 1


@dataclass(frozen=True)
class Superpixels:
    """int32 labels from 0 (INVALID where there is none), their (ids, axes) centres, and each iteration's movement."""

    labels: Array
    centers: Array
    movement: list[float]


def can_stack(raster: Raster, settings: Settings) -> bool:
    """Whether an image may share a call to `slic` with others of its shape and tone. Its result is the same."""
    return raster.valid is None and not settings.exact


def slic(
    pixels: Array, valid: Array | None, tone: Tone, grid: Grid, settings: Settings, seeds: Array | None = None
) -> list[Superpixels]:
    """Segment a stack of images (images, *shape, bands). `valid` is (1, *shape), and `seeds` (K, axes)."""
    shape, shortcuts = pixels.shape[1:-1], not settings.exact
    sigmas = [settings.sigma / length for length in grid.spacing] if settings.sigma else None
    pyramid = plan_pyramid(shape, grid.cell, valid, reduce=shortcuts, smooth=shortcuts and settings.sigma is None)
    colors = working_colors(pixels, tone, pyramid, sigmas, exact=settings.exact)
    bands = len(colors)
    metric = reduced_metric(bands, tone.space is lab, grid, pyramid.steps, settings)
    to_full_size = np.array([1] * bands + list(pyramid.steps), np.float32)

    # Step 1: place the centres.
    layout = plan_layout(colors, pyramid, grid, seeds, exact=settings.exact)

    # Steps 2 to 4: assign the pixels and move the centres until they rest.
    labels, centers, movements = cluster(colors, pyramid.masks[-1], layout, metric, to_full_size, settings)

    # Step 5: merge stray fragments.
    merging = None
    if settings.cleanup in ("similar", "largest"):
        by_size = settings.cleanup == "largest"
        merging = Merging(grid.count, metric, by_size, _trade(settings) if shortcuts and not by_size else 0)
        labels, centers = connect(labels, lambda at: colors.reshape(bands, -1).take(at, axis=1, mode="wrap"), merging)
    else:
        labels = np.subtract(labels, 1, dtype=np.int32)
    centers = centers * to_full_size[:, None]

    # Back to full size, one image at a time.
    results = []
    for image, (own, means), movement in zip(pixels, _unstack(labels, centers), movements, strict=True):
        if pyramid.halvings:
            colors_at = _reader(image, tone)
            evidence = Evidence(colors_at, means[:bands], metric.weights[:bands], settings.compactness, grid.step)
            own, bare = enlarge(own, shape, pyramid, evidence)
            if len(bare) or means.shape[1] != grid.count:
                rule = merging and replace(merging, metric=Metric(metric.weights / to_full_size**2, bands), trade=0)
                own, means = _label_the_rest(own, bare, means, colors_at, rule)
        positions = means[bands:].T.astype(np.float64)
        if settings.cleanup == "mode":
            own, positions = close_gaps(mode_filter(own), positions)
        results.append(Superpixels(own, positions, movement))
    return results


def _trade(settings: Settings) -> float:
    """The weight of position in merging. It stays as at the default m for any lower one, or sizes would run wild."""
    return 0.3 * max(1, Settings.compactness / settings.compactness) ** 2


def _reader(pixels: Array, tone: Tone) -> ColorsAt:
    flat = pixels.reshape(-1, pixels.shape[-1])
    return lambda at: tone.colors(flat.take(at, axis=0))


def _label_the_rest(
    labels: Array, bare: Array, centers: Array, colors_at: ColorsAt, merging: Merging | None
) -> tuple[Array, Array]:
    """Deal with the `bare` pixels: islands and thin parts of a mask, which the reduced copy lost."""
    if merging is None:
        positions = np.array(unravel(bare, labels.shape))
        labels.ravel()[bare] = nearest(centers[-len(positions) :].T, positions.T)
        return labels, centers
    labels.ravel()[bare] = centers.shape[1]
    labels += 1
    labels, centers = connect(labels.view(np.uint32)[None], colors_at, merging)
    return labels[0], centers


def _unstack(labels: Array, centers: Array) -> Iterator[tuple[Array, Array]]:
    """Each image's labels, from 0, and its (features, ids) centres."""
    each = centers.shape[1] // len(labels)
    if len(labels) > 1:
        labels.T[...] -= np.arange(len(labels), dtype=np.int32) * each
    return zip(labels, centers.reshape(len(centers), len(labels), each).swapaxes(0, 1), strict=True)
