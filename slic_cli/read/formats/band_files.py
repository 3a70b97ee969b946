"""--stack: one image whose bands are files. Georeferenced bands of several resolutions are brought to the finest."""

from collections import Counter

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.raster import Raster, describe, is_nodata
from slic_cli.read import regrid
from slic_cli.read.file import File
from slic_cli.read.find.inputs import locate, split_extension
from slic_cli.read.header import Header, Read, Reader
from slic_cli.read.request import Request
from slic_cli.read.source import Source


def open_image(file: File, request: Request) -> Reader:
    leaves = file.input.leaves
    sources = [
        file.closing.enter_context(Source(locate(part), request, prefix=f"its band {leaf}: "))
        for part, leaf in zip(file.input.parts, leaves, strict=True)
    ]
    headers = [source.header for source in sources]
    finest = _finest_of_one_scene(headers, leaves)
    readers = [_on_grid(source, finest) for source in sources]
    kept = [[band for band in range(header.bands) if band != header.alpha] for header in headers]
    count, dtype = sum(map(len, kept)), np.result_type(*(header.dtype for header in headers))

    def read(window: Box) -> Raster:
        pixels, missing, start = np.empty((*window.shape, count), dtype), None, 0
        for header, bands, read_part in zip(headers, kept, readers, strict=True):
            block, into = read_part(window), slice(start, start := start + len(bands))
            chosen = slice(None) if header.alpha is None else bands
            pixels[..., into] = values = block.pixels[..., chosen]
            gaps = [
                None if header.nodata is None else is_nodata(values, header.nodata),
                None if header.alpha is None else block.pixels[..., [header.alpha]] == 0,
                None if block.valid is None else ~block.valid[..., None],
                None if block.missing is None else block.missing[..., chosen],
            ]
            for flags in gaps:
                if flags is not None and flags.any():
                    missing = np.zeros(pixels.shape, bool) if missing is None else missing
                    missing[..., into] |= flags
        return Raster(pixels, missing=missing)

    names: list[str] = []
    scales: list[float] = []
    offsets: list[float] = []
    for header, leaf, bands in zip(headers, leaves, kept, strict=True):
        stem = split_extension(leaf)[0]
        names += [stem] if len(bands) == 1 else [f"{stem}:{at + 1}" for at in range(len(bands))]
        scales += header.scales or [1.0] * len(bands)
        offsets += header.offsets or [0.0] * len(bands)
    is_scaled = any(header.scales for header in headers)
    stacked = Header(
        finest.shape,
        count,
        dtype,
        frames=finest.frames,
        chunks=finest.chunks if all(header.chunks for header in headers) else None,
        is_slow=any(header.is_slow for header in headers),
        is_settled=True,
        may_have_gaps=any(header.may_have_gaps or header.shape != finest.shape for header in headers),
        placement=finest.placement,
        band_names=tuple(names),
        scales=tuple(scales) if is_scaled else None,
        offsets=tuple(offsets) if is_scaled else None,
        levels=finest.levels[: min(len(header.levels) for header in headers)],
    )
    return stacked, read


def _finest_of_one_scene(headers: list[Header], leaves: tuple[str, ...]) -> Header:
    """The header with the most pixels. Raises, naming the odd ones out, unless all show the same scene."""
    scenes: list[Header] = []
    numbers = []
    for header in headers:
        number = next((at for at, scene in enumerate(scenes) if _same_scene(header, scene)), len(scenes))
        scenes += [header] * (number == len(scenes))
        numbers.append(number)
    if len(scenes) > 1:
        usual = Counter(numbers).most_common(1)[0][0]
        odd = [f"{leaves[at]} ({describe(headers[at].extent)})" for at, one in enumerate(numbers) if one != usual]
        raise ImageError(
            f"these bands differ in size or place from {leaves[numbers.index(usual)]} "
            f"({describe(scenes[usual].extent)}): {', '.join(odd)}; leave them out with --include"
        )
    return max(headers, key=lambda header: header.pixels)


def _same_scene(one: Header, other: Header) -> bool:
    if one.placement.has_map_grid and other.placement.has_map_grid and one.frames is None and other.frames is None:
        return regrid.same_ground(one, other)
    return one.extent == other.extent and one.placement.has_map_grid == other.placement.has_map_grid


def _on_grid(source: Source, target: Header) -> Read:
    if not target.placement.has_map_grid or target.frames is not None:
        return source.read
    return regrid.by_coordinates(source.read, source.header, target)
