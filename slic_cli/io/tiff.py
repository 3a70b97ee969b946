"""TIFF in its dialects: plain, GeoTIFF, ImageJ and OME."""

import math
from dataclasses import replace
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from slic_cli.errors import ImageError
from slic_cli.io.common import open_image
from slic_cli.io.decoded import Decoded, Request
from slic_cli.io.tiff_placement import read_placement
from slic_cli.raster import Array

_NODATA, _ORIENTATION = 42113, 274


def decode(file: BinaryIO, request: Request) -> Decoded:
    # An OME header may name other files, which are inputs of their own.
    with tifffile.TiffFile(file, _multifile=False) as tiff:
        images = [one for one in tiff.series if not (one.keyframe.is_mask or one.keyframe.is_reduced)] or tiff.series
        if not images:
            raise ImageError("the file is truncated or damaged: it holds no image")
        if tiff.is_svs or tiff.is_ndpi or tiff.is_scn:  # a slide's other series are its label and overview
            images = images[:1]
        series, page = images[0], images[0].keyframe
        # What tifffile makes of a bare array of three axes, whichever they are.
        axes = "YXS" if series.axes == "QYX" and not request.is_stack(series.shape) else series.axes
        bands = math.prod(size for axis, size in zip(axes, series.shape, strict=True) if axis in "CS")
        request.admit(sum(one.size for one in images) // bands, bytes_each=bands * series.dtype.itemsize)
        _check_complete(tiff, series)
        nodata = _nodata(page)
        pixels = _arranged(images, axes, request)
        if page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB) or _is_raw_ycbcr(page):
            decoded = _through_pillow(file, pixels)
        else:
            decoded = _as_displayed(pixels, page, request)
        if nodata is not None and page.bitspersample in range(1, 8) and not request.indices:
            nodata = nodata * 255 // (2**page.bitspersample - 1)
        return replace(
            decoded,
            nodata=nodata,
            valid=_own_mask(tiff, page, pixels.shape[:-1]),
            orientation=int(page.tags.valueof(_ORIENTATION, 1)),
            placement=read_placement(tiff, page, pixels.ndim - 1),
        )


def _nodata(page: Any) -> float | None:
    """The nodata value. It also fills the gaps of a sparse file, where tifffile would put 0 for the lowest float."""
    if (text := page.tags.valueof(_NODATA)) is None:
        return None
    nodata = float(str(text).replace(",", "."))
    if page.dtype.kind == "f":
        page.nodata = nodata
    return nodata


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


def _arranged(images: list[Any], axes: str, request: Request) -> Array:
    """The pixels as (*shape, bands), with frames stacked or dropped as the file and the request say."""
    shape = images[0].shape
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
    if request.indices:  # masks and classes are numbers, not shades: tifffile saves booleans as min-is-white
        return Decoded(pixels, alpha=alpha)
    top = 2**page.bitspersample - 1 if isinstance(page.bitspersample, int) else 255
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = -pixels[..., 0] if pixels.dtype.kind in "if" else top - pixels[..., 0]
    if top < 255:
        pixels = (pixels.astype(np.uint16) * 255 // top).astype(np.uint8)
    is_rgb = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
    # OpenCV does not say what a fourth channel is.
    return Decoded(pixels, is_rgb, alpha, has_metadata=not is_rgb or pixels.shape[-1] != 4 or bool(page.extrasamples))


def _own_mask(tiff: Any, page: Any, shape: tuple[int, ...]) -> Array | None:
    for series in tiff.series:
        if series.keyframe.is_mask and series.keyframe.shape == shape:
            return np.asarray(series.keyframe.asarray() != 0)
    return _lerc_mask(page) if page.compression == tifffile.COMPRESSION.LERC and len(shape) == 2 else None


def _lerc_mask(page: Any) -> Array:
    """LERC stores NaN as a mask in each tile, which tifffile drops."""
    valid = np.ones((page.imagelength, page.imagewidth), bool)
    for data, index in page.parent.filehandle.read_segments(page.dataoffsets, page.databytecounts):
        if data and (mask := imagecodecs.lerc_decode(data, masks=True)[1]) is not None:
            top, left = page.decode(None, index)[1][2:4]
            part = valid[top : top + mask.shape[-2], left : left + mask.shape[-1]]
            part &= np.logical_and.reduce(mask.reshape(-1, *mask.shape[-2:]))[: part.shape[0], : part.shape[1]]
    return valid
