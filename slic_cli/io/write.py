"""Arrays to the bytes of a file. The same array always gives the same bytes: no file holds a date or a random id."""

import io
import uuid
import zipfile
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib

from slic_cli.errors import ImageError
from slic_cli.io import nifti
from slic_cli.io.decoded import Placement
from slic_cli.io.png import encode_png
from slic_cli.raster import Array

_NODATA = 42113
_JPEG_QUALITY, _JPEG_LONGEST = 92, 65_500
_OME_UNITS = {"nm": "nm", "mm": "mm", "cm": "cm", "m": "m", "meter": "m", "inch": "in", "pixel": "pixel"}


class Encoded(NamedTuple):
    extension: str
    data: bytes


def encode_labels(labels: Array, start: int, count: int, placement: Placement, form: str | None) -> Encoded:
    """`count` ids from `start`. In an unsigned file an invalid -1 becomes the type's largest value."""
    if form == "npy":
        return Encoded(".npy", _npy(labels))
    dtype = np.uint16 if start + count <= 65_535 else np.uint32
    if form == "png" and (labels.ndim == 3 or dtype is np.uint32):
        raise ImageError("a PNG holds neither a volume nor ids from 65,535 up: use --label-format tiff or npy")
    values = labels.astype(dtype)
    if form == "png" or (form is None and _fits_png(values, placement) and not placement.geotags):
        return Encoded(".png", encode_png(values))
    if form is None and placement.container == "nifti":
        return Encoded(".nii.gz", nifti.encode(values, placement.nifti))
    return Encoded(".tif", _tiff(values, placement, nodata=0 if start else int(np.iinfo(dtype).max)))


def encode_classes(classes: Array, palette: Array | None, placement: Placement) -> Encoded:
    if classes.dtype not in (np.uint8, np.uint16):
        low, high = int(classes.min()), int(classes.max())
        classes = classes.astype(
            np.result_type(np.min_scalar_type(low), np.min_scalar_type(-high - 1 if low < 0 else high))
        )
    if palette is not None and len(palette) <= classes.max():
        palette = np.pad(palette, ((0, int(classes.max()) + 1 - len(palette)), (0, 0)))
    if _fits_png(classes, placement):
        return Encoded(".png", encode_png(classes, palette if classes.dtype == np.uint8 else None))
    if placement.container == "nifti":
        return Encoded(".nii.gz", nifti.encode(classes, placement.nifti))
    return Encoded(".tif", _tiff(classes, placement))


def encode_picture(picture: Array, axes: int, placement: Placement, form: str) -> Encoded:
    """An 8-bit grey or RGB picture with `axes` spatial axes. A volume's is a TIFF stack."""
    if axes == 3:
        return Encoded(".tif", _tiff(picture, placement, is_rgb=picture.ndim == 4))
    if form == "png":
        return Encoded(".png", encode_png(picture))
    if max(picture.shape) > _JPEG_LONGEST:
        raise ImageError(f"a JPEG is at most {_JPEG_LONGEST:,} pixels long: use --render-format png")
    import imageio.v3 as iio  # slow to import

    return Encoded(".jpg", iio.imwrite("<bytes>", picture, plugin="pillow", extension=".jpg", quality=_JPEG_QUALITY))


def encode_table(columns: dict[str, Array]) -> Encoded:
    """CSV with every digit. Names and numbers need no quoting."""
    cells = (map(repr, values.tolist()) for values in columns.values())
    return Encoded(".csv", "\n".join([",".join(columns), *map(",".join, zip(*cells, strict=True)), ""]).encode())


def encode_arrays(arrays: dict[str, Array]) -> Encoded:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, values in arrays.items():
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), _npy(values))
    return Encoded(".npz", buffer.getvalue())


def _fits_png(values: Array, placement: Placement) -> bool:
    return values.ndim == 2 and values.dtype in (np.uint8, np.uint16) and placement.container != "nifti"


def _npy(values: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, values, allow_pickle=False)
    return buffer.getvalue()


def _tiff(values: Array, placement: Placement, *, is_rgb: bool = False, nodata: int | None = None) -> bytes:
    import tifffile  # slow to import

    options: dict[str, Any] = {"metadata": None}
    if values.ndim - is_rgb == 3:
        options = _stack_options(values, placement, "ZYXS" if is_rgb else "ZYX")
    if placement.geotags:
        options["extratags"] = [*placement.geotags, *([] if nodata is None else [(_NODATA, "s", 0, str(nodata), True)])]
    buffer = io.BytesIO()
    photometric = "rgb" if is_rgb else "minisblack"
    tifffile.imwrite(
        buffer,
        values,
        photometric=photometric,
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
        **options,
    )
    return buffer.getvalue()


def _stack_options(values: Array, placement: Placement, axes: str) -> dict[str, Any]:
    """ImageJ's format, or OME where the source was OME or ImageJ cannot hold the type."""
    spacing, unit = placement.spacing, placement.unit
    if placement.container != "ome" and values.dtype in (np.uint8, np.uint16):
        metadata: dict[str, Any] = {"axes": axes} | ({"unit": unit.replace("µ", "u")} if unit else {})
        if spacing is None:
            return {"imagej": True, "metadata": metadata}
        resolution = (1 / spacing[2], 1 / spacing[1])
        return {"imagej": True, "resolution": resolution, "metadata": metadata | {"spacing": spacing[0]}}
    metadata = {"axes": axes, "UUID": str(uuid.UUID(int=isal_zlib.crc32(values.data), version=4))}
    for axis, size in zip("ZYX", spacing or (), strict=False):
        metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": _OME_UNITS.get(unit or "", "µm")}
    return {"ome": True, "metadata": metadata}
