"""Records kept compressed in memory. A run holds one for every image, reads few of them, and they are much alike."""

from typing import Any, TypeAlias

from isal import isal_zlib

_BLOCK_LINES = 64


class PackedLines:
    def __init__(self) -> None:
        self._blocks: list[bytes] = []
        self._filling: list[str] = []
        self._opened: tuple[int, list[str]] = (-1, [])

    def put(self, line: str) -> "PackedLine":
        packed = PackedLine(self, len(self._blocks) * _BLOCK_LINES + len(self._filling))
        self._filling.append(line)
        if len(self._filling) == _BLOCK_LINES:
            self._blocks.append(isal_zlib.compress("\n".join(self._filling).encode(), 1))
            self._filling = []
        return packed

    def get(self, index: int) -> str:
        block, within = divmod(index, _BLOCK_LINES)
        if block == len(self._blocks):
            return self._filling[within]
        if (opened := self._opened)[0] != block:  # lines are mostly read in order
            opened = self._opened = block, isal_zlib.decompress(self._blocks[block]).decode().split("\n")
        return opened[1][within]


class PackedLine:
    """One of them. `str` gives its text, and it travels to a worker as that."""

    __slots__ = ("_index", "_lines")

    def __init__(self, lines: PackedLines, index: int) -> None:
        self._lines, self._index = lines, index

    def __str__(self) -> str:
        return self._lines.get(self._index)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


Line: TypeAlias = str | PackedLine
