"""`--frames each`: workers segment chunks of frames and encode them, and the parent joins one file of each kind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, repeat
from pathlib import Path

import numpy as np
from isal import isal_zlib

from slic_cli.outputs import joining, kinds
from slic_cli.outputs.memory import Product
from slic_cli.outputs.plan import Plan
from slic_cli.outputs.staging import Temporary, stage_tag
from slic_cli.raster import Array
from slic_cli.read.header import whole
from slic_cli.read.scene import Scene
from slic_cli.read.truth import Truth
from slic_cli.regions.labelled import LabelledImage
from slic_cli.regions.stacked import stacked_features, stacked_graph
from slic_cli.regions.windowed import StoredLabels
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.segmenting.memory import prepare_many, segment_many
from slic_cli.write import tiff
from slic_cli.write.arrays import Pieces, write_npy
from slic_cli.write.cells import Cells

_CHUNK_PIXELS, _CHUNK_BYTES, _CHUNK_FRAMES = 1 << 20, 1 << 25, 2048


@dataclass(frozen=True)
class FramesDone:
    """For the record: `count` is that of all frames, and `iterations` the most in any. The last three describe frame 0.

    `bands` count from 1, and `value_range` has black and white for each.
    """

    extensions: dict[str, str]
    count: int
    iterations: int
    labels_digest: str
    spacing: tuple[float, ...]
    bands: tuple[int, ...]
    value_range: tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class _Job:
    names: Sequence[str]
    plan: Plan
    scene: Scene
    stored: StoredLabels | None
    rasters: Mapping[str, Cells]


def write_frames(
    names: Sequence[str],
    plan: Plan,
    scene: Scene,
    scratch: Scratch,
    temporary: Temporary,
    stored: StoredLabels | None = None,
) -> FramesDone:
    """Write the named outputs. `stored` labels, whose first axis counts frames, are used in place of segmenting."""
    plan = replace(plan, mode="frames", count=None)
    kinds.check(plan, names)
    job = _job(names, plan, scene, stored)
    stage = _run(job, scratch)
    summary = np.array([part["summary"] for part in stage.each("summary")])
    most = int(summary[:, 1].max())
    # A frame may have more ids than expected, or pixels without a class, and so need a wider type.
    needed = _job(
        names, replace(plan, count=max(most, plan.expected_count())), scene, stored, bool(summary[:, 4].any())
    )
    if any(needed.rasters[name].dtype != cells.dtype for name, cells in job.rasters.items()):
        stage = _run(needed, scratch)
    job = needed
    extensions = {name: kinds.extension(name, job.plan) for name in names}
    for name, extension in extensions.items():
        if name in job.rasters:
            _join_raster(temporary(name, extension), extension, job, name, stage)
        else:
            {"features": joining.join_table, "graph": joining.join_graph}[name](temporary(name, extension), stage)
    spacing, bands, ranges = (one.tolist() for one in stage.load(0, "spacing", "bands", "value_range").values())
    checksum = isal_zlib.crc32(summary[:, 3].astype("<u4").tobytes())
    return FramesDone(
        extensions,
        count=int(summary[:, 0].sum()),
        iterations=int(summary[:, 2].max()),
        labels_digest=f"{_frames(plan) * plan.header.pixels * 4}:{checksum:08x}",
        spacing=tuple(spacing),
        bands=tuple(bands),
        value_range=tuple(map(tuple, ranges)),
    )


def _frames(plan: Plan) -> int:
    assert plan.header.frames is not None
    return plan.header.frames


def _job(
    names: Sequence[str], plan: Plan, scene: Scene, stored: StoredLabels | None, has_unlabelled: bool = False
) -> _Job:
    truth = scene.read_truth() if "snapped" in names else None
    is_color = plan.header.is_rgb or len(plan.settings.bands or range(plan.header.bands)) > 1
    look = kinds.Look(plan, is_color, truth, has_unlabelled)
    rasters = {name: drawing.cells(look) for name in names if (drawing := kinds.kind(name).drawing)}
    return _Job(names, plan, scene, stored, rasters)


def _run(job: _Job, scratch: Scratch) -> Stage:
    header, frames = job.plan.header, _frames(job.plan)
    step = max(1, min(_CHUNK_PIXELS // header.pixels, _CHUNK_BYTES // header.nbytes, _CHUNK_FRAMES))
    chunks = list(pairwise([*range(0, frames, step), frames]))
    tag = stage_tag([*job.names, str(job.plan.count), str(job.stored is None)], job.plan.writing)
    return scratch.map(f"frames-{tag}", partial(_chunk, job), chunks)


def _chunk(job: _Job, frames: tuple[int, int]) -> Arrays:
    images, iterations = _label(job, *frames)
    truths: Sequence[Truth | None] = job.scene.read_frame_truths(*frames) or [*repeat(None, len(images))]
    products = [Product(image, truth, job.plan) for image, truth in zip(images, truths, strict=True)]
    checksum = 0
    for image in images:
        checksum = isal_zlib.crc32(np.ascontiguousarray(image.labels).data, checksum)
    is_raw = job.plan.settings.cleanup == "none"  # some ids may then have no pixel
    count = sum(len(image.regions.present) if is_raw else image.count for image in images)
    tone, has_unlabelled = images[0].tone, any(truth and truth.labelled is not None for truth in truths)
    result = {
        "summary": np.array(
            [count, max(image.count for image in images), iterations, checksum, has_unlabelled], np.int64
        ),
        "spacing": np.array(images[0].spacing),
        "bands": np.array(tone.bands) + 1,
        "value_range": np.array([tone.low, tone.high]).T,
    }
    for name in job.rasters:
        result |= _pages(job, name, products)
    return result | _rows(job, products, frames[0])


def _label(job: _Job, start: int, stop: int) -> tuple[Sequence[LabelledImage], int]:
    """The frames with their labels, and the most iterations that any took."""
    settings = job.plan.settings
    frames = prepare_many(job.scene.read_frames(start, stop), settings)
    if job.stored is None:
        results = segment_many(frames, settings)
        return results, max(result.iterations for result in results)
    ids = job.stored.read((slice(start, stop), *whole(job.plan.header.shape)))
    pairs = zip(ids, frames, strict=True)
    return [LabelledImage.from_ids(own, one.raster, one.tone, settings, one.spacing) for own, one in pairs], 0


def _pages(job: _Job, name: str, products: Sequence[Product]) -> Arrays:
    """One raster's planes, each compressed on its own. An array file needs no planes, and takes them as one."""
    drawing, cells, shape = kinds.kind(name).drawing, job.rasters[name], job.plan.header.shape
    assert drawing is not None
    frames = [drawing.draw(product, job.plan.writing) for product in products]
    if cells.is_rgb:  # a frame in which only one band varies is drawn in grey
        frames = [frame if frame.ndim > len(shape) else np.stack([frame] * 3, axis=-1) for frame in frames]
    planes = kinds.as_cells(np.stack(frames), cells).reshape(-1, *shape[-2:], *cells.samples)
    pages = list(map(cells.compress, [planes] if kinds.extension(name, job.plan) == ".npy" else planes))
    return {f"{name}.data": np.frombuffer(b"".join(pages), np.uint8), f"{name}.ends": np.cumsum([0, *map(len, pages)])}


def _rows(job: _Job, products: Sequence[Product], first: int) -> Arrays:
    writing, images = job.plan.writing, [product.image for product in products]
    classes = [product.classes for product in products if product.classes is not None] or None
    result: Arrays = {}
    if "features" in job.names:
        columns, ends = stacked_features(images, classes, writing.ignore_class, writing.statistics)
        for count in writing.coarser or ():
            columns[f"parent_{count}"] = np.concatenate([one.features[f"parent_{count}"] for one in products])
        result |= joining.table_part({"frame": first + np.repeat(np.arange(len(images)), np.diff(ends))} | columns)
    if "graph" in job.names:
        result |= joining.graph_part(stacked_graph(images, classes, writing.ignore_class, writing.statistics))
    return result


def _join_raster(path: Path, extension: str, job: _Job, name: str, stage: Stage) -> None:
    cells, shape = job.rasters[name], (_frames(job.plan), *job.plan.header.shape)

    def pages() -> Iterator[Array]:
        for data, ends in (part.values() for part in stage.each(f"{name}.data", f"{name}.ends")):
            yield from (data[start:stop] for start, stop in pairwise(ends.tolist()))

    with path.open("wb") as file:
        if extension == ".npy":
            write_npy(file, Pieces(shape, cells.dtype, (cells.expand(page, (-1,)) for page in pages())))
        else:
            size = sum(int(part[f"{name}.ends"][-1]) for part in stage.each(f"{name}.ends"))
            tiff.write_frames(file, (page.tobytes() for page in pages()), shape, cells, job.plan.placement, size)
