"""Keep other libraries' warnings, logs and errors from reaching the user as they are."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from slic_cli.errors import DamagedError, ImageError, SlicError

_UNSUPPORTED = re.compile(r"unsupported|not supported|cannot handle|not implemented|missing codec", re.IGNORECASE)
_WARNINGS_LOCK = threading.RLock()

# What these libraries log concerns files that read correctly, or is followed by an error.
for _library in ("tifffile", "imagecodecs", "PIL"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


@contextmanager
def quiet() -> Iterator[None]:
    """Ignore warnings. The filters are global, so threads take turns: else one would put back another's."""
    with _WARNINGS_LOCK, warnings.catch_warnings(action="ignore"):
        yield


@contextmanager
def explained(prefix: str = "") -> Iterator[None]:
    """Turn any failure to read into an `ImageError` whose message starts with `prefix`."""
    try:
        yield
    except ImageError as error:
        if not prefix:
            raise
        raise ImageError(f"{prefix}{error}") from error
    except (SlicError, MemoryError):
        raise
    except Exception as error:  # decoders raise every kind of error on damaged data
        raise _explained(prefix, error) from error


def _explained(prefix: str, error: BaseException) -> ImageError:
    if isinstance(error, OSError) and error.strerror:
        return ImageError(f"{prefix}cannot read it: {error.strerror}")
    if "See previous exception" in str(error):  # rasterio's way
        error = error.__cause__ or error
    detail = " ".join(str(error).split()) or repr(error)
    if isinstance(error, NotImplementedError) or _UNSUPPORTED.search(detail):
        return ImageError(
            f"{prefix}it uses a feature of its format that cannot be read ({detail}); save it again as a plain TIFF"
        )
    return DamagedError(f"{prefix}the file is truncated or damaged ({detail})")
