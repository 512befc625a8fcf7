"""What teaching takes from strokes, and where it must hold back."""

import gc
import weakref

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw
from scipy import ndimage, optimize, special

import segclust
from segclust.cli import cli
from segclust.core.image import ArrayImage
from segclust.features.cache import FeatureCache, WithCache
from segclust.features.filter_bank import Feature, FilterBank, octave_grids
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Scene
from segclust.segmentation.fit import fit
from segclust.segmentation.label import Labeller
from segclust.segmentation.methods.seeded import adaptation, image_features, training
from segclust.segmentation.settings import Settings


def grains(generator, size, shares, side=128):
    """Phases from 1, of which any may border any other."""
    fields = ndimage.gaussian_filter(generator.normal(size=(len(shares), side, side)), (0, size, size), mode="wrap")
    return 1 + (fields / fields.std() + np.log(np.add(shares, 1e-9))[:, None, None]).argmax(axis=0)


def middles(truth, depth=6):
    inside = ndimage.minimum_filter(truth, 2 * depth + 1) == ndimage.maximum_filter(truth, 2 * depth + 1)
    return truth * inside * (np.arange(truth.shape[1]) % 8 == 4)


def textured(generator, truth, level=0.0):
    """Class 2 is rougher than class 1, and so is known only by a pixel's surroundings."""
    return generator.normal(100 + level * (truth == 2), np.where(truth == 2, 12, 6))


def test_the_gradients_are_those_of_the_cross_entropy():
    generator = np.random.default_rng(0)
    shapes = (2, 4, 3), (2, 4, 1), (2, 3, 4), (2, 3, 1)
    inputs, targets = generator.normal(size=(2, 3, 7)), generator.dirichlet([1] * 3, (2, 7)).mT
    ends = np.cumsum([np.prod(shape) for shape in shapes])

    def layers_of(values):
        return training.Layers(*map(np.reshape, np.split(values, ends[:-1]), shapes))

    def loss(values):
        first, first_offsets, second, second_offsets = layers_of(values)
        logits = second @ np.maximum(first @ inputs + first_offsets, 0) + second_offsets
        return -(targets * special.log_softmax(logits, axis=1)).sum()

    values = generator.normal(size=ends[-1])
    hidden, probabilities = training.forward(layers_of(values), inputs)
    gradients = training.backward(layers_of(values), inputs, hidden, probabilities - targets)
    np.testing.assert_allclose(
        np.hstack(list(map(np.ravel, gradients))), optimize.approx_fprime(values, loss), atol=1e-4
    )


def test_adam_finds_the_minimum_of_a_decayed_quadratic():
    values, wanted, curvatures = np.zeros(3), np.array([1.0, -2, 0.5]), np.array([100, 1, 0.01])
    adam = training.Adam(values, rate=0.1, decay=0.01, steps=500)
    for _ in range(500):
        adam.step(curvatures * (values - wanted))
    np.testing.assert_allclose(values, wanted * curvatures / (curvatures + 0.01), atol=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_flat_phases_taught_far_from_borders_are_found_in_finer_grains_and_other_shares(seed):
    generator = np.random.default_rng(seed)
    levels = np.r_[0, generator.permutation([40, 120, 200])]
    taught = grains(generator, 14, [1, 1, 1], 160)
    model = segclust.teach([levels[taught] + generator.normal(0, 7, taught.shape)], [middles(taught)])
    for shares in ([1, 1, 1], [1, 0.1, 0]):
        truth = grains(generator, 3, generator.permutation(shares))
        assert np.mean(model.label(levels[truth] + generator.normal(0, 7, truth.shape)) != truth) < 0.01


@pytest.fixture(scope="module")
def by_texture():
    generator = np.random.default_rng(0)
    truth = grains(generator, 12, [1, 1])
    return segclust.teach([textured(generator, truth)], [middles(truth, 3)])


def test_an_image_teaches_the_model_what_else_parts_its_classes(by_texture, monkeypatch):
    """Here the rough class is also a little brighter, which the taught image did not show."""
    generator = np.random.default_rng(1)
    truth = grains(generator, 6, [1, 1])
    image = textured(generator, truth, level=12)
    adapted = np.mean(by_texture.label(image) != truth)
    monkeypatch.setattr(adaptation, "WEIGHT", 0)
    assert adapted + 0.005 < np.mean(by_texture.label(image) != truth)


@pytest.mark.parametrize("label", [1, 2])
def test_adapting_invents_no_class_in_an_image_that_lacks_it(by_texture, label):
    for generator in map(np.random.default_rng, range(3)):
        assert np.mean(by_texture.label(textured(generator, np.full((128, 128), label))) != label) < 0.01


def test_a_short_stroke_corrects_a_mistake_beside_wide_marks():
    truth = np.repeat([1, 2, 3], 50)[None].repeat(100, axis=0)
    image = np.array([0, 40, 200, 170])[truth] + np.random.default_rng(0).normal(0, 4, truth.shape)
    marks = np.zeros_like(truth)
    marks[:, 5:45], marks[:, 55:95] = 1, 2
    assert np.all(segclust.teach([image], [marks]).label(image[::-1])[:, 105:] == 2)
    marks[50, 120:132] = 1
    corrected = segclust.teach([image], [marks]).label(image[::-1])
    assert np.mean(corrected == np.array([0, 1, 2, 1])[truth]) > 0.98


def test_marks_that_contradict_each_other_raise_the_doubt_of_other_images():
    generator = np.random.default_rng(0)
    truths = [grains(generator, 10, [1, 1], 96) for _ in range(4)]
    images, marks = (
        [50.0 * own + generator.normal(0, 5, own.shape) for own in truths],
        [middles(own, 2) for own in truths],
    )
    swapped = np.array([0, 2, 1])[marks[2]]
    sound, spoiled = (
        segclust.teach(images[:3], [*marks[:2], last]).segment(images[3]).report for last in (marks[2], swapped)
    )
    assert (sound["doubt"] < 0.5, sound["doubts"]) == (True, [])
    assert spoiled["doubt"] >= 0.5
    assert "marks disagree" in spoiled["doubts"][-1]


def test_accuracy_is_claimed_only_for_a_class_of_which_a_whole_stroke_was_held_out():
    image, marks = np.kron([[10.0, 200]], np.ones((40, 40))), np.zeros((40, 80), int)
    marks[5:35, 10], marks[5:35, 50], marks[5:35, 70] = 1, 2, 2
    assert [row["held_out_accuracy"] for row in segclust.segment(image, marks=marks).report["classes"]] == [None, 1]


@pytest.mark.parametrize("contrast", [0, 100])
def test_the_terminal_suggests_deep_only_when_held_out_strokes_go_badly(tmp_path, contrast):
    truth = 1 + np.indices((96, 96)).sum(axis=0) // 16 % 2
    Image.fromarray(np.uint8(60 + contrast * (truth - 1) + np.random.default_rng(0).normal(0, 9, truth.shape))).save(
        tmp_path / "a.png"
    )
    Image.fromarray(np.uint8(middles(truth, 1))).save(tmp_path / "m.png")
    line = ["run", tmp_path / "a.png", "--marks", tmp_path / "m.png", "-o", tmp_path / "out", "-j", 1]
    done = CliRunner().invoke(cli, list(map(str, line)))
    assert (done.exit_code, "--features deep" in done.stderr) == (0, not contrast)


def test_numbered_strokes_with_soft_edges_are_refused_but_a_thin_class_is_not(tmp_path):
    large = Image.new("L", (240, 240))
    for left, number in ((30, 1), (190, 3)):
        ImageDraw.Draw(large).line([(left, 30), (left + 19, 210)], fill=number, width=20)
    large.reduce(4).save(tmp_path / "soft.png")
    layers = np.repeat([1, 2, 3], [30, 1, 29])[None].repeat(60, axis=0)
    with pytest.raises(segclust.SegclustError, match="its 2s lie only on the rims"):
        segclust.segment(layers, marks=tmp_path / "soft.png")
    Image.fromarray(np.uint8(layers * (np.arange(60) % 4 == 0)[:, None])).save(tmp_path / "thin.png")
    np.testing.assert_array_equal(segclust.segment(layers, marks=tmp_path / "thin.png", locality=0).labels, layers)


def labelled(image, marks):
    scene = Scene(image, ArrayImage(marks[..., None]))
    labeller = Labeller(fit([scene], Settings.parse(marks=True), Workers()), scene, Workers())
    return labeller.label(labeller.windows[0]).labels, weakref.ref(scene)


def test_cached_features_serve_the_next_strokes_and_change_no_label(monkeypatch):
    generator = np.random.default_rng(0)
    truth, made = grains(generator, 8, [1, 1], 64), []
    plain = ArrayImage(textured(generator, truth)[..., None])
    kept = WithCache(plain, FeatureCache(1 << 30))
    labelled(kept, middles(truth, 3))
    wanted = labelled(plain, middles(truth, 1))[0]
    monkeypatch.setattr(image_features, "FilterBank", lambda *given: made.append(1) or FilterBank(*given))
    np.testing.assert_array_equal(labelled(kept, middles(truth, 1))[0], wanted)
    assert not made
    labelled(WithCache(ArrayImage(plain.read_all().values[::-1]), kept.cache), middles(truth, 1)[::-1])
    assert made


def test_a_marked_scene_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        assert labelled(ArrayImage(np.eye(8)[..., None]), 1 + np.eye(8, dtype=int))[1]() is None
    finally:
        gc.enable()


def test_gradient_and_coherence_are_those_of_the_structure_tensor():
    y, x = np.indices((64, 64), np.float32)
    features, grids = [Feature(0, "gradient", 0), Feature(0, "coherence0", 2)], octave_grids((64, 64), None)

    def means(plane):
        return FilterBank(plane[None], None, grids, features).on(np.s_[24:40, 24:40]).mean(axis=1)

    np.testing.assert_allclose(means(3 * y + 4 * x), [10, 10], rtol=1e-4)  # a difference spans two pixels
    stripes, mesh = means(np.sin(x + y)), means(np.sin(1.4 * x) + np.sin(1.4 * y))
    assert stripes[1] == pytest.approx(stripes[0], rel=0.05)
    assert mesh[1] < 0.1 * mesh[0]
