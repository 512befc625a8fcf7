"""What a few samples tell about a whole image: which classes are its objects, how large those are, and how to cut."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import ceil, inf, prod

import numpy as np

from segclust.core.image import LUMA, Array, Image, Window
from segclust.core.sampling import spread
from segclust.core.tiles import extent, grid, placed, tile_shape
from segclust.features.filters import gaussian
from segclust.objects.candidates import Patch
from segclust.objects.canvas import Canvas
from segclust.objects.choosing import Contest, Usual
from segclust.objects.necks import borders, grown_over
from segclust.objects.rules import ObjectRules
from segclust.objects.shapes import runs
from segclust.parallel.workers import Workers

PATCH_PIXELS = {2: 1_500_000, 3: 2_200_000}  # an image of up to so many is seen whole
SAMPLES, TILES_A_SAMPLE, SAMPLE_SIDE = (4, 12), 16, {2: 320, 3: 56}
SAMPLE_BYTES = 24 << 20
SAMPLE_PIXELS = 1 << 16  # of a tile, for the classes' colours
LARGEST_RADIUS = {2: 32, 3: 11}  # in a tiled image, larger objects are cut on a coarser grid
LEVELS = (0.12, 0.2, 0.3, 0.45, 0.65, 0.9, 1.2, 1.6)  # where the background is 0 and the foreground 1
ALIKE = 0.03  # ways of cutting that differ by less than this share are not worth their time
MOST_CUTS = 4  # the foregrounds that are tried when there are many classes
MOST_CORRELATED = 64  # channels
QUIET, MOST_BLUR = 0.1, 4  # the noise that a blur may leave, and its width in pixels
ABOVE_NOISE = 2  # a level that is lower cuts only noise
NEARLY = 0.98
NOISY = 0.3  # the spread of a background that may be just one half of the noise
NOISE_SIGMA, WHITE, SIGNIFICANT = 1.5, 1.12, 6


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads patches of one foreground, in which a pixel is `steps` pixels of the image. Windows are in those pixels."""

    labels: Canvas
    seen: Image
    box: Window
    classes: tuple[int, ...]
    direction: Array  # from the channels, less `background`, to the shade
    background: Array
    steps: Array
    brightest: float = inf
    blur: float = 1

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple((-(-np.array(self.seen.shape) // self.steps)).tolist())

    @property
    def spacing(self) -> Array:
        sizes = self.steps * np.array(self.seen.spacing or 1.0)
        return sizes / sizes.min()

    @property
    def fits(self) -> bool:
        return prod(self.shape) <= PATCH_PIXELS[len(self.shape)]

    def classes_in(self, window: Window) -> Array:
        labels = np.empty(extent(window), self.labels.dtype)
        for part, fine in self._parts(window):
            labels[part] = self._sampled(self.labels[placed(fine, self.box)])
        return labels

    def patch(self, window: Window, reach: float = inf) -> Patch:
        labels, shade = self.classes_in(window), np.empty(extent(window), np.float32)
        for part, fine in self._parts(window):
            with np.errstate(invalid="ignore", over="ignore"):  # in what is not valid
                values = self._sampled(self.seen.read(fine).values) - self.background
                shade[part] = np.einsum("...c,c", values, self.direction)
        shade[labels == 0] = 0
        return Patch(among(labels, self.classes), labels > 0, shade, self.spacing, reach, self.brightest, self.blur)

    def _parts(self, window: Window) -> Iterator[tuple[Window, Window]]:
        """Parts of a window that are cheap to read, each with the window of the image that it samples."""
        for part in grid(extent(window), tuple(np.maximum(tile_shape(self.seen, 0) // self.steps, 1).tolist())):
            sides = zip(placed(part, window), self.steps.tolist(), strict=True)
            yield part, tuple(slice(side.start * step, (side.stop - 1) * step + 1) for side, step in sides)

    def _sampled(self, values: Array) -> Array:
        return values[tuple(slice(None, None, step) for step in self.steps)]


@dataclass(frozen=True, eq=False)
class Survey:
    reader: Reader
    rules: ObjectRules
    usual: Usual
    edge: float | None
    levels: tuple[float, ...]
    contests: list[Contest]  # of the samples; there is one, of the whole image, if it fits
    coarse: "Survey | None" = None  # where the usual object is too large for a tile

    def objects(self, window: Window, reach: float, within: Array | None = None) -> Array:
        """Of a window's foreground, or of the part of it that is `within`."""
        contest = self.contests[0]
        if not self.reader.fits:
            patch = self.reader.patch(window, reach)
            patch = patch if within is None else replace(patch, foreground=within)
            contest = _contest(patch, self.rules, self.edge, self.levels)
        pieces, left = contest.drawn(contest.winners(self.usual, self.rules))
        if not self.rules.side:
            inside = among(self.reader.classes_in(window), self.reader.classes)
            pieces, left = pieces * inside, left & inside
        return grown_over(pieces, left, keep_crumbs=self.rules.min_size is not None)


def among(labels: Array, classes: tuple[int, ...]) -> Array:
    return np.logical_or.reduce([labels == label for label in classes])


def surveyed(labels: Canvas, seen: Image, box: Window, rules: ObjectRules, workers: Workers) -> Survey | None:
    """None if there are no objects."""
    tiles, more = _sample_tiles(labels, seen, box, rules.classes)
    classes, values = _sample_pixels(labels, seen, box, tiles + more)
    foregrounds = [rules.classes]
    if rules.side:
        present, index = np.unique(classes, return_inverse=True)
        brightness = np.bincount(index, values @ LUMA if seen.colour else values.mean(axis=1)) / np.bincount(index)
        order = present[np.argsort(brightness if rules.side == "dark" else -brightness, kind="stable")].tolist()
        counts = np.unique(np.linspace(1, len(order) - 1, min(MOST_CUTS, len(order[1:]))).round().astype(int))
        foregrounds = [tuple(sorted(order[:count])) for count in counts]
    readers = [
        Reader(labels, seen, box, own, *_shading(values, among(classes, own)), np.ones(len(box), int))
        for own in foregrounds
        if among(classes, own).any()
    ]
    if len(readers) > 1:
        trials = [_survey(reader, tiles, rules, workers, plain=True) for reader in readers]
        readers = [readers[int(np.argmax([trial.usual.worth if trial else 0 for trial in trials]))]]
    return _survey(readers[0], tiles, rules, workers, plain=not rules.split) if readers else None


def _sample_tiles(
    labels: Canvas, seen: Image, box: Window, wanted: tuple[int, ...]
) -> tuple[list[Window], list[Window]]:
    """Tiles that are spread evenly along the borders between classes, and those that hold the classes they lack."""
    tiles = grid(seen.shape, tile_shape(seen, 0))
    lengths, holds = np.zeros(len(tiles)), []
    for index, tile in enumerate(tiles):
        own = labels[placed(tile, box)]
        firsts = runs(own)[0]
        found = own.ravel()[firsts]
        holds.append(set(np.flatnonzero(np.bincount(found)).tolist()))
        counted = among(found, wanted) if wanted else found > 0
        lengths[index] = np.count_nonzero(counted & (firsts % own.shape[-1] > 0)) + 1e-6 * counted.any()
    count = int(np.clip(len(tiles) // TILES_A_SAMPLE, *SAMPLES))
    shares = (np.arange(count) + 0.5) / count
    chosen = np.unique(np.searchsorted(np.cumsum(lengths), shares * lengths.sum())).tolist()
    known, more = set().union(*(holds[index] for index in chosen)), []
    for tile, held in zip(tiles, holds, strict=True):
        if held - known:
            more.append(tile)
            known |= held
    return [tiles[index] for index in chosen], more


def _sample_pixels(labels: Canvas, seen: Image, box: Window, tiles: list[Window]) -> tuple[Array, Array]:
    """The labels and the values of an even sample, with at least one pixel of each class."""
    classes, values = [], []
    for tile in tiles:
        own = labels[placed(tile, box)]
        firsts, own = runs(own)[0], own.ravel()
        at = np.hstack([spread(own.size, SAMPLE_PIXELS), firsts[np.unique(own[firsts], return_index=True)[1]]])
        at = at[own[at] > 0]
        classes.append(own[at])
        values.append(seen.read(tile).values.reshape(own.size, -1)[at].astype(float))
    return np.hstack(classes), np.vstack(values)


def _shading(values: Array, inside: Array) -> tuple[Array, Array]:
    """Fisher's direction from the background to the foreground, and the background."""
    background = values[~inside].mean(axis=0) if not inside.all() else values.mean(axis=0)
    direction = apart = values[inside].mean(axis=0) - background
    if 1 < values.shape[1] <= MOST_CORRELATED and apart.any():
        scatter = sum(np.cov(values[own].T, bias=True) for own in (inside, ~inside))
        ridge = 0.1 * np.trace(scatter) + 1e-6 * apart @ apart
        direction = np.linalg.solve(scatter + ridge * np.eye(len(apart)), apart)
    return direction / (direction @ apart or 1), background


def _survey(reader: Reader, tiles: list[Window], rules: ObjectRules, workers: Workers, plain: bool) -> Survey | None:
    """`plain` tries only the foreground's own pieces, on the image's own grid."""
    patches = [reader.patch(window) for window in _sample_windows(reader, tiles)]
    if not any(patch.foreground.any() for patch in patches) or (rules.side and all(map(_only_noise, patches))):
        return None
    noise, ndim = _noise(patches) * np.prod(reader.spacing.clip(max=3.5)) ** 0.5, len(reader.shape)
    blur = float(np.clip((noise / QUIET) ** (2 / ndim) / (2 * np.pi**0.5), 1, MOST_BLUR))
    noise /= (2 * np.pi**0.5 * blur) ** (ndim / 2)
    reader = replace(reader, brightest=_brightest(patches), blur=blur)
    patches = [replace(patch, brightest=reader.brightest, blur=blur) for patch in patches]
    rivals = not plain and noise < 1.5 * QUIET
    rims = np.hstack([patch.edges.ravel()[np.hstack(borders(patch.foreground))] for patch in patches])
    edge = float(np.median(rims)) if rivals and len(rims) else None
    levels = _distinct_levels(patches, ABOVE_NOISE * noise) if rules.side and rivals else ()
    contests = list(workers.map(lambda patch: _contest(patch, rules, edge, levels), patches, SAMPLE_BYTES))

    survey = Survey(reader, rules, Usual.of(contests), edge, levels, contests)
    if reader.fits or plain:
        return survey
    alone = replace(survey, edge=None, levels=())
    if (factor := survey.usual.large / LARGEST_RADIUS[ndim]) > 1:
        coarse = _survey(_coarser(reader, factor), tiles, rules, workers, plain)
        return replace(alone, coarse=coarse and (coarse.coarse or coarse))
    return survey if survey.edge and _others_matter(survey) else alone


def _contest(patch: Patch, rules: ObjectRules, edge: float | None, levels: tuple[float, ...]) -> Contest:
    return Contest(
        list(patch.candidates(edge, levels)) if rules.split else [patch.uncut(bool(rules.side))], patch.reach
    )


def _sample_windows(reader: Reader, tiles: list[Window]) -> list[Window]:
    """Each lies where its tile has most of its borders."""
    shape = np.array(reader.shape)
    if reader.fits:
        return [tuple(slice(0, size) for size in reader.shape)]
    sides = np.minimum(
        np.ceil(SAMPLE_SIDE[len(shape)] / reader.spacing * prod(reader.spacing) ** (1 / len(shape))), shape
    )
    windows = []
    for tile in tiles:
        inside = among(reader.labels[placed(tile, reader.box)], reader.classes)
        rim = np.sort(borders(inside)[0])
        place = np.unravel_index(rim[len(rim) // 2] if len(rim) else inside.argmax(), inside.shape)
        starts = (np.add(place, [side.start for side in tile]) // reader.steps - sides // 2).clip(0, shape - sides)
        windows.append(tuple(slice(int(start), int(start + side)) for start, side in zip(starts, sides, strict=True)))
    return windows


def _only_noise(patch: Patch) -> bool:
    """Whether a blur leaves no more of it than it would of white noise, and nothing stands out."""
    background = patch.shade[patch.valid & ~patch.foreground]
    if not len(background) or background.std() < NOISY:
        return False
    shade = np.where(patch.valid, patch.shade - patch.shade[patch.valid].mean(), 0)
    inner = gaussian(shade, NOISE_SIGMA)[(slice(2, -2),) * shade.ndim]  # the edge pixel is repeated, and so is louder
    expected = shade[patch.valid].std() / (2 * np.pi**0.5 * NOISE_SIGMA) ** (shade.ndim / 2)
    spread_out = np.square(inner).sum() < (WHITE * expected) ** 2 * inner.size * patch.valid.mean()
    return bool(spread_out and inner.max() < SIGNIFICANT * expected)


def _brightest(patches: list[Patch]) -> float:
    """The shade from which a pixel may be ink. In a drawing or a mask, whose background is flat, none is."""
    background = np.hstack([[0], *(patch.shade[patch.valid & ~patch.foreground] for patch in patches)])
    if not np.ptp(np.quantile(background, [0.1, 0.75])):
        return inf
    return NEARLY * float(np.quantile(np.hstack([patch.shade[patch.valid] for patch in patches]), 0.9999))


def _noise(patches: list[Patch]) -> float:
    """Its standard deviation, from pixels that are two apart."""
    steps = [(p.shade[..., 2:] - p.shade[..., :-2])[p.valid[..., 2:] & p.valid[..., :-2]] for p in patches]
    return 1.05 * float(np.median(np.abs(np.hstack([[0], *steps]))))


def _distinct_levels(patches: list[Patch], least: float) -> tuple[float, ...]:
    levels, last = [], inf
    for level in (level for level in LEVELS if level > least):
        if 0 < (area := sum(int(np.count_nonzero(patch.smooth > level)) for patch in patches)) < (1 - ALIKE) * last:
            levels.append(level)
            last = area
    return tuple(levels)


def _coarser(reader: Reader, factor: float) -> Reader:
    """By `factor`, or by less if the whole image then fits."""
    own = np.array(reader.seen.spacing or (1.0,) * len(reader.shape))
    own, now = own / own.min(), int(reader.steps[own.argmin()])
    for step in range(now + 1, ceil(now * factor) + 1):
        if (reader := replace(reader, steps=np.maximum(step / own + 0.3, 1).astype(int))).fits:
            break
    return reader


def _others_matter(survey: Survey) -> bool:
    """Whether the other ways of cutting change the samples' objects."""
    matched = total = 0
    for contest in survey.contests:
        one, other = (contest.winners(survey.usual, survey.rules, ways).astype(int) for ways in (1, None))
        pairs, index = np.unique(one << 32 | other, return_inverse=True)
        sizes, (own, rival) = [np.bincount(each, contest.lengths) for each in (one, other)], np.divmod(pairs, 1 << 32)
        agree = (3 * np.bincount(index, contest.lengths) > sizes[0][own] + sizes[1][rival]) & (own > 0) & (rival > 0)
        matched += 2 * int(np.count_nonzero(agree))
        total += sum(int(np.count_nonzero(each[1:])) for each in sizes)
    return bool(matched < (1 - ALIKE) * total)
