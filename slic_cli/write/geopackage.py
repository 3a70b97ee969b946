"""GeoPackage, through pyogrio."""

import errno
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.read.guard import quiet
from slic_cli.read.placement import Placement
from slic_cli.scratch import Arrays
from slic_cli.write.shapes import place, system_of

_MOST_COLUMNS = 1998  # SQLite allows 2,000, of which the id and the geometry take two
_FIELD_TYPES = {"f": "float64", "U": "object"}


def pack_geopackage(shapes: Array, columns: Mapping[str, Array], placement: Placement) -> Arrays:
    """Some features as arrays, for `write_geopackage`. `shapes` are in pixel corners."""
    import shapely

    if len(columns) > _MOST_COLUMNS:
        raise ImageError(f"a GeoPackage holds at most {_MOST_COLUMNS:,} columns: use --polygon-format geojson")
    blobs = shapely.to_wkb(place(shapes, placement, in_degrees=False), byte_order=1).tolist()
    return {"wkb": b"".join(blobs), "ends": np.cumsum([0, *map(len, blobs)]), "columns": columns}


def write_geopackage(path: Path, batches: Iterable[Arrays], placement: Placement, *, in_pieces: bool) -> None:
    """There must be a batch, which may have no rows. `in_pieces` says that some shapes may be MultiPolygons."""
    if "!" not in str(path) and str(path).isprintable():
        _write(path, batches, placement, in_pieces)
        return
    # pyogrio takes a "!" for the end of an archive's name, and needs UTF-8.
    with tempfile.TemporaryDirectory() as folder:
        _write(plain := Path(folder, "polygons.gpkg"), batches, placement, in_pieces)
        shutil.copyfile(plain, path)


def _write(path: Path, batches: Iterable[Arrays], placement: Placement, in_pieces: bool) -> None:
    import pyogrio.raw  # slow to import

    with quiet():  # it warns of a file without a coordinate system
        date = pyogrio.get_gdal_config_option("OGR_CURRENT_DATE")
        pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": "1970-01-01T00:00:00.000Z"})
        try:
            for number, batch in enumerate(batches):
                data, columns = bytes(batch["wkb"]), batch["columns"]
                pyogrio.raw.write(
                    path,
                    np.array([data[start:stop] for start, stop in pairwise(batch["ends"].tolist())], object),
                    [_field(values) for values in columns.values()],
                    list(columns),
                    layer="superpixels",
                    driver="GPKG",
                    geometry_type="Unknown" if in_pieces else "Polygon",
                    crs=system_of(placement),
                    append=number > 0,
                    dataset_options={"VERSION": "1.2"},  # older QGIS warns about later versions
                )
            # GDAL builds the index as it closes the file, and a failure then raises nothing.
            if not pyogrio.read_info(path)["capabilities"]["fast_spatial_filter"]:
                raise OSError(errno.EIO, "the GeoPackage's spatial index could not be written")
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:  # as on a full disk
            raise OSError(errno.EIO, str(error)) from error
        finally:
            pyogrio.set_gdal_config_options({"OGR_CURRENT_DATE": date})


def _field(values: Array) -> Array:
    return values.astype("float64" if values.dtype == np.uint64 else _FIELD_TYPES.get(values.dtype.kind, "int64"))
