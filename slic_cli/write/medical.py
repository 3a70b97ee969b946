"""Label and class maps on the grid of a scan, as NIfTI or NRRD. C order here is their order of the reversed axes."""

import io
from typing import Any, BinaryIO

import numpy as np
from isal import igzip

from slic_cli.raster import Array, Streamed
from slic_cli.read.placement import Placement


def write_nifti(file: BinaryIO, array: Streamed, placement: Placement) -> None:
    """As .nii.gz, with the source's affines and units."""
    header = placement.nifti.copy()
    header.extensions.clear()
    # A single slice keeps its third axis, since tools compare a map's shape with its scan's.
    own = header.get_data_shape()[:3]
    header.set_data_shape(own if own == (*array.shape[::-1], 1) else array.shape[::-1])
    header.set_data_dtype(array.dtype)
    header.set_data_offset(header.single_vox_offset)
    header.set_slope_inter(1, 0)
    header.set_intent("none" if array.dtype.kind == "f" else "label")
    header["cal_min"] = header["cal_max"] = 0
    header.write_to(start := io.BytesIO())
    _write_gzip(file, start.getvalue(), array._replace(dtype=header.get_data_dtype()))


def write_nrrd(file: BinaryIO, array: Streamed, placement: Placement) -> None:
    """A single DICOM slice becomes a volume of one plane, which keeps its position in the patient."""
    assert placement.matrix is not None
    *steps, origin = map(_vector, placement.matrix[:-1].T)
    fields = {
        "type": {"float32": "float", "float64": "double"}.get(array.dtype.name, array.dtype.name),
        "dimension": len(steps),
        **({"space": "left-posterior-superior"} if len(steps) == 3 else {"space dimension": 2}),
        "sizes": " ".join(map(str, (*array.shape[::-1], 1)[: len(steps)])),
        "space directions": " ".join(steps),
        "space origin": origin,
        "kinds": " ".join(["domain"] * len(steps)),
        "endian": "little",
        "encoding": "gzip",
    }
    if placement.unit:
        fields["space units"] = " ".join(['"' + placement.unit.replace("µ", "u") + '"'] * len(steps))
    file.write("".join(["NRRD0004\n", *(f"{name}: {value}\n" for name, value in fields.items()), "\n"]).encode())
    _write_gzip(file, b"", array._replace(dtype=array.dtype.newbyteorder("<")))


def _vector(values: Array) -> str:
    return f"({','.join(map(repr, values.tolist()))})"


def _write_gzip(file: BinaryIO, start: bytes, array: Streamed) -> None:
    # Levels 1 and 2 are not reproducible; see deflate.py.
    stream: Any = igzip.IGzipFile("", "wb", 3, file, mtime=0)  # type: ignore[no-untyped-call]
    with stream:
        stream.write(start)
        for piece in array.values:
            stream.write(np.ascontiguousarray(piece, array.dtype).reshape(-1).view(np.uint8).data)
