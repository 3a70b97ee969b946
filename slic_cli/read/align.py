"""Put a layer or a band on an image's grid, or say why it does not fit. Scenes, scans and Zarr share these rules."""

from slic_cli.errors import ImageError
from slic_cli.raster import describe
from slic_cli.read.header import Header, Read
from slic_cli.read.orientation import oriented
from slic_cli.read.regrid import Regridding, scaled


def align(read: Read, own: Header, image: Header, *, may_miss: bool = False) -> Read:
    """A reader of the image's boxes, from a reader of the layer's own. What the layer does not cover is invalid."""
    if share_a_space(own, image):
        regridding = Regridding(own, image)
        if not (may_miss or regridding.coverage() or Regridding(image, own).coverage()):
            raise ImageError(
                f"it lies elsewhere: it starts at {_start(own)}, and does not reach the image at {_start(image)}; "
                "check that they belong together, and their coordinate systems"
            )
        return regridding.reader(read)
    if own.shape == image.shape:
        return read
    if image.levels and _is_thumbnail(own.shape, image.levels[0]):
        return scaled(read, own.shape, image.shape)
    problem = f"it is {describe(own.shape)}, but the image is {describe(image.shape)}"
    if oriented(own.shape, own.orientation) == oriented(image.shape, image.orientation):
        raise ImageError(
            f"{problem} once turned by its EXIF tag: if the set lies as its pixels are stored, use --orientation stored"
        )
    raise ImageError(problem + ", and a smaller one must have its proportions" * bool(image.levels))


def share_a_space(own: Header, image: Header) -> bool:
    """Whether both files say where they lie, and in the same terms."""
    theirs, ours = own.placement, image.placement
    if ours.space is None or theirs.space != ours.space or theirs.matrix is None or ours.matrix is None:
        return False
    # Scripts leave the position out when they save an array for an image.
    is_bare = ours.space == "stage" and own.shape == image.shape and not theirs.matrix[:-1, -1].any()
    return theirs.matrix.shape == ours.matrix.shape and not is_bare


def _start(header: Header) -> str:
    assert header.placement.matrix is not None
    return f"({', '.join(f'{at:.8g}' for at in header.placement.matrix[:-1, -1] + 0)})"


def _is_thumbnail(shape: tuple[int, ...], full: tuple[int, ...]) -> bool:
    """Whether one factor takes the full size to this one, give or take a pixel. Depth may also be left as it is."""
    if len(shape) != len(full) or any(small > large for small, large in zip(shape, full, strict=True)):
        return False
    pairs = list(zip(shape, full, strict=True))[-2 if shape[0] == full[0] else 0 :]
    return max((small - 1) / large for small, large in pairs) < min((small + 1) / large for small, large in pairs)
