"""Borders on large images: smooth, on the edges, and round thin objects."""

import numpy as np
import pytest
from PIL import Image

from slic_cli import segment
from tests.support import assert_promises, ball, leak, photo, stairs

LARGE = np.asarray(Image.fromarray(photo("coffee.png")).resize((2400, 1600), Image.Resampling.BICUBIC))


def bar(shape, degrees, width):
    rows, columns = np.ogrid[-shape[0] // 2 : shape[0] // 2, -shape[1] // 2 : shape[1] // 2]
    return np.abs(rows * np.cos(np.radians(degrees)) - columns * np.sin(np.radians(degrees))) < width / 2


@pytest.mark.parametrize("count", [100, 300, 2000])
@pytest.mark.parametrize("options", [{}, {"follow_detail": True}, {"mask": ball((1600, 2400), (780, 1150))}])
def test_a_large_photograph_has_no_stairs(count, options):
    labels = segment(LARGE, count, **options).labels
    assert_promises(labels, count, options.get("mask"))
    assert stairs(labels) < 0.5 * count


def test_stairs_are_counted():
    assert stairs(np.tri(5, dtype=int).repeat(8, 0).repeat(8, 1)) == 7
    assert stairs(np.tri(40, dtype=int)) == 0


@pytest.mark.parametrize(("degrees", "width"), [(3, 14), (37, 16), (45, 20), (80, 30)])
@pytest.mark.parametrize("count", [60, 300])
def test_a_thin_bar_survives(degrees, width, count):
    inside = bar((2000, 2600), degrees, width)
    image = np.where(inside[..., None], np.uint8([200, 60, 40]), np.uint8([90, 170, 90]))
    assert leak(segment(image, count).labels, inside) < 0.02 * inside.sum()


def test_a_ball_in_a_volume_keeps_its_surface():
    inside = ball((120, 150, 150), (45, 55, 60))
    labels = segment(np.where(inside, 200, 50).astype(np.uint8), 30, channel_axis=None).labels
    assert_promises(labels, 30)
    assert leak(labels, inside) < 0.002 * inside.sum()
