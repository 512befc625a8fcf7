"""A pydicom plugin for the kinds of JPEG that archives use and Pillow cannot decode."""

from typing import Any

import imagecodecs
from pydicom import pixels, uid

SYNTAXES = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEGLSNearLossless)


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


def decode_frame(data: bytes, runner: Any) -> bytearray:
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        samples = imagecodecs.jpegls_decode(data)
    else:  # from one colour space to the same: pydicom converts colours itself
        space = "RGB" if runner.samples_per_pixel == 3 else None
        samples = imagecodecs.jpeg8_decode(data, colorspace=space, outcolorspace=space)
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * samples.itemsize)
    return bytearray(samples.tobytes())


def register() -> None:
    for syntax in SYNTAXES:
        pixels.get_decoder(syntax).add_plugin("segclust", (__name__, decode_frame.__name__))
