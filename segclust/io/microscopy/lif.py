"""Leica LIF, through liffile."""

import logging
import threading
import weakref
from dataclasses import replace
from pathlib import Path
from typing import Any

from liffile import LifFile, LifFileType, LifImage

from segclust.core.image import Array
from segclust.io.microscopy.chunked import Reader, chunked_raster
from segclust.io.pixel_size import mixed_scale
from segclust.io.raster import Raster, check_length, damaged
from segclust.io.scene_choice import chosen_scene

logging.getLogger("liffile").addHandler(logging.NullHandler())

TILE = "M"  # a tile scan that was not merged: each tile is a scene
SPECTRA = ("\u03bb", "\u039b")  # steps of emission and of excitation
AXES = {"1": "X", "2": "Y", "3": "Z"}


def scene_names(path: Path) -> list[str]:
    with LifFile(path) as file:
        return [name for name, _, _ in _scenes(file, path)]


def read(path: Path, scene: str | None) -> Raster:
    with LifFile(path) as file:
        scenes = _scenes(file, path)
        _, number, tile = scenes[chosen_scene([name for name, _, _ in scenes], scene)]
        image: Any = file.images[number]
        stored, frame, dtype = dict(image.sizes), image.frames.frame_sizes, image.dtype
    letters = {axis: "C" if axis in SPECTRA and "C" not in stored else axis for axis in stored if axis != TILE}

    def open_reader() -> Reader:
        opened: Any = LifFile(path)  # kept, since its description can take seconds to parse
        lock = threading.Lock()

        def plane(cuts: dict[str, slice]) -> Array:
            place = {axis: tile if axis == TILE else cuts[letters[axis]].start for axis in stored if axis not in frame}
            with lock:
                return opened.images[number].frame(**place)

        weakref.finalize(plane, opened.close)
        return plane

    sizes = {letters[axis]: stored[axis] for axis in (*(axis for axis in letters if axis not in frame), *frame)}
    raster = chunked_raster(sizes, {letters[axis]: length for axis, length in frame.items()}, dtype, open_reader)
    description = image.xml_element.find("Data/Image/ImageDescription")
    steps = {
        AXES[each.get("DimID")]: (float(each.get("Length")) / (count - 1), each.get("Unit"))  # from centre to centre
        for each in description.iterfind("Dimensions/DimensionDescription")
        if each.get("DimID") in AXES and (count := int(each.get("NumberOfElements"))) > 1
    }
    scale, channels = mixed_scale(steps), description.findall("Channels/ChannelDescription")
    names = tuple(each.get("LUTName", "") for each in sorted(channels, key=lambda each: int(each.get("BytesInc"))))
    return replace(raster, scale=scale and scale.to("um"), channel_names=() if "S" in sizes else names)


def _scenes(file: Any, path: Path) -> list[tuple[str, int, int]]:
    """Each one's name, image and tile."""
    if file.type != LifFileType.LIF:  # the other kinds name further files
        raise damaged(f"it is {file.type.name}")
    scenes = []
    for number, image in enumerate(file.images):
        if isinstance(image, LifImage) and {"X", "Y"} <= set(image.sizes):
            block = image.memory_block
            check_length(block.offset + max(image.nbytes, block.size), path.stat().st_size)
            tiles = image.sizes.get(TILE, 1)
            scenes += [(image.path + f" tile {tile + 1}" * (tiles > 1), number, tile) for tile in range(tiles)]
    if not scenes:
        raise damaged("it holds no image")
    return scenes
