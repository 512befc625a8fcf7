"""Of all the candidate pieces of a patch, those that are its objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from segclust.core.image import Array
from segclust.objects.candidates import Candidates
from segclust.objects.necks import connected
from segclust.objects.rules import ObjectRules
from segclust.objects.shapes import stretches

# They give the log-odds that a piece is one object. No trait has a unit, or depends on the objects' size.
WEIGHTS = {
    "always": -2.2,
    "misfit": -1.2,  # how far it is from an ellipse
    "thickness": 1.7,  # its depth over its radius, which is low for strokes
    "evenness": 4.1,  # whether its edge is as strong all round
    "distinctness": 3.1,  # its edge against the edges within it
    "contrast": 1.3,  # its inside against its outline
    "cut": -2.2,  # the share of its outline that is a cut
    "cut_off": 0.8,  # whether it runs out of the image, which excuses its form
    "clipped": -3.8,  # how much more of it than usual is as bright as the image gets, as lettering is
    "smaller": -1.6,  # than the usual object
    "larger": -2.7,
}
MOST_SMALLER, MOST_LARGER = 2, 0.5  # so that size alone never rules out a well-formed object
GOOD, LOUDEST = 1, 6  # in what is usual, no object has more say than so many well-formed ones
LIKELY = -1.1  # the least merit with which a piece is worth counting
BELOW, LOWEST = 2.7, -2.5  # in a poor image, that is this far below the usual merit, down to a limit
TRUST = 0.4  # the lead that the foreground's own pieces have over their rivals
LEAST_PIXELS = 8  # of a rival
CLASH = 0.25  # two pieces exclude each other if they share this much of the smaller

# Whatever its merit, a piece of the foreground is dropped only if it is debris, ink or shading.
DEBRIS = 0.6  # of the usual radius
INK = 0.3  # more of it than usual is clipped
SHADING = 0.3  # of the usual distinctness

# Where objects and foreground roughly agree, the foreground's outline stands and the image gives only the cuts.
COVERED, COVERED_IF_DISTINCT, DISTINCT = 0.5, 0.2, 0.6  # objects grow to fill a piece of which they hold this share
WITHIN, BLUR = 0.7, 1.5  # one that lies inside by this share, or but for a rim of these pixels, is cut back


@dataclass(frozen=True)
class Usual:
    """The image's typical objects."""

    small: float  # radii
    middle: float
    large: float
    clipped: float
    distinctness: float
    merit: float
    worth: float  # how much there is of good objects

    @classmethod
    def of(cls, contests: Sequence["Contest"]) -> "Usual":
        columns = []
        for contest in contests:
            traits, merit = contest.traits, contest.merit(None)
            every = np.array([traits["cut_off"], contest.radius, traits["clipped"], traits["distinctness"], merit])
            columns.append(every[:, contest.first_choice()])
        cut_off, radius, *others = np.hstack(columns)
        # Each counts by its radius: by number the specks would decide, and by area one clump.
        good = radius[others[-1] > GOOD]
        most = LOUDEST * np.median(good) if len(good) else np.inf
        say = expit(others[-1]) ** 3 * radius.clip(max=most) * np.where(cut_off, 0.3, 1) + 1e-30
        radii = np.quantile(radius, [0.25, 0.5, 0.75], weights=say, method="inverted_cdf")
        medians = np.quantile(others, 0.5, axis=1, weights=say, method="inverted_cdf")
        return cls(*np.hstack([radii, medians, say @ radius**-0.5]).tolist())


class Contest:
    """All candidates of a patch, numbered on from one way of cutting to the next. The foreground's own come first."""

    def __init__(self, ways: Sequence[Candidates], reach: float) -> None:
        self.shape = ways[0].pieces.shape
        firsts, self.lengths = stretches(*(way.pieces for way in ways))
        shapes = [way.shapes for way in ways]
        counts = [len(each.pixels) for each in shapes]
        starts = np.cumsum([0, *counts[:-1]], dtype=np.int32)
        # The work is done on the stretches in which no way changes, which are far fewer than the pixels.
        self.ways = [way.pieces.ravel()[firsts] for way in ways]
        for pieces, start in zip(self.ways, starts, strict=True):
            pieces[pieces > 0] += start
        self.traits = {name: np.hstack([way.traits[name] for way in ways]) for name in ways[0].traits}
        self.pixels, self.radius, length = np.hstack([(each.pixels, each.radius, each.length) for each in shapes])
        self.own = np.arange(sum(counts)) < counts[0]
        self.oversize = length >= reach
        self.unseen = np.ones(len(self.own), bool)  # by the labels, so it must be as well-formed as the others
        for pieces in self.ways:
            self.unseen[pieces[self.ways[0] > 0]] = False

    def first_choice(self) -> Array:
        """The best pieces while nothing is known of the usual object."""
        gain = (expit(self.merit(None)) - expit(LIKELY) / 4) * self.radius
        return np.setdiff1d(self._fused(gain, self.own, None), [0])

    def evidence(self, usual: Usual | None) -> dict[str, Array]:
        traits = self.traits | {"always": np.ones(len(self.own))}
        if usual:
            traits["clipped"] = (traits["clipped"] - usual.clipped).clip(min=0)
            traits["smaller"] = np.log(usual.middle / self.radius).clip(0, MOST_SMALLER)
            traits["larger"] = np.log(self.radius / usual.large).clip(0, MOST_LARGER)
        return traits

    def merit(self, usual: Usual | None) -> Array:
        return np.sum([WEIGHTS[name] * trait for name, trait in self.evidence(usual).items()], axis=0)

    def winners(self, usual: Usual, rules: ObjectRules, ways: int | None = None) -> Array:
        """The piece that wins each stretch. Only the first `ways` take part, if that is given."""
        doubtful = self.radius < DEBRIS * usual.middle
        if rules.side:
            doubtful |= self.traits["clipped"] > usual.clipped + INK
        if rules.side and usual.distinctness > SHADING:  # in heavy noise nothing is distinct
            doubtful |= self.traits["distinctness"] < SHADING * usual.distinctness
        least = np.clip(usual.merit - BELOW, LOWEST, LIKELY)
        gain = self.merit(usual) - np.where(self.unseen, max(least, usual.merit - BELOW), least)
        kept = self.own & (~doubtful | (gain > 0) | (rules.min_size is not None))
        return self._fused(np.where(kept, gain.clip(min=0) + TRUST, gain), kept, ways)

    def drawn(self, won: Array) -> tuple[Array, Array]:
        """The objects, and the pixels that belong to the nearest of them."""
        own, count = self.ways[0], len(self.own)
        held = np.bincount(own, self.lengths * (won > 0), count) / self.pixels
        covered = held >= np.where(self.traits["distinctness"] > DISTINCT, COVERED_IF_DISTINCT, COVERED)
        left = (own > 0) & (won == 0) & covered[own]
        share = np.bincount(won, self.lengths * (own > 0), count) / self.pixels
        within = (share >= WITHIN) | ((share > 0) & (self.radius * (1 - share ** (1 / len(self.shape))) < BLUR))
        pieces, beyond = self._as_pixels(won), within[won] & (own == 0) & (won > 0)
        if beyond.any():
            outside = connected(self._as_pixels(beyond | (won == 0)))
            is_open = np.zeros(outside.max() + 1, bool)  # what an object encloses stays its own
            is_open[outside[pieces == 0]] = True
            pieces *= ~is_open[outside]
        return pieces, self._as_pixels(left)

    def _as_pixels(self, values: Array) -> Array:
        return np.repeat(values, self.lengths).reshape(self.shape)

    def _fused(self, gain: Array, kept: Array, ways: int | None) -> Array:
        """Each way in turn takes over wherever its pieces together gain more than those that they displace."""
        gain = np.where(kept, gain.clip(min=1e-3), gain)
        gain[~self.own & (self.pixels < LEAST_PIXELS)] = 0
        # Every tile must decide alike on what none of them sees whole.
        gain[self.oversize] = np.where(self.own[self.oversize], 1e12, 0)
        count, worthy = len(gain), gain > 0
        won = self.ways[0] * worthy[self.ways[0]]
        for way in self.ways[1:ways]:
            new = way * worthy[way]
            both = np.flatnonzero((won > 0) & (new > 0))
            shared = coo_array((self.lengths[both], (won[both], new[both])), shape=(count, count)).tocsr().tocoo()
            shared.data *= shared.data > CLASH * np.minimum(self.pixels[shared.row], self.pixels[shared.col])
            shared.eliminate_zeros()
            dispute = connected_components(shared, directed=False)[1]
            side = np.zeros(count)
            side[won], side[new], side[0] = -1, 1, 0
            yields = (np.bincount(dispute, side * gain) > 0)[dispute]
            won = np.where(yields[new], new, won * ~yields[won])
        return won
