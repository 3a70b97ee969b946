"""TIFF in its dialects: plain, GeoTIFF, ImageJ and OME."""

import math
from dataclasses import replace
from typing import Any, BinaryIO
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from slic_cli.errors import ImageError
from slic_cli.files.common import open_image
from slic_cli.files.decoded import Decoded, Placement, Request, usable_spacing
from slic_cli.raster import Array

_PIXEL_SCALE, _NODATA, _ORIENTATION = 33550, 42113, 274
_GEOTAGS = (_PIXEL_SCALE, 33922, 34264, 34735, 34736, 34737, 50844)
_MICRONS = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}


def decode(file: BinaryIO, request: Request) -> Decoded:
    # An OME header may name other files, which are inputs of their own.
    with tifffile.TiffFile(file, _multifile=False) as tiff:
        images = [one for one in tiff.series if not (one.keyframe.is_mask or one.keyframe.is_reduced)] or tiff.series
        if not images:
            raise ImageError("the file is truncated or damaged: it holds no image")
        if tiff.is_svs or tiff.is_ndpi or tiff.is_scn:  # a slide's other series are its label and overview
            images = images[:1]
        series, page = images[0], images[0].keyframe
        bands = math.prod(size for axis, size in zip(series.axes, series.shape, strict=True) if axis in "CS")
        request.admit(sum(one.size for one in images) // bands, bytes_each=bands * series.dtype.itemsize)
        _check_complete(tiff, series)
        pixels = _arranged(images, request)
        if page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB) or _is_raw_ycbcr(page):
            decoded = _through_pillow(file, pixels)
        else:
            decoded = _as_displayed(pixels, page, request)
        nodata = page.tags.valueof(_NODATA)
        return replace(
            decoded,
            nodata=None if nodata is None else float(str(nodata).replace(",", ".")),
            valid=_own_mask(tiff, pixels.shape[:-1]),
            orientation=int(page.tags.valueof(_ORIENTATION, 1)),
            placement=_placement(tiff, page, pixels.ndim - 1),
        )


def _check_complete(tiff: Any, series: Any) -> None:
    """tifffile fills what is missing with zeros, or settles for the pages that it finds."""
    pages = [series.keyframe] if series.dataoffset is not None else list(series)
    ends = [0 if series.dataoffset is None else series.dataoffset + series.nbytes]
    for page in filter(None, pages):
        ends += [start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=False)]
    promised = (tiff.imagej_metadata or {}).get("images", 0) if tiff.is_imagej else 0
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    next_page = tiff.filehandle.read(tiff.tiff.offsetsize)
    if (
        max(ends) > tiff.filehandle.size
        or any(page is None or not page.dataoffsets for page in pages)
        or promised * series.keyframe.size > series.size
        or int.from_bytes(next_page, "little" if tiff.byteorder == "<" else "big") >= tiff.filehandle.size
    ):
        raise ImageError("the file is truncated, or is one part of a set of files; copy it again, or join the parts")


def _arranged(images: list[Any], request: Request) -> Array:
    """The pixels as (*shape, bands), with frames stacked or dropped as the file and the request say."""
    axes, shape = images[0].axes, images[0].shape
    if request.wants_volume(len(images), "separate images"):
        if any(one.shape != shape for one in images):
            raise ImageError("its pages differ in size, so they are no volume: use --frames first")
        axes, shape = "Q" + axes, (len(images), *shape)
    else:
        images = images[:1]
    extra = [at for at, axis in enumerate(axes) if axis not in "YXCS" and shape[at] > 1]
    depth = [at for at in extra if axes[at] == "Z"]
    if others := [at for at in extra if at not in depth]:
        what = "time points" if axes[others[0]] == "T" else "frames"
        if request.wants_volume(math.prod(shape[at] for at in others), what):
            if len(extra) > 1:
                raise ImageError(f"its axes are {axes}, one too many for a volume: use --frames first, or split it")
            depth = extra
    elif request.reading.frames == "first":
        depth = []
    values = images[0].asarray(maxworkers=1) if len(images) == 1 else np.stack([one.asarray() for one in images])
    spatial = [*depth, axes.index("Y"), axes.index("X")]
    bands = [at for at, axis in enumerate(axes) if axis in "CS"]
    dropped = [at for at in range(len(axes)) if at not in spatial + bands]
    values = values.reshape(shape).transpose(dropped + spatial + bands)[(0,) * len(dropped)]
    return np.asarray(values.reshape(*values.shape[: len(spatial)], -1))


def _is_raw_ycbcr(page: Any) -> bool:
    return bool(page.photometric == PHOTOMETRIC.YCBCR and "JPEG" not in page.compression.name)


def _through_pillow(file: BinaryIO, stored: Array) -> Decoded:
    """CMYK, Lab and YCbCr, as the RGB that a viewer shows."""
    file.seek(0)
    image = open_image(file.read(), ["TIFF"])
    frames = []
    for frame in range(len(stored) if stored.ndim == 4 else 1):
        image.seek(frame)
        image.getexif().pop(_ORIENTATION, None)  # or Pillow would turn it, whatever --orientation says
        frames.append(np.asarray(image.convert("RGB")))
    return Decoded(np.stack(frames) if stored.ndim == 4 else frames[0], is_rgb=True)


def _as_displayed(pixels: Array, page: Any, request: Request) -> Decoded:
    alphas = [at for at, kind in enumerate(page.extrasamples) if kind in (1, 2)]
    alpha = pixels.shape[-1] - len(page.extrasamples) + alphas[0] if alphas else None
    if page.photometric == PHOTOMETRIC.PALETTE:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        if request.indices:
            return Decoded(pixels[..., :1].astype(np.min_scalar_type(len(palette) - 1)), palette=palette)
        colors = np.concatenate([palette.take(pixels[..., 0], axis=0), pixels[..., 1:]], axis=-1)
        return Decoded(colors, is_rgb=True, alpha=alpha and alpha + 2)
    top = 2**page.bitspersample - 1 if isinstance(page.bitspersample, int) else 255
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = -pixels[..., 0] if pixels.dtype.kind in "if" else top - pixels[..., 0]
    if top < 255 and not request.indices:
        pixels = (pixels.astype(np.uint16) * 255 // top).astype(np.uint8)
    return Decoded(pixels, page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR), alpha)


def _own_mask(tiff: Any, shape: tuple[int, ...]) -> Array | None:
    for series in tiff.series:
        if series.keyframe.is_mask and series.keyframe.shape == shape:
            return np.asarray(series.keyframe.asarray() != 0)
    return None


def _placement(tiff: Any, page: Any, axes: int) -> Placement:
    across, down = (1 / resolution if resolution else 1.0 for resolution in page.resolution)
    if tiff.is_ome:
        found = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        sizes = {} if found is None else found.attrib
        spacing = [
            float(sizes.get(f"PhysicalSize{axis}", "nan")) * _MICRONS.get(sizes.get(f"PhysicalSize{axis}Unit", ""), 1)
            for axis in "ZYX"
        ]
        if math.isnan(spacing[0]):
            spacing[0] = spacing[2]
        return Placement("ome", usable_spacing(spacing[-axes:]), "µm")
    if tiff.is_imagej:
        metadata = tiff.imagej_metadata or {}
        spacing = [abs(float(metadata.get("spacing", 1 if "unit" in metadata else across))), down, across]
        return Placement("imagej", usable_spacing(spacing[-axes:]), metadata.get("unit"))
    geotags = tuple(
        (tag.code, tag.dtype, tag.count, _tag_value(tag), True) for tag in page.tags if tag.code in _GEOTAGS
    )
    if (scale := page.tags.valueof(_PIXEL_SCALE)) is not None:
        across, down = abs(scale[0]), abs(scale[1])
    return Placement("plain", usable_spacing([down, across]) if axes == 2 else None, geotags=geotags)


def _tag_value(tag: Any) -> Any:
    """Text as the very bytes stored: GeoTIFF keys point into it by offset."""
    if not isinstance(tag.value, str):
        return tag.value
    tag.parent.filehandle.seek(tag.valueoffset)
    return tag.parent.filehandle.read(tag.count)
