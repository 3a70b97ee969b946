"""Exactly K SLIC superpixels, fast, from NumPy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from slic_cli.errors import ImageError, RunError, SlicError, UsageError

if TYPE_CHECKING:
    from slic_cli.api import segment, segment_batch
    from slic_cli.batch.run import segment_files
    from slic_cli.results import Batch, Result
    from slic_cli.skimage_style import slic

__version__ = "0.3.0"
__all__ = [
    "Batch",
    "ImageError",
    "Result",
    "RunError",
    "SlicError",
    "UsageError",
    "segment",
    "segment_batch",
    "segment_files",
    "slic",
]

# Loaded on first use, so that `slic --help` does not wait for NumPy.
_HOMES = {
    "segment": "api",
    "segment_batch": "api",
    "slic": "skimage_style",
    "Batch": "results",
    "segment_files": "batch.run",
    "Result": "results",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
