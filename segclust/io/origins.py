"""What a source is opened from. An origin is small and hashable, so that a worker can open the source again."""

import sys
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from segclust.io import suffixes
from segclust.io.dataset import Dataset
from segclust.io.layout import Layout
from segclust.io.raster import BadFile, NoImage, Raster, reading
from segclust.io.scene_choice import chosen_scene
from segclust.io.sidecars import has_sidecars

MICROSCOPY = "microscopy."


class InputFiles(Protocol):
    @property
    def path(self) -> Path:
        """What messages call it."""

    def read(self, labels: bool) -> Raster: ...

    def absolute(self) -> "InputFiles": ...

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class ImageFile:
    path: Path
    scene: str | None = None

    def read(self, labels: bool) -> Raster:
        with reading(self.path):
            reader, module = self._reader()
            if reader == "formats.tiff" or reader.startswith(MICROSCOPY):
                raster = module.read(self.path, self.scene)
            else:
                chosen_scene([""], self.scene)
                raster = module.read(self.path)
            if reader in suffixes.PICTURES and not raster.files and has_sidecars(self.path):
                from segclust.io.geo.geotiff import with_sidecars

                raster = with_sidecars(raster, self.path)
        return replace(raster, files=tuple(dict.fromkeys((self.path, *raster.files))))

    def scene_names(self) -> tuple[str, ...]:
        reader = suffixes.READERS.get(suffixes.suffix(self.path), "")
        if not (reader.startswith(MICROSCOPY) or (not reader and suffixes.is_zarr(self.path))):
            return ()
        with reading(self.path):
            names = self._reader()[1].scene_names(self.path)
        return tuple(names) if len(names) > 1 else ()

    def _reader(self) -> tuple[str, Any]:
        if self.path.stat().st_size == 0 and not self.path.is_dir():
            raise BadFile("the file is empty. Copy or export it again.")
        reader = suffixes.reader(self.path)
        try:
            return reader, import_module(f"segclust.io.{reader}")
        except ModuleNotFoundError as error:
            if error.name == "pylibCZIrw" and sys.version_info >= (3, 14):
                raise BadFile(
                    "this format needs pylibCZIrw, which has no wheel for this Python. "
                    "Install segclust under Python 3.13, or export the file as OME-TIFF."
                ) from error
            extra = "[microscopy]" if reader.startswith(MICROSCOPY) else ""
            raise BadFile(
                f'this format needs {error.name}. In segclust\'s folder, run: pip install ".{extra}"'
            ) from error

    def absolute(self) -> Self:
        return replace(self, path=self.path.absolute())


@dataclass(frozen=True)
class SliceFiles:
    """The files of one volume. Unless they are DICOM, `paths` is their order."""

    paths: tuple[Path, ...]
    scene: str | None = None

    @property
    def path(self) -> Path:
        return self.paths[0].parent

    def read(self, labels: bool) -> Raster:
        from segclust.io import stack

        slices = []
        for path in self.paths:
            try:
                slices.append(Dataset(path, ImageFile(path).read(labels), labels=labels))
            except NoImage:
                continue
        with reading(self.path):
            raster = stack.read(slices, self.scene)
        return replace(raster, files=tuple(dict.fromkeys((*raster.files, *self.paths))))

    def absolute(self) -> Self:
        return replace(self, paths=tuple(path.absolute() for path in self.paths))


@dataclass(frozen=True)
class ChannelFiles:
    """The files of one image's channels, in their order. `axes` and `scene` hold for each."""

    paths: tuple[Path, ...]
    axes: str | None = None
    scene: str | None = None

    @property
    def path(self) -> Path:
        return self.paths[0].parent

    def read(self, labels: bool) -> Raster:
        from segclust.io import channel_files

        return channel_files.read(
            [Dataset(path, ImageFile(path, self.scene).read(labels), self.axes) for path in self.paths]
        )

    def absolute(self) -> Self:
        return replace(self, paths=tuple(path.absolute() for path in self.paths))


@dataclass(frozen=True)
class ShapeFile:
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
