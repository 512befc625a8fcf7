"""Several ways to cut one patch of an image into pieces, and how much each piece looks like one whole object."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.core.image import Array
from segclust.features.filters import gaussian, separable
from segclust.objects.necks import borders, connected, cut_at_necks, depth_of
from segclust.objects.shapes import Shapes

CREASE = 1.5  # the weight of a dark line beside that of a slope, as an edge
FAINT = 0.003  # an edge that is as good as none; the foreground is 1 above the background
GAP_PIXELS, GAP_MISFIT, GAP_SHADE = 6, 0.07, 0.35  # a hole that is larger, less round and darker lies between objects
PARTING_EDGE, PARTING_CREASE = 0.6, 0.18  # of the edge along the foreground's outline
SLACK, LEAST_SLACK = 0.5, 0.1  # pixels by which a neck must be narrower, without and with the image as a witness
NECK_PER_REACH = 0.8  # a wider neck may not be seen whole, and is not cut


@dataclass(frozen=True, eq=False)
class Candidates:
    """`pieces` has the patch's shape. The rest are indexed by the piece's number."""

    pieces: Array
    shapes: Shapes
    traits: dict[str, Array]


@dataclass(frozen=True, eq=False)
class Patch:
    foreground: Array
    valid: Array
    shade: Array  # the image, so that the background is 0 and the foreground 1
    spacing: Array  # the least is 1
    reach: float  # what is longer than this may not be seen whole
    brightest: float
    blur: float  # enough to quiet the noise

    @cached_property
    def smooth(self) -> Array:
        return gaussian(self.shade, list(self.blur / self.spacing), None if self.valid.all() else self.valid)

    @cached_property
    def creases(self) -> Array:
        """The dark lines between objects that touch."""
        bend = sum(self._derivative(axis, [1, -2, 1], size**2) for axis, size in enumerate(self.spacing.tolist()))
        return np.maximum(bend, 0) * np.float32(CREASE)

    @cached_property
    def edges(self) -> Array:
        slopes = (self._derivative(axis, [-1, 0, 1], 2 * size) for axis, size in enumerate(self.spacing.tolist()))
        return np.sqrt(sum(slope**2 for slope in slopes) + self.creases**2) + np.float32(FAINT)

    @cached_property
    def filled(self) -> Array:
        return self._filled(self.foreground, GAP_SHADE)

    def candidates(self, edge: float | None, levels: Sequence[float]) -> Iterator[Candidates]:
        """The foreground cut at its necks; then by the image, given the `edge` of its outline; then at `levels`."""
        inside, depth = self.filled, self._depth(self.filled)
        yield self._cut(inside, depth, depth)
        if edge is not None:
            for parting in (self.edges >= PARTING_EDGE * edge, self.creases >= PARTING_CREASE * edge):
                yield self._cut(inside, depth, self._depth(inside & ~parting) + 0.1 * depth, LEAST_SLACK)
        for index, level in enumerate(levels):
            # Every second level fills all holes: only the result can tell a hollow object from a ring of objects.
            inside = self._filled((self.smooth > level) & self.valid, -np.inf if index % 2 else level)
            depth = self._depth(inside)
            yield self._cut(inside, depth, depth)

    def uncut(self, fill: bool) -> Candidates:
        inside = self.filled if fill else self.foreground
        return self._judged(inside, self._depth(inside), connected(inside))

    def _derivative(self, axis: int, taps: list[int], per: float) -> Array:
        return separable(
            self.smooth, [np.divide(taps, per) if a == axis else np.ones(1) for a in range(self.shade.ndim)]
        )

    def _depth(self, inside: Array) -> Array:
        return depth_of(inside | ~self.valid, self.spacing)

    def _filled(self, inside: Array, dark: float) -> Array:
        around = connected(~inside)
        hole = np.ones(around.max() + 1, bool)
        for axis in range(inside.ndim):
            hole[around.take([0, -1], axis)] = False
        hole[around[~self.valid]] = hole[0] = False
        if not hole.any():
            return inside
        within = hole.take(around)
        shapes = Shapes.of(around * within, self.spacing, len(hole))
        shade = np.bincount(around[within], self.shade[within], len(hole)) / shapes.pixels
        gap = (shapes.pixels > GAP_PIXELS) & (shapes.misfit > GAP_MISFIT) & (shade < dark)
        return inside | (hole & ~gap & (shapes.length < self.reach)).take(around)

    def _cut(self, inside: Array, depth: Array, heights: Array, slack: float = SLACK) -> Candidates:
        return self._judged(
            inside, depth, cut_at_necks(inside, heights, self.spacing, NECK_PER_REACH * self.reach, slack)
        )

    def _judged(self, inside: Array, depth: Array, pieces: Array) -> Candidates:
        count = pieces.max() + 1
        shapes, at = Shapes.of(pieces, self.spacing, count), np.flatnonzero(inside)
        flat, edges, smooth, valid = (plane.ravel() for plane in (pieces, self.edges, self.smooth, self.valid))
        owner = flat[at].astype(np.intp)

        def inner(values: Array) -> Array:
            return np.bincount(owner, values, count) / shapes.pixels

        one, other = borders(pieces)
        cut_off, seen = np.zeros(count, bool), valid[one] & valid[other]
        cut_off[flat[one[~seen]]] = cut_off[flat[other[~seen]]] = True
        for axis in range(inside.ndim):
            cut_off[pieces.take([0, -1], axis)] = True
        one, other = one[seen], other[seen]
        sides = flat[one].astype(np.intp), flat[other].astype(np.intp)
        faces = np.bincount(np.hstack(sides), minlength=count).clip(min=1)

        def outline(values: Array) -> Array:
            return sum(np.bincount(side, values, count) for side in sides) / faces

        deepest = np.ones(count, np.float32)
        np.maximum.at(deepest, owner, depth.ravel()[at])
        across, shade = (edges[one] + edges[other]) / 2, inner(smooth[at])
        strength = np.log(outline(across).clip(min=FAINT))
        traits = {
            "misfit": np.log(shapes.misfit + 0.01),
            "thickness": np.log((deepest / shapes.radius).clip(max=1.5)),
            "evenness": (outline(np.log(across)) - strength).clip(max=0),
            "distinctness": strength - np.log(inner(edges[at] ** 2).clip(min=FAINT**2)) / 2,
            "contrast": np.log((shade - outline(smooth[one] + smooth[other]) / 2).clip(min=0.02)),
            "cut": outline((sides[0] > 0) & (sides[1] > 0)),
            "cut_off": cut_off,
            "clipped": inner(self.shade.ravel()[at] >= self.brightest),
        }
        return Candidates(pieces, shapes, traits)
