"""Everything else that a user can call, on the folder's first colour photograph."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import ndimage
from skimage import graph, measure, segmentation

from slic_cli import segment
from tests.benchmarks.timing import race
from tests.support import ball, leak, load

OPTIONS = [
    *({"color_space": space} for space in ("rgb", "hsv", "gray")),
    *({"distance": distance} for distance in ("additive", "adaptive")),
    *({"cleanup": cleanup} for cleanup in ("largest", "mode", "none")),
    {"sigma": 1},
    {"threshold": 0},
]


def run(paths, counts, **_):
    image = next(image for image in map(load, paths) if image.shape[2:] == (3,))
    for count in counts:
        print(f"\nAs a multiple of the default's time on {image.shape}, K = {count}")
        default = partial(segment, image, count)
        for name, variant in _variants(image, count).items():
            base, own = race([default, variant], 7)
            print(f"  {name:32}{own / base:6.2f}")
        _beside_skimage("features and graph", partial(_tables, default()), partial(_glue, image, default().labels + 1))
    print("\nExact, by clean-up, as a multiple of none")
    cleanups = ("none", "similar", "largest", "mode")
    times = race([partial(segment, image, exact=True, cleanup=cleanup) for cleanup in cleanups])
    print(" ", *(f" {cleanup} {total / times[0]:.2f}" for cleanup, total in zip(cleanups, times, strict=True)))
    _bands(image[:320, :320])
    _ellipsoid()


def _variants(image, count):
    shape, random = image.shape[:2], np.random.default_rng(0)
    masks = {
        "one pixel": np.arange(shape[0] * shape[1]).reshape(shape) != 101 * shape[1] + 99,
        "ellipse": ball(shape, np.divide(shape, 2)),
        "blobs": ndimage.gaussian_filter(random.normal(size=shape), shape[0] / 25) > 0,
        "1% speckle": random.random(shape) > 0.01,
    }
    data = {"grey": image[..., 1].copy(), "12 bits in 16": image * np.uint16(16), "float32": image / np.float32(255)}
    result = segment(image, count)
    return {
        **{str(options): partial(segment, image, count, **options) for options in OPTIONS},
        **{f"mask: {name}": partial(segment, image, count, mask=mask) for name, mask in masks.items()},
        **{name: partial(segment, values, count) for name, values in data.items()},
        # A fresh copy has nothing cached.
        **{
            f"{name}()": lambda name=name: getattr(replace(result), name)()
            for name in ("mean_image", "overlay", "features", "graph")
        },
    }


def _tables(result):
    fresh = replace(result)
    return fresh.features(), fresh.graph()


def _glue(image, labels):
    columns = ["label", "area", "centroid", "bbox", *(f"intensity_{name}" for name in ("mean", "std", "min", "max"))]
    return measure.regionprops_table(labels, image, columns), graph.rag_mean_color(image, labels)


def _beside_skimage(name, ours, theirs):
    ours()
    mine, other = race([ours, theirs], 3)
    print(f"  {name}: {1000 * mine:.1f} ms, {other / mine:.1f}x as fast as scikit-image")


def _bands(image):
    random = np.random.default_rng(0)
    for bands in (8, 200):
        cube = (image @ random.uniform(0, 9, (3, bands)) + random.uniform(0, 60, (*image.shape[:2], bands))).astype(
            "u2"
        )
        theirs = partial(segmentation.slic, cube, 300, 0.1 * np.sqrt(bands))
        _beside_skimage(f"{bands} bands", partial(segment, cube, channel_axis=-1), theirs)


def _ellipsoid():
    inside = ball((96, 128, 128), (30, 45, 38))
    volume = (np.where(inside, 170, 80) + np.random.default_rng(0).normal(0, 10, inside.shape)).astype(np.float32)
    ours = partial(segment, volume, 500, channel_axis=None)
    name = f"ellipsoid, leak {leak(ours().labels, inside) / inside.sum():.2%}"
    _beside_skimage(name, ours, partial(segmentation.slic, volume, 500, 0.1, channel_axis=None))
