"""Polygons and their classes from GeoJSON (QuPath's too), GeoPackage and Shapefile."""

import json
import math
import os
import shutil
import tempfile
import unicodedata
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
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
_QUERIED_AT_ONCE = 256


@dataclass(frozen=True)
class Polygons:
    """Shapely polygons, and for truth the class of each.

    crs         as WKT or a code; None if the file names none
    is_geojson  if so and there is no `crs`, the coordinates are longitude and latitude, or pixels
    frames      the frame that each is in, if the file says, as QuPath's may
    projected   the polygons in the pixels of the last image that needed them
    """

    shapes: Array
    classes: Array | None
    names: dict[int, str] | None
    crs: str | None
    is_geojson: bool
    frames: Array | None = None
    projected: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)

    @cached_property
    def bounds(self) -> Array:
        return np.asarray(shapely.total_bounds(self.shapes)) if len(self.shapes) else np.zeros(4)

    @cached_property
    def depths(self) -> Array:
        """How deep each lies inside others. Only classes can hide each other."""
        return np.zeros(len(self.shapes), np.intp) if self.classes is None else _depths(self.tree)


def read_polygons(image: Input, with_classes: bool, class_field: str | None) -> Polygons:
    with ExitStack() as closing:
        file = File(image, closing)
        is_geojson = not file.head.startswith(_GDAL_SIGNATURES)
        shapes, columns, crs, frames = _read_geojson(file.read_all()) if is_geojson else (*_read_layer(file), None)
    classes = names = None
    if with_classes and len(shapes):
        values = _class_column(columns, class_field, len(shapes))
        has_class = np.array([value is not None for value in values])
        classes, names = _numbered([value for value in values if value is not None], image.classes)
        shapes, frames = shapes[has_class], None if frames is None else frames[has_class]
    elif with_classes:
        classes, names = _numbered([], image.classes)
    parts, owners = polygon_parts(shapes)
    if not len(parts) and not shapely.is_empty(shapes[~shapely.is_missing(shapes)]).all():
        raise ImageError("it holds points or lines, but no polygons; buffer them first")
    classes, frames = (None if each is None else each[owners] for each in (classes, frames))
    return Polygons(parts, classes, names, crs, is_geojson, frames)


def _depths(tree: shapely.STRtree) -> Array:
    """For each polygon, one more than that of the deepest that contains it. Mostly a single test settles that."""
    shapes = shapely.make_valid(tree.geometries)
    depth, bounds = np.zeros(len(shapes), np.intp), shapely.bounds(shapes) * [1, 1, -1, -1]
    by_size = (-shapely.area(shapes)).argsort(kind="stable")
    for some in np.split(by_size, range(_QUERIED_AT_ONCE, len(shapes), _QUERIED_AT_ONCE)):
        inner, outer = tree.query(shapely.points(bounds[some, :2]))
        fits = np.all([side[outer] < side[some][inner] for side in bounds.T], axis=0)
        inner, firsts = np.unique(inner[fits], return_index=True)
        for one, around in zip(some[inner], np.split(outer[fits], firsts[1:]), strict=False):
            deepest = around[depth[around].argmax()]
            if not shapely.contains_properly(shapes[deepest], shapes[one]):
                around = around[shapely.contains_properly(shapes[around], shapes[one])]
            depth[one] = depth[around].max(initial=-1) + 1
    return depth


def polygon_parts(shapes: Array) -> tuple[Array, Array]:
    """The single polygons in any geometries, and the number of the geometry that each came from."""
    members, owners = shapely.get_parts(shapes, return_index=True)
    parts, inner = shapely.get_parts(members, return_index=True)
    wanted = (shapely.get_type_id(parts) == shapely.GeometryType.POLYGON) & ~shapely.is_empty(parts)
    return parts[wanted], owners[inner][wanted]


def _read_geojson(data: bytes) -> tuple[Array, dict[str, list[Any]], str | None, Array | None]:
    try:
        document = json.loads(data)
    except ValueError as error:
        raise ImageError(f"it is not GeoJSON ({error}); export it again, as UTF-8") from error
    # QuPath also exports a bare list of features.
    features = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(features, list) or not all(isinstance(one, dict) and "type" in one for one in features):
        raise ImageError("it is JSON, but not GeoJSON: export the polygons as a GeoJSON feature collection")
    # QuPath's detections lie inside its annotations, and are results rather than truth.
    features = [one for one in features if _object_type(one) == "annotation"] or features
    outlines = [one.get("geometry") if one["type"] == "Feature" else one for one in features]
    shapes = np.array([_shape(one, number) for number, one in enumerate(outlines, 1)], object)
    properties = [one.get("properties") or {} for one in features]
    columns = {name: [one.get(name) for one in properties] for name in {name: 0 for one in properties for name in one}}
    crs = (document.get("crs") or {}).get("properties", {}).get("name") if isinstance(document, dict) else None
    return shapes, columns, crs and _known_crs(str(crs)), _frames(outlines)


def _object_type(feature: dict[str, Any]) -> Any:
    """Each release of QuPath has said it another way."""
    properties = feature.get("properties") or {}
    oldest = "annotation" if feature.get("id") == "PathAnnotationObject" else None
    return properties.get("objectType") or properties.get("object_type") or oldest


def _frames(outlines: list[Any]) -> Array | None:
    """QuPath gives a plane for all but the first. It takes plain pages for either times or slices."""
    planes = np.array([[(one or {}).get("plane", {}).get(axis, 0) for axis in "zt"] for one in outlines], int).reshape(
        -1, 2
    )
    if planes.any(axis=0).all():
        raise ImageError(
            "its polygons lie in several slices and several times, and the image is flat: export one slice"
        )
    return planes.sum(axis=1) if any("plane" in (one or {}) for one in outlines) else None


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
    source = _plain_path(file) if file.input.member is None else file.read_all()
    with quiet():
        described, _, outlines, values = pyogrio.raw.read(source, layer=_only_layer(source), force_2d=True)
    columns = {name: column.tolist() for name, column in zip(described["fields"], values, strict=True)}
    crs = described["crs"] if "Undefined" not in (described["crs"] or "") else None
    return shapely.from_wkb(outlines), columns, crs and rasterio.CRS.from_string(crs).wkt


def read_attributes(image: Input, choose: Callable[[list[str]], list[str]]) -> tuple[Array, list[Array]]:
    """The ids of a GeoPackage's features, and the columns that `choose` picks among its names."""
    import pyogrio

    with ExitStack() as closing, quiet():
        source = _plain_path(File(image, closing))
        layer = "superpixels" if "superpixels" in pyogrio.list_layers(source)[:, 0] else _only_layer(source)
        names = choose(pyogrio.read_info(source, layer=layer)["fields"].tolist())
        found, ids, _, values = pyogrio.raw.read(
            source, layer=layer, columns=names, read_geometry=False, return_fids=True
        )
    return ids, [values[found["fields"].tolist().index(name)] for name in names]


def _only_layer(source: str | bytes) -> str:
    import pyogrio

    layers = [(name, kind) for name, kind in pyogrio.list_layers(source) if kind is not None]
    layers = [one for one in layers if "Point" not in one[1] and "Line" not in one[1]] or layers
    if len(layers) != 1:
        held = ", ".join(name for name, _ in layers) or "none"
        raise ImageError(f"it must have one layer of polygons, and has {held}: export one to a file of its own")
    return str(layers[0][0])


def _plain_path(file: File) -> str:
    """A copy's, if need be: pyogrio takes a "!" for the end of an archive's name, and needs UTF-8."""
    location = file.input.location
    if "!" not in location and location.isprintable():
        return location
    plain = os.path.join(file.closing.enter_context(tempfile.TemporaryDirectory()), "polygons")
    for one in filter(os.path.isfile, (location, f"{location}-wal", *file.input.parts)):
        shutil.copyfile(one, plain + os.path.splitext(one)[1].lower())
    return plain + file.input.extension


def _class_column(columns: dict[str, list[Any]], name: str | None, count: int) -> list[str | None]:
    """The class of each feature as text, or None if it has none."""
    by_case = {column.casefold(): column for column in columns}
    if name is None:
        own = [column for key, column in by_case.items() if key not in _BOOKKEEPING]
        usual = [by_case[key] for key in _USUAL_FIELDS if key in by_case]
        if by_case.keys() & {"objecttype", "object_type"} and not usual:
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
    return (
        None if value is None or isinstance(value, float) else unicodedata.normalize("NFC", str(value)).strip() or None
    )


def _numbered(values: list[str], every_name: tuple[str, ...]) -> tuple[Array, dict[int, str] | None]:
    """Numbers stay what they are. Text is sorted, and numbered from 1."""
    if not every_name and all(value.removeprefix("-").isdecimal() for value in values):
        return np.array(list(map(int, values)), np.int64), None
    numbers = {name: at + 1 for at, name in enumerate(sorted({*values, *every_name}))}
    return np.array([numbers[value] for value in values], np.int64), {at: name for name, at in numbers.items()}
