"""What the OME-XML of a TIFF says about its images."""

import re
from dataclasses import dataclass
from math import prod
from xml.etree import ElementTree

from segclust.io.pixel_size import PixelSize, mixed_scale
from segclust.io.time_step import TimeStep, time_step_of


@dataclass(frozen=True)
class OmeImage:
    planes: int  # the pages that it needs
    time_points: int
    time_last: bool  # whether each time point is stored whole before the next
    files: frozenset[str]  # that hold them, if they are named
    scale: PixelSize | None
    time_step: TimeStep | None
    channel_names: tuple[str, ...]


def ome_images(text: str | None) -> list[OmeImage]:
    """Parse the images of an OME description.

    There are none if `text` is not XML, as tifffile then reads the pages as they come.
    """
    try:
        root = ElementTree.fromstring(text or "")
    except ElementTree.ParseError:
        return []
    return [_image(pixels) for pixels in root.iterfind("{*}Image/{*}Pixels")]


def with_time_points(text: str, count: int) -> str:
    """The XML of a single image, cut to its first `count` time points."""
    return re.sub(r"""\bSizeT\s*=\s*["']\d+["']""", f'SizeT="{count}"', text)


def _image(pixels: ElementTree.Element) -> OmeImage:
    channels = pixels.findall("{*}Channel")
    samples = max(1, int(channels[0].get("SamplesPerPixel", 1))) if channels else 1
    sizes = {axis: (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "XYZ"}
    lengths = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in "ZCT"}
    lengths["C"] //= samples
    after_time = pixels.get("DimensionOrder", "T").partition("T")[2]
    return OmeImage(
        planes=prod(lengths.values()),
        time_points=lengths["T"],
        time_last=all(lengths.get(axis) == 1 for axis in after_time),
        files=frozenset(each.get("FileName", "") for each in pixels.iterfind("{*}TiffData/{*}UUID")) - {""},
        scale=mixed_scale(sizes),
        time_step=time_step_of(pixels.get("TimeIncrement"), pixels.get("TimeIncrementUnit", "s")),
        channel_names=tuple(channel.get("Name") or channel.get("Fluor", "") for channel in channels),
    )
