"""What a label map gives: statistics, renders, a graph, polygons and quality metrics.

`tally` sums what each superpixel holds, and `table` and `graph` turn those sums into columns and arrays. Tallies of
parts of an image can be joined, so one image (`labelled`), many small ones (`stacked`) and an image in windows
(`windowed`) all use the same code.
"""

from slic_cli.regions.labelled import LabelledImage

__all__ = ["LabelledImage"]
