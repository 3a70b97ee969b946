"""OME-Zarr from 0.1 to 0.5, also as bioformats2raw lays it out; and a bare Zarr array, which is read like a .npy."""

from pathlib import Path
from typing import Any

import numpy as np
import zarr

from slic_cli.errors import ImageError
from slic_cli.raster import Raster
from slic_cli.read.file import File
from slic_cli.read.formats.arrays import bare_reader
from slic_cli.read.guard import quiet
from slic_cli.read.header import Header, Reader
from slic_cli.read.placement import affine, level_scale, measured
from slic_cli.read.request import SIDE_IMAGE, Axes, Request
from slic_cli.units import conversion

_LETTERS = {"time": "T", "channel": "C"}
_RGB = (["FF0000", "00FF00", "0000FF"], ["R", "G", "B"], ["RED", "GREEN", "BLUE"])


def open_image(file: File, request: Request) -> Reader:
    root: Any = zarr.open(zarr.storage.LocalStore(Path(file.input.location), read_only=True), mode="r")
    if isinstance(root, zarr.Array):
        request.pick_series([""], [root.shape], [0])
        return bare_reader(root.shape, root.dtype, root.chunks, lambda box: np.asarray(root[tuple(box)]), request)
    images = _images(root)
    if not images:
        raise ImageError("it is a Zarr group that holds no OME image: give the folder of one image or array in it")
    names = [str(scales.get("name") or group.path) for group, scales in images]
    shapes = [group[scales["datasets"][0]["path"]].shape for group, scales in images]
    main = [at for at, name in enumerate(names) if not SIDE_IMAGE.fullmatch(name)]
    return _reader(*images[request.pick_series(names, shapes, main or range(len(names)))], request)


def _attributes(group: Any) -> dict[str, Any]:
    return dict(group.attrs.get("ome", group.attrs))


def _images(group: Any) -> list[tuple[Any, dict[str, Any]]]:
    """Each group that is an image, with its description. A plate or a converted slide holds several."""
    if found := _attributes(group).get("multiscales"):
        return [(group, found[0])]
    with quiet():  # about a folder that is no group, such as bioformats2raw's OME
        children = sorted(group.group_keys(), key=lambda name: (len(name), name))
    return [image for name in children if name != "labels" for image in _images(group[name])]


def _reader(group: Any, scales: dict[str, Any], request: Request) -> Reader:
    dataset = request.pick_level(scales["datasets"])
    array = group[dataset["path"]]
    described = [{"name": axis} if isinstance(axis, str) else axis for axis in scales.get("axes", "tczyx")]
    letters = "".join(_LETTERS.get(axis.get("type", ""), axis["name"][:1].upper()) for axis in described)
    if "Y" not in letters or "X" not in letters:
        letters = "Z" * (len(letters) > 2) + "YX" if len(letters) < 4 else letters[:-3] + "ZYX"
    axes = Axes(letters, array.shape, request)
    levels = tuple(axes.of(group[one["path"]].shape) for one in scales["datasets"])

    sizes, origin = np.ones(array.ndim), np.zeros(array.ndim)
    for step in (*dataset.get("coordinateTransformations", ()), *scales.get("coordinateTransformations", ())):
        factor = np.array(step.get("scale", 1.0))
        sizes, origin = sizes * factor, origin * factor + step.get("translation", 0.0)
    unit = described[letters.index("X")].get("unit")
    to_unit = np.array([conversion(axis.get("unit"), unit) for axis in described])
    # A time axis that is read as depth has no length.
    has_depth = letters[axes.spatial[0]] != "T"
    spacing = [(sizes * to_unit)[letters.index("X") if letters[at] == "T" else at] for at in axes.spatial]
    placement = measured(
        spacing if has_depth else [np.nan, *spacing[1:]],
        unit,
        scale=level_scale(levels[0], axes.shape),
        space="stage" if unit or origin.any() else None,
        matrix=affine(np.diag(spacing[::-1]), axes.of((origin * to_unit).tolist())[::-1]),
        labels_as=".ome.zarr",
        tiff_dialect="ome",
    )

    channels = _attributes(group).get("omero", {}).get("channels", [])
    names, colors = ([str(one.get(key) or "") for one in channels] for key in ("label", "color"))
    is_rgb = array.dtype == np.uint8 and any([word.upper() for word in words] in _RGB for words in (names, colors))
    header = Header(
        axes.shape,
        axes.bands,
        array.dtype.newbyteorder("="),
        is_rgb=is_rgb and axes.bands == 3,
        frames=axes.frames,
        stored_pixels=axes.stored_pixels,
        chunks=axes.of(array.chunks),
        placement=placement,
        band_names=tuple(names) if len(names) == axes.bands and all(names) else None,
        levels=levels,
    )
    return header, lambda box: Raster(axes.read(lambda stored: array[tuple(stored)], box))
