"""Very large images and very many files, made from the folder's photographs. Memory is the largest process's peak."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from slic_cli.write.png import encode_png
from tests.benchmarks.timing import SLIC, execute, peak_bytes, race, seconds
from tests.support import ball, load


def memory(paths, **_):
    with tempfile.TemporaryDirectory() as scratch, Image.open(max(paths, key=os.path.getsize)) as source:
        inputs = {}
        for name, size in (("10 MP", (3873, 2582)), ("100 MP", (12247, 8165))):
            source.convert("RGB").resize(size).save(path := Path(scratch, f"{name}.jpg"), quality=90)
            inputs[name] = size[0] * size[1], [path]
        inputs["100 MP, K = 100,000"] = inputs["100 MP"][0], [path, "-k", 100_000]
        volume = ball((256, 512, 512), (100, 200, 170)) * np.uint16(900)
        volume += np.random.default_rng(0).integers(0, 200, volume.shape, np.uint16)
        tifffile.imwrite(path := Path(scratch, "volume.tif"), volume, imagej=True, metadata={"axes": "ZYX"})
        inputs["256x512x512, K = 5000"] = volume.size, [path, "-k", 5000]
        print("\nOne large input, three outputs")
        for name, (pixels, arguments) in inputs.items():
            command = [*SLIC, "segment", *arguments, "--out", Path(scratch, "out"), "--overwrite"]
            (total,) = race([partial(execute, *command)], 3)
            print(f"  {name:24}{total:6.2f} s {peak_bytes(*command) / pixels:6.1f} bytes a pixel")


def write_tiny(paths, folder, count):
    folder.mkdir()
    random, images = np.random.default_rng(0), [load(path)[::3, ::3] for path in paths[:200]]
    for index in range(count):
        image = images[index % len(images)]
        top, left = random.integers(0, np.subtract(image.shape[:2], 32))
        (folder / f"{index:06}.png").write_bytes(encode_png(image[top : top + 32, left : left + 32]))
    return sorted(folder.iterdir())


def batch(paths, **_):
    from tests.benchmarks.field import command as beside_peers

    with tempfile.TemporaryDirectory() as scratch:
        beside_peers(write_tiny(paths, Path(scratch, "few"), 5000), [75], labels_only=True)
        print("\nPNGs of 32x32, K = 75, labels only, two workers")
        for count in (10_000, 100_000):
            write_tiny(paths, folder := Path(scratch, str(count)), count)
            command = [*SLIC, "segment", folder, "--out", f"{folder}-out", "-k", 75, "-j", 2, "--save", "labels"]
            peaks = []
            first, again = (seconds(lambda: peaks.append(peak_bytes(*command))) for _ in range(2))  # noqa: B023
            print(f"  {count:7,} files: {first:.1f} s, rerun {again:.1f} s, peak {max(peaks) / 1e6:.0f} MB")
