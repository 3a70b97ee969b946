"""Outputs made directly, without a batch around them, and read back with other libraries."""

import numpy as np
import rasterio

from slic_cli import outputs
from slic_cli.options import Reading, Writing
from slic_cli.read.scene import open_scene
from slic_cli.scratch import Scratch, run_in_turn
from slic_cli.segmenting.memory import prepare, segment_one
from slic_cli.settings import Settings

UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)}


class ArrayLabels:
    def __init__(self, ids):
        self.ids, self.shape, self.count = ids, ids.shape, int(ids.max()) + 1

    def read(self, window):
        return self.ids[window]


class Maker:
    """One input with its options. Each method writes the outputs, and returns their paths by name."""

    def __init__(self, path, **options):
        self.folder = path.parent
        self.settings, reading, self.writing = (kind.take_from(options) for kind in (Settings, Reading, Writing))
        assert not options
        self.scene = open_scene(str(path), reading, self.settings)
        self.plan = outputs.Plan(self.scene.header, self.settings, self.writing)
        self.names = outputs.names(self.writing)

    def segment(self):
        self.result = segment_one(prepare(self.scene.read(), self.settings), self.settings)
        return self.result

    def in_memory(self, folder="memory"):
        product, paths = outputs.Product(self.segment(), self.scene.read_truth(), self.plan), {}
        for name in self.names:
            extension, data = outputs.encode(name, product)
            paths[name] = self._place(folder, name, extension)
            for inner, content in data.items() if isinstance(data, dict) else [("", data)]:
                (paths[name] / inner).parent.mkdir(parents=True, exist_ok=True)
                (paths[name] / inner).write_bytes(content)
        self.scene.close()
        return paths

    def in_windows(self, folder="windows", run=run_in_turn):
        result = self.result if hasattr(self, "result") else self.segment()
        extensions = outputs.write_windows(
            self.names,
            self.plan,
            self.scene,
            ArrayLabels(result.labels - result.start_label),
            Scratch(self.folder / f"scratch-{folder}", run),
            lambda name, extension: self._place(folder, name, extension),
            tone=result.tone,
            spacing=result.spacing,
            empty_bands=result.raster.empty_bands,
        )
        self.scene.close()
        return {name: self._place(folder, name, extension) for name, extension in extensions.items()}

    def in_frames(self, folder="frames", stored=None):
        scratch = Scratch(self.folder / f"scratch-{folder}")
        self.done = outputs.write_frames(
            self.names, self.plan, self.scene, scratch, lambda *named: self._place(folder, *named), stored
        )
        self.scene.close()
        return {name: self._place(folder, name, extension) for name, extension in self.done.extensions.items()}

    def _place(self, folder, name, extension):
        (self.folder / folder).mkdir(exist_ok=True)
        return self.folder / folder / (name + extension)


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
