"""The core and the whole command beside the peers."""

import os
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from slic_cli import segment
from slic_cli.options import Reading
from slic_cli.regions.metrics import pieces_of, score
from tests.benchmarks import peers
from tests.benchmarks.timing import SLIC, execute, race
from tests.support import load, open_scene

PEERS = {"scikit-image": peers.skimage_labels} | (
    {"fast-slic": peers.fast_slic_labels} if find_spec("fast_slic") else {}
)
METHODS = {
    "slic": lambda image, count: segment(image, count).labels,
    "slic --follow-detail": lambda image, count: segment(image, count, follow_detail=True).labels,
    "slic --exact": lambda image, count: segment(image, count, exact=True, threshold=0).labels,
    **PEERS,
}
# Methods take turns on this many pixels at a time.
TURN_PIXELS = 3e6


def core(paths, counts, truth, plot, **_):
    images = [load(path).copy() for path in paths]
    truths = [_truths(path, truth) for path in paths]
    turns = np.array_split(
        range(len(images)), min(len(images), 1 + sum(one.size for one in images) // 3 // TURN_PIXELS)
    )
    for count in counts:
        rows = {name: _quality(method, images, truths, count) for name, method in METHODS.items()}
        times = sum(
            race([partial(_each, method, [images[at] for at in turn], count) for method in METHODS.values()], 1)
            for turn in turns
        )
        print(f"\nOne thread, K = {count}, {len(images)} images")
        for (name, row), total in zip(rows.items(), times, strict=True):
            row["ms"] = 1000 * total / len(images)
            print(
                f"  {name:22}{total / times[0]:6.2f}x slic's time ",
                *(f" {key} {value:.4f}" for key, value in row.items()),
            )
        if plot and count == counts[0]:
            _plot(rows, plot, f"{len(images)} photographs, K = {count}, one thread")


def _each(method, images, count):
    for image in images:
        method(image, count)


def _truths(path, folder):
    if folder is None:
        return []
    with open_scene(path, Reading(truth=folder)) as scene:
        truth = scene.read_truth()
        return [truth.numbers, *truth.others]


def _quality(method, images, truths, count):
    """Also the warm-up."""
    rows = []
    for image, maps in zip(images, truths, strict=True):
        labels = method(image, count).astype(np.int32)
        regions = pieces_of(labels, labels.min())
        sizes = {"count": regions.slots - 1, "largest_over_mean": regions.area.max() / regions.area[1:].mean()}
        rows.append(sizes | score(regions, np.atleast_3d(image), maps))
    return {name: np.mean([row[name] for row in rows]) for name in rows[0]}


def _plot(rows, path, title):
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, row in rows.items():
        point = row["ms"], row["undersegmentation_error"]
        axes.plot(*point, "o", color="C0" if name.startswith("slic") else "0.4")
        axes.annotate(name, point, xytext=(0, 7), textcoords="offset points", ha="center")
    axes.set(
        xscale="log", xlabel="ms an image", ylabel="undersegmentation error", title=f"{title} (lower left is best)"
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(0.15)
    figure.savefig(path, dpi=110)


def command(paths, counts, labels_only, **_):
    folder, kinds = paths[0].parent, "labels" if labels_only else "labels,mean,overlay"
    for count in counts:
        with tempfile.TemporaryDirectory() as scratch:
            last = {}

            def run(name, count=count, scratch=scratch, last=last):
                last[name] = out = Path(scratch, os.urandom(4).hex())
                if name == "slic":
                    execute(*SLIC, "segment", folder, "--out", out, "-k", count, "-j", 2, "--save", kinds)
                else:
                    execute(sys.executable, peers.__file__, name, folder, out, count, kinds)

            names = ["slic", *PEERS]
            times = race([partial(run, name) for name in names], 3)
            print(f"\nWhole command, two workers, K = {count}, {kinds}")
            for name, total in zip(names, times, strict=True):
                size = sum(path.stat().st_size for path in last[name].glob("*/*.png"))
                print(f"  {name:14}{total / times[0]:6.2f}x slic's time  {total:.2f} s  {size / 1e6:.1f} MB")
    ours, numpy = race([partial(execute, *SLIC, "--help"), partial(execute, sys.executable, "-c", "import numpy")], 9)
    print(f"\nslic --help takes {ours / numpy:.2f}x the time of importing NumPy")
