"""Which files are inputs, which name their outputs get, and which this run must leave alone."""

import os
from collections.abc import Iterable
from functools import cache

from slic_cli.batch.manifest import Entry, folders_made
from slic_cli.batch.records import Order, Record
from slic_cli.errors import UsageError
from slic_cli.io.discover import Found, Input, discover, split_extension
from slic_cli.options import Reading


def find_inputs(arguments: Iterable[str], reading: Reading, out: str | None = None, kinds: Iterable[str] = ()) -> Found:
    """The images among the arguments. Masks, truth, results and the folders about to be written are no inputs."""
    targets = [] if out is None else [out, *(os.path.join(out, kind) for kind in kinds)]
    avoided = {os.path.realpath(path) for path in (reading.mask, reading.truth, *targets) if path is not None}
    made = cache(folders_made)
    own = () if out is None else tuple(os.path.realpath(os.path.join(out, kind)) + "/" for kind in made(out))
    return discover(
        arguments,
        reading.root,
        avoid=lambda folder: folder in avoided or os.path.basename(folder) in made(os.path.dirname(folder)),
        is_output=cache(lambda folder: (os.path.realpath(folder) + "/").startswith(own)),
    )


def choose_stems(inputs: list[Input], entries: dict[str, Entry], others: list[Record]) -> dict[str, str]:
    """The outputs' name for each input. Of a.jpg and a.png, the first gets `a` and the second `a.png`, for good."""
    known = {name: entry.stem for name, entry in entries.items()}
    for other in others:
        known |= other["stems"]
    taken, stems = set(known.values()), {}
    for one in inputs:
        if (stem := known.get(one.name)) is None:
            stem, extension = split_extension(one.name)
            while stem in taken:
                stem += one.name[len(one.name) - len(extension) :] or "_"
            taken.add(stem)
        stems[one.name] = stem
    return stems


def announcement(inputs: list[Input], stems: dict[str, str], order: Order) -> Record:
    """What other runs in the folder need to know about this one."""
    root = inputs[0].location.removesuffix(inputs[0].name) if inputs else ""
    return {"work": [root, order.signature, order.reading.mask, order.reading.truth], "stems": stems}


def contested(mine: Record, others: list[Record]) -> set[str]:
    """Names that a live run is making from other inputs, or with other options."""
    return {name for other in others if other["work"] != mine["work"] for name in other["stems"]}


def check_apart(order: Order, found: Found, kinds: Iterable[str]) -> None:
    """Refuse to change a kind's folder that is being read, whatever --overwrite says."""
    targets = tuple(os.path.join(os.path.realpath(os.path.join(order.out, kind)), "") for kind in kinds)
    folders = {os.path.dirname(one.location) for one in found.inputs}
    for path in filter(None, (*folders, *found.links, order.reading.mask, order.reading.truth)):
        if os.path.join(os.path.realpath(path), "").startswith(targets):
            raise UsageError(f"{path} is being read, and outputs would be written there: choose another --out")
