"""Step 5: turn any labels into exactly K connected superpixels. Too many pieces are merged, and too few are split."""

import contextlib
from dataclasses import dataclass

import numpy as np

from slic_cli.core.arrays import INVALID, Colors, Counts, Indices, Labels, Mask
from slic_cli.core.faces import label_type
from slic_cli.core.kernels.select import least_in_each_group
from slic_cli.core.merge import MergeRule, merge
from slic_cli.core.pieces import PieceMap, Pieces, RunColors, find_pieces
from slic_cli.core.split import split_largest
from slic_cli.errors import ImageError


@dataclass(frozen=True)
class Cleanup:
    """How to clean up.

    colors      those of the labelled pixels, as `find_pieces` takes them
    use_ward    merge what adds the least error, and do not favour each label's largest piece
    kept_ids    in one image, the largest piece of each label below this keeps that label as its id
    spare       a label for pixels that belong to no cluster, which has no claim to survive
    loose_area  a piece below this that has no neighbour becomes invalid, and does not count
    crumb_area  a piece below this that has a neighbour makes way for half of a large one, if that can be cut
    is_last     give int32 labels, as results have, and not the narrowest
    """

    colors: Colors | RunColors
    rule: MergeRule
    use_ward: bool = False
    kept_ids: int = 0
    spare: int | None = None
    loose_area: float = 0
    crumb_area: float = 0
    is_last: bool = False


def clean_up(labels: Labels, counts: Counts, how: Cleanup) -> tuple[Labels, Pieces]:
    """Make `counts[i]` superpixels of image i. Piece n + 1 of those returned is id n."""
    while True:
        pieces, where = find_pieces(labels, how.colors)
        lacking = counts - pieces.counts(len(counts))
        # Pieces below the least area are merged before any is split, which leaves larger ones to split.
        if lacking.max() > 0 and not _has_small_piece(pieces, how.rule.min_area):
            labels = split_largest(labels, where.as_runs(labels.shape), pieces, lacking, how.rule.min_area)
            continue
        if how.crumb_area and (lacking := lacking + _crumbs(pieces, how.crumb_area, len(counts))).max() > 0:
            with contextlib.suppress(ImageError):
                labels = split_largest(labels, where.as_runs(labels.shape), pieces, lacking, how.crumb_area)
                continue
        anchors, label = (None, None) if how.use_ward else _anchors(labels, pieces, where, how)
        into, merged = _merge(pieces, counts, how, anchors)
        ids = np.arange(len(merged)) - 1
        if how.kept_ids and anchors is not None and label is not None:
            ids = _ids_from_labels(into, len(merged), label, anchors, how)
            order = ids.argsort()
            merged = merged.merged(order.argsort(), order)
        ids = ids[into].astype(np.int32 if how.is_last else label_type(max(len(merged), how.kept_ids)))
        labels = where.paint(ids).reshape(labels.shape)
        if not how.rule.min_area or len(merged) > counts.sum():
            return labels, merged


def _has_small_piece(pieces: Pieces, min_area: float) -> bool:
    return min_area > 0 and any((pieces.area[ends] < min_area).any() for ends in pieces.edges)


def _crumbs(pieces: Pieces, crumb_area: float, images: int) -> Counts:
    """How many pieces of each image are below that area, and have a neighbour."""
    touching = np.zeros(len(pieces), bool)
    touching[np.concatenate(pieces.edges)] = True
    return np.bincount(pieces.image[touching & (pieces.area < crumb_area)], minlength=images)


def _anchors(labels: Labels, pieces: Pieces, where: PieceMap, how: Cleanup) -> tuple[Mask, Labels]:
    """Which pieces are the largest of their label, and each piece's label."""
    label = where.label_of_each(labels, len(pieces))
    largest = least_in_each_group(label[1:], 1 / pieces.area[1:], label.max() + 1)[1]
    anchors = np.zeros(len(pieces), bool)
    anchors[largest + 1] = pieces.area[largest + 1] >= how.crumb_area
    return anchors if how.spare is None else anchors & (label != how.spare), label


def _merge(pieces: Pieces, counts: Counts, how: Cleanup, anchors: Mask | None) -> tuple[Indices, Pieces]:
    if not how.loose_area:
        return merge(pieces, counts, how.rule, anchors)
    stays = pieces.area >= how.loose_area
    stays[np.concatenate([[0], *pieces.edges])] = True
    if anchors is not None:
        stays |= anchors
    kept = stays.nonzero()[0]
    renumbered = (stays.cumsum() - 1) * stays
    into, merged = merge(pieces.merged(renumbered, kept), counts, how.rule, None if anchors is None else anchors[kept])
    return into[renumbered], merged


def _ids_from_labels(into: Indices, count: int, label: Labels, anchors: Mask, how: Cleanup) -> Labels:
    """The id of each merged piece. One that holds no label's largest piece gets the lowest free id, islands last."""
    ids = np.full(count, INVALID)
    named = np.flatnonzero(anchors & (label < how.kept_ids))
    ids[into[named]] = label[named]
    unnamed = np.flatnonzero(ids == INVALID)[1:]
    is_clustered = np.bincount(into, label != how.spare, count) > 0
    unnamed = unnamed[np.argsort(~is_clustered[unnamed], kind="stable")]
    ids[unnamed] = np.setdiff1d(np.arange(max(count, how.kept_ids)), ids)[: len(unnamed)]
    return ids
