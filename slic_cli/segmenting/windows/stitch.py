"""Join the pieces on the two sides of every seam into superpixels."""

from dataclasses import dataclass

import numpy as np

from slic_cli.core.arrays import INVALID, Indices, Labels
from slic_cli.core.assign import nearest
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

    def fair_count(self, pixels_each: float) -> int:
        """How many superpixels of that area these nodes would make. Each separate piece needs one at least."""
        piece = components(len(self.nodes), *self.nodes.edges)
        return int(np.maximum(np.bincount(piece, self.nodes.area)[1:] // pixels_each, 1).sum())

    def merged(self, count: int, rule: MergeRule, *, keep_largest: bool = False) -> "Seams":
        """With the superpixels merged down to `count`, and further if the rule's least area demands it.

        `keep_largest` suits a ragged mask, whose many fragments would otherwise join into one giant.
        """
        groups, anchors = self.nodes.merged(self.group, np.zeros(self.count + 1, np.intp)), None
        if keep_largest:
            anchors = np.ones(len(groups), bool)
            touching = np.unique(groups.edges)
            anchors[touching[groups.area[touching].argsort(kind="stable")[: max(self.count - count, 0)]]] = False
        return Seams(self.nodes, self.firsts, merge(groups, np.array([count]), rule, anchors)[0][self.group])

    def gathered(self, count: int, axes: int) -> "Seams":
        """With all but the largest `count` superpixels joined to the nearest of those, whether they touch or not."""
        if self.count <= count:
            return self
        groups = self.nodes.merged(self.group, np.zeros(self.count + 1, np.intp))
        kept, centers = np.sort((-groups.area).argsort(kind="stable")[:count]), groups.means[-axes:]
        into = nearest(centers[:, kept], centers) + 1
        into[0], into[kept] = 0, np.arange(1, count + 1)
        return Seams(self.nodes, self.firsts, into[self.group])


def stitch(parts: Stage, seams: list[tuple[int, int, int]]) -> Seams:
    """`seams` are (part, the next part along an axis, that axis)."""
    graphs = [{name: part[name] for name in ("area", "sums", "edges", "sides")} for part in parts]
    firsts = np.cumsum([0] + [len(graph["area"]) - 1 for graph in graphs])
    edges = [np.array([*graph["edges"] + first, graph["sides"]]) for graph, first in zip(graphs, firsts, strict=False)]
    agreed = [np.zeros((2, 0), np.intp)]
    for one, other, axis in seams:
        before, after = parts[one][f"last_{axis}"], parts[other][f"first_{axis}"]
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
