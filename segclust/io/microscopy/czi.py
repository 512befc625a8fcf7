"""Zeiss CZI, through the maker's pylibCZIrw."""

from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from pylibCZIrw.czi import CziReader, open_czi

from segclust.core.image import Array, Window
from segclust.io.microscopy.chunked import Reader, chunked_raster, once_per_file
from segclust.io.pixel_size import scale_of
from segclust.io.raster import (
    MAX_EXPANSION,
    SPARSEST,
    BadFile,
    Raster,
    byte_count,
    check_length,
    damaged,
    stopped_early,
)
from segclust.io.scene_choice import chosen_scene
from segclust.io.time_step import time_step_of

TYPES = {"Gray8": "u1", "Gray16": "u2", "Gray32Float": "f4", "Bgr24": "u1", "Bgr48": "u2", "Bgr96Float": "f4"}
SIDE = 2048
Key = tuple[tuple[str, int], ...]  # a scene's indices: all but time, depth and channel
SubBlock = tuple[dict[str, int], tuple[int, ...], str]  # a stored rectangle: its indices, its edges and its type


class TileCoverage:
    """Where every plane of a mosaic has a tile. Each of `tilings` holds the edges of one plane's tiles."""

    def __init__(self, tilings: list[Array], shape: tuple[int, ...]) -> None:
        self._tilings, self._shape = tilings, shape

    def __getitem__(self, window: Window) -> Array:
        (top, bottom), (left, right) = (cut.indices(side)[:2] for cut, side in zip(window, self._shape, strict=True))
        in_all = np.ones((bottom - top, right - left), np.uint8)
        for tiling in self._tilings:
            inside = np.zeros_like(in_all)
            boxes = (tiling - (left, top, left, top)).clip(0, inside.shape[::-1] * 2)
            for x, y, x_end, y_end in boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]:
                inside[y:y_end, x:x_end] = 1
            in_all &= inside
        return in_all


def scene_names(path: Path) -> list[str]:
    return _contents(path)[0]


def read(path: Path, scene: str | None) -> Raster:
    names, scenes, metadata = _contents(path)
    key, blocks = scenes[chosen_scene(names, scene)]
    blocks, notes = _whole_time_points(blocks)
    indices = {axis: sorted({place.get(axis, 0) for place, _, _ in blocks}) for axis in "TZC"}
    types = {place.get("C", 0): kind for place, _, kind in blocks}
    if not set(types.values()) <= set(TYPES) or len({kind[0] for kind in types.values()}) > 1:
        raise BadFile(
            f"segclust does not read its pixels ({', '.join(sorted(set(types.values())))}). Export it as OME-TIFF."
        )
    boxes = np.unique([box for _, box, _ in blocks], axis=0)
    (left, top), (right, bottom) = boxes[:, :2].min(axis=0).tolist(), boxes[:, 2:].max(axis=0).tolist()
    sizes = {axis: len(each) for axis, each in indices.items()} | {"Y": bottom - top, "X": right - left}
    sizes["S"] = 3 if blocks[0][2].startswith("Bgr") else 1
    planes = defaultdict(set)
    for place, box, _ in blocks:
        planes[tuple(place.get(axis, 0) for axis in "TZC")].add(box)
    if len(planes) < sizes["T"] * sizes["Z"] * sizes["C"]:
        raise BadFile("some of its planes were never recorded. Export the complete part as OME-TIFF.")
    if (boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum() < SPARSEST * sizes["Y"] * sizes["X"]:
        raise damaged("its tiles lie absurdly far apart")
    dtype = np.result_type(*map(TYPES.__getitem__, types.values()))
    check_length(byte_count(tuple(sizes.values()), dtype), path.stat().st_size * MAX_EXPANSION)

    def open_reader() -> Reader:
        file = CziReader(str(path))

        def plane(cuts: dict[str, slice]) -> Array:
            place = dict(key) | {axis: indices[axis][cuts[axis].start] for axis in "TZC"}
            x, y = cuts["X"], cuts["Y"]
            region = (left + x.start, top + y.start, x.stop - x.start, y.stop - y.start)
            return file.read(region, place, place.get("S"), pixel_type=types[place["C"]])[..., ::-1]

        return plane

    raster = chunked_raster(sizes, {"Y": SIDE, "X": SIDE, "S": 3}, dtype, open_reader)
    if len(boxes) > 1:
        tilings = [np.array(list(each)) - (left, top, left, top) for each in set(map(frozenset, planes.values()))]
        if len(tilings) > 1:
            notes += ("its planes differ in their tiles, and only the area that all of them cover is segmented",)
        covered = TileCoverage(tilings, (sizes["Y"], sizes["X"]))
        raster = replace(raster, mask=Raster((sizes["Y"], sizes["X"]), "YX", np.dtype(np.uint8), lambda: covered, 0))
    metres = [float(metadata.findtext(f"Metadata/Scaling/Items/Distance[@Id='{axis}']/Value") or 0) for axis in "XYZ"]
    scale = scale_of("m", *metres)
    channels = metadata.findall("Metadata/Information/Image/Dimensions/Channels/Channel")
    seconds = metadata.findtext("Metadata/Information/Image/Dimensions/T/Positions/Interval/Increment")
    return replace(
        raster,
        scale=scale.to("um") if scale else None,
        time_step=time_step_of(seconds, "s"),
        channel_names=tuple(channels[index].get("Name", "") for index in indices["C"] if 0 <= index < len(channels)),
        warnings=notes,
    )


def _whole_time_points(blocks: list[SubBlock]) -> tuple[list[SubBlock], tuple[str, ...]]:
    """Drop the last time point, with a warning, if it has fewer planes or tiles than any other."""
    counts = Counter(place.get("T", 0) for place, _, _ in blocks)
    last = max(counts)
    if counts.pop(last) >= min(counts.values(), default=0):
        return blocks, ()
    return [each for each in blocks if each[0].get("T", 0) != last], (stopped_early(len(counts), len(counts) + 1),)


@once_per_file
def _contents(path: Path) -> tuple[list[str], list[tuple[Key, list[SubBlock]]], ElementTree.Element]:
    """The scenes' names, each one's key and blocks, and the file's metadata."""
    with open_czi(str(path)) as file:
        scenes, metadata = _blocks(file), ElementTree.fromstring(file.raw_metadata)
    return _names(metadata, list(scenes)), list(scenes.items()), metadata


def _blocks(file: Any) -> dict[Key, list[SubBlock]]:
    """By scene, each stored rectangle at full resolution."""
    found: dict[Key, list[Any]] = defaultdict(list)

    def note(number: int, block: Any) -> bool:
        place, box = block.coordinate.to_dict(), block.logicalRect
        key = tuple(sorted((axis, index) for axis, index in place.items() if axis not in "TZC"))
        found[key].append((place, (box.x, box.y, box.x + box.w, box.y + box.h), block.pixelType.name))
        return True

    file.enumerate_subblocks_subset(note, only_layer0=True)
    if not found:
        raise damaged("it holds no image")
    return dict(sorted(found.items()))


def _names(metadata: ElementTree.Element, keys: list[Key]) -> list[str]:
    listed = metadata.iterfind("Metadata/Information/Image/Dimensions/S/Scenes/Scene")
    names = {int(scene.get("Index", -1)): scene.get("Name") for scene in listed}
    shared = set.intersection(*map(set, keys))
    return [
        " ".join(
            (axis == "S" and names.get(index)) or f"{axis}{index + 1}"
            for axis, index in key
            if (axis, index) not in shared
        )
        for key in keys
    ]
