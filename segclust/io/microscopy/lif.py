"""Leica LIF. liffile finds the series, and their pixels are read by the strides that each one states.

liffile's own frames take no notice of the padding that colour cameras put after each row.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from liffile import LifFile, LifFileType, LifImage

from segclust.core.image import Array
from segclust.io.microscopy.chunked import chunked_raster, once_per_file
from segclust.io.pixel_size import mixed_scale
from segclust.io.raster import BadFile, Raster, check_length, damaged
from segclust.io.scene_choice import chosen_scene
from segclust.io.time_step import time_step_of

TILE = "M"  # a tile scan that was not merged: each tile is a scene
AXES = {"1": "X", "2": "Y", "3": "Z", "4": "T", "10": TILE}  # by DimID
SPECTRA = ("5", "9")  # steps of emission and of excitation
BLUE = "3"  # a ChannelTag


@dataclass(frozen=True)
class Axis:
    length: int
    stride: int  # bytes
    step: tuple[float | None, str | None] = (None, None)  # from centre to centre, and its unit


@dataclass(frozen=True)
class Series:
    name: str
    offset: int  # of its pixels in the file
    size: int  # bytes
    axes: dict[str, Axis]  # those longer than 1, by letter or else by DimID
    channels: list[dict[str, str]]  # in stored order

    @property
    def is_section(self) -> bool:
        """Whether it is a vertical scan, of x and z."""
        return "Y" not in self.axes and {"X", "Z"} <= self.axes.keys()


def scene_names(path: Path) -> list[str]:
    return _contents(path)[0]


def read(path: Path, scene: str | None) -> Raster:
    names, scenes, notes = _contents(path)
    series, tile = scenes[chosen_scene(names, scene)]
    dtype, channels = _dtype(series), series.channels
    axes = {"Y" if series.is_section and name == "Z" else name: axis for name, axis in series.axes.items()}
    start = series.offset + tile * axes.pop(TILE, Axis(1, 0)).stride
    samples = 3 if axes["X"].stride == 3 * dtype.itemsize and len(channels) % 3 == 0 else 1
    offsets = [int(channel["BytesInc"]) for channel in channels[::samples]]
    plane = {"Y": axes.pop("Y"), "X": axes.pop("X"), "S": Axis(samples, dtype.itemsize)}
    reach = max(offsets) + sum((axis.length - 1) * axis.stride for axis in (*axes.values(), *plane.values()))
    check_length(start + reach + dtype.itemsize, min(series.offset + series.size, path.stat().st_size))
    spectra = [name for name in SPECTRA if name in axes]
    if len(offsets) > 1:
        axes["C"] = Axis(len(offsets), offsets[1] - offsets[0])
    elif spectra:
        axes["C"] = axes.pop(spectra[0])
        offsets = [offsets[0] + number * axes["C"].stride for number in range(axes["C"].length)]
    shape, strides = zip(*((axis.length, axis.stride) for axis in plane.values()), strict=True)

    def read_plane(cuts: dict[str, slice]) -> Array:
        offset = start + offsets[cuts["C"].start if "C" in cuts else 0]
        offset += sum(cuts[name].start * axis.stride for name, axis in axes.items() if name != "C")
        values: Array = np.ndarray(shape, dtype, np.memmap(path, mode="r"), offset, strides)
        return np.array(values[..., ::-1] if channels[0].get("ChannelTag") == BLUE else values)

    outer = dict(sorted(axes.items(), key=lambda item: -item[1].stride))
    sizes = {name: axis.length for name, axis in (outer | plane).items() if axis.length > 1}
    raster = chunked_raster(sizes, dict(zip(plane, shape, strict=True)), dtype, lambda: read_plane)
    scale = mixed_scale({name: axis.step for name, axis in (axes | plane).items()})
    return replace(
        raster,
        scale=scale.to("um") if scale else None,
        time_step=time_step_of(*axes["T"].step) if "T" in axes else None,
        channel_names=() if samples > 1 else tuple(channel.get("LUTName", "") for channel in channels),
        warnings=notes,
    )


def _dtype(series: Series) -> np.dtype:
    types = {(each["DataType"] == "1", (int(each["Resolution"]) + 7) // 8) for each in series.channels}
    if len(types) != 1:
        raise BadFile(f"the channels of {series.name} differ in their type. Export the series as OME-TIFF.")
    is_float, size = types.pop()
    return np.dtype(f"<{'f' if is_float else 'u'}{size}")


@once_per_file
def _contents(path: Path) -> tuple[list[str], list[tuple[Series, int]], tuple[str, ...]]:
    """The scenes' names, each one's series and tile, and a note on what is left out. Sections come last."""
    with LifFile(path) as file:
        if file.type != LifFileType.LIF:  # the other kinds name further files
            raise damaged(f"it is {file.type.name}")
        found = [_series(image) for image in file.images if isinstance(image, LifImage)]
    pictures = [each for each in found if {"X", "Y"} <= each.axes.keys()] + [each for each in found if each.is_section]
    if not pictures:
        raise damaged("it holds no image")
    scenes = [(each, tile) for each in pictures for tile in range(each.axes.get(TILE, Axis(1, 0)).length)]
    names = [f"{each.name} tile {tile + 1}" if TILE in each.axes else each.name for each, tile in scenes]
    lines = [each.name for each in found if len(each.axes.keys() & {"X", "Y", "Z"}) < 2]
    note = f"{len(lines)} line or point scan(s), such as {lines[0]}, are no images and are left out" if lines else None
    return names, scenes, (note,) if note else ()


def _series(image: Any) -> Series:
    description = image.xml_element.find("Data/Image/ImageDescription")
    axes = {}
    for each in description.iterfind("Dimensions/DimensionDescription"):
        if (length := int(each.get("NumberOfElements"))) > 1:
            step = (float(each.get("Length")) / (length - 1), each.get("Unit"))
            axes[AXES.get(each.get("DimID"), each.get("DimID"))] = Axis(length, int(each.get("BytesInc")), step)
    channels = [each.attrib for each in description.iterfind("Channels/ChannelDescription")]
    channels.sort(key=lambda channel: int(channel["BytesInc"]))
    return Series(image.path, image.memory_block.offset, image.memory_block.size, axes, channels)
