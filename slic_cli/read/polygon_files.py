"""Polygons and their classes from GeoJSON (QuPath's too), GeoPackage and Shapefile."""

import json
import math
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from slic_cli.errors import ImageError
from slic_cli.raster import Array
from slic_cli.read.file import File
from slic_cli.read.find.inputs import Input
from slic_cli.read.guard import quiet

_GDAL_SIGNATURES = (b"SQLite format 3", b"\0\0\x27\x0a")
_USUAL_FIELDS = ("classification", "class")
# Attributes that programs add by themselves.
_BOOKKEEPING = ("fid", "id", "objectid", "objecttype", "object_type", "islocked", "measurements", "color")


@dataclass(frozen=True)
class Polygons:
    """Shapely polygons, and for truth the class of each.

    crs         as WKT or a code; None if the file names none
    is_geojson  if so and there is no `crs`, the coordinates are longitude and latitude, or pixels
    placed      the polygons in each coordinate system that an image has needed so far
    """

    shapes: Array
    classes: Array | None
    names: dict[int, str] | None
    crs: str | None
    is_geojson: bool
    placed: dict[str | None, Any] = field(default_factory=dict)


def read_polygons(image: Input, with_classes: bool, class_field: str | None) -> Polygons:
    with ExitStack() as closing:
        file = File(image, closing)
        is_geojson = not file.head.startswith(_GDAL_SIGNATURES)
        shapes, columns, crs = _read_geojson(file.read_all()) if is_geojson else _read_layer(file)
    classes = names = None
    if with_classes and len(shapes):
        values = _class_column(columns, class_field, len(shapes))
        has_class = np.array([value is not None for value in values])
        classes, names = _numbered([value for value in values if value is not None], image.classes)
        shapes = shapes[has_class]
    elif with_classes:
        classes, names = _numbered([], image.classes)
    parts, owners = _polygon_parts(shapes)
    if not len(parts) and not shapely.is_empty(shapes[~shapely.is_missing(shapes)]).all():
        raise ImageError("it holds points or lines, but no polygons; buffer them first")
    return Polygons(parts, None if classes is None else classes[owners], names, crs, is_geojson)


def _polygon_parts(shapes: Array) -> tuple[Array, Array]:
    """The single polygons in any geometries, and the number of the geometry that each came from."""
    members, owners = shapely.get_parts(shapes, return_index=True)
    parts, inner = shapely.get_parts(members, return_index=True)
    wanted = (shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)
    return parts[wanted], owners[inner][wanted]


def _read_geojson(data: bytes) -> tuple[Array, dict[str, list[Any]], str | None]:
    try:
        document = json.loads(data)
    except ValueError as error:
        raise ImageError(f"it is not GeoJSON ({error}); export it again, as UTF-8") from error
    # QuPath also exports a bare list of features.
    features = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(features, list) or not all(isinstance(one, dict) and "type" in one for one in features):
        raise ImageError("it is JSON, but not GeoJSON: export the polygons as a GeoJSON feature collection")
    # QuPath's detections lie inside its annotations, and are results rather than truth.
    features = [one for one in features if (one.get("properties") or {}).get("objectType") == "annotation"] or features
    outlines = [one.get("geometry") if one["type"] == "Feature" else one for one in features]
    shapes = np.array([_shape(one, number) for number, one in enumerate(outlines, 1)], object)
    properties = [one.get("properties") or {} for one in features]
    columns = {name: [one.get(name) for one in properties] for name in {name: 0 for one in properties for name in one}}
    crs = (document.get("crs") or {}).get("properties", {}).get("name") if isinstance(document, dict) else None
    return shapes, columns, crs and _known_crs(str(crs))


def _shape(outline: Any, number: int) -> Any:
    try:
        with quiet():
            shape = outline and shapely.geometry.shape(outline)
        if not np.isfinite(shapely.get_coordinates(shape)).all():
            raise ValueError("a coordinate is not a number")
    except (AttributeError, KeyError, TypeError, ValueError, shapely.errors.ShapelyError) as error:
        raise ImageError(f"feature {number} has no valid GeoJSON geometry ({error}); mend or remove it") from error
    return shape


def _known_crs(name: str) -> str:
    """WKT for a code. GDAL would take other text for a URL or a file's name."""
    import rasterio

    code = name.replace("/", ":").rpartition(":")[2]
    if code != "CRS84" and not (code.isdecimal() and "EPSG" in name.upper()):
        raise ImageError(f"its coordinate system {name} is no EPSG code; save it as a GeoPackage")
    return str(rasterio.CRS.from_epsg(4326 if code == "CRS84" else int(code)).wkt)


def _read_layer(file: File) -> tuple[Array, dict[str, list[Any]], str | None]:
    import pyogrio
    import rasterio

    if file.input.member is not None and file.input.extension == ".shp":
        raise ImageError("a Shapefile is not read from an archive; unpack it first")
    if file.input.extension == ".shp" and not any(part[-4:].lower() == ".shx" for part in file.input.parts):
        raise ImageError("a Shapefile needs its .shx beside it, and its .dbf and .prj; copy them too")
    source = file.input.location if file.input.member is None else file.read_all()
    with quiet():
        layers = [(name, kind) for name, kind in pyogrio.list_layers(source) if kind is not None]
        layers = [one for one in layers if "Point" not in one[1] and "Line" not in one[1]] or layers
        if len(layers) != 1:
            held = ", ".join(name for name, _ in layers) or "none"
            raise ImageError(f"it must have one layer of polygons, and has {held}: export one to a file of its own")
        described, _, outlines, values = pyogrio.raw.read(source, layer=layers[0][0], force_2d=True)
    columns = {name: column.tolist() for name, column in zip(described["fields"], values, strict=True)}
    crs = described["crs"] if "Undefined" not in (described["crs"] or "") else None
    return shapely.from_wkb(outlines), columns, crs and rasterio.CRS.from_string(crs).wkt


def _class_column(columns: dict[str, list[Any]], name: str | None, count: int) -> list[str | None]:
    """The class of each feature as text, or None if it has none."""
    by_case = {column.casefold(): column for column in columns}
    if name is None:
        own = [column for key, column in by_case.items() if key not in _BOOKKEEPING]
        usual = [by_case[key] for key in _USUAL_FIELDS if key in by_case]
        if "objecttype" in by_case and not usual:
            return [None] * count  # QuPath, with nothing classified
        options = usual[:1] or own or list(columns)
        if len(options) > 1:
            raise ImageError(f"say which attribute holds the class: --truth-field with one of {', '.join(options)}")
        return list(map(_class_text, columns[options[0]])) if options else ["1"] * count
    if (found := name if name in columns else by_case.get(name.casefold())) is None:
        raise ImageError(f"it has no attribute {name}; --truth-field may be {', '.join(columns) or 'left out'}")
    return list(map(_class_text, columns[found]))


def _class_text(value: Any) -> str | None:
    if isinstance(value, dict):  # QuPath's classification
        value = value.get("name") or ": ".join(value.get("names", []))
    if isinstance(value, float) and not math.isnan(value):
        if not value.is_integer():
            raise ImageError(f"its classes must be whole numbers or text, and one is {value}: check --truth-field")
        value = int(value)
    return None if value is None or isinstance(value, float) else str(value).strip() or None


def _numbered(values: list[str], every_name: tuple[str, ...]) -> tuple[Array, dict[int, str] | None]:
    """Numbers stay what they are. Text is sorted, and numbered from 1."""
    if not every_name and all(value.removeprefix("-").isdecimal() for value in values):
        return np.array(list(map(int, values)), np.int64), None
    numbers = {name: at + 1 for at, name in enumerate(sorted({*values, *every_name}))}
    return np.array([numbers[value] for value in values], np.int64), {at: name for name, at in numbers.items()}
