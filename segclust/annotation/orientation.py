"""The page sees every image as slices of rows and columns, whatever the order of its file's axes."""

from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array, Window


@dataclass(frozen=True)
class Orientation:
    """Converts between the file's axes and upright ones: (slices, rows from the top, columns)."""

    axes: str
    file_shape: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, int, int]:
        sides = dict(zip(self.axes, self.file_shape, strict=True))
        return sides.get("Z", 1), sides["Y"], sides["X"]

    @property
    def is_flipped(self) -> bool:
        """NIfTI's axes run to the right and upwards."""
        return self.axes[0] == "X"

    def file_window(self, upright: Window) -> Window:
        sides = dict(zip("ZYX", (upright[0], self._flipped(upright[1]), upright[2]), strict=True))
        return tuple(sides[axis] for axis in self.axes)

    def upright_window(self, window: Window) -> Window:
        sides = dict(zip(self.axes, window, strict=True))
        return sides.get("Z", slice(0, 1)), self._flipped(sides["Y"]), sides["X"]

    def upright(self, values: Array) -> Array:
        """A view of (*file's axes, ...) as (slices, rows, columns, ...)."""
        order = [self.axes.index(axis) for axis in "ZYX" if axis in self.axes]
        turned = values.transpose(*order, *range(len(order), values.ndim))
        turned = turned if "Z" in self.axes else turned[np.newaxis]
        return turned[:, ::-1] if self.is_flipped else turned

    def _flipped(self, rows: slice) -> slice:
        height = self.shape[1]
        return slice(height - rows.stop, height - rows.start) if self.is_flipped else rows
