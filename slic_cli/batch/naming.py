"""Which name each image's outputs get, and which images this run must leave alone."""

import os

from slic_cli.batch.manifest import Entry
from slic_cli.batch.records import Order, Record
from slic_cli.errors import UsageError
from slic_cli.files.discover import Found, Input, split_extension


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
    return {"work": [root, order.label_settings, order.reading.mask], "stems": stems}


def contested(mine: Record, others: list[Record]) -> set[str]:
    """Names that a live run is making from other inputs or settings."""
    return {name for other in others if other["work"] != mine["work"] for name in other["stems"]}


def check_apart(order: Order, arguments: list[str], found: Found) -> None:
    """Refuse to write into a folder that is being read, whatever --overwrite says."""
    targets = tuple(os.path.join(os.path.realpath(os.path.join(order.out, kind)), "") for kind in order.writing.save)
    folders = {os.path.dirname(path) or "." if os.path.isfile(path) else path for path in arguments}
    for path in filter(None, (*folders, *found.links, order.reading.mask, order.reading.truth)):
        if os.path.join(os.path.realpath(path), "").startswith(targets):
            raise UsageError(f"{path} is being read, and outputs would be written there: choose another --out")
