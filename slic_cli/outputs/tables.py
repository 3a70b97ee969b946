"""The parts of the features, the graph and the polygons, and how they join without the whole being held."""

from collections.abc import Sequence
from pathlib import Path

from slic_cli.options import Writing
from slic_cli.read.scene import Scene
from slic_cli.regions.graph import join_graphs
from slic_cli.regions.table import Table, features_of, graph_of
from slic_cli.scratch import Arrays, Stage
from slic_cli.write.arrays import write_npz
from slic_cli.write.csv import table_header, table_rows
from slic_cli.write.geojson import pack_geojson, write_geojson
from slic_cli.write.geopackage import pack_geopackage, write_geopackage


def feature_lines(tables: Sequence[Table], *_: object) -> Arrays:
    columns = features_of(tables)
    return {"header": table_header(columns), "lines": table_rows(columns)}


def join_features(parts: Stage, path: Path, _: Scene) -> None:
    with path.open("wb") as file:
        file.write(parts[0]["header"])
        file.writelines(part["lines"] for part in parts)


def graph_arrays(tables: Sequence[Table], *_: object) -> Arrays:
    return graph_of(tables)


def join_graph(parts: Stage, path: Path, _: Scene) -> None:
    with path.open("wb") as file:
        write_npz(file, join_graphs(parts))


def polygon_batch(tables: Sequence[Table], scene: Scene, writing: Writing, extension: str) -> Arrays:
    (table,) = tables
    assert table.polygons is not None
    pack = pack_geojson if extension == ".geojson" else pack_geopackage
    return pack(table.polygons(writing.simplify), table.features(), scene.header.placement)


def join_polygons(parts: Stage, path: Path, scene: Scene) -> None:
    if path.suffix == ".geojson":
        with path.open("wb") as file:
            write_geojson(file, parts)
    else:
        write_geopackage(path, parts, scene.header.placement, in_pieces=scene.settings.cleanup in ("mode", "none"))
