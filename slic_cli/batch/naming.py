"""Which files are inputs, which name their outputs get, and which this run must leave alone."""

import os
import unicodedata
from collections.abc import Iterable
from functools import cache

from slic_cli.batch.manifest import Manifest, folders_made
from slic_cli.errors import UsageError
from slic_cli.options import Reading
from slic_cli.read.find.discover import Found, discover
from slic_cli.read.find.inputs import Input
from slic_cli.read.find.partners import Partners
from slic_cli.read.layers import layer_paths


def find_inputs(arguments: Iterable[str], reading: Reading, out: str | None = None, kinds: Iterable[str] = ()) -> Found:
    """The images among the arguments. Layers, results and the folders about to be written are no inputs."""
    targets = [] if out is None else [out, *(os.path.join(out, kind) for kind in kinds)]
    avoided = {os.path.realpath(path) for path in (*layer_paths(reading).values(), *targets)}
    made = cache(folders_made)
    own = () if out is None else tuple(_as_folder(os.path.join(out, kind)) for kind in made(out))
    # Only looked at for a path that names no file.
    locations = cache(
        lambda: {one.record["location"] for one in Manifest(str(out), forgiving=True).entries.values() if one.outputs}
    )
    found = discover(
        arguments,
        reading.root,
        avoid=lambda folder: folder in avoided or os.path.basename(folder) in made(os.path.dirname(folder)),
        is_output=cache(lambda folder: _as_folder(folder).startswith(own)),
        stack=reading.stack,
        include=reading.include,
        frames=reading.frames,
        was_done=lambda location: out is not None and location in locations(),
    )
    for role, path in layer_paths(reading).items():
        if "{name}" in path:
            others = list(Partners(role, path).others(found.inputs))
            found.passed_over += len(found.inputs) - len(others)
            found.inputs = others
    return found


def _as_folder(path: str) -> str:
    return os.path.join(os.path.normcase(os.path.realpath(path)), "")


def choose_stems(inputs: list[Input], known: dict[str, str]) -> dict[str, str]:
    """The outputs' name for each input. Of a.jpg and a.png, the first gets `a` and the second `a.png`, for good.

    Names that only differ in case or in how accents are encoded count as equal, as they do on Windows and macOS.
    """
    stems = {one.name: known.get(one.name, "") for one in inputs}
    if new := [one for one in inputs if not stems[one.name]]:
        taken = set(map(_folded, known.values()))
        for one in new:
            stem = one.stem.removesuffix(".ome") if one.kind == "store" else one.stem  # its labels end in .ome.zarr
            while (folded := _folded(stem)) in taken:
                stem += one.name[len(one.stem) :] or "_"
            taken.add(folded)
            stems[one.name] = stem
    return stems


def _folded(stem: str) -> str:
    return unicodedata.normalize("NFC", stem).casefold()


def check_apart(out: str, kinds: Iterable[str], found: Found, reading: Reading) -> None:
    """Refuse to change a kind's folder that is being read, whatever --overwrite says."""
    targets = tuple(_as_folder(os.path.join(out, kind)) for kind in kinds)
    folders = {os.path.dirname(one.location) if one.kind == "file" else one.location for one in found.inputs}
    for path in (*folders, *found.links, *layer_paths(reading).values()):
        if _as_folder(path).startswith(targets):
            raise UsageError(f"{path} is being read, and outputs would be written there: choose another --out")
