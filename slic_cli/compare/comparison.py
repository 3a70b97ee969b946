"""Run each method and setting on each image, and average the scores."""

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from slic_cli.batch.naming import find_inputs
from slic_cli.classes import Classes
from slic_cli.compare.excerpt import choose_excerpt
from slic_cli.compare.figure import Figure
from slic_cli.compare.rival import Trial, match_count, rival_for
from slic_cli.errors import ImageError, SettingError
from slic_cli.options import Reading
from slic_cli.raster import Raster, pick_bands
from slic_cli.read.find.inputs import Input
from slic_cli.read.find.partners import layer_finder
from slic_cli.read.layers import layer_paths
from slic_cli.read.scene import Scene
from slic_cli.regions.labelled import LabelledImage
from slic_cli.regions.metrics import score
from slic_cli.segmenting.memory import segment_one
from slic_cli.settings import Settings

METHODS = ("slic", "skimage", "skimage-matched")


@dataclass(frozen=True)
class _Row:
    superpixels: int
    seconds: float
    metrics: dict[str, float]


class Comparison:
    def __init__(self, inputs: Iterable[str], options: dict[str, Any], figure: str | None) -> None:
        self._reading = Reading.take_from(options)
        pairs = itertools.product(options.pop("n_segments", [None]), options.pop("compactness", [Settings.compactness]))
        self._settings = list(dict.fromkeys(Settings(n_segments=k, compactness=m, **options) for k, m in pairs))
        found = find_inputs(inputs, self._reading)
        self._find_layers = layer_finder(self._reading, found.inputs)
        self.inputs, self.unreadable = found.inputs, found.unreadable
        self._figure = None if figure is None else Figure(figure)
        if figure and os.path.exists(figure) and self._is_read(figure):
            raise SettingError("figure", f"names {figure}, which is an input: choose another name")
        self._rows: dict[tuple[Settings, str], list[_Row]] = defaultdict(list)
        self.parts: dict[str, str] = {}
        self.had_trouble = bool(self.unreadable)

    def _is_read(self, path: str) -> bool:
        real = os.path.realpath(path)
        layers = map(os.path.realpath, layer_paths(self._reading).values())
        return any(real == os.path.realpath(one.path) for one in self.inputs) or any(
            os.path.commonpath([real, one]) == one for one in layers
        )

    def add(self, one: Input, complain: Callable[[str], None]) -> None:
        """Measure one image. One that cannot be used, or lacks its truth, is named and left out of every column."""
        try:
            with Scene(one, self._reading, self._settings[0], self._find_layers(one)) as scene:
                (excerpt, description), bands = choose_excerpt(scene), scene.settings.bands
            if not (images := [image for image in excerpt if image[0].valid is None or image[0].valid.any()]):
                raise ImageError("it has no valid pixel to compare on")
            with threadpool_limits(1):
                measured = [
                    (
                        settings,
                        self._measure(
                            raster, replace(settings, bands=bands), truth, is_first=not (self._rows or index)
                        ),
                    )
                    for index, (raster, truth) in enumerate(images)
                    for settings in self._settings
                ]
        except (ImageError, MemoryError) as error:
            complain(f"{one.path}: {error}")
            self.had_trouble = True
            return
        if description is not None:
            self.parts[one.path] = description
        for settings, rows in measured:
            for method, row in zip(METHODS, rows, strict=True):
                self._rows[settings, method].append(row)

    def _measure(self, raster: Raster, settings: Settings, truth: Classes | None, *, is_first: bool) -> list[_Row]:
        for _ in range(1 + is_first):  # the first call of each tool is a warm-up
            started = time.perf_counter()
            result = segment_one(raster, replace(settings, start_label=1))
            ours = Trial.of(result.labels, time.perf_counter() - started)
            rival, asked = rival_for(raster, result, settings), settings.n_segments or len(result.centers)
            try:
                theirs = rival(asked)
            except (ValueError, ZeroDivisionError, IndexError) as error:
                raise ImageError(f"scikit-image cannot segment it: {error}") from error
        trials = [ours, theirs, match_count(rival, ours.count, asked, theirs)]
        # A band with gaps has no variance to explain.
        pixels = (
            raster.pixels
            if raster.missing is None and not raster.empty_bands
            else pick_bands(raster.pixels, result.tone.bands)
        )
        rows, known = [], ([], None) if truth is None else ([truth.numbers, *truth.others], truth.labelled)
        for method, trial in zip(METHODS, trials, strict=True):
            regions = trial.regions
            if not trial.count:
                raise ImageError(f"{method} labelled none of its pixels")
            rows.append(_Row(trial.count, trial.seconds, score(regions, pixels, *known)))
            if is_first and self._figure is not None:
                shown = LabelledImage.from_ids(regions.labels - 1, raster, result.tone, settings, result.spacing)
                self._figure.add(settings, method, shown)
        return rows

    def results(self) -> list[dict[str, Any]]:
        return [
            {
                "type": "result",
                "method": method,
                "n_segments": settings.n_segments,
                "size": settings.size,
                "compactness": settings.compactness,
                "images": len(rows),
                "parts": self.parts,
                "superpixels": float(np.mean([row.superpixels for row in rows])),
                "seconds": float(np.mean([row.seconds for row in rows])),
                "metrics": {name: float(np.mean([row.metrics[name] for row in rows])) for name in rows[0].metrics},
            }
            for (settings, method), rows in self._rows.items()
        ]

    def save_figure(self) -> None:
        if self._figure is not None and self._rows:
            self._figure.save()
