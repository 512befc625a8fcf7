"""GeoJSON from QGIS or QuPath, as a raster on an image's grid."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio._err import CPLE_AppDefinedError
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.transform import Affine
from rasterio.warp import transform

from segclust.core.image import Array, Window
from segclust.io.coding import Coding
from segclust.io.geo.gdal import SETTINGS
from segclust.io.geo.shape_classes import shape_classes
from segclust.io.layout import Layout
from segclust.io.raster import STREAMING_MEMORY, BadFile, ListedClass, Raster

LONGEST = 1 << 30  # bytes
FARTHEST = 1e7  # pixels from the image; GDAL walks along a line pixel by pixel
ONLY_POLYGONS = ("mask", "outlines")  # the roles of shapes that have no classes
FEWEST_POINTS = {"Polygon": 4, "LineString": 2, "Point": 1}
LONGITUDE_LATITUDE = "OGC:CRS84"
# Only a code is passed on: GDAL would take any other name for a file or an address.
# The first code of a compound CRS is the horizontal one.
CODE = re.compile(r"(EPSG|ESRI|OGC|IAU_2015)[:/]+(?:[\d.]*[:/])?(\w+)(?:$|[+&]|,crs:)", re.IGNORECASE)


@dataclass(eq=False)
class Shape:
    kind: str  # Polygon, LineString or Point
    rings: list[Array]  # each (n, 2)
    feature: int
    plane: dict[str, int]  # QuPath's slice and time point


def read(
    path: Path,
    image: Layout,
    affine: Array | None,
    crs: str | None,
    role: str,
    class_field: str | None,
    known: dict[str, int],
) -> Raster:
    """Read the shapes.

    `affine` leads from the image's pixel corners to its map, if any. Names that are `known` keep their value.
    """
    if path.stat().st_size > LONGEST:
        raise BadFile(f"it is larger than {LONGEST >> 30} GB, the limit for GeoJSON. Simplify or rasterise the shapes.")
    document = json.loads(path.read_bytes())
    features = document if isinstance(document, list) else document.get("features", [document])
    properties = [feature.get("properties") or {} for feature in features]
    values: list[Any]
    classes: tuple[ListedClass, ...]
    if role in ONLY_POLYGONS:
        values, classes = [1 if role == "mask" else number + 1 for number in range(len(features))], ()
    else:
        values, classes = shape_classes(properties, class_field, known, role)
    shapes = [
        shape
        for number, feature in enumerate(features)
        for shape in _shapes(feature.get("geometry", feature), number)
        if values[number] is not None and (role not in ONLY_POLYGONS or shape.kind == "Polygon")
    ]
    if not shapes and role not in ("marks", "outlines"):
        raise BadFile(f"it holds no {'polygon' if role == 'mask' else 'shape'}. Draw one, and export the layer again.")
    stated = None if isinstance(document, list) else _stated_crs(document)
    from_qupath = any("objectType" in each or "classification" in each for each in properties)
    _into_pixels(shapes, image, affine, crs, stated, from_qupath)
    # Small shapes are drawn last, so that one inside another shows.
    shapes.sort(key=lambda shape: -np.ptp(shape.rings[0], axis=0).prod() * (shape.kind == "Polygon"))
    placed = {axis for shape in shapes for axis, index in shape.plane.items() if index}
    if role != "mask":  # a mask's one plane serves every slice
        placed.add("Z")
    layout = image.only("".join(placed) + "YX")
    axes = "".join(axis for axis in "TZYX" if axis in layout.axes)
    # Around the shapes of a single class lies its background. With several classes, nothing is known there.
    outside = -1 if role == "truth" and len({values[shape.feature] for shape in shapes}) > 1 else 0
    drawn = RasterisedShapes(shapes, values, layout.filled(axes), outside)
    coding = Coding(nodata=(outside, outside) if outside else None)
    shape, dtype = drawn.layout.shape, np.dtype(np.int32)
    return Raster(shape, axes, dtype, lambda: drawn, STREAMING_MEMORY, True, coding, classes=classes, files=(path,))


class RasterisedShapes:
    """Rasterises each window that is asked for."""

    def __init__(self, shapes: list[Shape], values: list[Any], layout: Layout, outside: int) -> None:
        self.layout, self._outside = layout, outside
        self._pairs = [(_geometry(shape), values[shape.feature]) for shape in shapes]
        self._boxes = np.array([_box(shape) for shape in shapes]).reshape(-1, 4)
        self._planes = np.array([[shape.plane[axis] for axis in layout.axes[:-2]] for shape in shapes], int)

    def __getitem__(self, window: Window) -> Array:
        *planes, rows, columns = (range(length)[cut] for length, cut in zip(self.layout.shape, window, strict=True))
        values = np.full([len(span) for span in (*planes, rows, columns)], self._outside, np.int32)
        near = _overlapping(self._boxes, columns, rows)
        for index in np.ndindex(values.shape[:-2]) if near.any() else ():
            here = near & (self._planes == [span[k] for span, k in zip(planes, index, strict=True)]).all(axis=1)
            if here.any():
                pairs = [self._pairs[number] for number in np.flatnonzero(here)]
                rasterize(pairs, out=values[index], transform=Affine.translation(columns.start, rows.start))
        return values


def _shapes(geometry: Any, feature: int, plane: Any = None) -> Iterator[Shape]:
    kind, plane = (geometry or {}).get("type", ""), (geometry or {}).get("plane") or plane or {}
    for part in geometry["geometries"] if kind == "GeometryCollection" else ():
        yield from _shapes(part, feature, plane)
    if (single := kind.removeprefix("Multi")) not in FEWEST_POINTS:
        return
    for part in filter(None, geometry["coordinates"] if kind != single else [geometry["coordinates"]]):
        rings = [np.array(ring, float, ndmin=2)[:, :2] for ring in (part if single == "Polygon" else [part])]
        if len(rings[0]) >= FEWEST_POINTS[single]:
            yield Shape(single, rings, feature, {axis: int(plane.get(axis.lower(), 0)) for axis in "TZ"})


def _stated_crs(document: dict[str, Any]) -> Any:
    if not (name := ((document.get("crs") or {}).get("properties") or {}).get("name")):
        return None
    if match := CODE.search(name):
        return CRS.from_authority(match[1].upper(), match[2])
    if "[" not in name:
        raise BadFile(f"its CRS, {name[:80]}, is no EPSG code. Export it again in longitude and latitude.")
    return CRS.from_wkt(name)


def _into_pixels(
    shapes: list[Shape], image: Layout, affine: Array | None, crs: str | None, stated: Any, from_qupath: bool
) -> None:
    """A file that states no CRS is in longitude and latitude, as is standard, or else in the image's own terms."""
    rings = [ring for shape in shapes for ring in shape.rings]
    if not rings:
        return
    points, width, height = np.concatenate(rings), image.count("X"), image.count("Y")
    ends = np.cumsum([len(ring) for ring in rings])
    if stated and affine is None:
        raise BadFile(
            "its shapes lie on a map, but the image has no georeference. Draw them in pixels, as QuPath does."
        )
    for pixels in _pixel_coordinates(points, ends, affine, crs, stated, from_qupath):
        for ring, moved in zip(rings, np.split(pixels, ends), strict=False):
            ring[...] = moved
        near = _overlapping(np.array([_box(shape) for shape in shapes]), range(width), range(height))
        shapes_near = [shape for shape, kept in zip(shapes, near, strict=True) if kept]
        if shapes_near:
            break
    else:
        raise BadFile("none of its shapes overlaps the image. Check that it belongs to this image, and its CRS.")
    shapes[:] = shapes_near
    if not all(np.abs(ring).max() < FARTHEST for shape in shapes for ring in shape.rings):
        raise BadFile(f"a shape reaches more than {FARTHEST:,.0f} pixels beyond the image. Clip it to the image.")
    if any(not 0 <= index < image.count(axis) for shape in shapes for axis, index in shape.plane.items()):
        raise BadFile(
            "a shape lies on a slice or time point that the image lacks. Check that it belongs to this image."
        )


def _pixel_coordinates(
    points: Array, ends: Array, affine: Array | None, crs: str | None, stated: Any, from_qupath: bool
) -> Iterator[Array]:
    """The pixel coordinates that `points` may mean, the likeliest first. `ends` cut them into rings."""
    if affine is not None:
        inverse = np.linalg.inv(np.vstack([affine, (0, 0, 1)]))[:2]
        in_degrees = (np.abs(points) <= (360, 90)).all()
        if crs and (stated or in_degrees):
            with rasterio.Env(**SETTINGS):
                source = CRS.from_user_input(stated or LONGITUDE_LATITUDE)
                world = _projected(np.split(points, ends[:-1]), source, CRS.from_user_input(crs))
            yield world @ inverse[:, :2].T + inverse[:, 2]
        if not (crs and stated):
            yield points @ inverse[:, :2].T + inverse[:, 2]
    if affine is None or (from_qupath and not stated):
        yield points


def _projected(rings: list[Array], source: Any, target: Any) -> Array:
    """All points in the CRS `target`. Those of a ring that lies outside its domain, far from the image, are NaN."""
    points = np.concatenate(rings)
    try:
        moved = np.column_stack(transform(source, target, *points.T))
    except CPLE_AppDefinedError:  # one such point fails the whole call
        if len(rings) == 1:
            return np.full(points.shape, np.nan)
        half = len(rings) // 2
        return np.concatenate([_projected(part, source, target) for part in (rings[:half], rings[half:])])
    return np.where(np.isfinite(moved), moved, np.nan)


def _box(shape: Shape) -> Array:
    return np.r_[shape.rings[0].min(axis=0), shape.rings[0].max(axis=0)]


def _overlapping(boxes: Array, columns: range, rows: range) -> Array:
    left, top, right, bottom = boxes.T
    return (left < columns.stop) & (top < rows.stop) & (right >= columns.start) & (bottom >= rows.start)


def _geometry(shape: Shape) -> dict[str, Any]:
    rings = [ring.tolist() for ring in shape.rings]
    return {
        "type": shape.kind,
        "coordinates": {"Polygon": rings, "LineString": rings[0], "Point": rings[0][0]}[shape.kind],
    }
