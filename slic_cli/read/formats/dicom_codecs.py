"""A decoder plugin for pydicom, which by itself reads neither lossless and 12-bit JPEG, JPEG-LS nor all JPEG 2000."""

from functools import cache
from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels.decoders.base import get_decoder

_SYNTAXES = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
PLUGIN = "imagecodecs"


@cache
def plugin_for(syntax: uid.UID) -> str:
    """What to ask pydicom for. Pillow has 8-bit JPEG, whose colours pydicom knows how to take from it."""
    if syntax not in _SYNTAXES or syntax == uid.JPEGBaseline8Bit:
        return ""
    get_decoder(syntax).add_plugin(PLUGIN, (__name__, "decode_frame"))
    return PLUGIN


def is_available(_syntax: str) -> bool:
    return True


def decode_frame(data: bytes, runner: Any) -> bytearray:
    if runner.transfer_syntax in uid.JPEGTransferSyntaxes:
        # The same colour space in and out leaves the samples as they are.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        values = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(data)
    else:
        values = imagecodecs.jpeg2k_decode(data)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    if values.shape[:2] != (runner.rows, runner.columns):
        raise ValueError("a frame is not of the size that the header gives")
    runner.set_options(planar_configuration=0, bits_allocated=8 * values.itemsize)
    return bytearray(values.tobytes())
