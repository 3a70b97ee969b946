"""Merge neighbouring pieces until a given number are left.

In each round every piece picks the best of its larger neighbours, so the picks form trees. The pieces that are cheapest
to lose then join their picks, all at once.
"""

from dataclasses import dataclass

import numpy as np

from slic_cli.core.arrays import Counts, Floats, Indices, Mask
from slic_cli.core.faces import find_runs
from slic_cli.core.grid import Metric
from slic_cli.core.kernels.runs import find_roots
from slic_cli.core.kernels.select import gather, least_in_each_group, lowest_in_each_image
from slic_cli.core.pieces import Pieces
from slic_cli.core.tuning import Tuning

# Factors that put a price before or after all the others.
_FIRST_IF, _LAST = np.array([1, 1e-12], np.float32), 1e6


@dataclass(frozen=True)
class MergeRule:
    """Pieces join the neighbour that is most similar or, if `by_size`, largest. None below `min_area` stays."""

    metric: Metric
    tuning: Tuning
    by_size: bool = False
    min_area: float = 0


def merge(pieces: Pieces, counts: Counts, rule: MergeRule, anchors: Mask | None = None) -> tuple[Indices, Pieces]:
    """Merge image i's pieces into `counts[i]`. Returns what each piece became, and the new pieces without edges.

    With `anchors`, the other pieces go first, smallest first. Without, those go that add the least error.
    More pieces stay if they have no neighbours, and fewer if `min_area` demands it.
    """
    mean_area = np.maximum(np.bincount(pieces.image, pieces.area, len(counts)) / np.maximum(counts, 1), 1)
    surplus = pieces.counts(len(counts)) - counts
    into = np.arange(len(pieces))
    unfinished = (surplus > 0) | bool(rule.min_area)
    while len(pieces.edges[0]) and unfinished.any():
        root = _merge_round(pieces, surplus, anchors, mean_area, rule)
        is_kept = root == np.arange(len(root))
        if len(kept := is_kept.nonzero()[0]) == len(root):
            break
        joined = (is_kept.cumsum() - 1)[root]
        firsts = kept.searchsorted(pieces.firsts(len(counts)))
        surplus = firsts[1:] - firsts[:-1] - counts
        unfinished = (surplus > 0) | bool(rule.min_area)
        pieces = pieces.merged(joined, kept, edges_in=unfinished)
        into, anchors = joined[into], None if anchors is None else anchors[kept]
    return into, pieces


def _merge_round(pieces: Pieces, surplus: Counts, anchors: Mask | None, mean_area: Floats, rule: MergeRule) -> Indices:
    """For one round: the piece that each ends up in, which may be itself."""
    (one, other), area, tuning = pieces.edges, pieces.area, rule.tuning
    size = np.divide(area, gather(mean_area, pieces.image), dtype=np.float32)
    rank = area if anchors is None else area + anchors * np.bincount(pieces.image, area)[pieces.image]
    if rule.min_area:
        rank = np.where(area < rule.min_area, area, rank)

    # Each piece picks the best of the neighbours that outrank it.
    lesser, sides = one + (other - one) * (gather(rank, one) >= gather(rank, other)), pieces.sides
    greater = one + other - lesser
    if anchors is None and tuning.whole_cell < np.inf:  # whole cells only move in an image where nothing else can
        may_move = size <= tuning.whole_cell
        allowed, is_stuck = gather(may_move, lesser).nonzero()[0], surplus > 0
        moving = gather(lesser, allowed)
        is_stuck[gather(pieces.image, moving)] = False
        if is_stuck.any():
            allowed = gather(may_move | is_stuck[pieces.image], lesser).nonzero()[0]
            moving = gather(lesser, allowed)
        lesser, greater, sides = moving, gather(greater, allowed), gather(sides, allowed)
    cost = _cost(pieces, lesser, greater, sides, size if anchors is None else None, rule)
    movers, edge = least_in_each_group(lesser, cost, len(area))
    picks = greater[edge]

    # Weak pieces go first, then those with the lowest price.
    if anchors is None:
        weak, own = (size < tuning.speck) | (area < max(1.5, rule.min_area)), size[movers]
        price = cost[edge] * (own + size[picks]) ** tuning.size_power
        price *= gather(_FIRST_IF, gather(weak, movers).view(np.uint8))
    else:
        weak, price = ~anchors | (area < rule.min_area), rank[movers]
    # A weak piece that outranks all its neighbours has to wait a round: leave room for it.
    waiting = np.zeros(len(area), bool)
    waiting[greater] = True
    waiting[lesser] = False
    room = np.bincount(pieces.image[waiting & weak], minlength=len(surplus))
    quota = np.maximum(surplus - room, (surplus + 1) // 2)
    if rule.min_area and (too_small := area[movers] < rule.min_area).any():
        chosen = too_small.nonzero()[0]
    elif tuning.merge_share < 1:
        quota = np.minimum(quota, np.ceil(tuning.merge_share * pieces.counts(len(quota))))
        # On flat ground all prices are equal, so ties are broken by a pseudo-random function of the position.
        price = price * (1 + 0.05 * (np.sin(pieces.sums[-2:, movers].sum(axis=0)) * 1000 % 1))
        chosen = lowest_in_each_image(pieces.image[movers], price, quota)
        chosen = chosen[_without_chains(movers[chosen], picks[chosen], price[chosen], weak)]
    else:
        chosen = lowest_in_each_image(pieces.image[movers], price, quota)
    return _roots_within(movers[chosen], picks[chosen], size, tuning.largest if anchors is None else np.inf)


def _roots_within(movers: Indices, picks: Indices, size: Floats, largest: float) -> Indices:
    """The piece that each ends up in. Where a tree would exceed the `largest` size, its later movers wait a round."""
    while True:
        parent = np.arange(len(size))
        parent[movers] = picks
        root = find_roots(parent)
        if (totals := np.bincount(root, size)).max() <= largest:
            return root
        crowded = np.flatnonzero(totals[root[movers]] > largest)
        crowded = crowded[root[movers[crowded]].argsort(kind="stable")]
        trees = find_runs(root[movers[crowded]])
        later = np.arange(len(crowded)) >= (trees.starts + (trees.lengths + 1) // 2).repeat(trees.lengths)
        if not later.any():
            return root
        movers, picks = np.delete(movers, crowded[later]), np.delete(picks, crowded[later])


def _without_chains(leaving: Indices, picks: Indices, price: Floats, weak: Mask) -> Mask:
    """Which merges may go ahead. Chains would make long stripes, so of two links in a row the dearer one waits."""
    price = np.where(weak[leaving], np.inf, price)
    to_leave, to_join = np.full((2, len(weak)), np.inf)
    to_leave[leaving] = price
    np.minimum.at(to_join, picks, price)
    return np.asarray(weak[leaving] | (price <= np.minimum(to_join[leaving], to_leave[picks])))


def _cost(
    pieces: Pieces, lesser: Indices, greater: Indices, sides: Counts, size: Floats | None, rule: MergeRule
) -> Floats:
    """How bad it is for each `lesser` piece to join its `greater` neighbour. With `size`, by Ward's criterion."""
    if rule.by_size:
        return np.asarray(1 / pieces.area[greater])
    weights = rule.metric.color + np.float32(rule.tuning.position_weight) * rule.metric.position
    means = pieces.means
    means *= np.sqrt(weights)[:, None]
    gap = gather(means, lesser, 1)
    gap -= gather(means, greater, 1)
    cost: Floats = np.add.reduce(np.square(gap, out=gap))
    if size is None:
        return cost
    # What the merge adds to the clustering error. A long shared border makes a compact union, so it counts in favour.
    own, others = gather(size, lesser), gather(size, greater)
    union = own + others
    cost *= own * others / (union * np.sqrt(sides, dtype=np.float32))
    cost[union > rule.tuning.largest] *= _LAST
    return cost
