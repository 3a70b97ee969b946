"""What a picture's values mean, where that is not sRGB. Renders pass it on, and so look like their image."""

import struct
import zlib
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

_SRGB_GAMMA, _LINEAR = range(45_000, 46_000), struct.pack(">I", 100_000)
# In a PNG's order: x and y of white, red, green and blue.
_SRGB_CHROMATICITIES = struct.pack(">8I", 31_270, 32_900, 64_000, 33_000, 30_000, 60_000, 15_000, 6_000)


class Profile(NamedTuple):
    """An ICC profile; or else the contents of a PNG's gAMA and cHRM chunks."""

    icc: bytes | None = None
    gamma: bytes | None = None
    chromaticities: bytes = _SRGB_CHROMATICITIES


@lru_cache(maxsize=4)
def for_render(profile: Profile, bands: int, *, is_rgb: bool) -> Profile | None:
    """From that of an image of `bands` bands. None if it describes other channels, such as inks."""
    if bands not in (1, 3):
        return None
    if profile.icc is None or profile.icc[16:20] == (b"RGB " if is_rgb else b"GRAY"):
        return profile
    with suppress(KeyError, struct.error):
        if bands == 1 and profile.icc[16:24] == b"GRAYXYZ ":
            return Profile(_in_color(profile.icc))
    return None


def _in_color(grey: bytes) -> bytes:
    """Borders are drawn in colour, so a grey picture's tone curve must serve for all three channels."""
    start, size = struct.unpack_from(">II", grey, _tags(grey)[b"kTRC"])
    curve, icc = grey[start : start + size], bytearray(icc_of(Profile(gamma=_LINEAR), is_rgb=True) or b"")
    for name in (b"rTRC", b"gTRC", b"bTRC"):
        struct.pack_into(">II", icc, _tags(bytes(icc))[name], len(icc), len(curve))
    icc += curve + bytes(-len(curve) % 4)
    return struct.pack(">I", len(icc)) + icc[4:]


def _tags(icc: bytes) -> dict[bytes, int]:
    """For each tag of an ICC profile, where its offset and size are stored."""
    end = min(132 + 12 * int.from_bytes(icc[128:132]), len(icc))
    return {icc[at : at + 4]: at + 4 for at in range(132, end, 12)}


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
    if is_srgb or len(gamma) != 4 or not any(gamma) or len(chromaticities) != 32:
        return None
    # Equal or zero chromaticities span no colour space.
    points = set(struct.iter_unpack(">II", chromaticities))
    return Profile(None, gamma, chromaticities) if len(points) == 4 and all(y for _, y in points) else None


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
