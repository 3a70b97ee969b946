"""The type of each file, from what is known before any pixel is read."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from slic_cli.errors import ImageError
from slic_cli.options import Writing
from slic_cli.read.header import Header, Placement
from slic_cli.settings import Settings
from slic_cli.write.raster import ZARR
from slic_cli.write.shapes import system_of

_JPEG_LONGEST = 65_500
_SCAN_EXTENSIONS = {"nifti": ".nii.gz", "nrrd": ".nrrd", "metaimage": ".nrrd", "dicom": ".nrrd"}


@dataclass(frozen=True)
class Plan:
    """One input and the options. `count` is its number of superpixels (in one frame), or None before it is known."""

    header: Header
    settings: Settings
    writing: Writing
    mode: Literal["memory", "windows", "frames"] = "memory"
    count: int | None = None

    @property
    def placement(self) -> Placement:
        own = self.header.placement
        if own.spacing is None and self.settings.spacing is not None:
            return replace(own, spacing=self.settings.spacing, unit=None)
        return own

    @property
    def is_stack(self) -> bool:
        return len(self.header.shape) == 3 or self.mode == "frames"

    @property
    def is_georeferenced(self) -> bool:
        return self.header.placement.geo is not None

    @property
    def may_be_in_pieces(self) -> bool:
        """Whether a superpixel can be disconnected."""
        return self.settings.cleanup in ("mode", "none")

    def expected_count(self) -> int:
        """A mask, or pixels without a value, can make the real count differ."""
        if self.count is not None:
            return self.count
        if self.settings.n_segments is not None:
            return min(self.settings.n_segments, self.header.pixels)
        size = self.settings.in_pixels(self.header.placement.metres).size
        return round(self.header.pixels / float(size or 1) ** len(self.header.shape))


def _ids_fit_16_bits(plan: Plan) -> bool:
    """The largest value is kept for invalid pixels."""
    return plan.settings.start_label + plan.expected_count() <= 65_535


def label_extension(plan: Plan) -> str:
    form, placement = plan.writing.label_format, plan.header.placement
    if form == "png" and (plan.is_stack or not _ids_fit_16_bits(plan)):
        raise ImageError("a PNG holds neither a stack nor ids from 65,535 up: use --label-format tiff or npy")
    if form is not None:
        return {"png": ".png", "tiff": ".tif", "npy": ".npy"}[form]
    if plan.mode == "frames":
        return ".npy" if plan.header.format == "npy" else ".tif"
    if placement.container == "zarr":
        return ZARR
    if placement.container in _SCAN_EXTENSIONS:
        return _SCAN_EXTENSIONS[placement.container]
    if plan.mode == "windows":
        return ".tif"
    is_calibrated = placement.container in ("ome", "imagej") and placement.metres is not None
    return ".tif" if plan.is_stack or plan.is_georeferenced or is_calibrated or not _ids_fit_16_bits(plan) else ".png"


def label_type(plan: Plan) -> np.dtype[Any]:
    extension = label_extension(plan)
    if extension == ".npy":
        return np.dtype(np.int32)
    if _ids_fit_16_bits(plan):
        return np.dtype(np.uint16)
    # QuPath cannot open unsigned 32-bit pixels.
    is_for_qupath = extension == ZARR or (extension == ".tif" and plan.mode == "windows" and not plan.is_georeferenced)
    return np.dtype(np.int32 if is_for_qupath else np.uint32)


def render_extension(plan: Plan) -> str:
    if plan.writing.render_format != "jpg" or plan.is_stack:
        return lossless_extension(plan)
    if max(plan.header.shape) > _JPEG_LONGEST:
        raise ImageError(f"a JPEG is at most {_JPEG_LONGEST:,} pixels long: use --render-format png or tiff")
    return ".jpg"


def lossless_extension(plan: Plan) -> str:
    form = plan.writing.render_format
    if plan.is_stack or form == "tiff":
        return ".tif"
    return ".tif" if form != "png" and (plan.is_georeferenced or plan.mode == "windows") else ".png"


def class_extension(plan: Plan) -> str:
    """For classes that a PNG could hold. Others go to a TIFF in its place."""
    scan = _SCAN_EXTENSIONS.get(plan.header.placement.container)
    return scan if scan is not None and plan.mode != "frames" else lossless_extension(plan)


def polygon_extension(plan: Plan) -> str:
    if len(plan.header.shape) == 3:
        raise ImageError("it is a volume, and polygons are flat: leave polygons out of --save, or use --frames first")
    if plan.mode == "frames":
        raise ImageError("polygons are not made with --frames each: leave them out of --save, or use --frames first")
    form = plan.writing.polygon_format or ("gpkg" if plan.is_georeferenced else "geojson")
    if form == "geojson" and plan.is_georeferenced and system_of(plan.header.placement.geo) is None:
        raise ImageError(
            "GeoJSON is in longitude and latitude, but the image does not name its coordinate system: "
            "use --polygon-format gpkg"
        )
    return "." + form
