"""NRRD, as 3D Slicer and ITK write it. Its axes are listed from the fastest, so here they are reversed."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from nrrd.reader import _determine_datatype

from segclust.core.image import Array
from segclust.io.coding import Coding, picture_coding
from segclust.io.dataset import Dataset
from segclust.io.files import whole_file
from segclust.io.layout import UNUSED, Layout
from segclust.io.output_canvas import OutputCanvas
from segclust.io.pixel_size import PixelSize, grid_sizes, mixed_scale
from segclust.io.raster import (
    MAX_DEFLATION,
    MAX_EXPANSION,
    BadFile,
    Raster,
    byte_count,
    check_length,
    damaged,
    raw_raster,
)

STREAMS = False
COPIES = 3  # the library holds the compressed bytes, and the samples twice
LONGEST_LINE = 1 << 20
EXPANSION = {"gzip": MAX_DEFLATION, "gz": MAX_DEFLATION, "bzip2": MAX_EXPANSION, "bz2": MAX_EXPANSION}
SPATIAL_KINDS = ("domain", "space", "???", "none")
COLOUR_KINDS = ("rgb-color", "rgba-color")
SPACES = {"right-anterior-superior": "ras", "left-anterior-superior": "las", "left-posterior-superior": "lps"}
TO_RAS = {"ras": (1, 1, 1), "las": (-1, 1, 1), "lps": (-1, -1, 1)}
SPACE_FIELDS = ("space", "space dimension", "space origin", "space units")


@dataclass(frozen=True)
class Space:
    fields: dict[str, Any]  # those that hold for all axes
    directions: dict[str, Array]  # by axis


def read(path: Path) -> Raster:
    with path.open("rb") as file:
        header = nrrd.read_header(iter(lambda: file.readline(LONGEST_LINE), b""))
        start = file.tell()
    shape, dtype = tuple(header["sizes"][::-1].tolist()), _determine_datatype(header)
    if min(shape) < 1 or len(shape) != header["dimension"]:
        raise damaged("its sizes do not fit its dimension")
    named = header.get("data file", header.get("datafile"))
    data, start = (path, start) if named is None else (path.parent / named, 0)
    if not data.is_file():
        raise BadFile(f"its data file, {named[:200]}, is missing or is several. Save it as one .nrrd.")
    axes, size = _axes(header), byte_count(shape, dtype)

    def decode() -> Array:
        values = nrrd.read(str(path), index_order="C")[0]
        return values.astype(dtype.newbyteorder("="), copy=False)

    if header["encoding"] == "raw" and not any(
        header.get(f"{unit}{gap}skip") for unit in ("line", "byte") for gap in ("", " ")
    ):
        raster = raw_raster(data, start, shape, axes, dtype)
    else:
        stored = data.stat().st_size
        check_length(
            max(size // dtype.itemsize, header.get("line skip", 0)), stored * EXPANSION.get(header["encoding"], 1)
        )
        raster = Raster(shape, axes, dtype, decode, COPIES * size)
    vectors = zip(axes[::-1], header.get("space directions", ()), strict=False)
    directions = {axis: np.array(step, float) for axis, step in vectors if axis in "XYZ"}
    space = Space({name: header[name] for name in SPACE_FIELDS if name in header}, directions)
    coding = picture_coding(shape[axes.index("S")]) if "S" in axes else Coding()
    raster = replace(raster, coding=coding, scale=_scale(header, axes, directions), affine=_affine(space), header=space)
    return replace(raster, suffix=".nrrd", files=(data,))


def _axes(header: dict[str, Any]) -> str:
    kinds = [kind.lower() for kind in header.get("kinds", ["domain"] * header["dimension"])]
    for number, step in enumerate(header.get("space directions", ())):
        if kinds[number] in SPATIAL_KINDS and (step is None or np.isnan(step).any()):
            kinds[number] = "list"
    spatial = iter("XYZT")
    letters = [
        next(spatial, "Q") if kind in SPATIAL_KINDS else "T" if kind == "time" else "S" if kind in COLOUR_KINDS else "C"
        for kind in kinds
    ]
    return "".join(reversed(letters))


def _scale(header: dict[str, Any], axes: str, directions: dict[str, Array]) -> PixelSize | None:
    if directions:
        steps = np.column_stack([directions[axis] for axis in sorted(directions)])
        sizes = dict(zip(sorted(directions), grid_sizes(steps), strict=True))
        units = dict.fromkeys(sizes, header.get("space units", [""])[0])
    else:
        sizes, units = (dict(zip(axes[::-1], header.get(name, ()), strict=False)) for name in ("spacings", "units"))
    # ITK writes no unit, and means millimetres. Steps of 1 in no space are what it writes when it knows nothing.
    usual = "mm" if "space" in header or any(size != 1 for size in sizes.values()) else None
    return mixed_scale({axis: (f"{size:.9g}", units.get(axis) or usual) for axis, size in sizes.items()})


def _affine(space: Space) -> Array | None:
    name = space.fields.get("space", "").lower()
    signs = TO_RAS.get(SPACES.get(name, name))
    if signs is None or "space origin" not in space.fields or len(space.directions) < 3:
        return None
    return (np.array([*(space.directions[axis] for axis in "XYZ"), space.fields["space origin"]]) * signs).T


def layout(canvas: OutputCanvas, spatial: Layout) -> Layout:
    """A source's single slice stays an axis, for ITK wants one for each of the space's."""
    if "Z" not in spatial.axes and "Z" in _space(canvas.source).directions and spatial.count("T") == 1:
        spatial = spatial.with_axis(UNUSED, 1, len(spatial.axes) - 2)
    return spatial if canvas.channels == 1 else spatial.with_axis("C", canvas.channels, len(spatial.axes))


def write(canvas: OutputCanvas) -> None:
    axes, space, scale = canvas.layout.axes[::-1].replace(UNUSED, "Z"), _space(canvas.source), canvas.source.scale
    kinds = {"T": "time", "C": "RGB-color" if canvas.colour else "vector"}
    header: dict[str, Any] = {"kinds": [kinds.get(axis, "domain") for axis in axes]}
    if space.directions and set(axes) - set(kinds) == set(space.directions):
        nowhere = np.full(len(space.directions["X"]), np.nan)
        header |= space.fields | {"space directions": np.array([space.directions.get(axis, nowhere) for axis in axes])}
    elif scale:
        header["spacings"] = [scale.sizes.get(axis, np.nan) for axis in axes]
        header["units"] = [scale.unit if axis in scale.sizes else "" for axis in axes]
    with whole_file(canvas.path) as draft:
        nrrd.write(str(draft), canvas.whole(), header, compression_level=1, index_order="C")


def _space(source: Dataset) -> Space:
    own, affine = source.raster.header, source.raster.affine
    if isinstance(own, Space):
        return own
    if affine is None or len(affine) < 3:
        return Space({}, {})
    *steps, origin = affine.T * TO_RAS["lps"]
    return Space({"space": "left-posterior-superior", "space origin": origin}, dict(zip("XYZ", steps, strict=True)))
