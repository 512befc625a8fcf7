"""Generated images whose classes are known. Each kind is a function of a random generator."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from scipy import ndimage
from skimage import data

from segclust.features.filters import shrunk


@dataclass(frozen=True)
class Example:
    image: np.ndarray  # channels last
    truth: np.ndarray  # classes from 1; 0 is not scored
    mask: np.ndarray | None = None

    @property
    def count(self):
        return len(np.unique(self.truth[self.truth > 0]))


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def sometimes(rng, chance, value):
    return value if rng.random() < chance else 0


def blur(plane, sigma):
    if sigma < 0.2:
        return plane
    if plane.ndim == 3:
        return ndimage.gaussian_filter(plane, sigma)
    return cv2.GaussianBlur(plane.astype(np.float32), (0, 0), sigma)


def white(rng, shape):
    return rng.standard_normal(shape, np.float32)


def field(rng, shape, size):
    """Smooth noise of unit variance, whose features are about `size` pixels wide."""
    step = max(int(size / 2), 1) if len(shape) == 2 else 1
    found = blur(white(rng, [side // step + 4 for side in shape]), size / step)
    if step > 1:
        found = cv2.resize(found, None, fx=step, fy=step, interpolation=cv2.INTER_CUBIC)
    found = found[tuple(slice(side) for side in shape)]
    return (found - found.mean()) / found.std()


def rough_field(rng, shape):
    """With detail at every scale, as natural surfaces have."""
    slope = rng.uniform(-0.3, 0.5)
    found = sum(size**slope * field(rng, shape, size) for size in rng.uniform(0.7, 1.4) * np.array([1, 3, 9]))
    return found / found.std()


def light(rng, shape):
    """Uneven light, within -1..1."""
    *_, y, x = np.ix_(*(np.linspace(-1, 1, side, dtype=np.float32) for side in shape))
    a, b, c = rng.normal(size=3).tolist()
    found = np.broadcast_to(a * y + b * x + c * (y * y + x * x), shape)
    found = found - found.mean()
    return found / np.abs(found).max()


def canvas(rng, low=110, high=480):
    side = log_uniform(rng, low, high)
    return int(side * rng.uniform(0.75, 1.3)), int(side * rng.uniform(0.75, 1.3))


# Layouts give each pixel a class from 0, with about the shares that are asked for.


def by_rank(values, shares):
    return np.searchsorted(np.quantile(values.ravel()[::7], np.cumsum(shares)[:-1]), values)


def islands(rng, shape, shares, size):
    order, found = np.argsort(shares)[::-1], np.full(shape, np.argmax(shares))
    for index in order[1:]:
        noise = field(rng, shape, size * rng.uniform(0.7, 1.4))
        found[noise > np.quantile(noise.ravel()[::5], 1 - shares[index])] = index
    return found


def rivals(rng, shape, shares, size):
    return np.argmax([field(rng, shape, size) + 0.5 * np.log(share) for share in shares], axis=0)


def shells(rng, shape, shares, size):
    order = rng.permutation(len(shares)) if rng.random() < 0.5 else np.arange(len(shares))
    return order[by_rank(field(rng, shape, 1.5 * size), shares[order])]


def grains(rng, shape, shares, size):
    seeds = np.ones(shape, np.uint8)
    count = max(int(np.prod(shape) / (3 * size) ** 2), 4 * len(shares))
    seeds.flat[rng.integers(0, seeds.size, count)] = 0
    cells = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]
    return _dealt(rng, shares, cells.max() + 1)[cells]


def layers(rng, shape, shares, size):
    angle = rng.uniform(0, np.pi) * (rng.random() < 0.7)
    y, x = np.ogrid[: shape[0], : shape[1]]
    depth = y * np.cos(angle) + x * np.sin(angle) + sometimes(rng, 0.6, size) * field(rng, shape, 30)
    count = max(int(np.ptp(depth) / (2.5 * size)), len(shares))
    return _dealt(rng, shares, count)[np.searchsorted(np.sort(rng.uniform(depth.min(), depth.max(), count - 1)), depth)]


def blocks(rng, shape, shares, size):
    rows, columns = (max(int(side / (3 * size)), 3) for side in shape)
    cells = _dealt(rng, shares, rows * columns).reshape(rows, columns).astype(np.uint8)
    return cv2.resize(cells, shape[::-1], interpolation=cv2.INTER_NEAREST).astype(int)


def inclusions(rng, shape, shares, size):
    found = np.full(shape, np.argmax(shares))
    for index in np.argsort(shares)[::-1][1:]:
        if rng.random() < 0.25:
            found[strokes(rng, shape, shares[index], rng.integers(1, 6)) > 0] = index
        else:
            radius = min(size * rng.uniform(0.3, 1.2), (shares[index] * np.prod(shape) / 3) ** 0.5)
            found[bodies(rng, shape, 1 + int(shares[index] * np.prod(shape) / (3 * radius**2)), radius) > 0] = index
    return found


def _dealt(rng, shares, count):
    return rng.permutation(np.r_[np.arange(len(shares)), rng.choice(len(shares), count - len(shares), p=shares)])


def bodies(rng, shape, count, radius):
    """Numbered ellipses, rods or polygons, of which some may touch."""
    found, kind = np.zeros(shape, np.int32), rng.choice(["round", "oval", "rod", "polygon"], p=[0.35, 0.3, 0.2, 0.15])
    spread = log_uniform(rng, 1.05, 2.5)
    for number in range(1, min(count, 1500) + 1):
        r, middle = radius * log_uniform(rng, 1 / spread, spread), rng.uniform(0, shape[::-1])
        turns = np.linspace(0, 2 * np.pi, rng.integers(4, 8) if kind == "polygon" else 24, endpoint=False)
        stretch = {"oval": rng.uniform(1, 1.8), "rod": rng.uniform(1.8, 3.2)}.get(kind, 1)
        outline = r * (stretch * np.cos(turns) + 1j * np.sin(turns) / stretch**0.6) * np.exp(2j * np.pi * rng.random())
        corners = np.rint(8 * (middle + np.column_stack([outline.real, outline.imag]))).astype(np.int32)
        cv2.fillConvexPoly(found, corners, number, shift=3)
    return found


def strokes(rng, shape, share, width):
    """Numbered lines that wander, as cracks, vessels, fibres and handwriting do."""
    found, length, bend = np.zeros(shape, np.int32), int(log_uniform(rng, 8, 120)), log_uniform(rng, 0.03, 0.6)
    for number in range(1, 2 + min(int(share * np.prod(shape) / (2.5 * length * width)), 400)):
        path = np.cumsum(3 * np.exp(1j * (rng.uniform(0, 7) + np.cumsum(rng.normal(0, bend, length)))))
        path -= path.mean()
        points = rng.uniform(0, shape[::-1]) + np.column_stack([path.real, path.imag])
        cv2.polylines(found, [np.rint(points).astype(np.int32)], False, number, int(width))
    return found


LAYOUTS = (islands, islands, rivals, shells, grains, layers, blocks, inclusions, inclusions)


def layout(rng, shape, count, least=None, size=None):
    least = min(least or log_uniform(rng, 0.003, 0.15), 0.8 / count)
    shares = least + rng.dirichlet(np.full(count, log_uniform(rng, 0.4, 4))) * (1 - count * least)
    size = size or log_uniform(rng, 2.5, max(min(shape[-2:]) / 7, 5))
    draw = LAYOUTS[rng.integers(len(LAYOUTS) if len(shape) == 2 else 4)]
    return np.unique(draw(rng, shape, shares, size), return_inverse=True)[1].reshape(shape)


def palette(rng, count, channels):
    """(count, channels) levels in 0..1, and the least distance between two, along one channel."""
    steps = log_uniform(rng, 1, rng.choice([1.2, 2, 4]), max(count - 1, 1))
    levels = np.repeat(np.r_[0, np.cumsum(steps)][:count, None] / steps.sum(), channels, 1)
    if channels > 1:
        tints = rng.uniform(-1, 1, (count, channels)) * rng.choice([0.03, 0.12, 0.12, 0.4, 2])
        levels = levels + tints - tints.mean(1, keepdims=True)
        levels = (levels - levels.min()) / np.ptp(levels)
    distances = np.sqrt(np.square(levels - levels[:, None]).mean(-1)) + 9 * np.eye(count)
    return levels.astype(np.float32), max(float(distances.min()), 0.02)


def recorded(rng, clean, step, noise, optics=None, plain=False):
    """What a camera makes of (channels, *spatial) values in about 0..1. `noise` is in units of `step`."""
    optics = sometimes(rng, 0.75, log_uniform(rng, 0.4, 1.7)) if optics is None else optics
    image, sigma = np.array([blur(plane, optics) for plane in clean], np.float32), np.float32(noise * step)
    kinds = {"even": 5, "photons": 3, "grainy": 1.3, "shared": 0.4}
    kinds |= {} if plain else {"speckle": 1, "radar": 0.5, "impulses": 2.4, "counts": 1, "rician": 0.6}
    kind, draws = (
        rng.choice(list(kinds), p=np.array(list(kinds.values())) / sum(kinds.values())),
        white(rng, image.shape),
    )
    if kind == "impulses":
        draws *= rng.choice([1, 0.2, 0], p=[0.5, 0.25, 0.25])
    elif kind == "photons":
        draws *= np.sqrt(np.maximum(image, 0) + log_uniform(rng, 0.05, 0.6))
    elif kind == "grainy":
        draws = np.array([field(rng, plane.shape, rng.uniform(0.5, 0.9)) for plane in draws])
    elif kind == "shared":
        draws = draws[:1] + 0.15 * draws
    elif kind == "speckle":
        draws *= 1.3 * (image + 0.3)
    if kind == "radar":
        looks = float(np.clip((0.7 / sigma) ** 2, 1, 300))
        image = np.maximum(image + 0.25, 0.01) * rng.gamma(looks, 1 / looks, image.shape).astype(np.float32)
        return np.moveaxis(image, 0, -1)
    if kind == "counts":
        photons = min(0.6 / sigma**2, 5000)
        return np.moveaxis(rng.poisson(photons * np.maximum(image + log_uniform(rng, 0.03, 0.5), 0)), 0, -1).astype(
            np.uint16
        )
    image = (
        np.hypot(image + 0.3 + sigma * draws, sigma * white(rng, image.shape)) - 0.3
        if kind == "rician"
        else image + sigma * draws
    )
    low, high = (rng.uniform(0, 0.2) * step if rng.random() < 0.1 else -log_uniform(rng, 0.1, 0.6) for _ in "ab")
    image = np.clip((image - low) / (1 - low - high), 0, 1)
    if kind == "impulses":
        struck = rng.random(image.shape, np.float32) < log_uniform(rng, 0.004, 0.5)
        image[struck] = rng.integers(0, 2, struck.sum()) if rng.random() < 0.75 else rng.random(struck.sum())
    return stored(rng, np.moveaxis(image, 0, -1))


def stored(rng, image):
    """From 0..1 to bytes, JPEG or 12 bits."""
    if rng.random() < 0.4:
        return np.rint(4095 * image).astype(np.uint16)
    image = np.rint(255 * image).astype(np.uint8)
    return as_jpeg(image, rng.integers(70, 96)) if rng.random() < 0.2 else image


def as_jpeg(image, quality):
    if image.ndim > 3 or image.shape[-1] not in (1, 3) or image.dtype != np.uint8:
        return image
    packed = cv2.imencode(".jpg", np.ascontiguousarray(image[..., ::-1]), [cv2.IMWRITE_JPEG_QUALITY, int(quality)])[1]
    return np.atleast_3d(cv2.imdecode(packed, cv2.IMREAD_UNCHANGED))[..., ::-1]


def channel_count(rng):
    return rng.choice([1, 3, 2, 7], p=[0.62, 0.32, 0.03, 0.03])


def uneven(rng, shape, mottle, shading):
    """Variation that belongs to no class."""
    found = sometimes(rng, 0.5, rng.uniform(0, shading)) * light(rng, shape)
    return (
        found + rng.uniform(0, mottle) * field(rng, shape, log_uniform(rng, 1.5, 10)) if rng.random() < 0.5 else found
    )


def with_lint(rng, image, chance=0.08):
    """A thread, a speck or a few hot pixels, far brighter than anything else, or unmarked "no data" far below it."""
    if image.ndim == 3 and image.max() > 100 and rng.random() < chance:
        shape, kind = image.shape[:2], rng.integers(3)
        where = [
            strokes(rng, shape, 1e-4, 2) > 0,
            bodies(rng, shape, 1, rng.uniform(2, 12)) > 0,
            rng.random(shape) < log_uniform(rng, 3e-4, 1e-2),
        ][kind]
        if where.mean() < 0.01:
            image = image.astype(np.float32)
            image[where] = image.max() * log_uniform(rng, 3, 60) * rng.choice([1, -1], p=[0.65, 0.35])
    return image


def with_blemish(rng, image, chance=0.2):
    """A pit, a bubble or a speck of dirt, which is darker or brighter than all else and belongs to no class."""
    if rng.random() > chance:
        return image
    shape, (low, high) = image.shape[:2], np.quantile(image[::3, ::3], [0.01, 0.99])
    radius = max(np.sqrt(log_uniform(rng, 1e-4, 5e-3) * np.prod(shape) / 3), 1.5)
    cover = blur(np.float32(bodies(rng, shape, rng.integers(1, 3), radius) > 0), 1)[..., None]
    beyond = (high - low) * log_uniform(rng, 0.3, 2.5)
    return np.float32(image + cover * (rng.choice([low - beyond, high + beyond]) - image))


def phases(rng, noise=None, shape=None, optics=None):
    """Flat classes, which any reader would outline alike."""
    shape = shape or (canvas(rng) if rng.random() < 0.88 else canvas(rng, 28, 110))
    count = rng.choice([2, 3, 4, 5, 6, 8], p=[0.3, 0.31, 0.24, 0.08, 0.04, 0.03])
    truth = layout(
        rng, shape, count, least=noise and log_uniform(rng, 0.01, 0.3), size=noise and log_uniform(rng, 3.5, 16)
    )
    levels, step = palette(rng, truth.max() + 1, channel_count(rng))
    clean = levels.T[:, truth] + np.float32(step) * (
        0 if noise and rng.random() < 0.8 else uneven(rng, shape, 0.11, 0.17)
    )
    if rng.random() < 0.2:  # some classes vary in themselves
        clean = clean + step * (rng.uniform(0, 0.22, len(levels)) * (rng.random(len(levels)) < 0.6))[
            truth
        ] * rough_field(rng, shape)
    image = recorded(
        rng, clean, step, noise or sometimes(rng, 0.96, log_uniform(rng, 0.015, 0.22)) + 1e-4, optics, plain=not noise
    )
    if image.shape[-1] in (2, 7) and rng.random() < 0.6:  # bands in other units
        image = image * log_uniform(rng, 0.01, 1, image.shape[-1]).astype(np.float32)
    mask = field(rng, shape, min(shape) / 4) > -0.4 if rng.random() < 0.1 else None
    return Example(with_lint(rng, image, 0.18), (truth + 1) * (1 if mask is None else mask), mask)


def noisy_phases(rng):
    noise = log_uniform(rng, 0.07, 1.3)
    return phases(rng, noise, canvas(rng, 130, 300), sometimes(rng, 0.35, rng.uniform(0.5, 1.4)))


def specks(rng):
    """Broad phases, and a class of lone pixels or tiny specks, which smoothing would erase."""
    shape, count = canvas(rng, 160, 360), rng.integers(1, 4)
    truth = layout(rng, shape, count, least=0.2, size=log_uniform(rng, 10, 40))
    side = rng.integers(1, 4)
    seeds = np.uint8(rng.random(shape) < log_uniform(rng, 1e-3, 2e-2) / side**2)
    truth[cv2.dilate(seeds, np.ones((side, side))) > 0] = count = truth.max() + 1
    levels, step = palette(rng, count + 1, 1)
    clean = rng.permutation(levels).T[:, truth]
    return Example(recorded(rng, clean, step, log_uniform(rng, 0.02, 0.22), 0, plain=True), truth + 1)


def dim(rng):
    """Things that give a few photons a pixel, on a ground that gives fewer."""
    shape, radius = canvas(rng, 160, 380), log_uniform(rng, 4, 20)
    truth = bodies(rng, shape, 1 + int(log_uniform(rng, 0.03, 0.4) * np.prod(shape) / (3 * radius**2)), radius) > 0
    clean = log_uniform(rng, 0.7, 12) * (blur(np.float32(truth), sometimes(rng, 0.6, 1)) + log_uniform(rng, 0.02, 0.4))
    return Example(rng.poisson(clean)[..., None].astype(np.uint16), truth + 1)


def volume(rng):
    shape = (int(rng.integers(10, 44)), int(side := log_uniform(rng, 11, 72)), int(side))
    return phases(rng, log_uniform(rng, 0.05, 1.2), shape, sometimes(rng, 0.5, rng.uniform(0.4, 1)))


def partial_volume(rng):
    """Thin, nested tissues, finer than the pixels that record them, as in a scan."""
    is_volume, count = rng.random() < 0.3, rng.choice([2, 3, 4], p=[0.25, 0.5, 0.25])
    shape = tuple(rng.integers(24, 44, 3).tolist()) if is_volume else canvas(rng, 120, 250)
    fine = tuple(2 * side for side in shape)
    folds = field(rng, fine, log_uniform(rng, 1.5, 4) if is_volume else log_uniform(rng, 3, 11))
    classes = by_rank(folds + 0.6 * field(rng, fine, 5 if is_volume else 30), rng.dirichlet([5] * count))
    optics = rng.uniform(0, 1.5)
    shares = np.array([shrunk(blur(np.float32(classes == k), optics), [2] * len(shape)) for k in range(count)])
    levels, step = palette(rng, count, 1)
    image = recorded(
        rng,
        np.tensordot(levels.T, shares, 1) + step * uneven(rng, shape, 0.05, 0.15),
        step,
        log_uniform(rng, 0.05, 0.6),
        0,
        True,
    )
    mask = field(rng, shape, min(shape) / 3) > -0.3 if rng.random() < 0.6 else None
    return Example(image, (shares.argmax(0) + 1) * (1 if mask is None else mask), mask)


def _on_a_ground(rng, numbered, hard, noise):
    """Numbered things, bright or dark. If `hard`, they differ much in height, and their ground is far from even."""
    shape, channels = numbered.shape, rng.choice([1, 3], p=[0.72, 0.28])
    dimmest = log_uniform(rng, 0.12, 1) if hard and rng.random() < 0.5 else rng.uniform(0.55, 1)
    heights = np.r_[0, log_uniform(rng, dimmest, 1, numbered.max())].astype(np.float32)[numbered]
    ground = dimmest * uneven(rng, shape, 0.1, 0.15)
    if hard:
        heights = heights * (1 + sometimes(rng, 0.7, rng.uniform(0, 0.25)) * rough_field(rng, shape)).clip(0.3)
        ground = ground + sometimes(rng, 0.35, rng.uniform(0.1, 0.6)) * blur(heights, rng.uniform(3, 10))
        ground = ground + dimmest * sometimes(rng, 0.55, rng.uniform(0, 0.3)) * surface(rng, shape)
        ground = ground + sometimes(rng, 0.3, rng.uniform(0.2, 1.2)) * light(rng, shape)
        ground = ground + sometimes(rng, 0.2, rng.uniform(0.1, 0.4)) * field(rng, shape, rng.uniform(20, 50))
    tint = 1 + rng.choice([0.05, 0.25, 0.7]) * rng.uniform(-1, 1, (channels, 1, 1)) * (channels > 1)
    clean = heights * tint + ground
    span = max(np.ptp(clean), 1e-6)
    clean = (clean - clean.min()) / span
    image = recorded(rng, clean if rng.random() < 0.55 else 1 - clean, dimmest / span, noise, plain=rng.random() < 0.8)
    return Example(with_lint(rng, image) if hard else image, 1 + (numbered > 0))


def objects(rng, hard=False):
    shape = canvas(rng, 140, 560)
    radius = log_uniform(rng, 3, min(shape) / 9)
    count = int(log_uniform(rng, 1, 2 + 0.45 * np.prod(shape) / (3 * radius**2)))
    return _on_a_ground(rng, bodies(rng, shape, count, radius), hard, log_uniform(rng, 0.015, 0.6 if hard else 0.25))


def hard_objects(rng):
    return objects(rng, True)


def sparse_spots(rng):
    shape = canvas(rng, 300, 1100)
    return _on_a_ground(
        rng,
        bodies(rng, shape, int(log_uniform(rng, 1, 14)), log_uniform(rng, 2, 9)),
        False,
        log_uniform(rng, 0.015, 0.22),
    )


def lines(rng):
    numbered = strokes(rng, canvas(rng, 180, 520), log_uniform(rng, 0.002, 0.15), int(log_uniform(rng, 1, 7)))
    return _on_a_ground(rng, numbered, rng.random() < 0.7, log_uniform(rng, 0.02, 0.5))


def printed(rng):
    """Lettering, which may be free of noise on paper that is clipped to white."""
    shape, size = canvas(rng, 140, 420), log_uniform(rng, 0.35, 1.6)
    ink, letters = np.zeros(shape, np.uint8), list("abcdefghijklmnopqrstuvwxyz     ")
    for row in np.arange(30 * size, shape[0], size * rng.uniform(30, 70)):
        cv2.putText(ink, "".join(rng.choice(letters, 90)), (4, int(row)), 0, size, 255, int(1 + size), cv2.LINE_AA)
    if rng.random() < 0.4:
        return Example(255 - ink[..., None], 1 + (ink > 127))
    return _on_a_ground(rng, (ink > 127).astype(int), True, log_uniform(rng, 0.02, 0.3))


def bands(rng):
    """Channels in units of their own, each of which parts only some of the classes."""
    shape, count, channels = canvas(rng, 120, 320), rng.integers(2, 6), rng.choice([2, 2, 4, 6])
    truth = layout(rng, shape, count, least=log_uniform(rng, 0.03, 0.2))
    codes = rng.permutation(2 ** max(channels, 3) if count > 4 else 2**channels)[: truth.max() + 1]
    levels = (codes >> np.arange(channels)[:, None] & 1) + 2 * (codes >> channels) * (np.arange(channels)[:, None] == 0)
    clean = np.array([blur(np.float32(row[truth]), rng.uniform(0, 1)) for row in levels]) + uneven(
        rng, shape, 0.08, 0.1
    )
    image = clean + log_uniform(rng, 0.02, 0.25, (channels, 1, 1)) * white(rng, clean.shape)
    return Example(np.moveaxis(np.float32(image * log_uniform(rng, 1e-3, 1, (channels, 1, 1))), 0, -1), truth + 1)


def cracks(rng):
    """A few lines across a strong texture."""
    shape = canvas(rng, 240, 480)
    truth = strokes(rng, shape, log_uniform(rng, 0.004, 0.05), int(log_uniform(rng, 2, 8))) > 0
    depth = log_uniform(rng, 1.5, 5) * (1 + 0.3 * field(rng, shape, 8)) * rng.choice([-1, 1], p=[0.7, 0.3])
    clean = surface(rng, shape) + truth * depth + uneven(rng, shape, 0.4, 3)
    clean = np.repeat(0.5 + 0.08 * clean[None], rng.choice([1, 3]), 0)
    return Example(recorded(rng, clean, 0.08, log_uniform(rng, 0.05, 0.6), 0.6, True), truth + 1)


def faint(rng):
    """Broad regions, whose step is a fraction of the noise."""
    shape = canvas(rng, 220, 460)
    truth = layout(rng, shape, 2, least=0.3, size=min(shape) / rng.uniform(4, 8))
    noise = log_uniform(rng, 0.8, 3.5)
    return Example(stored(rng, (0.5 + 0.1 * (truth / noise + white(rng, shape))).clip(0, 1)[..., None]), truth + 1)


def empty(rng):
    most = rng.choice([620, 1800], p=[0.8, 0.2])
    shape = canvas(rng, 60, most) if rng.random() < 0.95 else tuple(rng.integers(16, 70, 3))
    channels, noise = rng.choice([1, 3, 7], p=[0.68, 0.3, 0.02]), log_uniform(rng, 0.008, 0.16)
    level = rng.choice([0.2, 0.8, rng.uniform(0.2, 0.8)]) + sometimes(
        rng, 0.65, min(noise * log_uniform(rng, 0.2, 12), 0.3)
    ) * light(rng, shape)
    level = level + sometimes(rng, 0.2, noise * rng.uniform(0, 0.7)) * field(rng, shape, log_uniform(rng, 3, 10))
    clean = np.broadcast_to(level + rng.uniform(-0.1, 0.1, (channels, *[1] * len(shape))), (channels, *shape))
    mask = field(rng, shape, min(shape) / 4) > -0.4 if rng.random() < 0.1 else None
    image = recorded(rng, clean, 1, noise, 0, plain=rng.random() < 0.75)
    if rng.random() < 0.08:  # a few photons
        image = rng.poisson(np.moveaxis(clean.clip(0) / clean.mean(), 0, -1) * log_uniform(rng, 0.3, 20)).astype("u2")
    elif rng.random() < 0.06:  # speckle of a few looks
        image = np.float32(np.moveaxis(clean.clip(0.01), 0, -1) * rng.gamma(log_uniform(rng, 1, 10), 1, image.shape))
    return Example(image, np.ones(shape, int), mask)


def crowd(rng):
    """Many tiny things close together, perhaps in rows."""
    shape, radius = canvas(rng, 140, 360), rng.uniform(1.5, 4)
    if rng.random() < 0.3:
        pitch = radius * rng.uniform(2.6, 4.5)
        numbered = np.int32(np.hypot(*(np.indices(shape) % pitch - pitch / 2)) <= radius)
    else:
        numbered = bodies(rng, shape, int(rng.uniform(0.1, 0.4) * np.prod(shape) / (3 * radius**2)), radius)
    return _on_a_ground(rng, numbered, False, log_uniform(rng, 0.05, 0.9))


def surface(rng, shape):
    """A texture of unit variance: smooth, rough, skewed as glints and pores make it, veined, or a photographed one."""
    kind = rng.choice(["rough", "fine", "skewed", "veined", "photographed"], p=[0.25, 0.2, 0.25, 0.1, 0.2])
    if kind == "photographed":
        found = _photographs()[rng.integers(3)]
        zoom = log_uniform(rng, 0.3, 1.5)
        found = cv2.resize(found, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA) * int(rng.choice([-1, 1]))
        found = np.pad(found, [(0, max(side - len(found), 0)) for side in shape], "reflect")[: shape[0], : shape[1]]
    elif kind == "veined":
        found = -np.exp(-np.square(field(rng, shape, log_uniform(rng, 2, 7)) / 0.4)) + 0.3 * rough_field(rng, shape)
    else:
        found = field(rng, shape, log_uniform(rng, 0.6, 2.5)) if kind == "fine" else rough_field(rng, shape)
        found = (
            np.exp(rng.uniform(0.4, 1) * found.clip(-3, 3)) * int(rng.choice([-1, 1])) if kind == "skewed" else found
        )
    return ((found - found.mean()) / found.std()).astype(np.float32)


@cache
def _photographs():
    return [load().astype(np.float32) for load in (data.grass, data.gravel, data.brick)]


def cluttered(rng):
    """Classes as real specimens show them: each with a texture of its own, among debris, glints, rims and shadows."""
    shape, count, channels = (
        canvas(rng, 170, 440),
        rng.choice([2, 3, 4], p=[0.66, 0.22, 0.12]),
        rng.choice([1, 3], p=[0.55, 0.45]),
    )
    if count == 2 and rng.random() < 0.6:
        radius = log_uniform(rng, 4, min(shape) / 5)
        numbered = bodies(rng, shape, 1 + int(log_uniform(rng, 0.02, 0.6) * np.prod(shape) / (3 * radius**2)), radius)
        truth = (numbered > 0).astype(int)
    else:
        truth = layout(rng, shape, count, least=log_uniform(rng, 0.015, 0.25), size=log_uniform(rng, 4, 40))
        numbered = ndimage.label(truth != np.bincount(truth.ravel()).argmax())[0]
    count = truth.max() + 1
    levels, step = palette(rng, count, channels)
    levels = levels[rng.permutation(count)]
    own = (
        sometimes(rng, 0.5, rng.uniform(0, 0.2))
        * np.r_[0, rng.normal(size=numbered.max())].astype(np.float32)[numbered]
    )
    grey = own + sum((truth == k) * log_uniform(rng, 0.04, 0.8) * surface(rng, shape) for k in range(count))
    steps = blur(levels.mean(1)[truth], rng.uniform(1, 2.5)) / step
    if rng.random() < 0.25:  # rims, as of an etched surface or of phase contrast
        grey += rng.uniform(-1.2, 1.2) * 5 * np.hypot(*np.gradient(steps)).clip(0, 0.3)
    if rng.random() < 0.2:  # relief
        grey += rng.uniform(1, 3) * np.gradient(steps, axis=rng.integers(2))
    if rng.random() < 0.25:  # a glow, or a hollow inside
        grey += rng.uniform(-0.5, 0.5) * blur(steps, rng.uniform(4, 10))
    grey += sometimes(rng, 0.45, rng.uniform(0.1, 0.8)) * light(rng, shape)
    grey += sometimes(rng, 0.25, rng.uniform(0.05, 0.3)) * field(rng, shape, rng.uniform(15, 50))
    tinted = channels > 1 and rng.random() < 0.5  # hue tells more than lightness does
    least = min(log_uniform(rng, 0.0005, 0.03), np.bincount(truth.ravel()).min() / truth.size / 3)
    debris = np.zeros(shape, np.float32)
    for _ in range(rng.choice(3, p=[0.35, 0.45, 0.2])):
        specks = field(rng, shape, log_uniform(rng, 0.8, 4)) + rng.uniform(0, 1.2) * field(rng, shape, 25)
        where = (
            strokes(rng, shape, least, rng.integers(1, 4)) > 0
            if rng.random() < 0.25
            else specks > np.quantile(specks[::2, ::2], 1 - least)
        )
        debris += where * log_uniform(rng, 0.7, 3.5) * rng.choice([-1, 1])
    grey = (grey + debris) * (log_uniform(rng, 1, 3.5) if tinted else 1)
    if tinted:
        tints = rng.normal(size=(count, 3))
        tints = tints - tints.mean(1, keepdims=True) - (tints[0] - tints[0].mean())
        levels = levels * rng.uniform(0, 1) + (
            step * log_uniform(rng, 0.7, 2) * tints / np.sqrt(np.square(tints[1:]).mean(1)).min()
        ).astype(np.float32)
    hue = 1 + 0.15 * rng.normal(size=(channels, 1, 1)) * (channels > 1)
    clean = levels.T[:, truth] + step * grey * hue
    if channels > 1:
        clean += step * log_uniform(rng, 0.02, 0.3) * rng.normal(size=(3, 1, 1)) * surface(rng, shape)
    low, high = np.quantile(clean[:, ::3, ::3], [0.001, 0.999])
    clean = ((clean - low) / (high - low)).astype(np.float32)
    clean = clean.clip(0) ** log_uniform(rng, 0.6, 1.8) if rng.random() < 0.4 else clean
    image = recorded(rng, clean, step / (high - low), log_uniform(rng, 0.02, 0.5), rng.uniform(0.5, 1.8), plain=True)
    return Example(with_blemish(rng, image), truth + 1)


def textures(rng):
    """Two regions of about one brightness, of which one is rougher."""
    shape = canvas(rng, 220, 480)
    truth = layout(rng, shape, 2, least=0.12, size=log_uniform(rng, 12, 45))
    rough = surface(rng, shape) if rng.random() < 0.5 else field(rng, shape, log_uniform(rng, 0.7, 3))
    calm = log_uniform(rng, 0.05, 0.45) * field(rng, shape, log_uniform(rng, 0.7, 4))
    if rng.random() < 0.25:  # a lattice or a weave
        y, x = np.indices(shape) * 2 * np.pi / log_uniform(rng, 4, 10)
        calm = calm + rng.uniform(0.2, 0.8) * sum(np.cos(y * np.cos(a) + x * np.sin(a)) for a in rng.uniform(0, 3, 2))
    clean = 0.5 + 0.14 * (np.where(truth, rough, calm) + rng.normal(0, 0.25) * truth + uneven(rng, shape, 0.2, 1.2))
    return Example(recorded(rng, clean[None], 0.14, log_uniform(rng, 0.02, 0.6), 0, True), truth + 1)


def coloured(rng):
    """Classes that differ in hue, in light and shadow."""
    shape = canvas(rng, 160, 420)
    truth = layout(
        rng,
        shape,
        rng.choice([2, 3, 4], p=[0.6, 0.3, 0.1]),
        least=log_uniform(rng, 0.02, 0.25),
        size=log_uniform(rng, 5, 35),
    )
    colours = np.exp(
        rng.normal(0, 0.15, 3)
        + rng.normal(0, log_uniform(rng, 0.12, 0.45), (truth.max() + 1, 3))
        + rng.normal(0, 0.25, (truth.max() + 1, 1))
    )
    shade = np.exp(rng.uniform(0.1, 0.4) * rough_field(rng, shape) + sometimes(rng, 0.5, 0.4) * light(rng, shape))
    clean = (
        colours.T.astype(np.float32)[:, truth]
        * shade
        * (1 + rng.uniform(0, 0.05) * np.array([field(rng, shape, 4) for _ in "rgb"]))
    )
    clean = np.array([blur(plane, 0.8) for plane in clean / np.quantile(clean[:, ::4, ::4], 0.995)])
    return Example(
        stored(rng, np.moveaxis(clean + log_uniform(rng, 0.003, 0.03) * white(rng, clean.shape), 0, -1).clip(0, 1)),
        truth + 1,
    )


def stained(rng):
    """Nuclei in haematoxylin, in tissue that has taken eosin or DAB unevenly (Ruifrok and Johnston's vectors)."""
    shape = canvas(rng, 180, 420)
    radius = log_uniform(rng, 4, 12)
    numbered = bodies(rng, shape, int(rng.uniform(0.06, 0.4) * np.prod(shape) / (3 * radius**2)) + 2, radius)
    nuclei = np.r_[0, rng.uniform(0.55, 1, numbered.max())][numbered] * (
        1 + rng.uniform(0.05, 0.25) * field(rng, shape, 1.3)
    )
    tissue = (1 + rng.uniform(0.2, 0.5) * rough_field(rng, shape)).clip(0) * (
        field(rng, shape, 18) > rng.uniform(-2.5, -0.4)
    )
    counter = [0.07, 0.99, 0.11] if rng.random() < 0.75 else [0.27, 0.57, 0.78]
    first, second = (np.abs(np.add(vector, rng.normal(0, 0.07, 3))) for vector in ([0.65, 0.7, 0.29], counter))
    nuclei *= 1 - sometimes(rng, 0.4, 0.5) * (blur(np.float32(numbered > 0), radius / 3) > 0.9)  # paler within
    density = np.multiply.outer(
        first, rng.uniform(0.7, 1.8) * (nuclei + rng.uniform(0.08, 0.45) * tissue)
    ) + np.multiply.outer(second, rng.uniform(0.25, 0.9) * tissue)
    clean = np.array([blur(plane, 0.9) for plane in 0.94 * np.exp(-density)])
    return Example(
        stored(rng, np.moveaxis(clean + 0.012 * white(rng, clean.shape), 0, -1).clip(0, 1)), 1 + (numbered > 0)
    )


def backscatter(rng):
    """Levels that differ by ratios, under speckle, with a few very strong reflectors."""
    shape = canvas(rng, 180, 420)
    truth = layout(rng, shape, rng.choice([2, 2, 3]), least=0.15, size=log_uniform(rng, 8, 40))
    decibels = rng.uniform(4, 12) * truth + (truth > 0) * (
        rng.uniform(0, 2.5) * rough_field(rng, shape)
        + sometimes(rng, 0.75, rng.uniform(6, 14)) * (field(rng, shape, rng.uniform(1, 13)) > rng.uniform(1.6, 2.4))
    )
    looks = log_uniform(rng, 0.7, 10)
    power = 10 ** (decibels / 10) * rng.gamma(looks, 1 / looks, shape)
    return Example(np.float32([power, power**0.5, np.log(power)][rng.integers(3)])[..., None], truth + 1)


# How often each kind is drawn.
KINDS = {
    cluttered: 36,
    phases: 30,
    noisy_phases: 14,
    volume: 3,
    partial_volume: 7,
    objects: 11,
    hard_objects: 12,
    sparse_spots: 3,
    lines: 6,
    cracks: 3,
    printed: 2,
    bands: 4,
    faint: 1,
    crowd: 1.5,
    specks: 1,
    dim: 1.5,
    textures: 4,
    coloured: 4,
    stained: 3.5,
    backscatter: 3,
}


# Those on which it is hardest to tell whether there is anything at all.
NEARLY_EMPTY = {
    empty: 46,
    faint: 4,
    crowd: 3,
    dim: 1,
    noisy_phases: 12,
    lines: 8,
    cracks: 4,
    sparse_spots: 5,
    textures: 5,
    hard_objects: 5,
    objects: 4,
    cluttered: 5,
    phases: 12,
    volume: 5,
    backscatter: 2,
    printed: 1,
    partial_volume: 8,
}

# Those on which a noise model may gain, among all the others.
NOISY = KINDS | {noisy_phases: 100, partial_volume: 45, volume: 20, specks: 6, dim: 6, crowd: 4}


def generated(seed, kinds):
    rng = np.random.default_rng(seed)
    return rng.choice(list(kinds), p=np.array(list(kinds.values())) / sum(kinds.values()))(rng)


def altered(example, seed):
    """A real image as another instrument might have recorded it: enlarged, cropped, flipped, inverted, noisier."""
    rng = np.random.default_rng(seed)
    arrays = [example.image, example.truth, np.ones_like(example.truth) if example.mask is None else example.mask]
    zoom = log_uniform(rng, 0.45, 2) if rng.random() < 0.7 else 1
    sides = np.minimum(np.rint(np.multiply(example.truth.shape, rng.uniform(0.55, 1, 2))), 700 / zoom).astype(int)
    corner = rng.integers(0, np.subtract(example.truth.shape, sides) + 1)
    turns = rng.integers(4)
    image, truth, mask = (
        np.ascontiguousarray(np.rot90(each[corner[0] :, corner[1] :][: sides[0], : sides[1]], turns)) for each in arrays
    )
    if zoom != 1 and min(truth.shape) * zoom > 64:
        image = np.atleast_3d(
            cv2.resize(
                image.astype(np.float32),
                None,
                fx=zoom,
                fy=zoom,
                interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR,
            )
        )
        truth, mask = (
            cv2.resize(each.astype(np.uint8), image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            for each in (truth, mask)
        )
    image = (image.astype(np.float32) - image.min()) / max(float(image.max()) - float(image.min()), 1e-9)
    if image.shape[-1] == 3 and rng.random() < 0.3:
        image = image[..., rng.permutation(3)] if rng.random() < 0.6 else image.mean(-1, keepdims=True)
    image = image ** np.float32(log_uniform(rng, 0.7, 1.4))
    if rng.random() < 0.35:
        image = 1 - image
    spread = float(image.std())
    image = image + np.float32(sometimes(rng, 0.25, spread * rng.uniform(0, 1))) * light(rng, truth.shape)[..., None]
    image = image + np.float32(sometimes(rng, 0.35, spread * log_uniform(rng, 0.05, 0.6))) * white(rng, image.shape)
    image = with_blemish(rng, image)
    image = (image - image.min()) / max(np.ptp(image), 1e-9)
    image = stored(rng, image) if spread > 0.04 else image
    return Example(image, truth, None if example.mask is None else mask > 0)
