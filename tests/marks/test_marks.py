"""The default method with marks, on generated scenes whose truth is known."""

import pickle

import numpy as np
import pytest
from scipy import ndimage, stats

import segclust
from segclust.clustering import mixture
from segclust.core.image import ArrayImage
from segclust.core.scale import Scale
from segclust.parallel.workers import Workers
from segclust.segmentation.miniature import interpolate, shrink

ALGOS = ["auto", "ssgc", "ssgck"]


def noise(shape, sigma):
    return np.random.default_rng(0).normal(0, sigma, shape)


def twins(height):
    """Two discs of one colour on a plain ground, of which only one is the object."""
    y, x = np.mgrid[:height, : 2 * height] / height
    left, right = (np.hypot(y - 0.5, x - centre) < 0.3 for centre in (0.5, 1.5))
    image = np.where((left | right)[..., None], [200, 60, 50], [70, 130, 90]) + noise((*y.shape, 3), 8)
    marks = np.zeros(y.shape, np.uint8)
    marks[height // 2, (np.abs(x[0] - 0.5) < 0.15)] = 7
    marks[height // 2, (np.abs(x[0] - 1.5) < 0.15)] = marks[height // 10, (np.abs(x[0] - 1) < 0.3)] = 3
    return image.clip(0, 255).astype(np.uint8), marks, np.where(left, 7, 3)


def particles(shape, sigma):
    """Many bright particles in noise, with marks in only one corner."""
    field = ndimage.gaussian_filter(np.random.default_rng(1).normal(size=shape), 2.5)
    truth = 1 + (field > 0.8 * field.std())
    marks, corner = np.zeros(shape, np.uint8), (*[shape[0] // 2] * (len(shape) - 2), slice(30), slice(30))
    marks[corner] = truth[corner] * (np.abs(field / field.std() - 0.8) > 0.5)[corner]
    return truth + noise(shape, sigma), marks, truth


def accuracy(result, truth):
    return np.mean(result.labels == truth)


def test_position_tells_apart_two_things_that_look_alike():
    image, marks, truth = twins(60)
    assert accuracy(segclust.segment(image, marks=marks, channel_axis=-1), truth) > 0.995


def test_a_large_picture_gets_borders_true_to_the_pixel_whatever_the_threads():
    image, marks, truth = twins(600)
    one, two = (segclust.segment(image, marks=marks, channel_axis=-1, jobs=jobs) for jobs in (1, 2))
    assert np.count_nonzero(one.labels != truth) < 300  # the border is 1100 pixels long, and a cell 5 wide
    np.testing.assert_array_equal(one.labels, two.labels)
    np.testing.assert_array_equal(np.array([3, 7])[one.memberships.argmax(axis=0)], one.labels)


@pytest.mark.parametrize("shape", [(90, 90), (560, 200), (20, 50, 50)])
def test_a_class_is_found_where_it_recurs_unmarked_in_noise(shape):
    image, marks, truth = particles(shape, 0.4)
    result = segclust.segment(image, marks=marks, channel_axis=None)
    assert result.report["parameters"]["locality"] < 0.3
    assert accuracy(result, truth) > 0.95 > 0.9 > np.mean(1 + (image > 1.5) == truth)


def test_single_pixels_survive_in_a_clean_scene():
    truth = np.random.default_rng(0).integers(1, 4, (40, 40))
    marks = np.zeros_like(truth)
    marks[::8, ::8] = truth[::8, ::8]
    assert accuracy(segclust.segment(truth + noise(truth.shape, 0.05), marks=marks), truth) > 0.99


def test_two_points_a_class_label_fields_whose_spectra_overlap():
    generator = np.random.default_rng(0)
    truth = np.add(*np.indices((60, 60))) // 24 + 1
    crops = 1 + generator.normal(0, 0.03, (6, 40))
    light = 1 + 3 * ndimage.gaussian_filter(generator.normal(size=truth.shape), 6)
    cube = crops[truth] * light[..., None] + noise((60, 60, 40), 0.06)
    marks = np.zeros_like(truth)
    for k in range(1, 6):
        marks.flat[generator.choice(np.flatnonzero(truth == k), 2, replace=False)] = k
    ours, spectral = (segclust.segment(cube, algo=algo, marks=marks, channel_axis=-1) for algo in ("auto", "ssgck"))
    assert accuracy(ours, truth) > 0.97 > 0.8 > accuracy(spectral, truth)


def test_a_volume_keeps_two_like_balls_apart():
    z, y, x = np.indices((12, 24, 48))
    left, right = ((2 * z - 12) ** 2 + (y - 12) ** 2 + (x - centre) ** 2 < 81 for centre in (12, 36))
    marks = np.zeros(z.shape, int)
    marks[6, 9:15, 12], marks[6, 9:15, 36], marks[6, 1, 5:43] = 2, 3, 1
    result = segclust.segment((left | right) + noise(z.shape, 0.3), marks=marks, spacing=(2, 1, 1))
    assert accuracy(result, 1 + left + 2 * right) > 0.99


def test_features_let_marks_pick_out_a_texture():
    truth = 1 + (np.indices((96, 96))[1] >= 48)
    image = np.where(truth == 1, *np.sin(np.indices(truth.shape) * 1.3)) + noise(truth.shape, 0.2)
    marks = np.zeros_like(truth)
    marks[20:40, 10], marks[60:80, 55] = 1, 2
    assert accuracy(segclust.segment(image, marks=marks, features="texture"), truth) > 0.9


@pytest.mark.parametrize("algo", ALGOS)
def test_marks_are_kept_even_where_they_disagree_with_the_image(algo):
    image, marks, _ = twins(30)
    marks[0, 0] = 7
    result = segclust.segment(image, algo=algo, marks=marks, channel_axis=-1)
    np.testing.assert_array_equal(result.labels[marks > 0], marks[marks > 0])
    np.testing.assert_allclose(result.memberships.sum(axis=0), 1, atol=1e-5)


@pytest.mark.parametrize("options", [{"locality": 0.5}, {}, {"algo": "ssgck"}])
def test_masked_pixels_and_the_marks_on_them_have_no_say(options):
    image, marks, _ = twins(40 if "algo" in options else 130)
    mask = np.ones(marks.shape, bool)
    mask[:, :3] = mask[-9:-6] = False  # this also cuts off a strip that has no marks
    spoiled, stray = np.where(mask[..., None], image, 255), np.where(mask, marks, 7)
    first, second = (
        segclust.segment(values, marks=strokes, mask=mask, channel_axis=-1, **options)
        for values, strokes in ((image, marks), (spoiled, stray))
    )
    np.testing.assert_array_equal(first.memberships, second.memberships)
    assert not first.labels[~mask].any()
    assert np.mean(first.labels[-6:, 3:] == 3) > 0.9


@pytest.mark.parametrize("algo", ALGOS)
def test_units_do_not_change_the_labels(algo):
    image, marks, _ = particles((50, 50), 0.3)
    plain, other = (segclust.segment(values, algo=algo, marks=marks) for values in (image, image * 900 - 4000))
    assert np.mean(plain.labels == other.labels) > 0.995


@pytest.mark.parametrize("algo", ALGOS)
@pytest.mark.parametrize("image", [np.ones((1, 2)), np.zeros((6, 6)), np.arange(9.0)[:, None]])
@pytest.mark.filterwarnings("error")
def test_tiny_and_constant_images_are_labelled(algo, image):
    marks = np.zeros(image.shape, int)
    marks.flat[[0, -1]] = 1, 2
    result = segclust.segment(image, algo=algo, marks=marks)
    assert set(result.labels.flat) == {1, 2}
    assert np.isfinite(result.memberships).all()


@pytest.mark.parametrize("algo", ALGOS)
def test_the_fit_can_be_sent_to_another_process(algo):
    image, marks, _ = twins(20)
    model = segclust.segment(image, algo=algo, marks=marks, channel_axis=-1).model
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).centres, model.centres)


def test_a_miniature_holds_the_means_of_the_valid_pixels_and_interpolates_back():
    y, x = np.indices((600, 90))
    ramp, valid = y + 2.0 * x, y >= 60
    small = shrink(ArrayImage(ramp[..., None], valid), Scale(np.zeros(1), 1.0, 1.0), Workers(), 1350)
    assert (small.lattice.corner.tolist(), small.lattice.sides.tolist()) == ([56, 0], [7, 7])
    np.testing.assert_allclose(small.planes[0, 0, :2], [ramp[60:63, :7].mean(), ramp[60:63, 7:14].mean()])
    window = np.s_[500:560, 10:70]
    cells, weights = small.lattice.around(window, 1)
    np.testing.assert_allclose(interpolate(small.planes[:, *cells], weights)[0], ramp[window], rtol=1e-5)


def test_probabilities_are_those_of_students_t():
    generator = np.random.default_rng(0)
    examples = [generator.normal(centre, spread, (2, 200)) for centre, spread in ((0, 1), (3, 2))]
    points = generator.normal(1, 3, (2, 50))
    bells = [stats.multivariate_t(own.mean(axis=1), np.cov(own, bias=True), mixture.FREEDOM) for own in examples]
    densities = np.array([bell.pdf(points.T) for bell in bells])
    probabilities = mixture.Mixture.of(examples, 1, pooling=0, roundness=1).probabilities(points)
    np.testing.assert_allclose(probabilities, densities / densities.sum(axis=0), atol=1e-5)


@pytest.mark.parametrize("options", [{"locality": 0}, {"locality": 1}, {"algo": "ssgck"}])
def test_centres_are_the_means_of_the_classes_not_of_their_marks(options):
    image = np.tile(np.r_[0:20, 100:120], (20, 1))
    marks = np.zeros_like(image)
    marks[5:15, 0], marks[5:15, -1] = 1, 2
    np.testing.assert_allclose(segclust.segment(image, marks=marks, **options).centres, [[9.5], [109.5]], atol=0.5)


def striped_fields(seed):
    """Diagonal fields at successive stages of growth, with rows, and two points in each."""
    generator = np.random.default_rng(seed)
    across = np.add(*np.indices((70, 70)))
    truth = np.searchsorted([35, 55, 67, 85, 100], across) + 1
    soil, leaf = ndimage.gaussian_filter1d(generator.normal(size=(2, 60)), 3)
    vigour = ndimage.gaussian_filter(generator.normal(size=truth.shape), 7)
    cover = 0.1 * truth + 0.04 * np.sin(1.3 * across) + 0.6 * vigour
    cube = soil + cover[..., None] * leaf + generator.normal(0, 0.002, (7, 60))[truth] + noise((70, 70, 60), 0.005)
    marks = np.zeros_like(truth)
    for k in range(1, 7):
        marks.flat[generator.choice(np.flatnonzero(truth == k), 2, replace=False)] = k
    return cube, marks, truth


def test_striped_fields_are_labelled_from_any_draw_of_two_points():
    for cube, marks, truth in map(striped_fields, range(6)):
        assert accuracy(segclust.segment(cube, marks=marks, channel_axis=-1), truth) > 0.98
