"""The table of candidates: every view, at every scale, under every cut, for every count that is in question."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.clustering.kmeans import closeness, nested_kmeans
from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.features.steps import Step
from segclust.segmentation.methods.auto.cuts import (
    BINS,
    CRITERIA,
    CUTS,
    Histograms,
    optimal_thresholds,
    two_class_thresholds,
)
from segclust.segmentation.methods.auto.views import VIEWS, Viewer

MOST_CLASSES = 8  # that are judged; more classes take the view that is best for this many
KMEANS_POINTS, FLATTEST = 768, 0.75  # k-means looks at that share of the points, and leaves out the borders


@dataclass(frozen=True, eq=False)
class Plane:
    """One view at one scale. If k-means has divided it, its histogram is of a path through the `centres`."""

    view: str
    blur: float
    steps: tuple[Step, ...]
    values: Array  # (planes, n) what the steps give at the sample's points
    centres: Array | None = None


@dataclass(frozen=True, eq=False)
class Candidates:
    """The arrays have a row for each candidate."""

    viewer: Viewer
    planes: list[Plane]
    histograms: Histograms
    plane: Array
    cut: Array  # an index into CUTS
    count: Array
    edges: Array  # (candidates, most classes + 1) thresholds from 0, then BINS from the count on
    count_given: bool

    @cached_property
    def point_bins(self) -> Array:
        """(planes, n): where each point lies in each plane's histogram."""
        return self.histograms.bins.astype(np.uint8)  # of which there are 256

    @property
    def weights(self) -> Array:
        return self.viewer.sample.weights

    @property
    def view(self) -> Array:
        return np.array([plane.view for plane in self.planes])[self.plane]

    @property
    def is_local(self) -> Array:
        """Whether each depends on what surrounds a pixel, beyond a blur."""
        return np.array([VIEWS[plane.view].local for plane in self.planes])[self.plane]

    def classes(self, row: int) -> Array:
        """Each point's class."""
        return self.edges[row, 1:].searchsorted(self.point_bins[self.plane[row]], "right")


def list_candidates(viewer: Viewer, count: int | None, views: Collection[str], blur: float | None = None) -> Candidates:
    """`blur` is tried besides each view's own."""
    cut_planes, divided, stencils, paths, most = list[Plane](), list[Plane](), [], [], []
    for name, view in VIEWS.items():
        counts = [count] if count else list(range(2, view.most_classes + 1))
        counts = [each for each in counts if each > 2] if view.by_centres else counts
        if name not in views or not view.suits(viewer) or not counts:
            continue
        for width in dict.fromkeys([*view.blurs, *([blur] if blur is not None and view.any_blur else [])]):
            values, steps = view.project(viewer, width)
            if not view.by_centres:
                cut_planes.append(Plane(name, width, steps, values[:, 0]))
                stencils.append(values[0])
                most.append(counts[-1])
                continue
            for centres in _centres(values, counts):
                divided.append(Plane(name, width, steps, values[:, 0], centres))
                paths.append(_along_path(values, centres))
    every = np.array(stencils + paths)
    ends = np.column_stack([every[:, 0].min(1), every[:, 0].max(1)]).astype(float)
    sizes = [len(plane.centres) for plane in divided if plane.centres is not None]
    ends[len(stencils) :] = np.reshape([(0, size) for size in sizes], (-1, 2))
    histograms = Histograms(every, viewer.sample.weights, ends)

    counts = [count] if count else list(range(2, max(most) + 1))
    planes = {each: np.flatnonzero(np.array(most) >= each) for each in counts}
    groups = []  # planes, cuts and thresholds
    for each, thresholds in optimal_thresholds(histograms, planes).items():
        if each == 2:
            otsu = np.zeros((len(every), 1), np.intp)
            otsu[planes[2]] = thresholds[list(CRITERIA).index("otsu")]
            thresholds = np.concatenate([thresholds, two_class_thresholds(histograms, otsu)[:, planes[2]]])
        cuts = np.arange(len(thresholds)).repeat(len(planes[each]))
        groups.append((np.tile(planes[each], len(thresholds)), cuts, thresholds.reshape(len(cuts), -1)))
    for row, size in enumerate(sizes, len(stencils)):
        borders = np.rint(np.arange(1, size) * BINS / size).astype(int)
        groups.append((np.array([row]), np.array([CUTS.index("k-means")]), borders[None]))
    return _table(viewer, cut_planes + divided, histograms, groups, count is not None)


def _table(
    viewer: Viewer, planes: list[Plane], histograms: Histograms, groups: list[tuple[Array, Array, Array]], given: bool
) -> Candidates:
    """Without the candidates that have an empty class."""
    plane, cut = (np.concatenate([group[part] for group in groups]) for part in (0, 1))
    count = np.concatenate([np.full(len(thresholds), thresholds.shape[1] + 1) for *_, thresholds in groups])
    edges, first = np.full((len(plane), count.max() + 1), BINS), 0
    for *_, thresholds in groups:
        edges[first : first + len(thresholds), 1 : 1 + thresholds.shape[1]] = thresholds
        first += len(thresholds)
    edges[:, 0] = 0
    kept = (np.diff(histograms.below[plane[:, None], edges]) > 1e-9).sum(1) == count
    return Candidates(viewer, planes, histograms, plane[kept], cut[kept], count[kept], edges[kept], given)


def flat_points(stencils: Array, count: int = KMEANS_POINTS) -> Array:
    """(planes, n): some of the points that lie on no border."""
    few = stencils.take(spread(stencils.shape[-1], int(count / FLATTEST)), axis=-1)
    ranges = (few.max(1) - few.min(1)).sum(0)
    return few[:, 0, ranges <= np.sort(ranges)[int(FLATTEST * len(ranges))]]


def _centres(stencils: Array, counts: list[int]) -> list[Array]:
    """Those of k-means for each count, along their first plane."""
    found = nested_kmeans(flat_points(stencils), counts, steps=4)
    return [centres[centres[:, 0].argsort()] for centres in found.values()]


def _along_path(stencils: Array, centres: Array) -> Array:
    """(stencil, n): class k lies from k to k + 1, with its centre in the middle and its borders at both ends."""
    scores = closeness(stencils[:, 0], centres)
    own = largest(scores)
    scores[own, np.arange(len(own))] = -np.inf
    rival = largest(scores)
    steps = centres[None] - centres[:, None]
    steps /= np.maximum(np.square(steps).sum(-1, keepdims=True), 1e-12)
    steps *= np.sign(np.arange(len(centres)) - np.arange(len(centres))[:, None])[..., None]
    starts = np.arange(len(centres))[:, None] + 0.5 - (steps * centres[:, None]).sum(-1)
    pairs = own.astype(np.intp) * len(centres) + rival
    directions = steps.reshape(-1, len(stencils)).T.astype(np.float32).take(pairs, axis=1)
    path = np.einsum("psn,pn->sn", stencils, directions) + starts.astype(np.float32).take(pairs)
    return path + (np.clip(path[0], own + np.float32(0.02), own + np.float32(0.98)) - path[0])
