"""NumPy's .npy and .npz files, from whole arrays or from their pieces."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from typing import IO, Any, NamedTuple

import numpy as np

from slic_cli.raster import Array

_ZIP64_FROM = 1 << 30


class Pieces(NamedTuple):
    """An array too large to hold: its values in C order, some at a time."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    values: Iterable[Array]

    @classmethod
    def of(cls, whole: Array) -> "Pieces":
        return cls(whole.shape, whole.dtype, [whole])


def write_npy_header(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    header = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, shape))}
    np.lib.format.write_array_header_1_0(file, header)


def write_npy(file: IO[bytes], array: Pieces) -> None:
    write_npy_header(file, array.shape, array.dtype)
    for piece in array.values:
        file.write(np.ascontiguousarray(piece, array.dtype).reshape(-1).view(np.uint8).data)


def write_npz(file: IO[bytes], arrays: Mapping[str, Pieces]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.create_system = 3  # Unix, so that the bytes are the same on Windows
            is_large = int(np.prod(array.shape, dtype=np.int64)) * array.dtype.itemsize > _ZIP64_FROM
            with archive.open(entry, "w", force_zip64=is_large) as member:
                write_npy(member, array)


def encode_npy(values: Array) -> bytes:
    file = io.BytesIO()
    write_npy(file, Pieces.of(values))
    return file.getvalue()


def encode_npz(arrays: Mapping[str, Array]) -> bytes:
    file = io.BytesIO()
    write_npz(file, {name: Pieces.of(values) for name, values in arrays.items()})
    return file.getvalue()
