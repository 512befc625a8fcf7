"""What the OME-XML of a TIFF says about its images."""

from dataclasses import dataclass
from math import prod
from xml.etree import ElementTree

from segclust.io.pixel_size import PixelSize, mixed_scale


@dataclass(frozen=True)
class OmeImage:
    planes: int  # the pages that it needs
    files: frozenset[str]  # that hold them, if they are named
    scale: PixelSize | None
    channel_names: tuple[str, ...]


def ome_images(text: str | None) -> list[OmeImage]:
    """Nothing if `text` is not XML, as tifffile then reads the pages as they come."""
    try:
        root = ElementTree.fromstring(text or "")
    except ElementTree.ParseError:
        return []
    return [_image(pixels) for pixels in root.iterfind("{*}Image/{*}Pixels")]


def _image(pixels: ElementTree.Element) -> OmeImage:
    channels = pixels.findall("{*}Channel")
    samples = max(1, int(channels[0].get("SamplesPerPixel", 1))) if channels else 1
    sizes = {axis: (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um")) for axis in "XYZ"}
    return OmeImage(
        prod(int(pixels.get(f"Size{axis}", 1)) for axis in "ZCT") // samples,
        frozenset(each.get("FileName", "") for each in pixels.iterfind("{*}TiffData/{*}UUID")) - {""},
        mixed_scale(sizes),
        tuple(channel.get("Name") or channel.get("Fluor", "") for channel in channels),
    )
