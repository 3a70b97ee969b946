"""TIFF files of whole pages, in the dialect of their source: GeoTIFF, OME or ImageJ."""

import io
import uuid
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib

from slic_cli.raster import Array
from slic_cli.read.placement import Placement
from slic_cli.read.profiles import icc_of
from slic_cli.units import METRES
from slic_cli.write.geotags import Tag, geotags, nodata_tag
from slic_cli.write.pixels import MASK, PixelType

OVERVIEW_PAGE, MASK_PAGE = 1, 4
_STRIP_BYTES = 1 << 18
_PAGE_BYTES = 512  # a generous size for the tags of one page
_CLASSIC_BYTES = 4_000_000_000


def encode_tiff(values: Array, pixels: PixelType, placement: Placement, shown: Array | None = None) -> bytes:
    """An image or a volume. A flat georeferenced one gets a mask, with which GDAL hides what is not `shown`."""
    shape = values.shape[: values.ndim - pixels.is_rgb]
    rows = min(shape[-2], max(1, _STRIP_BYTES * shape[-2] // values[(0,) * (len(shape) - 2)].nbytes))
    strips = _strips(values.reshape(-1, *values.shape[len(shape) - 2 :]), pixels, rows)
    options = page_options(pixels) | describe(pixels, placement, "ZYX"[-len(shape) :], _checksum(strips))
    file = io.BytesIO()
    with open_writer(file, options, sum(map(len, strips)), len(strips)) as tiff:
        tiff.write(iter(strips), shape=values.shape, rowsperstrip=rows, **options)
        if shown is not None and placement.is_georeferenced and len(shape) == 2:
            mask = iter(_strips(shown[None], MASK, rows))
            tiff.write(mask, shape=shape, rowsperstrip=rows, subfiletype=MASK_PAGE, **page_options(MASK))
    return file.getvalue()


def write_frames(
    file: BinaryIO, pages: Iterator[bytes], shape: tuple[int, ...], pixels: PixelType, placement: Placement, size: int
) -> None:
    """A stack whose first axis is time, from pages that `pixels` compressed to `size` bytes in all."""
    count = int(np.prod(shape[:-2]))
    axes = "T" + "ZYX"[1 - len(shape) :]
    options = page_options(pixels) | describe(pixels, placement, axes, size, ome=_is_big(size, count))
    with open_writer(file, options, size, count) as tiff:
        tiff.write(pages, shape=shape + pixels.samples, rowsperstrip=shape[-2], **options)


def open_writer(file: BinaryIO, options: dict[str, Any], size: int, pages: int) -> Any:
    """Takes the dialect out of `options`. tifffile cannot foresee that compressed data will need BigTIFF."""
    import tifffile  # slow to import

    dialect = {name: options.pop(name, False) for name in ("ome", "imagej")}
    return tifffile.TiffWriter(file, bigtiff=_is_big(size, pages), byteorder="<", **dialect)


def page_options(pixels: PixelType) -> dict[str, Any]:
    """What tifffile must know about blocks that `pixels` compressed."""
    return {
        "dtype": pixels.dtype,
        "photometric": "rgb" if pixels.is_rgb else "mask" if pixels is MASK else "minisblack",
        "compression": "zlib",
        "predictor": pixels.is_picture,
        "metadata": None,
    }


def palette_options(pixels: PixelType) -> dict[str, Any]:
    if pixels.palette is None:
        return {}
    colors = np.zeros((3, 256), np.uint16)
    colors[:, : len(pixels.palette)] = pixels.palette.T.astype(np.uint16) * 257
    return {"photometric": "palette", "colormap": colors}


def nodata_tags(pixels: PixelType, placement: Placement) -> list[Tag]:
    is_declared = placement.is_georeferenced or pixels.is_painted
    return [nodata_tag(pixels.nodata)] if is_declared and pixels.nodata is not None else []


def describe(pixels: PixelType, placement: Placement, axes: str, identity: int, *, ome: bool = False) -> dict[str, Any]:
    """tifffile's options for the axes and the place of the pixels. `identity` stands in for OME's random id."""
    tags = geotags(placement) if placement.is_georeferenced else []
    options = palette_options(pixels) | {
        "extratags": tags + nodata_tags(pixels, placement),
        "iccprofile": icc_of(pixels.profile, is_rgb=pixels.is_rgb),
    }
    is_calibrated = placement.spacing is not None and placement.tiff_dialect is not None
    if axes == "YX" and (placement.is_georeferenced or not (ome or is_calibrated)):
        return options
    sizes = dict(zip(axes[::-1], (placement.spacing or ())[::-1], strict=False))
    if not placement.has_depth:
        sizes.pop("Z", None)
    axes += "S" * pixels.is_rgb
    if (
        ome
        or ("Z" in axes and not placement.has_depth)
        or placement.tiff_dialect == "ome"
        or pixels.dtype not in (np.uint8, np.uint16)
    ):
        return options | {"ome": True, "metadata": _ome_metadata(axes, sizes, placement, identity)}
    metadata: dict[str, Any] = {"axes": axes}
    if placement.unit:
        metadata["unit"] = placement.unit.replace("µ", "u").encode("ascii", "backslashreplace").decode()
    if "Z" in sizes:
        metadata["spacing"] = sizes["Z"]
    if sizes:
        options["resolution"] = (1 / sizes["X"], 1 / sizes["Y"])
    return options | {"imagej": True, "metadata": metadata}


def _ome_metadata(axes: str, sizes: dict[str, float], placement: Placement, identity: int) -> dict[str, Any]:
    unit = placement.unit
    if unit not in METRES and placement.metres is not None:
        unit, sizes = "µm", {axis: metres * 1e6 for axis, metres in zip(sizes, placement.metres[::-1], strict=True)}
    metadata: dict[str, Any] = {"axes": axes, "UUID": str(uuid.UUID(int=identity, version=4))}
    for axis, size in sizes.items():
        metadata |= {f"PhysicalSize{axis}": size, f"PhysicalSize{axis}Unit": unit if unit in METRES else "pixel"}
    return metadata


def _strips(planes: Array, pixels: PixelType, rows: int) -> list[bytes]:
    return [pixels.compress(plane[top : top + rows]) for plane in planes for top in range(0, len(plane), rows)]


def _checksum(strips: list[bytes]) -> int:
    """Each strip ends in the checksum of its own pixels."""
    return isal_zlib.crc32(b"".join(strip[-4:] for strip in strips))


def _is_big(size: int, pages: int) -> bool:
    return size + pages * _PAGE_BYTES > _CLASSIC_BYTES
