"""`segment` and `segment_batch`: arrays and keywords in, results out."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slic_cli.bare import ChannelAxis, from_array, refuse_path
from slic_cli.core.arrays import Positions
from slic_cli.errors import ImageError, SettingError
from slic_cli.foreground import without_background
from slic_cli.raster import Raster
from slic_cli.results import Batch, Result
from slic_cli.segmenting.memory import segment_many, segment_one
from slic_cli.settings import Settings, reject_unknown

_PLAIN_TYPES = (int, float, str, bool, type(None))


def segment(
    image: ArrayLike,
    n_segments: int | None = None,
    compactness: float = Settings.compactness,
    *,
    mask: ArrayLike | None = None,
    seeds: ArrayLike | None = None,
    channel_axis: ChannelAxis = "auto",
    **settings: Any,
) -> Result:
    """Divide an image or a volume into SLIC superpixels (Achanta et al., 2012).

    Parameters
    ----------
    image
        Integers, floats or booleans, with any number of bands. It is not changed.
    n_segments
        The number of superpixels, delivered exactly. 300 unless `size` or `seeds` is given.
    compactness
        The weight of position against colour, where black to white is 100.
    mask
        Non-zero where pixels count, in the image's shape without its bands.
    seeds
        (K, axes) starting positions in array order, used as given. Id i is the superpixel that grows from seed i.
    channel_axis
        The axis that holds the bands, or None if there is none, so that three axes are a volume. "auto" accepts a
        grey image, or one with up to 4 channels last. Three channels are RGB.
    **settings
        size, follow_detail, min_area, foreground, color_space, max_iter, threshold, distance, cleanup, sigma, exact,
        value_range, bands, spacing and start_label, as for the command.

    Raises
    ------
    ValueError
        For a bad argument, naming it.
    """
    chosen = _settings(n_segments, compactness, settings)
    if isinstance(channel_axis, str) and np.ndim(image) == 4:
        raise ImageError(
            f"an array of shape {tuple(np.shape(image))} has four axes: use segment_batch for a batch of images, or "
            "pass channel_axis for one volume with bands"
        )
    raster = masked_raster(image, mask, channel_axis, chosen)
    return segment_one(raster, chosen, None if seeds is None else _checked_seeds(seeds, raster.shape))


def segment_batch(
    images: ArrayLike | Iterable[ArrayLike],
    n_segments: int | None = None,
    compactness: float = Settings.compactness,
    *,
    mask: ArrayLike | Iterable[ArrayLike | None] | None = None,
    channel_axis: ChannelAxis = "auto",
    **settings: Any,
) -> Batch:
    """Segment each image on its own, with the results that `segment` gives, but several times sooner if they are small.

    Parameters
    ----------
    images
        An array whose first axis counts images, such as a CPU tensor, or a sequence of images of any shapes.
    mask
        One mask for each image, or one for all of them.
    channel_axis
        Counts in the batch's axes, so it is 1 for (N, C, H, W). "auto" takes (N, H, W) as grey, and a last axis of up
        to 4 as channels.

    The other parameters are those of `segment`.
    """
    chosen, each = _settings(n_segments, compactness, settings), _each_image(images)
    if np.issubdtype(type(channel_axis), np.integer) and (axis := int(channel_axis or 0)) >= 0:
        if not axis:
            raise SettingError("channel_axis", "is 0, which counts the images: use 1 for (N, C, H, W)")
        channel_axis = axis - 1
    elif channel_axis == "auto" and isinstance(each, np.ndarray) and each.ndim == 3 and each.shape[-1] <= 4:
        raise ImageError(
            f"an array of shape {each.shape} looks like one image with channels: use segment, or pass "
            "channel_axis=None for a batch of narrow grey images"
        )
    elif channel_axis == "auto" and len(each) and np.ndim(each[0]) == 3 and np.shape(each[0])[-1] > 4:
        raise ImageError(
            f"cannot tell the axes of images of shape {tuple(np.shape(each[0]))}: pass channel_axis=1 for "
            "(N, C, H, W), channel_axis=-1 for bands last, or channel_axis=None for volumes"
        )
    rasters = (
        _plain_rasters(each, channel_axis) if mask is None and chosen.bands is None and not chosen.foreground else []
    )
    try:
        for image, own_mask in () if rasters else zip(each, _each_mask(mask, each, channel_axis), strict=True):
            rasters.append(masked_raster(image, own_mask, channel_axis, chosen))
    except ImageError as error:
        raise ImageError(f"image {len(rasters)} of the batch: {error}") from None
    return Batch(segment_many(rasters, chosen))


def _plain_rasters(images: Any, channel_axis: ChannelAxis) -> list[Raster]:
    """The rasters of an array of grey or RGB images that misses no value, checked all at once; otherwise none."""
    if type(images) is not np.ndarray or not images.size or images.dtype.kind not in "uif" or not images.dtype.isnative:
        return []
    if images.ndim == 3 and channel_axis in ("auto", None):
        images = images[..., None]
    elif images.ndim == 4 and channel_axis in ("auto", -1, 0, 2):
        images = np.moveaxis(images, 1, -1) if channel_axis == 0 else images
    else:
        return []
    if images.shape[-1] not in (1, 3) or (images.dtype.kind == "f" and not np.isfinite(images).all()):
        return []
    return [Raster(pixels, is_rgb=images.shape[-1] == 3) for pixels in np.ascontiguousarray(images)]


def masked_raster(image: ArrayLike, mask: ArrayLike | None, channel_axis: ChannelAxis, settings: Settings) -> Raster:
    raster = from_array(image, channel_axis, plain=settings.color_space == "bands", bands=settings.bands)
    if settings.foreground:
        raster = without_background(raster, settings)
    if mask is None:
        return raster
    refuse_path(mask, "mask")
    if (mask := np.asarray(np.ma.filled(mask, 0) if np.ma.isMaskedArray(mask) else mask)).dtype.kind not in "buif":
        raise SettingError("mask", f"must hold booleans or numbers, not {mask.dtype}")
    return raster.within(mask if mask.dtype == bool else np.abs(mask) > 0)


def _settings(n_segments: int | None, compactness: float, keywords: dict[str, Any]) -> Settings:
    """Checking settings takes a tenth of a small image's time, so those made of plain values are remembered."""
    is_plain = all(type(value) in _PLAIN_TYPES for value in (n_segments, compactness, *keywords.values()))
    return (_remembered if is_plain else _checked_settings)(n_segments=n_segments, compactness=compactness, **keywords)


def _checked_settings(**keywords: Any) -> Settings:
    chosen = Settings.take_from(keywords)
    reject_unknown(keywords)
    return chosen


_remembered = lru_cache(maxsize=16, typed=True)(_checked_settings)


def _each_image(images: Any) -> Any:
    refuse_path(images)
    if not hasattr(images, "__array__") and not hasattr(images, "__array_interface__") and isinstance(images, Iterable):
        return list(images)
    stack = np.asanyarray(images)
    if stack.ndim < 3 and stack.dtype != object:
        raise ImageError(f"a batch needs an axis that counts images, and shape {stack.shape} has none: use segment")
    return stack


def _each_mask(mask: Any, images: Any, channel_axis: ChannelAxis) -> list[Any]:
    if mask is None or not len(images):
        return [None] * len(images)
    refuse_path(mask, "mask")
    axes = 2 if channel_axis == "auto" else np.ndim(images[0]) - (channel_axis is not None)
    masks = list(np.asanyarray(mask) if hasattr(mask, "__array__") else mask)
    if masks and masks[0] is not None and np.ndim(masks[0]) < axes:
        return [np.asanyarray(mask)] * len(images)
    if len(masks) != len(images):
        raise SettingError("mask", f"must be one mask, or one for each of the {len(images)} images, not {len(masks)}")
    return masks


def _checked_seeds(seeds: ArrayLike, shape: tuple[int, ...]) -> Positions:
    try:
        positions = np.array(seeds, np.float64)
    except (TypeError, ValueError) as error:
        raise SettingError("seeds", f"must be an array of positions: {error}") from None
    if positions.ndim != 2 or positions.shape[1] != len(shape) or not len(positions):
        raise SettingError("seeds", f"must have the shape (K, {len(shape)}), not {positions.shape}")
    if not ((positions >= -0.5) & (positions <= shape)).all():
        raise SettingError("seeds", f"must lie inside the image, as positions in array order within {shape}")
    return positions.T
