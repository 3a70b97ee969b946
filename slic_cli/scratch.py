"""Work on one large input, cut into tasks whose results wait on disk.

A finished task leaves a file, so memory stays bounded and a killed run only repeats the tasks that were under way.
"""

import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from slic_cli.raster import Array

Item = TypeVar("Item")
Arrays: TypeAlias = dict[str, Array]
Task: TypeAlias = Callable[[], None]
# Runs the tasks of the named stage, in any order and in any process, and returns when all have finished.
Runner: TypeAlias = Callable[[str, Sequence[Task]], None]


def run_in_turn(_stage: str, tasks: Sequence[Task]) -> None:
    for task in tasks:
        task()


@dataclass(frozen=True)
class Stage:
    """The stored results of one `Scratch.map`. It is cheap to send to a worker."""

    folder: Path
    name: str
    count: int

    def path(self, index: int) -> Path:
        return self.folder / f"{self.name}-{index}.npz"

    def load(self, index: int, *names: str) -> Arrays:
        """One task's arrays: those named, or all of them."""
        with np.load(self.path(index), allow_pickle=False) as stored:
            return {name: stored[name] for name in names or stored.files}

    def each(self, *names: str) -> Iterator[Arrays]:
        return (self.load(index, *names) for index in range(self.count))


@dataclass(frozen=True)
class Scratch:
    """`folder` belongs to one input with one set of settings. Whoever makes it also removes it."""

    folder: Path
    run: Runner = run_in_turn

    def map(self, name: str, function: Callable[[Item], Arrays], items: Sequence[Item]) -> Stage:
        """Store `function(item)` for each item that has no result yet. Both must be small, and able to be pickled."""
        stage = Stage(self.folder, name, len(items))
        self.folder.mkdir(parents=True, exist_ok=True)
        waiting = [(item, stage.path(index)) for index, item in enumerate(items) if not stage.path(index).exists()]
        self.run(name, [partial(_store, function, item, path) for item, path in waiting])
        return stage


def _store(function: Callable[[Item], Arrays], item: Item, path: Path) -> None:
    arrays = function(item)
    temporary = path.with_name(f"{uuid.uuid4().hex}.tmp")
    with temporary.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
    os.replace(temporary, path)
