"""Whether an input has changed: a cheap token from the file system, and a digest of all its files' contents."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO

from isal.isal_zlib import crc32

from slic_cli.errors import ImageError
from slic_cli.read.find.archives import open_member
from slic_cli.read.find.inputs import Input, locate, split_archive, why_absent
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
        if "://" in image.path:
            raise ImageError(why_absent(image.path)) from error
        which = "it" if error.filename == image.location else error.filename
        raise ImageError(f"cannot read {which}: {error.strerror}") from error
    return digest(ascii((files, stats, image.classes)).encode()), sum(size for _, size in stats)


def _stat(location: str) -> tuple[str, int]:
    status = os.stat(location)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}", status.st_size


def content_digest(image: Input, *, overviews: bool = False) -> str:
    """A digest that depends neither on where the files lie, nor on what a GIS adds when it only displays them.

    With `overviews`, an .ovr counts, since a level is read from it.
    """
    return _content_digest(image, overviews, stat_token(image)[0])


# One mask may serve a whole batch.
@lru_cache(maxsize=8)
def _content_digest(image: Input, overviews: bool, _token: str) -> str:
    digests: dict[str, str] = {}
    with explained():
        for file in [image.location] if is_one_file(image) else files_of(image):
            if file[-8:].lower() == ".aux.xml" and os.path.isfile(file):
                digests |= {file: digest(said)} if (said := _without_statistics(file)) else {}
            elif overviews or file[-4:].lower() != ".ovr" or file == image.location:
                digests[file] = own_digest(image) if file == image.location else digest_at(file)
    return digests[image.location] if [*digests] == [image.location] and not image.classes else joined(image, digests)


def digest_at(location: str) -> str:
    return file_digest(location) if os.path.lexists(location) else own_digest(locate(location))


def joined(image: Input, digests: dict[str, str]) -> str:
    """One digest from those of an input's files, by their locations."""
    size = sum(int(one.partition(":")[0]) for one in digests.values())
    # A chunk's name is its place in the image, and a band file's name is the band's.
    names = [os.path.relpath(one, image.location).replace(os.sep, "/") for one in digests]
    described = list(digests.values()), names if image.kind in ("store", "stack") else [], image.classes
    return f"{size}:{crc32(ascii(described).encode()):08x}"


def _without_statistics(aux: str) -> bytes:
    """What GDAL's .aux.xml says about the image besides what any reader can work out."""
    from xml.etree import ElementTree

    def said(element: ElementTree.Element) -> list[object]:
        if (
            element.tag == "Histograms"
            or element.get("key", "").startswith("STATISTICS_")
            or element.get("domain") == "IMAGE_STRUCTURE"
        ):
            return []
        inside = [*(element.text or "").split(), *(part for child in element for part in said(child))]
        return [element.tag, sorted(element.items()), inside] if inside or element.tag in ("GCP", "Entry") else []

    try:
        return ascii(found).encode() if (found := said(ElementTree.parse(aux).getroot())) else b""
    except ElementTree.ParseError:  # GDAL may make more of it
        return file_digest(aux).encode()


def own_digest(image: Input) -> str:
    if (member := image.member) is None:
        return file_digest(image.location)
    if member.packing is not None:  # a zip lists the same checksum
        return f"{member.size}:{member.packing[2]:08x}"
    with open(member.archive, "rb") as file:
        return _stream_digest(open_member(file, member), member.size)
