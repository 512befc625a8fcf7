import cv2
import numpy as np
import pytest
from scipy import ndimage

import segclust
from segclust.core.errors import UsageError
from segclust.objects.dividing import WAYS, divide
from segclust.objects.morphology import distance_map
from segclust.objects.rules import ObjectRules


def overlaps(found, truth):
    """Each true object's best intersection over union."""
    shared = np.zeros((truth.max() + 1, found.count + 1))
    np.add.at(shared, (truth, found.labels), 1)
    union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return (shared / union)[1:, 1:].max(axis=1)


def assert_finds(found, truth, overlap=0.8):
    assert found.count == truth.max() == found.labels.max()
    assert overlaps(found, truth).min() > overlap


@pytest.mark.parametrize("spacing", [(1, 1), (1, 2.5), (3, 1, 1), (1, 1, 3)])
def test_depth_is_the_euclidean_distance(spacing):
    inside = np.random.default_rng(0).random((9, 20, 21)[-len(spacing) :]) > 0.01
    np.testing.assert_allclose(
        distance_map(inside, np.array(spacing)), ndimage.distance_transform_edt(inside, spacing), 1e-6
    )


@pytest.mark.parametrize(("radius", "which"), [(6, "bright"), (6, 2), (14, "dark"), (40, "bright")])
def test_touching_discs_are_parted_at_any_size(objects, balls, photographed, radius, which):
    rows = np.array([[2, 2, 1], [2.7, 3.7, 1], [2, 6.5, 1.2], [5.4, 2, 0.8], [5.4, 3.7, 1]]) * radius
    truth = balls((7 * radius, 9 * radius), rows)
    values = photographed(truth > 0)
    found = objects(1 - values if which == "dark" else values, which=which)
    assert_finds(found, truth)
    assert np.mean((found.labels > 0) != (values > 0.5)) < 0.001


def test_long_and_angular_objects_stay_whole(objects, photographed):
    truth = np.zeros((120, 160), int)
    truth[10:22, 10:150], truth[30:60, 10:40], truth[30:110, 50:62], truth[98:110, 50:120] = 1, 2, 3, 3
    y, x = np.ogrid[:120, :160]
    truth[((y - 60) / 14) ** 2 + ((x - 110) / 36) ** 2 < 1] = 4
    assert_finds(objects(photographed(truth > 0)), truth)


def test_a_hollow_object_is_filled_and_a_gap_between_objects_is_not(objects, balls, photographed):
    truth = balls((90, 150), [(25, 25, 20), (25, 63, 20), (58, 44, 20), (45, 120, 20)])
    values = photographed((truth > 0) & (balls(truth.shape, [(45, 120, 12)]) == 0), blur=0.5)
    found = objects(values)
    assert_finds(found, truth)
    assert found.labels[45, 120] and not found.labels[36, 44]
    assert np.array_equal(objects(values, which=2).labels > 0, values > 0.5)
    assert objects(values, split=False).count == 2


def test_faint_lines_part_cells_that_have_no_necks(objects, photographed):
    centres = np.array([(y, x + y % 52 // 2) for y in (26, 52, 78) for x in (26, 56, 86)])
    distances = np.linalg.norm(np.indices((104, 130)).transpose(1, 2, 0)[:, :, None] - centres, axis=-1)
    truth = (distances.argmin(axis=-1) + 1) * (distances.min(axis=-1) < 21)
    lines = ndimage.maximum_filter(truth, 2) != ndimage.minimum_filter(truth, 2)
    assert_finds(objects(photographed((truth > 0) * (1 - 0.35 * lines), noise=0.02), which=2), truth)


def test_specks_are_dropped_but_small_particles_are_not(objects, balls, photographed):
    truth = balls((150, 260), [(50, 50, 35), (50, 130, 28), (115, 30, 14), (115, 80, 8), (115, 120, 5), (60, 210, 30)])
    scene = truth > 0
    scene[140:142, 10:250:20] = scene[141:143, 11:250:20] = True
    values = photographed(scene, noise=0.02, blur=0.6)
    assert_finds(objects(values), truth)
    assert [objects(values, min_size=size).count for size in (1, 150)] == [18, 5]


def test_objects_are_the_foreground_and_what_is_dropped_is_counted(objects, balls, photographed):
    truth = balls((60, 200), [(30, 25 + 50 * index, 14) for index in range(4)])
    values = photographed(np.array([0, 1, 1, 0.3, 1])[truth], noise=0.02)
    values[2:4, 50:52] = values[55:57, 100] = 0.7
    found, foreground = objects(values), values > 0.5
    assert np.array_equal(found.labels > 0, foreground & ndimage.binary_dilation(truth))
    assert found.summary["dropped"] == {"count": 2, "share": 6 / foreground.sum()}


@pytest.mark.parametrize("seed", range(4))
def test_worms_stay_whole_and_beads_are_parted(objects, balls, photographed, seed):
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:170, :200]
    truth = balls(y.shape, [(150, 20 + 17 * index, 9.3) for index in range(10)])
    for row in (25, 65, 105):
        swing, wave = rng.uniform(5, 13), rng.uniform(0.04, 0.1)
        line = (y == np.rint(row + swing * np.sin(wave * x + rng.uniform(0, 6)))) & (abs(x - 100) < 85)
        truth[ndimage.distance_transform_edt(~line) <= rng.uniform(3, 6)] = truth.max() + 1
    assert_finds(objects(photographed(truth > 0)), truth)


@pytest.mark.parametrize("seed", range(2))
def test_the_count_survives_a_flip_a_crop_magnification_and_tiles(objects, balls, photographed, small_tiles, seed):
    rng = np.random.default_rng(seed)
    centres = [(y, x + shift) for y in range(25, 220, 36) for x in range(25, 220, 58) for shift in (0, 20)]
    truth = balls((235, 250), [(*(centre + rng.uniform(-1, 1, 2)), rng.uniform(10, 11.5)) for centre in centres])
    values = photographed(np.append(0, rng.uniform(0.8, 1.2, len(centres)))[truth], noise=0.06)
    counts = [objects(each).count for each in (values, values[::-1], values.T, values[5:, 5:], ndimage.zoom(values, 2))]
    small_tiles()
    assert {*counts, objects(values).count, objects(ndimage.zoom(values, 3)).count} == {len(centres)}


def test_lettering_is_dropped_but_clipped_objects_and_an_odd_one_are_not(objects, balls, photographed):
    truth = balls((150, 260), [(40, 30 + 50 * index, 18) for index in range(5)])
    scene = np.pad(cv2.putText(np.zeros((50, 260), np.uint8), "15 nm", (120, 30), 0, 1, 2, 3), ((100, 0), (0, 0)))
    assert_finds(objects(photographed((truth > 0) + 1.0 * scene).clip(max=1.8)), truth)

    truth = balls(truth.shape, [(30, 30, 10)])
    for number in range(2, 8):
        truth[20 * number - 12 : 20 * number - 6, 60:240] = number
    assert_finds(objects(photographed(np.linspace(0.8, 1.2, 8)[truth] * (truth > 0)).clip(max=1.05)), truth)


def test_a_diameter_joins_parts_and_drops(objects, balls, photographed):
    truth = balls((90, 220), [(45, 30, 12), (45, 52, 12), (45, 110, 17), (45, 150, 4), (45, 190, 27)])
    values = photographed(truth > 0)
    assert objects(values).count == 5
    found = objects(values, diameter="28-40")
    assert (
        found.table["equivalent_diameter"] == pytest.approx([34, 34], abs=1) and found.summary["dropped"]["count"] == 2
    )
    waisted = photographed(balls((60, 80), [(30, 30, 14), (30, 43, 14)]) > 0)
    assert objects(waisted, diameter=(15, 30)).count == 2


@pytest.mark.parametrize(
    ("way", "count"), {"evidence": 3, "necks": 3, "cores": 3, "cores_and_necks": 4, "none": 2}.items()
)
def test_each_way_cuts_on_its_own_evidence(balls, way, count):
    foreground = balls((60, 140), [(30, 20, 13), (30, 44, 13)]) > 0
    foreground[15:45, 80:130] = True
    interior = foreground * (np.arange(140) != 105) * 1.0
    numbers = divide(foreground, way=way, interior=interior)
    assert way in WAYS and numbers.max() == count and np.array_equal(numbers > 0, foreground)


def test_bright_among_three_classes_is_whatever_makes_objects(objects, balls, photographed):
    spots = balls((90, 200), [(20 + 25 * (index % 3), 20 + 20 * index, 7) for index in range(9)])
    on_tissue = np.where(spots, 3, 1 + (np.arange(200) > 90))
    of_two_kinds = np.where(spots, 2 + spots % 2, 1)
    for labels in (on_tissue, of_two_kinds):
        assert_finds(objects(photographed(labels), labels), spots)
    assert sorted(objects(photographed(of_two_kinds), of_two_kinds, "2,3").table["class"]) == [2] * 4 + [3] * 5


@pytest.mark.parametrize("noise", [0, 0.1])
def test_an_empty_field_has_no_objects(objects, photographed, noise):
    values = photographed(np.zeros((150, 150)), noise)
    smooth = ndimage.gaussian_filter(values, 1)
    found = objects(values, 1 + (smooth > np.median(smooth)))
    assert found.count == 0 == found.labels.max() and len(found.table["solidity"]) == 0


def test_objects_that_are_fainter_than_the_noise_still_count(objects, balls, photographed):
    truth = balls((100, 150), [(30, 30, 20), (65, 100, 20)])
    assert_finds(objects(photographed(truth > 0, noise=2), 1 + (truth > 0)), truth)


def test_balls_are_parted_in_thick_slices(objects, balls, photographed):
    spacing = (3.0, 1.0, 1.0)
    truth = balls((18, 50, 70), [(15, 16, 16, 11), (35, 18, 18, 11), (24, 30, 42, 11), (24, 30, 58, 8)], spacing)
    found = objects(photographed(truth > 0, blur=(0.3, 1, 1)), spacing=spacing)
    assert_finds(found, truth)
    assert np.median(found.table["equivalent_diameter"]) == pytest.approx(22, rel=0.04)


def test_what_the_mask_cuts_touches_the_edge(objects, balls, photographed):
    truth = balls((60, 130), [(30, 25, 14), (30, 65, 14), (30, 122, 14)])
    labels = (1 + (truth > 0)) * (np.arange(130) > 20)
    values = np.where(labels, photographed(truth > 0), np.nan)
    table = objects(values, labels).table
    assert table["touches_edge"][np.argsort(table["centroid_x"])].tolist() == [True, False, True]
    assert objects(values, labels, drop_edge=True).table["centroid_x"] == pytest.approx([65])


def test_more_objects_than_sixteen_bits_hold(objects):
    labels = np.tile(np.uint8([[2, 1], [1, 1]]), (257, 256))
    found = objects(labels - 1.0, labels, which=2, min_size=1)
    assert found.labels.dtype == np.uint32
    assert np.array_equal(found.labels[::2, ::2].ravel(), np.arange(257 * 256) + 1)


def test_tiles_cut_and_double_nothing(objects, balls, photographed, small_tiles):
    small_tiles()
    rows = [(y + x % 7, x + dx, 7) for y in range(64, 140, 22) for x in range(12, 290, 37) for dx in (0, 12)]
    truth = balls((380, 310), [*rows, (270, 150, 95)])
    truth[152:160] = truth.max() + 1
    values = photographed(truth > 0)
    found = objects(values)
    assert_finds(found, truth, overlap=0.7)
    assert np.array_equal(objects(values, jobs=3).labels, found.labels)
    assert objects(values, split=False).count == len(rows) // 2 + 2


@pytest.mark.parametrize("which", ["bright", 2])
def test_large_objects_are_cut_on_a_coarse_grid_and_keep_their_outline(
    objects, balls, photographed, small_tiles, which
):
    small_tiles()
    truth = balls((420, 560), [(100, 100, 80), (150, 240, 80), (300, 290, 85), (120, 450, 70), (350, 80, 20)])
    found = objects(photographed(truth > 0), 1 + (truth > 0), which)
    assert_finds(found, truth, overlap=0.9)
    assert np.mean((found.labels > 0) != (truth > 0)) < 1e-4


@pytest.mark.parametrize("tiled", [False, True])
def test_one_huge_object_does_not_hide_the_small_ones(objects, balls, photographed, small_tiles, tiled):
    if tiled:
        small_tiles()
    truth = balls((330, 300), [(185, 150, 135), (18, 30, 7), (18, 43, 7), *((20, x, 8) for x in range(90, 290, 30))])
    values = photographed(truth > 0)
    assert_finds(objects(values), truth)
    assert objects(values, split=False, min_size=20).count == truth.max() - 1


def test_a_tiled_volume(objects, balls, photographed, small_tiles):
    small_tiles()
    centres = [(z, y, x + dx) for z in (9, 24, 39) for y in (10, 28, 46) for x in (8, 32, 56) for dx in (0, 9)]
    truth = balls((48, 56, 76), [(*centre, 4.9) for centre in centres])
    assert_finds(objects(photographed(truth > 0, blur=0.6)), truth)


@pytest.mark.parametrize(("folder", "index", "which"), [("nuclei", 18, "bright"), ("emps", 7, "dark")])
def test_real_objects_are_parted_in_their_true_foreground(objects, shared_data, folder, index, which):
    paths = (sorted((shared_data / "field" / folder / kind).iterdir())[index] for kind in ("images", "objects"))
    image, truth = map(segclust.read, paths)
    truth = truth.values.squeeze()
    found = objects(image.values, 1 + ((truth > 0) == (which == "bright")), which)
    hits = np.count_nonzero(overlaps(found, truth) > 0.5)
    assert 2 * hits / (found.count + len(np.unique(truth)) - 1) > 0.9


@pytest.mark.parametrize("arguments", [("grey",), ("",), (0,), ("2,x",), (2.5,), ("bright", -1), ("bright", 2.5)])
def test_wrong_rules_are_refused(arguments):
    with pytest.raises(UsageError, match="Give"):
        ObjectRules.parse(*arguments)


def test_a_bright_corner_is_no_coin(sample_images):
    assert segclust.segment(segclust.read(sample_images / "coins.png"), 2).objects("bright").count == 24
