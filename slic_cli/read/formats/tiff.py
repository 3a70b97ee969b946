"""TIFF in its dialects: plain, ImageJ, OME and slides. A GeoTIFF is handed on to GDAL."""

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from slic_cli.box import Box
from slic_cli.errors import DamagedError, ImageError
from slic_cli.raster import Array, Raster
from slic_cli.read.file import File
from slic_cli.read.formats import tiff_metadata
from slic_cli.read.formats.tiff_colors import colors_of
from slic_cli.read.formats.tiff_pixels import SeriesPixels, check_complete
from slic_cli.read.header import Header, Reader
from slic_cli.read.placement import level_scale
from slic_cli.read.profiles import profile_of
from slic_cli.read.request import FRAMES_ADVICE, SIDE_IMAGE, Axes, Request, list_series, name_bare_axes

_ORIENTATION, _NODATA = 274, 42113
# Pixel scale, tie points, transformation, GeoTIFF keys, GDAL's metadata, nodata and RPCs.
_GDAL_TAGS = (33550, 33922, 34264, 34735, 42112, _NODATA, 50844)
_LARGEST_CHUNK_BYTES = 64 << 20


def open_image(file: File, request: Request) -> Reader:
    tiff = _open(file)
    if not tiff.pages:
        raise DamagedError("the file is truncated or damaged: it holds no image")
    if tiff.is_ome and (own := tiff_metadata.own_part(tiff.ome_metadata, os.path.basename(file.input.location))):
        tiff = _open(file, omexml=own)
    first = tiff.pages.first
    if first.is_dng or first.photometric == PHOTOMETRIC.CFA or file.head[8:10] == b"CR":
        raise ImageError("it is a camera's raw file, which slic does not read: develop it, and export a TIFF")
    has_gdal_tags = any(tag in first.tags for tag in _GDAL_TAGS)
    # Chips come in thousands, and working out a file's series is slow.
    if has_gdal_tags and len(tiff.pages) == 1 and not (first.is_imagej or first.is_ome):
        check_complete(tiff, None)
        return _through_gdal(file, request, first)
    images = _chosen_images(tiff, request)
    series, page = images[0], images[0].keyframe
    is_flat = len(images) == 1 and series.size == page.size and page.index == 0 and len(page.shape) <= 3
    if is_flat and series.kind not in ("ome", "imagej") and (has_gdal_tags or _needs_gdal(tiff, page)):
        check_complete(tiff, series)
        return _through_gdal(file, request._replace(series=None), page)
    header, read = _reader(file, tiff, images, request)
    if not has_gdal_tags:
        return header, read
    described, _ = _through_gdal(file, request._replace(series=None, level=0), first)
    is_placed = described.placement.is_georeferenced and len(header.shape) == 2 and not request.level
    return header._replace(
        placement=described.placement if is_placed else header.placement, nodata=described.nodata
    ), read


def _open(file: File, **options: Any) -> Any:
    """No other file is read: a Micro-Manager position is an input of its own."""
    name = "image" + file.input.extension
    tiff = tifffile.TiffFile(file.seekable(), name=name, size=file.size, _multifile=False, is_mmstack=False, **options)
    file.closing.callback(tiff.close)
    return tiff


def _needs_gdal(tiff: Any, page: Any) -> bool:
    """Whether the file has a mask, or a layout that tifffile does not decode."""
    is_jpeg = "JPEG" in getattr(page.compression, "name", "")
    return bool(
        page.compression == COMPRESSION.LERC
        or (page.is_subsampled and page.photometric == PHOTOMETRIC.YCBCR and not is_jpeg and not tiff.is_svs)
        or (page.compression == COMPRESSION.JPEG and page.planarconfig == 2 and page.samplesperpixel > 1)
        or any(one.keyframe.is_mask for one in tiff.series[1:])
    )


def _through_gdal(file: File, request: Request, page: Any) -> Reader:
    from slic_cli.read.formats import gdal  # slow to import

    header, read = gdal.open_image(file, request)
    header = header._replace(profile=profile_of(page.iccprofile))
    # Georeferencing describes the pixels as they are stored.
    return header if header.placement.is_georeferenced else header._replace(orientation=_orientation(page)), read


def _orientation(page: Any) -> int:
    return int(value) if (value := page.tags.valueof(_ORIENTATION, 1)) in range(1, 9) else 1


def _chosen_images(tiff: Any, request: Request) -> list[Any]:
    """One series, or several of one shape that are the frames of a stack."""
    every = tiff.series
    if not every:
        raise DamagedError("the file is truncated or damaged: it holds no image")
    names, shapes = [one.name for one in every], [one.shape for one in every]
    main = _main_images(tiff) if len(every) > 1 else [0]
    if request.series is not None or len(main) == 1:
        return [every[request.pick_series(names, shapes, main)]]
    if request.frames == "first":
        return [every[main[0]]]
    alike = len({(shapes[at], every[at].dtype) for at in main}) == 1
    if request.frames is None or not alike:
        problem = f"it holds {len(main)} separate images" + ("" if alike else " that differ in size or type")
        advice = FRAMES_ADVICE if alike else "use --frames first"
        raise ImageError(f"{problem}: choose with --series among {list_series(names, shapes, main)}; or {advice}")
    return [every[at] for at in main]


def _main_images(tiff: Any) -> list[int]:
    """The series that are not a label, an overview, a thumbnail or a mask."""
    pages = [one.keyframe for one in tiff.series]
    areas = [page.imagewidth * page.imagelength for page in pages]
    if tiff.is_svs or tiff.is_ndpi or tiff.is_qpi or tiff.is_philips or tiff.is_bif:  # these hold one scan
        return [areas.index(max(areas))]
    overviews = tiff_metadata.scn_overviews(tiff) if tiff.is_scn else []
    main = [
        at
        for at, (one, page) in enumerate(zip(tiff.series, pages, strict=True))
        if not (page.is_mask or page.is_reduced or at in overviews or SIDE_IMAGE.fullmatch(one.name))
    ]
    return main or list(range(len(pages)))


def _reader(file: File, tiff: Any, images: list[Any], request: Request) -> Reader:
    pyramid = images[0].levels
    levels = [request.pick_level(one.levels) for one in images]
    series, page = levels[0], levels[0].keyframe
    if page.compression != COMPRESSION.NONE and page.compression not in tifffile.TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", page.compression)
        raise ImageError(f"it is a TIFF with compression {name}, which cannot be read: save it again with LZW")
    for one in levels:
        check_complete(tiff, one)
    parts = [SeriesPixels(file, one) for one in levels]
    # tifffile calls a bare array of three axes QYX, whichever they are.
    letters = name_bare_axes(series.shape, request) if series.axes == "QYX" else series.axes
    axes = Axes("I" + letters, (len(levels), *series.shape), request)
    colors = colors_of(tiff, page, axes.bands, request)

    def fetch(box: Box) -> Array:
        blocks = [part.read(Box(box[1:])) for part in parts[box[0]]]
        return blocks[0][None] if len(blocks) == 1 else np.stack(blocks)

    find_gaps: Callable[[Box], Array] | None = None
    if tiff_metadata.is_slide(tiff) and colors.is_rgb and axes.stored_pixels == math.prod(axes.shape[-2:]):
        find_gaps = parts[0].scanned_area()

    def read(window: Box) -> Raster:
        return Raster(colors.convert(axes.read(fetch, window)), find_gaps and find_gaps(window))

    shapes = tuple(axes.of((1, *one.shape)) for one in pyramid if one.ndim == series.ndim)
    chunks = parts[0].chunks
    is_small = chunks is not None and math.prod(chunks) * series.dtype.itemsize <= _LARGEST_CHUNK_BYTES
    number = next(at for at, one in enumerate(tiff.series) if one is images[0])
    header = Header(
        axes.shape,
        colors.bands,
        colors.dtype,
        is_rgb=colors.is_rgb,
        frames=axes.frames,
        stored_pixels=axes.stored_pixels,
        chunks=axes.of((1, *chunks)) if chunks and is_small else None,
        may_have_gaps=find_gaps is not None,
        placement=tiff_metadata.placement(tiff, number, axes.of("I" + letters), level_scale(shapes[0], axes.shape)),
        band_names=tiff_metadata.band_names(tiff, number, colors.bands),
        orientation=_orientation(page),
        levels=shapes if len(shapes) > 1 or tiff_metadata.is_slide(tiff) else (),
        alpha=colors.alpha,
        guess_alpha=colors.guess_alpha,
        palette=colors.palette,
        lossy=page.compression == COMPRESSION.JPEG,
        profile=profile_of(page.iccprofile or tiff.pages.first.iccprofile),
    )
    return header, read
