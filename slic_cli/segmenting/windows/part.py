"""One window's share of the label map, in the form that is stored: its runs, and what stitching needs to know.

lengths, pieces        the runs, labelled by the window's own pieces from 0
colors, is_island      for each piece
on_seam                the pieces that stitching sees. Its node n + 1 is `on_seam[n]`, and node 0 is none.
area, sums             for each node
edges, sides           the nodes that touch within the window
first_A, last_A        for each pixel of the two faces across axis A: its node, and its label if that goes on beyond
"""

import numpy as np

from slic_cli.box import Box
from slic_cli.core.arrays import INVALID, Colors, Labels, Mask
from slic_cli.core.faces import Runs, along, find_runs, label_type
from slic_cli.core.pieces import estimated_sums, pieces_of_runs
from slic_cli.core.slic import color_reader
from slic_cli.raster import Array
from slic_cli.scratch import Arrays
from slic_cli.segmenting.windows.setup import Padded, Setup


def make_part(
    setup: Setup, core: Box, padded: Padded, labels: Labels, colors: Colors, *, stitch_all: bool
) -> dict[str, Array]:
    """Cut the `core` out of the labels of the view around it.

    `colors` has a column for each label. The next label is for islands, and the one after for pixels that no
    superpixel reached. Stitching only sees the pieces near the core's edge, unless `stitch_all`.
    """
    inner, shape, island = core.relative_to(padded.box), core.shape, colors.shape[1]
    if padded.islands is not None:
        labels[inner][padded.islands & (setup.plan.merges | (labels[inner] == INVALID))] = island
    # A label that reaches the core's edge may have several pieces inside it. Without a mask, no other has.
    whole_graph, by_label = stitch_all or padded.main is not None, not setup.plan.merges
    own = labels[inner].astype(label_type(island + 2))
    runs, faces = find_runs(own), _faces(labels, inner, island)
    at_edge = np.zeros(island + 3, bool)
    for label, _ in faces.values():
        at_edge[label] = True
    examined = (at_edge | whole_graph)[runs.labels] & (runs.labels != INVALID)
    few, among_few = _only(runs, examined, shape[-1])
    read = color_reader(padded.pixels, setup.tone)
    corner = np.array(inner.corner)[:, None]
    run_colors = estimated_sums(
        lambda at: read(np.ravel_multi_index(np.unravel_index(at, shape) + corner, labels.shape))
    )
    graph, numbered = pieces_of_runs(few, (1, *shape), run_colors)
    label_of = np.full(len(graph), INVALID)
    label_of[numbered.labels] = few.labels
    piece = numbered.labels[among_few]
    if by_label:  # these clean-ups let a label have several pieces
        label_of, kept, into = np.unique(label_of, return_index=True, return_inverse=True)
        graph, piece = graph.merged(into, kept), into[piece]

    # The examined pieces are numbered first, and then the labels that were not.
    plain = np.zeros(island + 3, bool)
    plain[runs.labels[~examined]] = True
    plain[INVALID] = False
    number = np.where(plain, plain.cumsum() + len(graph) - 2, INVALID)
    pieces = np.where(examined, piece - 1, number[runs.labels])
    label_of = np.concatenate([label_of[1:], np.flatnonzero(plain)])

    # Stitching sees the pieces on the core's edge, and their neighbours, which a small one may have to join.
    on_faces = {name: _piece_on_face(pieces, runs, shape, name) + 1 for name in faces}
    seen = np.full(len(graph), stitch_all)
    for face in on_faces.values():
        seen[face] = True
    seen[np.concatenate([graph.edges[0][seen[graph.edges[1]]], graph.edges[1][seen[graph.edges[0]]], [0]])] = True
    node = (seen.cumsum() - 1) * seen
    graph = graph.merged(node, np.flatnonzero(seen))
    graph.sums[-len(shape) :] += graph.area * np.array(core.corner)[:, None]
    return {
        **store_runs(runs, pieces, len(label_of)),
        "colors": np.pad(colors, ((0, 0), (0, 2)))[:, label_of],
        "is_island": label_of == island,
        "on_seam": np.flatnonzero(seen[1:]),
        "area": graph.area,
        "sums": graph.sums,
        "edges": np.array(graph.edges),
        "sides": graph.sides,
    } | {name: np.array([node[on_faces[name]], going_on], np.int32) for name, (_, going_on) in faces.items()}


def store_runs(runs: Runs, pieces: Labels, count: int) -> dict[str, Array]:
    return {
        "lengths": runs.lengths.astype(np.min_scalar_type(runs.lengths.max())),
        "pieces": pieces.astype(label_type(count)),
    }


def stored_runs(stored: Arrays) -> Runs:
    """What `store_runs` stored, labelled by piece."""
    lengths = stored["lengths"].astype(np.intp)
    return Runs(lengths.cumsum() - lengths, lengths, stored["pieces"])


def _faces(labels: Labels, inner: Box, island: int) -> dict[str, tuple[Labels, Labels]]:
    """For each face of the core that has a window beyond it: its labels, and the same where they go on beyond it."""
    faces = {}
    for axis, part in enumerate(inner):
        for name, inside, outside in (("first", part.start, part.start - 1), ("last", part.stop - 1, part.stop)):
            if 0 <= outside < labels.shape[axis]:
                own, beyond = (labels[(*inner[:axis], at, *inner[axis + 1 :])].ravel() for at in (inside, outside))
                faces[f"{name}_{axis}"] = own, np.where((own == beyond) | (own >= island), own, INVALID)
    return faces


def _only(runs: Runs, wanted: Mask, width: int) -> tuple[Runs, Labels]:
    """The runs with all but those `wanted` made invalid and joined, and which of them each old run became."""
    begins = wanted | (runs.starts % width == 0)
    begins[1:] |= wanted[:-1]
    starts = runs.starts[begins]
    lengths = np.diff(starts, append=runs.starts[-1] + runs.lengths[-1])
    return Runs(starts, lengths, np.where(wanted[begins], runs.labels[begins], INVALID)), begins.cumsum() - 1


def _piece_on_face(pieces: Labels, runs: Runs, shape: tuple[int, ...], name: str) -> Labels:
    end, axis = name.split("_")
    grid = list(np.indices(shape, sparse=True))
    grid[int(axis)] = grid[int(axis)][along(int(axis), slice(1) if end == "first" else slice(-1, None))]
    return np.asarray(pieces[runs.starts.searchsorted(np.ravel_multi_index(grid, shape).ravel(), "right") - 1])
