"""Painted maps keep the numbers of the truth's text classes, and the type of file and geometry of a scan."""

import csv
import json
import unicodedata
from pathlib import Path
from xml.etree import ElementTree

import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile

from slic_cli import segment_files
from slic_cli.paint.painting import Painting
from tests.support import load, save

HALVES = np.broadcast_to(np.arange(40) // 20, (20, 40)).astype(np.uint8)
NFC, NFD = (unicodedata.normalize(form, "forêt") for form in ("NFC", "NFD"))


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(inputs, count=2, save=("labels",), **options):
    records = list(segment_files(inputs, "run", n_segments=count, save=list(save), jobs=1, **options))
    assert {record["status"] for record in records} == {"done"}, records
    return records


def paint(table, column="value"):
    Painting("run", table, column, "maps", pytest.fail).write(overwrite=True, advance=lambda: None)


def write_table(path, values):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("label,value\n" + "".join(f"{at},{one}\n" for at, one in enumerate(values)), "utf-8")


def legend():
    with open("maps/classes.csv", encoding="utf-8") as file:
        return {int(row["value"]): row["class"] for row in csv.DictReader(file)}


def categories(path):
    return {at: one.text for at, one in enumerate(ElementTree.parse(f"{path}.aux.xml").iter("Category")) if one.text}


def annotate(name, left, right, speck=None):
    """An image of two halves, with a class on each. The speck is too small to win a superpixel."""
    save(Path(f"imgs/{name}.png"), HALVES * 200)
    boxes = [(left, 0, 20), (right, 20, 40)] + [(speck, 2, 4)] * (speck is not None)
    features = [
        {
            "type": "Feature",
            "properties": {"class": text},
            "geometry": {"type": "Polygon", "coordinates": [[[x0, 0], [x1, 0], [x1, 20], [x0, 20], [x0, 0]]]},
        }
        for text, x0, x1 in boxes
    ]
    Path("truth").mkdir(exist_ok=True)
    Path(f"truth/{name}.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def run_with_truth():
    return run("imgs", save=["labels", "features", "snapped"], truth="truth")


@pytest.mark.parametrize(
    ("left", "right", "speck"),
    [
        ("forest", "water", "crop"),
        ("1.1", "1.10", None),
        ("01", "1", "1e0"),
        ("1.10", "1.2", "1.1.1"),
        ("true", "false", None),
        ("NA", "EU", "AF"),
        ("-", "+", "=a"),
        ("a, b", 'c "d"', "B"),
        ("water ", "forest", "crop"),
        (NFD, "water", "crop"),
    ],
)
def test_snapped_and_painted_classes_have_the_same_numbers(left, right, speck):
    annotate("a", left, right, speck)
    run_with_truth()
    paint("run/features", "class")
    painted, names = tifffile.imread("maps/a.tif"), categories("maps/a.tif")
    assert np.array_equal(painted, load("run/snapped/a.png"))
    assert names == categories("run/snapped/a.png")
    assert [names[value].strip() for value in painted[0, [0, -1]]] == [NFC if left == NFD else left.strip(), right]
    assert {value: name.removeprefix("'") for value, name in legend().items()} == names


def test_images_with_different_classes_share_the_numbers():
    annotate("a", "water", NFC)
    annotate("b", NFD, "town", "crop")
    run_with_truth()
    paint("run/features", "class")
    assert legend() == {1: "crop", 2: NFC, 3: "town", 4: "water"}
    for name, ends in (("a", [4, 2]), ("b", [2, 3])):
        assert tifffile.imread(f"maps/{name}.tif")[0, [0, -1]].tolist() == ends
        assert load(f"run/snapped/{name}.png")[0, [0, -1]].tolist() == ends


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["water", "cloud"], ["crop", "forest", "water", "cloud"]),
        (["wet", "dry"], ["dry", "wet"]),
        ([NFC, NFD], [NFC]),
    ],
)
def test_other_classes_follow_those_of_the_truth(values, expected):
    annotate("a", "forest", "water", "crop")
    run_with_truth()
    write_table("a.csv", values)
    paint("a.csv")
    assert legend() == dict(enumerate(expected, 1))
    codes = np.array([expected.index(unicodedata.normalize("NFC", one)) + 1 for one in values])
    assert np.array_equal(tifffile.imread("maps/a.tif"), codes[load("run/labels/a.png")])


@pytest.mark.parametrize(
    ("classes", "first", "second"),
    [
        (["forest", "water"], ["0.5", "7"], ["", ""]),
        (["NA", "EU"], ["0.5", "NA"], ["3", "7"]),
        (["1.5", "2.5"], ["1.5", "2.5"], ["0.5", "7"]),
    ],
)
def test_numbers_stay_numbers_beside_text_classes(classes, first, second):
    for name, values in (("a", first), ("b", second)):
        annotate(name, *classes)
        write_table(f"tables/{name}.csv", values)
    run_with_truth()
    paint("tables")
    for name, values in (("a", first), ("b", second)):
        numbers = np.array([np.nan if one in ("", "NA") else float(one) for one in values])
        np.testing.assert_array_equal(tifffile.imread(f"maps/{name}.tif"), numbers[load(f"run/labels/{name}.png")])


VOLUME = np.random.default_rng(0).integers(0, 900, (6, 20, 24)).astype(np.int16)
COLUMNS = {"whole": [7, 300, 2, 9], "fractions": [0.1, 0.2, -3, 4], "text": ["a", "b", "c", "d"]}


def write_scan(name, values=VOLUME):
    """Oblique and mirrored, so that no default could pass for its geometry."""
    image, axes = SimpleITK.GetImageFromArray(values), values.ndim
    image.SetSpacing((0.5, 0.75, 2)[:axes])
    image.SetOrigin((10, -20, 30)[:axes])
    image.SetDirection(np.array([[0.6, -0.8, 0], [0.8, 0.6, 0], [0, 0, -1]])[:axes, :axes].ravel())
    SimpleITK.WriteImage(image, name)
    return SimpleITK.ReadImage(name)


@pytest.mark.parametrize(
    ("name", "extension", "values", "column", "options"),
    [
        *(("a.nii.gz", ".nii.gz", VOLUME, column, {}) for column in COLUMNS),
        *(("a.nrrd", ".nrrd", VOLUME, column, {}) for column in COLUMNS),
        ("a.nii", ".nii.gz", VOLUME, "fractions", {"window": 16}),
        ("a.nrrd", ".nrrd", VOLUME, "fractions", {"window": 16}),
        ("a.mha", ".nrrd", VOLUME, "whole", {}),
        ("a.nii", ".nii.gz", VOLUME[0], "whole", {}),
        ("a.nii", ".nii.gz", VOLUME[:1], "whole", {}),
        ("a.nrrd", ".nrrd", VOLUME[0], "whole", {}),
        ("a.dcm", ".nrrd", VOLUME[:1], "whole", {}),
    ],
)
def test_a_scan_is_painted_in_its_type_of_file_and_its_place(name, extension, values, column, options):
    scan = write_scan(name, values)
    run(name, 4, **options)
    Path(name).unlink()
    write_table("a.csv", COLUMNS[column])
    paint("a.csv")
    assert {path.name for path in Path("maps").iterdir()} - {"classes.csv"} == {f"a{extension}"}
    painted, labels = (SimpleITK.ReadImage(f"{folder}/a{extension}") for folder in ("maps", "run/labels"))
    assert painted.GetSize() == scan.GetSize()
    for fact in ("GetSpacing", "GetOrigin", "GetDirection"):
        np.testing.assert_allclose(getattr(painted, fact)(), getattr(scan, fact)(), atol=1e-5)
    expected = np.array([1, 2, 3, 4] if column == "text" else COLUMNS[column])[SimpleITK.GetArrayFromImage(labels)]
    assert np.array_equal(SimpleITK.GetArrayFromImage(painted), expected)


def test_a_painted_nifti_keeps_both_affines_and_not_the_scale():
    sheared = np.array([[-1, 0.2, 0, 5], [0, 2, 0, 6], [0, 0, 3, 7], [0, 0, 0, 1]])
    scan = nibabel.Nifti1Image(VOLUME.T, sheared)
    scan.set_qform(np.diag([1, 2, 3, 1]), 1)
    scan.header.set_slope_inter(2, -100)
    scan.to_filename("a.nii")
    run("a.nii", 4)
    write_table("a.csv", [0.5, 1.5, 2.5])
    paint("a.csv")
    painted = nibabel.load("maps/a.nii.gz")
    np.testing.assert_allclose([painted.get_sform(), painted.get_qform()], [sheared, scan.get_qform()], atol=1e-6)
    labels = np.asarray(nibabel.load("run/labels/a.nii.gz").dataobj)
    np.testing.assert_array_equal(painted.get_fdata(), np.array([0.5, 1.5, 2.5, np.nan])[labels])


def test_a_painted_microscope_stack_keeps_its_voxel_size():
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2.0}
    tifffile.imwrite("a.ome.tif", VOLUME, metadata={"axes": "ZYX", **sizes})
    run("a.ome.tif", 4)
    write_table("a.csv", COLUMNS["whole"])
    paint("a.csv")
    with tifffile.TiffFile(next(Path("maps").glob("*.tif"))) as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert {name: pixels[name] for name in sizes} == sizes
