"""From the arguments to the list of images, each with the name that its outputs get."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from slic_cli.errors import ImageError, SettingError, UsageError

_ENDINGS = "png apng jpg jpeg jpe jfif mpo webp avif bmp gif pnm pbm pgm ppm tif tiff btf npy heic heif hif nii nii.gz"
EXTENSIONS = frozenset(f".{ending}" for ending in _ENDINGS.split())
# What file managers and NAS boxes leave behind.
_CLUTTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini", ".DS_Store")


class Input(NamedTuple):
    """`name` is below the root, `path` is as the user would type it, and `location` is absolute."""

    name: str
    path: str
    location: str


@dataclass
class Found:
    """`unreadable` holds folders that could not be listed, and `links` the inputs that are symbolic links."""

    inputs: list[Input] = field(default_factory=list)
    passed_over: int = 0
    unreadable: list[tuple[Input, str]] = field(default_factory=list)
    links: list[str] = field(default_factory=list)


def split_extension(name: str) -> tuple[str, str]:
    cut = len(name) - 7 if name[-7:].lower() == ".nii.gz" else name.rfind(".")
    return (name[:cut], name[cut:].lower()) if cut > name.rfind("/") + 1 else (name, "")


def discover(
    arguments: Iterable[str],
    root: str | None,
    avoid: Callable[[str], bool],
    is_output: Callable[[str], bool] = lambda _: False,
) -> Found:
    """Files are taken as they are, unless their folder `is_output`. Folders are searched, but for those to `avoid`."""
    found, paths = Found(), {}
    for path in arguments:
        folder, leaf = os.path.split(path)
        # A glob or `find` also lists clutter, and the outputs of an earlier run.
        if leaf.startswith("._") or leaf in _CLUTTER or (is_output(folder) and not os.path.isdir(path)):
            found.passed_over += 1
        else:
            paths[_absolute(path)] = path
    if not paths and not found.passed_over:
        raise UsageError("no input: give image files or folders")
    folders = {location for location, path in paths.items() if os.path.isdir(path)}
    holders = {location if location in folders else os.path.dirname(location) for location in paths}
    base = _absolute(root) if root is not None else os.path.commonpath(holders or ["/"])
    for location, path in paths.items():
        top = Input(_name_below(base, location, path), path, location)
        if location in folders:
            found.inputs += _walk(top, EXTENSIONS, avoid, found, ())
        else:
            found.inputs.append(top)
            if os.path.islink(path):
                found.links.append(path)
    found.inputs = sorted({one.name: one for one in found.inputs}.values())
    if not found.inputs and not found.unreadable:
        passed = f" ({found.passed_over} other files were passed over)" if found.passed_over else ""
        raise UsageError(f"no images in {', '.join(list(paths.values())[:5]) or 'the inputs'}{passed}")
    return found


def _absolute(path: str) -> str:
    """Links keep their names, but `..` after one leads out of its target."""
    before, up, after = f"/{path}/".rpartition("/../")
    return os.path.abspath(os.path.join(os.path.realpath((before + up)[1:]), after.lstrip("/")) if up else path)


def _name_below(base: str, location: str, path: str) -> str:
    # A shell's $PWD may go through a link that the working directory does not.
    for resolve in (str, os.path.realpath):
        if os.path.join(location, "").startswith(prefix := os.path.join(resolve(base), "")):
            return location[len(prefix) :]
    raise SettingError("root", f"must hold every input, and {path} is not inside {base}")


def _walk(
    top: Input, extensions: frozenset[str], avoid: Callable[[str], bool], found: Found, parents: tuple[str, ...]
) -> Iterator[Input]:
    real = os.path.realpath(top.path)
    # A link back up would loop, or lead out to the folder's siblings.
    if parents and (avoid(real) or any(os.path.join(one, "").startswith(os.path.join(real, "")) for one in parents)):
        return
    try:
        with os.scandir(top.path) as scan:
            entries = [(entry.name, _is_folder(entry), entry.is_symlink()) for entry in scan]
    except OSError as error:
        found.unreadable.append((top, f"cannot list the folder: {error.strerror}"))
        return
    name, path, location = (os.path.join(part, "") for part in top)
    for leaf, is_folder, is_link in entries:
        entry = Input(name + leaf, path + leaf, location + leaf)
        if leaf[0] == "." or leaf in _CLUTTER or not (is_folder or split_extension(leaf)[1] in extensions):
            found.passed_over += 1
        elif is_folder:
            yield from _walk(entry, extensions, avoid, found, (*parents, real))
        else:
            if is_link:
                found.links.append(entry.path)
            yield entry


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


class Pairing:
    """Finds each image's mask or truth: one file for all, or the file with its name in a folder."""

    def __init__(self, role: str, path: str | None) -> None:
        self._role, self._path = role, path
        self._files: dict[str, list[Input]] | None = None
        if path is not None and not os.path.exists(path):
            raise SettingError(role, f"names {path}, which does not exist")
        if path is not None and os.path.isdir(path):
            self._files = defaultdict(list)
            for one in _walk(Input("", path, path), EXTENSIONS | {".mat"}, lambda _: False, Found(), ()):
                self._files[split_extension(one.name)[0]].append(one)

    def find(self, name: str) -> str | None:
        if self._files is None:
            return self._path
        stem = split_extension(name)[0]
        options = self._files.get(stem, [])
        options = [one for one in options if one.name == name] or options
        if not options:
            raise ImageError(f"it has no {self._role}: there is no {stem}.* in {self._path}")
        if len(options) > 1:
            raise ImageError(f"its {self._role} may be {' or '.join(sorted(one.path for one in options))}; keep one")
        return options[0].path


def parse_list(data: bytes, *, null: bool) -> list[str]:
    """The paths in a list file: one to a line, or separated by NUL."""
    if null:
        return [os.fsdecode(path) for path in data.split(b"\0") if path.strip(b"\r\n")]
    if b"\0" in data:
        raise SettingError("files_from", "holds NUL bytes: add -0 if they separate the names, or else save it as UTF-8")
    lines = map(os.fsdecode, data.removeprefix(b"\xef\xbb\xbf").splitlines())
    # Stray spaces, and the quotes of a spreadsheet or of "Copy as path", are part of a name only if that file exists.
    return [line if os.path.lexists(line) else line.strip().strip('"') for line in lines if line.strip()]
