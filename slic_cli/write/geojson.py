"""GeoJSON: plain features in longitude and latitude, or QuPath's detections in pixels."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import IO, Any

import numpy as np

from slic_cli.raster import Array
from slic_cli.read.placement import Placement
from slic_cli.scratch import Arrays
from slic_cli.write.shapes import place


def pack_geojson(shapes: Array, columns: Mapping[str, Array], placement: Placement) -> Arrays:
    """Some features as text, for `write_geojson`. `shapes` are in pixel corners."""
    import orjson

    properties = _rows(columns) if placement.is_georeferenced else _detections(columns)
    features = (
        orjson.dumps({"type": "Feature", "geometry": geometry, "properties": row}, option=orjson.OPT_SERIALIZE_NUMPY)
        for geometry, row in zip(_geometries(place(shapes, placement, in_degrees=True)), properties, strict=True)
    )
    return {"text": b",\n".join(features)}


def write_geojson(file: IO[bytes], batches: Iterable[Arrays]) -> None:
    file.write(b'{"type":"FeatureCollection","features":[')
    separator = b"\n"
    for batch in batches:
        if len(text := batch["text"]):
            file.writelines([separator, text])
            separator = b",\n"
    file.write(b"\n]}\n")


def _geometries(shapes: Array) -> Iterator[dict[str, Any]]:
    import shapely

    if not len(shapes):
        return
    _, points, (ring_ends, polygon_ends, *shape_ends) = shapely.to_ragged_array(shapes)
    if np.array_equal(whole := points.astype(np.int64), points):
        points = whole  # shorter to print
    rings = [points[start:stop] for start, stop in pairwise(ring_ends.tolist())]
    polygons = [rings[start:stop] for start, stop in pairwise(polygon_ends.tolist())]
    for start, stop in pairwise(shape_ends[0].tolist() if shape_ends else range(len(shapes) + 1)):
        if stop - start == 1:
            yield {"type": "Polygon", "coordinates": polygons[start]}
        else:
            yield {"type": "MultiPolygon", "coordinates": polygons[start:stop]}


def _rows(columns: Mapping[str, Array]) -> Iterator[dict[str, Any]]:
    cells = (values.tolist() for values in columns.values())
    return (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))


def _detections(columns: Mapping[str, Array]) -> Iterator[dict[str, Any]]:
    """QuPath takes only numbers as measurements, so a missing one is left out, and a text class is a classification."""
    gaps = [name for name, values in columns.items() if values.dtype.kind == "f" and not np.isfinite(values).all()]
    for row in _rows(columns):
        for name in gaps:
            if not np.isfinite(row[name]):
                del row[name]
        detection = {"objectType": "detection", "label": row["label"], "measurements": row}
        if isinstance(row.get("class"), str) and (name := row.pop("class")):
            detection["classification"] = {"name": name}
        yield detection
