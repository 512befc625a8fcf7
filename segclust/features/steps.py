"""Steps from planes to planes. A model labels by running a list of them, and each holds every constant that it uses."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from segclust.core.image import Array
from segclust.features.filters import gaussian, gaussian_halo


class Step(Protocol):
    @property
    def halo(self) -> int:
        """How far a pixel's result looks."""

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        """From (in, *spatial) to (out, *spatial) float32, finite everywhere. Invalid pixels have no say in others.

        `planes` is left as it is.
        """


def run_steps(steps: Iterable[Step], planes: Array, valid: Array | None) -> Array:
    for step in steps:
        planes = step(planes, valid)
    return planes


def per_plane(values: Array, planes: Array) -> Array:
    """A value for each plane, shaped to broadcast over them."""
    return np.asarray(values, np.float32).reshape(-1, *[1] * (planes.ndim - 1))


@dataclass(frozen=True, eq=False)
class Linear:
    matrix: Array  # (out, in)
    offsets: Array  # (out,)
    halo = 0

    @classmethod
    def of(cls, matrix: Array) -> "Linear":
        return cls(matrix, np.zeros(len(matrix)))

    def __call__(self, planes: Array, valid: Array | None = None) -> Array:
        rows, matrix = planes.reshape(len(planes), -1), self.matrix.astype(np.float32)
        mixed = matrix * rows if len(rows) == 1 else matrix @ rows
        if self.offsets.any():
            mixed += self.offsets.astype(np.float32)[:, None]
        return mixed.reshape(-1, *planes.shape[1:])


@dataclass(frozen=True, eq=False)
class Clip:
    bounds: Array  # (in, 2)
    halo = 0

    def __call__(self, planes: Array, valid: Array | None = None) -> Array:
        return np.clip(planes, *(per_plane(end, planes) for end in self.bounds.T))


@dataclass(frozen=True, eq=False)
class Blur:
    sigmas: Array  # (axes,) in pixels

    @property
    def halo(self) -> int:
        return gaussian_halo(self.sigmas.max())

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        return np.array([gaussian(plane, tuple(self.sigmas), valid) for plane in planes])
