"""Pair a run's label maps with their tables, check everything, and only then write the maps."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

from slic_cli import system
from slic_cli.batch.finished import labels_path, output_scene, read_results, restore
from slic_cli.batch.records import Record
from slic_cli.errors import ImageError, UsageError
from slic_cli.options import Writing
from slic_cli.outputs.driver import Driver
from slic_cli.outputs.file_types import SCAN_EXTENSIONS
from slic_cli.outputs.kinds import Drawn
from slic_cli.outputs.windows import Window
from slic_cli.paint.coding import Coding
from slic_cli.paint.column import Column, read_column
from slic_cli.read.find.inputs import split_extension
from slic_cli.read.guard import explained
from slic_cli.scratch import Scratch
from slic_cli.segmenting.segmentation import Segmentation
from slic_cli.write.class_colors import class_palette
from slic_cli.write.csv import encode_table
from slic_cli.write.pixels import PixelType
from slic_cli.write.sidecars import replace_sidecars

LEGEND = "classes.csv"


@dataclass(frozen=True)
class Map:
    """One image that is ready to be painted."""

    record: Record
    ids: range
    column: Column
    target: Path


class Painting:
    """`complain` hears of each image that cannot be painted. The others go on."""

    def __init__(self, results: str, table: str, column: str, out: str, complain: Callable[[str], None]) -> None:
        self._results, self._out, self._complain = results, Path(out), complain
        self._records = [record for record in read_results(results)[0] if record["status"] != "failed"]
        if not self._records:
            raise UsageError(f"{results} holds no finished image: name the --out folder of slic segment")
        self._tables = _pair(self._records, Path(table))
        self.failed = 0
        self.maps: list[Map] = []
        for record, path in self._tables:
            with self._noting_failure(record["input"]):
                self.maps.append(self._load(record, path, column))
        if any(one.ids for one in self.maps) and not any(len(one.column.labels) for one in self.maps):
            raise UsageError(f"{table} has no value in the column {column!r}, so the maps would be empty")
        classes = (one.record.get("class_names", ()) for one in self.maps)
        self.coding = Coding.choose([one.column for one in self.maps], max(classes, key=len, default=()))

    @property
    def legend(self) -> Path:
        return self._out / LEGEND

    def write(self, *, overwrite: bool, advance: Callable[[], object]) -> int:
        """Write the legend and the maps, and return how many maps were written."""
        if not self.maps:
            return 0
        legend, written = self._new_legend(), 0
        self._check_targets([one.target for one in self.maps] + [self.legend] * (legend is not None), overwrite)
        if legend is not None:
            with self._replacing(self.legend) as path:
                path.write_bytes(legend)
        for one in self.maps:
            with self._noting_failure(one.record["input"]), self._replacing(one.target) as path:
                replace_sidecars(str(one.target), self._paint(one, path))
                written += 1
            advance()
        return written

    def _load(self, record: Record, table: Path, name: str) -> Map:
        if "frames" in record:
            raise ImageError("its ids start again in every frame (--frames each), which slic paint does not support")
        start, count = record["settings"]["start_label"], record["superpixels"] or 0
        if record["settings"]["cleanup"] == "none":  # which leaves gaps among the ids
            with tempfile.TemporaryDirectory() as folder, self._labels(record, Path(folder)) as (image, _):
                count = image.count
        extension = split_extension(labels_path(self._results, record))[1]
        extension = extension if extension in SCAN_EXTENSIONS else ".tif"
        try:
            column = read_column(table, name, ids := range(start, start + count), record.get("class_names", ()))
        except ImageError as error:
            raise ImageError(f"{table}: {error}") from error
        return Map(record, ids, column, self._out / f"{record['resume']['stem']}{extension}")

    @contextmanager
    def _labels(self, record: Record, folder: Path) -> Iterator[tuple[Segmentation, Scratch]]:
        """The label map is its own scene, since it lies where the input does, and the input may be gone."""
        with output_scene(labels_path(self._results, record), record) as scene:
            with explained("its label map: "):
                scratch = Scratch(folder / "scratch" if scene.is_windowed else None)
            yield restore(self._results, record, scene, scratch), scratch

    def _paint(self, one: Map, path: Path) -> bytes | None:
        """Gives the map's .aux.xml, if it has one."""
        values = self.coding.table(one.column, one.ids)
        values = np.append(values, np.array(self.coding.nodata, values.dtype))  # for the invalid id, -1
        names = None if self.coding.names is None else dict(enumerate(self.coding.names.tolist(), 1))
        kind = Drawn(
            name="painted",
            extension=lambda *_: split_extension(path.name)[1],
            draw=lambda window, *_: values[cast("Window", window).ids],
            pixels=partial(self._pixels, names),
            is_masked=False,
        )
        with self._labels(one.record, path.parent) as (image, scratch):
            driver = Driver(image, [kind], Writing())
            ((_, content),) = driver.write(scratch, lambda *_: path).values()
        if isinstance(content, bytes):
            path.write_bytes(content)
        return driver.sidecars().get(kind.name)

    def _pixels(self, names: dict[int, str] | None, image: Segmentation) -> PixelType:
        coding, is_map = self.coding, image.scene.header.placement.is_georeferenced
        palette = class_palette() if is_map and coding.has_classes and coding.dtype == "uint8" else None
        return PixelType(np.dtype(coding.dtype), nodata=coding.nodata, palette=palette, is_painted=True, names=names)

    def _new_legend(self) -> bytes | None:
        """None if there is no need of one, or the very same is there already."""
        if (names := self.coding.names) is None:
            return None
        legend = encode_table({"value": np.arange(1, len(names) + 1), "class": names.astype(object)})
        return None if self.legend.is_file() and self.legend.read_bytes() == legend else legend

    def _check_targets(self, targets: list[Path], overwrite: bool) -> None:
        existing = [target for target in targets if os.path.lexists(target)]
        if not existing:
            return
        sources = [str(path) for _, path in self._tables] + [record["location"] for record in self._records]
        sources += [os.path.join(self._results, path) for one in self._records for path in one["outputs"].values()]
        protected = {_identity(path) for path in sources} - {None}
        for target in existing:
            if target.is_dir() or _identity(target) in protected:
                raise UsageError(f"{target} is a folder, an input or one of the results: choose another --out")
        if not overwrite:
            others = f" (and {len(existing) - 1:,} more)" if len(existing) > 1 else ""
            raise UsageError(f"{existing[0]} exists{others}: choose another --out, or replace it with --overwrite")

    @contextmanager
    def _replacing(self, target: Path) -> Iterator[Path]:
        """A temporary path, which takes the target's place once it is complete."""
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".slic-paint-", dir=target.parent) as folder:
            path = Path(folder, f"new{split_extension(target.name)[1]}")
            yield path
            system.replace(str(path), str(target))

    @contextmanager
    def _noting_failure(self, name: str) -> Iterator[None]:
        try:
            yield
        except ImageError as error:
            self.failed += 1
            self._complain(f"{name}: {error}")


def _pair(records: list[Record], table: Path) -> list[tuple[Record, Path]]:
    """A folder has a table for every image. One file is for the only image, or else for the one of its name."""
    if table.is_dir():
        each = ([table / f"{record['resume']['stem']}{end}" for end in (".csv", ".gpkg")] for record in records)
        return [
            (record, next(filter(Path.exists, paths), paths[0])) for record, paths in zip(records, each, strict=True)
        ]
    whole = table.absolute().with_suffix("").as_posix()
    named = [record for record in records if len(records) == 1 or whole.endswith(f"/{record['resume']['stem']}")]
    if not named:
        raise UsageError(
            f"the results hold {len(records):,} images, and {table} is named after none of them: give a folder of "
            f"tables named like the features, such as {records[0]['resume']['stem']}.csv"
        )
    return [(max(named, key=lambda record: len(record["resume"]["stem"])), table)]


def _identity(path: str | Path) -> tuple[int, int] | None:
    """The same for every name of one file."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
