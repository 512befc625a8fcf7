"""The default method: one sample, a table of candidates, and a learned score that chooses (see docs/auto.md)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from segclust.clustering.kmeans import kmeans, nearest
from segclust.clustering.starts import completed
from segclust.core.errors import SegclustError
from segclust.core.image import Array
from segclust.segmentation.count import choose_count
from segclust.segmentation.engine import Fit, Job, Suggestion
from segclust.segmentation.methods.auto import wording
from segclust.segmentation.methods.auto.candidates import MOST_CLASSES, Candidates, list_candidates
from segclust.segmentation.methods.auto.cuts import CUTS
from segclust.segmentation.methods.auto.descriptors import describe
from segclust.segmentation.methods.auto.image_descriptors import describe_detail, describe_image
from segclust.segmentation.methods.auto.noise_models import NOISE_MODELS, NoiseModel, fit_noise_model, noise_descriptors
from segclust.segmentation.methods.auto.partition import Partition
from segclust.segmentation.methods.auto.ranking import Choice, alternatives, choose
from segclust.segmentation.methods.auto.score import expected_loss, fitted_score
from segclust.segmentation.methods.auto.views import VIEWS, Viewer
from segclust.segmentation.steps.classifiers import nearest_level
from segclust.segmentation.steps.step_labeller import labeller

__all__ = ["fit", "labeller", "suggest"]

LEAST_PIXELS, LEAST_SIDE = 256, 8  # less tells nothing about neighbours
VALUES = 4096  # that are looked at where neighbours are not
AS_THEY_ARE = ("brightness", "clipped", "component", "channels")  # the views of features, which the user has chosen
COUNT_INDEX = "expected loss"
LEAST_GAIN = 0.06  # a noise model is slow, so it must promise to lower the loss by about this share


@dataclass(frozen=True, eq=False)
class Scored:
    candidates: Candidates
    outputs: Array  # (candidates, outputs) of the score's networks

    @property
    def scores(self) -> Array:
        return self.outputs[:, 0]


def fit(job: Job) -> Fit:
    if _needs_no_choice(job):
        return _by_value(job)
    if not (scored := _scored(job)):
        count = None if job.clusters else {"index": COUNT_INDEX, "chosen": 1, "values": {}}
        return replace(
            _by_value(replace(job, clusters=1)), parameters={"model": "blank"}, count=count, notes=wording.BLANK
        )
    if not len(scored.scores):  # it has fewer levels than classes
        return _by_value(job)
    choice, candidates = _chosen(scored, job), scored.candidates
    partition = Partition.of(candidates, choice.row)
    if (job.clusters or 0) > len(partition.levels):
        partition = Partition.by_kmeans(partition.sample, partition.plane, job.clusters or 0)
    partition = partition.shifted(job.parameters["shift"] or 0)
    plane, noise_model = partition.plane, _noise_model(partition, job)
    steps = fit_noise_model(noise_model, partition) if noise_model else partition.steps
    name = noise_model.name if noise_model else "smooth" if plane.blur else "clean"
    doubt = fitted_score().doubt(scored.outputs[choice.row], choice.risk)
    return Fit(
        partition.centres,
        parameters={"model": name, "view": plane.view, "blur": plane.blur, "cut": CUTS[candidates.cut[choice.row]]},
        iterations=1,
        count=None if job.clusters else _count_evidence(scored, choice),
        steps=tuple(steps),
        notes=wording.notes(candidates, choice, doubt, noise_model, job.features),
    )


def suggest(job: Job, count: int) -> list[Suggestion]:
    """Up to `count` results that differ from the default's and from each other, the likeliest first."""
    if _needs_no_choice(job) or not (scored := _scored(job)) or not len(scored.scores):
        return []
    rows = alternatives(scored.candidates, scored.scores, _chosen(scored, job).row, count)
    return wording.suggestions(scored.candidates, rows)


def _scored(job: Job) -> Scored | None:
    """None for an image that holds nothing but noise."""
    viewer = job.once(("viewer", job.clusters), lambda: Viewer(job.excerpt, job.scale, job.clusters))
    suitable = [name for name, view in VIEWS.items() if view.suits(viewer)]
    for name, known in (("view", suitable), ("cut", CUTS)):
        if job.parameters[name] not in (None, *known):
            raise SegclustError(f"this image has no {name} {job.parameters[name]!r}. Choose from: {' '.join(known)}.")
    views = [name for name in suitable if name == job.parameters["view"] or _is_in_question(name, job)]
    view, blur = job.parameters["view"], job.parameters["blur"]
    further = None if view and blur in VIEWS[view].blurs else blur
    count = job.clusters and min(job.clusters, MOST_CLASSES)
    return job.once(("scored", job.clusters, further, *views), lambda: _judged(viewer, count, views, further))


def _judged(viewer: Viewer, count: int | None, views: list[str], blur: float | None) -> Scored | None:
    score, image = fitted_score(), describe_image(viewer)
    candidates = list_candidates(viewer, count, views, blur)
    if not len(candidates.count):
        return Scored(candidates, np.zeros((0, 1)))
    outputs = score.candidates(describe(candidates, image))
    is_empty = score.emptiness(np.r_[image, describe_detail(viewer), outputs[:, 0].min()][None]).item() > 0
    return None if is_empty else Scored(candidates, outputs)


def _is_in_question(name: str, job: Job) -> bool:
    """Whether a view can give what the user has asked for."""
    if job.features:
        return name in AS_THEY_ARE
    view, foreground = VIEWS[name], job.parameters["foreground"]
    return (view.portable or len(job.scenes) == 1) and (foreground is None or foreground in view.shows)


def _chosen(scored: Scored, job: Job) -> Choice:
    """The best of the candidates that the user's parameters leave. A wish that none can meet is passed over."""
    candidates, wanted = scored.candidates, dict(job.parameters)
    if (job.clusters or 0) > MOST_CLASSES and not wanted["view"]:  # k-means will divide it, and needs all channels
        wanted["view"] = "channels" if candidates.viewer.channels > 1 else "brightness"
    columns = {
        "view": candidates.view,
        "blur": np.array([plane.blur for plane in candidates.planes])[candidates.plane],
        "cut": np.array(CUTS)[candidates.cut],
    }
    allowed = np.ones(len(scored.scores), bool)
    for name, column in columns.items():
        if wanted[name] is not None and (narrower := allowed & (column == wanted[name])).any():
            allowed = narrower
    return choose(candidates, scored.scores, np.flatnonzero(allowed))


def _noise_model(partition: Partition, job: Job) -> NoiseModel | None:
    if not VIEWS[partition.plane.view].flat or job.parameters["blur"] is not None or job.parameters["shift"]:
        return None
    (changes,) = fitted_score().noise_models(noise_descriptors(partition)[None])
    return NOISE_MODELS[changes.argmin()] if changes.min() < -LEAST_GAIN else None


def _count_evidence(scored: Scored, choice: Choice) -> dict[str, Any]:
    counts = scored.candidates.count
    losses = {
        int(count): round(float(expected_loss(scored.scores[counts == count].min())), 1) for count in np.unique(counts)
    }
    return {"index": COUNT_INDEX, "chosen": int(counts[choice.row]), "values": losses}


def _needs_no_choice(job: Job) -> bool:
    """Whether the image is tiny or constant, or each of its values can have a class of its own, as in a drawing."""
    is_tiny = job.excerpt.size < LEAST_PIXELS or sorted(job.excerpt.block.shape)[-2] < LEAST_SIDE
    if job.clusters == 1 or not job.scale.variance or is_tiny:
        return True
    if not job.clusters:
        return False
    values = job.excerpt.values(max(VALUES, 8 * job.clusters))
    mixed = job.scale.apply(values.T).T @ np.sqrt(np.arange(2, values.shape[1] + 2))
    return len(np.unique(mixed[::16])) <= job.clusters and len(np.unique(mixed)) <= job.clusters


def _by_value(job: Job) -> Fit:
    """The nearest centre, with no regard to neighbours."""
    count = None if job.clusters else choose_count(job.excerpt, job.scale)
    clusters = job.clusters or (count or {})["chosen"]
    points = job.scale.apply(job.excerpt.values(max(VALUES, 8 * clusters)).T)
    centres = kmeans(points, clusters)
    if len(centres) < clusters:  # a rare value may lie between the samples
        centres = completed(centres, job.scale.apply(job.excerpt.values(job.excerpt.size).T).T, clusters)
    variance = float(np.square(points - centres[nearest(points, centres)].T).mean())
    return Fit(
        centres,
        parameters={"model": "clean"},
        iterations=1,
        count=count and count | {"chosen": len(centres)},
        steps=(nearest_level(centres, max(variance, 1e-6)),),
        notes=wording.BY_VALUE,
    )
