"""`auto` with marks: classes grow from their marks as regions, or are recognised as materials. See docs/marks.md."""

from dataclasses import dataclass, replace

import numpy as np

from segclust.clustering.mixture import log_odds
from segclust.core.classwise import largest
from segclust.core.image import Array
from segclust.core.scale import Scale
from segclust.core.tiles import Tile
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Fit, Fitted, Job, Positions, Scene, TileLabeller
from segclust.segmentation.excerpt import take_excerpt
from segclust.segmentation.marked_scenes import marked_values
from segclust.segmentation.methods.seeded.cell_chances import Regions
from segclust.segmentation.methods.seeded.growing import emphasised, grow_regions
from segclust.segmentation.methods.seeded.locality import estimate_locality
from segclust.segmentation.methods.seeded.marked_pixels import take_sample
from segclust.segmentation.methods.seeded.materials import Materials
from segclust.segmentation.methods.seeded.paths import Graph
from segclust.segmentation.methods.seeded.projection import Variation
from segclust.segmentation.methods.seeded.teaching import teach
from segclust.segmentation.miniature import shrink
from segclust.segmentation.steps.step_labeller import StepLabeller

CELLS = {2: 30_000, 3: 100_000}  # in the miniature of a picture and of a volume
MARKED, UNMARKED = 16_000, 8000  # the most pixels in the sample
# Neighbouring fields differ in faint ways, while materials are what makes a scene vary most.
REGION_DAMPING, MATERIAL_DAMPING = 0.002, 2


def fit(job: Job) -> Fit:
    return teach(job)


def adapt(fitted: Fitted, scene: Scene, workers: Workers) -> Fit:
    taught, values = fitted.fit, marked_values(scene)
    if len(values) < len(fitted.mark_values):
        return taught
    excerpt = take_excerpt([scene.image], workers)
    own = _follow(
        Job(fitted.method, fitted.parameters, len(values), None, [scene], excerpt, fitted.scale, workers, values)
    )
    return replace(taught, centres=own.centres, state={**taught.state, **own.state}, parameters=own.parameters)


def _follow(job: Job) -> Fit:
    image = job.scenes[0].image
    sample = take_sample(job, MARKED, UNMARKED)
    small = shrink(image, job.scale, job.workers, CELLS[len(image.shape)])
    graph, cells = Graph.of(small.valid), small.lattice.cells_at(sample.places)
    seeds = [np.unique(cells[sample.classes == k]) for k in range(len(job.mark_values))]
    variation = Variation.of(small, sample, graph.pairs)
    keen, plain = variation.projection(REGION_DAMPING), variation.projection(MATERIAL_DAMPING)
    features = keen(small.planes)
    rows = graph.denoised(features.reshape(len(features), -1))
    contrasts = graph.contrasts(emphasised(rows, seeds))
    locality = job.parameters["locality"]
    if locality is None:
        locality = estimate_locality(graph, rows, contrasts, cells, sample, plain)
    regions = materials = None
    sampled = np.zeros((len(seeds), len(cells)), np.float32)  # the evidence at the sample, for the centres
    if locality > 0:
        memberships = grow_regions(graph, rows, graph.aligned(contrasts), seeds)
        regions = Regions.of(small, memberships, keen, job.scale)
        sampled += locality * log_odds(memberships[:, cells])
    if locality < 1:
        materials = Materials.of(job, sample, plain)
        sampled += (1 - locality) * log_odds(materials.chances(sample.softened.T))
    state = {"labeller": Blend(job.scale, locality, regions, materials)}
    return Fit(sample.centres(largest(sampled)), state, {"locality": locality})


def labeller(fitted: Fitted, scene: Scene) -> TileLabeller:
    own = scene.marks and fitted.fit.state.get("labeller")
    return own or StepLabeller(fitted.scale, fitted.fit.steps)


@dataclass(frozen=True, eq=False)
class Blend:
    """Weighs the two accounts of a pixel by `locality`. One that has no weight is None."""

    scale: Scale
    locality: float
    regions: Regions | None
    materials: Materials | None

    @property
    def halo(self) -> int:
        return sum(part.halo for part in (self.regions, self.materials) if part)

    def __call__(self, tile: Tile, soft: Positions) -> tuple[Array, Array]:
        if self.regions:
            chances = self.regions.chances(tile)
        if self.materials:
            evidence = (1 - self.locality) * log_odds(self.materials.chances(self.scale.planes(tile.block)))
            if self.regions:
                evidence += self.locality * log_odds(chances)
            chances = self.materials.agreed(evidence, tile.block.valid)
        core = chances[:, *tile.core]
        rows = core.reshape(len(core), -1)
        return largest(rows).reshape(core.shape[1:]), rows[:, soft]
