"""Dividing a foreground: holes are filled, a watershed offers cuts, and those without evidence are undone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from math import inf

import numpy as np
from scipy.special import expit

from segclust.core.image import Array
from segclust.features.filters import gaussian, separable
from segclust.objects import evidence
from segclust.objects.morphology import connected, covering, distance_map, faces, made_connected
from segclust.objects.piece_graph import PieceGraph, Planes
from segclust.objects.shapes import Shapes, raw_moments
from segclust.superpixels.watershed import basins

STRIDE = 4  # pixels a step uphill
VALLEY = 24  # how far a dark line lowers the relief
SHALLOW = 0.95  # a saddle above this share of the lower peak is no evidence of anything
NECK, SLACK = 0.95, 0.5  # a neck is narrower than this share of both sides, by so many pixels
LINE = 0.015  # the least mean Laplacian along a dark line
QUIET, MOST_BLUR, BLURS_IN_DISTANCE = 0.1, 3, 8  # the noise that a blur may leave, and its limits in pixels
NEARLY = 0.98  # of the highest shade: clipped
LIKELY = 0.3  # a piece that is less likely to be an object is debris
MOST_CORRELATED = 64  # channels
CERTAIN = 1e3  # as log-odds


@dataclass(frozen=True, eq=False)
class Patch:
    """An image, or a tile of one with its halo. Lengths are in units of the least side of a pixel."""

    foreground: Array
    valid: Array
    shade: Array  # the image, so that the background is 0 and the foreground 1
    spacing: Array
    fill: bool = True
    interior: Array | None = None  # the probability that a pixel lies within an object, and not on its rim
    reach: float = inf  # what is longer than this may not be seen whole

    @cached_property
    def inside(self) -> Array:
        """The foreground with those holes that lie within an object, and not between several."""
        if not self.fill or not (found := self.holes()):
            return self.foreground
        holes, descriptors, length = found
        is_filled = np.hstack([False, (evidence.logits("hole", descriptors) > 0) & (length < self.reach)])
        return self.foreground | is_filled.take(holes)

    @cached_property
    def distance(self) -> Array:
        return distance_map(self.inside | ~self.valid, self.spacing)

    def holes(self) -> tuple[Array, Array, Array] | None:
        """Numbers from 1 for the enclosed parts of the background, their descriptors and their lengths."""
        parts, ndim = connected(~self.foreground), self.shade.ndim
        is_hole = np.ones(parts.max() + 1, bool)
        for axis in range(ndim):
            is_hole[parts.take([0, -1], axis)] = False
        is_hole[parts[~self.valid]] = is_hole[0] = False
        if not is_hole.any():
            return None
        holes, count = (np.cumsum(is_hole, dtype=np.int32) * is_hole).take(parts), int(is_hole.sum()) + 1
        moments, flat, shade = raw_moments(holes, self.spacing, count), holes.ravel(), self.shade.ravel()
        at = np.flatnonzero(flat)
        means = np.bincount(flat[at], shade[at], count)[1:] * self.spacing.prod() / moments[0, 1:]
        one, other, size = faces(holes, self.spacing)
        hole, beside = flat[one] + flat[other], np.where(flat[one] > 0, other, one)
        perimeter = np.bincount(hole, size, count)[1:]
        wall = np.bincount(hole, size * shade[beside], count)[1:] / perimeter
        pieces, owner = connected(self.foreground), np.zeros(count, int)
        owner[hole[::-1]] = pieces.ravel()[beside[::-1]]  # the first face of a hole lies on its outer side
        solid = raw_moments(pieces, self.spacing, pieces.max() + 1)
        solid += np.array([np.bincount(owner, each, solid.shape[1]) for each in moments])
        around = Shapes.of(solid[:, owner[1:]], ndim)
        shapes = Shapes.of(moments[:, 1:], ndim)
        return holes, evidence.hole_descriptors(shapes, perimeter, means, wall, around, ndim), shapes.length


@dataclass(frozen=True)
class Calibration:
    """What all the patches of an image must agree on before they are cut."""

    blur: float  # quiets the noise, and follows the objects' size
    brightest: float  # the shade from which a pixel is clipped, as lettering is

    @classmethod
    def of(cls, patches: Sequence[Patch]) -> "Calibration":
        steps, shades, distances = [np.zeros(1)], [np.zeros(1)], [np.ones(1)]
        for patch in patches:
            rows = np.s_[..., ::3, :]
            shade, valid = patch.shade[rows], patch.valid[rows]
            steps.append((shade[..., 2::2] - shade[..., :-2:2])[valid[..., 2::2] & valid[..., :-2:2]])
            shades.append(shade[patch.foreground[rows]])
            distances.append(patch.distance[rows][patch.inside[rows]])
        spacing = patches[0].spacing
        noise = 1.05 * np.median(np.abs(np.hstack(steps))) * np.sqrt(spacing.clip(max=3.5).prod())
        quieting = (noise / QUIET) ** (2 / len(spacing)) / (2 * np.sqrt(np.pi))
        blur = np.clip(max(quieting, np.hstack(distances).mean() / BLURS_IN_DISTANCE), 1, MOST_BLUR)
        return cls(float(blur), NEARLY * float(np.quantile(np.hstack(shades), 0.9995)))


def planes_of(patch: Patch, calibration: Calibration) -> Planes:
    """The relief is the distance map, lowered along the image's dark lines."""
    blur, spacing, ndim = calibration.blur, patch.spacing, patch.shade.ndim
    smooth = gaussian(patch.shade, list(blur / spacing), None if patch.valid.all() else patch.valid)

    def along(axis: int, taps: Array) -> Array:
        return separable(smooth, [taps if other == axis else np.ones(1) for other in range(ndim)])

    steps = np.minimum(blur / spacing, blur).tolist()  # derivatives are taken per width of the blur
    edges = np.sqrt(sum(along(axis, np.array([-0.5, 0, 0.5]) * step) ** 2 for axis, step in enumerate(steps)))
    valleys = np.maximum(sum(along(axis, np.array([1, -2, 1]) * step**2) for axis, step in enumerate(steps)), 0)
    relief = gaussian(patch.distance, list(1 / spacing)) / (1 + VALLEY * valleys)
    filled = patch.inside & ~patch.foreground
    return Planes(
        patch.valid, filled, patch.shade, smooth, edges, valleys, patch.distance, relief, calibration.brightest
    )


@dataclass(frozen=True, eq=False)
class Pieces:
    numbers: Array  # of the patch's shape; they cover its filled foreground
    graph: PieceGraph

    @cached_property
    def descriptors(self) -> Array:
        """Of the pieces from 1."""
        return evidence.piece_descriptors(self.graph)[:, 1:]

    def probabilities(self, typical: Array) -> Array:
        """That each piece from 1 is an object, and not debris, lettering or a patch of the background."""
        return expit(evidence.logits("object", evidence.among(self.descriptors, typical, self.graph.ndim)))


Radii = tuple[float, float] | None  # the least and the greatest radius that the user wants
Way = Callable[[Patch, Planes, Radii], Pieces]


def offered(patch: Patch, planes: Planes, inside: Array) -> Pieces:
    """The basins of the relief within `inside`, less the borders that have neither a neck nor a line."""
    numbers = basins(planes.relief, inside, np.minimum(patch.distance[inside], STRIDE), patch.spacing)

    def shallow(graph: PieceGraph) -> Array:
        distance, relief = graph.saddles
        least_distance, least_relief = graph.peaks[:, graph.pairs].min(axis=1)
        height = relief / least_relief.clip(min=1e-6)
        has_neck = distance + SLACK < NECK * least_distance
        has_line = graph.borders.valleys > LINE * graph.borders.size
        is_seen = distance <= patch.reach  # tiles would not agree on a wider neck
        return np.where((height < SHALLOW) & (has_neck | has_line) & is_seen, 0, height + 1e-6)

    return _merged(Pieces(numbers, PieceGraph.of(numbers, planes, patch.spacing)), shallow)


def _merged(pieces: Pieces, score: Callable[[PieceGraph], Array]) -> Pieces:
    graph, numbers = pieces.graph.merged(score)
    return Pieces(numbers.astype(np.int32).take(pieces.numbers), graph)


def _one_object(radii: Radii, graph: PieceGraph) -> Array:
    """The log-odds that the two sides of each border are one object."""
    scores = evidence.logits("border", evidence.border_descriptors(graph))
    if radii:
        small, large = graph.shapes.radius[graph.pairs]
        union = (small**graph.ndim + large**graph.ndim) ** (1 / graph.ndim)
        scores += CERTAIN * ((small < radii[0]) & (union <= radii[1]))
        scores -= CERTAIN * ((small >= radii[0]) & (union > radii[1]))
    return scores


def _on_evidence(patch: Patch, planes: Planes, radii: Radii) -> Pieces:
    return _merged(offered(patch, planes, patch.inside), partial(_one_object, radii))


def _necks(patch: Patch, inside: Array, radii: Radii) -> Array:
    """`inside` is cut as if the image showed nothing but it."""
    drawn = Patch(inside, patch.valid, inside.astype(np.float32), patch.spacing, fill=False, reach=patch.reach)
    return _on_evidence(drawn, planes_of(drawn, Calibration(1, inf)), radii).numbers


def _cores(patch: Patch) -> Array:
    assert patch.interior is not None
    return patch.inside & (patch.interior > 0.5)


def _grown(seeds: Callable[[Patch, Radii], Array]) -> Way:
    """The way of cutting that grows these seeds over the foreground."""

    def way(patch: Patch, planes: Planes, radii: Radii) -> Pieces:
        numbers = seeds(patch, radii)
        numbers = covering(numbers, patch.inside & (numbers == 0))
        return Pieces(numbers, PieceGraph.of(numbers, planes, patch.spacing))

    return way


WAYS: dict[str, Way] = {
    "evidence": _on_evidence,
    "necks": _grown(lambda patch, radii: _necks(patch, patch.inside, radii)),
    "cores": _grown(lambda patch, _: connected(_cores(patch))),
    "cores_and_necks": _grown(lambda patch, _: _necks(patch, _cores(patch), None)),
    "none": _grown(lambda patch, _: connected(patch.inside)),
}


def cut(patch: Patch, calibration: Calibration, way: str, radii: Radii = None) -> Pieces:
    return WAYS[way](patch, planes_of(patch, calibration), radii)


def typical_of(samples: Sequence[Pieces], radii: Radii = None) -> Array:
    """What the objects of these patches usually look like."""
    descriptors = np.hstack([pieces.descriptors for pieces in samples])
    if radii and (wanted := (np.exp(descriptors[0]) >= radii[0]) & (np.exp(descriptors[0]) <= radii[1])).any():
        descriptors = descriptors[:, wanted]
    return evidence.typical_of(descriptors, samples[0].graph.ndim)


def signed(pieces: Pieces, typical: Array | None) -> Array:
    """The pieces, each in one part. Given what is `typical`, the numbers of debris are negative."""
    numbers = made_connected(pieces.numbers)
    if typical is None:
        return numbers
    signs = np.full(max(numbers.max() + 1, pieces.graph.count), -1, np.int32)
    signs[1 : pieces.graph.count][pieces.probabilities(typical) >= LIKELY] = 1
    return (signs * np.arange(len(signs), dtype=np.int32)).take(numbers)


def shading(values: Array, inside: Array) -> tuple[Array, Array]:
    """Fisher's direction from the background to the foreground, and the background, from rows of pixels."""
    background = values[~inside].mean(axis=0) if not inside.all() else values.mean(axis=0)
    direction = apart = values[inside].mean(axis=0) - background
    if 1 < values.shape[1] <= MOST_CORRELATED and apart.any():
        scatter = sum(np.cov(values[own].T, bias=True) for own in (inside, ~inside))
        ridge = 0.1 * np.trace(scatter) + 1e-6 * apart @ apart
        direction = np.linalg.solve(scatter + ridge * np.eye(len(apart)), apart)
    return direction / (direction @ apart or 1), background


def patch_of(
    foreground: Array,
    values: Array | None = None,
    spacing: Sequence[float] | None = None,
    valid: Array | None = None,
    fill: bool = True,
    interior: Array | None = None,
) -> Patch:
    """A whole image as a patch. The foreground must not be empty."""
    valid = np.ones(foreground.shape, bool) if valid is None else valid
    values = (foreground if values is None else values).reshape(*foreground.shape, -1)[valid].astype(np.float32)
    direction, background = shading(values, foreground[valid])
    shade, sizes = np.zeros(valid.shape, np.float32), np.array(spacing or (1.0,) * valid.ndim, float)
    shade[valid] = (values - background) @ direction
    return Patch(foreground & valid, valid, shade, sizes / sizes.min(), fill, interior)


def divide(
    foreground: Array,
    values: Array | None = None,
    spacing: Sequence[float] | None = None,
    *,
    way: str = "evidence",
    interior: Array | None = None,
    valid: Array | None = None,
    fill: bool = True,
    drop: bool = True,
) -> Array:
    """Number the objects of a boolean `foreground` from 1, by one of the WAYS.

    `values` is the image, with any channels last. The ways with "cores" need `interior`, the probability that a pixel
    lies within an object and not on its rim. With `fill`, objects get their holes, and with `drop`, debris is left out.
    """
    if not (foreground if valid is None else foreground & valid).any():
        return np.zeros(foreground.shape, np.int32)
    patch = patch_of(foreground, values, spacing, valid=valid, fill=fill, interior=interior)
    pieces = cut(patch, Calibration.of([patch]), way)
    numbers = signed(pieces, typical_of([pieces]) if drop else None).clip(min=0)
    present = np.bincount(numbers.ravel()) > 0
    present[0] = False
    return np.cumsum(present, dtype=np.int32).take(numbers)
