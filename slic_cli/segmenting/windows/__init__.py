"""Labels for an image that is larger than memory, made a window at a time. docs/large.md explains the steps."""

from slic_cli.segmenting.windows.labels import WindowedLabels
from slic_cli.segmenting.windows.layout import needs_windows
from slic_cli.segmenting.windows.segment import segment_windows

__all__ = ["WindowedLabels", "needs_windows", "segment_windows"]
