"""What a label map gives: statistics, renders, a graph, polygons and quality metrics.

`tally` sums what each superpixel holds, and a `Table` turns those sums into columns and a graph. Tallies of parts of an
image can be joined, so one image (`labelled`), many small ones (`stacked`) and an image in windows (`sections`) all use
the same code.
"""
