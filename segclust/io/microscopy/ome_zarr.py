"""OME-Zarr, through zarr: an image, a plate of wells, or the series that bioformats2raw writes."""

import os
from dataclasses import replace
from itertools import count, takewhile
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore

from segclust.core.image import Array
from segclust.io.coding import Coding
from segclust.io.microscopy.chunked import chunked_raster, once_per_file
from segclust.io.pixel_size import mixed_scale
from segclust.io.raster import SMALL, SPARSEST, BadFile, Raster, byte_count, damaged
from segclust.io.scene_choice import chosen_scene
from segclust.io.suffixes import ZARR_METADATA
from segclust.io.time_step import time_step_of

KINDS = {"time": "T", "channel": "C"}
CHUNK = 4 << 20  # small chunks are read in groups of about this many bytes
FIRST_AXES = "tczyx"  # of versions 0.1 and 0.2, which name none
RGB = ["FF0000", "00FF00", "0000FF"]


def scene_names(path: Path) -> list[str]:
    return _images(_description(path))


def read(path: Path, scene: str | None) -> Raster:
    names = scene_names(path)
    name = names[chosen_scene(names, scene)]
    group = _group(path, name)
    levels = _attributes(group)["multiscales"][0]
    array = group[levels["datasets"][0]["path"]]
    axes, changes = _coordinates(levels, array.ndim)
    letters = [KINDS.get(axis.get("type", ""), axis["name"].upper()) for axis in axes]
    sizes, chunk = (dict(zip(letters, lengths, strict=True)) for lengths in (array.shape, array.chunks))
    if len(sizes) < array.ndim or not {"Y", "X"} <= set(sizes):
        raise damaged(f"its axes are {', '.join(letters)}")
    files = [Path(folder, each) for folder, _, held in os.walk(path / array.path) for each in sorted(held)]
    stored = sum(each.name not in ZARR_METADATA for each in files) * prod(array.shards or array.chunks)
    if stored < SPARSEST * array.size and byte_count(array.shape, array.dtype) > SMALL:  # the rest would be filled in
        raise damaged("nearly all its chunks are missing")
    wider = max(1, int((CHUNK / byte_count(array.chunks, array.dtype)) ** 0.5))
    chunk |= {axis: chunk[axis] * wider for axis in "YX"}
    raster = chunked_raster(
        sizes, chunk, array.dtype.newbyteorder("="), lambda: lambda cuts: array[tuple(cuts.values())]
    )
    steps = {
        letter: (step, axis.get("unit"))
        for letter, step, axis in zip(letters, _steps(changes, array.ndim), axes, strict=True)
    }
    channels = _attributes(group).get("omero", {}).get("channels", ())
    raster = replace(
        raster,
        scale=mixed_scale(steps),
        time_step=time_step_of(*steps["T"]) if "T" in steps else None,
        channel_names=tuple(str(channel.get("label", "")) for channel in channels),
        files=(*filter(Path.is_file, (path / name / each for each in ZARR_METADATA)), *sorted(files)),
    )
    # The format has no samples of a pixel, so a colour picture is three channels of bytes that are shown as such.
    shown = [str(channel.get("color")).upper() for channel in channels]
    if shown == RGB and sizes.get("C") == 3 and array.dtype == np.uint8 and not raster.names_its_channels:
        return replace(raster, axes=raster.axes.replace("C", "S"), coding=Coding(colour=True), channel_names=())
    return raster


def _coordinates(levels: dict[str, Any], ndim: int) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The axes of the finest level, and the transformations from its indices to their units."""
    changes = levels["datasets"][0].get("coordinateTransformations", [])
    if "coordinateSystems" in levels:  # version 0.6, whose further transformations lead to other systems
        systems = {system["name"]: system["axes"] for system in levels["coordinateSystems"]}
        output = changes[0]["output"]
        return systems[output if isinstance(output, str) else output["name"]], changes
    if "axes" not in levels and changes:  # the versions that name no axes have no transformations either
        raise BadFile("its metadata name no axes. Save it as OME-Zarr of a version up to 0.6, or as OME-TIFF.")
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in levels.get("axes", FIRST_AXES[-ndim:])]
    return axes, [*changes, *levels.get("coordinateTransformations", ())]


def _steps(changes: list[dict[str, Any]], ndim: int) -> Array:
    """A pixel's size along each axis. NaN if a transformation does more than to scale and move."""
    steps = np.ones(ndim)
    for change in changes:
        if change["type"] == "sequence":
            steps *= _steps(change["transformations"], ndim)
        elif change["type"] not in ("identity", "translation"):
            steps *= change.get("scale", np.nan)
    return steps


def _description(path: Path) -> Path:
    """The file that lists the store's images."""
    for name in ZARR_METADATA:
        if (path / name).is_file():
            return path / name
    raise damaged("it is no folder with Zarr metadata")


def _group(path: Path, name: str = "") -> Any:
    return zarr.open(LocalStore(path, read_only=True), path=name, mode="r")


def _attributes(group: Any) -> dict[str, Any]:
    return dict(group.attrs.get("ome", group.attrs))


@once_per_file
def _images(description: Path) -> list[str]:
    """The paths of a store's images, below its root."""
    root = _group(description.parent)
    attributes = _attributes(root)
    if "multiscales" in attributes:
        return [""]
    if "well" in attributes:
        return [image["path"] for image in attributes["well"]["images"]]
    if "plate" in attributes:
        wells = [well["path"] for well in attributes["plate"]["wells"]]
        return [f"{well}/{image['path']}" for well in wells for image in _attributes(root[well])["well"]["images"]]
    if "bioformats2raw.layout" in attributes and "0" in root:
        return list(takewhile(root.__contains__, map(str, count())))
    raise BadFile("this Zarr folder has no OME metadata that list an image. Save it as OME-Zarr, .npy or TIFF.")
