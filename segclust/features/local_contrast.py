"""Steps that compare a pixel with its surroundings: ridges, roughness, and an object's own height."""

from dataclasses import dataclass

import numpy as np

from segclust.core.image import Array
from segclust.core.tiles import Halo
from segclust.features.filters import box, enlarged, extreme, gaussian, gaussian_halo, shrunk, shrunk_valid
from segclust.features.steps import stacked


def ridge_strength(yy: Array, xx: Array, xy: Array, bright: bool) -> Array:
    """The Hessian's eigenvalue across a line, less its value along the line, which a round blob shares."""
    half_trace = (yy + xx) * np.float32(-0.5 if bright else 0.5)
    spread = np.sqrt(np.square(yy - xx) * np.float32(0.25) + np.square(xy))
    return np.maximum(half_trace + spread - np.abs(half_trace - spread) * np.float32(0.5), 0)


def _halo(cells: int, factors: Array) -> Halo:
    return tuple(int((cells + 1) * factor) for factor in factors)


@dataclass(frozen=True, eq=False)
class Ridges:
    """The strength of thin bright or dark lines in each slice, from the Hessian (after Sato et al. 1998)."""

    bright: bool
    factors: Array  # (axes,) powers of two, by which the plane is first shrunk
    sigmas: Array  # (axes,) in coarse pixels

    @property
    def halo(self) -> Halo:
        return _halo(gaussian_halo(self.sigmas.max()) + 1, self.factors)

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        factors, cover = self.factors.tolist(), shrunk_valid(valid, self.factors.tolist())
        smooth = (gaussian(shrunk(plane, factors, valid), self.sigmas.tolist(), cover) for plane in planes)
        return stacked([enlarged(self._strength(plane), factors, planes.shape[1:]) for plane in smooth])

    def _strength(self, plane: Array) -> Array:
        padded = np.pad(plane, [(0, 0)] * (plane.ndim - 2) + [(1, 1)] * 2, "edge")
        yy = padded[..., 2:, 1:-1] + padded[..., :-2, 1:-1] - 2 * plane
        xx = padded[..., 1:-1, 2:] + padded[..., 1:-1, :-2] - 2 * plane
        along_y = padded[..., 2:, :] - padded[..., :-2, :]
        return ridge_strength(yy, xx, (along_y[..., 2:] - along_y[..., :-2]) / 4, self.bright)


@dataclass(frozen=True, eq=False)
class Roughness:
    """How far each coarse pixel lies from the mean of its neighbours. A wide blur of this is the local energy."""

    factors: Array  # (axes,) powers of two, by which the plane is first shrunk

    @property
    def halo(self) -> Halo:
        return _halo(1, self.factors)

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        factors, cover = self.factors.tolist(), shrunk_valid(valid, self.factors.tolist())
        coarse = (self.of_coarse(shrunk(plane, factors, valid), cover) for plane in planes)
        return stacked([enlarged(plane, factors, planes.shape[1:]) for plane in coarse])

    @staticmethod
    def of_coarse(coarse: Array, valid: Array | None) -> Array:
        offsets = box(coarse, 3, valid)
        offsets -= coarse
        return np.abs(offsets, out=offsets)


@dataclass(frozen=True, eq=False)
class OwnHeight:
    """Each value's height above the ground, as a share of the greatest height nearby (after Bernsen 1986).

    One threshold then cuts dim and bright objects alike at half their height.
    """

    bright: bool
    ground: float
    floor: float  # the least height that counts as an object's, so that noise is not magnified
    factors: Array  # (axes,) powers of two, by which the plane is first shrunk
    radius: int = 2  # within which heights are compared, in coarse pixels
    sigma: float = 0.8  # likewise

    @property
    def halo(self) -> Halo:
        return _halo(self.radius + gaussian_halo(self.sigma), self.factors)

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        factors, cover = self.factors.tolist(), shrunk_valid(valid, self.factors.tolist())
        peaks = (self.peaks(shrunk(plane, factors, valid), cover) for plane in planes)
        return self.heights(planes) / stacked([enlarged(plane, factors, planes.shape[1:]) for plane in peaks])

    def heights(self, values: Array) -> Array:
        return values - np.float32(self.ground) if self.bright else np.float32(self.ground) - values

    def peaks(self, coarse: Array, valid: Array | None) -> Array:
        heights = np.maximum(self.heights(coarse), np.float32(self.floor))
        if valid is not None:
            heights[~valid] = self.floor
        return gaussian(extreme(heights, (2 * self.radius + 1,) * coarse.ndim, least=False), self.sigma)
