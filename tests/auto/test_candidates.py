"""The sample, the views and the cuts, against what they stand for."""

import numpy as np
import pytest
from skimage import data
from skimage.filters import threshold_multiotsu

from segclust.core.classwise import largest
from segclust.core.image import ArrayImage
from segclust.core.tiles import grown, within
from segclust.features.steps import run_steps, total_halo
from segclust.segmentation.excerpt import whole
from segclust.segmentation.methods.auto.candidates import list_candidates
from segclust.segmentation.methods.auto.cuts import CUTS
from segclust.segmentation.methods.auto.partition import Partition
from segclust.segmentation.methods.auto.ranking import differences
from segclust.segmentation.methods.auto.views import VIEWS, Viewer


def candidates_of(image, count, mask=None):
    excerpt = whole(ArrayImage(np.atleast_3d(image), mask, colour=image.shape[2:] == (3,)))
    return list_candidates(Viewer(excerpt, excerpt.scale, count), count, VIEWS)


@pytest.fixture(scope="module", params=["colour", "masked bands"])
def candidates(request):
    image = data.immunohistochemistry()[:400, :400]
    if request.param == "colour":
        return candidates_of(image, None)
    return candidates_of(np.dstack([image, image[::-1]]), None, np.hypot(*np.mgrid[-200:200, -200:200]) < 190)


def scaled(sample):
    return sample.clip(sample.scale.planes(sample.excerpt.block)), sample.excerpt.block.valid


def test_a_view_is_judged_on_what_its_steps_will_give(candidates):
    sample = candidates.viewer.sample
    assert len({plane.view for plane in candidates.planes}) >= len(VIEWS) - 2
    for plane in candidates.planes:
        labelled = run_steps(plane.steps, *scaled(sample))[:, *sample.places]
        assert np.abs(labelled - plane.values).mean() < 0.2 * plane.values.std(), plane.view


def test_every_views_halo_is_wide_enough(candidates):
    (planes, valid), window = scaled(candidates.viewer.sample), (slice(176, 224),) * 2
    for plane in candidates.planes:
        outer = grown(window, total_halo(plane.steps), planes.shape[1:])
        part = run_steps(plane.steps, planes[:, *outer], valid if valid is None else valid[outer])
        wanted = run_steps(plane.steps, planes, valid)[:, *window]
        np.testing.assert_allclose(part[:, *within(window, outer)], wanted, atol=1e-4, err_msg=plane.view)


def test_a_partition_labels_the_points_as_its_candidate_did(candidates):
    for row in range(0, len(candidates.count), 7):
        partition = Partition.of(candidates, row)
        assert np.mean(largest(partition.classifier(partition.plane.values)) == candidates.classes(row)) > 0.995


def test_differences_are_dice_losses(candidates):
    rows = np.flatnonzero(candidates.count == 2)[[0, 2]]
    one, other = (candidates.classes(row) for row in rows)
    dice = [
        2 * candidates.weights @ ((one == k) & (other == k)) / (candidates.weights @ (1 * (one == k) + (other == k)))
        for k in (0, 1)
    ]
    np.testing.assert_allclose(differences(candidates, rows), (1 - np.mean(dice)) * (1 - np.eye(2)), atol=1e-4)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_otsus_cut_is_that_of_scikit_image(count):
    image = data.camera()
    found = candidates_of(image, count)
    (row,) = np.flatnonzero((found.plane == 0) & (found.cut == CUTS.index("otsu")))
    partition = Partition.of(found, row)
    classes = largest(run_steps(partition.steps, *scaled(partition.sample)))
    assert np.mean(classes == np.digitize(image, threshold_multiotsu(image, count), right=True)) > 0.97


def test_the_sample_sees_a_rare_thing_and_weighs_it_truly(regions, rng):
    truth = regions(2, (200, 200), 12).repeat(5, 0).repeat(5, 1)
    truth[500:510, 300:310] = 3
    sample = candidates_of(rng.normal(truth, 0.05), 2).viewer.sample
    found = truth[tuple(sample.places)]
    assert np.count_nonzero(found == 3) >= 4  # an even sample would hold none
    np.testing.assert_allclose(np.bincount(found, sample.weights), np.bincount(truth.ravel()) / truth.size, rtol=0.6)
    assert sample.weights @ (found == 1) == pytest.approx(np.mean(truth == 1), abs=0.04)
