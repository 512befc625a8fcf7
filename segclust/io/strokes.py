"""Telling the colours that someone drew with from those that anti-aliasing mixed from them."""

from dataclasses import dataclass

import cv2
import numpy as np

from segclust.core.image import Array

MANY = 16  # more colours than this suggest soft edges
ENCLOSED = 0.9  # a blend lies between other colours, so nearly all its pixels touch one
NEAR = 12  # of 255: how far rounding moves a colour
CREST = 0.97  # the middle of a stroke is about as strong as anything near it
THIN = (0.7, 1.4)  # how much a thin stroke's strength varies along it
EDGE = np.ones((7, 7), np.uint8)  # how far a stroke's soft edge and its ringing reach
SOLID = 12  # pixels, the fewest that make a class of a colour that never stands alone


@dataclass(frozen=True, eq=False)
class Drawing:
    marked: Array  # (rows, columns) bool
    colours: Array  # (n, 3), each once
    which: Array  # for each marked pixel, its row of `colours`
    touching: Array  # for each marked pixel, whether a neighbour is marked in another colour
    enclosed: Array  # for each colour, whether it only ever lies next to others

    @classmethod
    def of(cls, codes: Array) -> "Drawing":
        """From 0xRRGGBB a pixel, and -1 where nothing is drawn."""
        marked, plane = codes >= 0, codes.astype(np.float32)  # exact up to 2**24
        found, which, counts = np.unique(codes[marked], return_inverse=True, return_counts=True)
        square = np.ones((3, 3), np.uint8)
        touching = (cv2.dilate(plane, square) != cv2.erode(np.where(marked, plane, plane.max()), square))[marked]
        enclosed = np.bincount(which, touching) >= ENCLOSED * counts
        return cls(marked, (found[:, None] >> (16, 8, 0)) & 255, which, touching, enclosed)

    def classes(self, paper: int, opacity: Array | None) -> tuple[Array, Array]:
        """The classes' colours, and for each marked pixel its class from 1, or 0 for a blend."""
        if not self.enclosed.any() or (self.enclosed.all() and len(self.colours) <= MANY):
            return self.colours, self.which + 1
        # Take the commonest colour along the middle of the strokes, set its surroundings aside, and go on.
        free, chosen, owners = self._crests(paper, opacity), [], np.zeros_like(self.which)
        counts = np.bincount(self.which[free], minlength=len(self.colours))
        while counts.any():
            number = int(counts.argmax())
            alike = self._alike(number, paper)
            if not self.enclosed[number] or counts[alike].sum() >= SOLID:
                chosen.append(number)
                members = alike[self.which]
                # Only near its own crest: the edge of a brighter stroke may have the very same colour.
                members &= self._around((members & free).astype(np.uint8)) > 0
                owners[members] = len(chosen)
                free &= self._around(members.astype(np.uint8)) == 0
                counts = np.minimum(counts, np.bincount(self.which[free], minlength=len(counts)))
            counts[alike] = 0
        return self.colours[chosen], owners

    def _crests(self, paper: int, opacity: Array | None) -> Array:
        if opacity is not None:
            strength = opacity[self.marked].astype(np.float32)
            return strength >= CREST * self._around(strength)
        strength = np.linalg.norm(self.colours - paper, axis=1).astype(np.float32)[self.which]
        return (strength >= CREST * self._around(strength)) & (strength > 2 * NEAR)

    def _around(self, values: Array) -> Array:
        """The largest of the marked pixels' `values` near each of them."""
        plane = np.zeros(self.marked.shape, values.dtype)
        plane[self.marked] = values
        return cv2.dilate(plane, EDGE)[self.marked]

    def _alike(self, number: int, paper: int) -> Array:
        """The colours that belong with one. A stroke too thin to have an inside is mixed with the paper throughout."""
        line, offsets = self.colours[number] - paper, self.colours - paper
        shares = np.ones(len(offsets))
        if self.enclosed[number]:
            shares = np.clip(offsets @ line / max(int(line @ line), 1), *THIN)
        return np.linalg.norm(shares[:, None] * line - offsets, axis=1) <= NEAR
