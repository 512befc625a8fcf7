"""Labels an image that has marks of its own: by how its classes look, and by the way to their marks."""

from dataclasses import dataclass, replace

import numpy as np

from segclust.clustering.mixture import log_odds
from segclust.core.classwise import largest, softmax
from segclust.core.image import Array
from segclust.core.tiles import Tile, grown, within
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene
from segclust.segmentation.excerpt import take_excerpt
from segclust.segmentation.marked_scenes import marked_values
from segclust.segmentation.methods.seeded.cell_chances import Regions
from segclust.segmentation.methods.seeded.growing import emphasised, grow_regions
from segclust.segmentation.methods.seeded.locality import estimate_locality
from segclust.segmentation.methods.seeded.paths import Graph
from segclust.segmentation.methods.seeded.projection import noise_fraction
from segclust.segmentation.methods.seeded.recogniser import Recogniser, decided
from segclust.segmentation.methods.seeded.teaching import Taught, teach
from segclust.segmentation.miniature import shrink

CELLS = {2: 30_000, 3: 100_000}  # in the miniature of a picture and of a volume
FEW = 0.25  # marks that are fewer than this share of a taught image's usual ones only correct the model


def follow(fitted: Fitted, scene: Scene, workers: Workers) -> Fit:
    """The image's own marks decide between the classes that they show, and the model finds any others."""
    values, model = marked_values(scene), fitted.fit
    rows, centres, own, locality, say = np.searchsorted(fitted.mark_values, values), model.centres.copy(), None, 0.0, 0
    if len(values) > 1:
        deep = model.state["deep"] is not None
        taught = scene.once(("taught", deep), lambda: teach(_own_job(fitted, scene, workers, deep)))
        own, means = _blend(taught, fitted.parameters["locality"])
        centres[rows], locality = fitted.scale.from_file(taught.job.scale.to_file(means)), own.locality
        say = min(taught.fit.state["marks"] / (FEW * model.state["marks"]), 1)
    complete = own if say == 1 and len(rows) == len(centres) else None
    labeller = complete or Completed(Recogniser.of(fitted, scene.image, workers), own, rows, say)
    state, parameters = {**model.state, "labeller": labeller}, {**model.parameters, "locality": locality}
    return replace(model, centres=centres, state=state, parameters=parameters)


def _own_job(fitted: Fitted, scene: Scene, workers: Workers, deep: bool) -> Job:
    excerpt, values = take_excerpt([scene.image], workers), marked_values(scene)
    return Job(
        fitted.method, fitted.parameters, len(values), None, [scene], excerpt, excerpt.scale, workers, values, deep=deep
    )


def _blend(taught: Taught, locality: float | None) -> tuple["Blend", Array]:
    """With the classes' means."""
    job, committee, lesson = taught.job, taught.committee.plain(), taught.lessons[0]
    sample, image, regions = lesson.sample, job.scenes[0].image, None
    odds = committee.vote(lesson.rows)
    if locality != 0:
        small = shrink(image, job.scale, job.workers, CELLS[len(image.shape)])
        graph, cells = Graph.of(small.valid), small.lattice.cells_at(sample.places)
        seeds = [np.unique(cells[sample.classes == k]) for k in range(len(job.mark_values))]
        projection = noise_fraction(small, sample, graph.pairs)
        features = projection(small.planes)
        rows = graph.denoised(features.reshape(len(features), -1))
        contrasts = graph.contrasts(emphasised(rows, seeds))
        memberships = grow_regions(graph, rows, graph.aligned(contrasts), seeds)
        by_region = log_odds(memberships[:, cells])
        if locality is None:
            held_out = taught.fit.state["held_out"]
            locality = estimate_locality(graph, rows, contrasts, cells, sample, odds, by_region, held_out)
        regions = Regions.of(small, memberships, projection, job.scale) if locality else None
        odds = (1 - locality) * odds + locality * by_region
    blend = Blend(Recogniser(job.scale, (taught.tones, lesson.look.clip), committee, lesson.deep), regions, locality)
    return blend, sample.centres(largest(odds))


@dataclass(frozen=True, eq=False)
class Blend:
    """Weighs the two accounts of a pixel by `locality`."""

    recogniser: Recogniser
    regions: Regions | None
    locality: float

    @property
    def halo(self) -> tuple[int, ...]:
        step = self.recogniser.committee.factors
        near = -(-self.regions.halo // step) * step if self.regions else 0
        return tuple(np.maximum(self.recogniser.halo, near).tolist())

    @property
    def held_planes(self) -> int:
        return self.recogniser.held_planes

    def odds(self, tile: Tile) -> Array:
        if not self.regions:
            return self.recogniser.odds(tile)
        near = within(outer := grown(tile.window, self.regions.halo, tuple(s.stop for s in tile.outer)), tile.outer)
        small = Tile(tile.window, outer, tile.block[near])
        odds = log_odds(self.regions.chances(small)[:, *small.core])
        odds *= self.locality / self.recogniser.committee.temperature
        return odds if self.locality == 1 else odds + np.float32(1 - self.locality) * self.recogniser.odds(tile)

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        return decided(self.odds(tile), soft)


@dataclass(frozen=True, eq=False)
class Completed:
    """A model, whose chance of the classes in `rows` is shared out again as far as the image's own marks have a say."""

    model: Recogniser
    own: Blend | None
    rows: Array
    say: float

    @property
    def halo(self) -> tuple[int, ...]:
        step = self.model.committee.factors
        halo = np.maximum(self.model.halo, self.own.halo if self.own else 0)
        return tuple((-(-halo // step) * step).tolist())

    @property
    def held_planes(self) -> int:
        return self.model.held_planes

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        if not self.own:
            return self.model(tile, soft)
        chances = softmax(self.model.odds(tile))
        marked = chances[self.rows]
        chances[self.rows] = (1 - self.say) * marked + self.say * marked.sum(0) * softmax(self.own.odds(tile))
        return largest(chances), chances.reshape(len(chances), -1)[:, soft]
