"""Dividing a foreground: holes are filled, a watershed offers cuts, and those without evidence are undone."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from math import inf

import numpy as np
from scipy.special import expit

from segclust.core.image import Array
from segclust.features.filters import extreme, gaussian, separable
from segclust.objects import evidence
from segclust.objects.holes import Holes
from segclust.objects.morphology import connected, covering, distance_map, made_connected
from segclust.objects.piece_graph import PieceGraph, Planes
from segclust.superpixels.watershed import basins

STRIDE = 4  # pixels a step uphill
VALLEY = 24  # how far a dark line lowers the relief
SHALLOW = 0.95  # a saddle above this share of the lower peak is no evidence of anything
NECK, SLACK = 0.97, 0.5  # a neck is narrower than this share of both sides, by so many pixels
LINE = 0.01  # the least mean Laplacian along a dark line
TEXTURE = 2  # median deviations of the Laplacian within the objects, below which nothing is a line
QUIET, MOST_BLUR, BLURS_IN_DISTANCE = 0.1, 3, 8  # the noise that a blur may leave, and its limits in pixels
NOISY, NOISE_BLUR, WHITE, SIGNIFICANT = 0.3, 1.5, 1.12, 6  # of an image that may hold nothing but noise
NEARLY, INK = 0.98, 1.2  # lettering has nearly the highest shade, and outshines the foreground by this much
LIKELY, ALWAYS_DEBRIS = 0.5, 0.01  # debris is less likely an object than this share of the usual probability
PLAIN = 3  # log-odds. A piece that is by itself so like an object, and not small, is kept among any others.
MOST_CORRELATED = 64  # channels
CAUTION, CERTAIN = 0.3, 1e3  # log-odds; in doubt, two pieces are one

Radii = tuple[float, float] | None  # the least and the greatest radius that the user wants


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
    _blurred: dict[float, tuple[Array, Array]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def holes(self) -> "Holes | None":
        return Holes.of(self.foreground, self.valid, self.shade, self.spacing) if self.fill else None

    @cached_property
    def inside(self) -> Array:
        """The foreground with those holes that surely lie within an object, and not between several."""
        return self.holes.filled(self.foreground, self.reach) if self.holes else self.foreground

    @cached_property
    def distance(self) -> Array:
        return distance_map(self.inside | ~self.valid, self.spacing)

    @cached_property
    def solid(self) -> Array:
        """The shade, with the holes that were filled as bright as the foreground."""
        return np.where(self.inside & ~self.foreground, np.float32(1), self.shade) if self.holes else self.shade

    def is_white_noise(self) -> bool:
        """Whether a blur leaves no more of the shade than it would of white noise, and nothing stands out."""
        shade = np.where(self.valid, self.shade - self.shade[self.valid].mean(), 0)
        inner = gaussian(shade, NOISE_BLUR)[(slice(2, -2),) * shade.ndim]  # the edge pixel is repeated, and so louder
        expected = shade[self.valid].std() / (2 * np.sqrt(np.pi) * NOISE_BLUR) ** (shade.ndim / 2)
        is_quiet = np.square(inner).sum() < (WHITE * expected) ** 2 * inner.size * self.valid.mean()
        return bool(is_quiet and inner.max() < SIGNIFICANT * expected)

    def blurred(self, blur: float) -> tuple[Array, Array]:
        """The blurred shade, and its Laplacian per square of the blur."""
        if blur not in self._blurred:
            smooth = gaussian(self.solid, list(blur / self.spacing), None if self.valid.all() else self.valid)
            self._blurred[blur] = smooth, reduce(np.add, _derivatives(smooth, blur / self.spacing, order=2))
        return self._blurred[blur]


@dataclass(frozen=True)
class ShadeStatistics:
    """What all the patches of an image must agree on before they are cut."""

    blur: float  # quiets the noise, and follows the objects' size
    brightest: float  # the shade from which a pixel is clipped, as lettering is
    noise: float  # its standard deviation
    texture: float  # the Laplacian that noise and grain reach within the objects

    @classmethod
    def of(cls, patches: Sequence[Patch], step: float = 1) -> "ShadeStatistics":
        """The patches take every `step`th pixel of the image."""
        steps, shades, distances = [np.zeros(1)], [np.zeros(1)], [np.ones(1)]
        rows = np.s_[..., ::3, :]
        for patch in patches:
            shade, valid = patch.shade[rows], patch.valid[rows]
            steps.append((shade[..., 2::2] - shade[..., :-2:2])[valid[..., 2::2] & valid[..., :-2:2]])
            shades.append(shade[patch.foreground[rows]])
            distances.append(patch.distance[rows][patch.inside[rows]])
        spacing = patches[0].spacing
        noise = 1.05 * np.median(np.abs(np.hstack(steps))) * np.sqrt(spacing.clip(max=3.5).prod())
        quieting = (noise / QUIET) ** (2 / len(spacing)) / (2 * np.sqrt(np.pi))
        following = min(np.hstack(distances).mean() / BLURS_IN_DISTANCE, MOST_BLUR / step)
        blur = float(np.clip(max(quieting, following), 1, MOST_BLUR))
        inner = [
            patch.blurred(blur)[1][rows][patch.inside[rows] & (patch.distance[rows] > 2 * blur)] for patch in patches
        ]
        bends = np.hstack([[0], *inner])
        texture = max(np.median(bends) + TEXTURE * np.median(np.abs(bends - np.median(bends))), 0)
        brightest = max(NEARLY * float(np.quantile(np.hstack(shades), 0.9995)), INK)
        return cls(blur, brightest, float(noise), float(texture))


def _derivatives(plane: Array, steps: Array, order: int) -> Iterator[Array]:
    """The first or second along each axis, per so many pixels."""
    taps = np.array([-0.5, 0, 0.5] if order == 1 else [1, -2, 1])
    for axis, step in enumerate(steps):
        yield separable(plane, [taps * step**order if other == axis else np.ones(1) for other in range(plane.ndim)])


def planes_of(patch: Patch, calibration: ShadeStatistics) -> Planes:
    """The relief is the distance map, lowered along the image's dark lines."""
    smooth, laplacian = patch.blurred(calibration.blur)
    slopes = _derivatives(smooth, calibration.blur / patch.spacing, order=1)
    edges = np.sqrt(reduce(np.add, (np.square(slope, out=slope) for slope in slopes)))
    valleys = np.maximum(laplacian - np.float32(calibration.texture), 0)
    relief = gaussian(patch.distance, list(0.8 / patch.spacing)) / (1 + VALLEY * valleys)
    filled = patch.inside & ~patch.foreground
    return Planes(
        valid=patch.valid,
        filled=filled,
        shade=patch.solid,
        smooth=smooth,
        edges=edges,
        valleys=valleys,
        distance=patch.distance,
        relief=relief,
        brightest=calibration.brightest,
        noise=calibration.noise,
    )


@dataclass(frozen=True, eq=False)
class Pieces:
    numbers: Array  # of the patch's shape; they cover its filled foreground
    graph: PieceGraph

    @cached_property
    def descriptors(self) -> Array:
        """Describe the pieces, from number 1."""
        return evidence.piece_descriptors(self.graph)[:, 1:]


@dataclass(frozen=True, eq=False)
class DebrisFilter:
    """Tells objects from specks, lettering and patches of the background, by the image's typical object."""

    typical: Array
    ndim: int
    least: float = 0  # the probability of being an object

    @classmethod
    def of(cls, descriptors: Array, ndim: int, radii: Radii, counts: Array | float = 1) -> "DebrisFilter":
        """Fit the filter from the descriptors of some pieces, each of which stands for `counts` pieces of the image."""
        radius = np.exp(descriptors[0])
        if radii and (wanted := (radius >= radii[0]) & (radius <= radii[1])).any():
            counts = counts * wanted
        typical = evidence.typical_of(descriptors, ndim, counts)
        probabilities = cls(typical, ndim).probabilities(descriptors)
        weights = probabilities * radius * counts
        usual = probabilities @ weights / max(weights.sum(), 1e-12)  # so that odd objects are not all dropped
        return cls(typical, ndim, max(LIKELY * usual, ALWAYS_DEBRIS))

    def unless_empty(self, patches: Sequence[Patch], calibration: ShadeStatistics) -> "DebrisFilter":
        """If the patches hold only noise, the filter that drops everything."""
        is_empty = calibration.noise > NOISY and all(patch.is_white_noise() for patch in patches if patch.valid.any())
        return replace(self, least=inf) if is_empty else self

    def keeps(self, descriptors: Array) -> Array:
        """To drop a piece costs in proportion to its size, so a large one must be less likely."""
        relative = np.exp(descriptors[0] - self.typical[0])
        is_likely = self.probabilities(descriptors) * np.maximum(relative, 1) ** 2 >= self.least
        is_plain = evidence.logits("piece", evidence.alone(descriptors, self.ndim)) > PLAIN
        return is_likely | (is_plain & (relative > 0.5) & (self.least < inf))

    def probabilities(self, descriptors: Array) -> Array:
        return expit(evidence.logits("object", evidence.among(descriptors, self.typical, self.ndim)))


Way = Callable[[Patch, Planes, Radii], Pieces]


def offered(patch: Patch, planes: Planes, radii: Radii = None) -> Pieces:
    """The basins of the relief, less the borders that have neither a neck nor a line."""
    on_line = (planes.valleys > 2 * LINE) & (patch.distance > 2)
    sides = (2 * ((STRIDE - 1) // patch.spacing).astype(int) + 1).tolist()
    near_line = extreme(on_line.view(np.uint8), sides, least=False)[patch.inside]  # a stride could leap over it
    reach = np.minimum(patch.distance[patch.inside], STRIDE) * (near_line == 0)
    numbers = basins(planes.relief, patch.inside, reach, patch.spacing)

    def shallow(graph: PieceGraph) -> Array:
        distance, relief = graph.saddles
        least_distance, least_relief = graph.peaks[:, graph.pairs].min(axis=1)
        height = relief / least_relief.clip(min=1e-6)
        # The grid makes a long piece thicker somewhere, by chance.
        elongation = (graph.shapes.radius / graph.peaks[0].clip(min=1))[graph.pairs].min(axis=0).clip(1, 2)
        stands = distance + SLACK * elongation < NECK * least_distance
        stands |= (graph.borders.valleys > LINE * graph.borders.size) & (height < SHALLOW)
        stands |= (_by_size(radii, graph) < 0) & (distance + SLACK < least_distance)
        stands &= distance <= patch.reach  # tiles would not agree on a wider neck
        return np.where(stands, 0, height + 1e-6)

    return _merged(Pieces(numbers, PieceGraph.of(numbers, planes, patch.spacing)), shallow)


def _merged(pieces: Pieces, score: Callable[[PieceGraph], Array]) -> Pieces:
    graph, numbers = pieces.graph.merged(score)
    return Pieces(numbers.astype(np.int32).take(pieces.numbers), graph)


def _by_size(radii: Radii, graph: PieceGraph) -> Array:
    """1 where a piece is too small to stand alone, -1 where two pieces are too large to be one, and else 0."""
    if not radii:
        return np.zeros(graph.pairs.shape[1])
    small, large = graph.shapes.radius[graph.pairs]
    too_large = small**graph.ndim + large**graph.ndim > radii[1] ** graph.ndim
    return np.select([(small < radii[0]) & ~too_large, (small >= radii[0]) & too_large], [1, -1])


def _on_evidence(patch: Patch, planes: Planes, radii: Radii) -> Pieces:
    def one_object(graph: PieceGraph) -> Array:
        return (
            evidence.logits("border", evidence.border_descriptors(graph)) + CAUTION + CERTAIN * _by_size(radii, graph)
        )

    return _merged(offered(patch, planes, radii), one_object)


def _necks(patch: Patch, inside: Array, radii: Radii) -> Array:
    """`inside` is cut as if the image showed nothing but it."""
    drawn = Patch(inside, patch.valid, inside.astype(np.float32), patch.spacing, fill=False, reach=patch.reach)
    return _on_evidence(
        drawn, planes_of(drawn, ShadeStatistics(blur=1, brightest=inf, noise=0, texture=0)), radii
    ).numbers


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


def cut(patch: Patch, calibration: ShadeStatistics, way: str, radii: Radii = None) -> Pieces:
    """The patch's pieces, by one of the WAYS."""
    pieces = WAYS[way](patch, planes_of(patch, calibration), radii)
    if patch.holes:
        patch.holes.fill_enclosed(pieces.numbers, patch.reach)
    return pieces


def signed(pieces: Pieces, debris: DebrisFilter | None) -> Array:
    """The pieces, each in one part. The numbers of debris are negative."""
    numbers = made_connected(pieces.numbers)
    if debris is None:
        return numbers
    signs = np.full(max(numbers.max() + 1, pieces.graph.count), -1, np.int32)
    signs[1 : pieces.graph.count][debris.keeps(pieces.descriptors)] = 1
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
    calibration, debris = ShadeStatistics.of([patch]), None
    pieces = cut(patch, calibration, way)
    if drop:
        debris = DebrisFilter.of(pieces.descriptors, foreground.ndim, radii=None).unless_empty([patch], calibration)
    numbers = signed(pieces, debris).clip(min=0)
    present = np.bincount(numbers.ravel()) > 0
    present[0] = False
    return np.cumsum(present, dtype=np.int32).take(numbers)
