"""Small images, new shapes, batches and ragged masks beside the peers, on one thread. The photographs must be RGB."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from slic_cli import segment, segment_batch
from tests.benchmarks import field, peers
from tests.benchmarks.timing import race
from tests.support import load


def crops(paths, count, shape, reduction=1):
    """`shape` is a function that gives each crop's (height, width)."""
    random, images, found = np.random.default_rng(0), [load(path)[::reduction, ::reduction] for path in paths[:200]], []
    for index in range(count):
        image, (height, width) = images[index % len(images)], shape(random)
        top, left = random.integers(0, np.subtract(image.shape[:2], (height, width)) + 1)
        found.append(image[top : top + height, left : left + width].copy())
    return found


def _each(method, images, *arguments):
    return lambda: [method(image, *arguments) is None for image in images]


def single(paths, **_):
    print("\nOne image at a time")
    for name, images, count, peer in (
        ("about 280x270, new shapes", crops(paths, 100, lambda random: random.integers(240, 311, 2)), 300, "fast-slic"),
        ("224x224", crops(paths, 100, lambda _: (224, 224)), 196, "fast-slic"),
        ("32x32", crops(paths, 200, lambda _: (32, 32), 3), 75, "scikit-image"),
    ):
        ours, theirs = race([_each(segment, images, count), _each(field.PEERS[peer], images, count)], 7)
        print(f"  {name:28} K = {count:3} {1000 * ours / len(images):6.2f} ms {theirs / ours:5.2f}x as fast as {peer}")
    images = [load(path) for path in paths[:50]]
    bare, with_graph = race([_each(segment, images), _each(lambda image: segment(image).graph(), images)])
    print(f"  with graph(): {with_graph / bare:.2f}x the time")


def masks(paths, **_):
    """Needs a large photograph."""
    with Image.open(max(paths, key=lambda path: path.stat().st_size)) as source:
        image = np.asarray(source.convert("RGB").resize((2450, 1633), Image.Resampling.BOX))
    chosen = {
        "thresholded": image[..., 1] > np.median(image[..., 1]),
        "1% speckle": np.random.default_rng(0).random(image.shape[:2]) > 0.01,
    }
    print("\nA mask on 4 MP, as a multiple of the time without")
    for name, mask in chosen.items():
        bare, masked = race([partial(segment, image), partial(segment, image, mask=mask)], 9)
        print(f"  {name:14}{masked / bare:5.2f}")


def batches(paths, **_):
    print("\nsegment_batch")
    for side, count, reduction, number in ((28, 75, 3, 2000), (32, 75, 3, 2000), (64, 100, 2, 500), (224, 196, 1, 100)):
        images = np.array(crops(paths, number, lambda _, side=side: (side, side), reduction))
        images = images[..., 1].copy() if side == 28 else images
        ours, graphs, theirs = race(
            [
                lambda images=images, count=count: segment_batch(images, count).labels,
                lambda images=images, count=count: segment_batch(images, count).graph(),
                _each(peers.fast_slic_labels, images, count),
            ]
        )
        print(
            f"  {images.shape[1:]!s:14} K = {count:3} {1e6 * ours / number:7.1f} us an image, "
            f"{theirs / ours:.2f}x as fast as a loop of fast-slic; with graph() {graphs / ours:.2f}x the time"
        )
    for low, high, count in ((200, 250, 196), (270, 321, 300)):
        images = crops(paths, 100, lambda random, low=low, high=high: random.integers(low, high, 2))
        ours, theirs = race([partial(segment_batch, images, count), _each(peers.fast_slic_labels, images, count)])
        print(f"  sides of {low} to {high}, K = {count} {1e4 * ours:7.1f} us an image, {theirs / ours:.2f}x as fast")


def small_files(paths, **_):
    with tempfile.TemporaryDirectory() as scratch:
        for index, image in enumerate(crops(paths, 1000, lambda _: (224, 224))):
            Image.fromarray(image).save(Path(scratch, f"{index:04}.jpg"), quality=90)
        field.command(sorted(Path(scratch).iterdir()), [300], labels_only=False)
