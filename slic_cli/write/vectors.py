"""Polygons with their columns, written in batches. A batch is a set of plain arrays, so a worker can prepare it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from slic_cli.raster import Array
from slic_cli.read.header import Placement
from slic_cli.write.geojson import pack_geojson, write_geojson


def pack_features(
    extension: str, shapes: Array, columns: Mapping[str, Array], placement: Placement
) -> dict[str, Array]:
    """One batch, from shapely polygons in pixel corners."""
    if extension == ".geojson":
        return pack_geojson(shapes, columns, placement)
    from slic_cli.write.geopackage import pack_geopackage  # imports SQLite

    return pack_geopackage(shapes, columns, placement)


def write_features(
    path: Path, extension: str, batches: Iterable[Mapping[str, Array]], placement: Placement, *, in_pieces: bool
) -> None:
    """`in_pieces` says that some shapes may be MultiPolygons."""
    if extension == ".geojson":
        with path.open("wb") as file:
            write_geojson(file, batches)
    else:
        from slic_cli.write.geopackage import write_geopackage

        write_geopackage(path, batches, placement, in_pieces)
