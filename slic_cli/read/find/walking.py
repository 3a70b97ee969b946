"""The images in a folder or an archive. No ordinary image is opened."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from slic_cli.errors import ImageError
from slic_cli.read.find.archives import Member, is_archive, members_of
from slic_cli.read.find.dicom_series import count_slices, is_dicom
from slic_cli.read.find.inputs import STORE_MARKS, Input, Siblings, has_header_file, is_store, split_extension
from slic_cli.read.formats import RAW_EXTENSIONS
from slic_cli.read.guard import explained

# What file managers and NAS boxes leave behind.
CLUTTER = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini", ".DS_Store")
_DICOM_EXTENSIONS = (".dcm", ".dicom", ".ima")
_ARRAY_EXTENSIONS = (".npy", ".npz")


class Walker:
    """Searches folders for files with these `extensions`, and keeps count of what it leaves.

    avoid       whether a folder, by its real path, is not to be searched
    include     patterns, one of which a file's name must match
    keep_all    also take the arrays that go with a picture in a WebDataset
    unreadable  the folders and archives that could not be listed, and members with unsafe names, each with the reason
    links       the inputs that are symbolic links
    """

    def __init__(
        self,
        extensions: frozenset[str],
        avoid: Callable[[str], bool] = lambda _: False,
        include: Sequence[str] | None = None,
        *,
        keep_all: bool = False,
    ) -> None:
        self._extensions, self._avoid, self._keep_all = extensions, avoid, keep_all
        self._include = include and re.compile("|".join(map(fnmatch.translate, include)), re.IGNORECASE).match
        self.passed_over = 0
        self.unreadable: list[tuple[Input, str]] = []
        self.links: list[str] = []

    def walk(self, top: Input) -> Iterator[Input]:
        return self._archive(top) if is_archive(top.location) else self._folder(top, ())

    def _is_included(self, leaf: str, name: str) -> bool:
        return not self._include or bool(self._include(leaf) or self._include(name))

    def _is_image(self, leaf: str, siblings: Siblings) -> bool:
        extension = split_extension(leaf)[1]
        return extension in self._extensions or (extension in RAW_EXTENSIONS and has_header_file(siblings.of(leaf)))

    def _folder(self, top: Input, parents: tuple[str, ...]) -> Iterator[Input]:
        real = os.path.realpath(top.path)
        # A link back up would loop, or lead out to the folder's siblings.
        below = os.path.join(real, "")
        if parents and (self._avoid(real) or any(os.path.join(one, "").startswith(below) for one in parents)):
            return
        try:
            with os.scandir(top.path) as scan:
                entries = [(entry.name, _is_folder(entry), entry.is_symlink()) for entry in scan]
        except OSError as error:
            self.unreadable.append((top, f"cannot list the folder: {error.strerror}"))
            return
        siblings = Siblings(top.location, (leaf for leaf, _, _ in entries))
        name, path, location = top.name and top.name + "/", os.path.join(top.path, ""), os.path.join(top.location, "")
        files, slices = [], []
        for leaf, is_folder, is_link in entries:
            entry = Input(name + leaf, path + leaf, location + leaf)
            if leaf[0] == "." or leaf in CLUTTER:
                self.passed_over += 1
            elif is_folder and not (leaf[-5:].lower() == ".zarr" and is_store(entry.location)):
                yield from self._folder(entry, (*parents, real))
            elif not self._is_included(leaf, entry.name):
                self.passed_over += 1
            elif is_folder:
                files.append(entry._replace(kind="store"))
            elif _is_slice(leaf, entry.location):
                slices.append(entry)
            elif self._is_image(leaf, siblings):
                self.links += [entry.path] * is_link
                files.append(entry._replace(parts=parts) if (parts := siblings.of(leaf)) else entry)
            else:
                self.passed_over += 1
        self.passed_over -= len({part for one in files for part in one.parts})
        yield from files + self._as_series(top._replace(name=top.name or os.path.basename(top.location)), slices)

    def _as_series(self, folder: Input, files: list[Input]) -> list[Input]:
        """A folder's DICOM files are one input if some are slices. --series can pick the others, such as a scout."""
        parts = tuple(sorted(one.location for one in files))
        if len(files) < 2 or not (count := count_slices(parts)):
            return files
        self.passed_over += len(files) - count
        return [Input(folder.name, folder.path, folder.location, "series", parts)]

    def _archive(self, top: Input) -> Iterator[Input]:
        try:
            with explained():
                members = members_of(top.location)
        except ImageError as error:
            self.unreadable.append((top._replace(name=top.name or os.path.basename(top.location)), str(error)))
            return
        folders: dict[str, dict[str, Member]] = defaultdict(dict)
        for inner, member in members.items():
            folder, _, leaf = inner.rpartition("/")
            folders[folder][leaf] = member
        stores: tuple[str, ...] = ()
        for folder, held in sorted(folders.items()):
            steps = folder.split("/") if folder else []
            if f"/{folder}/".startswith(stores):
                continue
            if held.keys().isdisjoint(STORE_MARKS):
                yield from self._archive_folder(top, steps, held)
            else:
                stores += (f"/{folder}/" if folder else "/",)
                self.unreadable.append((_folder_in(top, steps), "a Zarr store is not read in an archive: unpack it"))

    def _archive_folder(self, top: Input, steps: list[str], held: dict[str, Member]) -> Iterator[Input]:
        path, location = os.path.join(top.path, ""), os.path.join(top.location, "")
        inner = "".join(step + os.sep for step in steps)
        siblings = Siblings(location + inner, held)
        safe = list(map(_safe, steps))
        name = "".join(step + "/" for step in filter(None, [top.name, *safe]))
        is_hidden = any(step[0] == "." or step in CLUTTER for step in safe)
        leaves = [
            leaf
            for leaf in held
            if not (is_hidden or leaf[0] == ".")
            and (self._is_image(leaf, siblings) or _is_slice(leaf, location + inner + leaf))
            and self._is_included(leaf, name + leaf)
        ]
        if not self._keep_all and not self._include:
            # In a WebDataset, an array with the key of a picture is that sample's embedding or target.
            keys = {leaf.partition(".")[0] for leaf in leaves if not leaf.endswith(_ARRAY_EXTENSIONS)}
            leaves = [one for one in leaves if not (one.endswith(_ARRAY_EXTENSIONS) and one.partition(".")[0] in keys)]
        self.passed_over += len(held) - len(leaves)
        slices = []
        for leaf in leaves:
            where = name + leaf.replace(":", "_"), path + inner + leaf, location + inner + leaf
            entry = Input(*where, "member", siblings.of(leaf), held[leaf])
            self.passed_over -= len(entry.parts)
            if not all(step.strip(". ") for step in steps):
                self.unreadable.append((entry, "its name leads out of the archive; pack it again without '..'"))
            elif _is_slice(leaf, entry.location):
                slices.append(entry)
            else:
                yield entry
        yield from self._as_series(_folder_in(top, steps), slices)


def _safe(step: str) -> str:
    """Windows ignores dots and spaces at the end of a name, and takes a colon for a drive or a stream."""
    return step.replace(":", "_") if step.strip(". ") else "__"


def _folder_in(archive: Input, steps: list[str]) -> Input:
    name = "/".join(filter(None, [archive.name, *map(_safe, steps)])) or os.path.basename(archive.location)[:-4]
    return Input(name, os.path.join(archive.path, *steps), os.path.join(archive.location, *steps))


def _is_slice(leaf: str, location: str) -> bool:
    """Scanners also write DICOM with no extension, or with a number for one."""
    extension = split_extension(leaf)[1]
    if extension in _DICOM_EXTENSIONS:
        return True
    return (not extension or extension[1:].isdecimal()) and leaf != "DICOMDIR" and is_dicom(location)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    with suppress(OSError):  # a link to itself
        return entry.is_dir()
    return False
