"""The files beside an output that belong to it: GDAL's .aux.xml, and what a GIS leaves there."""

import os
from collections.abc import Mapping
from functools import lru_cache

from slic_cli.read.guard import quiet

_ENDINGS = (".aux.xml", ".ovr", ".msk", "-wal", "-shm", "-journal")


def aux_xml(crs: str | None, names: Mapping[int, str] | None) -> bytes | None:
    """With a coordinate system that GeoTIFF's keys cannot express, and the names of classes; None if with neither."""
    from xml.etree import ElementTree

    root = ElementTree.Element("PAMDataset")
    if crs and not _fits_the_keys(crs):
        ElementTree.SubElement(root, "SRS").text = crs
    if names:
        band = ElementTree.SubElement(root, "PAMRasterBand", band="1")
        categories = ElementTree.SubElement(band, "CategoryNames")
        for number in range(max(names) + 1):
            ElementTree.SubElement(categories, "Category").text = names.get(number, "")
    return ElementTree.tostring(root, "utf-8") + b"\n" if len(root) else None


def replace_sidecars(path: str, aux: bytes | None) -> None:
    """Before a file is replaced or removed. Overviews and statistics of the old one would show in place of the new."""
    for ending in _ENDINGS:
        if os.path.isfile(path + ending):
            os.unlink(path + ending)
    if aux is not None:
        os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
        with open(path + ".aux.xml", "wb") as file:
            file.write(aux)


@lru_cache(maxsize=256)
def _fits_the_keys(crs: str) -> bool:
    from rasterio import MemoryFile

    from slic_cli.read import projection

    with quiet(), projection.environment(GDAL_PAM_ENABLED=False), MemoryFile() as memory:
        memory.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", crs=crs).close()
        with memory.open() as written:
            return bool(written.crs) and projection.same_crs(written.crs.wkt, crs)
