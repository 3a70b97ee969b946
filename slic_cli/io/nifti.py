"""NIfTI volumes, through nibabel. Arrays are (k, j, i), which is how the file lies on disk."""

import gzip
from typing import Any, BinaryIO, cast

import numpy as np
from isal import igzip

from slic_cli.errors import ImageError
from slic_cli.io.decoded import Decoded, Placement, Request, usable_spacing
from slic_cli.raster import Array


def is_nifti(head: bytes) -> bool:
    return head[344:347] == b"n+1" or head[4:7] == b"n+2"


def decode(file: BinaryIO, request: Request, *, compressed: bool) -> Decoded:
    stream: Any = gzip.GzipFile(fileobj=file) if compressed else file
    if not is_nifti(head := stream.read(348)):
        raise ImageError("it is compressed, but is no NIfTI volume; unpack it first")
    try:
        import nibabel
    except ImportError:
        raise ImageError("NIfTI files need the nifti extra: pip install nibabel") from None
    stream.seek(0)
    image: Any = (nibabel.Nifti2Image if head[4:7] == b"n+2" else nibabel.Nifti1Image).from_stream(stream)
    shape = (*image.shape, 1, 1, 1)
    request.admit(*shape[:4], bytes_each=image.get_data_dtype().itemsize)
    over_time = request.wants_volume(shape[3], "time points")
    if over_time and shape[2] > 1:
        raise ImageError("it is a series of volumes: use --frames first, or split it")
    # The fifth axis, if any, holds a vector for each voxel.
    stored = np.asarray(image.dataobj).reshape(*shape[:4], -1, order="F")
    is_rgb = stored.dtype.names is not None
    if is_rgb:
        stored = np.concatenate([stored[name] for name in "RGB"], axis=-1)
    volume = (stored[:, :, 0] if over_time else stored[:, :, :, 0]).transpose(2, 1, 0, 3)
    spacing = np.linalg.norm(image.affine[:3, :3], axis=0).round(9)[::-1].tolist()
    if over_time:
        spacing[0] = spacing[2]
    if len(volume) == 1 or (request.reading.frames == "first" and shape[3] == 1):
        volume, spacing = volume[0], spacing[1:]
    return Decoded(volume, is_rgb, placement=Placement("nifti", usable_spacing(spacing), "mm", nifti=image))


def check_same_way_round(companion: Any, image: Any) -> None:
    """An identity affine says nothing: it is what scripts write for an array in the image's own order."""
    import nibabel

    own, wanted = ("".join(map(str, cast("Any", nibabel).aff2axcodes(one.affine))) for one in (companion, image))
    if own != wanted and not np.array_equal(companion.affine, np.eye(4)):
        raise ImageError(f"its axes run {own}, but the image's run {wanted}: reorient it to match")


def encode(values: Array, source: Any) -> bytes:
    """Integers on the grid of the `source` image, as .nii.gz."""
    header = source.header.copy()
    header.extensions.clear()
    header.set_data_dtype(values.dtype)
    header.set_intent("label")
    header["cal_min"] = header["cal_max"] = 0
    # Without an affine of its own, the image keeps the header's qform and sform exactly.
    volume = type(source)(values.T, None, header).to_bytes()
    return bytes(igzip.compress(volume, 3, mtime=0))  # levels 1 and 2 are not reproducible; see png.py
