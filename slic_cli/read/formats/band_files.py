"""--stack: one image whose bands are files. Those that say where they lie may have other grids."""

import numpy as np

from slic_cli.box import Box
from slic_cli.errors import ImageError
from slic_cli.raster import Raster, describe, is_nodata
from slic_cli.read.align import align, share_a_space
from slic_cli.read.file import File
from slic_cli.read.find.inputs import locate, split_extension
from slic_cli.read.header import Header, Read, Reader
from slic_cli.read.regrid import Regridding
from slic_cli.read.request import Request
from slic_cli.read.source import Source

# A band on other ground must cover this much of the image. A neighbouring tile only overlaps it.
_LEAST_COVERAGE = 0.5


def open_image(file: File, request: Request) -> Reader:
    leaves = file.input.leaves
    sources = [
        file.closing.enter_context(Source(locate(part), request, prefix=f"its band {leaf}: "))
        for part, leaf in zip(file.input.parts, leaves, strict=True)
    ]
    headers = [source.header for source in sources]
    finest = _main_grid(headers, leaves)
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
        stem = split_extension(leaf.rpartition("/")[2])[0]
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
        may_have_gaps=any(
            one.header.may_have_gaps or read != one.read for one, read in zip(sources, readers, strict=True)
        ),
        placement=finest.placement,
        band_names=tuple(names),
        scales=tuple(scales) if is_scaled else None,
        offsets=tuple(offsets) if is_scaled else None,
        levels=finest.levels[: min(len(header.levels) for header in headers)],
    )
    return stacked, read


def _main_grid(headers: list[Header], leaves: tuple[str, ...]) -> Header:
    """The finest grid of the ground that most files show. Raises, naming the odd ones out, unless all cover it."""
    groups: list[list[Header]] = []
    for header in sorted(headers, key=lambda header: -header.pixels):
        same = next((group for group in groups if _same_ground(header, group[0])), None)
        if same is None:
            groups.append(same := [])
        same.append(header)

    def merit(group: list[Header]) -> tuple[bool, int, float]:
        least = min((_coverage(other[0], group[0]) for other in groups if other is not group), default=1)
        return least >= _LEAST_COVERAGE, len(group), round(least, 1)

    main = max(groups, key=merit)
    others = [at for at, header in enumerate(headers) if all(header is not one for one in main)]
    if odd := [at for at in others if _coverage(headers[at], main[0]) < _LEAST_COVERAGE]:
        usual = next(leaf for leaf, header in zip(leaves, headers, strict=True) if header is main[0])
        raise ImageError(
            f"these bands differ in size or place from {usual} ({describe(main[0].extent)}): "
            f"{', '.join(f'{leaves[at]} ({describe(headers[at].extent)})' for at in odd)}; "
            "leave them out with --include"
        )
    return main[0]


def _is_placed(one: Header, other: Header) -> bool:
    return share_a_space(one, other) and one.frames is None and other.frames is None


def _same_ground(coarse: Header, fine: Header) -> bool:
    if _is_placed(coarse, fine):
        return Regridding(coarse, fine).has_same_corners()
    return coarse.extent == fine.extent and coarse.placement.has_map_grid == fine.placement.has_map_grid


def _coverage(band: Header, grid: Header) -> float:
    return Regridding(band, grid).coverage() if _is_placed(band, grid) else 0


def _on_grid(source: Source, grid: Header) -> Read:
    read = source.read
    aligned = align(read, source.header, grid)
    if aligned is not read and grid.frames is not None:
        raise ImageError(f"its band {source.input.name} has frames, which must lie on the very grid of the others")
    return aligned
