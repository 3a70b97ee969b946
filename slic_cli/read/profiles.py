"""What a picture's values mean, where that is not sRGB. Renders pass it on, and so look like their image."""

import struct
import zlib
from functools import lru_cache
from typing import NamedTuple

_SRGB_GAMMA = range(45_000, 46_000)
# In a PNG's order: x and y of white, red, green and blue.
_SRGB_CHROMATICITIES = struct.pack(">8I", 31_270, 32_900, 64_000, 33_000, 30_000, 60_000, 15_000, 6_000)


class Profile(NamedTuple):
    """An ICC profile; or else the contents of a PNG's gAMA and cHRM chunks."""

    icc: bytes | None = None
    gamma: bytes | None = None
    chromaticities: bytes = _SRGB_CHROMATICITIES

    def suits(self, *, is_rgb: bool) -> bool:
        return self.icc is None or self.icc[16:20] == (b"RGB " if is_rgb else b"GRAY")


def profile_of(icc: bytes | None) -> Profile | None:
    return Profile(icc) if icc else None


def png_profile(chunks: dict[bytes, bytes]) -> Profile | None:
    if b"iCCP" in chunks:
        try:
            return Profile(zlib.decompressobj().decompress(chunks[b"iCCP"].partition(b"\0")[2][1:], 1 << 24))
        except zlib.error:  # viewers pass over a broken one
            return None
    gamma, chromaticities = chunks.get(b"gAMA", b""), chunks.get(b"cHRM", _SRGB_CHROMATICITIES)
    is_srgb = b"sRGB" in chunks or (int.from_bytes(gamma) in _SRGB_GAMMA and chromaticities == _SRGB_CHROMATICITIES)
    return None if is_srgb or not any(gamma) or len(chromaticities) != 32 else Profile(None, gamma, chromaticities)


@lru_cache(maxsize=4)
def png_chunks(profile: Profile) -> dict[bytes, bytes]:
    if profile.icc is not None:
        return {b"iCCP": b"ICC\0\0" + zlib.compress(profile.icc)}
    return {b"gAMA": profile.gamma or b"", b"cHRM": profile.chromaticities}


@lru_cache(maxsize=4)
def icc_of(profile: Profile | None, *, is_rgb: bool) -> bytes | None:
    """For the files that have no other way to say it."""
    if profile is None or profile.gamma is None:
        return None if profile is None else profile.icc
    import imagecodecs

    x, y, *primaries = (one / 1e5 for one in struct.unpack(">8I", profile.chromaticities))
    options = {"primaries": primaries} if is_rgb else {}
    icc = imagecodecs.cms_profile(
        "rgb" if is_rgb else "gray", whitepoint=(x, y, 1), gamma=1e5 / int.from_bytes(profile.gamma), **options
    )
    return bytes(icc[:24] + bytes(12) + icc[36:])  # without its date
