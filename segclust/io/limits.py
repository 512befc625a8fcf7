"""What no format may exceed."""

from segclust.core.errors import size_text
from segclust.core.image import MAX_CHANNELS
from segclust.io.layout import CHANNEL, SPATIAL, Layout
from segclust.io.raster import BadFile, Raster

MAX_PIXELS = 1 << 40
MAX_DECODED_BYTES = 1 << 35  # for what must be decoded in one piece


def check_limits(raster: Raster, layout: Layout) -> None:
    if raster.dtype.kind not in "biuf":
        raise BadFile(
            f"its values are {raster.dtype}, not real numbers. Save their magnitude, or another real quantity."
        )
    if layout.count("T" + SPATIAL) > MAX_PIXELS:
        raise BadFile(f"it claims to be {size_text(layout.shape)}, and the limit is {MAX_PIXELS:,} pixels. Split it.")
    if (channels := layout.count(CHANNEL)) > MAX_CHANNELS:
        raise BadFile(
            f"it has {channels} channels, and the limit is {MAX_CHANNELS}. Check --axes, or keep fewer bands."
        )
    if raster.memory > MAX_DECODED_BYTES:
        raise BadFile(
            f"it claims to be {size_text(layout.shape)}, which takes {raster.memory >> 30:,} GB to decode in one "
            f"piece, and the limit is {MAX_DECODED_BYTES >> 30} GB. If the size is right, save it as a tiled TIFF."
        )
