"""Tell whether an output is still what was written, and if it is not, whether by an edit or by damage."""

import errno
import json
import os
import stat
from contextlib import closing
from io import BytesIO
from pathlib import Path
from urllib.parse import quote

from slic_cli.box import Box
from slic_cli.errors import DamagedError, ImageError
from slic_cli.read.find.fingerprint import digest, file_digest
from slic_cli.read.source import open_stored

# How each type of output begins.
_MAGIC = {
    ".png": (b"\x89PNG",),
    ".jpg": (b"\xff\xd8",),
    ".tif": (b"II*\0", b"II+\0", b"MM\0"),
    ".npy": (b"\x93NUMPY",),
    ".npz": (b"PK",),
    ".gz": (b"\x1f\x8b",),
    ".nrrd": (b"NRRD",),
    ".csv": (b"label,", b"frame,"),
    ".geojson": (b"{",),
    ".gpkg": (b"SQLite",),
}
_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL)
_BLOCK_BYTES, _WINDOW = 1 << 20, 4096


def _members(folder: str) -> list[Path]:
    return sorted((path for path in Path(folder).rglob("*") if path.is_file()), key=Path.as_posix)


def size_and_date(path: str) -> str:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        return " ".join(size_and_date(str(member)) for member in _members(path))
    return f"{status.st_size} {status.st_mtime_ns}"


def digest_if_any(path: str) -> str | None:
    """The size in bytes and a checksum, as "size:checksum". A folder's has its number of files in between."""
    try:
        if not stat.S_ISDIR(os.stat(path).st_mode):
            return file_digest(path)
        parts = {member.relative_to(path).as_posix(): file_digest(str(member)) for member in _members(path)}
    except OSError as error:
        return None if error.errno in _ABSENT else "unreadable"
    return f"{sum(map(_size, parts.values()))}:{len(parts)}:{digest(json.dumps(parts).encode()).partition(':')[2]}"


def _size(file_digest: str) -> int:
    return int(file_digest.partition(":")[0])


def is_damaged(path: str, written: str) -> bool:
    """Whether an output that no longer has the digest it was `written` with has become unusable.

    One that cannot be looked at, or that an editor has saved in a way that slic refuses, may hold someone's work.
    """
    try:
        return not _is_whole(path, written)
    except MemoryError:
        raise
    except (ImageError, OSError) as error:
        return isinstance(error, DamagedError) or getattr(error, "errno", 0) in (None, errno.EISDIR, errno.EINVAL)
    except Exception as error:  # each library has its own errors for a broken file
        return type(error).__name__ != "OperationalError"  # SQLite's, for a file that is locked or out of reach


def _is_whole(path: str, written: str) -> bool:
    size, written_size, extension = os.path.getsize(path), _size(written), os.path.splitext(path)[1]
    if extension in (".csv", ".geojson"):
        with open(path, "rb") as file:
            file.seek(max(0, size - 100))
            tail = file.read()
        ends_well = tail.endswith(b"\n") if extension == ".csv" else b"".join(tail.split()).endswith(b"}]}")
        return ends_well or (size >= written_size and b"\0" not in tail)
    if extension == ".npz":
        import zipfile

        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    if extension == ".gpkg":
        import sqlite3

        # A URI of SQLite's has no host, so that of a Windows share is part of its path.
        absolute = quote(os.fsencode(Path(path).absolute().as_posix()), safe="/:")
        uri = f"file://{'/' * (not absolute.startswith('/'))}{absolute}?immutable=1"
        with closing(sqlite3.connect(uri, uri=True)) as database:
            return size > 0 and database.execute("PRAGMA quick_check").fetchone() == ("ok",)
    if os.path.isdir(path):  # Zarr would silently fill in for a chunk that has gone
        sizes = [member.stat().st_size for member in _members(path)]
        if len(sizes) < int(written.split(":")[1]) or not all(sizes):
            return False
    try:
        _decode(path, "volume" if extension in (".npy", ".tif", ".gz", ".nrrd") else None)
    except DamagedError:
        raise
    except ImageError:
        _decode(path, "each")  # a time series of volumes has too many axes for one volume
    return True


def _decode(path: str, frames: str | None) -> None:
    with open_stored(path, frames) as source:
        shape = source.header.extent
        for box in Box.whole(shape).tiles(
            shape if source.header.chunks is None else (*[1] * (len(shape) - 2), _WINDOW, _WINDOW)
        ):
            source.read(box)


def is_remnant(path: str, written: list[str], new: bytes | Path | None = None) -> bool:
    """Whether a file is only what damage left of one that was `written` with one of these digests.

    Replacing it then loses nobody's work. Text and folders can look incomplete after an edit too, so they must be a
    part of the `new` contents, where those are known.
    """
    longest, extension = max(written, key=_size), os.path.splitext(path)[1]
    if not is_damaged(path, longest):
        return False
    try:
        if os.path.isdir(path):
            pairs = ((member, member.relative_to(path)) for member in _members(path))
            return extension == ".zarr" and (
                not isinstance(new, Path) or all(_begins(new / name, member) for member, name in pairs)
            )
        if new is not None and extension in (".csv", ".geojson"):
            return _begins(new, Path(path))
        with open(path, "rb") as file:
            head = file.read(_BLOCK_BYTES).rstrip(b"\0")  # a power cut can leave zeros
        begins_so = any(head[: len(magic)] == magic[: len(head)] for magic in _MAGIC.get(extension, (b"",)))
        return begins_so and os.path.getsize(path) <= _size(longest)
    except OSError:
        return False


def _begins(whole: bytes | Path, part: Path) -> bool:
    """Whether `whole` begins with `part`, but for zeros at its end."""
    with part.open("rb") as file, whole.open("rb") if isinstance(whole, Path) else BytesIO(whole) as fresh:
        blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
        return all(fresh.read(_BLOCK_BYTES).startswith(block.rstrip(b"\0")) for block in blocks)
