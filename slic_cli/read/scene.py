"""An image together with its mask and its truth: what the rest of the package reads from."""

import os
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from slic_cli.options import Reading
from slic_cli.raster import Array, Raster, Window, assemble, guess_alpha, may_be_alpha
from slic_cli.read import shared
from slic_cli.read.find.fingerprint import content_digest
from slic_cli.read.find.inputs import Input, locate
from slic_cli.read.find.partners import Partners
from slic_cli.read.guard import explained
from slic_cli.read.header import Block, Header, whole
from slic_cli.read.layers import Companion, Role, as_mask, split_frames
from slic_cli.read.request import Request
from slic_cli.read.source import Source
from slic_cli.read.truth import Truth
from slic_cli.settings import Settings

# Whether the last band of a bare array is alpha is judged on about this many pixels.
_SAMPLE_PIXELS, _SAMPLE_PARTS = 1 << 22, 16


class Scene:
    """Opens its files when they are first needed. It pickles as their names, and reopens them once in each process."""

    def __init__(
        self, image: Input, reading: Reading, settings: Settings, mask: Input | None = None, truth: Input | None = None
    ) -> None:
        self.image, self.reading, self.settings, self.mask, self.truth = image, reading, settings, mask, truth
        # The header, and the source's band that is alpha.
        self._described: tuple[Header, int | None] | None = None
        # For each file that is shared in this process, by role, the version of it to ask for.
        self._versions: dict[str, str] = {}
        self._source: Source | None = None
        self._companions: dict[Role, Companion] = {}

    def __getstate__(self) -> dict[str, Any]:
        versions = self._versions_to_share
        return self.__dict__ | {"_versions": versions, "_source": None, "_companions": {}}

    @cached_property
    def _versions_to_share(self) -> dict[str, str]:
        """Found once, since a scene is pickled for each window, and a VRT may have thousands of members."""
        return {role: shared.version_of(file) for role, file in self._files().items() if file}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._source is not None and not self._versions:
            self._source.close()
        for companion in self._companions.values():
            companion.close()
        self._source, self._companions = None, {}

    @property
    def header(self) -> Header:
        """Describes the rasters that are read, which have no alpha."""
        return self._describe()[0]

    def read(self, window: Window | None = None, empty_bands: tuple[int, ...] | None = None) -> Raster:
        """A window or the whole image, with the mask applied; of a stack, the first frame.

        `empty_bands` imposes the whole image's on a window. None decides from these pixels.
        """
        keep = self.read_mask(window)
        if self.header.frames is None:
            return self._raster(self._open().read(window), keep, empty_bands)
        return self._raster(split_frames(self._open().read((slice(0, 1), *(window or ()))))[0], keep, empty_bands)

    def read_mask(self, window: Window | None = None) -> Array | None:
        """Where --mask keeps the pixels. The image is not decoded."""
        mask = self._companion("mask")
        return None if mask is None else as_mask(mask.read(window))

    def read_truth(self, window: Window | None = None) -> Truth | None:
        truth = self._companion("truth")
        return None if truth is None else truth.as_truth(truth.read(window))

    def read_frames(self, start: int, stop: int) -> list[Raster]:
        blocks = split_frames(self._open().read((slice(start, stop),)))
        if (mask := self._companion("mask")) is None:
            return [self._raster(block, None, None) for block in blocks]
        masks = map(as_mask, mask.read_frames(start, start + len(blocks)))
        return [self._raster(block, keep, None) for block, keep in zip(blocks, masks, strict=True)]

    def read_frame_truths(self, start: int, stop: int) -> list[Truth] | None:
        if (truth := self._companion("truth")) is None:
            return None
        return list(map(truth.as_truth, truth.read_frames(start, min(stop, self.header.frames or 1))))

    def digests(self) -> dict[str, str | None]:
        """Of the input, the mask and the truth. Bytes that are in memory are not read again."""
        known = {"input": None if self._source is None else self._source.digest()}
        known |= {role: companion.digest() for role, companion in self._companions.items()}
        return {role: file and (known.get(role) or content_digest(file)) for role, file in self._files().items()}

    def _files(self) -> dict[str, Input | None]:
        return {"input": self.image, "mask": self.mask, "truth": self.truth}

    def _open(self) -> Source:
        if self._source is None:
            plain = self.settings.color_space == "bands" or self.settings.bands is not None
            request = Request.of(self.reading, plain=plain)
            if self._versions:
                self._source = shared.opened(Source, self.image, self._versions["input"], request)
            else:
                self._source = Source(self.image, request)
        return self._source

    def _companion(self, role: Role) -> Companion | None:
        if (file := self.mask if role == "mask" else self.truth) is None:
            return None
        if role not in self._companions:
            version = self._versions.get(role)
            if version is None and file.path == getattr(self.reading, role):  # one file for the whole batch
                with explained(f"{role} {file.path}: "):
                    version = shared.version_of(file)
            self._companions[role] = Companion(role, file, self.header, self.reading, version)
        return self._companions[role]

    def _describe(self) -> tuple[Header, int | None]:
        if self._described is None:
            source = self._open()
            header, alpha, bands = source.header, source.header.alpha, self.settings.bands
            candidate = header.bands - 1 if header.guess_alpha else alpha
            if candidate is None or not may_be_alpha(candidate, self.settings.color_space == "bands", bands):
                alpha = None
            elif header.guess_alpha:
                alpha = guess_alpha(_sample(source), bands)
            count = header.bands - (alpha is not None)
            if candidate is not None or (header.is_rgb and count != 3):
                is_rgb = header.is_rgb and count == 3
                header = replace(header, bands=count, is_rgb=is_rgb, alpha=None, guess_alpha=False)
            self._described = header, alpha
        return self._described

    def _raster(self, block: Block, keep: Array | None, empty_bands: tuple[int, ...] | None) -> Raster:
        header, alpha = self._describe()
        raster = assemble(
            block.pixels,
            is_rgb=header.is_rgb,
            alpha=alpha,
            bands=self.settings.bands,
            nodata=header.nodata,
            valid=block.valid,
            missing=block.missing,
            empty_bands=empty_bands,
        )
        if (placement := header.placement).spacing is not None:
            # A degree east is shorter than a degree north.
            spacing = placement.metres if placement.unit == "degree" else placement.spacing
            raster = replace(raster, spacing=spacing, metres=placement.metres)
        return raster if keep is None else raster.within(keep)


def _sample(source: Source) -> Array:
    """All the pixels or, of a large array, slabs from all along its first axis."""
    extent = source.header.extent
    slab = max(1, _SAMPLE_PIXELS // _SAMPLE_PARTS // int(np.prod(extent[1:])))
    if (source.header.chunks is None and source.header.frames is None) or slab * _SAMPLE_PARTS >= extent[0]:
        return source.read().pixels
    starts = np.linspace(0, extent[0] - slab, _SAMPLE_PARTS).astype(int).tolist()
    return np.concatenate([source.read((slice(at, at + slab), *whole(extent[1:]))).pixels for at in starts])


def open_scene(path: str | os.PathLike[str], reading: Reading | None = None, settings: Settings | None = None) -> Scene:
    """The scene of one known file, with the mask and the truth that `reading` pairs it with."""
    image, reading = locate(path), reading or Reading()
    mask = Partners("mask", reading.mask).find(image)
    truth = Partners("truth", reading.truth, reading.truth_field).find(image)
    return Scene(image, reading, settings or Settings(), mask, truth)
