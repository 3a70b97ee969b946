"""Outputs made directly, without a batch around them, and read back with other libraries."""

from dataclasses import replace

import numpy as np
import rasterio

from slic_cli.options import Reading, Writing
from slic_cli.outputs.driver import Driver
from slic_cli.outputs.kinds import foresee, kind_named, names_asked
from slic_cli.scratch import IN_MEMORY, Scratch, run_in_turn
from slic_cli.segmenting.segmentation import Segmentation
from slic_cli.settings import Settings
from tests.support import open_scene

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}


class Maker:
    """One input with its options. Each method writes the outputs, and returns their paths by name."""

    def __init__(self, path, **options):
        self.folder = path.parent
        self.settings, reading, self.writing = (kind.take_from(options) for kind in (Settings, Reading, Writing))
        assert not options
        self.scene, self.names = open_scene(str(path), reading, self.settings), names_asked(self.writing)

    def foresee(self):
        with self.scene:
            return foresee(self.names, self.scene, self.writing)

    def segment(self):
        self.scene.is_windowed = False
        self.image = Segmentation.make(self.scene, IN_MEMORY)
        self.result = self.image.whole
        return self.result

    def in_memory(self, folder="memory"):
        self.segment()
        return self.write(self.image, folder, IN_MEMORY)

    def in_windows(self, folder="windows", run=run_in_turn):
        """From the labels that memory gives."""
        if not hasattr(self, "result"):
            self.segment()
        self.scene.is_windowed = True
        return self.write(replace(self.image, whole=None), folder, Scratch(self.folder / f"scratch-{folder}", run))

    def in_frames(self, folder="frames", ids=None):
        self.foresee()
        self.image = Segmentation.make(self.scene, scratch := Scratch(self.folder / f"scratch-{folder}"))
        image = self.image if ids is None else replace(self.image, labels=ids, count=int(ids.max()) + 1)
        return self.write(image, folder, scratch)

    def write(self, image, folder, scratch):
        (self.folder / folder).mkdir(exist_ok=True)

        def place(name, extension):
            return self.folder / folder / (name + extension)

        with self.scene:
            made = Driver(image, list(map(kind_named, self.names)), self.writing).write(scratch, place)
        for name, (extension, content) in made.items():
            if isinstance(content, bytes):
                place(name, extension).write_bytes(content)
        return {name: place(name, extension) for name, (extension, _) in made.items()}


def geotiff(path, values, **profile):
    bands = np.moveaxis(np.atleast_3d(values), -1, 0)
    with rasterio.open(path, "w", "GTiff", *values.shape[1::-1], len(bands), dtype=values.dtype, **profile) as file:
        file.write(bands)
    return path


def pixels_of(file, **options):
    return np.moveaxis(file.read(**options), 0, -1).squeeze()


def assert_same_arrays(found, expected):
    assert list(found) == list(expected)
    for name in expected:
        if expected[name].dtype.kind == "f":
            np.testing.assert_allclose(found[name], expected[name], rtol=1e-5, atol=1e-5, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], expected[name], err_msg=name)


def table(path):
    rows = np.genfromtxt(path, delimiter=",", names=True, dtype=None, ndmin=1)
    return {name: rows[name] for name in rows.dtype.names}


def arrays(path):
    with np.load(path, allow_pickle=False) as stored:
        return dict(stored)
