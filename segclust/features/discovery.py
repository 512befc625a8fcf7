"""Finding the textures of an image: split it too finely with wide windows, then merge what is alike."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from segclust.features.cells import Cells, bell
from segclust.features.evidence import class_cores, discriminants, votes
from segclust.features.slowness import STEP, WIDE, moments
from segclust.image import Array

# Widths are standard deviations in cells.
MEDIUM = bell(1.5)
TRAINING = bell(0.7)

SPARE_CLASSES = 4  # k-means spends some on borders and on uneven light, and might then miss a small texture
CLASSES_IF_UNKNOWN = 12
STARTS = 3
MOST_POINTS = 4096
REFINEMENTS = 2
PRIOR_CELLS = 40  # how far a small class's covariance leans on that of all classes
LEAST_NOISE = 1e-4  # a variance; the factors' usual noise is about 1
BORDER_COST = 4.0  # for each cell's length of border
DISTINCT = 4.0  # in standard deviations; the two halves of one Gaussian are 2.7 apart, and those of a ramp 3.5
TRUSTED_CELLS = 200  # a class of far fewer stands apart by chance


def find_textures(cells: Cells, factors: Array, count: int | None) -> tuple[Array, Array]:
    """The `discriminants` of at most `count` textures or, without one, of as many as are distinct."""
    reduced, training = cells.projected(factors), cells.smoothed(TRAINING)
    classes = CLASSES_IF_UNKNOWN if count is None else count + SPARE_CLASSES
    labels = _k_means(Cells(reduced.planes[:classes], cells.weight).smoothed(WIDE), classes)
    for _ in range(REFINEMENTS):
        labels = _refined(cells, training, labels)
    labels = _merged(reduced.smoothed(MEDIUM), labels, count)
    for _ in range(REFINEMENTS):
        labels = _refined(cells, training, labels)
    return discriminants(training, labels)


def _k_means(windows: Cells, classes: int) -> Array:
    points, _ = windows.points(max(STEP, int(np.sqrt(np.count_nonzero(windows.weight) / MOST_POINTS))))
    if points.shape[1] <= classes:
        return np.zeros(windows.weight.shape, int)
    cv2.setRNGSeed(1)  # of this thread alone
    stop = (cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, 30, 1e-3)
    centres = cv2.kmeans(points.T.copy(), classes, np.empty(0), stop, STARTS, cv2.KMEANS_PP_CENTERS)[2].astype(float)
    return (np.tensordot(centres, windows.planes, 1) - (centres**2).sum(axis=1)[:, None, None] / 2).argmax(axis=0)


def _refined(cells: Cells, training: Cells, labels: Array) -> Array:
    return votes(cells.projected(*discriminants(training, labels))).argmax(axis=0)


@dataclass(frozen=True, eq=False)
class _Class:
    labels: tuple[int, ...]
    size: float
    mean: Array
    covariance: Array

    def __add__(self, other: "_Class") -> "_Class":
        size, gap = self.size + other.size, other.mean - self.mean
        share = other.size / size
        covariance = (1 - share) * self.covariance + share * other.covariance + share * (1 - share) * np.outer(gap, gap)
        return _Class(self.labels + other.labels, size, self.mean + share * gap, covariance)


def _merged(windows: Cells, labels: Array, count: int | None) -> Array:
    classes = [
        _Class((label,), float(core.sum()), *moments(*Cells(windows.planes, core).points()))
        for label, core in zip(np.unique(labels[windows.weight > 0]), class_cores(labels, windows.weight), strict=True)
    ]
    contacts = _contacts(labels, windows.weight)
    while len(classes) > (count or 1):
        usual = np.average([c.covariance for c in classes], axis=0, weights=[c.size for c in classes])
        judged = {pair: _compare(*pair, usual, contacts) for pair in combinations(classes, 2)}
        losses = {pair: loss for pair, (loss, distinct) in judged.items() if count or not distinct}
        if not losses:
            break
        first, second = min(losses, key=losses.__getitem__)
        classes = [c for c in classes if c not in (first, second)] + [first + second]
    return np.select([np.isin(labels, c.labels) for c in classes], list(np.arange(len(classes))))


def _compare(first: _Class, second: _Class, usual: Array, contacts: Array) -> tuple[float, bool]:
    """The log-likelihood that merging two Gaussian classes loses, and whether they are distinct textures.

    Two classes must pay for saying which cell is in which, and for their border: halves of one texture interlock.
    """
    size, gap = first.size + second.size, first.mean - second.mean
    scatter = first.size * first.covariance + second.size * second.covariance + PRIOR_CELLS * usual
    squared_distance = gap @ np.linalg.solve(scatter / (size + PRIOR_CELLS) + LEAST_NOISE * np.eye(len(gap)), gap)
    shares, smaller = np.array([first.size, second.size]) / size, min(first.size, second.size)
    loss = size / 2 * (np.log1p(shares.prod() * squared_distance) + shares @ np.log(shares))
    loss -= BORDER_COST * contacts[np.ix_(first.labels, second.labels)].sum()
    return loss, loss > 0 and squared_distance * smaller / (smaller + TRUSTED_CELLS) > DISTINCT**2


def _contacts(labels: Array, weight: Array) -> Array:
    """The length of the border between each two labels, in cells."""
    count, valid = labels.max() + 1, weight > 0
    down = (labels[1:] * count + labels[:-1])[valid[1:] & valid[:-1]]
    across = (labels[:, 1:] * count + labels[:, :-1])[valid[:, 1:] & valid[:, :-1]]
    contacts = np.bincount(np.concatenate([down, across]), minlength=count**2).reshape(count, count)
    return contacts + contacts.T
