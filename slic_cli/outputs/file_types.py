"""The type of each file and of its pixels.

An extension follows from the scene's header, the format that was asked for, and the number of superpixels.
"""

from typing import Any

import numpy as np

from slic_cli.classes import Classes
from slic_cli.errors import ImageError
from slic_cli.read.scene import Scene
from slic_cli.regions.votes import snapped_type
from slic_cli.write.class_colors import class_palette
from slic_cli.write.pixels import PixelType
from slic_cli.write.raster import ZARR
from slic_cli.write.shapes import has_longitudes

SCAN_EXTENSIONS = (".nii.gz", ".nrrd")
_JPEG_LONGEST = 65_500


def expected_count(scene: Scene) -> int:
    """A mask, or pixels without a value, can make the real count differ."""
    header, settings = scene.header, scene.settings
    if settings.n_segments is not None:
        return min(settings.n_segments, header.pixels)
    return round(header.pixels / float(settings.in_pixels(header.placement.metres).size or 1) ** len(header.shape))


def _is_stack(scene: Scene) -> bool:
    return len(scene.header.extent) > 2


def _needs_tiff(scene: Scene) -> bool:
    return _is_stack(scene) or scene.header.placement.is_georeferenced or scene.is_windowed


def _ids_fit_16_bits(scene: Scene, count: int) -> bool:
    """The largest value is kept for invalid pixels."""
    return scene.settings.start_label + count <= 65_535


def label_extension(scene: Scene, form: str | None, count: int) -> str:
    if form == "png" and (_is_stack(scene) or not _ids_fit_16_bits(scene, count)):
        raise ImageError("a PNG holds neither a stack nor ids from 65,535 up: use --label-format tiff or npy")
    if form is not None:
        return {"png": ".png", "tiff": ".tif", "npy": ".npy"}[form]
    own = scene.header.placement.labels_as
    if own is not None and (scene.header.frames is None or own == ".npy"):
        return own
    return ".tif" if _needs_tiff(scene) or not _ids_fit_16_bits(scene, count) else ".png"


def label_pixels(scene: Scene, extension: str, count: int) -> PixelType:
    # QuPath cannot open unsigned 32-bit pixels.
    is_for_qupath = extension == ZARR or (
        scene.is_windowed and extension == ".tif" and not scene.header.placement.is_georeferenced
    )
    wide = np.int32 if is_for_qupath else np.uint32
    dtype: np.dtype[Any] = np.dtype(
        np.int32 if extension == ".npy" else np.uint16 if _ids_fit_16_bits(scene, count) else wide
    )
    invalid = scene.settings.start_label - 1
    return PixelType(dtype, nodata=invalid if dtype.kind == "i" else invalid % (1 << 8 * dtype.itemsize))


def render_extension(scene: Scene, form: str | None, count: int) -> str:
    if form != "jpg" or _is_stack(scene):
        return lossless_extension(scene, form, count)
    if max(scene.header.shape) > _JPEG_LONGEST:
        raise ImageError(f"a JPEG is at most {_JPEG_LONGEST:,} pixels long: use --render-format png or tiff")
    return ".jpg"


def lossless_extension(scene: Scene, form: str | None, _count: int) -> str:
    return ".tif" if _is_stack(scene) or form == "tiff" or (form != "png" and _needs_tiff(scene)) else ".png"


def class_extension(scene: Scene, form: str | None, count: int) -> str:
    """For classes that a PNG could hold. Others go to a TIFF in its place."""
    own = scene.header.placement.labels_as
    return own if own in SCAN_EXTENSIONS and scene.header.frames is None else lossless_extension(scene, form, count)


def class_pixels(scene: Scene, extremes: Classes, ignore: int | None, extension: str) -> PixelType:
    """`extremes` stands for the whole truth, with its lowest and highest class, and a gap if it has any."""
    if extremes.is_color_coded:
        return PixelType(np.dtype(np.uint8), is_rgb=True)
    dtype, palette = snapped_type(extremes, ignore), extremes.palette
    nodata = extremes.nodata if extremes.labelled is None else extremes.no_class(ignore)
    low, high = (pick([*extremes.numbers.tolist(), nodata or 0]) for pick in (min, max))
    if dtype not in (np.uint8, np.uint16):
        dtype = np.result_type(np.min_scalar_type(low), np.min_scalar_type(-high - 1 if low < 0 else high))
    if dtype.itemsize == 8 and (_is_stack(scene) or scene.is_windowed):  # OME has no such integers
        raise ImageError("the truth has class numbers beyond 32 bits, which `snapped` cannot hold: renumber them")
    # Elsewhere, libraries for pictures would read a palette's colours in place of the classes.
    if palette is None and scene.header.placement.is_georeferenced and extension == ".tif":
        palette = class_palette()
    if palette is None or dtype != np.uint8 or _is_stack(scene):
        return PixelType(dtype, nodata=nodata, names=extremes.names)
    palette = np.pad(palette, ((0, max(0, high + 1 - len(palette))), (0, 0)))
    return PixelType(dtype, nodata=nodata, palette=palette, names=extremes.names)


def extension_holding(classes: PixelType, usual: str, scene: Scene, form: str | None) -> str:
    """The usual extension of a class map, unless such a file cannot hold these classes."""
    if usual in SCAN_EXTENSIONS and classes.is_rgb:
        return lossless_extension(scene, form, 0)
    return ".tif" if usual == ".png" and classes.dtype not in (np.uint8, np.uint16) else usual


def polygon_extension(scene: Scene, form: str | None, _count: int) -> str:
    placement = scene.header.placement
    if len(scene.header.shape) == 3:
        raise ImageError("it is a volume, and polygons are flat: leave polygons out of --save, or use --frames first")
    if scene.header.frames is not None:
        raise ImageError("polygons are not made with --frames each: leave them out of --save, or use --frames first")
    if form == "geojson" and placement.is_georeferenced and not has_longitudes(placement):
        raise ImageError(
            "GeoJSON is in longitude and latitude, but the image names no coordinate system that has them: "
            "use --polygon-format gpkg"
        )
    return "." + (form or ("gpkg" if placement.is_georeferenced else "geojson"))
