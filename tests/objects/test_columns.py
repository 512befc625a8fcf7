"""Lengths, rings, spots, conditions and given objects, against scikit-image and shapes whose answer is known."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import segmentation

import segclust
from segclust.core.errors import SegclustError, UsageError
from segclust.objects.measuring import column_endings
from segclust.objects.rules import ObjectRules


def tube(points, radius, shape, spacing=None):
    """All that lies within `radius` of a line. It is longer than the line by its two round ends."""
    from scipy.spatial import KDTree

    places = np.indices(shape).reshape(len(shape), -1).T * (spacing or 1)
    return (KDTree(points).query(places, distance_upper_bound=2 * radius)[0] <= radius).reshape(shape).astype(int)


def line_length(points):
    return np.linalg.norm(np.diff(points, axis=0), axis=1).sum()


STEPS = np.linspace(0, 1, 400)
LINES = {
    "rod": np.column_stack([20 + 50 * STEPS, 15 + 120 * STEPS]),
    "arc": np.column_stack([85 - 65 * np.sin(np.pi * STEPS), 80 + 65 * np.cos(np.pi * STEPS)]),
    "worm": np.column_stack([50 + 22 * np.sin(11 * STEPS), 12 + 135 * STEPS]),
}


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize("radius", [2.5, 7])
@pytest.mark.parametrize("name", LINES)
def test_a_bent_object_has_its_true_length_and_width(objects, small_tiles, name, radius, tiled):
    if tiled:
        small_tiles()
    body = tube(LINES[name], radius, (100, 160))
    table = objects(body * 1.0, given=body, spacing=(0.5, 0.5)).table
    assert table["length"] == pytest.approx([0.5 * (line_length(LINES[name]) + 2 * radius)], rel=0.04)
    assert table["width"] == pytest.approx([radius], abs=0.5)


def test_a_helix_in_thick_slices_has_its_true_length(objects):
    spacing = (2.0, 1.0, 1.0)
    helix = np.column_stack([8 + 44 * STEPS, 25 + 16 * np.sin(9 * STEPS), 25 + 16 * np.cos(9 * STEPS)])
    body = tube(helix, 4, (30, 50, 50), spacing)
    table = objects(body * 1.0, given=body, spacing=spacing).table
    assert table["length"] == pytest.approx([line_length(helix) + 8], rel=0.05)
    assert table["width"] == pytest.approx([8], rel=0.1)


def test_straight_objects_are_measured_between_calipers(objects):
    y, x = np.mgrid[:90, :200]
    given = 1 * (np.hypot(y - 30.3, x - 30.4) < 20) + 2 * (np.hypot((y + x - 140.2) / 48, (y - x + 60.4) / 20) < 1)
    given[70:78, 130:190], given[5, 190] = 3, 4
    table = objects(given * 1.0, given=given).table
    assert table["length"] == pytest.approx([40, 96 / 2**0.5, 60, 1], abs=1)
    assert table["width"] == pytest.approx([40, 40 / 2**0.5, 8, 1], abs=1)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize(("shape", "spacing"), [((210, 230), (1.0, 1.0)), ((24, 60, 70), (2.0, 1.0, 1.0))])
def test_rings_are_those_of_expand_labels(objects, balls, small_tiles, shape, spacing, tiled):
    if tiled:
        small_tiles()
    rng = np.random.default_rng(0)
    given = balls(shape, [(*rng.uniform(0, np.multiply(shape, spacing)), 6) for _ in range(40)], spacing)
    values = rng.random(shape)
    table = objects(values, np.ones(shape), given=given, spacing=spacing, ring=5).table
    rings = segmentation.expand_labels(given, 5, spacing) * (given == 0)
    size = "ring_area" if len(shape) == 2 else "ring_volume"
    assert table[size] == pytest.approx(np.bincount(rings.ravel())[table["object"]] * np.prod(spacing))
    for name, reference in (("mean", ndimage.mean), ("std", ndimage.standard_deviation), ("max", ndimage.maximum)):
        with np.errstate(invalid="ignore"):
            assert table[f"ring_{name}"] == pytest.approx(reference(values, rings, table["object"]))


def test_a_ring_leaves_out_what_is_dropped_or_not_segmented(objects, balls):
    scene = balls((60, 90), [(30, 30, 12), (30, 47, 3)])
    labels = (1 + (scene > 0)) * (np.arange(90) > 15)
    table = objects(np.where(labels, scene > 0, 5.0), labels, ring=8, min_size=50).table
    assert table["ring_max"].tolist() == [0]


def nuclei_with_spots(balls, radius, sigma, rough, seed):
    """Nine nuclei of unequal glow, in which the first has no spot, the next one, and so on. Also the spots' places."""
    rng, pitch = np.random.default_rng(seed), 2 * radius + 12
    centres = (np.indices((3, 3)).reshape(2, -1).T + 0.5) * pitch
    nuclei = balls((3 * pitch,) * 2, [(*centre, radius) for centre in centres])
    places = []
    for count, centre in enumerate(centres):
        for turn in np.arange(min(count, int(radius / sigma * 0.75))) / int(radius / sigma * 0.75):
            places.append(centre + 0.62 * radius * np.array([np.sin(2 * np.pi * turn), np.cos(2 * np.pi * turn)]))
    y, x = np.indices(nuclei.shape)
    spots = sum(500 * np.exp(-((y - a) ** 2 + (x - b) ** 2) / (2 * sigma**2)) for a, b in places)
    grain = ndimage.gaussian_filter(rng.normal(size=nuclei.shape), 2)
    glow = np.append(0, rng.permutation(np.linspace(150, 600, 9)))[nuclei] * (1 + rough * grain / grain.std())
    return nuclei, 100 + ndimage.gaussian_filter(glow, 1), spots, np.array(places)


@pytest.mark.parametrize("tiled", [False, True])
@pytest.mark.parametrize(("radius", "sigma", "rough"), [(8, 1.1, 0), (20, 1.5, 0.06), (45, 3.5, 0.03)])
def test_spots_are_counted_against_each_objects_glow(objects, balls, small_tiles, radius, sigma, rough, tiled):
    if tiled:
        small_tiles()
    nuclei, glow, spots, places = nuclei_with_spots(balls, radius, sigma, rough, seed=radius)
    rng = np.random.default_rng(1)
    found = objects(rng.poisson(glow + spots) * 1.0, np.ones(glow.shape), given=nuclei, spots=1)
    owners = nuclei[tuple(places.round().astype(int).T)]
    assert found.table["spots"].tolist() == np.bincount(owners, minlength=10)[1:].tolist()
    seen = np.column_stack([found.spots["centroid_y"], found.spots["centroid_x"]])
    apart = np.linalg.norm(seen[:, None] - places, axis=-1)
    assert apart.min(axis=1).max() < 0.5 * sigma and found.spots["object"].tolist() == owners[apart.argmin(1)].tolist()
    assert objects(rng.poisson(glow) * 1.0, np.ones(glow.shape), given=nuclei, spots=1).summary["spots"] == 0


def test_spots_in_a_volume_and_outside_the_objects(objects, balls, small_tiles):
    small_tiles()
    spacing, places = (2.0, 1.0, 1.0), [(20, 22, 20), (26, 30, 28), (40, 39, 40), (10, 50, 70)]
    nuclei = balls((30, 60, 90), [(30, 30, 30, 22), (30, 30, 72, 12)], spacing)
    z, y, x = np.indices(nuclei.shape)
    spots = sum(400 * np.exp(-((2 * z - a) ** 2 / 9 + (y - b) ** 2 + (x - c) ** 2) / 4.5) for a, b, c in places)
    values = np.random.default_rng(0).poisson(50 + ndimage.gaussian_filter(200.0 * (nuclei > 0), 0.7) + spots)
    found = objects(values * 1.0, np.ones(values.shape), given=nuclei, spacing=spacing, spots="1")
    assert found.table["spots"].tolist() == [3, 0] and found.summary["spots_outside"] == 1
    seen = np.column_stack([found.spots[f"centroid_{axis}"] for axis in "zyx"])
    np.testing.assert_allclose(seen[np.argsort(seen[:, 2])], places, atol=1.5)


@pytest.mark.parametrize("tiled", [False, True])
def test_given_objects_keep_their_numbers_and_parts(objects, balls, small_tiles, tiled):
    if tiled:
        small_tiles()
    given = np.array([0, 70_000, 5, 5, 9])[balls((200, 220), [(20, 20, 9), (30, 90, 8), (170, 200, 6), (96, 0, 7)])]
    values = np.random.default_rng(0).random(given.shape)
    found = objects(values, given=given)
    assert np.array_equal(found.labels, given) and found.table["object"].tolist() == [5, 9, 70_000]
    assert found.table["mean"] == pytest.approx(ndimage.mean(values, given, [5, 9, 70_000]))
    inner = objects(values, given=given, drop_edge=True)
    assert inner.table["object"].tolist() == [5, 70_000]
    assert inner.summary["dropped"] == {"count": 1, "share": pytest.approx(np.mean(given[given > 0] == 9))}


def test_positive_objects_and_the_summary(objects, balls):
    given = balls((40, 200), [(20, 20 + 40 * index, 5 + 2 * index) for index in range(5)])
    found = objects(given * 10.0, 1 + (given > 2), given=given, positive=" Mean >= 3e1 ")
    assert found.table["positive"].tolist() == [False, False, True, True, True]
    assert found.summary.items() >= {"positive_share": 0.6, "by_class": {"1": 2, "2": 3}}.items()
    assert [found.summary[name] for name in ("d10", "d50", "d90")] == pytest.approx([11.6, 18, 24.4], abs=0.4)


def test_columns_take_the_names_that_tell_channels_apart():
    assert column_endings(["DAPI", "Alexa 488, =1+1", "", "x", "X", "2"]) == [
        *("_DAPI", "_Alexa_488_1_1", "_3", "_4", "_5", "_6")
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"positive": "maen_2>1"}, "no column maen_2.*mean_1, .*mean_2"),
        ({"spots": "DAPI"}, "no channel DAPI.*1, 2"),
        ({"spots": 3}, "no channel 3"),
        ({"ring": "2um"}, "no pixel size"),
        ({"ring": 0.2}, "1 to 512 pixels"),
        ({"objects_from": np.ones((3, 3))}, "3 x 3"),
        ({"objects_from": np.full((8, 32), 0.5)}, "whole numbers"),
    ],
)
def test_what_the_image_lacks_is_named(options, words):
    image = np.kron([[9, 90, 9, 90]], np.ones((8, 8)))
    with pytest.raises(SegclustError, match=words):
        segclust.segment(image, 2, algo="fcm").objects(measure=image, **options)


@pytest.mark.parametrize(
    "options",
    [
        *({"positive": text} for text in ("mean", "mean>", ">5", "mean>5 or 1", "__import__('os')>x")),
        *({"diameter": text} for text in ("20", "60-20", "5um-12", "5-12 parsec", (1, 2, 3), 20)),
        *({"ring": text} for text in ("0", "-1", "wide", "nan")),
    ],
)
def test_wrong_measures_are_refused(options):
    with pytest.raises(UsageError, match="Give"):
        ObjectRules.parse("bright", **options)
