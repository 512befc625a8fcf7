"""SFFCM (Lei et al. 2019): fuzzy c-means on the mean colours of superpixels, each weighted by its area.

Colours are Lab for an RGB image, and the channels themselves for any other.
"""

from dataclasses import dataclass

import numpy as np

from segclust.clustering.cmeans import Sweep, iterate
from segclust.clustering.distance import Rule, point_distances
from segclust.clustering.samples import plain
from segclust.clustering.starts import weighted_start
from segclust.core.classwise import cheapest
from segclust.core.image import Array, Image
from segclust.core.scale import Scale
from segclust.core.tiles import Tile
from segclust.features.lab import WHITE, lab_colours
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene, class_type
from segclust.superpixels.adjacency import nearest_valid, region_sums
from segclust.superpixels.multiscale_gradient import gradient_superpixels

# A value far beyond `wild`, on the 0..1 scale, would drown every other gradient and its superpixel's mean.
LABELLING = {"wild": 2.0, "radii": 50, "settled": 1e-4, "weakest": 0.05}


@dataclass(frozen=True, eq=False)
class Superpixels:
    number: Array  # (*spatial,) each pixel's superpixel; 0 where invalid
    area: Array  # (n,) valid pixels, at least one
    values: Array  # (n, channels) means on the 0..1 scale
    colours: Array  # (n, channels) means of what is clustered


def fit(job: Job) -> Fit:
    parameters = job.parameters
    parts = (_superpixels(scene, job.scale, parameters["r1"], **LABELLING) for scene in job.scenes)
    area, values, colours = map(np.concatenate, zip(*((p.area, p.values, p.colours) for p in parts), strict=True))
    rule, centres = Rule(m=parameters["m"]), _start(job, colours, area)
    sweep = Sweep(plain(colours, len(centres), area), rule)
    found = iterate(sweep, centres, parameters["max_iter"], parameters["tol"])
    votes = rule.memberships(point_distances(colours, found.centres)) ** rule.m * area
    in_channels = votes @ values / votes.sum(axis=1, keepdims=True)
    return Fit(in_channels, {"colours": found.centres, **LABELLING}, {}, found.iterations, found.converged)


def _start(job: Job, colours: Array, area: Array) -> Array:
    assert job.clusters is not None
    init, seed, radius, wide = (job.parameters[name] for name in ("init", "seed", "radius", "wide"))
    if isinstance(init, list):
        given = job.scale.from_file(np.array(init)).astype(np.float32)
        return _colours(given, job.scale, job.excerpt.colour).astype(float)
    return weighted_start(colours, area, job.clusters, init, seed, None, radius, wide)


@dataclass(frozen=True, eq=False)
class SuperpixelLabeller:
    number: Array
    classes: Array  # of each superpixel
    memberships: Array  # (c, superpixels)
    halo: int = 0

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        number = self.number[tile.window]
        return self.classes[number], self.memberships[:, number.ravel()[soft]]


def labeller(fitted: Fitted, scene: Scene) -> SuperpixelLabeller:
    constants = {name: float(fitted.fit.state[name]) for name in LABELLING}
    superpixels = _superpixels(scene, fitted.scale, fitted.parameters["r1"], **constants)
    costs = point_distances(superpixels.colours, fitted.fit.state["colours"])
    memberships = Rule(m=fitted.parameters["m"]).memberships(costs).astype(np.float32)
    return SuperpixelLabeller(superpixels.number, cheapest(costs).astype(class_type(len(costs))), memberships)


def _colours(values: Array, scale: Scale, is_rgb: bool) -> Array:
    return lab_colours(values, scale) / WHITE if is_rgb else values


def _superpixels(scene: Scene, scale: Scale, first_radius: int, **constants: float) -> Superpixels:
    key = ("sffcm", first_radius, scale.span, *scale.low, *constants.values())
    return scene.once(key, lambda: _find_superpixels(scene.image, scale, first_radius, **constants))


def _find_superpixels(
    image: Image, scale: Scale, first_radius: int, wild: float, radii: float, settled: float, weakest: float
) -> Superpixels:
    block = image.read_all()
    values = np.moveaxis(scale.planes(block), 0, -1)
    values = values if block.valid is None else values[nearest_valid(block.valid)]
    colours = np.clip(_colours(values, scale, image.colour), -wild, wild)
    number = gradient_superpixels(
        np.moveaxis(colours, -1, 0), range(first_radius, first_radius + int(radii)), settled, weakest
    )
    if block.valid is not None:
        number[block.valid] = np.unique(number[block.valid], return_inverse=True)[1]
        number[~block.valid] = -1
    area = np.bincount(number[number >= 0])
    means = (region_sums(number, planes) / area[:, None] for planes in (values, colours))
    return Superpixels(np.maximum(number, 0), area, *means)
