"""Join the pieces on the two sides of every seam into superpixels."""

from dataclasses import dataclass

import numpy as np

from slic_cli.core.arrays import INVALID, Counts, Indices, Labels
from slic_cli.core.kernels.runs import components, sum_pairs
from slic_cli.core.kernels.select import least_in_each_group
from slic_cli.core.merge import MergeRule, merge
from slic_cli.core.pieces import Pieces
from slic_cli.scratch import Stage


@dataclass(frozen=True)
class Seams:
    """The pieces near all seams, as one graph.

    firsts   part i's node n is node `firsts[i] + n` here
    group    the superpixel of each node, from 1
    """

    nodes: Pieces
    firsts: Indices
    group: Indices

    @property
    def count(self) -> int:
        return int(self.group.max())

    def groups_of(self, part: int) -> Indices:
        return self.group[self.firsts[part] + 1 : self.firsts[part + 1] + 1]

    def merged(self, count: int, rule: MergeRule) -> "Seams":
        """With the superpixels merged down to `count`, and further if the rule's least area demands it."""
        groups = self.nodes.merged(self.group, np.zeros(self.count + 1, np.intp))
        return Seams(self.nodes, self.firsts, merge(groups, np.array([count]), rule)[0][self.group])

    def split(self, wanted: int, min_area: float) -> "Seams":
        """With up to `wanted` more superpixels, by cutting the largest along seams. This is the last resort."""
        group, (one, other), area = self.group.copy(), self.nodes.edges, self.nodes.area
        failed: list[int] = []
        while wanted:
            sizes = np.bincount(group, area) * (np.bincount(group) > 1)
            sizes[failed] = 0
            if not sizes[largest := int(sizes.argmax())]:
                break
            inside = (group[one] == largest) & (group[other] == largest)
            branch = _best_branch(one[inside], other[inside], area)
            if min(area[branch].sum(), sizes[largest] - area[branch].sum()) < min_area:
                failed.append(largest)
            else:
                group[branch], wanted = len(sizes), wanted - 1
        return Seams(self.nodes, self.firsts, group)


def stitch(parts: Stage, seams: list[tuple[int, int, int]]) -> Seams:
    """`seams` are (part, the next part along an axis, that axis)."""
    graphs = list(parts.each("area", "sums", "edges", "sides"))
    firsts = np.cumsum([0] + [len(graph["area"]) - 1 for graph in graphs])
    edges = [np.array([*graph["edges"] + first, graph["sides"]]) for graph, first in zip(graphs, firsts, strict=False)]
    agreed = [np.zeros((2, 0), np.intp)]
    for one, other, axis in seams:
        (before,), (after,) = parts.load(one, f"last_{axis}").values(), parts.load(other, f"first_{axis}").values()
        both = (before[0] > 0) & (after[0] > 0)
        ends = np.array([before[0, both] + firsts[one], after[0, both] + firsts[other]])
        edges.append(np.array(sum_pairs(ends[0], ends[1], np.ones(ends.shape[1], np.intp), firsts[-1] + 1)))
        agreed.append(np.unique(ends[:, _same_superpixel(before[1, both], after[1, both])], axis=1))
    area, sums = (
        np.concatenate([graphs[0][name][..., :1], *(graph[name][..., 1:] for graph in graphs)], axis=-1)
        for name in ("area", "sums")
    )
    one_end, other_end, sides = np.concatenate(edges, axis=1)
    nodes = Pieces(area, sums, np.zeros(len(area), np.intp), (one_end, other_end), sides)
    return Seams(nodes, firsts, components(len(area), *np.concatenate(agreed, axis=1)))


def _same_superpixel(before: Labels, after: Labels) -> Indices:
    """Where along a seam its two windows mean the same superpixel: there, each label overlaps the other most."""
    crossing = np.flatnonzero((before != INVALID) & (after != INVALID))
    if not len(crossing):
        return crossing
    width = int(after.max()) + 1
    pairs, pair, overlap = np.unique(before[crossing].astype(np.int64) * width + after[crossing], False, True, True)
    votes = np.zeros(len(pairs), int)
    for label in np.divmod(pairs, width):
        votes[least_in_each_group(label, 1 / overlap, label.max() + 1)[1]] += 1
    return np.asarray(crossing[votes[pair] == 2])


def _best_branch(one: Indices, other: Indices, area: Counts) -> Indices:
    """The nodes of that branch of a connected graph's spanning tree which holds nearest to half of its area."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and seldom needed

    nodes, ends = np.unique([one, other], return_inverse=True)
    links = coo_array((np.ones(len(one)), ends.reshape(2, -1)), (len(nodes),) * 2)
    order, parent = csgraph.depth_first_order(links.tocsr(), 0, directed=False)
    weight, members = area[nodes].copy(), np.ones(len(nodes), int)
    for node in order[:0:-1]:
        weight[parent[node]] += weight[node]
        members[parent[node]] += members[node]
    # In depth-first order, a branch follows its root without a break.
    start = 1 + int(np.abs(weight[order[1:]] - weight[0] / 2).argmin())
    return np.asarray(nodes[order[start : start + members[order[start]]]])
