"""From the arguments to the list of images, each with the name that its outputs get."""

import codecs
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from slic_cli.errors import ImageError, SettingError, UsageError
from slic_cli.read.find.archives import is_archive
from slic_cli.read.find.fingerprint import files_of
from slic_cli.read.find.inputs import Input, Siblings, absolute, is_store, locate, split_archive, split_extension
from slic_cli.read.find.references import REFERRING_EXTENSIONS
from slic_cli.read.find.walking import CLUTTER, Walker
from slic_cli.read.formats import EXTENSIONS, RAW_EXTENSIONS


@dataclass
class Found:
    """`unreadable` holds what could not be listed, each with the reason, and `links` the inputs that are links."""

    root: str = ""
    inputs: list[Input] = field(default_factory=list)
    passed_over: int = 0
    unreadable: list[tuple[Input, str]] = field(default_factory=list)
    links: list[str] = field(default_factory=list)


def discover(
    arguments: Iterable[str],
    root: str | None,
    avoid: Callable[[str], bool],
    is_output: Callable[[str], bool] = lambda _: False,
    *,
    stack: bool = False,
    include: Sequence[str] | None = None,
    frames: str | None = None,
    was_done: Callable[[str], bool] = lambda _: False,
) -> Found:
    """Files are taken as they are, unless their folder `is_output`. Folders are searched, but for those to `avoid`.

    A path that names nothing has no say in the root, unless it `was_done` by an earlier run.
    """
    # A .npz in a folder of pictures is more often a calibration or a model than a data set.
    walker = Walker(EXTENSIONS | {".npz"} if frames == "each" else EXTENSIONS, avoid, include)
    paths = {}
    for path in arguments:
        folder, leaf = os.path.split(path)
        # A glob or `find` also lists clutter, and the outputs of an earlier run.
        if leaf.startswith("._") or leaf in CLUTTER or (is_output(folder) and not os.path.isdir(path)):
            walker.passed_over += 1
        else:
            paths[absolute(path)] = path
    if not paths and not walker.passed_over:
        raise UsageError("no input: give image files or folders")

    named = _Named()
    searched: dict[str, str] = {}
    files: list[Input] = []
    absent: list[Input] = []
    for location, path in paths.items():
        if is_archive(location):
            searched[location] = location[:-4]
        elif os.path.isdir(location) and not is_store(location):
            searched[location] = location
        else:
            image, exists = named.find(path, location, walker)
            (files if exists or was_done(location) else absent).append(image)
    holders = {*searched.values(), *(os.path.dirname(_as_folder(one)) for one in files)}
    base = absolute(root) if root is not None else _common_folder(holders or {os.path.dirname(one) for one in paths})

    inputs = [one._replace(name=_name_below(base, _as_folder(one), one.path)) for one in files]
    for location, folder in searched.items():
        inputs += walker.walk(Input(_name_below(base, folder, paths[location]), paths[location], location))
    inputs = _without_parts(inputs)
    if stack:
        inputs = _stacked(inputs, {one.location: at for at, one in enumerate(files)})
    by_name = _by_name(inputs)
    for one in absent:
        by_name.setdefault(name := _name_of_absent(base, one), one._replace(name=name))
    inputs = [by_name[name] for name in sorted(by_name)]
    if not inputs and not walker.unreadable:
        passed = f" ({walker.passed_over} other files were passed over)" if walker.passed_over else ""
        raise UsageError(f"no images in {', '.join(list(paths.values())[:5]) or 'the inputs'}{passed}")
    return Found(base, inputs, walker.passed_over, walker.unreadable, walker.links)


class _Named:
    """Files that are given by name. Each one's folder is listed once, for the side-cars."""

    def __init__(self) -> None:
        self._siblings = cache(self._list)

    @staticmethod
    def _list(folder: str) -> Siblings:
        try:
            return Siblings(folder, os.listdir(folder))
        except OSError:
            return Siblings(folder, [])

    def find(self, path: str, location: str, walker: Walker) -> tuple[Input, bool]:
        """The input, still without a name, and whether there is such a file."""
        folder, leaf = os.path.split(location)
        if not os.path.isfile(location):
            with suppress(ImageError):
                image = locate(path)
                return image, image.member is not None or os.path.lexists(location)
            return Input("", path, location), False
        if os.path.islink(location):
            walker.links.append(path)
        if leaf[-4:].lower() == ".hdr":  # an ENVI image is often named by its header
            endings = (ending for one in RAW_EXTENSIONS for ending in (one, one.upper()))
            if (ending := next((one for one in endings if os.path.isfile(location[:-4] + one)), None)) is not None:
                path, location, leaf = (text[:-4] + ending for text in (path, location, leaf))
        return Input("", path, location, parts=self._siblings(folder).of(leaf)), True


def _by_name(inputs: list[Input]) -> dict[str, Input]:
    """An input may be given twice. But a.tar, a.zip and a folder a must not hide each other's images."""
    by_name: dict[str, Input] = {}
    for one in inputs:
        if (first := by_name.setdefault(one.name, one)).location != one.location:
            raise UsageError(f"{first.path} and {one.path} would both be named {one.name}: rename or leave out one")
    return by_name


def _as_folder(image: Input) -> str:
    """The location, with an archive in it replaced by the folder that it counts as."""
    if image.member is None:
        return image.location
    return image.member.archive[:-4] + image.location[len(image.member.archive) :]


def _common_folder(folders: set[str]) -> str:
    try:
        return os.path.commonpath(folders or [os.getcwd()])
    except ValueError:
        raise UsageError("the inputs are on several drives, so they have no common root; do one at a time") from None


def _name_below(base: str, location: str, path: str) -> str:
    # A shell's $PWD may go through a link that the working directory does not.
    for resolve in (str, os.path.realpath):
        prefix = os.path.join(resolve(base), "")
        if os.path.normcase(os.path.join(location, "")).startswith(os.path.normcase(prefix)):
            return location[len(prefix) :].replace(os.sep, "/")
    raise SettingError("root", f"must hold every input, and {path} is not inside {base}")


def _name_of_absent(base: str, image: Input) -> str:
    try:
        return _name_below(base, image.location, image.path)
    except SettingError:
        return os.path.splitdrive(image.location)[1].replace(os.sep, "/").lstrip("/")


def _without_parts(inputs: list[Input]) -> list[Input]:
    """Side-cars and a VRT's members are parts of an input, and no inputs themselves."""
    parts = set()
    for one in inputs:
        if one.kind == "file" and one.location[-5:].lower().endswith(REFERRING_EXTENSIONS):
            with suppress(ImageError):  # it fails by name when its turn comes
                parts.update(files_of(one)[1:])
        elif one.parts:
            parts.update(one.parts)
    return [one for one in inputs if one.location not in parts] if parts else inputs


def _stacked(inputs: list[Input], named: dict[str, int]) -> list[Input]:
    """One input for each folder, with its files as bands in natural order. Files that were `named` keep their order.

    Those are one image even from several folders, unless these hold the same bands, as a shell's `*/*.tif` gives.
    """
    folders: dict[str, dict[str, Input]] = defaultdict(dict)
    for one in inputs:
        if not one.is_folder:
            folders[os.path.dirname(one.location)][one.location] = one
    groups = list(folders.values())
    bands = [
        {split_extension(location)[0].replace(os.sep, "_").rpartition("_")[2] for location in one} for one in groups
    ]
    every = {location: one for group in groups for location, one in group.items()}
    if groups and every.keys() <= named.keys() and sum(map(len, bands)) == len(set().union(*bands)):
        groups = [every]
    return [one for one in inputs if one.is_folder] + [_stack_of(group, named) for group in groups]


def _stack_of(files: dict[str, Input], named: dict[str, int]) -> Input:
    typed = sorted(files.keys() & named.keys(), key=named.__getitem__)
    # A shell sorts its wildcards, and puts B10 before B2.
    is_chosen = len(typed) == len(files) and typed not in (sorted(typed), sorted(typed, key=str.casefold))
    location = os.path.commonpath(list(map(os.path.dirname, files)))
    is_one_folder = all(os.path.dirname(one) == location for one in files)
    parts = tuple(typed if is_chosen or not is_one_folder else sorted(files, key=_natural_order))
    first, leaf = files[parts[0]], os.path.basename(location)
    steps = os.path.relpath(first.location, location).count(os.sep) + 1
    name = "/".join(first.name.split("/")[:-steps]) or (
        leaf[:-4] if split_archive(location) == (location, "") else leaf
    )
    path = (
        os.path.dirname(first.path)
        if is_one_folder
        else os.path.normpath(os.path.join(first.path, *[os.pardir] * steps))
    )
    return Input(name, path or os.curdir, location, "stack", parts)


def _natural_order(location: str) -> tuple[list[int | str], str]:
    """B2 comes before B10, and B8 before B8A."""
    pieces = re.split(r"(\d+)", split_extension(os.path.basename(location))[0].casefold())
    # Within a name, what follows a separator comes before a letter that goes on: B08_10m, B8A_20m.
    return [int(piece) if at % 2 else piece.replace("_", " ") for at, piece in enumerate(pieces)], location


def parse_list(data: bytes, *, null: bool) -> list[str]:
    """The paths in a list file: one to a line, or separated by NUL."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\r\0\n" in data or b"\0\n\0" in data:
        raise SettingError("files_from", "is UTF-16: save it as UTF-8 (in PowerShell, with Out-File -Encoding utf8)")
    if null:
        return [os.fsdecode(path) for path in data.split(b"\0") if path.strip(b"\r\n")]
    if b"\0" in data:
        raise SettingError("files_from", "holds NUL bytes: save it as UTF-8, or add -0 if it is from find -print0")
    lines = map(os.fsdecode, data.removeprefix(codecs.BOM_UTF8).splitlines())
    # Stray spaces, and the quotes of a spreadsheet or of "Copy as path", are part of a name only if that file exists.
    return [line if os.path.lexists(line) else line.strip().strip('"') for line in lines if line.strip()]
