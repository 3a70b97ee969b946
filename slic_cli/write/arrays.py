"""NumPy's .npy and .npz files, from whole arrays or from their pieces."""

import zipfile
from collections.abc import Mapping
from typing import IO

import numpy as np

from slic_cli.raster import Streamed

_ZIP64_FROM = 1 << 30


def write_npy(file: IO[bytes], array: Streamed) -> None:
    header = {"descr": array.dtype.str, "fortran_order": False, "shape": tuple(map(int, array.shape))}
    np.lib.format.write_array_header_1_0(file, header)
    for piece in array.values:
        file.write(np.ascontiguousarray(piece, array.dtype).reshape(-1).view(np.uint8).data)


def write_npz(file: IO[bytes], arrays: Mapping[str, Streamed]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.create_system = 3  # Unix, so that the bytes are the same on Windows
            is_large = int(np.prod(array.shape, dtype=np.int64)) * array.dtype.itemsize > _ZIP64_FROM
            with archive.open(entry, "w", force_zip64=is_large) as member:
                write_npy(member, array)
