"""Pictures for looking at: the middle slice of a volume, scaled to fit, with borders drawn at that scale."""

import numpy as np
from PIL import Image

from slic_cli.raster import Array
from slic_cli.regions.render import border_mask, draw_borders

# White borders would vanish on the white of slides and scans.
_BORDER = (255, 224, 0)


def middle(values: Array, axes: int) -> Array:
    return values[len(values) // 2] if axes == 3 else values


def fitted_size(shape: tuple[int, ...], longest: int) -> tuple[int, int]:
    """(width, height) of an image, or a volume's slice, scaled so that its longer side is `longest`."""
    scale = longest / max(shape[-2:])
    return max(1, round(shape[-1] * scale)), max(1, round(shape[-2] * scale))


def scaled(picture: Array, size: tuple[int, int]) -> Image.Image:
    """Averaged when reduced; when enlarged, each pixel stays a square."""
    return Image.fromarray(picture).resize(size, Image.Resampling.BOX)


def with_borders(picture: Image.Image, labels: Array) -> Image.Image:
    fitted = Image.fromarray(np.ascontiguousarray(labels, np.int32)).resize(picture.size, Image.Resampling.NEAREST)
    return Image.fromarray(draw_borders(np.atleast_3d(np.asarray(picture)), border_mask(np.asarray(fitted)), _BORDER))
