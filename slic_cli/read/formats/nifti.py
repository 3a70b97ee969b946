"""NIfTI, with nibabel for the header. Arrays are (k, j, i), which is how the file lies on disk."""

import gzip
import math
from typing import Any

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import DamagedError, ImageError
from slic_cli.raster import Array, Raster
from slic_cli.read.file import File, read_rows
from slic_cli.read.guard import quiet
from slic_cli.read.header import Header, Reader
from slic_cli.read.placement import in_patient, is_identity
from slic_cli.read.request import Axes, Request

_CIFTI = range(3000, 3100)
# By the low three bits of xyzt_units. Every viewer takes a file that does not say for millimetres.
_UNITS = {1: "m", 3: "µm"}
# NIfTI's first two axes point to the right and the front, and a placement's the other way.
_FROM_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def open_image(file: File, request: Request) -> Reader:
    compressed = file.head.startswith(b"\x1f\x8b")
    stream: Any = gzip.GzipFile(fileobj=file.stream) if compressed else file.stream
    described = _read_header(stream)
    if described["intent_code"] in _CIFTI:
        raise ImageError("it is CIFTI, whose values lie on the brain's surface and on no grid")
    slope, intercept = described.get_slope_inter()
    is_scaled = slope is not None and (slope, intercept) != (1, 0)
    offset, dtype = max(described.get_data_offset(), described.single_vox_offset), described.get_data_dtype()
    lengths = (*described.get_data_shape(), 1, 1, 1, 1)
    # Any axes after the fourth hold a vector for each voxel.
    shape = (math.prod(lengths[4:]), *lengths[3::-1])
    letters, colors = "CTZYX", len(dtype.names or ())
    if colors:
        letters, shape, dtype = letters + "S", (*shape, colors), np.dtype("u1")
    if not compressed and offset + math.prod(shape) * dtype.itemsize > file.size:
        raise DamagedError("the file is truncated; copy it again")
    axes = Axes(letters, shape, request)

    def fetch(box: Box) -> Array:
        if compressed:
            size, volumes = math.prod(shape[2:]) * dtype.itemsize, np.arange(shape[0] * shape[1]).reshape(shape[:2])
            parts = [
                read_rows(stream, offset + at * size, shape[2:], dtype, Box(box[2:]))
                for at in volumes[box[:2]].ravel().tolist()
            ]
            values = (parts[0] if len(parts) == 1 else np.stack(parts)).reshape(box.shape)
            while (
                box[2].stop == shape[2]
                and (axes.frames is None or box[axes.frame_axis].stop == axes.frames)
                and stream.read(1 << 20)
            ):
                pass  # gzip checks its CRC at the end
        else:
            values = file.read_array(offset, shape, dtype, box)
        return values * np.float64(slope) + np.float64(intercept) if is_scaled else values

    across, down, deep = np.linalg.norm(described.get_best_affine()[:3, :3], axis=0).round(9).tolist()
    sizes = axes.of((1, math.nan, deep, down, across))
    matrix = described.get_best_affine() if described["sform_code"] or described["qform_code"] else np.eye(4)
    described.set_slope_inter(None, None)
    described.set_data_offset(0)
    described.extensions.clear()
    unit = _UNITS.get(int(described["xyzt_units"]) & 7, "mm")
    header = Header(
        axes.shape,
        axes.bands,
        np.dtype("f8") if is_scaled else dtype.newbyteorder("="),
        is_rgb=bool(colors),
        frames=axes.frames,
        chunks=None if compressed else (1,) * len(axes.shape),
        stored_pixels=axes.stored_pixels,
        placement=in_patient(
            sizes, unit, _FROM_RAS @ matrix, is_placed=not is_identity(matrix), labels_as=".nii.gz", nifti=described
        ),
        alpha=3 if colors == 4 else None,
    )
    return header, lambda box: Raster(axes.read(fetch, box))


def _read_header(stream: Any) -> Any:
    head = stream.read(348)
    if head[344:347] != b"n+1" and head[4:7] != b"n+2":
        if head[257:262] == b"ustar":
            raise ImageError("it is a compressed tar, which cannot be read in place: make it a plain .tar with gunzip")
        if head.startswith(b"\0\0\0\1"):
            raise ImageError("it is FreeSurfer's MGZ, which slic does not read: convert it to .nii.gz with nib-convert")
        raise ImageError("it is compressed with gzip, but is no NIfTI volume: decompress it with gunzip")
    try:
        import nibabel
    except ImportError:
        raise ImageError("NIfTI files need the nifti extra: pip install nibabel") from None
    stream.seek(0)
    kind: Any = nibabel.Nifti2Header if head[4:7] == b"n+2" else nibabel.Nifti1Header
    with quiet():
        return kind.from_fileobj(stream)
