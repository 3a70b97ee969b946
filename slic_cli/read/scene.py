"""An image and its named layers on one grid: what the rest of the package reads from."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, Self

import numpy as np

from slic_cli.band_names import band_numbers
from slic_cli.bare import guess_alpha, may_be_alpha
from slic_cli.box import Box
from slic_cli.classes import Classes
from slic_cli.errors import ImageError
from slic_cli.foreground import COPY_PIXELS, Foreground, copy_of, copy_steps, find_foreground, without_background
from slic_cli.options import Reading
from slic_cli.raster import Array, Raster, assemble, join_rasters
from slic_cli.read import shared
from slic_cli.read.find.fingerprint import content_digest
from slic_cli.read.find.inputs import Input
from slic_cli.read.formats import VECTOR_EXTENSIONS
from slic_cli.read.guard import explained
from slic_cli.read.header import Header
from slic_cli.read.layers import Layer, layer_paths, role_of
from slic_cli.read.request import Request
from slic_cli.read.source import Source, read_frames
from slic_cli.settings import Settings

# Larger images are worked on in windows, if they are volumes or can be read in parts.
_MOST_PIXELS, _MOST_BYTES = 64_000_000, 1 << 30
# Whether the last band of a bare array is alpha is judged on about this many pixels.
_SAMPLE_PIXELS, _SAMPLE_PARTS = 1 << 22, 16
_FIRST = range(1)
_PART_SIDES = {2: 2048, 3: 128}


class Scene:
    """Opens its files when they are first needed. It pickles as their names, and reopens them once in each process.

    layers       the file of each layer, by its name
    empty_bands  the whole image's, once known, to be imposed on its windows
    """

    def __init__(
        self, image: Input, reading: Reading, settings: Settings, layers: Mapping[str, Input] | None = None
    ) -> None:
        self.image, self.reading, self._asked, self.layers = image, reading, settings, layers or {}
        self.empty_bands: tuple[int, ...] | None = None
        self._cache: Path | None = None
        # For each file that is shared in this process, the version of it to ask for.
        self._versions: dict[str, str] = {}
        self._source: Source | None = None
        self._opened: dict[str, Layer] = {}

    def __getstate__(self) -> dict[str, Any]:
        versions = self._versions_to_share
        return self.__dict__ | {"_versions": versions, "_source": None, "_opened": {}}

    @cached_property
    def _versions_to_share(self) -> dict[str, str]:
        """Found once, since a scene is pickled for each window, and a VRT may have thousands of members."""
        return {name: shared.version_of(file) for name, file in {"input": self.image, **self.layers}.items()}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Reading again opens the files again."""
        for source in (None if self._versions else self._source, *(layer.source for layer in self._opened.values())):
            if source is not None:
                source.close()
        self._source, self._opened = None, {}

    def cache_in(self, folder: Path) -> None:
        """Keep there the pixels of an image in windows and of its layers, if decoding them again would be slow."""
        if self.header.frames is None:
            self.close()
            self._cache = folder

    @cached_property
    def settings(self) -> Settings:
        """With this image's numbers for the bands that were named."""
        if self._asked.bands is None:
            return self._asked
        return replace(self._asked, bands=band_numbers(self._asked.bands, self.source().header.band_names))

    @cached_property
    def header(self) -> Header:
        """Describes the rasters that are read, which have no alpha."""
        header = self.source().header
        if header.alpha is None and not header.guess_alpha and (header.bands == 3 or not header.is_rgb):
            return header
        count = header.bands - (self._alpha is not None)
        return header._replace(bands=count, is_rgb=header.is_rgb and count == 3, alpha=None, guess_alpha=False)

    @cached_property
    def is_windowed(self) -> bool:
        header, window = self.header, self.reading.window
        if header.frames is not None or (header.chunks is None and len(header.shape) == 2):
            return False
        return max(header.shape) > window if window else header.pixels > _MOST_PIXELS or header.nbytes > _MOST_BYTES

    @property
    def is_staged(self) -> bool:
        """Whether its work is cut into tasks: windows, or runs of frames."""
        return self.is_windowed or self.header.frames is not None

    @property
    def may_have_gaps(self) -> bool:
        return self.header.may_have_gaps or "mask" in self.layers or self._asked.foreground

    def read(self, box: Box | None = None, *, masked: bool = True) -> Raster:
        """A box or all of the image; of a stack, the first frame."""
        return self.read_frames(_FIRST, box, masked=masked)[0]

    def read_frames(self, frames: range, box: Box | None = None, *, masked: bool = True) -> list[Raster]:
        header, read = self.header, self.source().read
        stored = [read(box)] if header.frames is None else read_frames(read, frames, box or Box.whole(header.shape))
        rasters = list(map(self._assembled, stored))
        if masked and self._asked.foreground and box is None and (header.frames is not None or not header.levels):
            rasters = [without_background(raster, self.settings) for raster in rasters]
        elif masked and self._asked.foreground:
            rasters = [raster.within(self._foreground.read(box or Box.whole(header.shape))) for raster in rasters]
        if masked and "mask" in self.layers:
            return list(map(Raster.within, rasters, self._read_masks(frames, box)))
        return rasters

    def read_mask(self, box: Box | None = None) -> Array | None:
        """Where --foreground and every --mask keep the pixels. The box of the image is not decoded."""
        masks = self._read_masks(_FIRST, box)
        masks += [self._foreground.read(box or Box.whole(self.header.shape))] if self._asked.foreground else []
        return reduce(np.logical_and, masks) if masks else None

    def find_foreground(self) -> None:
        """Before the scene is sent to other processes, each of which would else do it."""
        if self._asked.foreground:
            _ = self._foreground

    def read_valid(self, box: Box) -> Array | None:
        """Which pixels count. The image is only decoded if some that the mask keeps may be missing."""
        valid = self.read_mask(box)
        if not self.header.may_have_gaps or (valid is not None and not valid.any()):
            return valid
        raster = self.read(box, masked=False)
        return (raster if valid is None else raster.within(valid)).valid

    def read_truth(self, box: Box | None = None) -> Classes | None:
        return self.read_truths(_FIRST, box)[0]

    def read_truths(self, frames: range, box: Box | None = None) -> list[Classes | None]:
        if "truth" not in self.layers:
            return [None] * len(frames)
        return [_classes(one, self.layer("truth").legend) for one in self._read_layer("truth", frames, box)]

    def class_names(self) -> dict[int, str] | None:
        """Of the truth, if its classes are text."""
        return self.layer("truth").legend.get("names")

    def open_layers(self) -> None:
        """Raises if one does not fit the image."""
        masks = [file for name, file in self.layers.items() if role_of(name) == "mask"]
        if self.reading.mask_values and masks and all(file.extension in VECTOR_EXTENSIONS for file in masks):
            raise ImageError("its masks are polygons, and --mask-values is for rasters")
        for name in self.layers:
            self.layer(name)

    def digests(self) -> dict[str, str]:
        """Of the input and of each layer. Bytes that are in memory are not read again."""
        sources = {"input": self.source()} | {name: self.layer(name).source for name in self.layers}
        return {
            name: (source and source.digest()) or content_digest(file, overviews=self.reading.level > 0)
            for (name, source), file in zip(sources.items(), (self.image, *self.layers.values()), strict=True)
        }

    def source(self) -> Source:
        if self._source is None:
            plain = self._asked.color_space == "bands" or self._asked.bands is not None
            request, version = Request.of(self.reading, plain=plain), self._versions.get("input")
            self._source = shared.opened(Source, self.image, version, request, self._cache and self._cache / "input")
        return self._source

    @cached_property
    def _foreground(self) -> Foreground:
        """Of a pyramid, from the smallest level that is large enough."""
        header, settings = self.header, self.settings
        level = max([0, *(at for at, shape in enumerate(header.levels) if math.prod(shape) >= COPY_PIXELS / 2)])
        if level == self.reading.level or not header.levels:
            copy = self._small_copy()
        else:
            with Scene(self.image, replace(self.reading, level=level), settings) as smaller:
                copy = smaller._small_copy()
        return find_foreground(copy, header.shape, settings.in_pixels(header.placement.metres))

    def _small_copy(self) -> Raster:
        whole, steps = Box.whole(self.header.shape), copy_steps(self.header.shape)
        sides = [step * -(-_PART_SIDES[len(steps)] // step) for step in steps]
        if self.header.chunks is None:  # a volume can still be read by planes
            sides[-2:] = whole.shape[-2:]
        parts = (
            (box.reduced(steps), copy_of(self.read(box, masked=False), steps, self.settings))
            for box in whole.tiles(sides)
        )
        return join_rasters(whole.reduced(steps), parts)

    def _read_masks(self, frames: range, box: Box | None) -> list[Array]:
        each = [self._read_layer(name, frames, box) for name in self.layers if role_of(name) == "mask"]
        return [reduce(np.logical_and, map(_kept, masks)) for masks in zip(*each, strict=True)]

    def _read_layer(self, name: str, frames: range, box: Box | None) -> list[Raster]:
        return self.layer(name).read(frames, box or Box.whole(self.header.shape))

    def layer(self, name: str) -> Layer:
        """Raises if it does not fit the image."""
        if name not in self._opened:
            file, version = self.layers[name], self._versions.get(name)
            if version is None and file.path == layer_paths(self.reading).get(name):  # one file for the whole batch
                with explained(f"{role_of(name)} {file.path}: "):
                    version = shared.version_of(file)
            self._opened[name] = Layer(
                name, file, self.header, self.reading, version, self._cache and self._cache / name
            )
        return self._opened[name]

    @cached_property
    def _alpha(self) -> int | None:
        """The source's band that is alpha."""
        header, bands = self.source().header, self.settings.bands
        candidate = header.bands - 1 if header.guess_alpha else header.alpha
        if candidate is None or not may_be_alpha(candidate, self.settings.color_space == "bands", bands):
            return None
        return guess_alpha(_sample(self.source()), bands) if header.guess_alpha else candidate

    def _assembled(self, stored: Raster) -> Raster:
        header = self.header
        raster = assemble(
            stored,
            is_rgb=header.is_rgb,
            alpha=self._alpha,
            bands=self.settings.bands,
            nodata=header.nodata,
            empty_bands=self.empty_bands,
        )
        return header.describe(raster)


def _kept(mask: Raster) -> Array:
    return mask.pixels[..., 0] if mask.valid is None else mask.pixels[..., 0] & mask.valid


def _classes(truth: Raster, legend: dict[str, Any]) -> Classes:
    numbers, *others = map(np.ascontiguousarray, np.moveaxis(truth.pixels, -1, 0))
    return Classes(
        numbers, None if truth.valid is None or truth.valid.all() else truth.valid, others=tuple(others), **legend
    )


def _sample(source: Source) -> Array:
    """All the pixels or, of a large array, slabs from all along its first axis."""
    slabs = Box.whole(source.header.extent).slabs(_SAMPLE_PIXELS // _SAMPLE_PARTS)
    if (source.header.chunks is None and source.header.frames is None) or len(slabs) <= _SAMPLE_PARTS:
        return source.read().pixels
    chosen = np.linspace(0, len(slabs) - 1, _SAMPLE_PARTS).astype(int)
    return np.concatenate([source.read(slabs[at]).pixels for at in chosen])
