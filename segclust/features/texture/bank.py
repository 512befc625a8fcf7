"""The filter bank of `texture`: slopes and ridges in four directions, and spots, at three octaves."""

from collections.abc import Iterator

import cv2
import numpy as np

from segclust.core.image import Array
from segclust.features.filters import MIRROR, shrunk, shrunk_valid, weighted_mean
from segclust.features.mixer import MOST_CHROMAS
from segclust.features.texture.cells import CELL
from segclust.features.texture.descriptors import Descriptor, cell_means

OCTAVES = 3  # the last has one sample to a cell
HALO = 5  # in cells
DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1))
BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
FAINTEST = 1e-3  # of the range; keeps the root from magnifying rounding errors in flat parts


def describe(planes: Array, valid: Array | None) -> Array:
    """Each cell's means and the roots of its mean responses. Only the brightness gets the oriented filters."""
    responses = [
        shrunk(response, [CELL >> octave] * 2, known)
        for index, plane in enumerate(planes)
        for octave, known, response in _responses(plane, valid, oriented=index == 0)
    ]
    return np.concatenate([cell_means(planes, valid), np.sqrt(np.array(responses) + FAINTEST)])


def _responses(plane: Array, valid: Array | None, oriented: bool) -> Iterator[tuple[int, Array | None, Array]]:
    for octave in range(OCTAVES):
        blurred = weighted_mean(plane, [BINOMIAL] * 2, valid)
        if valid is not None:
            plane = np.where(valid, plane, blurred)
        yield octave, valid, cv2.absdiff(plane, blurred)
        if oriented:
            yield from ((octave, valid, response) for response in _slopes_and_ridges(plane))
        if octave + 1 < OCTAVES:
            plane, valid = shrunk(blurred, (2, 2), valid), shrunk_valid(valid, (2, 2))


def _slopes_and_ridges(plane: Array) -> Iterator[Array]:
    height, width = plane.shape
    padded, twice = cv2.copyMakeBorder(plane, 1, 1, 1, 1, MIRROR), 2 * plane
    for down, right in DIRECTIONS:
        ahead = padded[1 + down :, 1 + right :][:height, :width]
        behind = padded[1 - down :, 1 - right :][:height, :width]
        yield cv2.absdiff(ahead, behind)
        yield cv2.absdiff(ahead + behind, twice)


DESCRIPTOR = Descriptor(describe, mixtures=1 + MOST_CHROMAS, halo=HALO)
