"""Label maps as OME-Zarr 0.4, the version that most viewers open. Each compressed tile is one chunk as it is."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from slic_cli.read.placement import Placement
from slic_cli.units import SPELLINGS
from slic_cli.write.pixels import PixelType
from slic_cli.write.tiles import Pyramid, Tiles

_ZLIB: dict[str, Any] = {"id": "zlib", "level": 1}


def write_zarr(path: Path, pyramid: Pyramid, pixels: PixelType, placement: Placement, batches: Iterable[Tiles]) -> None:
    def write(name: str, data: bytes) -> None:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(data)

    for name, data in _metadata(pyramid, pixels, placement).items():
        write(name, data)
    for tiles in batches:
        for level, plane, row, column, tile in tiles.each():
            chunk = (plane, row, column)[-len(pyramid.shape) :]
            write("/".join(map(str, (level, *chunk))), tile.tobytes())


def _metadata(pyramid: Pyramid, pixels: PixelType, placement: Placement) -> dict[str, bytes]:
    import zarr  # slow to import

    axes = len(pyramid.shape)
    unit = {"unit": SPELLINGS.get(placement.unit, placement.unit).split()[0]} if placement.unit else {}
    multiscale = {
        "version": "0.4",
        "axes": [{"name": name, "type": "space"} | unit for name in "zyx"[-axes:]],
        "datasets": [
            {"path": str(level), "coordinateTransformations": _transforms(placement, axes, level)}
            for level in range(len(pyramid.levels))
        ],
    }
    files: dict[str, Any] = {}
    attributes: dict[str, Any] = {"multiscales": [multiscale], "image-label": {"version": "0.4"}}
    group = zarr.create_group(files, zarr_format=2, attributes=attributes)
    for level, shape in enumerate(pyramid.levels):
        group.create_array(
            str(level),
            shape=shape,
            chunks=(1, pyramid.tile, pyramid.tile)[-axes:],
            dtype=pixels.dtype,
            fill_value=pixels.nodata or 0,
            compressors=_ZLIB,
            chunk_key_encoding={"name": "v2", "separator": "/"},
        )
    return {name: files[name].to_bytes() for name in sorted(files)}


def _transforms(placement: Placement, axes: int, level: int) -> list[dict[str, Any]]:
    *planes, down, across = placement.spacing or (1.0,) * axes
    scale = {"type": "scale", "scale": [*planes, down * 2**level, across * 2**level]}
    assert placement.matrix is not None
    return [scale, {"type": "translation", "translation": placement.matrix[-2::-1, -1].tolist()}]
