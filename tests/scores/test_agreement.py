import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from skimage import metrics as image_metrics
from sklearn import metrics

from segclust import SegclustError
from segclust.scores.agreement import agreement
from segclust.scores.contingency import Contingency
from segclust.scores.fidelity import ValueRange, entropy_bits, psnr


def score(labels, truth, **options):
    return agreement([Contingency.count(np.asarray(labels), np.asarray(truth))], **options)


def related_maps(seed, label_count, class_count, shape=(40, 50)):
    rng = np.random.default_rng(seed)
    truth = rng.integers(class_count, size=shape)
    copied = rng.integers(label_count, size=class_count)[truth]
    return 1 + np.where(rng.random(shape) < 0.6, copied, rng.integers(label_count, size=shape)), truth


@pytest.mark.parametrize(("label_count", "class_count"), [(2, 2), (3, 3), (7, 3), (3, 7), (1, 4), (300, 200)])
@pytest.mark.parametrize("seed", range(3))
def test_scores_equal_those_of_scikit_learn_and_scikit_image(seed, label_count, class_count):
    labels, truth = related_maps(seed, label_count, class_count)
    scores = score(labels, truth)
    table = metrics.cluster.contingency_matrix(labels.ravel(), truth.ravel())
    assert scores["accuracy"] == pytest.approx(table[linear_sum_assignment(-table)].sum() / truth.size)
    assert scores["ari"] == pytest.approx(metrics.adjusted_rand_score(truth.ravel(), labels.ravel()))
    assert scores["pri"] == pytest.approx(metrics.rand_score(truth.ravel(), labels.ravel()))
    assert scores["vi"] == pytest.approx(image_metrics.variation_of_information(truth, labels).sum())


@pytest.mark.parametrize(("label_count", "class_count"), [(4, 4), (6, 3), (3, 6)])
def test_dice_and_kappa_equal_scikit_learns_on_the_matched_labels(label_count, class_count):
    labels, truth = (part.ravel() for part in related_maps(5, label_count, class_count))
    rows, columns = linear_sum_assignment(-metrics.cluster.contingency_matrix(labels, truth))
    renamed = 100 + np.arange(label_count)
    renamed[rows] = columns
    matched, classes = renamed[labels - 1], range(class_count)
    scores = score(labels, truth)
    assert scores["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth, matched))
    assert scores["dice"] == pytest.approx(metrics.f1_score(truth, matched, labels=classes, average=None))
    recall = metrics.recall_score(truth, matched, labels=classes, average="macro")
    assert scores["average_accuracy"] == pytest.approx(recall)
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, matched, labels=classes, zero_division=0)
    assert (scores["precision"], scores["recall"]) == (pytest.approx(precision), pytest.approx(recall))
    headings = [*classes, *sorted(renamed[renamed >= 100])]
    assert scores["confusion"] == metrics.confusion_matrix(truth, matched, labels=headings)[:class_count].tolist()
    assert [label and renamed[label - 1] for label in scores["confusion_labels"]] == [
        heading if heading in renamed else None for heading in headings
    ]


def test_covering_equals_its_definition():
    labels, truth = related_maps(0, 5, 3)
    found = [labels == value for value in np.unique(labels)]
    true = [truth == value for value in np.unique(truth)]
    covering = sum(part.mean() * max((part & other).sum() / (part | other).sum() for other in found) for part in true)
    assert score(labels, truth)["covering"] == pytest.approx(covering)


@pytest.mark.parametrize(
    "values",
    [
        np.array([-128, 5, 127], np.int8),
        np.array([1, 40_000, 65_535], np.uint16),
        np.array([7, 1 << 24, 1 << 40]),
        np.array([-1.5, 0.25, 3e9]),
    ],
)
def test_the_values_that_name_classes_do_not_matter(values):
    labels, truth = related_maps(1, 3, 3)
    plain = score(labels, truth)
    renamed = {"truth_classes": values.tolist(), "confusion_labels": [values[k - 1] for k in plain["confusion_labels"]]}
    assert score(values[labels - 1], values[truth]) == plain | renamed


def test_tables_of_tiles_add_up_to_the_table_of_the_image():
    labels, truth = related_maps(2, 4, 5, shape=(700, 600))
    tiles = (Contingency.count(labels[top : top + 90], truth[top : top + 90]) for top in range(0, 700, 90))
    assert agreement([sum(tiles, Contingency())]) == score(np.asfortranarray(labels), np.asfortranarray(truth))


def test_unlabelled_and_ignored_pixels_are_left_out_and_counted():
    scores = score([0, 0, 1, 1, 2, 2, 2], [0, 9, 0, 0, 5, 5, 9], ignore=[9])
    assert (scores["accuracy"], scores["truth_classes"]) == (1, [0, 5])
    assert (scores["scored_pixels"], scores["unlabelled_pixels"], scores["ignored_pixels"]) == (4, 1, 2)
    assert score([0, 0, 1, 1], [4, 4, 4, 5], unlabelled=None)["accuracy"] == 0.75


def test_without_matching_a_label_must_equal_the_truth():
    scores = score([1, 1, 2, 2, 7], [2, 2, 2, 1, 3], match=False)
    assert (scores["accuracy"], scores["dice"]) == (0.2, [0, 0.4, 0])


def test_several_truths_are_averaged():
    labels = np.array([1, 1, 2, 2])
    scores = agreement([Contingency.count(labels, np.array(truth)) for truth in ([1, 1, 2, 2], [1, 2, 1, 2])])
    assert (scores["truths"], scores["accuracy"], scores["vi"]) == (2, 0.75, 1)
    assert scores["pri"] == pytest.approx((1 + 1 / 3) / 2)


@pytest.mark.parametrize("size", [1, 5])
def test_one_class_agrees_fully_with_itself(size):
    scores = score([1] * size, [0] * size)
    assert [scores[name] for name in ("accuracy", "ari", "kappa", "pri", "covering", "vi")] == [1, 1, 1, 1, 1, 0]


def test_billions_of_pixels_do_not_overflow():
    cells = Contingency(np.array([1, 1, 2, 2]), np.array([0, 1, 0, 1]), np.array([3, 1, 1, 3]) * 10**10)
    assert agreement([cells])["ari"] == pytest.approx(0.25)


def test_nothing_to_score_is_an_error():
    with pytest.raises(SegclustError, match="labelled 0"):
        score([0, 0], [1, 2])
    with pytest.raises(SegclustError, match="--ignore"):
        score([1, 2], [1, 1], ignore=[1])


def test_psnr_equals_scikit_images():
    clean, result = np.random.default_rng(0).integers(256, size=(2, 8, 8, 3))
    expected = image_metrics.peak_signal_noise_ratio(clean, result, data_range=255)
    assert psnr(np.sum((clean - result) ** 2), clean.size, 255) == pytest.approx(expected)
    assert psnr(0, clean.size, 255) is None


def test_entropy_passes_over_empty_classes():
    assert entropy_bits([2, 0, 1, 1]) == 1.5
    assert str(entropy_bits([5])) == str(entropy_bits([])) == "0.0"


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array([3, 90], np.uint8), (0, 255)),
        (np.array([0, 3000], np.uint16), (0, 4095)),
        (np.array([0, 50_000], np.uint16), (0, 65_535)),
        (np.array([0, 100], np.int8), (0, 127)),
        (np.array([0.2, 0.8]), (0, 1)),
        (np.array([51.0, 204.0]), (0, 255)),
        (np.array([51.0, 204.5]), (51, 204.5)),
        (np.array([-1000, 400], np.int16), (-1000, 400)),
        (np.array([1e-6, 3e-6]), (1e-6, 3e-6)),
    ],
)
def test_the_peak_suits_the_data_however_it_is_tiled(values, expected):
    tiles = sum(map(ValueRange.of, (values[:1], values[:0], values[1:])), ValueRange())
    assert ValueRange.of(values).nominal(values.dtype) == tiles.nominal(values.dtype) == expected


def test_pixels_of_unknown_truth_are_left_out_and_counted():
    table = Contingency.count(np.array([1, 1, 2, 2]), np.array([5, 0, 6, 0]), np.array([True, False, True, False]))
    scores = agreement([table + table])
    assert [scores[name] for name in ("kappa", "truth_classes", "ignored_pixels")] == [1, [5, 6], 4]
