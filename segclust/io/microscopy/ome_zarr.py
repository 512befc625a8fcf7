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

from segclust.io.microscopy.chunked import chunked_raster
from segclust.io.pixel_size import mixed_scale
from segclust.io.raster import SMALL, SPARSEST, BadFile, Raster, byte_count, damaged
from segclust.io.scene_choice import chosen_scene

KINDS = {"time": "T", "channel": "C"}
CHUNK = 4 << 20  # small chunks are read in groups of about this many bytes
METADATA = ("zarr.json", ".zattrs", ".zarray")


def scene_names(path: Path) -> list[str]:
    return _images(_root(path))


def read(path: Path, scene: str | None) -> Raster:
    root = _root(path)
    names = _images(root)
    name = names[chosen_scene(names, scene)]
    group = root[name] if name else root
    levels = _attributes(group)["multiscales"][0]
    finest = levels["datasets"][0]
    array = group[finest["path"]]
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in levels.get("axes", "tczyx"[-array.ndim :])]
    letters = [KINDS.get(axis.get("type", ""), axis["name"].upper()) for axis in axes]
    sizes, chunk = (dict(zip(letters, lengths, strict=True)) for lengths in (array.shape, array.chunks))
    if len(sizes) < array.ndim or not {"Y", "X"} <= set(sizes):
        raise damaged(f"its axes are {', '.join(letters)}")
    files = [Path(folder, each) for folder, _, held in os.walk(path / array.path) for each in sorted(held)]
    stored = sum(each.name not in METADATA for each in files) * prod(array.shards or array.chunks)
    if stored < SPARSEST * array.size and byte_count(array.shape, array.dtype) > SMALL:  # the rest would be filled in
        raise damaged("nearly all its chunks are missing")
    wider = max(1, int((CHUNK / byte_count(array.chunks, array.dtype)) ** 0.5))
    chunk |= {axis: chunk[axis] * wider for axis in "YX"}
    raster = chunked_raster(
        sizes, chunk, array.dtype.newbyteorder("="), lambda: lambda cuts: array[tuple(cuts.values())]
    )
    changes = [*finest.get("coordinateTransformations", ()), *levels.get("coordinateTransformations", ())]
    steps = np.prod([np.ones(array.ndim), *(each["scale"] for each in changes if each["type"] == "scale")], axis=0)
    channels = _attributes(group).get("omero", {}).get("channels", ())
    return replace(
        raster,
        scale=mixed_scale(
            {letter: (step, axis.get("unit")) for letter, step, axis in zip(letters, steps, axes, strict=True)}
        ),
        channel_names=tuple(str(channel.get("label", "")) for channel in channels),
        files=(*filter(Path.is_file, (path / name / each for each in METADATA)), *sorted(files)),
    )


def _root(path: Path) -> Any:
    if not any((path / name).is_file() for name in METADATA):
        raise damaged("it is no folder with Zarr metadata")
    return zarr.open(LocalStore(path, read_only=True), mode="r")


def _attributes(group: Any) -> dict[str, Any]:
    return dict(group.attrs.get("ome", group.attrs))


def _images(root: Any) -> list[str]:
    """Their paths below `root`."""
    attributes = _attributes(root)
    if "multiscales" in attributes:
        return [""]
    if "plate" in attributes:
        wells = [well["path"] for well in attributes["plate"]["wells"]]
        return [f"{well}/{image['path']}" for well in wells for image in _attributes(root[well])["well"]["images"]]
    if "bioformats2raw.layout" in attributes and "0" in root:
        return list(takewhile(root.__contains__, map(str, count())))
    raise BadFile("this Zarr folder has no OME metadata that list an image. Save it as OME-Zarr, .npy or TIFF.")
