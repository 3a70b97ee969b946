"""Step 5: turn any assignment into exactly K connected superpixels.

Every connected piece picks a neighbour that outranks it, so the picks form trees. The pieces that are cheapest to
lose then join their picks, all at once, until K are left. A cluster that died out leaves room for a fragment.
"""

from dataclasses import dataclass

import numpy as np

from slic_cli.core.distance import Metric
from slic_cli.core.faces import Runs, find_runs
from slic_cli.core.pieces import ColorsAt, Pieces, measure_pieces, number_pieces
from slic_cli.raster import Array

# Pieces below this share of the mean superpixel (and single pixels) are specks, and go first whatever their colour.
_SPECK = 0.05


@dataclass(frozen=True)
class Merging:
    """Fragments join the neighbour that is most similar or, if `by_size`, largest.

    Each cluster keeps its largest piece, unless `trade`: then a distinct fragment may stay, and two alike
    neighbours merge to make room for it. `trade` is then the share of its usual weight that position has.
    """

    count: int
    metric: Metric
    by_size: bool
    trade: float


def connect(labels: Array, colors_at: ColorsAt, rule: Merging) -> tuple[Array, Array]:
    """Clean up (images, *shape) labels, in which 0 is invalid.

    Returns int32 ids that count on from 0 through the images, -1 where invalid, and their mean features
    (features, ids).
    """
    while True:
        numbers, count = number_pieces(labels)
        pieces, runs = measure_pieces(numbers, count, colors_at)
        surplus = np.bincount(pieces.image[1:], minlength=len(labels)) - rule.count
        if surplus.min() >= 0 or not len(chosen := _largest(pieces, -surplus)):
            break
        labels = _halve(labels, numbers, runs, chosen, count)
    mean_area = np.bincount(pieces.image, pieces.area) / rule.count
    secure = None if rule.trade else _largest_of_each_label(labels, runs, pieces.area)
    ids = np.arange(count)
    while surplus.max() > 0 and len(pieces.edges[0]):
        parent = _choose_parents(pieces, surplus, secure, mean_area, rule)
        kept = np.flatnonzero(parent == np.arange(len(parent)))
        if len(kept) == len(parent):
            break
        into = _roots(parent, kept)
        surplus = np.bincount(pieces.image[kept[1:]], minlength=len(labels)) - rule.count
        pieces, ids = pieces.merged(into, kept, with_edges=surplus.max() > 0), into[ids]
        secure = None if secure is None else secure[kept]
    return (ids - 1).astype(np.int32).take(numbers, mode="wrap"), pieces.means[:, 1:]


def _largest_of_each_label(labels: Array, runs: Runs, area: Array) -> Array:
    count = len(area)
    label = np.zeros(count, np.intp)
    label[runs.labels] = labels.ravel()[runs.starts]
    standing = area.astype(np.int64) * count + np.arange(count)
    best = np.zeros(label.max() + 1, np.int64)
    np.maximum.at(best, label, standing)
    return np.asarray(standing == best[label])


def _choose_parents(pieces: Pieces, surplus: Array, secure: Array | None, mean_area: Array, rule: Merging) -> Array:
    """For one round: the piece that each joins, or itself."""
    one, other = pieces.edges
    standing = pieces.area if secure is None else pieces.area + secure * mean_area[pieces.image] * rule.count
    lesser = one + (other - one) * (standing[one] >= standing[other])
    greater = one + other - lesser
    cost = _cost(pieces, lesser, greater, rule)
    movable, edge = _least_in_each_group(lesser, cost, len(standing))
    if secure is None:
        weak = pieces.area < np.maximum(_SPECK * mean_area, 1.5)[pieces.image]
        # Dearer for a large result, or flat areas would merge on and on.
        price = cost[edge] * np.sqrt(pieces.area[movable] + pieces.area[greater[edge]])
        price[weak[movable]] *= 1e-12
    else:
        weak, price = ~secure, standing[movable]
    # A weak piece that outranks all its neighbours has to wait a round: leave room for it.
    waiting = np.zeros(len(standing), bool)
    waiting[greater] = True
    waiting[movable] = False
    quota = np.maximum(surplus - np.bincount(pieces.image, waiting & weak), (surplus + 1) // 2)
    leaving = _cheapest(pieces.image[movable], price, quota)
    parent = np.arange(len(standing))
    parent[movable[leaving]] = greater[edge[leaving]]
    return parent


def _cost(pieces: Pieces, lesser: Array, greater: Array, rule: Merging) -> Array:
    """How bad it is for each `lesser` piece to join its `greater` neighbour."""
    if rule.by_size:
        return np.asarray(1 / pieces.area[greater])
    weights = rule.metric.color + rule.trade * rule.metric.position
    means = pieces.means * np.sqrt(weights)[:, None]
    gap = means.take(lesser, axis=1, mode="wrap") - means.take(greater, axis=1, mode="wrap")
    distance: Array = np.square(gap, out=gap).sum(axis=0)
    if not rule.trade:
        return distance
    # Ward's criterion: what the merge adds to the clustering error.
    inverse_area = 1 / np.maximum(pieces.area, 1)
    return np.asarray(distance / (inverse_area[lesser] + inverse_area[greater]))


def _sortable(values: Array) -> Array:
    """Non-negative floats as 31-bit integers in the same order."""
    return values.astype(np.float32).view(np.int32).astype(np.int64)


def _least_in_each_group(group: Array, values: Array, count: int) -> tuple[Array, Array]:
    """The groups that have members, and the index of each one's least value."""
    none = np.iinfo(np.int64).max
    least = np.full(count, none)
    np.minimum.at(least, group, (_sortable(values) << 32) + np.arange(len(values)))
    present = np.flatnonzero(least != none)
    return present, least[present] & 0xFFFFFFFF


def _cheapest(image: Array, price: Array, quota: Array) -> Array:
    """The indices of the `quota[i]` lowest prices in image i. `image` is sorted, and ties go to the first."""
    index_bits = len(price).bit_length()
    keys = np.sort((((image << 31) + _sortable(price)) << index_bits) + np.arange(len(price)))
    runs = find_runs(image)
    chosen = np.arange(len(price)) < np.repeat(runs.starts + quota[runs.labels], runs.lengths)
    return np.asarray(keys[chosen] & ((1 << index_bits) - 1))


def _roots(parent: Array, kept: Array) -> Array:
    """Follow parents, doubling the stride each time, and number each piece by the kept one that it reaches."""
    while ((grandparent := parent[parent]) != parent).any():
        parent = grandparent
    number = np.empty(len(parent), np.intp)
    number[kept] = np.arange(len(kept))
    return np.asarray(number[parent])


def _largest(pieces: Pieces, wanted: Array) -> Array:
    divisible = np.flatnonzero(pieces.area > 1)
    return np.asarray(divisible[_cheapest(pieces.image[divisible], 1 / pieces.area[divisible], wanted)])


def _halve(labels: Array, numbers: Array, runs: Runs, chosen: Array, count: int) -> Array:
    """Give the later half of each chosen piece, in raster order, a new label."""
    flat = labels.ravel().astype(np.uint32)
    is_chosen = np.zeros(count, bool)
    is_chosen[chosen] = True
    pixels = np.flatnonzero(np.repeat(is_chosen[runs.labels], runs.lengths))
    pixels = pixels[numbers.take(pixels).argsort(kind="stable")]
    each = find_runs(numbers.take(pixels))
    later = pixels[np.arange(len(pixels)) >= np.repeat(each.starts + each.lengths // 2, each.lengths)]
    flat[later] = flat.max() + numbers.take(later)
    return flat.reshape(numbers.shape)
