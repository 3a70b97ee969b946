"""GeoTIFF, JPEG 2000, ENVI, Erdas Imagine, VRT and pictures with side-cars, as GDAL reads them."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags

from slic_cli.band_names import true_colors
from slic_cli.bare import looks_like_alpha
from slic_cli.box import Box
from slic_cli.errors import DamagedError, ImageError
from slic_cli.raster import Array, Raster, is_nodata
from slic_cli.read import projection
from slic_cli.read.file import File
from slic_cli.read.find import references
from slic_cli.read.find.inputs import has_header_file
from slic_cli.read.guard import quiet
from slic_cli.read.header import Header, Reader
from slic_cli.read.request import Request

# No other driver may try a file: some of them reach the network.
_DRIVERS = ["GTiff", "JP2OpenJPEG", "HFA", "PNG", "JPEG", "BMP", "GIF", "WEBP", "PNM"]
_READ_WHOLE = ("PNG", "JPEG", "GIF", "WEBP")
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
_TAGGED_BY_DEFAULT = ("GTiff", "VRT", "JP2OpenJPEG", "HFA")
_BANDS_AT_MOST, _SAMPLE_SIDE = 10_000, 128


def open_image(file: File, request: Request) -> Reader:
    with projection.environment():
        path, drivers = _path_and_drivers(file)
        dataset = _open(file, path, drivers)
        request.pick_series([""], [dataset.shape], [0])
        if not 0 < dataset.count <= _BANDS_AT_MOST:
            raise ImageError(f"its header claims {dataset.count:,} bands; from 1 to {_BANDS_AT_MOST:,} are read")
        _check_complete(file, dataset)
        full = dataset.shape
        factors = [] if dataset.driver in _READ_WHOLE else dataset.overviews(1)
        levels = [tuple(-(-length // factor) for length in full) for factor in (1, *factors)]
        request.pick_level(levels)
        level = _open(file, path, drivers, OVERVIEW_LEVEL=request.level - 1) if request.level else dataset
        levels[request.level] = level.shape
        return _reader(dataset, level, tuple(levels) if factors else (), request)


def with_sidecars(reader: Reader, file: File, request: Request) -> Reader:
    """GDAL's reading of a flat picture, if its side-cars give it a place, a nodata value, a mask or overviews."""
    if len(reader[0].extent) > 2 or reader[0].placement.tiff_dialect is not None:
        return reader
    found, read = open_image(file, request)
    says_more = found.placement.is_georeferenced or found.nodata is not None or found.may_have_gaps or request.level
    return (found._replace(profile=reader[0].profile), read) if says_more else reader


def _path_and_drivers(file: File) -> tuple[Any, list[str]]:
    image, drivers = file.input, _DRIVERS
    is_vrt = b"<VRTDataset" in file.head.partition(b"\0")[0]
    if has_header_file(image.parts):
        drivers = ["HFA", "ENVI", "EHdr"]
    elif is_vrt:
        # The fingerprint finds a VRT's members by this extension.
        if image.member is not None or image.extension != ".vrt":
            raise ImageError("a VRT is only read as a file of its own named .vrt: rename it, or unpack the archive")
        references.vrt_members(image.location)
        drivers = ["VRT"]
    elif file.data is not None and not image.parts:
        return file.closing.enter_context(rasterio.MemoryFile(file.data)).name, drivers
    references.check_sidecars(image.parts)
    if (member := image.member) is None:
        try:
            image.location.encode()
        except UnicodeError:
            raise ImageError("GDAL cannot open a path that is not UTF-8; rename it") from None
        return Path(image.location), drivers
    if file.on_disk is not None and not image.parts:
        return f"/vsisubfile/{file.on_disk[1]}_{member.size},{member.archive}", drivers
    return f"/vsi{member.archive[-3:].lower()}/{{{member.archive}}}/{member.name.removeprefix('./')}", drivers


def _open(file: File, path: Any, drivers: list[str], **options: Any) -> Any:
    with quiet():
        dataset = rasterio.DatasetReader(os.fspath(path), driver=drivers, **options)
    file.closing.callback(dataset.close)
    return dataset


def _check_complete(file: File, dataset: Any) -> None:
    """GDAL fills a short ENVI file with zeros."""
    if dataset.driver == "ENVI" and (tags := dataset.tags(ns="ENVI")).get("file_compression", "0") == "0":
        size = dataset.width * dataset.height * dataset.count * np.dtype(dataset.dtypes[0]).itemsize
        if int(tags.get("header_offset", 0)) + size > file.size:
            raise DamagedError("the file is truncated: it is shorter than its .hdr says; copy it again")


def _reader(dataset: Any, level: Any, levels: tuple[tuple[int, ...], ...], request: Request) -> Reader:
    """`dataset` describes the bands, and `level` has the pixels."""
    kinds, count = dataset.colorinterp, dataset.count
    if any(name.startswith("complex") for name in dataset.dtypes):
        raise ImageError("its values are complex numbers; save their amplitude as a band of floats")
    dtype = np.result_type(*set(dataset.dtypes))
    placement = projection.placement_of(level, dataset)
    alpha = kinds.index(ColorInterp.alpha) if ColorInterp.alpha in kinds else None
    # GDAL tags any four bands of bytes as RGBA unless told otherwise, though the last is mostly near infrared.
    if alpha == 3 and dataset.driver in _TAGGED_BY_DEFAULT and placement.is_georeferenced and not _is_alpha(dataset):
        alpha = None
    values = [request.nodata_over(value) for at, value in enumerate(dataset.nodatavals) if at != alpha]
    by_band = len(set(map(repr, values))) > 1
    flags = set(level.mask_flag_enums[0])
    has_mask = not flags & {MaskFlags.all_valid, MaskFlags.alpha} and flags != {MaskFlags.nodata}
    has_mask &= not (MaskFlags.nodata in flags and request.nodata is not None)
    colors = _palette(dataset) if kinds[0] == ColorInterp.palette and count == 1 else None
    expand = colors is not None and not request.indices

    def read(window: Box) -> Raster:
        box = tuple((part.start, part.stop) for part in window)
        with projection.environment():
            pixels = _read_bands(level, box, np.empty((*window.shape, count), dtype))
            valid = level.read_masks(1, window=box) > 0 if has_mask else None
        if colors is not None and expand:
            return _expanded(pixels[..., 0], colors, values[0], valid)
        return Raster(pixels, valid, is_nodata(pixels, dataset.nodatavals) if by_band else None)

    names = [name for at, name in enumerate(dataset.descriptions) if at != alpha]
    # Names count for more than tags, which GDAL gives to any three bands of bytes.
    named_colors = true_colors(tuple(name or "" for name in names))
    shown = [kind for at, kind in enumerate(kinds) if at != alpha]
    scales, offsets = (
        tuple(one for at, one in enumerate(part) if at != alpha) for part in (dataset.scales, dataset.offsets)
    )
    is_scaled = any(scale != 1 for scale in scales) or any(offsets)
    is_bitmap = colors is not None and colors.shape[1] == 2
    header = Header(
        level.shape,
        3 if expand and not is_bitmap else count,
        np.dtype("u1") if expand else dtype,
        is_rgb=(expand and not is_bitmap) or (kinds[:3] == _RGB and named_colors in (None, (0, 1, 2))),
        chunks=None if dataset.driver in _READ_WHOLE else tuple(level.block_shapes[0]),
        is_slow=dataset.driver == "JP2OpenJPEG",
        is_settled=True,
        may_have_gaps=has_mask
        or by_band
        or (colors is not None and (values[0] is not None or not colors[:, -1].all())),
        placement=placement,
        band_names=tuple(name or str(at + 1) for at, name in enumerate(names)) if any(names) and not expand else None,
        scales=scales if is_scaled and not expand else None,
        offsets=offsets if is_scaled and not expand else None,
        tagged_colors=tuple(map(shown.index, _RGB)) if set(_RGB) <= set(shown) else None,
        levels=levels,
        alpha=alpha,
        nodata=None if expand or by_band else values[0],
        palette=None if colors is None or expand or is_bitmap else colors[:, :3],
        lossy=dataset.driver == "JPEG" or "JPEG" in dataset.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", ""),
    )
    return header, read


def _is_alpha(dataset: Any) -> bool:
    """Whether the fourth band looks like alpha, in blocks from all over the image."""
    rows, columns = (
        [(start, min(start + _SAMPLE_SIDE, length)) for start in range(0, length, max(_SAMPLE_SIDE, length // 5))]
        for length in dataset.shape
    )
    return looks_like_alpha(np.block([[dataset.read(4, window=(row, one)) for one in columns] for row in rows]))


def _read_bands(dataset: Any, box: tuple[tuple[int, int], ...], pixels: Array) -> Array:
    """Fill (rows, columns, bands) in place."""
    if len(set(dataset.dtypes)) == 1:
        dataset.read(window=box, out=pixels.transpose(2, 0, 1))
    else:
        for band in range(dataset.count):
            pixels[..., band] = dataset.read(band + 1, window=box)
    return pixels


def _palette(dataset: Any) -> Array:
    """(entries, 4) red, green, blue and alpha; for a bitmap, (2, 2) grey and alpha."""
    colors = np.array(list(dataset.colormap(1).values()), np.uint8)
    # GDAL clears the alpha of the nodata entry, but --nodata may overrule that value.
    if dataset.nodata in range(len(colors)):
        colors[int(dataset.nodata), 3] = 255
    is_bitmap = len(colors) == 2 and (colors[:, :3] == colors[:, :1]).all()
    return colors[:, 2:] if is_bitmap else colors


def _expanded(indices: Array, colors: Array, nodata: float | None, valid: Array | None) -> Raster:
    """The colours of a palette image, whose nodata value is an index."""
    shown = colors[:, -1].take(indices, mode="clip") > 0
    if nodata is not None:
        shown &= indices != nodata
    return Raster(colors[:, :-1].take(indices, axis=0, mode="clip"), shown if valid is None else shown & valid)
