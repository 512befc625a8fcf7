"""What a source is opened from. An origin is small and hashable, so that a worker can open the source again."""

from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Protocol, Self

import numpy as np

from segclust.io import stack, suffixes
from segclust.io.dataset import Dataset
from segclust.io.layout import Layout
from segclust.io.raster import BadFile, NoImage, Raster, reading
from segclust.io.scenes import chosen_scene
from segclust.io.sidecars import has_sidecars


class Origin(Protocol):
    @property
    def path(self) -> Path:
        """What messages call it."""

    def read(self, labels: bool) -> Raster: ...

    def absolute(self) -> "Origin": ...

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class File:
    path: Path
    scene: str | None = None

    def read(self, labels: bool) -> Raster:
        with reading(self.path):
            if self.path.is_dir():
                raise BadFile("this is a folder. Name an image file.")
            if self.path.stat().st_size == 0:
                raise BadFile("the file is empty. Copy or export it again.")
            reader = suffixes.reader(self.path)
            module = import_module(f"segclust.io.{reader}")
            if reader in suffixes.WITH_SCENES:
                raster = module.read(self.path, self.scene)
            else:
                chosen_scene([""], self.scene)
                raster = module.read(self.path)
            if reader in suffixes.PICTURES and not raster.files and has_sidecars(self.path):
                from segclust.io.geo.geotiff import with_sidecars

                raster = with_sidecars(raster, self.path)
        return replace(raster, files=tuple(dict.fromkeys((self.path, *raster.files))))

    def absolute(self) -> Self:
        return replace(self, path=self.path.absolute())


@dataclass(frozen=True)
class Slices:
    """The files of one volume. Unless they are DICOM, `paths` is their order."""

    paths: tuple[Path, ...]
    scene: str | None = None

    @property
    def path(self) -> Path:
        return self.paths[0].parent

    def read(self, labels: bool) -> Raster:
        slices = []
        for path in self.paths:
            try:
                slices.append(Dataset(path, File(path).read(labels), labels=labels))
            except NoImage:
                continue
        with reading(self.path):
            raster = stack.read(slices, self.scene)
        return replace(raster, files=tuple(dict.fromkeys((*raster.files, *self.paths))))

    def absolute(self) -> Self:
        return replace(self, paths=tuple(path.absolute() for path in self.paths))


@dataclass(frozen=True)
class Shapes:
    """A GeoJSON file, with all that it takes to draw it on an image."""

    path: Path
    image: Layout
    affine: tuple[float, ...] | None  # of the image's map, row by row
    crs: str | None
    role: str
    class_field: str | None
    known: tuple[tuple[str, int], ...]  # the names that have a value already

    def read(self, labels: bool) -> Raster:
        from segclust.io.geo import geojson

        affine = None if self.affine is None else np.reshape(self.affine, (2, 3))
        with reading(self.path):
            return geojson.read(self.path, self.image, affine, self.crs, self.role, self.class_field, dict(self.known))

    def absolute(self) -> Self:
        return replace(self, path=self.path.absolute())
