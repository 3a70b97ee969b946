"""Label and class maps on the grid of a scan: NIfTI through nibabel, and NRRD through SimpleITK."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from isal import igzip

from slic_cli.raster import Array, Streamed
from slic_cli.read.placement import Placement


def write_nifti(file: BinaryIO, array: Streamed, placement: Placement) -> None:
    """As .nii.gz, with the source's affines and units. C order here is NIfTI's order of the reversed axes."""
    header = placement.nifti.copy()
    header.extensions.clear()
    header.set_data_shape(array.shape[::-1])
    header.set_data_dtype(array.dtype)
    header.set_data_offset(header.single_vox_offset)
    header.set_slope_inter(1, 0)
    header.set_intent("label")
    header["cal_min"] = header["cal_max"] = 0
    # Levels 1 and 2 are not reproducible; see deflate.py.
    stream: Any = igzip.IGzipFile("", "wb", 3, file, mtime=0)  # type: ignore[no-untyped-call]
    with stream:
        header.write_to(stream)
        for piece in array.values:
            stream.write(np.ascontiguousarray(piece, header.get_data_dtype()).reshape(-1).view(np.uint8).data)


def write_nrrd(path: Path, values: Array, placement: Placement) -> None:
    """A single DICOM slice becomes a volume of one plane, which keeps its position in the patient."""
    import SimpleITK

    sitk: Any = SimpleITK
    assert placement.matrix is not None
    steps, origin = placement.matrix[:-1, :-1], placement.matrix[:-1, -1]
    image = sitk.GetImageFromArray(values.reshape((1,) * (len(origin) - values.ndim) + values.shape))
    image.SetOrigin(origin.tolist())
    image.SetSpacing((spacing := np.linalg.norm(steps, axis=0)).tolist())
    image.SetDirection((steps / spacing).ravel().tolist())
    sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
