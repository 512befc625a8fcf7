"""Steps from planes to planes. A model labels by running a list of them, and each holds every constant that it uses."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from segclust.core.classwise import log
from segclust.core.image import Array
from segclust.core.tiles import Halo
from segclust.features.filters import enlarged, gaussian, gaussian_halo, shrunk, shrunk_valid


class Step(Protocol):
    @property
    def halo(self) -> Halo:
        """How far a pixel's result looks. A step that works on coarser pixels also has their sides, as `factors`."""

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        """Map (in, *spatial) to (out, *spatial) float32, finite everywhere. Invalid pixels affect no others.

        `planes` is left as it is.
        """


def run_steps(steps: Iterable[Step], planes: Array, valid: Array | None) -> Array:
    for step in steps:
        planes = step(planes, valid)
    return planes


def total_halo(steps: Iterable[Step]) -> Halo:
    """How far the steps look together, in whole coarse pixels."""
    halo, grid = np.zeros((), int), np.ones((), int)
    for step in steps:
        halo, grid = halo + step.halo, np.maximum(grid, getattr(step, "factors", 1))
    rounded = (-(-halo // grid) * grid).tolist()
    return tuple(rounded) if isinstance(rounded, list) else rounded


def stacked(planes: list[Array]) -> Array:
    """Stack the planes. A single one is not copied."""
    return planes[0][None] if len(planes) == 1 else np.array(planes)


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
        return stacked([gaussian(plane, self.sigmas.tolist(), valid) for plane in planes])


@dataclass(frozen=True, eq=False)
class Log:
    zeros: Array  # (in,) lower values count as this
    floor: float  # added to what lies above, so that noise near zero is not stretched without bound
    halo = 0

    def __call__(self, planes: Array, valid: Array | None = None) -> Array:
        lifted = planes - per_plane(self.zeros - self.floor, planes)
        return log(lifted.clip(np.float32(self.floor), np.inf, out=lifted))


@dataclass(frozen=True, eq=False)
class CoarseBlur:
    """A wide blur at little cost: shrink, blur, and enlarge."""

    factors: Array  # (axes,) powers of two
    sigmas: Array  # (axes,) in coarse pixels

    @property
    def halo(self) -> Halo:
        return tuple(int((gaussian_halo(s) + 1) * f) for s, f in zip(self.sigmas, self.factors, strict=True))

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        factors, cover = self.factors.tolist(), shrunk_valid(valid, self.factors.tolist())
        coarse = (gaussian(shrunk(plane, factors, valid), self.sigmas.tolist(), cover) for plane in planes)
        return stacked([enlarged(plane, factors, planes.shape[1:]) for plane in coarse])


@dataclass(frozen=True, eq=False)
class TopHat:
    """Takes away each slice's local background: a smoothed opening for bright detail, or closing for dark."""

    bright: bool
    factors: Array  # (axes,) powers of two, by which the plane is first shrunk
    radius: int = 4  # of the square, in coarse pixels; with 0, the background is only a blur
    sigma: float = 2.0  # likewise

    @property
    def halo(self) -> Halo:
        reach = (2 * self.radius + gaussian_halo(self.sigma) + 1) * int(self.factors[-1])
        depth = int(self.factors[0]) if self.factors[0] > 1 else 0  # the background is interpolated between slices
        return (depth, reach, reach)[-len(self.factors) :]

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        factors, cover = self.factors.tolist(), shrunk_valid(valid, self.factors.tolist())
        backgrounds = (self.background(shrunk(plane, factors, valid), cover) for plane in planes)
        return planes - stacked([enlarged(plane, factors, planes.shape[1:]) for plane in backgrounds])

    def background(self, coarse: Array, valid: Array | None) -> Array:
        if coarse.ndim == 3:
            return np.array(
                [self.background(part, None if valid is None else valid[z]) for z, part in enumerate(coarse)]
            )
        sign, square = np.float32(1 if self.bright else -1), np.ones((2 * self.radius + 1,) * 2, np.uint8)
        opened: Array = sign * coarse
        for operation, neutral in ((cv2.erode, np.inf), (cv2.dilate, -np.inf)):
            opened = operation(opened if valid is None else np.where(valid, opened, np.float32(neutral)), square)
        return sign * gaussian(opened, self.sigma, valid)
