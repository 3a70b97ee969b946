"""The TIFF tags that georeference a file.

GDAL chooses them, by writing a file of one pixel. The pixels are then ours to compress, which is several times quicker
for a small image, and can be shared among the workers for a large one.
"""

import io
from functools import lru_cache
from typing import Any, TypeAlias

from slic_cli.read.guard import quiet
from slic_cli.read.placement import Placement

# An item of tifffile's `extratags`: code, type, count, value, and whether only the first page has it.
Tag: TypeAlias = tuple[int, Any, int, Any, bool]

_SCALE, _TIE_POINTS, _MATRIX, _NODATA = 33550, 33922, 34264, 42113
_KEYS, _KEY_NUMBERS, _KEY_TEXT, _RPCS = 34735, 34736, 34737, 50844


def geotags(geo: Placement) -> list[Tag]:
    if geo.matrix is None or geo.rpcs:
        from slic_cli.read.projection import profile_of  # slow to import

        return _ask_gdal(profile_of(geo))
    a, b, c, d, e, f = geo.matrix[:2].ravel().tolist()
    grid: list[Tag] = [(_MATRIX, "d", 16, (a, b, 0, c, d, e, 0, f, 0, 0, 0, 0, 0, 0, 0, 1), True)]
    if b == d == 0 and e < 0 < a:
        grid = [(_SCALE, "d", 3, (a, -e, 0), True), (_TIE_POINTS, "d", 6, (0, 0, 0, c, f, 0), True)]
    return grid + (_system_tags(geo.crs) if geo.crs else [])


def nodata_tag(value: float) -> Tag:
    return (_NODATA, "s", 0, str(value), True)


@lru_cache(maxsize=256)
def _system_tags(crs: str) -> list[Tag]:
    """Cached, because a folder of chips has few coordinate systems, and GDAL looks each up in a database."""
    return _ask_gdal({"crs": crs})


def _ask_gdal(profile: dict[str, Any]) -> list[Tag]:
    import tifffile  # slow to import
    from rasterio import MemoryFile

    from slic_cli.read import projection

    with quiet(), projection.environment(), MemoryFile() as memory:
        memory.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **profile).close()
        data = memory.read()
    with tifffile.TiffFile(io.BytesIO(data)) as tiff:
        return [
            # Text as the very bytes stored: the keys point into it by offset.
            (code, tag.dtype, tag.count, data[tag.valueoffset :][: tag.count] if code == _KEY_TEXT else tag.value, True)
            for code in (_SCALE, _TIE_POINTS, _MATRIX, _KEYS, _KEY_NUMBERS, _KEY_TEXT, _RPCS)
            if (tag := tiff.pages.first.tags.get(code)) is not None
        ]
