"""`--frames each`: workers segment runs of frames, each frame on its own."""

import json
from dataclasses import dataclass
from functools import partial

import numpy as np

from slic_cli.box import Box
from slic_cli.core.faces import label_type
from slic_cli.raster import Array, Raster, join_rasters
from slic_cli.read.header import Header
from slic_cli.read.scene import Scene
from slic_cli.scratch import Arrays, Scratch, Stage
from slic_cli.segmenting.facts import Facts, facts_of
from slic_cli.segmenting.memory import segment_many
from slic_cli.write.deflate import deflate, inflate

_RUN_PIXELS, _RUN_BYTES, _RUN_FRAMES = 1 << 20, 1 << 25, 2048


def run_length(header: Header) -> int:
    """How many frames make one task."""
    return max(1, min(_RUN_PIXELS // header.pixels, _RUN_BYTES // header.nbytes, _RUN_FRAMES))


@dataclass(frozen=True)
class FrameLabels:
    """`parts` holds the compressed ids of each `step` frames."""

    shape: tuple[int, ...]
    step: int
    parts: Stage

    def __getitem__(self, box: Box) -> Array:
        steps = (self.step, *self.shape[1:])
        runs = box.aligned(steps, self.shape).tiles(steps)
        stored = (self.parts[run[0].start // self.step] for run in runs)
        ids = (
            inflate(part["ids"], label_type(part["most"]), run.shape).astype(np.int32)
            for run, part in zip(runs, stored, strict=True)
        )
        return join_rasters(box, zip(runs, map(Raster, ids), strict=True)).pixels


def segment_frames(scene: Scene, scratch: Scratch) -> tuple[FrameLabels, int, Facts, bytes]:
    """The labels, the most ids in any frame, the facts, and a checksum of each run of frames."""
    header, step = scene.header, run_length(scene.header)
    runs = [range(header.extent[0])[start : start + step] for start in range(0, header.extent[0], step)]
    stage = scratch.map("segment", partial(_segment, scene), runs, 0.7)
    each: list[Facts] = [json.loads(bytes(part["facts"])) for part in stage]
    facts = each[0] | {
        "superpixels": sum(one["superpixels"] or 0 for one in each),
        "iterations": max(one["iterations"] or 0 for one in each),
    }
    most, checksums = zip(*((int(part["most"]), bytes(part["checksum"])) for part in stage), strict=True)
    return FrameLabels(header.extent, step, stage), max(most), facts, b"".join(checksums)


def _segment(scene: Scene, frames: range) -> Arrays:
    results = segment_many(scene.read_frames(frames), scene.settings)
    first, most = results[0], max(result.count for result in results)
    ids = deflate(np.array([result.labels for result in results], label_type(most)) - scene.settings.start_label)
    count = sum(result.superpixels for result in results)
    facts = facts_of(scene.header, first.tone, first.spacing, first.raster.empty_bands, count, [])
    facts["iterations"] = max(result.iterations for result in results)
    return {"ids": ids, "checksum": ids[-4:], "most": np.array(most), "facts": json.dumps(facts).encode()}
