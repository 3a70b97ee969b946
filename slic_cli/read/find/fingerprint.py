"""Whether an input has changed: a cheap token from the file system, and a digest of all its files' contents."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO

from isal.isal_zlib import crc32

from slic_cli.errors import ImageError
from slic_cli.read.find.archives import open_member
from slic_cli.read.find.inputs import Input, locate, split_archive
from slic_cli.read.find.references import REFERRING_EXTENSIONS, referenced_files
from slic_cli.read.guard import explained

_BLOCK_BYTES = 1 << 20


def digest(data: bytes | memoryview) -> str:
    """Length and CRC-32: enough to notice an edit, and far quicker than the file is to make."""
    return f"{len(data)}:{crc32(data):08x}"


def file_digest(path: str | os.PathLike[str]) -> str:
    size = os.stat(path).st_size
    if not size:  # opening a named pipe would wait for a writer
        return digest(b"")
    with open(path, "rb", buffering=0) as file:
        return _stream_digest(file, size)


def _stream_digest(file: BinaryIO, size: int) -> str:
    length = checksum = 0
    while length < size and (block := file.read(min(size - length, _BLOCK_BYTES))):
        length, checksum = length + len(block), crc32(block, checksum)
    return f"{length}:{checksum:08x}"


def is_one_file(image: Input) -> bool:
    plain = image.kind in ("file", "member") and not (image.parts or image.classes)
    return plain and not image.location[-5:].lower().endswith(REFERRING_EXTENSIONS)


def files_of(image: Input) -> list[str]:
    """The locations of all the files that make an input, the main one first."""
    return list(each_file(image))


def each_file(image: Input) -> Iterator[str]:
    if image.kind == "store":
        for folder, folders, leaves in os.walk(image.location):
            # Labels that are added to an OME-Zarr do not change its image.
            folders[:] = sorted(set(folders) - {"labels"})
            yield from (os.path.join(folder, leaf) for leaf in sorted(leaves))
    elif image.kind == "stack":
        for part in image.parts:
            yield from each_file(locate(part))
    elif image.kind == "series":
        yield from image.parts
    else:
        yield image.location
        yield from image.parts
        if image.kind == "file" and image.extension in REFERRING_EXTENSIONS:
            with explained():
                named = referenced_files(image.location)
            yield from named


def stat_token(image: Input) -> tuple[str, int]:
    """Text that stays the same while no file of the input has been touched, and the input's size in bytes.

    Any write or copy moves a file's ctime. When the token differs, `content_digest` decides.
    """
    try:
        if image.member is not None:
            return f"{_stat(image.member.archive)[0]} {image.member.offset} {image.classes}", image.member.size
        if is_one_file(image):
            return _stat(image.location)
        files = files_of(image)
        stats = [_stat(one if os.path.lexists(one) else (split_archive(one) or (one,))[0]) for one in files]
    except OSError as error:
        which = "it" if error.filename == image.location else error.filename
        raise ImageError(f"cannot read {which}: {error.strerror}") from error
    return digest(ascii((files, stats, image.classes)).encode()), sum(size for _, size in stats)


def _stat(location: str) -> tuple[str, int]:
    status = os.stat(location)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}", status.st_size


def content_digest(image: Input, alone: bool = False) -> str:
    """A digest that does not depend on where the files lie. With `alone`, it leaves out a file's side-cars."""
    return _content_digest(image, alone, stat_token(image)[0])


# One mask may serve a whole batch.
@lru_cache(maxsize=8)
def _content_digest(image: Input, alone: bool, _token: str) -> str:
    with explained():
        if is_one_file(image) or (alone and image.kind in ("file", "member")):
            return _own_digest(image)
        files = files_of(image)
        digests = [file_digest(one) if os.path.lexists(one) else _own_digest(locate(one)) for one in files]
    size = sum(int(one.partition(":")[0]) for one in digests)
    # A chunk's name is its place in the image, and a band file's name is the band's.
    names = [os.path.relpath(one, image.location).replace(os.sep, "/") for one in files]
    described = digests, names if image.kind in ("store", "stack") else [], image.classes
    return f"{size}:{crc32(ascii(described).encode()):08x}"


def _own_digest(image: Input) -> str:
    if (member := image.member) is None:
        return file_digest(image.location)
    if member.packing is not None:  # a zip lists the same checksum
        return f"{member.size}:{member.packing[2]:08x}"
    with open(member.archive, "rb") as file:
        return _stream_digest(open_member(file, member), member.size)
