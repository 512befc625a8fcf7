"""Find a round dish, well or field of view, by the Hough transform for circles along the gradients."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from segclust.core.errors import SegclustError
from segclust.core.image import Array, Block, Image, View, Window, both
from segclust.core.sampling import spread
from segclust.features.filters import gaussian
from segclust.parallel.workers import Workers
from segclust.segmentation.excerpt import take_excerpt
from segclust.segmentation.miniature import Miniature, shrink

CELLS = {2: 400**2, 3: 128**3}  # to which the image is averaged down; the lengths below are in these cells
BLURS = (1.2, 2.8)  # for the fine lines of a wall, and for a soft rim under noise
VOTERS = 5000  # the steepest edges, which vote for the centre
SMALLEST = 0.2  # the radius, as a share of the image's shorter side
SECTORS = 120
RADIAL = np.cos(np.radians(12))  # a rim's gradient points at the centre, within this angle
COMPLETE = 0.5  # the share of a circle's visible sectors that have such an edge, beyond chance
RIM = 0.8  # a wall, a lid and a meniscus give circles down to this share of the outermost radius
CLEARANCE = 2.5  # kept between the innermost circle and what is segmented
NO_DISC = "no round dish, well or field of view was found. Give a mask instead of the disc."


class NoDiscError(SegclustError):
    """The image shows no rim."""


@dataclass(frozen=True)
class Disc:
    """In pixels. In a volume it is a cylinder through all slices."""

    axes: tuple[int, int]  # the two that it lies across
    centre: tuple[float, ...]  # along each of those
    radii: tuple[float, ...]  # which differ if the pixels are not square

    def described(self) -> dict[str, float]:
        return {"x": self.centre[1], "y": self.centre[0], "radius": self.radii[1]}


class WithinDisc(View):
    def __init__(self, source: Image, disc: Disc) -> None:
        super().__init__(source)
        self.disc = disc

    def read(self, window: Window) -> Block:
        block, disc, places = self.source.read(window), self.disc, np.ogrid[window]
        y, x = (np.square((places[axis] - disc.centre[i]) / disc.radii[i]) for i, axis in enumerate(disc.axes))
        inside = x <= 1 - y
        if inside.all():
            return block
        return Block(block.values, both(block.valid, np.broadcast_to(inside, block.shape).copy()))


def find_disc(image: Image, workers: Workers) -> Disc:
    """The inside of the rim. A volume is looked at along its first axis, and then along its last, as NIfTI needs."""
    excerpt = take_excerpt([image], workers, most_pixels=2**16)
    if not excerpt.size:
        raise NoDiscError(NO_DISC)
    miniature = shrink(image, excerpt.scale, workers, CELLS[len(image.shape)])
    pitch = miniature.lattice.sides * (image.spacing or 1)
    for axes in [(0, 1)] if len(image.shape) == 2 else [(1, 2), (1, 0)]:
        planes, valid = _mean_picture(miniature, axes)
        aspect = pitch[list(axes)] / pitch[list(axes)].min()
        circles = [circle for blur in BLURS if (circle := _circle(planes, valid, aspect, blur))]
        if circles:
            # Blur moves the side of a thin wall inwards, so the softer picture counts only for a further circle.
            centre, radius = circles[-1] if circles[-1][1] < circles[0][1] - 2 * BLURS[1] else circles[0]
            corner, sides = miniature.lattice.corner[list(axes)], miniature.lattice.sides[list(axes)]
            centre = corner + (centre / aspect + 0.5) * sides - 0.5
            return Disc(axes, tuple(centre.tolist()), tuple(((radius - CLEARANCE) / aspect * sides).tolist()))
    raise NoDiscError(NO_DISC)


def _mean_picture(miniature: Miniature, axes: tuple[int, int]) -> tuple[Array, Array]:
    """At most four channels, averaged over any third axis, and where they are valid."""
    planes = np.moveaxis(miniature.planes[spread(len(miniature.planes), 4)], np.add(axes, 1), (1, 2))
    valid = np.atleast_3d(np.moveaxis(miniature.valid, axes, (0, 1)))
    counts = valid.sum(axis=-1)
    return planes.reshape(-1, *valid.shape).sum(axis=-1) / np.maximum(counts, 1), counts > 0


def _circle(planes: Array, valid: Array, aspect: Array, blur: float) -> tuple[Array, float] | None:
    """The centre and the radius of the rim's inner side. `aspect` is the length of a cell along each axis."""
    if min(valid.shape) < 16:
        return None
    points, gradients = _edges(planes, valid, blur)
    if len(points) < SECTORS / 4:
        return None
    points, gradients, size = points * aspect, gradients / aspect, aspect * valid.shape
    steepness = np.hypot(*gradients.T)
    normals, radii = gradients / steepness[:, None], np.arange(int(SMALLEST * size.min()), int(np.hypot(*size) / 2))
    steepest = np.argsort(-steepness, kind="stable")[:VOTERS]
    rough = _likeliest_centre(points[steepest], normals[steepest], radii, size)
    return _innermost_circle(points, normals, rough, radii, size)


def _edges(planes: Array, valid: Array, blur: float) -> tuple[Array, Array]:
    """(n, 2) places and gradients of edges (Canny 1986), each in the channel in which it is strongest."""
    slopes = np.array([np.gradient(gaussian(plane - plane[valid].mean(), blur, valid)) for plane in planes])
    slopes = np.take_along_axis(slopes, np.square(slopes).sum(axis=1).argmax(axis=0)[None, None], axis=0)[0] * valid
    steepness = np.hypot(*slopes)
    unit = steepness.max() / 30_000 or 1
    least = max(3 * np.quantile(steepness[valid], 0.25) / unit, 300)
    down, across = (slopes / unit).astype(np.int16)
    points = np.argwhere(cv2.Canny(across, down, least, 1.5 * least, L2gradient=True))
    return points.astype(float), slopes[:, *points.T].T.astype(float)


def _innermost_circle(
    points: Array, normals: Array, rough: Array, radii: Array, size: Array
) -> tuple[Array, float] | None:
    """The innermost of the complete circles round the likeliest centre.

    Seen from a little aside, each has a centre of its own.
    """
    offsets = points - rough
    is_near = np.abs((offsets * normals).sum(axis=1)) > 0.9 * np.hypot(*offsets.T)
    points, normals = points[is_near], normals[is_near]
    centres = rough + np.array(list(product(range(-6, 7, 2), repeat=2))) * size.min() / 400
    angles = (np.arange(SECTORS) + 0.5) / SECTORS * 2 * np.pi - np.pi
    circles = rough + radii[:, None, None] * np.column_stack([np.sin(angles), np.cos(angles)])
    visible = ((circles > 1) & (circles < size - 2)).all(axis=2).mean(axis=1)
    shares = np.array([_sectors_with_an_edge(points - centre, normals, radii) for centre in centres])
    shares = shares / np.maximum(visible, 0.5)
    chance = np.median(shares.max(axis=0)[visible >= 0.5]) if visible.max() >= 0.5 else 1  # high in a dense texture
    complete = radii[shares.max(axis=0) > chance + COMPLETE * (1 - chance)]
    if not len(complete) or chance > COMPLETE:
        return None
    radius = complete[complete >= RIM * complete[-1]][0]
    centre = centres[shares[:, radius - radii[0]].argmax()]
    distances = np.hypot(*(points - centre).T)
    is_radial = np.abs(((points - centre) * normals).sum(axis=1)) > RADIAL * distances
    on_it = points[is_radial & (np.abs(distances - radius - 1) <= 3)]
    # Kåsa's least squares for the centre; the radius keeps inside a rim that is a little oval.
    centre = np.linalg.lstsq(np.column_stack([2 * on_it, np.ones(len(on_it))]), np.square(on_it).sum(axis=1))[0][:2]
    return centre, float(np.quantile(np.hypot(*(on_it - centre).T), 0.1))


def _likeliest_centre(points: Array, normals: Array, radii: Array, size: Array) -> Array:
    """Find the centre by a Hough transform.

    Each edge votes for the places along its gradient, on a grid of half the detail.
    """
    steps = np.concatenate([-radii[::2], radii[::2]]).astype(np.float32)
    y, x = ((points[:, axis, None] + normals[:, axis, None] * steps) / 2 for axis in (0, 1))
    rows, columns = (size // 2).astype(int)
    inside = (y >= 0) & (y < rows) & (x >= 0) & (x < columns)
    votes = np.bincount(y[inside].astype(int) * columns + x[inside].astype(int), minlength=rows * columns)
    votes = votes.reshape(rows, columns)
    peaks = gaussian(votes, 1) - gaussian(votes, 6)
    return 2.0 * np.array(np.unravel_index(peaks.argmax(), peaks.shape)) + 1


def _sectors_with_an_edge(offsets: Array, normals: Array, radii: Array) -> Array:
    """For each radius, the share of the sectors in which a radial edge lies within a cell of it."""
    distances = np.hypot(*offsets.T)
    rings = np.rint(distances).astype(int) - radii[0]
    counts = (np.abs((offsets * normals).sum(axis=1)) > RADIAL * distances) & (rings >= 0) & (rings < len(radii))
    sectors = ((np.arctan2(*offsets[counts].T) + np.pi) / (2 * np.pi) * SECTORS).astype(int) % SECTORS
    has_edge = np.zeros((len(radii), SECTORS), np.uint8)
    has_edge[rings[counts], sectors] = 1
    return cv2.dilate(has_edge, np.ones((3, 1), np.uint8)).mean(axis=1)
