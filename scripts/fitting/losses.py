"""For one image whose classes are known: the descriptors of its candidates, and how wrong each one is."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from segclust.core.classwise import largest
from segclust.core.image import ArrayImage
from segclust.features.steps import run_steps
from segclust.parallel.workers import Workers
from segclust.segmentation.excerpt import take_wide_excerpt
from segclust.segmentation.methods.auto.candidates import MOST_CLASSES, list_candidates
from segclust.segmentation.methods.auto.cuts import cumulative
from segclust.segmentation.methods.auto.descriptors import describe
from segclust.segmentation.methods.auto.image_descriptors import describe_detail, describe_image
from segclust.segmentation.methods.auto.noise_models import NOISE_MODELS, fit_noise_model, noise_descriptors
from segclust.segmentation.methods.auto.partition import Partition
from segclust.segmentation.methods.auto.ranking import choose
from segclust.segmentation.methods.auto.views import VIEWS, Viewer


@dataclass(frozen=True)
class Table:
    """It also stands in for the candidates where `ranking.choose` needs them."""

    descriptors: np.ndarray  # (candidates, descriptors) float16
    losses: np.ndarray  # 100 x (1 - the true classes' mean Dice score)
    targets: np.ndarray  # likewise, but a class too many scores 0
    point_bins: np.ndarray
    plane: np.ndarray
    edges: np.ndarray
    count: np.ndarray
    weights: np.ndarray
    is_local: np.ndarray


def viewer_of(example, count=None, copies=1):
    """With several `copies` it is seen as a folder or a large image is: through a mosaic of patches."""
    image = ArrayImage(example.image, example.mask, colour=example.image.shape[-1] == 3)
    excerpt = take_wide_excerpt([image] * copies, Workers(1))
    return Viewer(excerpt, excerpt.scale, count)


def candidates_of(example, count_given):
    count = min(example.count, MOST_CLASSES) if count_given else None
    return list_candidates(viewer_of(example, count), count, VIEWS)


def emptiness_of(example, copies, count, network):
    """The descriptors of the image with its best score, and whether it is empty. None if it has no candidates."""
    viewer = viewer_of(example, count, copies)
    candidates, image = list_candidates(viewer, count, VIEWS), describe_image(viewer)
    if not len(candidates.count):
        return None
    best = network(describe(candidates, image))[:, 0].min()
    return np.r_[image, describe_detail(viewer), best].astype(np.float32), example.count == 1


def dice_total(shared):
    """The sum of the Dice scores of (found, true) classes, under their best matching."""
    dice = 2 * shared / np.maximum(shared.sum(0) + shared.sum(1)[:, None], 1e-12)
    return dice[linear_sum_assignment(-dice)].sum()


def table_of(example, count_given):
    """Losses are measured on the sample's points. None for an empty image."""
    if example.count < 2:
        return None
    candidates = candidates_of(example, count_given)
    truth = example.truth[tuple(candidates.viewer.sample.places)]
    running = cumulative(np.array([candidates.histograms.summed(truth == k) for k in np.unique(truth[truth > 0])]))
    shared = np.diff(running[:, candidates.plane[:, None], candidates.edges]).transpose(1, 2, 0)
    totals = np.array([dice_total(each) for each in shared])
    targets = 100 * (1 - totals / np.maximum(len(running), candidates.count))
    return Table(
        descriptors=describe(candidates, describe_image(candidates.viewer)).astype(np.float16),
        losses=np.float32(100 * (1 - totals / len(running))),
        targets=np.float32(targets),
        point_bins=candidates.point_bins,
        plane=candidates.plane.astype(np.int16),
        edges=candidates.edges.astype(np.int16),
        count=candidates.count.astype(np.int16),
        weights=np.float32(candidates.weights),
        is_local=candidates.is_local,
    )


def noise_model_losses(example, network):
    """The descriptors of the chosen candidate's noise, and its losses: as it is, and with each noise model.

    None if it takes no noise model.
    """
    if example.count < 2:
        return None
    candidates = candidates_of(example, count_given=True)
    scores = network(describe(candidates, describe_image(candidates.viewer)))[:, 0]
    row = choose(candidates, scores, np.arange(len(scores))).row
    if not VIEWS[candidates.planes[candidates.plane[row]].view].flat:
        return None
    partition, sample = Partition.of(candidates, row), candidates.viewer.sample
    block, scored, losses = sample.excerpt.block, example.truth > 0, []
    for steps in (partition.steps, *(fit_noise_model(model, partition) for model in NOISE_MODELS)):
        classes = largest(run_steps(steps, sample.scale.planes(block), block.valid))[scored].astype(int)
        sizes = candidates.count[row], int(example.truth.max()) + 1
        shared = np.bincount(classes * sizes[1] + example.truth[scored], minlength=np.prod(sizes)).reshape(sizes)
        losses.append(100 * (1 - dice_total(shared) / max(example.count, sizes[0])))
    return noise_descriptors(partition), np.array(losses)
