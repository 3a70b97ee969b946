"""GeoPackage. GDAL makes the empty file with its coordinate system, and SQLite fills it, many rows to a call."""

import errno
import io
import sqlite3
import struct
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.read.guard import quiet
from slic_cli.read.header import Placement
from slic_cli.write.shapes import place, system_of

_LAYER = "superpixels"
_COLUMN = "column:"
_FIXED_DATE = "1970-01-01T00:00:00.000Z"
_MOST_COLUMNS = 1998  # SQLite allows 2,000, of which the id and the geometry take two


def pack_geopackage(shapes: Array, columns: Mapping[str, Array], placement: Placement) -> dict[str, Array]:
    """Some features as arrays, for `write_geopackage`. `shapes` are in pixel corners."""
    import shapely

    if len(columns) > _MOST_COLUMNS:
        raise ImageError(f"a GeoPackage holds at most {_MOST_COLUMNS:,} columns: use --polygon-format geojson")
    shapes = place(shapes, placement, in_degrees=False)
    blobs = shapely.to_wkb(shapes, byte_order=1).tolist()
    return {
        "wkb": np.frombuffer(b"".join(blobs), np.uint8),
        "ends": np.cumsum([0, *map(len, blobs)]),
        "bounds": shapely.bounds(shapes),
    } | {_COLUMN + name: values for name, values in columns.items()}


def write_geopackage(path: Path, batches: Iterable[Mapping[str, Array]], placement: Placement, in_pieces: bool) -> None:
    """There must be at least one batch, which may have no rows."""
    first = next(batches := iter(batches))
    path.write_bytes(_empty_file(_columns(first), system_of(placement.geo), in_pieces))
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database:
            # The file has a temporary name until it is whole, so it needs no journal.
            database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-65536")
            database.execute("UPDATE gpkg_contents SET last_change = ?", [_FIXED_DATE])
            database.execute("VACUUM")  # clears the real date from unused space
            database.execute("BEGIN")
            _fill(database, chain([first], batches))
            database.execute("COMMIT")
    except sqlite3.OperationalError as error:
        raise OSError(
            errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else errno.EIO, str(error)
        ) from error


def _columns(batch: Mapping[str, Array]) -> dict[str, Array]:
    return {name.removeprefix(_COLUMN): values for name, values in batch.items() if name.startswith(_COLUMN)}


def _empty_file(columns: Mapping[str, Array], system: str | None, in_pieces: bool) -> bytes:
    import pyogrio.raw  # slow to import

    types = {"f": np.float64, "U": object, "O": object}
    fields = [np.empty(0, types.get(values.dtype.kind, np.int64)) for values in columns.values()]
    file = io.BytesIO()
    with quiet():  # it warns of a file without a coordinate system
        pyogrio.raw.write(
            file,
            np.empty(0, object),
            fields,
            list(columns),
            layer=_LAYER,
            driver="GPKG",
            geometry_type="Unknown" if in_pieces else "Polygon",
            crs=system,
            dataset_options={"VERSION": "1.2"},  # older QGIS warns about later versions
        )
    return file.getvalue()


def _fill(database: sqlite3.Connection, batches: Iterable[Mapping[str, Array]]) -> None:
    # The triggers keep the spatial index right when the layer is edited, through functions that only GDAL defines.
    triggers = database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger' AND tbl_name = ?", [_LAYER])
    triggers_to_restore = triggers.fetchall()
    for name, _ in triggers_to_restore:
        database.execute(f'DROP TRIGGER "{name}"')
    (system,) = database.execute("SELECT srs_id FROM gpkg_geometry_columns").fetchone()
    header = b"GP\x00\x01" + struct.pack("<i", system)
    count, corners = 0, []
    for batch in batches:
        if not len(bounds := batch["bounds"]):
            continue
        ids, data = range(count + 1, count + len(bounds) + 1), batch["wkb"].tobytes()
        blobs = [bytearray(header + data[start:stop]) for start, stop in pairwise(batch["ends"].tolist())]
        cells = [(one.astype(float) if one.dtype == np.uint64 else one).tolist() for one in _columns(batch).values()]
        marks = ",?" * len(cells)
        database.executemany(f"INSERT INTO {_LAYER} VALUES (?,?{marks})", zip(ids, blobs, *cells, strict=True))
        boxes = zip(ids, *bounds.T[[0, 2, 1, 3]].tolist(), strict=True)
        database.executemany(f"INSERT INTO rtree_{_LAYER}_geom VALUES (?,?,?,?,?)", boxes)
        count += len(bounds)
        corners += [bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)]
    if corners:
        extent = np.concatenate([np.min(corners, axis=0), np.max(corners, axis=0)]).tolist()
        database.execute("UPDATE gpkg_contents SET min_x = ?, min_y = ?, max_x = ?, max_y = ?", extent)
    database.execute("UPDATE gpkg_ogr_contents SET feature_count = ?", [count])
    for _, statement in triggers_to_restore:
        database.execute(statement)
