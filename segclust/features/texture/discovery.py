"""Finding the textures of an image: split it too finely with wide windows, then merge what is alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from segclust.clustering.kmeans import kmeans, nearest
from segclust.clustering.pca import moments
from segclust.core.image import Array
from segclust.features.texture.autocorrelation import STEP, WIDE
from segclust.features.texture.cells import Cells, bell
from segclust.features.texture.voting import Voting, class_cores, discriminants

# Widths are standard deviations in cells.
MEDIUM = bell(1.5)
TRAINING = bell(0.7)

SPARE_CLASSES = 4  # k-means spends some on borders and on uneven light, and might then miss a small texture
CLASSES_IF_UNKNOWN = 12
MOST_POINTS = 4096
REFINEMENTS = 2
PRIOR_CELLS = 40  # how far a small class's covariance leans on that of all classes
LEAST_NOISE = 1e-4  # a variance; the factors' usual noise is about 1
BORDER_COST = 4.0  # for each cell's length of border
DISTINCT = 4.0  # in standard deviations; the two halves of one Gaussian are 2.7 apart, and those of a ramp 3.5
THINNEST = 2.5  # area over length of border, in cells; a thinner class is the blend where two others meet
TRUSTED_CELLS = 200  # a class of far fewer stands apart by chance


def find_textures(cells: Cells, factors: Array, count: int) -> tuple[Array, Array]:
    """The `discriminants` of `count` textures, or of fewer if no more hold together."""
    training = cells.smoothed(TRAINING)
    labels = _split(cells, training, factors, count + SPARE_CLASSES)
    mergers = _mergers(cells.projected(factors), labels, spare_distinct=False)
    classes = next(classes for classes, _ in mergers if len(classes) <= count)
    merged = np.select([np.isin(labels, c.labels) for c in classes], list(np.arange(len(classes))))
    return discriminants(training, _refined(cells, training, merged))


def separations(cells: Cells, factors: Array) -> dict[int, float]:
    """For each count of classes from 2, how far apart the closest two are. Textures are at least DISTINCT apart."""
    labels = _split(cells, cells.smoothed(TRAINING), factors, CLASSES_IF_UNKNOWN)
    mergers = _mergers(cells.projected(factors), labels, spare_distinct=True)
    return dict(sorted((len(classes), least) for classes, least in mergers if len(classes) > 1))


def _split(cells: Cells, training: Cells, factors: Array, classes: int) -> Array:
    return _refined(cells, training, _k_means(cells.projected(factors[:classes]).smoothed(WIDE), classes))


def _k_means(windows: Cells, classes: int) -> Array:
    points, _ = windows.points(max(STEP, int(np.sqrt(np.count_nonzero(windows.weight) / MOST_POINTS))))
    return nearest(windows.planes, kmeans(points, classes)).astype(int)


def _refined(cells: Cells, training: Cells, labels: Array) -> Array:
    for _ in range(REFINEMENTS):
        labels = Voting()(cells.projected(*discriminants(training, labels))).argmax(axis=0)
    return labels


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


def _mergers(reduced: Cells, labels: Array, spare_distinct: bool) -> Iterator[tuple[list[_Class], float]]:
    """The classes of `labels` and their least separation, and then the same after each merger, down to one class.

    The pair that is merged is the one that loses least; with `spare_distinct`, distinct pairs come after all others.
    """
    planes, weight = reduced.smoothed(MEDIUM).planes, reduced.weight
    classes = [
        _Class((label,), float(core.sum()), *moments(*Cells(planes, core).points()))
        for label, core in zip(np.unique(labels[weight > 0]), class_cores(labels, weight), strict=True)
    ]
    contacts, areas = _contacts(labels, weight), np.bincount(labels[weight > 0], minlength=labels.max() + 1)
    while len(classes) > 1:
        usual = np.average([c.covariance for c in classes], axis=0, weights=[c.size for c in classes])
        pairs = list(combinations(classes, 2))
        losses, apart = np.array([_compare(*pair, usual, contacts) for pair in pairs]).T
        thin = [c for c in classes if _is_thin(c, contacts, areas)]
        apart *= [first not in thin and second not in thin for first, second in pairs]
        yield classes, float(apart.min())
        first, second = pairs[np.lexsort((losses, spare_distinct & (apart >= DISTINCT)))[0]]
        classes = [c for c in classes if c not in (first, second)] + [first + second]
    yield classes, np.inf


def _compare(first: _Class, second: _Class, usual: Array, contacts: Array) -> tuple[float, float]:
    """The log-likelihood that merging two Gaussian classes loses, and their separation in standard deviations.

    Two classes must pay for saying which cell is in which, and for their border: halves of one texture interlock.
    Those that cannot pay have a separation of 0.
    """
    size, gap = first.size + second.size, first.mean - second.mean
    scatter = first.size * first.covariance + second.size * second.covariance + PRIOR_CELLS * usual
    squared_distance = gap @ np.linalg.solve(scatter / (size + PRIOR_CELLS) + LEAST_NOISE * np.eye(len(gap)), gap)
    shares, smaller = np.array([first.size, second.size]) / size, min(first.size, second.size)
    loss = size / 2 * (np.log1p(shares.prod() * squared_distance) + shares @ np.log(shares))
    loss -= BORDER_COST * contacts[np.ix_(first.labels, second.labels)].sum()
    return loss, np.sqrt(squared_distance * smaller / (smaller + TRUSTED_CELLS)) if loss > 0 else 0.0


def _is_thin(group: _Class, contacts: Array, areas: Array) -> bool:
    inside = np.isin(np.arange(len(areas)), group.labels)
    return bool(areas[inside].sum() < THINNEST * contacts[inside][:, ~inside].sum())


def _contacts(labels: Array, weight: Array) -> Array:
    """The length of the border between each two labels, in cells."""
    count, valid = labels.max() + 1, weight > 0
    down = (labels[1:] * count + labels[:-1])[valid[1:] & valid[:-1]]
    across = (labels[:, 1:] * count + labels[:, :-1])[valid[:, 1:] & valid[:, :-1]]
    contacts = np.bincount(np.concatenate([down, across]), minlength=count**2).reshape(count, count)
    return contacts + contacts.T
