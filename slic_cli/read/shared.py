"""Files that stay open in a process: the mask or truth of a whole batch, and an image that is read window by window."""

import os
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar, cast

from slic_cli.read.find.fingerprint import stat_token
from slic_cli.read.find.inputs import Input

T = TypeVar("T")


def version_of(image: Input) -> str:
    """Changes when the input does. Only the top of a Zarr store is looked at, since it may have a million files."""
    return stat_token(image._replace(kind="file") if image.kind == "store" else image)[0]


def opened(opener: Callable[..., T], image: Input, version: str | None, *arguments: Hashable) -> T:
    """`opener(image, *arguments)`; or, with a `version`, what that gave before, which closes once nothing uses it."""
    if version is None:
        return opener(image, *arguments)
    # A forked process must not share its parent's position in an open file.
    return cast("T", _opened(os.getpid(), version, opener, image, *arguments))


@lru_cache(maxsize=6)
def _opened(_process: int, _version: str, opener: Callable[..., Any], *arguments: Hashable) -> Any:
    return opener(*arguments)


def forget() -> None:
    """Let go of every shared file. On Windows an open file cannot be replaced or removed."""
    _opened.cache_clear()
