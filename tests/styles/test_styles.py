import json
import shutil

import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from scripts.scoring.schools import each_artist, load, share_right
from segclust.cli import cli
from segclust.styles.kernels import merge_sets
from segclust.styles.library import Library
from segclust.styles.paintings import Painting, read_thumbnail
from segclust.styles.rankers import KernelRidge, SetKernel
from segclust.styles.ranking import match


@pytest.fixture
def studio(sample_images, tmp_path, monkeypatch):
    shutil.copytree(sample_images / "styles", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def styles(*arguments):
    result = CliRunner().invoke(cli, ["styles", "--json", *arguments])
    return result, [json.loads(line) for line in result.stdout.splitlines()]


def first_choices(records):
    return [record["ranking"][0]["style"] for record in records]


def made_up(centres, rng, descriptors):
    """A painting near each of `centres`, with random vectors for descriptors."""
    return [Painting(None, tuple(rng.normal(centre, 1, (descriptors, 6))), None) for centre in centres]


@pytest.mark.parametrize(("algo", "right"), [("auto", 3), ("Set-Kernel", 2)])
def test_the_samples_find_their_schools(studio, algo, right):
    result, records = styles("library", "queries", "-a", algo)
    assert result.exit_code == 0
    assert np.equal(first_choices(records), ["dots", "facets", "woodcut"]).sum() >= right
    for record in records:
        similarities = [entry["similarity"] for entry in record["ranking"]]
        assert similarities == sorted(similarities, reverse=True)
        assert iio.imread(record["outputs"]["plot"]).shape[1] > 1000


def test_set_kernel_follows_its_formulas():
    rng, schools = np.random.default_rng(0), np.array([0, 0, 0, 1, 1])
    paintings = made_up([0, 0, 0, 1, 1, 0.5, 0.7], rng, 2)
    colour, texture = np.array([painting.vectors for painting in paintings]).swapaxes(0, 1)
    texture = texture / texture[:5].std(0)
    dc, dt = (np.square(vectors[:, None] - vectors).sum(-1) for vectors in (colour, texture))
    kernel = np.exp(-0.3 * dc / (dc[:5, :5].mean() / 2) - 0.7 * dt / (dt[:5, :5].mean() / 2))
    expected = {
        name: kernel[5:, school].mean() / np.sqrt(kernel[5:, 5:].mean() * kernel[school, school].mean())
        for name, school in (("a", slice(0, 3)), ("b", slice(3, 5)))
    }
    library = Library(("a", "b"), tuple(paintings[:5]), schools)
    assert dict(match(SetKernel(library, wc=0.3), library, paintings[5:], 0)[0].ranking) == pytest.approx(expected)


@pytest.mark.parametrize("threshold", [0, 0.2, 0.5, 0.8, 1])
def test_merging_equals_recomputing_every_similarity(threshold):
    points = np.random.default_rng(0).normal(size=(14, 2))

    def kernel(rows, columns):
        return np.exp(-np.square(points[rows][:, None] - points[columns]).sum(-1))

    def similarity(pair):
        a, b = pair
        return kernel(a, b).mean() / np.sqrt(kernel(a, a).mean() * kernel(b, b).mean())

    sets = [[index] for index in range(14)]
    while len(sets) > 1:
        pair = max(((a, b) for a in sets for b in sets if a < b), key=similarity)
        if similarity(pair) <= threshold:
            break
        sets = [*(other for other in sets if other not in pair), sorted(pair[0] + pair[1])]
    assert merge_sets(kernel, list(range(14)), threshold) == sorted(sets)


@pytest.mark.parametrize("most", [3000, 30])
def test_a_small_school_is_not_drowned_by_a_large_one(most, monkeypatch):
    monkeypatch.setattr(KernelRidge, "MOST_PAINTINGS", most)
    rng, schools = np.random.default_rng(0), np.repeat([0, 1], [80, 4])
    library = Library(("large", "small"), tuple(made_up(0.8 * schools, rng, 3)), schools)
    for centre, name in ((0, "large"), (0.8, "small")):
        matches = match(KernelRidge(library), library, made_up([centre] * 200, rng, 3))
        assert np.mean([found.ranking[0][0] == name for found in matches]) > 0.75


def test_schools_that_differ_in_colour_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name, colour in (("blue", (40, 60, 190)), ("red", (190, 50, 40))):
        (tmp_path / "library" / name).mkdir(parents=True)
        for path in (f"library/{name}/1.png", f"library/{name}/2.png", f"{name}.png"):
            iio.imwrite(path, rng.normal(colour, 8, (40, 50, 3)).astype(np.uint8))
    assert first_choices(styles("library", "red.png", "blue.png")[1]) == ["red", "blue"]


def test_merged_queries_share_a_ranking(studio):
    shutil.copy("queries/astronaut_dots.jpg", "queries/twin.jpg")
    records = styles("library", "queries", "-a", "setkernel", "--merge", "0.95")[1]
    assert [record["group"] for record in records] == [1, 2, 3, 1]
    assert records[0]["ranking"] == records[3]["ranking"]


def test_gaps_are_named_and_the_rest_go_on(studio):
    (studio / "library/empty").mkdir()
    (studio / "library/dots/torn.jpg").write_bytes(b"no picture")
    (studio / "queries/a_torn.png").write_bytes(b"no picture")
    result, records = styles("library", "queries", "missing.jpg", "-a", "setkernel")
    assert result.exit_code == 1
    assert [record["status"] for record in records] == ["failed", "ok", "ok", "ok", "failed"]
    assert [len(record["ranking"]) for record in records[1:4]] == [3, 3, 3]
    assert len(result.stderr.splitlines()) == 4
    assert all(name in result.stderr for name in ("empty", "torn.jpg", "a_torn.png", "missing.jpg"))


def test_results_are_not_queries_and_replace_no_picture(studio):
    for _ in range(2):
        assert len(styles("library", "queries", "-a", "setkernel", "-o", "queries")[1]) == 3
    shutil.copy("queries/astronaut_dots.jpg", "mine.jpg")
    (studio / "mine_styles.png").write_bytes(b"the user's")
    assert styles("library", "mine.jpg", "-a", "setkernel", "-o", ".")[0].exit_code == 1
    assert (studio / "mine_styles.png").read_bytes() == b"the user's"


def test_parameters_reach_the_kernel(studio):
    def ranking(*pairs):
        options = [word for pair in pairs for word in ("--param", pair)]
        return styles("library", "queries/astronaut_dots.jpg", "-a", "setkernel", *options)[1][0]["ranking"]

    assert ranking("wc=0.25") == ranking("wt=0.75") != ranking()
    assert [entry["similarity"] for entry in ranking("tc=1e9", "tt=1e9")] == pytest.approx([1, 1, 1])


@pytest.mark.parametrize(
    "options", ["--merge nan", "--merge 2", "-a fcm", "--param m=2", "-a setkernel --param wc=1 --param wt=1"]
)
def test_wrong_usage_gets_one_line(studio, options):
    result = styles("library", "queries", *options.split())[0]
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)


def test_a_folder_without_schools_is_refused(studio):
    result = styles("queries", "queries/astronaut_dots.jpg")[0]
    assert result.exit_code == 1
    assert "one subfolder of pictures for each school" in result.stderr


def test_a_picture_is_the_same_however_it_is_stored(studio):
    rgb = iio.imread("queries/astronaut_dots.jpg")
    iio.imwrite("framed.png", np.pad(np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)]), [(9, 9), (5, 0), (0, 0)]))
    iio.imwrite("large.png", rgb.repeat(3, axis=0).repeat(3, axis=1))
    tifffile.imwrite("deep.tif", rgb.astype(np.uint16) * 257, photometric="rgb")
    tifffile.imwrite("float.tif", rgb / np.float32(255), photometric="rgb")
    for name in ("framed.png", "large.png", "deep.tif", "float.tif"):
        np.testing.assert_array_equal(read_thumbnail(studio / name), rgb)


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3)])
def test_odd_grey_pictures_get_a_ranking(studio, shape):
    iio.imwrite("odd.png", np.full(shape, 90, np.uint8))
    assert sum(entry["similarity"] for entry in styles("library", "odd.png")[1][0]["ranking"]) == pytest.approx(1)


def test_real_paintings_with_the_artist_left_out(shared_data):
    library, artists = load(shared_data / "paintings", "auto")
    assert share_right(library, "auto", each_artist(artists)) > 0.65
