"""Pictures for looking at: the middle slice of a volume, scaled to fit, with borders drawn at that scale."""

import numpy as np
from PIL import Image

from slic_cli.raster import Array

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


def with_borders(picture: Image.Image, labels: Array, opacity: float = 1) -> Image.Image:
    """An RGB copy with borders one pixel wide, however much `labels` must be scaled to fit it."""
    fitted = scaled_labels(labels, picture.size)
    border = np.zeros(fitted.shape, bool)
    border[:-1] = fitted[:-1] != fitted[1:]
    border[:, :-1] |= fitted[:, :-1] != fitted[:, 1:]
    drawn = picture.convert("RGB")
    drawn.paste(_BORDER, mask=Image.fromarray(border * np.uint8(255 * opacity)))
    return drawn


def scaled_labels(labels: Array, size: tuple[int, int]) -> Array:
    """The label at the centre of each pixel of a picture of that (width, height)."""
    rows, columns = (
        (np.arange(new) * 2 + 1) * old // (2 * new) for old, new in zip(labels.shape, size[::-1], strict=True)
    )
    return np.asarray(labels.take(rows, axis=0).take(columns, axis=1))
