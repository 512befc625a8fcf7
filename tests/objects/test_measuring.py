from contextlib import closing

import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

from segclust.core.image import ArrayImage
from segclust.core.tiles import grid
from segclust.objects.canvas import Canvas, framed
from segclust.objects.geometry import Geometry
from segclust.objects.measuring import column_endings, measured
from segclust.objects.numbering import Limits, ObjectNumbers, Tiling
from segclust.objects.polygons import outlines
from segclust.objects.sums import Measurer
from segclust.parallel.workers import Workers


def regions(labels, values=None, sides=None, geometry=None, polygons=False, **limits):
    """The numbers, the table and the outlines of the connected regions of `labels`."""
    values = np.zeros((*labels.shape, 1)) if values is None else values
    measurer = Measurer(
        geometry or Geometry((1.0,) * labels.ndim),
        [ArrayImage(values)],
        column_endings([""] * values.shape[-1]),
        True,
        polygons,
    )
    whole = tuple(slice(0, size) for size in labels.shape)
    with closing(Canvas(np.uint8)) as classes, closing(Canvas(np.uint32)) as canvas:
        classes[whole] = labels
        tiling = Tiling(
            grid(labels.shape, sides or labels.shape), lambda window: classes[framed(window)], 1, Limits(**limits)
        )
        numbers = ObjectNumbers.of(tiling, classes, canvas, 0, 1, Workers())
        parts = list(measured(numbers, classes, measurer, False, Workers(), lambda *made: made))
        table = {name: np.hstack([columns[name] for columns, _ in parts]) for name in parts[0][0]}
        return numbers[whole], table, [rings for _, corners in parts if polygons for rings in outlines(corners)]


def blotches(shape, smooth=1.2):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), smooth)
    return np.digitize(noise / noise.std(), [-1, -0.3, 0.5]).astype(np.uint8)


def ball(radius, spacing):
    places = np.ogrid[tuple(slice(-radius - 2 * step + 0.3, radius + 2 * step, step) for step in spacing)]
    return (sum(place**2 for place in places) <= radius**2).astype(np.uint8)


@pytest.mark.parametrize(("shape", "sides"), [((41, 37), (8, 9)), ((9, 8, 7), (4, 5, 3)), ((9, 30), (9, 1))])
def test_regions_are_joined_across_tiles(shape, sides):
    labels = np.random.default_rng(0).choice(3, shape, p=[0.1, 0.6, 0.3]).astype(np.uint8)
    numbers, table, _ = regions(labels, sides=sides)
    wanted, count = measure.label(labels, connectivity=1, return_num=True)
    assert table["object"].tolist() == list(range(1, count + 1))
    assert len(set(zip(numbers.flat, wanted.flat, strict=True))) == count + 1
    assert np.array_equal(np.append(0, table["class"])[numbers], labels)


@pytest.mark.parametrize(
    ("shape", "sides", "spacing"),
    [((36, 44), (16, 23), (1, 1)), ((30, 40), None, (0.5, 2)), ((12, 18, 17), (5, 7, 9), (3, 0.5, 0.7))],
)
@pytest.mark.filterwarnings("ignore:Failed to get convex hull", "ignore:divide by zero")
def test_measurements_agree_with_regionprops(shape, sides, spacing):
    values = 1e6 + np.random.default_rng(1).random((*shape, 2))
    numbers, table, _ = regions(blotches(shape), values, sides, Geometry(spacing))
    wanted = measure.regionprops(numbers, values, spacing=spacing)
    names = {"pixels": "num_pixels", "area" if len(shape) == 2 else "volume": "area"}
    names |= {"equivalent_diameter": "equivalent_diameter_area", "major_axis": "axis_major_length"}
    for ours, theirs in names.items():
        np.testing.assert_allclose(table[ours], [each[theirs] for each in wanted], atol=1e-6)
    centroids = [table[f"centroid_{axis}"] for axis in "zyx"[-len(shape) :]]
    np.testing.assert_allclose(np.transpose(centroids), [each.centroid for each in wanted], atol=1e-9)
    for name in ("mean", "std", "min", "max"):
        np.testing.assert_allclose(table[f"{name}_2"], [each[f"intensity_{name}"][1] for each in wanted], 0, 1e-7)
    np.testing.assert_allclose(table["sum_1"], ndimage.sum(values[..., 0], numbers, table["object"]))
    solid = [each for each in wanted if np.linalg.matrix_rank(each.coords - each.coords[0]) == 3 or len(shape) == 2]
    rows = [each.label - 1 for each in solid]
    np.testing.assert_allclose(table["solidity"][rows], [each.solidity for each in solid])
    np.testing.assert_allclose(table["minor_axis"][rows], [each.axis_minor_length for each in solid], atol=1e-5)
    if spacing == (1, 1):
        np.testing.assert_allclose(table["perimeter"], [each.perimeter_crofton for each in wanted])


@pytest.mark.parametrize("spacing", [(1, 1), (0.4, 1.5), (1, 1, 1), (3, 0.8, 0.8)])
def test_the_boundary_of_a_disc_or_a_ball_is_right(spacing):
    _, table, _ = regions(ball(20, spacing), geometry=Geometry(spacing))
    name, wanted = ("perimeter", 2 * np.pi * 20) if len(spacing) == 2 else ("surface", 4 * np.pi * 20**2)
    assert table[name] == pytest.approx([wanted], rel=0.02)


def test_uneven_slices_count_by_their_own_thickness():
    thickness = np.array([1.0] * 24 + [3.0] * 8)
    z = np.cumsum(thickness) - thickness / 2 - 0.5
    y, x = np.ogrid[-22:23, -22:23]
    labels = ((z[:, None, None] - 23) ** 2 + y**2 + x**2 <= 400).astype(np.uint8)
    _, table, _ = regions(labels, sides=(10, 45, 45), geometry=Geometry((1.5, 1, 1), thickness=thickness))
    assert table["volume"] == labels.sum(axis=(1, 2)) @ thickness
    found = [table[name][0] for name in ("centroid_z", "major_axis", "minor_axis", "surface")]
    assert found == pytest.approx([23, 40, 40, 4 * np.pi * 400], rel=0.02)


def test_missing_values_have_no_say():
    values = np.array([[1, np.nan, 3, 9, np.nan]])[..., None]
    _, table, _ = regions(np.array([[1, 1, 1, 0, 1]], np.uint8), values, sides=(1, 1))
    found = [table[name] for name in ("mean", "std", "min", "max", "sum")]
    np.testing.assert_equal(found, [[value, np.nan] for value in (2, 1, 1, 3, 4)])


def test_size_and_edge_are_judged_on_whole_objects():
    labels = np.ones((12, 30), np.uint8)
    labels[1:3, 2:20] = labels[4:6, 5:8] = labels[7:9, 10:30] = labels[9:11, 1:9] = 2
    labels[9, 0] = 0
    _, table, _ = regions(labels, sides=(4, 6))
    own = table["class"] == 2
    assert dict(zip(table["pixels"][own], table["touches_edge"][own], strict=True)) == {36: 0, 6: 0, 40: 1, 16: 1}
    numbers, table, _ = regions(labels, sides=(4, 6), pixels=(7, np.inf), drop_edge=True)
    assert table["pixels"].tolist() == [36] == [numbers.sum()]


@pytest.mark.parametrize("smooth", [0, 1.2])
def test_outlines_enclose_exactly_their_pixels(smooth):
    from rasterio.features import rasterize

    labels = np.minimum(blotches((30, 34), smooth), 2)
    numbers, table, polygons = regions(labels, sides=(11, 13), polygons=True)
    shapes = [{"type": "Polygon", "coordinates": [ring[:, ::-1].tolist() for ring in rings]} for rings in polygons]
    assert np.array_equal(rasterize(zip(shapes, table["object"], strict=True), labels.shape), numbers)
    assert any(len(rings) > 1 for rings in polygons)
    for rings, pixels in zip(polygons, table["pixels"], strict=True):
        areas = [(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 for y, x in (ring.T.astype(int) for ring in rings)]
        assert sum(areas) == pixels and areas[0] > 0 and all(area < 0 for area in areas[1:])
        assert all(len(np.unique(ring, axis=0)) == len(ring) - 1 for ring in rings)
