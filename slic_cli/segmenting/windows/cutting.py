"""The last resort for too few superpixels: cut the largest in two, whichever windows they lie in.

It works on their runs, since a superpixel of a thin mask may span the whole image.
"""

import heapq
from dataclasses import replace
from functools import partial

import numpy as np

from slic_cli.core.arrays import Counts, Indices, Mask
from slic_cli.core.faces import Runs, stride_of, unravel
from slic_cli.scratch import Arrays, Scratch
from slic_cli.segmenting.windows.part import store_runs, stored_runs
from slic_cli.segmenting.windows.settle import WindowRuns, number

# A run is chopped so that a superpixel of the mean size has at least this many, and can be cut anywhere.
_LEAST_RUNS = 64
_ATTEMPTS = 16


def cut_across_windows(
    parts: list[WindowRuns], wanted: int, shape: tuple[int, ...], min_area: float, scratch: Scratch
) -> tuple[list[WindowRuns], int]:
    """Add `wanted` superpixels, none below `min_area`. Also returns how many could not be added."""
    ids = [np.append(own, [-1]) for own in number(parts)]
    area = np.zeros(max(int(own.max()) for own in ids) + 2)
    for part, own in zip(parts, ids, strict=True):
        runs = _runs(part, own)
        np.add.at(area, runs.labels, runs.lengths)
    area[-1] = 0
    longest = np.full(len(area), np.iinfo(np.int64).max)
    chosen = (-area).argsort(kind="stable")[: min(len(area) - 1, 4 * wanted + 8)]
    longest[chosen] = max(1, area.sum() / (len(area) + wanted) // _LEAST_RUNS)

    # The runs of the chosen superpixels, with their starts in a whole image that has a blank line after each axis.
    framed, found = tuple(size + 1 for size in shape), []
    for part, own in zip(parts, ids, strict=True):
        runs = _chopped(_runs(part, own), longest)
        kept = np.isin(runs.labels, chosen)
        corner = np.array(part.core.corner)[:, None]
        starts = np.ravel_multi_index(tuple(unravel(runs.starts[kept], part.core.shape) + corner), framed)
        found.append(np.array([starts, runs.lengths[kept], runs.labels[kept]]))
    starts, lengths, labels = np.concatenate(found, axis=1)
    left = _cut_largest(Runs(starts, lengths, labels), framed, len(area) - 1, wanted, max(min_area, 1))

    new_labels = np.split(labels, np.cumsum([own.shape[1] for own in found])[:-1])
    items = list(zip(parts, ids, new_labels, strict=True))
    stage = scratch.map("cut", partial(_relabel, longest, chosen), items)
    shared = (stored["ids"] + 1 for stored in stage)
    return [
        replace(part, stage=stage, index=index, shared=own, free=np.zeros(len(own), bool))
        for index, (part, own) in enumerate(zip(parts, shared, strict=True))
    ], left


def _runs(part: WindowRuns, ids: Indices) -> Runs:
    runs = stored_runs(part.stage[part.index])
    return replace(runs, labels=ids[runs.labels])


def _chopped(runs: Runs, longest: Counts) -> Runs:
    """With no run longer than its label's entry in `longest`."""
    limit = np.minimum(longest[runs.labels], runs.lengths)
    run, place = _spread(-(-runs.lengths // limit))
    offset = place * limit[run]
    return Runs(runs.starts[run] + offset, np.minimum(limit[run], runs.lengths[run] - offset), runs.labels[run])


def _spread(counts: Counts) -> tuple[Indices, Indices]:
    """Each index `counts` times, and which of those times it is."""
    index = np.arange(len(counts)).repeat(counts)
    return index, np.arange(len(index)) - (counts.cumsum() - counts)[index]


def _relabel(longest: Counts, chosen: Indices, item: tuple[WindowRuns, Indices, Indices]) -> Arrays:
    part, ids, new_labels = item
    runs = _chopped(_runs(part, ids), longest)
    runs.labels[np.isin(runs.labels, chosen)] = new_labels
    used, pieces = np.unique(np.append([-1], runs.labels), return_inverse=True)
    return store_runs(runs, pieces[1:] - 1, len(used)) | {"ids": used[1:]}


def _cut_largest(runs: Runs, shape: tuple[int, ...], first_free: int, wanted: int, min_area: float) -> int:
    """Give new labels to `wanted` halves, each of the largest superpixel. Returns the cuts not made."""
    order = np.lexsort((runs.starts, runs.labels))
    groups = np.split(order, np.flatnonzero(np.diff(runs.labels[order])) + 1)
    # The first run breaks ties, since arrays cannot be compared.
    queue = sorted((-runs.lengths[own].sum(), own[0], own) for own in groups)
    while wanted and queue:
        own = heapq.heappop(queue)[2]
        if (second := _half(runs.starts[own], runs.lengths[own], shape, min_area)) is not None:
            runs.labels[own[second]], first_free, wanted = first_free, first_free + 1, wanted - 1
            for half in (own[second], own[~second]):
                heapq.heappush(queue, (-runs.lengths[half].sum(), half[0], half))
    return wanted


def _half(starts: Indices, lengths: Counts, shape: tuple[int, ...], min_area: float) -> Mask | None:
    """Which of a superpixel's sorted runs to take away, so that both parts are connected and large enough."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and seldom needed

    ends, links = starts + lengths, []
    for axis in range(len(shape)):
        first = ends.searchsorted(starts + stride_of(shape, axis), "right")
        run, place = _spread(starts.searchsorted(ends + stride_of(shape, axis)) - first)
        links.append([run, first[run] + place])
    one, other = np.concatenate(links, axis=1)
    graph = coo_array((np.ones(len(one)), (one, other)), (len(starts),) * 2).tocsr()
    for origin in np.random.default_rng(0).permutation(len(starts))[:_ATTEMPTS].tolist():
        # The first part grows from one end until it has half the area, and the second is the largest bit of the rest.
        end = csgraph.breadth_first_order(graph, origin, directed=False)[0][-1]
        order = csgraph.breadth_first_order(graph, end, directed=False)[0]
        rest = order[max(1, lengths[order].cumsum().searchsorted(lengths.sum() / 2, "right")) :]
        if len(rest):
            bit = csgraph.connected_components(graph[rest][:, rest], directed=False)[1]
            second = np.isin(np.arange(len(starts)), rest[bit == np.bincount(bit, lengths[rest]).argmax()])
            if min(lengths[second].sum(), lengths[~second].sum()) >= min_area:
                return second
    return None
