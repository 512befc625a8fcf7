"""GeoJSON marks, masks and truths cover the pixels that they were drawn on."""

import json
import pickle

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from rasterio.warp import transform_geom

from segclust.core.errors import SegclustError
from segclust.io import files_of, open_mask, open_source, open_truths, read_legend, read_marks

UTM = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32633"}}
EXPECTED = np.zeros((40, 60), "u1")
EXPECTED[5:15, 10:30], EXPECTED[8:10, 12:14], EXPECTED[30, 4:21], EXPECTED[35, 50] = 2, 0, 1, 1


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def drawn(place=lambda x, y: (x, y)):
    """A polygon with a hole, a line and a point."""

    def moved(points):
        return [place(*point) for point in points]

    return [
        {"type": "MultiPolygon", "coordinates": [[moved(box(10, 5, 30, 15)), moved(box(12, 8, 14, 10))]]},
        {"type": "LineString", "coordinates": moved([[4.5, 30.5], [20.5, 30.5]])},
        {"type": "Point", "coordinates": place(50.5, 35.5)},
    ]


ON_MAP = drawn(lambda x, y: (500000 + 10 * x, 4000000 - 10 * y))


def saved(path, geometries, classes, field="class", **members):
    features = [
        {"type": "Feature", "geometry": geometry, "properties": {field: value}}
        for geometry, value in zip(geometries, classes, strict=True)
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}), "utf-8-sig")
    return path


@pytest.fixture
def scene(tmp_path, noise, write_map):
    return open_source(write_map(tmp_path / "scene.tif", noise((1, 40, 60))))


@pytest.fixture
def slide(tmp_path, noise):
    tifffile.imwrite(tmp_path / "slide.tif", noise((40, 60)))
    return open_source(tmp_path / "slide.tif")


@pytest.mark.parametrize(
    ("crs", "members"),
    [
        ("EPSG:32633", {"crs": UTM}),
        ("EPSG:32633", {}),
        ("EPSG:32633", {"crs": {"properties": {"name": "urn:ogc:def:crs,crs:EPSG::32633,crs:EPSG::5773"}}}),
        ("EPSG:4326", {}),
        ("EPSG:4326", {"crs": {"type": "name", "properties": {"name": "urn:ogc:def:crs:OGC:1.3:CRS84"}}}),
        ("EPSG:3857", {"crs": {"type": "name", "properties": {"name": "EPSG:3857"}}}),
    ],
)
def test_names_in_any_crs(tmp_path, scene, crs, members):
    shapes = transform_geom("EPSG:32633", crs, ON_MAP)
    path = saved(
        tmp_path / "m.geojson", [json.loads(json.dumps(each)) for each in shapes], ["Water", "crop", "crop "], **members
    )
    marks = read_marks(path, scene)
    assert marks.names == {1: "crop", 2: "Water"} and files_of(path) == (path,)
    assert_array_equal(marks.frames[0], EXPECTED)


def test_whole_numbers_keep_their_values_in_any_field(tmp_path, scene):
    path = saved(tmp_path / "m.geojson", ON_MAP, [300.0, "7", 7], field="code", crs=UTM)
    assert_array_equal(read_marks(path, scene, "code").frames[0], np.take([0, 7, 300], EXPECTED))
    with pytest.raises(SegclustError, match=r"m\.geojson: .*--class-field: code"):
        read_marks(path, scene)
    with pytest.raises(SegclustError, match="--class-field: code"):
        open_truths(path, scene)


def test_qupath_gives_pixels_colours_and_slices(tmp_path, slide, scene, noise):
    kinds = [{"name": "Tumor", "color": [200, 0, 0]}, *[{"name": "Stroma", "colorRGB": -6895466}] * 2]
    for source in (slide, scene):
        marks = read_marks(saved(tmp_path / "m.geojson", drawn(), kinds, "classification"), source)
        assert marks.colours == {1: (150, 200, 150), 2: (200, 0, 0)}
        assert_array_equal(marks.frames[0], EXPECTED)
    tifffile.imwrite(tmp_path / "stack.tif", noise((5, 40, 60)))
    shapes = [each | {"plane": {"c": -1, "z": 3, "t": 0}} for each in drawn()]
    (marks,) = read_marks(
        saved(tmp_path / "m.geojson", shapes, kinds, "classification"), open_source(tmp_path / "stack.tif")
    ).frames
    assert_array_equal(marks, EXPECTED * (np.arange(5) == 3)[:, None, None])


def test_masks_and_truths(tmp_path, scene):
    path = saved(tmp_path / "m.geojson", ON_MAP, ["water", "crop", "crop"], crs=UTM)
    (mask,) = pickle.loads(pickle.dumps(open_mask(path, scene)))
    assert_array_equal(mask.read((slice(7, 33), slice(13, 60))).values[..., 0], EXPECTED[7:33, 13:] == 2)
    truth = open_truths(path, scene)[0][0].read_all()
    assert_array_equal(truth.values[..., 0], EXPECTED)
    assert_array_equal(truth.valid, EXPECTED > 0)
    other = saved(tmp_path / "n.geojson", ON_MAP[:1], ["forest"], crs=UTM)
    legend = read_legend([(path, scene), (other, scene)])
    assert_array_equal(
        open_truths(path, scene, legend=legend)[0][0].read_all().values[..., 0], np.take([0, 1, 3], EXPECTED)
    )
    assert read_marks(other, scene, legend=legend).frames[0].max() == 2
    assert open_truths(other, scene)[0][0].read_all().valid is None  # a single class has a background


def test_shapes_that_cannot_be_meant_for_the_image(tmp_path, scene, slide):
    elsewhere = drawn(lambda x, y: (600000 + x, 4000000 - y))
    address = {"type": "name", "properties": {"name": "/no/such/file"}}
    for source, shapes, classes, members, cause in (
        (scene, elsewhere, "abc", {"crs": UTM}, "none of its shapes overlaps"),
        (scene, drawn(), "abc", {}, "none of its shapes overlaps"),
        (slide, ON_MAP, "abc", {"crs": UTM}, "no georeference"),
        (scene, ON_MAP, "abc", {"crs": address}, "no EPSG code"),
        (scene, ON_MAP, (0, 1, 2), {}, "class 0. Number its classes from 1"),
        (slide, [{"type": "LineString", "coordinates": [[1, 1], [1e12, 1]]}], "a", {}, "beyond the image"),
    ):
        with pytest.raises(SegclustError, match=rf"m\.geojson: .*{cause}"):
            read_marks(saved(tmp_path / "m.geojson", shapes, classes, **members), source)


@pytest.mark.parametrize(("names", "wanted"), [({}, "Class 2"), ({2: "Tumor"}, "Tumor")])
def test_polygons_have_the_properties_that_qupath_reads(names, wanted):
    from segclust.objects.polygons import feature_texts, outline_corners

    corners = outline_corners(np.pad(np.ones((2, 3), "u4"), 1), (slice(0, 2), slice(0, 3)))
    row = {"object": 1, "class": 2, "area": 6.0, "mean": np.nan, "unit": "px"}
    columns = {name: np.array([value]) for name, value in row.items()}
    properties = json.loads("".join(feature_texts(columns, corners, np.fliplr, names)).lstrip(","))["properties"]
    assert properties["classification"] == {"name": wanted} and properties["objectType"] == "detection"
    assert properties["measurements"] == {"object": 1, "class": 2, "area": 6}


def test_a_shape_on_another_continent_is_passed_over(tmp_path, scene):
    shapes = json.loads(json.dumps(transform_geom("EPSG:32633", "EPSG:4326", ON_MAP)))
    shapes.insert(1, {"type": "Polygon", "coordinates": [box(103.8, 1.3, 103.9, 1.4)]})
    (truth,) = open_truths(saved(tmp_path / "t.geojson", shapes, [2, 2, 1, 1]), scene)
    assert_array_equal(truth[0].read_all().values[..., 0].clip(0), EXPECTED)


@pytest.mark.parametrize(("numbers", "expected"), [((7, 3), {3: "cell", 7: "9"}), ((7, 7), {1: "9", 2: "cell"})])
def test_named_classes_keep_the_numbers_that_they_state_if_those_agree(tmp_path, numbers, expected):
    tifffile.imwrite(tmp_path / "a.tif", EXPECTED)
    source = open_source(tmp_path / "a.tif")
    paths = [tmp_path / "one.geojson", tmp_path / "other.geojson"]
    for path, name, number in zip(paths, ("9", "cell"), numbers, strict=True):
        saved(path, drawn()[:1], [{"name": name, "number": number}], "classification")
    legend = read_legend((path, source) for path in paths)
    assert legend.names == expected
    assert legend.names[read_marks(paths[0], source, legend=legend).frames[0].max()] == "9"
