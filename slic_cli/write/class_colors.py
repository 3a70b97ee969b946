"""Colours for class maps that have none of their own, so that a GIS shows them as classes and not as dark greys."""

import colorsys

import numpy as np

from slic_cli.raster import Array

_GOLDEN_TURN = 0.381966


def class_palette() -> Array:
    """(256, 3) bytes. A number has one colour in every map, and close numbers differ in hue and in lightness."""
    colors = [colorsys.hls_to_rgb(at * _GOLDEN_TURN % 1, (0.35, 0.5, 0.68)[at % 3], 0.65) for at in range(256)]
    return np.asarray(np.rint(np.array(colors) * 255), np.uint8)
