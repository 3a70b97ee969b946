"""Every image that pydicom and nibabel ship either agrees with that library, or is refused by name."""

import gzip
import re
import warnings
from pathlib import Path

import numpy as np
import pytest

from slic_cli.errors import ImageError
from tests.read.samples import scene

pydicom, nibabel = pytest.importorskip("pydicom"), pytest.importorskip("nibabel")
PYDICOM, NIBABEL = Path(pydicom.__file__).parent / "data/test_files", Path(nibabel.__file__).parent
NAMES = "mosaic|slide|without its file header|PAR/REC|AFNI|MINC|Analyze or NIfTI pair|CIFTI|MGZ|ECAT"
DAMAGED = ("MR_truncated.dcm", "badVR.dcm", "JPEG2000-embedded-sequence-delimiter.dcm")


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings(action="ignore"):
        yield


def ours(path, **options):
    """The header and pixels, or None if the file is refused as it should be."""
    try:
        with scene(path, **options) as opened:
            return opened.header, opened.read().pixels
    except ImageError as error:
        problem = str(error)
    assert re.search("damaged" if path.name in DAMAGED else NAMES, problem), problem
    return None


def dicom_values(path):
    """pydicom's, or GDCM's where pydicom has no decoder."""
    dataset = pydicom.dcmread(path)
    try:
        values = pydicom.pixels.pixel_array(dataset, decoding_plugin="" if "JPEG" not in syntax(dataset) else "pillow")
    except (RuntimeError, ValueError):
        itk = pytest.importorskip("SimpleITK")
        return itk.GetArrayFromImage(itk.ReadImage(str(path)))
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return pydicom.pixels.apply_color_lut(values, dataset)
    return pydicom.pixels.apply_modality_lut(values, dataset) * float(dataset.get("DoseGridScaling", 1))


def syntax(dataset):
    return dataset.file_meta.TransferSyntaxUID.name


@pytest.mark.parametrize("folder", [PYDICOM, PYDICOM / "dicomdirtests", NIBABEL], ids=lambda folder: folder.name)
def test_dicom_files(folder):
    paths = folder.rglob("[0-9]*") if folder.name == "dicomdirtests" else folder.rglob("*.dcm")
    agreed = 0
    for path in filter(Path.is_file, paths):
        dataset = pydicom.dcmread(path, force=True)
        if "Rows" not in dataset or not (found := ours(path, frames="volume")):
            continue
        (header, pixels), expected = found, dicom_values(path)
        assert np.squeeze(pixels).shape == np.squeeze(expected).shape, path
        assert np.allclose(np.squeeze(pixels), np.squeeze(expected)), path
        if dataset.get("PixelSpacing"):
            assert np.allclose(header.placement.spacing[-2:], np.array(dataset.PixelSpacing, float)), path
        if dataset.get("ImagePositionPatient") and dataset.get("ImageOrientationPatient"):
            across, down = np.reshape(dataset.ImageOrientationPatient, (2, 3)) * np.c_[dataset.PixelSpacing[::-1]]
            expected = dataset.ImagePositionPatient + 3 * across + 5 * down
            assert np.allclose((header.placement.matrix @ [3, 5, 0, 1])[:3], expected), path
        agreed += 1
    assert agreed


def test_an_enhanced_file_lies_where_nibabel_puts_it(tmp_path):
    from nibabel.nicom.dicomwrappers import wrapper_from_file

    (path := tmp_path / "a.dcm").write_bytes(
        gzip.decompress((NIBABEL / "nicom/tests/data/philips_mprage.dcm.gz").read_bytes())
    )
    (header, pixels), theirs = ours(path), wrapper_from_file(path)
    assert np.allclose(
        pixels[..., 0], theirs.get_data().transpose(2, 0, 1)[::-1]
    )  # it numbers the slices the other way
    corners = np.array([[0, 0, 0, 1], [200, 9, 0, 1], [7, 100, 175, 1]]).T
    columns, rows, planes, ones = corners
    assert np.allclose(
        header.placement.matrix @ corners, theirs.affine @ [rows, columns, 175 - planes, ones], atol=0.01
    )


def test_the_images_of_nibabel():
    agreed = 0
    for path in (NIBABEL / "tests/data").iterdir():
        if not re.search(r"\.(nii(\.gz)?|hdr|PAR|REC|HEAD|BRIK|mnc|mgz|v)$", path.name):
            continue
        if found := ours(path, frames="each"):
            (header, pixels), theirs = found, nibabel.load(path)
            expected = theirs.get_fdata().reshape(*theirs.shape[:3], -1)[..., 0].T
            assert np.allclose(pixels[..., 0], expected, equal_nan=True), path
            assert np.allclose(header.placement.spacing, theirs.header.get_zooms()[2::-1], atol=1e-4), path
            assert np.allclose(np.diag([-1, -1, 1, 1]) @ header.placement.matrix, theirs.affine), path
            agreed += 1
    assert agreed >= 5
