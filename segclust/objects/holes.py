"""The holes in a foreground. Some belong to an object, and some are gaps between several, which show where to cut."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from segclust.core.image import Array
from segclust.objects import evidence
from segclust.objects.morphology import connected, faces
from segclust.objects.shapes import Shapes, raw_moments

SURE = 1  # log-odds. To fill a gap costs more than to leave a hole, so a doubtful one waits until the cuts are made.
EXCLUDED = -4


@dataclass(frozen=True, eq=False)
class Holes:
    """The enclosed parts of the background, counted from 0."""

    at: Array  # the flat positions of their pixels
    owner: Array  # the hole that each of these lies in
    beside: Array  # the flat positions of the foreground's pixels along them
    side_of: Array  # the hole that each of these lies along
    descriptors: Array
    length: Array

    @classmethod
    def of(cls, foreground: Array, valid: Array, shade: Array, spacing: Array) -> "Holes | None":
        parts, ndim, shade = connected(~foreground), foreground.ndim, shade.ravel()
        is_hole = np.ones(parts.max() + 1, bool)
        for axis in range(ndim):
            is_hole[parts.take([0, -1], axis)] = False
        is_hole[parts[~valid]] = is_hole[0] = False
        if not (count := int(is_hole.sum())):
            return None
        holes = (np.cumsum(is_hole, dtype=np.int32) * is_hole).take(parts)
        flat, moments = holes.ravel(), raw_moments(holes, spacing, count + 1)[:, 1:]
        at = np.flatnonzero(flat > 0)
        owner = flat[at] - 1
        one, other, size = faces(holes, spacing)
        side_of, beside = flat[one] + flat[other] - 1, np.where(flat[one] > 0, other, one)
        perimeter = np.bincount(side_of, size)

        pieces = connected(foreground)
        piece = pieces.ravel()[beside[np.unique(side_of, return_index=True)[1]]]  # the first face is an outer one
        solid = raw_moments(pieces, spacing, pieces.max() + 1)
        walls = solid[0, piece]
        solid += np.array([np.bincount(piece, each, solid.shape[1]) for each in moments])
        shapes = Shapes.of(moments, ndim)
        descriptors = evidence.hole_descriptors(
            shapes,
            perimeter,
            shade=np.bincount(owner, shade[at]) / np.bincount(owner),
            wall=np.bincount(side_of, size * shade[beside]) / perimeter,
            around=Shapes.of(solid[:, piece], ndim),
            porosity=1 - walls / solid[0, piece],
            ndim=ndim,
        )
        return cls(at, owner, beside, side_of, descriptors, shapes.length)

    @cached_property
    def logits(self) -> Array:
        """The log-odds that each is part of an object."""
        return evidence.logits("hole", self.descriptors)

    def filled(self, foreground: Array, reach: float) -> Array:
        """The foreground with the holes that are surely part of an object, and shorter than `reach`."""
        inside = foreground.copy()
        inside.flat[self.at[((self.logits > SURE) & (self.length < reach))[self.owner]]] = True
        return inside

    def fill_enclosed(self, pieces: Array, reach: float) -> None:
        """Give each of the other holes to its piece, if only one lies round it."""
        sides, piece = pieces.ravel()[self.beside], np.zeros(len(self.length), pieces.dtype)
        np.maximum.at(piece, self.side_of, sides)
        is_enclosed = np.bincount(self.side_of, sides != piece[self.side_of]) == 0
        chosen = is_enclosed & (self.logits > EXCLUDED) & (self.logits <= SURE) & (self.length < reach)
        pieces.flat[self.at[chosen[self.owner]]] = piece[self.owner[chosen[self.owner]]]
