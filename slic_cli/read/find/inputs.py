"""An input: the file or files that make one image, and the name that its outputs get."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, Literal, NamedTuple

from slic_cli.errors import ImageError
from slic_cli.read.find.archives import Member, is_archive, members_of, open_member
from slic_cli.read.formats import RAW_EXTENSIONS
from slic_cli.read.guard import explained

STORE_MARKS = ("zarr.json", ".zattrs", ".zgroup", ".zarray")
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")
_GEO_PARTS = (".wld", ".tab", ".rpb", "_rpc.txt")
_ADDED_TO_THE_NAME = (".aux.xml", ".msk", ".ovr")
# Any world file ends in "w".
_SIDECAR_ENDINGS = (*_SHAPEFILE_PARTS, *_GEO_PARTS, *_ADDED_TO_THE_NAME, ".hdr", "w")


class Input(NamedTuple):
    """One image on disk.

    name      below the root, with "/"
    path      as the user would type it
    location  absolute; that of an archive's member goes on below the archive, as if it were a folder
    kind      a file, an archive's member, a Zarr store, a stack of band files, or a series of DICOM slices
    parts     the locations of a file's side-cars, or of the files of a stack or a series
    classes   for polygons as truth, the text classes of all the files in the run
    may_miss  for a layer, whether it may lie beside an image, since it reaches another of the run
    """

    name: str
    path: str
    location: str
    kind: Literal["file", "member", "store", "stack", "series"] = "file"
    parts: tuple[str, ...] = ()
    member: Member | None = None
    classes: tuple[str, ...] = ()
    may_miss: bool = False

    @property
    def is_folder(self) -> bool:
        return self.kind in ("stack", "series")

    @property
    def stem(self) -> str:
        return self.name if self.is_folder else split_extension(self.name)[0]

    @property
    def extension(self) -> str:
        return "" if self.is_folder else split_extension(os.path.basename(self.location))[1]

    @property
    def leaves(self) -> tuple[str, ...]:
        """With its location, what `locate` needs to find a stack or a series again."""
        return (
            tuple(os.path.relpath(part, self.location).replace(os.sep, "/") for part in self.parts)
            if self.is_folder
            else ()
        )


def split_extension(name: str) -> tuple[str, str]:
    cut = len(name) - 7 if name[-7:].lower() == ".nii.gz" else name.rfind(".")
    return (name[:cut], name[cut:].lower()) if cut > name.rfind("/") + 1 else (name, "")


def sidecars(leaf: str, find: Callable[[str], str | None]) -> tuple[str, ...]:
    """The files that describe the file `leaf`. `find` gives the location of a name in its folder, if it exists."""
    stem, extension = split_extension(leaf)
    if extension == ".shp":
        names = [stem + ending for ending in _SHAPEFILE_PARTS]
    else:
        names = [leaf + ending for ending in _ADDED_TO_THE_NAME] + [stem + ending for ending in _GEO_PARTS]
        if extension:  # world files: a.tfw and a.tifw for a.tif
            names += [f"{stem}{extension[:2]}{extension[-1]}w", f"{stem}{extension}w"]
        if extension in RAW_EXTENSIONS:
            names += [stem + ".hdr", leaf + ".hdr", stem + ".prj"]
    return tuple(dict.fromkeys(filter(None, map(find, names))))


class Siblings:
    """The side-cars among the names in one folder, so that finding them takes no look at the disk."""

    def __init__(self, folder: str, leaves: Iterable[str]) -> None:
        lowered = ((leaf.lower(), leaf) for leaf in leaves)
        self._found = {low: os.path.join(folder, leaf) for low, leaf in lowered if low.endswith(_SIDECAR_ENDINGS)}

    def of(self, leaf: str) -> tuple[str, ...]:
        return sidecars(leaf, lambda name: self._found.get(name.lower())) if self._found else ()


def has_header_file(parts: Iterable[str]) -> bool:
    """Whether a .hdr is among a file's side-cars, which makes an image of raw bytes."""
    return any(part[-4:].lower() == ".hdr" for part in parts)


def is_store(location: str) -> bool:
    return any(os.path.isfile(os.path.join(location, name)) for name in STORE_MARKS)


def locate(path: str | os.PathLike[str], leaves: Iterable[str] = ()) -> Input:
    """The input at a known path. A folder is a Zarr store, a DICOM series, or the stack of its `leaves`."""
    path = os.fspath(path)
    location = absolute(path)
    folder, leaf = os.path.split(location)
    if parts := tuple(os.path.join(location, *one.split("/")) for one in leaves):
        from slic_cli.read.find.dicom_series import is_dicom

        return Input(leaf, path, location, "series" if is_dicom(parts[0]) else "stack", parts)
    if os.path.isdir(location):
        if is_store(location):
            return Input(leaf, path, location, "store")
        from slic_cli.read.find.dicom_series import is_dicom

        files = (os.path.join(location, one) for one in sorted(os.listdir(location)))
        if parts := tuple(filter(is_dicom, files)):
            return Input(leaf, path, location, "series", parts)
    elif not os.path.lexists(location) and (inside := _locate_member(path, location)):
        return inside
    return Input(leaf, path, location, parts=sidecars(leaf, lambda name: _on_disk(folder, name)))


def _on_disk(folder: str, name: str) -> str | None:
    stem, extension = os.path.splitext(os.path.join(folder, name))
    return next(filter(os.path.isfile, (stem + extension, stem + extension.upper())), None)


def split_archive(location: str) -> tuple[str, str] | None:
    """The archive that a location leads into, and the rest of it with "/"."""
    archive = location
    while not os.path.lexists(archive) and (parent := os.path.dirname(archive)) != archive:
        archive = parent
    return (archive, location[len(archive) + 1 :].replace(os.sep, "/")) if is_archive(archive) else None


def _locate_member(path: str, location: str) -> Input | None:
    if (found := split_archive(location)) is None:
        return None
    archive, name = found
    with explained():
        members = members_of(archive)
    if name not in members:
        raise ImageError(f"cannot read it: {archive} holds no {name}")
    folder, leaf = os.path.split(location)
    inner = name.removesuffix(leaf)
    parts = sidecars(leaf, lambda one: os.path.join(folder, one) if inner + one in members else None)
    return Input(leaf, path, location, "member", parts, members[name])


@contextmanager
def opened(location: str) -> Iterator[BinaryIO]:
    """A file, or a member of an archive."""
    member = None if os.path.lexists(location) else locate(location).member
    if member is None and not os.path.isfile(location):
        raise ImageError("it is missing, or is not a regular file")
    with open(location if member is None else member.archive, "rb") as file:
        yield file if member is None else open_member(file, member)


def why_absent(path: str) -> str:
    return (
        "a URL is never fetched: download it, and give the file" if "://" in path else "there is no such file or folder"
    )


def absolute(path: str) -> str:
    """Links keep their names, but `..` after one leads out of its target."""
    before, up, after = f"/{path}/".rpartition("/../")
    return os.path.abspath(os.path.join(os.path.realpath((before + up)[1:]), after.lstrip("/")) if up else path)
