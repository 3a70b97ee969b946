"""Where the parts of one image's work wait: in memory, or for a large image on disk.

On disk a finished task leaves a file, so memory stays bounded and a killed run only repeats the tasks under way.
"""

import os
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np

from slic_cli.raster import Array

Item = TypeVar("Item")
# A task's result: arrays by name, or groups of them.
Arrays: TypeAlias = Mapping[str, Any]
# The results of one `Scratch.map`. On disk they are cheap to send to a worker, and each look-up reads its array.
Stage: TypeAlias = Sequence[Arrays]
Task: TypeAlias = Callable[[], None]
# Runs the named stage's tasks, in any order and in any process. The number is the share of the image's remaining work.
Runner: TypeAlias = Callable[[str, Sequence[Task], float], None]


def run_in_turn(_stage: str, tasks: Sequence[Task], _share: float) -> None:
    for task in tasks:
        task()


@dataclass(frozen=True)
class Scratch:
    """`folder` belongs to one input with one set of settings. Whoever makes it also removes it."""

    folder: Path | None = None
    run: Runner = run_in_turn

    def map(self, name: str, function: Callable[[Item], Arrays], items: Sequence[Item], share: float = 0) -> Stage:
        """`function(item)` for each item that has no result yet. Both must be small, and able to be pickled.

        `share` is roughly how much of the remaining work this is, for the progress bar.
        """
        if self.folder is None:
            return list(map(function, items))
        stage = _Files(self.folder, name, len(items))
        self.folder.mkdir(parents=True, exist_ok=True)
        waiting = [(item, stage.path(index)) for index, item in enumerate(items) if not stage.path(index).exists()]
        self.run(name.partition("-")[0], [partial(_run, function, item, path) for item, path in waiting], share)
        return stage

    def drop_damaged(self) -> None:
        """Before resuming: a power cut can leave a finished task's file empty, or full of zeros."""
        for path in self.folder.rglob("*.npz") if self.folder else ():
            try:
                with zipfile.ZipFile(path) as archive:
                    is_whole = archive.testzip() is None
            except (zipfile.BadZipFile, EOFError):
                is_whole = False
            if not is_whole:
                path.unlink()


IN_MEMORY = Scratch()


def group_of(stage: Stage, name: str) -> Stage:
    """The group of that name in each of the results."""
    if isinstance(stage, _Files):
        return replace(stage, prefix=f"{stage.prefix}{name}/")
    return [part[name] for part in stage]


def store(path: Path, arrays: Arrays) -> None:
    temporary = path.with_name(f"{os.urandom(8).hex()}.tmp")
    # NumPy 2.0's savez leaves its archive open on a full disk, which prints a traceback later.
    with zipfile.ZipFile(temporary, "w") as archive:
        for name, values in _flattened(arrays):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values)
    os.replace(temporary, path)


def load(path: Path, prefix: str = "") -> Arrays:
    return _Stored(np.load(path, allow_pickle=False), prefix)


def _run(function: Callable[[Item], Arrays], item: Item, path: Path) -> None:
    store(path, function(item))


def _flattened(arrays: Arrays, prefix: str = "") -> Iterator[tuple[str, Array]]:
    for name, values in arrays.items():
        if isinstance(values, Mapping):
            yield from _flattened(values, f"{prefix}{name}/")
        else:
            yield prefix + name, np.frombuffer(values, np.uint8) if isinstance(values, bytes) else values


@dataclass(frozen=True)
class _Files(Sequence[Arrays]):
    folder: Path
    name: str
    length: int
    prefix: str = ""

    def path(self, index: int) -> Path:
        return self.folder / f"{self.name}-{range(self.length)[index]}.npz"

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        return load(self.path(index), self.prefix)


class _Stored(Mapping[str, Any]):
    """The arrays of a file whose names start with `prefix`. The file closes when nothing refers to it any more."""

    def __init__(self, file: Any, prefix: str) -> None:
        self._file, self._prefix = file, prefix
        splits = (name[len(prefix) :].partition("/") for name in file.files if name.startswith(prefix))
        self._is_group = {name: bool(slash) for name, slash, _ in splits}

    def __getitem__(self, name: str) -> Any:
        return (
            _Stored(self._file, f"{self._prefix}{name}/") if self._is_group[name] else self._file[self._prefix + name]
        )

    def __contains__(self, name: object) -> bool:
        return name in self._is_group

    def __iter__(self) -> Iterator[str]:
        return iter(self._is_group)

    def __len__(self) -> int:
        return len(self._is_group)
