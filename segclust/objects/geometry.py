"""Where an image's pixels lie, and how large they are."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from segclust.core.image import Array, Window

if TYPE_CHECKING:
    from segclust.io import Source

FAR = 1024  # pixels; a step of one would lose digits beside the large coordinates of a map


@dataclass(frozen=True, eq=False)
class Geometry:
    spacing: tuple[float, ...]
    unit: str = "px"
    axes: str = ""  # the letter of each axis, if they are not ZYX
    thickness: Array | None = None  # of each slice along the first axis, where they differ
    source: "Source | None" = None  # if it lies in the world
    warp: Callable[[Array], Array] | None = None  # from pixel corners to a map, by control points or RPCs

    @classmethod
    def of(cls, source: "Source") -> "Geometry":
        spacing, placed = source.spacing or (1.0,) * len(source.shape), source if source.world_axes else None
        warp = source.raster.place.warped if source.warped_crs else None
        return cls(spacing, source.unit or "px", source.axes, source.thickness, placed, warp)

    @property
    def world_axes(self) -> str:
        return self.source.world_axes if self.source else ""

    @property
    def size_name(self) -> str:
        return "area" if len(self.spacing) == 2 else "volume"

    @property
    def x_first(self) -> Array:
        """The axes in the order x, y, z."""
        return np.argsort(list(self.axes or "ZYX"[-len(self.spacing) :]))

    def diameter(self, sizes: Array) -> Array:
        """The diameters of the discs or balls of these areas or volumes."""
        return (2 * len(self.spacing) * sizes / np.pi) ** (1 / len(self.spacing))

    def size_of(self, diameter: float) -> float:
        """The area or volume of the disc or ball of this diameter."""
        return np.pi * diameter ** len(self.spacing) / (2 * len(self.spacing))

    def slices(self, window: Window) -> tuple[Array, Array]:
        """The position and the thickness of each of a window's slices along the first axis."""
        if self.thickness is None:
            indices = np.arange(window[0].start, window[0].stop)
            return indices * self.spacing[0], np.full(len(indices), self.spacing[0], float)
        centres = np.cumsum(self.thickness) - (self.thickness + self.thickness[0]) / 2
        return centres[window[0]], self.thickness[window[0]]

    def positions(self, indices: Array) -> Array:
        """Convert from rows of pixel indices to the image's own units."""
        positions = indices * np.array(self.spacing, float)
        if self.thickness is not None:
            slices = np.arange(len(self.thickness))
            positions[:, 0] = np.interp(indices[:, 0], slices, self.slices((slice(0, len(slices)),))[0])
        return positions

    def world(self, positions: Array) -> Array:
        """Find world coordinates from rows of positions in the image's own units, in the order of the axes."""
        indices = positions / self.spacing
        if self.thickness is not None:
            slices = np.arange(len(self.thickness))
            indices[:, 0] = np.interp(positions[:, 0], self.slices((slice(0, len(slices)),))[0], slices)
        world = self.source.to_world(indices) if self.source else None
        assert world is not None
        return world

    def drawn(self, corners: Array) -> Array:
        """Where a viewer shows (n, 2) pixel corners: on the map, or else at their x and y."""
        if self.warp:
            return self.warp(corners)
        if self.world_axes != "xy":
            return corners[:, self.x_first].astype(float)
        origin, *ends = self.world((np.array([[0, 0], [1, 0], [0, 1]]) * FAR - 0.5) * self.spacing)
        return corners @ ((ends - origin) / FAR) + origin
