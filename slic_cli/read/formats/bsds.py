"""The .mat files of the Berkeley Segmentation Data Set, as truth. Each annotation is a band."""

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.raster import Raster
from slic_cli.read.file import File
from slic_cli.read.guard import quiet
from slic_cli.read.header import Header, Reader
from slic_cli.read.request import Request


def open_image(file: File, request: Request) -> Reader:
    if not request.indices:
        raise ImageError("it is a MATLAB file, which is only read as --truth: save the image as TIFF or .npy")
    from scipy.io import loadmat  # slow to import

    with quiet():
        contents = loadmat(file.seekable(), variable_names=["groundTruth"])
    if "groundTruth" not in contents:
        raise ImageError("it has no groundTruth, as BSDS files have")
    maps = np.stack([one["Segmentation"][0, 0] for one in contents["groundTruth"].ravel()], axis=-1)
    return Header(maps.shape[:2], maps.shape[2], maps.dtype, is_annotations=True), lambda _: Raster(maps)
