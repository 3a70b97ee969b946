"""The outputs of an image in windows, as stages that run on the workers.

1. Measure the superpixels, if any output needs that. The overlay is drawn meanwhile, so the image is decoded once.
2. Draw and compress the other rasters, which need only the labels and the measurements.
3. Reduce the overviews.
4. Turn each block of superpixels into its rows of the table, the graph and the polygons.

The parent then joins the bytes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from slic_cli.core.color import Tone
from slic_cli.outputs import joining, kinds
from slic_cli.outputs.plan import Plan
from slic_cli.outputs.staging import SharedTable, Temporary, stage_tag
from slic_cli.outputs.tiling import Layer, Tiling, add_overviews, write_layer
from slic_cli.outputs.window_view import Sources, WindowView
from slic_cli.raster import Raster, Window
from slic_cli.read.scene import Scene
from slic_cli.regions.render import Pen, display_tone
from slic_cli.regions.windowed import StoredLabels, WindowedTable, measure_windows
from slic_cli.regions.windowed_polygons import Outlines, trace_windows
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.write.cells import MASK, Cells
from slic_cli.write.tiled_tiff import is_geotiff
from slic_cli.write.vectors import pack_features, write_features

_RENDERS, _WITH_BORDERS = {"mean", "overlay", "mosaic"}, {"overlay", "mosaic", "borders"}
_SAMPLE_PIXELS = 1 << 20


@dataclass(frozen=True)
class _Run:
    """One call's arguments."""

    names: Sequence[str]
    plan: Plan
    scratch: Scratch
    temporary: Temporary
    tiling: Tiling
    tag: str


def write_windows(
    names: Sequence[str],
    plan: Plan,
    scene: Scene,
    labels: StoredLabels,
    scratch: Scratch,
    temporary: Temporary,
    *,
    tone: Tone | None,
    spacing: tuple[float, ...],
    empty_bands: tuple[int, ...],
) -> dict[str, str]:
    """Write the named outputs, and return their extensions. Labels, borders and snapped classes need no `tone`."""
    plan, header = replace(plan, count=labels.count, mode="windows"), plan.header
    kinds.check(plan, names)
    tiling = Tiling.of(header.shape, header.bands * np.dtype(header.dtype).itemsize, header.chunks)
    run = _Run(names, plan, scratch, temporary, tiling, stage_tag(names, plan.writing))
    sources = Sources(scene, labels, plan.settings.start_label, empty_bands, None)
    if tone is not None and _RENDERS & set(names):
        sources = replace(sources, display=_display(run, sources, tone))
    if _RENDERS & _WITH_BORDERS & set(names):
        sources = replace(sources, pen=Pen.suiting(header.shape, spacing, _valid_area(run, sources), labels.count))
    sources, layers = _measure(run, sources, tone)
    sources, counts = _merge(run, sources, spacing)
    return _write_rasters(run, sources, layers, counts) | _write_rows(run, sources)


def _display(run: _Run, sources: Sources, tone: Tone) -> Tone:
    """Only a deep colour image that was not clustered as one needs its pixels looked at."""
    header = run.plan.header
    pixels = np.zeros((1, 1, header.bands), header.dtype)
    has_one_range = tone.bands == (0, 1, 2) and len(set(zip(tone.low, tone.high, strict=True))) == 1
    if header.is_rgb and header.dtype != np.uint8 and not has_one_range:
        step = max(1, header.pixels // _SAMPLE_PIXELS) | 1
        stage = run.scratch.map("brightness", partial(_sample, sources, step), run.tiling.windows())
        if len(found := np.concatenate([part["pixels"] for part in stage.each()])):
            pixels = found[None]
    return display_tone(Raster(pixels, is_rgb=header.is_rgb, metres=header.placement.metres), tone)


def _sample(sources: Sources, step: int, window: Window) -> Arrays:
    header = sources.scene.header
    if not (valid := sources.labels.read(window) >= 0).any():
        return {"pixels": np.empty((0, header.bands), header.dtype)}
    return {"pixels": sources.scene.read(window, sources.empty_bands).pixels[valid][::step]}


def _valid_area(run: _Run, sources: Sources) -> int:
    if sources.scene.mask is None and not run.plan.header.may_have_gaps:
        return run.plan.header.pixels
    stage = run.scratch.map("area", partial(_count_valid, sources.labels), run.tiling.windows())
    return sum(int(part["area"]) for part in stage.each())


def _count_valid(labels: StoredLabels, window: Window) -> Arrays:
    return {"area": np.array(np.count_nonzero(labels.read(window) >= 0))}


def _needs(run: _Run) -> set[str | None]:
    chosen = [kinds.kind(name) for name in run.names]
    has_parents = run.plan.writing.coarser and any("coarser" in kind.extras for kind in chosen)
    return {kind.needs for kind in chosen} | {"parents" if has_parents else None}


def _measure(run: _Run, sources: Sources, tone: Tone | None) -> tuple[Sources, dict[str, Layer]]:
    if not (needs := _needs(run) - {None}):
        return sources, {}
    has_columns = bool(needs - {"means", "votes"})
    early = _cells(run, sources, ["overlay"], {}) if "overlay" in run.names and needs != {"votes"} else {}
    table = measure_windows(
        run.scratch,
        f"measure-{run.tag}",
        run.tiling.windows(),
        sources.labels,
        sources.scene,
        tone=tone,
        empty_bands=sources.empty_bands,
        start_label=sources.start_label,
        bands=has_columns or ("means" if "means" in needs else False),
        graph=bool(needs & {"graph", "parents"}),
        truth=sources.scene.truth is not None and any(kinds.kind(name).uses_truth for name in run.names),
        ignore_class=run.plan.writing.ignore_class,
        statistics=run.plan.writing.statistics if has_columns else None,
        also=partial(_draw, run.plan, run.tiling, sources, early) if early else None,
    )
    return replace(sources, table=table), {name: Layer(name, cells, (table.parts,)) for name, cells in early.items()}


def _merge(run: _Run, sources: Sources, spacing: tuple[float, ...]) -> tuple[Sources, dict[int, int]]:
    """Add the ids of the coarser maps. Also return their real counts, by the counts that were asked for."""
    if "parents" not in _needs(run):
        return sources, {}
    assert sources.table is not None
    stage = run.scratch.map(f"merge-{run.tag}", partial(_parents, run.plan, spacing), [sources.table])
    parents, counts = {}, {}
    for count in run.plan.writing.coarser or ():
        (ids,) = stage.load(0, str(count)).values()
        parents[count] = SharedTable(run.scratch, f"parents-{count}-{run.tag}", ids, invalid=-1)
        counts[count] = int(ids.max(initial=-1)) + 1
    return replace(sources, parents=parents), counts


def _parents(plan: Plan, spacing: tuple[float, ...], table: WindowedTable) -> Arrays:
    counts = plan.writing.coarser or ()
    return dict(zip(map(str, counts), table.parents(counts, plan.settings, spacing), strict=True))


def _plan_of(run: _Run, name: str, counts: Mapping[int, int]) -> Plan:
    coarser = kinds.kind(name).coarser
    return run.plan if coarser is None else replace(run.plan, count=counts[coarser])


def _cells(
    run: _Run, sources: Sources, names: Sequence[str], counts: Mapping[int, int], has_unlabelled: bool = False
) -> dict[str, Cells]:
    """The layers to draw for the rasters among `names`: each raster, and the mask of a GeoTIFF."""
    is_color, layers = sources.display is not None and len(sources.display.bands) > 1, {}
    for name in names:
        if (drawing := kinds.kind(name).drawing) is not None:
            plan, corner = _plan_of(run, name, counts), (slice(0, 1),) * len(run.plan.header.shape)
            truth = sources.scene.read_truth(corner) if kinds.kind(name).uses_truth else None
            layers[name] = drawing.cells(kinds.Look(plan, is_color, truth, has_unlabelled))
            if drawing.is_masked and is_geotiff(plan.header.shape, plan.placement):
                layers[f"{name}.mask"] = MASK
    return layers


def _draw(
    plan: Plan,
    tiling: Tiling,
    sources: Sources,
    layers: Mapping[str, Cells],
    window: Window,
    raster: Raster | None = None,
) -> Arrays:
    view = WindowView(sources, window, rim=int(bool(_WITH_BORDERS & set(layers))), raster=raster)
    result = {"drawn.has_gaps": np.array(view.ids.min() < 0)}
    for name, cells in layers.items():
        if cells.dtype != bool:
            drawing = kinds.kind(name).drawing
            assert drawing is not None
            values = kinds.as_cells(drawing.draw(view, plan.writing), cells)
            result |= tiling.cut(name, values, cells, window)
            if (mask := f"{name}.mask") in layers:
                result |= tiling.cut(mask, kinds.shown_pixels(view, values, cells, sources.start_label), MASK, window)
    return result


def _find_unlabelled(scene: Scene, window: Window) -> Arrays:
    """Snapped classes need a value for "no class", and perhaps a wider type, if any pixel lacks one."""
    truth = scene.read_truth(window)
    return {"found": np.array(truth is not None and truth.labelled is not None)}


def _write_rasters(run: _Run, sources: Sources, layers: dict[str, Layer], counts: Mapping[int, int]) -> dict[str, str]:
    has_unlabelled = False
    if "snapped" in run.names:
        stage = run.scratch.map("unlabelled", partial(_find_unlabelled, sources.scene), run.tiling.windows())
        has_unlabelled = any(part["found"] for part in stage.each())
    if later := _cells(run, sources, [name for name in run.names if name not in layers], counts, has_unlabelled):
        draw = partial(_draw, run.plan, run.tiling, sources, later)
        stage = run.scratch.map(f"draw-{run.tag}", draw, run.tiling.windows())
        layers = layers | {name: Layer(name, cells, (stage,)) for name, cells in later.items()}
    masks = [layer for name, layer in layers.items() if name.endswith(".mask")]
    if masks and not any(part["drawn.has_gaps"] for part in masks[0].stages[0].each("drawn.has_gaps")):
        layers = {name: layer for name, layer in layers.items() if not name.endswith(".mask")}
    layers, extensions = add_overviews(run.scratch, run.tag, run.tiling, layers), {}
    for name in filter(layers.__contains__, run.names):
        extensions[name] = extension = kinds.extension_holding(name, _plan_of(run, name, counts), layers[name].cells)
        path, mask = run.temporary(name, extension), layers.get(f"{name}.mask")
        write_layer(path, extension, run.tiling, layers[name], mask, run.plan.placement)
    return extensions


def _write_rows(run: _Run, sources: Sources) -> dict[str, str]:
    extensions = {name: kinds.extension(name, run.plan) for name in run.names if kinds.kind(name).drawing is None}
    if not extensions:
        return {}
    assert sources.table is not None
    outlines = None
    if "polygons" in extensions:
        windows, simplify = run.tiling.windows(), run.plan.writing.simplify
        outlines = trace_windows(run.scratch, f"trace-{run.tag}", windows, sources.labels, simplify)
    rows = partial(_rows, run.plan, extensions, sources, outlines)
    stage = run.scratch.map(f"rows-{run.tag}", rows, range(sources.table.blocks))
    for name, extension in extensions.items():
        _join(run, name, extension, stage)
    return extensions


def _rows(plan: Plan, extensions: Mapping[str, str], sources: Sources, outlines: Outlines | None, block: int) -> Arrays:
    table, start = sources.table, sources.start_label
    assert table is not None
    result = joining.graph_part(table.graph(block)) if "graph" in extensions else {}
    if extensions.keys() == {"graph"}:
        return result
    columns = table.features(block)
    for count, parents in sources.parents.items():
        columns[f"parent_{count}"] = parents.look_up(columns["label"] - start).astype(np.int64) + start
    if "features" in extensions:
        result |= joining.table_part(columns)
    if outlines is not None:
        batch = pack_features(extensions["polygons"], outlines.polygons(block), columns, plan.placement)
        result |= joining.prefixed("polygons", batch)
    return result


def _join(run: _Run, name: str, extension: str, stage: Stage) -> None:
    path = run.temporary(name, extension)
    if name == "polygons":
        batches = (joining.load_prefixed(stage, block, name) for block in range(stage.count))
        write_features(path, extension, batches, run.plan.placement, in_pieces=run.plan.may_be_in_pieces)
    else:
        {"features": joining.join_table, "graph": joining.join_graph}[name](path, stage)
