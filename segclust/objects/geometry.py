"""Where an image's pixels lie, and how large they are."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from segclust.core.image import Array, Window

if TYPE_CHECKING:
    from segclust.io import Source


@dataclass(frozen=True, eq=False)
class Geometry:
    spacing: tuple[float, ...]
    unit: str = "px"
    axes: str = ""  # the letter of each axis, if they are not ZYX
    affine: Array | None = None  # from (x, y, 1) or (x, y, z, 1) to the world
    crs: str | None = None
    thickness: Array | None = None  # of each slice along the first axis, where they differ

    @classmethod
    def of(cls, source: "Source") -> "Geometry":
        return cls(source.spacing or (1.0,) * len(source.shape), source.unit or "px", source.axes, source.raster.affine)

    @property
    def size_name(self) -> str:
        return "area" if len(self.spacing) == 2 else "volume"

    @property
    def x_first(self) -> Array:
        """The axes in the order x, y, z."""
        return np.argsort(list(self.axes or "ZYX"[-len(self.spacing) :]))

    @property
    def on_a_map(self) -> bool:
        return self.affine is not None and len(self.affine) == 2

    def diameter(self, sizes: Array) -> Array:
        """Of the discs or balls of these areas or volumes."""
        return (2 * len(self.spacing) * sizes / np.pi) ** (1 / len(self.spacing))

    def slices(self, window: Window) -> tuple[Array, Array]:
        """The position and the thickness of each of a window's slices along the first axis."""
        if self.thickness is None:
            indices = np.arange(window[0].start, window[0].stop)
            return indices * self.spacing[0], np.full(len(indices), self.spacing[0], float)
        centres = np.cumsum(self.thickness) - (self.thickness + self.thickness[0]) / 2
        return centres[window[0]], self.thickness[window[0]]

    def world(self, places: Array) -> Array:
        """From rows of pixel positions, in the order of the axes."""
        assert self.affine is not None
        to_centre = 0.5 if self.on_a_map else 0  # maps place a pixel's corner, and NIfTI its centre
        return (places[:, self.x_first] + to_centre) @ self.affine[:, : len(self.spacing)].T + self.affine[:, -1]
