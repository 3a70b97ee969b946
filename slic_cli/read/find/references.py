"""Files that name other files: a VRT's members, and the data of a detached NRRD or MetaImage header.

GDAL follows whatever a file names, URLs included. So everything that it would reach is checked here first.
"""

import os
import re
from collections.abc import Iterator

from slic_cli.errors import ImageError
from slic_cli.read.find.inputs import locate

REFERRING_EXTENSIONS = (".vrt", ".nhdr", ".mhd")
_HEAD_BYTES = 1024
_NAMES_A_FILE = ("sourcefilename", "sourcedataset")
_ONLY_TEXT = ("metadata", "description", "srs", "category")
_REMOTE = re.compile(r"://|/vsi[a-z0-9_]+[/?]", re.IGNORECASE)
# GDAL tells a description of a web service, or an index of tiles, by such text near the start.
_SERVICE = re.compile(rb"<(\w+:)?(GDAL|WCS_|WM[ST]_|TileMap|Capabilities|Services)|\A\s*[{\[]", re.IGNORECASE)
_DATA_FILE = re.compile(r"^(?:data ?file:|ElementDataFile *=) *(.*?)\s*$", re.MULTILINE)


def referenced_files(location: str) -> list[str]:
    """The files that the file at `location` reads its pixels from, and their side-cars."""
    if location[-4:].lower() != ".vrt":
        return data_files(location)
    return vrt_members(location)


def data_files(location: str) -> list[str]:
    with open(location, "rb") as file:
        header = os.fsdecode(file.read(1 << 20).replace(b"\r", b"").partition(b"\n\n")[0])
    if (found := _DATA_FILE.search(header)) is None or found[1].upper() == "LOCAL":
        return []
    names, words = [found[1]], found[1].split()
    if words[0] == "LIST":
        names = header[found.end() :].strip().splitlines()
    elif "%" in words[0] and len(words) >= 4:  # a pattern, with its first number, last number and step
        first, last, step = map(int, words[1:4])
        names = [words[0] % number for number in range(first, last + (1 if step > 0 else -1), step)[:100_000]]
    return [os.path.abspath(os.path.join(os.path.dirname(location), name)) for name in names]


def vrt_members(location: str) -> list[str]:
    """Every file that a VRT leads to, through other VRTs too. Raises unless all are files on this machine."""
    found, waiting = {os.path.realpath(location): location}, [location]
    while waiting:
        for member in _named_in(waiting.pop()):
            if (real := os.path.realpath(member)) in found:
                continue
            if not os.path.isfile(member):
                raise ImageError(f"the VRT names {member}, which is not a file; only local files are read")
            parts = locate(member).parts
            check_sidecars(parts)
            found |= {real: member} | {part: part for part in parts}
            if _SERVICE.search(text := _leading_text(member)):
                raise ImageError(f"the VRT names {member}, which describes a service; only local files are read")
            if b"<VRTDataset" in text:
                waiting.append(member)
    return list(found.values())[1:]


def _named_in(vrt: str) -> Iterator[str]:
    from xml.etree import ElementTree

    waiting = [ElementTree.parse(vrt).getroot()]
    while waiting:
        element = waiting.pop()
        # GDAL ignores letter case, and takes an attribute for an element of the same name.
        tag = element.tag.rpartition("}")[2].lower()
        attributes = {name.lower(): value for name, value in element.items()}
        if tag in _ONLY_TEXT and attributes.get("domain", "").upper() not in ("GEOLOCATION", "OVERVIEWS"):
            continue
        for name, text in [(tag, element.text or ""), *attributes.items()]:
            if _REMOTE.search(text):
                raise ImageError(f"the VRT names {text.strip()}, and no URL or virtual path is opened: download it")
            if name in _NAMES_A_FILE:
                folder = os.path.dirname(vrt) if attributes.get("relativetovrt", "0") != "0" else ""
                yield os.path.abspath(os.path.join(folder, text.strip()))
        waiting += reversed(element)


def _leading_text(location: str) -> bytes:
    with open(location, "rb") as file:
        return file.read(_HEAD_BYTES).partition(b"\0")[0]


def check_sidecars(parts: tuple[str, ...]) -> None:
    """GDAL opens a mask or an overview as a dataset of any format, so these must be the TIFFs that it writes."""
    for part in filter(os.path.isfile, parts):
        if part[-4:].lower() in (".msk", ".ovr") and _leading_text(part) not in (b"II*", b"II+", b"MM"):
            raise ImageError(f"its side-car {part} is not a TIFF; remove it")
        if part[-8:].lower() == ".aux.xml":
            with open(part, "rb") as file:
                if b"OVERVIEW_FILE" in file.read().upper():
                    raise ImageError(f"its side-car {part} names overviews elsewhere, which are not opened; remove it")
