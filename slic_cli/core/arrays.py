"""Names for what the core's arrays hold.

The core works on a stack of images, so most arrays have an axis of `images` before the spatial `shape`.
A pixel's *features* are its working colours and then its position along each spatial axis.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

# Signed ids from 0, and INVALID where there is no superpixel. In a stack, the ids count on from one image to the next.
Labels: TypeAlias = NDArray[Any]
# (..., bands) values in the file's own type and units.
Pixels: TypeAlias = NDArray[Any]
# Integers from 0 (black) to some white.
Levels: TypeAlias = NDArray[Any]
# (bands, ...) float32, in which black to white is a distance of 100.
Colors: TypeAlias = NDArray[Any]
# (axes, n) coordinates in pixels, in array order.
Positions: TypeAlias = NDArray[Any]
# (bands + axes, ...) floats: colours, then positions.
Features: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[Any]
Counts: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[Any]

# Gives the colours of the pixels at these flat indices.
ColorsAt: TypeAlias = Callable[[Indices], Colors]

# As an index this picks a table's last entry, so tables of superpixels often end with a spare one.
INVALID = -1
