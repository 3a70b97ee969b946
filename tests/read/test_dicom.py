"""DICOM files and series whose right values are obvious."""

import shutil

import numpy as np
import pytest

from slic_cli import segment_files
from slic_cli.errors import ImageError
from slic_cli.options import Reading
from slic_cli.read.find.discover import discover
from slic_cli.read.scene import Scene
from slic_cli.settings import Settings
from tests.read.samples import read, scene
from tests.support import load

pydicom = pytest.importorskip("pydicom")
RAMP = np.add.outer(np.arange(24), 3 * np.arange(30)).astype(np.uint16)
AXIAL = [1, 0, 0, 0, 1, 0]


def dicom(path, values=RAMP, model="MONOCHROME2", series="1.2.3", **tags):
    one = pydicom.Dataset()
    one.set_pixel_data(values, model, 12)
    one.SOPClassUID, one.SeriesInstanceUID = pydicom.uid.CTImageStorage, series
    one.update(tags)
    path.parent.mkdir(exist_ok=True)
    one.save_as(path, enforce_file_format=True)
    return path


def item(**tags):
    (one := pydicom.Dataset()).update(tags)
    return [one]


def series(folder, extension="", orientation=AXIAL, **tags):
    for number, depth in enumerate((2, 0, 3, 1)):
        place = {"ImagePositionPatient": [10, 20, 2.5 * depth], "ImageOrientationPatient": orientation}
        dicom(folder / f"IM{number}{extension}", RAMP + depth, PixelSpacing=[0.5, 0.75], **place, **tags)
    return folder


def found_in(path):
    return discover([str(path)], None, lambda _: False)


def test_a_folder_of_slices_is_one_volume(tmp_path):
    (image,) = found_in(series(tmp_path, RescaleIntercept=-1024, RescaleSlope=2)).inputs
    raster = Scene(image, Reading(), Settings()).read()
    assert (image.stem, raster.spacing) == (tmp_path.name, (2.5, 0.5, 0.75))
    assert np.array_equal(raster.pixels[..., 0], 2 * (RAMP + np.arange(4)[:, None, None]) - 1024)
    (tmp_path / "IM3").unlink()
    with pytest.raises(ImageError, match="missing, repeated"):
        read(tmp_path)


@pytest.mark.parametrize("kept", [0, 300, -100])
def test_a_last_slice_that_is_cut_short_is_not_left_out(tmp_path, kept):
    last = series(tmp_path, ".dcm") / "IM2.dcm"
    last.write_bytes(last.read_bytes()[:kept])
    (image,) = found_in(tmp_path).inputs
    with pytest.raises(ImageError, match=r"IM2\.dcm"):
        Scene(image, Reading(), Settings()).read()


@pytest.mark.parametrize("extension", ["", ".dcm"])
@pytest.mark.parametrize(("kind", "inside"), [("zip", "."), ("zip", "ct"), ("tar", "ct")])
def test_a_series_in_an_archive_is_that_of_its_folder(tmp_path, extension, kind, inside):
    folder = series(tmp_path / "ct", extension)
    archive = shutil.make_archive(tmp_path / "ct", kind, folder if inside == "." else tmp_path, inside)
    (unpacked,) = segment_files(folder, tmp_path / "a", n_segments=6, save="labels,features")
    (packed,) = segment_files(archive, tmp_path / "b", n_segments=6, save="labels,features")
    assert packed["outputs"] == unpacked["outputs"]
    for path in packed["outputs"].values():
        assert (tmp_path / "a" / path).read_bytes() == (tmp_path / "b" / path).read_bytes()
    (again,) = segment_files(archive, tmp_path / "b", n_segments=6, save="labels,features")
    assert again["status"] == "skipped"


def test_a_picture_beside_a_series_is_counted(tmp_path):
    dicom(series(tmp_path) / "xray.dcm", series="1.2.30")
    assert (len((found := found_in(tmp_path)).inputs), found.passed_over) == (1, 1)


def test_monochrome1_keeps_its_values_and_is_shown_inverted(tmp_path):
    path = dicom(tmp_path / "a.dcm", model="MONOCHROME1")
    assert np.array_equal(read(path).pixels[..., 0], RAMP)
    (record,) = segment_files(path, tmp_path / "out", n_segments=9, save="mean")
    shown = load(tmp_path / "out" / record["outputs"]["mean"])
    assert shown[0, 0].min() > 200 > 50 > shown[-1, -1].max()


@pytest.mark.parametrize("tag", ["PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"])
def test_the_pixel_size_of_a_radiograph(tmp_path, tag):
    assert read(dicom(tmp_path / "a.dcm", **{tag: [0.16, 0.2]})).metres == pytest.approx((0.16e-3, 0.2e-3))
    assert read(dicom(tmp_path / "b.dcm")).metres is None


def test_the_labels_of_a_tilted_series_lie_on_its_slices(tmp_path):
    itk = pytest.importorskip("SimpleITK")
    series(tmp_path / "ct", orientation=[1, 0, 0, 0, 0.96, -0.28])
    (record,) = segment_files(tmp_path / "ct", tmp_path / "out", n_segments=4, save="labels")
    labels = itk.ReadImage(str(tmp_path / "out" / record["outputs"]["labels"]))
    assert labels.TransformIndexToPhysicalPoint((0, 10, 3)) == pytest.approx((10, 20 + 4.8, 7.5 - 1.4))


@pytest.mark.parametrize("depths", [(0, 4, 2, 6), (6, 4, 2, 0), (0, 2, 0, 2)])
def test_the_frames_of_an_enhanced_file_are_sorted_and_rescaled(tmp_path, depths):
    frames = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, depth]),
            PixelValueTransformationSequence=item(RescaleSlope=1.5 + depth, RescaleIntercept=0),
        )[0]
        for depth in depths
    ]
    common = item(
        PixelMeasuresSequence=item(PixelSpacing=[0.5, 0.5]),
        PlaneOrientationSequence=item(ImageOrientationPatient=AXIAL),
    )
    groups = {"SharedFunctionalGroupsSequence": common, "PerFrameFunctionalGroupsSequence": frames}
    path = dicom(tmp_path / "a.dcm", np.stack([RAMP] * 4), **groups)
    if len(set(depths)) < 4:
        with pytest.raises(ImageError, match="repeated"):
            read(path)
    else:
        assert read(path).spacing == (2, 0.5, 0.5)
        assert np.array_equal(read(path).pixels[..., 0], RAMP * np.array([1.5, 3.5, 5.5, 7.5])[:, None, None])


def test_frames_without_a_position_are_no_volume(tmp_path):
    path = dicom(tmp_path / "a.dcm", np.stack([RAMP, RAMP + 1]))
    with pytest.raises(ImageError, match="2 frames"):
        read(path)
    with scene(path, frames="each") as opened:
        assert np.array_equal(opened.read_frames(range(1, 2))[0].pixels[..., 0], RAMP + 1)


def test_padding_is_missing(tmp_path):
    values = np.where(RAMP < 20, -2000, RAMP.astype(int)).astype(np.int16)
    path = dicom(tmp_path / "a.dcm", values, PixelPaddingValue=-2000, RescaleIntercept=-1024, RescaleSlope=1)
    assert np.array_equal(read(path).valid, RAMP >= 20)
    assert read(path, nodata="none").valid is None


def test_a_slide_is_refused(tmp_path):
    with pytest.raises(ImageError, match="DICOM slide"):
        read(dicom(tmp_path / "a.dcm", np.stack([RAMP] * 4), TotalPixelMatrixColumns=60))


@pytest.mark.parametrize("crop", [np.s_[:, :, :], np.s_[3:20, 2:, 1:]], ids=["whole", "cropped"])
def test_a_nifti_mask_is_laid_on_a_series_by_its_geometry(tmp_path, crop):
    nibabel = pytest.importorskip("nibabel")
    keep, expected = np.random.default_rng(0).random((30, 24, 4)) < 0.5, np.zeros((30, 24, 4), bool)
    expected[crop] = keep[crop]
    to_ras = np.array([[-0.75, 0, 0, -10], [0, -0.5, 0, -20], [0, 0, 2.5, 0], [0, 0, 0, 1]])
    mask = nibabel.Nifti1Image(keep.astype(np.uint8), to_ras).slicer[crop]
    mask.as_reoriented([[1, -1], [2, 1], [0, -1]]).to_filename(tmp_path / "mask.nii")
    assert np.array_equal(read(series(tmp_path / "ct"), mask=tmp_path / "mask.nii").valid, expected.T)
