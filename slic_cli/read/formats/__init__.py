"""The table of formats. To add one, write a module here with `open_image(file, request) -> Reader`, and give it a row.

A file's content picks the row. Extensions only say which files in a folder are tried. A module, and so its library,
is imported when the first file needs it.
"""

import re
from typing import NamedTuple

from slic_cli.errors import DamagedError, ImageError


class Format(NamedTuple):
    """`signature` is a regular expression for the first bytes of a file.

    has_series      whether the module itself picks among a file's images
    takes_sidecars  whether GDAL may find a place, nodata or a mask for it in other files
    """

    module: str
    signature: bytes
    extensions: str
    has_series: bool = False
    takes_sidecars: bool = False


GDAL = Format(
    "gdal", rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51|EHFA_HEADER_TAG|[^\0]*<VRTDataset", "jp2 j2k vrt", has_series=True
)
# Some DICOM files also begin like a TIFF, so this comes before it.
_DICOM = Format("dicom", rb".{128}DICM", "dcm dicom ima", has_series=True)
FORMATS = (
    Format("png", rb"\x89PNG", "png apng", takes_sidecars=True),
    Format("jpeg", rb"\xff\xd8\xff", "jpg jpeg jpe jfif mpo", takes_sidecars=True),
    _DICOM,
    Format("itk", rb"NRRD000|(\w+ *=[^\n]*\n)*NDims *=", "nrrd nhdr mha mhd"),
    Format(
        "tiff", rb"II[*+]\0|MM\0[*+]", "tif tiff btf tf2 tf8 svs ndpi scn qptiff", has_series=True, takes_sidecars=True
    ),
    Format("arrays", rb"\x93NUMPY|PK\x03\x04.{26}[^\0]{1,200}?\.npy", "npy", has_series=True),
    Format("nifti", rb"\x1f\x8b|.{344}n\+1\0|.{4}n\+2\0", "nii nii.gz"),
    GDAL,
    Format("heic", rb".{4}ftyp(?!.{0,28}avi[fs])(hei[cxms]|hev[cx]|mif1|msf1)", "heic heif hif"),
    Format("pictures", rb"BM|GIF8|P[1-6f]\s|RIFF.{4}WEBP", "webp bmp gif pnm pbm pgm ppm", takes_sidecars=True),
    Format("pictures", rb".{4}ftyp.{0,28}avi[fs]", "avif"),
    Format("bsds", rb"MATLAB", ""),
)
EXTENSIONS = frozenset(f".{ending}" for row in FORMATS for ending in row.extensions.split())
# Raw bytes, which are an image if a .hdr lies beside them.
RAW_EXTENSIONS = ("", ".raw", ".img", ".dat", ".bin", ".bsq", ".bil", ".bip", ".envi")
VECTOR_EXTENSIONS = (".geojson", ".json", ".gpkg", ".shp")
# For each kind of input that is a folder.
FOLDER_FORMATS = {
    "store": Format("ome_zarr", b"", "", has_series=True),
    "stack": Format("band_files", b"", "", has_series=True),
    "series": _DICOM,
}

_BIOFORMATS = "convert it to OME-TIFF with Bio-Formats' bfconvert"
_GDAL = "convert it to GeoTIFF with gdal_translate"
VIPS = 'convert it with libvips: vips tiffsave "SLIDE[rgb]" OUT.tif --tile --pyramid --bigtiff'
_NIBABEL = "convert it to .nii.gz with nibabel's nib-convert"
_DEVELOP = "develop it, and export a TIFF"
PAIR_HEADER = rb"[\x5c\x1c][\x01\x02]\0\0|\0\0[\x01\x02][\x5c\x1c]"
_EXPORT = "export it as PNG or TIFF"
_RAW_CAMERAS = ("nef", "nrw", "arw", "sr2", "pef", "srw", "3fr", "iiq", "erf", "dcr", "kdc", "mef")
# Sound files that we do not read: signature, what it is, and what helps.
_OTHERS = (
    (rb"ZISRAWFILE", "a Zeiss CZI", _BIOFORMATS),
    (rb"\xda\xce\xbe\x0a", "a Nikon ND2", _BIOFORMATS),
    (rb"\x70\0\0\0.{4}\x2a", "a Leica LIF", _BIOFORMATS),
    (rb"\xd0\xcf\x11\xe0", "an OLE container, such as OIB or ZVI", _BIOFORMATS),
    (rb".{208}MAP ", "an MRC map", _BIOFORMATS),
    (rb"\x89HDF|\x0e\x03\x13\x01|CDF[\x01\x02\x05]", "an HDF or netCDF file", f"{_GDAL}, or save the array as .npy"),
    (rb"GRIB|NITF|SIMPLE  =|(?i:ncols)\s", "a GRIB, NITF, FITS or ASCII grid", _GDAL),
    (
        rb"SQLite format 3",
        "a GeoPackage or another database",
        f"polygons go to --mask or --truth; for a raster, {_GDAL}",
    ),
    (rb"ENVI\s", "an ENVI header", "give the data file that lies beside it"),
    (PAIR_HEADER, "an Analyze or NIfTI pair", _NIBABEL),
    (rb"# === DATA DESCRIPTION FILE|\s*type *= *\w+-attribute", "a PAR/REC or AFNI header", _NIBABEL),
    (rb"MATRIX7", "an ECAT scan", "convert it with dcm2niix"),
    (
        rb"\x08\0[\0-\x20]\0|\0\x08\0[\0-\x20][A-Z]{2}",
        "DICOM without its file header",
        "save it again with dcmconv, of DCMTK",
    ),
    (rb"\xff\x0a|\0\0\0\x0cJXL ", "a JPEG XL", "convert it to PNG with djxl"),
    (rb"8BPS", "a Photoshop document", _EXPORT),
    (rb"\x76\x2f\x31\x01|#\?RADIANCE|#\?RGBE|PF\s", "an OpenEXR, Radiance or PFM image", "save it as a float TIFF"),
    (rb"\0\0\x01\0|qoif|DDS |P7\s", "an ICO, QOI, DDS or PAM image", _EXPORT),
    (rb"%PDF|%!PS|[^\0]*<svg", "a PDF, PostScript or SVG drawing", _EXPORT),
    (rb"FUJIFILMCCD|IIR[OS]|IIU\0|.{4}ftypcrx ", "a camera's raw file", _DEVELOP),
    (rb".{4}ftyp|RIFF.{4}AVI |\x1a\x45\xdf\xa3", "a video", "extract its frames with ffmpeg"),
    (rb"PK\x03\x04|.{257}ustar", "an archive", "give it as an argument, named .zip or .tar"),
)
# These have no signature of their own. Most begin like a TIFF or a JPEG, which is only their thumbnail.
_BY_EXTENSION = {
    ".vsi": ("an Olympus VSI slide", _BIOFORMATS),
    ".ims": ("an Imaris file", _BIOFORMATS),
    ".mnc": ("a MINC scan", _NIBABEL),
    ".rec": ("the data of a PAR/REC pair, or an MRC map", f"{_NIBABEL}, or {_BIOFORMATS}"),
    ".brik": ("the data of an AFNI pair", _NIBABEL),
    ".mrxs": ("a MIRAX slide", VIPS),
    **{f".{ending}": ("a camera's raw file", _DEVELOP) for ending in _RAW_CAMERAS},
}
_SIGNATURES = [(re.compile(row.signature, re.DOTALL).match, row) for row in FORMATS]


def format_of(head: bytes, extension: str = "") -> Format:
    """The format of a file which starts with these bytes."""
    if extension in _BY_EXTENSION:
        raise _refusal(*_BY_EXTENSION[extension])
    for matches, row in _SIGNATURES:
        if matches(head):
            return row
    for signature, what, remedy in _OTHERS:
        if re.match(signature, head, re.DOTALL):
            raise _refusal(what, remedy)
    raise DamagedError(f"it is not an image of a supported type: {_EXPORT}")


def _refusal(what: str, remedy: str) -> ImageError:
    return ImageError(f"it is {what}, which slic does not read as an image: {remedy}")
