"""Nikon ND2, through nd2."""

import threading
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from nd2 import ND2File

from segclust.core.image import Array
from segclust.io.microscopy.chunked import Reader, chunked_raster
from segclust.io.pixel_size import scale_of
from segclust.io.raster import MAX_DEFLATION, Raster, byte_count, check_length, damaged, stopped_early
from segclust.io.scene_choice import chosen_scene
from segclust.io.time_step import time_step_of

FRAME = ("C", "Y", "X", "S")  # the axes of what is stored in one piece
POSITION = "P"


def scene_names(path: Path) -> list[str]:
    with ND2File(path) as file:
        return _names(file)


def read(path: Path, scene: str | None) -> Raster:
    with ND2File(path) as file:
        position, dtype, stated = chosen_scene(_names(file), scene), file.dtype, dict(file.sizes)
        channels, recorded = file.metadata.channels or [], file.attributes.sequenceCount
        blue_first = stated.get("S") == 3 and not file.is_legacy  # the old kind is JPEG 2000, with red first
        period = next((loop.parameters.periodMs for loop in file.experiment if loop.type == "TimeLoop"), 0)
        packed = file.is_legacy or file.attributes.compressionType is not None
    loops = {axis: length for axis, length in stated.items() if axis not in FRAME}
    frame = {axis: stated[axis] for axis in FRAME if axis in stated}
    check_length(
        recorded * byte_count(tuple(frame.values()), dtype), path.stat().st_size * (MAX_DEFLATION if packed else 1)
    )
    sizes = {axis: length for axis, length in loops.items() if axis != POSITION}
    notes: tuple[str, ...] = ()
    if recorded < prod(loops.values()):  # the library would make up black frames
        if next(iter(loops)) != "T" or not (whole := recorded * loops["T"] // prod(loops.values())):
            raise damaged(f"it holds {recorded} of the {prod(loops.values())} frames that were planned")
        sizes["T"], notes = whole, (stopped_early(whole, loops["T"]),)

    def open_reader() -> Reader:
        opened, lock = ND2File(path), threading.Lock()
        opened.close()

        def plane(cuts: dict[str, slice]) -> Array:
            place = [position if axis == POSITION else cuts[axis].start for axis in loops]
            with lock, opened:  # its frames are views of a memory map, which must not stay resident
                values = opened.read_frame(np.ravel_multi_index(place, tuple(loops.values())) if loops else 0)
                values = np.array(values[..., ::-1] if blue_first else values)
            return values

        return plane

    raster = chunked_raster(sizes | frame, frame, dtype, open_reader)
    steps = zip(channels[0].volume.axesCalibration, channels[0].volume.axesCalibrated, strict=True) if channels else ()
    scale = scale_of("um", *([step if known else None for step, known in steps] or [None]))
    names = tuple(each.channel.name for each in channels)
    return replace(raster, scale=scale, time_step=time_step_of(period, "ms"), channel_names=names, warnings=notes)


def _names(file: Any) -> list[str]:
    points = [point for loop in file.experiment if loop.type == "XYPosLoop" for point in loop.parameters.points]
    return [point.name or f"position {number}" for number, point in enumerate(points, 1)] or [""]
