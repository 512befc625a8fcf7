"""Outlines along the pixels' edges, as GeoJSON. A tile finds the corners, and they are linked once all are known."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
from skimage.measure import points_in_poly

from segclust.core.image import Array, Window
from segclust.objects.canvas import beside

# A corner is a row: number, y, x, and which way its two edges go.
DOWN, RIGHT, LEAVES_SIDEWAYS = 1, 2, 4
COLLECTION_END = "\n]}\n"


def outline_corners(frame: Array, window: Window) -> Array:
    """The corners that the inner pixels of a framed window give to their objects' outlines."""
    numbers, found = beside(frame), []
    inside = numbers > 0
    for dy, dx in product((-1, 1), repeat=2):
        above, aside, across = (numbers == beside(frame, step) for step in ((dy, 0), (0, dx), (dy, dx)))
        y, x = np.divmod(np.flatnonzero(inside & (above == aside) & ~(above & across)), numbers.shape[1])
        concave = above[y, x]
        # Where an object meets itself at a point, the outline goes round the two gaps: no ring may touch itself.
        convex = ~concave & ~across[y, x]
        down, right = convex == (dy < 0), concave == (dx > 0)
        ways = DOWN * down + RIGHT * right + LEAVES_SIDEWAYS * ((down == right) == convex)
        found.append([numbers[y, x], y + window[0].start + (dy > 0), x + window[1].start + (dx > 0), ways])
    return np.hstack(found).T.astype(np.uint32)


def outlines(corners: Array, places: Array | None = None) -> Iterator[list[Array]]:
    """Each object's closed rings: the outer one, anticlockwise if y is up, then the holes.

    A ring's points are the corners' (y, x), or their `places` if those are given.
    """
    places = corners[:, 1:3] if places is None else places
    number, y, x, ways = corners.T
    following = np.empty(len(corners), np.uint32)
    for keys, sideways in (((ways & DOWN, y, x, number), False), ((ways & RIGHT, x, y, number), True)):
        order = np.lexsort(keys).astype(np.uint32)  # the two ends of each edge are then neighbours
        leaves = (ways[order] & LEAVES_SIDEWAYS > 0) == sideways
        following[order[leaves]] = order.reshape(-1, 2)[:, ::-1].ravel()[leaves]
    after, seen = following.data, bytearray(len(corners))
    rings: list[Array] = []
    owner = None
    for start in order.data:
        if seen[start]:
            continue
        if rings and number[start] != owner:
            yield rings
            rings = []
        ring, owner, at = [], number[start], start
        while not seen[at]:
            seen[at] = True
            ring.append(at)
            at = after[at]
        rings.append(places[[*ring, start]])
    if rings:
        yield rings


def collection_head(crs: str | None) -> str:
    name = crs.replace("EPSG:", "urn:ogc:def:crs:EPSG::") if crs else None
    named = f'"crs":{json.dumps({"type": "name", "properties": {"name": name}})},' if crs else ""
    return f'{{"type":"FeatureCollection",{named}"features":['


def feature_texts(
    columns: dict[str, Array], corners: Array, drawn: Callable[[Array], Array], names: Mapping[int, str]
) -> Iterator[str]:
    """One feature a line, each after a comma, with its row as its properties.

    `drawn` takes pixel corners (y, x) to the file's coordinates.
    """
    if not len(corners):
        return
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    origin, *ends = drawn(corners[0, 1:3] + np.array([[0, 0], [1, 0], [0, 1]]))
    order = -1 if np.linalg.det(ends - origin) > 0 else 1  # rings come as (y, x)
    for row, rings in zip(rows, outlines(corners, drawn(corners[:, 1:3])), strict=True):
        properties = {name: value if value == value else None for name, value in zip(columns, row, strict=True)}
        properties |= _qupath_properties(properties, names)
        properties |= {"class_name": names.get(properties["class"] or 0)} if names else {}
        plane = f',"plane":{{"c":-1,"z":0,"t":{properties["time"]}}}' if "time" in properties else ""
        parts = _parts(rings) if len(rings) > 1 else [rings]
        kind, start, end = ("Polygon", "", "") if len(parts) == 1 else ("MultiPolygon", "[", "]")
        yield f',\n{{"type":"Feature","geometry":{{"type":"{kind}","coordinates":{start}'
        for number, part in enumerate(parts):
            for index, ring in enumerate(part):
                points = ("[%.15g,%.15g]," * len(ring) % tuple(ring[::order].ravel().tolist()))[:-1]
                yield f"{',' if index else ',[' if number else '['}[{points}]"
            yield "]"
        yield f'{end}{plane}}},"properties":{json.dumps(properties, separators=(",", ":"))}}}'


def _parts(rings: list[Array]) -> list[list[Array]]:
    """An object's rings, as each outer one with its holes. Only an object from another program has several."""
    areas = np.array([np.dot(ring[:-1, 0] - ring[0, 0], np.diff(ring[:, 1])) for ring in rings])
    areas += np.array([np.dot(ring[1:, 0] - ring[0, 0], np.diff(ring[:, 1])) for ring in rings])
    is_outer = areas * areas[0] > 0
    if is_outer.sum() == 1:
        return [rings]
    parts = [[rings[index]] for index in np.flatnonzero(is_outer)[np.argsort(np.abs(areas[is_outer]))]]
    for index in np.flatnonzero(~is_outer):
        middle = rings[index][:2].mean(axis=0, keepdims=True)
        next((part for part in parts if points_in_poly(middle, part[0])[0]), parts[-1]).append(rings[index])
    return parts


def _qupath_properties(row: dict[str, Any], names: Mapping[int, str]) -> dict[str, Any]:
    """The row in the form that QuPath reads. It ignores the flat properties, which are for QGIS."""
    properties: dict[str, Any] = {
        "objectType": "detection" if "object" in row else "annotation",
        "measurements": {name: value for name, value in row.items() if isinstance(value, int | float)},
    }
    if number := row["class"]:
        properties["classification"] = {"name": names.get(number) or f"Class {number}"}
    return properties
