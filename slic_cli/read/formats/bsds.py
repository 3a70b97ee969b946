"""The .mat files of the Berkeley Segmentation Data Set, as truth. Each annotation is a band."""

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Raster
from slic_cli.read.file import File
from slic_cli.read.guard import quiet
from slic_cli.read.header import Header, Reader
from slic_cli.read.request import Request

_NOT_BSDS = (
    "it is a MATLAB file, which is only read as the truth of BSDS: load it with scipy.io.loadmat, and save the array "
    "with numpy.save"
)


def open_image(file: File, request: Request) -> Reader:
    if not request.indices:
        raise ImageError(_NOT_BSDS)
    if file.head.startswith(b"MATLAB 7.3"):
        raise ImageError("it is a MATLAB 7.3 file: load it with h5py, and save the array with numpy.save")
    from scipy.io import loadmat  # slow to import

    with quiet():
        contents = loadmat(file.seekable(), variable_names=["groundTruth"])
    if "groundTruth" not in contents:
        raise ImageError(_NOT_BSDS)
    maps = np.stack([one["Segmentation"][0, 0] for one in contents["groundTruth"].ravel()], axis=-1)
    return Header(maps.shape[:2], maps.shape[2], maps.dtype, is_annotations=True), lambda _: Raster(maps)
