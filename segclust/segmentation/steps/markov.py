"""From likelihoods to log-odds, with a prior from each pixel's neighbours: mean-field sweeps of a Markov field.

Each sweep blurs the current beliefs with a narrow and a wide kernel, both without their centre, and mixes the results
into new log-odds. Only differences between the classes matter, so all are taken relative to the first, whose own
planes then need no blur.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from operator import isub

import cv2
import numpy as np

from segclust.core.classwise import log, softmax_into
from segclust.core.image import Array, Window
from segclust.features.filters import MIRROR, gaussian, gaussian_halo, separable
from segclust.features.steps import per_plane
from segclust.segmentation.steps.lines import Lines

REACH = 2.2  # of a kernel, in standard deviations


@dataclass(frozen=True, eq=False)
class Markov:
    sigmas: Array  # (2, axes) of the narrow and the wide kernel, in pixels
    weights: Array  # (sweeps, 2, 3): of the log-odds, the posterior and the prior
    specks: Array  # (c,) no class is ever less likely than this
    strides: Array  # (axes,) the prior relates only pixels that are this far apart, whose noise is independent
    lines: Lines  # used where all strides are 1
    blend: float = 0.45  # of a stride: the blur that joins the interleaved lattices' priors
    floor: float = 0.02  # caps what one pixel can hold against a class in the first sweep

    @property
    def halo(self) -> int:
        stride = int(self.strides.max())
        finish = 2 * self.lines.reach if stride == 1 else gaussian_halo(stride * self.blend)
        return stride * len(self.weights) * _radius(self.sigmas.max()) + finish

    def __call__(self, planes: Array, valid: Array | None) -> Array:
        if self.strides.max() == 1:
            joint = self.prior(planes)
            self.lines.favour(joint, planes)
        else:
            joint = np.empty(planes.shape, np.float32)
            for first in np.ndindex(*np.minimum(self.strides, planes.shape[1:]).astype(int)):
                lattice = (slice(None), *every(self.strides, first))
                joint[lattice] = self.prior(planes[lattice].copy())
            for plane in joint:
                plane[...] = gaussian(plane, tuple(self.strides * self.blend))
        joint += per_plane(self.specks, joint)
        joint *= planes
        return log(joint)

    def prior(self, likelihoods: Array) -> Array:
        """Each class's probability given only the other pixels."""
        odds, prior = first_beliefs(likelihoods, self.floor)
        for weights in self.weights.tolist():
            beliefs = zip(odds, posterior(prior, likelihoods), prior, strict=True)
            mixes = ([_mix(own, mix) for mix in weights] for own in beliefs)
            first = next(mixes)
            for target, own in zip(odds[1:], mixes, strict=True):
                narrow, wide = map(around, map(isub, own, first), self.sigmas)
                np.add(narrow, wide, out=target)
            odds[0] = 0
            softmax_into(odds, prior)
        return prior


def every(strides: Array, first: tuple[int, ...] = (0, 0, 0)) -> Window:
    return tuple(slice(start, None, int(stride)) for start, stride in zip(first, strides, strict=False))


def first_beliefs(likelihoods: Array, floor: float) -> tuple[Array, Array]:
    return log(likelihoods + np.float32(floor)), np.full(likelihoods.shape, 1 / len(likelihoods), np.float32)


def posterior(prior: Array, likelihoods: Array) -> Array:
    joint = prior * likelihoods
    joint *= 1 / joint.sum(0)
    return joint


def around(plane: Array, sigmas: Array, out: Array | None = None) -> Array:
    """A blur that leaves out each pixel's own value. `out` must be contiguous."""
    taps, middle = _kernel(*sigmas.tolist())
    blurred = separable(plane, taps, MIRROR)
    out = blurred if out is None else out
    own, rows, target = (array.reshape(-1, plane.shape[-1]) for array in (plane, blurred, out))
    cv2.scaleAdd(own, -middle, rows, dst=target)
    return out


@lru_cache(maxsize=16)
def _kernel(*sigmas: float) -> tuple[list[Array], float]:
    """Each axis's taps, and the weight of the middle pixel."""
    taps = [cv2.getGaussianKernel(2 * _radius(sigma) + 1, sigma) for sigma in sigmas]
    return taps, prod(float(axis.max()) for axis in taps)


def _radius(sigma: float) -> int:
    return max(1, round(REACH * sigma))


def _mix(planes: Sequence[Array], weights: Sequence[float]) -> Array:
    first, second, third = (plane.reshape(-1, plane.shape[-1]) for plane in planes)
    mixed = cv2.addWeighted(first, weights[0], second, weights[1], 0)
    return cv2.scaleAdd(third, weights[2], mixed, dst=mixed).reshape(planes[0].shape)
