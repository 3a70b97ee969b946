"""Label and class maps on the grid of a scan: NIfTI through nibabel, and NRRD through SimpleITK."""

from pathlib import Path
from typing import Any

from isal import igzip

from slic_cli.io.header import Placement
from slic_cli.raster import Array


def encode_nifti(values: Array, placement: Placement) -> bytes:
    """As .nii.gz, with the source's affines and units."""
    import nibabel

    source: Any = placement.nifti
    header = source.copy()
    header.extensions.clear()
    header.set_data_dtype(values.dtype)
    header.set_slope_inter(None, None)
    header.set_intent("label")
    header["cal_min"] = header["cal_max"] = 0
    kind: Any = nibabel.Nifti2Image if isinstance(header, nibabel.Nifti2Header) else nibabel.Nifti1Image
    # Without an affine of its own, the image keeps the header's qform and sform exactly.
    volume = kind(values.T, None, header).to_bytes()
    return bytes(igzip.compress(volume, 3, mtime=0))  # levels 1 and 2 are not reproducible; see deflate.py


def write_nrrd(path: Path, values: Array, placement: Placement) -> None:
    """A single DICOM slice becomes a volume of one plane, which keeps its position in the patient."""
    import SimpleITK

    sitk: Any = SimpleITK
    geometry = placement.geometry
    assert geometry is not None
    image = sitk.GetImageFromArray(values.reshape((1,) * (len(geometry.origin) - values.ndim) + values.shape))
    image.SetOrigin(geometry.origin)
    image.SetSpacing(geometry.spacing)
    image.SetDirection(geometry.direction)
    sitk.WriteImage(image, str(path), useCompression=True, compressionLevel=1)
