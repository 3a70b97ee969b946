"""Tar and zip archives, read in place. An archive is listed once; after that a member is found by its offset."""

import io
import os
import struct
from contextlib import suppress
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple, cast

from slic_cli.errors import DamagedError, ImageError

ARCHIVE_EXTENSIONS = (".tar", ".zip")
_STORED, _DEFLATED = 0, 8
_ENCRYPTED, _IS_UTF_8 = 1, 1 << 11


class Member(NamedTuple):
    """One file in an archive. In a zip, `offset` is that of its header, and `packing` is (method, packed size, CRC)."""

    archive: str
    name: str
    offset: int
    size: int
    packing: tuple[int, int, int] | None = None

    @property
    def is_compressed(self) -> bool:
        return self.packing is not None and self.packing[0] != _STORED


def is_archive(path: str) -> bool:
    return path[-4:].lower() in ARCHIVE_EXTENSIONS and os.path.isfile(path)


def members_of(archive: str) -> dict[str, Member]:
    """The regular files, by their path with "/". Of two with one name the later counts, as when unpacking."""
    status = os.stat(archive)
    return _listing(archive, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=4)
def _listing(archive: str, *_version: int) -> dict[str, Member]:
    with open(archive, "rb") as file:
        found = zip_members(file, archive) if archive[-4:].lower() == ".zip" else _tar_members(file, archive)
    return {_tidy(member.name): member for member in found}


def _tidy(name: str) -> str:
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


def zip_members(file: BinaryIO, archive: str) -> list[Member]:
    import zipfile

    with zipfile.ZipFile(file) as listing:
        entries = [entry for entry in listing.infolist() if not entry.is_dir()]
    if any(entry.flag_bits & _ENCRYPTED for entry in entries):
        raise ImageError("the archive has a password; unpack it first")
    return [
        Member(
            archive, _name_of(one), one.header_offset, one.file_size, (one.compress_type, one.compress_size, one.CRC)
        )
        for one in entries
    ]


def _name_of(entry: Any) -> str:
    """Many programs write UTF-8 without saying so. Other text is next to never valid as that."""
    with suppress(UnicodeError):
        return str(entry.filename if entry.flag_bits & _IS_UTF_8 else entry.filename.encode("cp437").decode())
    return str(entry.filename)


def _tar_members(file: BinaryIO, archive: str) -> list[Member]:
    import tarfile

    if file.read(3) in (b"\x1f\x8b\x08", b"BZh", b"\xfd7z", b"\x28\xb5\x2f"):
        raise ImageError("a compressed tar cannot be read in place; decompress it to a plain .tar")
    file.seek(0)
    found: dict[str, Member] = {}
    with tarfile.open(fileobj=file, mode="r:") as listing:
        for entry in listing:
            if entry.issparse():
                raise ImageError(f"{entry.name} is stored as a sparse file; unpack the archive first")
            if entry.isreg():
                found[entry.name] = Member(archive, entry.name, entry.offset_data, entry.size)
            elif entry.islnk() and entry.linkname in found:
                found[entry.name] = found[entry.linkname]._replace(name=entry.name)
        # tarfile takes a missing or damaged header for the end.
        file.seek(listing.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise DamagedError("the archive is truncated or damaged; copy it again")
    return list(found.values())


def data_offset(file: BinaryIO, member: Member) -> int:
    """Where in its archive a member's bytes start."""
    if member.packing is None:
        return member.offset
    file.seek(member.offset + 26)
    name_length, extra_length = struct.unpack("<HH", file.read(4))
    return member.offset + 30 + int(name_length + extra_length)


def open_member(file: BinaryIO, member: Member, *, check: bool = False) -> BinaryIO:
    """A member of the open archive, as a file that never gives more than the listed size.

    With `check`, reading a zip's member to its end checks its CRC even if it is not compressed.
    """
    start = data_offset(file, member)
    if member.packing is None or not (check or member.is_compressed):
        return io.BufferedReader(_Span(file, start, member.size))
    import zipfile

    entry = zipfile.ZipInfo(member.name)
    entry.compress_type, entry.compress_size, entry.CRC = member.packing
    entry.file_size = member.size
    # zipfile bounds what one read unpacks only for deflate.
    if entry.compress_type not in (_STORED, _DEFLATED):
        raise ImageError("the archive holds it with another compression than deflate; unpack it first")
    return cast("BinaryIO", zipfile.ZipExtFile(cast("Any", _Span(file, start, entry.compress_size)), "r", entry))


class _Span(io.RawIOBase):
    """A stretch of a file, as a file of its own."""

    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self._file, self._start, self._size, self._at = file, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._start + self._at)
        count: int = cast("Any", self._file).readinto(memoryview(buffer)[: max(0, self._size - self._at)])
        self._at += count
        return count
