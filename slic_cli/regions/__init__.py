"""What a label map gives: statistics, renders, a graph, polygons and quality metrics."""

from slic_cli.regions.labelled import LabelledImage

__all__ = ["LabelledImage"]
