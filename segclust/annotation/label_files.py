"""A folder of GeoJSON files, one for each image that has labels drawn on it."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.features import shapes
from rasterio.transform import Affine

from segclust.annotation.sparse_labels import SparseLabels
from segclust.batch.companions import Location
from segclust.batch.ledger import stamp
from segclust.core.image import Array
from segclust.io import Source
from segclust.io.files import write_text, writing
from segclust.objects.polygons import COLLECTION_END, collection_head

ORIGINALS = ".originals"  # hidden, so that no search for marks finds what is in it
SIGNATURE = '{"writer":"segclust teach",'


@dataclass(frozen=True, eq=False)
class Georeference:
    """Shapes on a map are saved in its coordinates, and any others in pixels."""

    affine: Array  # from a pixel's corner (x, y, 1)
    crs: str | None

    @classmethod
    def of(cls, source: Source) -> "Georeference":
        affine = source.raster.affine
        if affine is None or len(affine) != 2:
            return PIXELS
        return cls(affine, source.crs if str(source.crs).startswith("EPSG:") else None)


PIXELS = Georeference(np.eye(2, 3), None)


class LabelFiles:
    """Writes `<name><ending>` for each image. A file that anybody else has written is first kept in `ORIGINALS`."""

    def __init__(self, folder: Path, ending: str, names: Sequence[str], joins_shapes: bool = False) -> None:
        """With `joins_shapes`, all the polygons of one value are one feature."""
        self.folder, self.ending, self.names, self.joins_shapes = folder, ending, names, joins_shapes
        self.foreign: dict[int, list[Path]] = {}  # by image: files in another form, which the first save replaces
        self._stamps: dict[Path, list[int]] = {}  # of our own files, as they were last read or written

    def path(self, image: int) -> Path:
        return self.folder / (self.names[image] + self.ending)

    def adopt(self, image: int, found: Location) -> None:
        """Note which files an image's labels were read from."""
        if found == (path := self.path(image)):
            with path.open("rb") as file:
                if file.read(len(SIGNATURE)) == SIGNATURE.encode():
                    self._stamps[path] = stamp([path])
                    return
        self.foreign[image] = [found] if isinstance(found, Path) else list(found)

    def save(self, image: int, labels: SparseLabels, place: Georeference, properties: Callable[[int], Any]) -> None:
        """Replace an image's file, or remove it if there are no labels. `properties` are those of a value's shapes."""
        path, replaced = self.path(image), set(self.foreign.get(image, ()))
        with writing(path):
            if path.exists() and stamp([path]) != self._stamps.get(path):
                replaced.add(path)
            for file in filter(Path.exists, replaced):
                self._keep_original(file)
            if labels.squares:
                features = ",\n".join(self._features(_polygons(labels, place), properties))
                write_text(path, f"{SIGNATURE}{collection_head(place.crs)[1:]}\n{features}{COLLECTION_END}")
                self._stamps[path] = stamp([path])
            else:
                path.unlink(missing_ok=True)
            for file in replaced - {path}:
                file.unlink(missing_ok=True)
        self.foreign.pop(image, None)

    def _features(self, polygons: dict[int, list[str]], properties: Callable[[int], Any]) -> Iterator[str]:
        for value, geometries in sorted(polygons.items()):
            if self.joins_shapes and len(geometries) > 1:
                geometries = [f'{{"type":"GeometryCollection","geometries":[{",".join(geometries)}]}}']
            text = _compact(properties(value))
            yield from (f'{{"type":"Feature","geometry":{each},"properties":{text}}}' for each in geometries)

    def _keep_original(self, file: Path) -> None:
        relative = file.relative_to(self.folder)
        places = (self.folder / ORIGINALS / (str(number) if number > 1 else "") / relative for number in count(1))
        copy = next(place for place in places if not place.exists())
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, copy)


def _polygons(labels: SparseLabels, place: Georeference) -> dict[int, list[str]]:
    """Each value's polygons. They run along the pixels' edges, so they cover the same pixels when they are read."""
    height, is_flipped, polygons = labels.orientation.shape[1], labels.orientation.is_flipped, defaultdict(list)
    for (frame, z, top, left), square in sorted(labels.squares.items()):
        if not square.polygons:
            corner = [[1, 0, left], [0, -1, height - top] if is_flipped else [0, 1, top], [0, 0, 1]]
            transform = Affine(*(place.affine @ corner).ravel())
            for geometry, value in shapes(square.values, square.values > 0, transform=transform):
                if place is PIXELS:
                    geometry["coordinates"] = [np.array(ring, int).tolist() for ring in geometry["coordinates"]]
                geometry["plane"] = {"c": -1, "z": z, "t": frame}  # as QuPath has it
                square.polygons.append((int(value), _compact(geometry)))
        for value, geometry in square.polygons:
            polygons[value].append(geometry)
    return polygons


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))
