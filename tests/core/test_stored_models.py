"""Models that releases stored, with the labels that they gave then. These files are never made again."""

import json
from importlib.util import find_spec
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest

import segclust
from segclust.segmentation.stored import schema

STORED = Path(__file__).with_name("format_1")
ENGINES = STORED / "engines"
FORMAT_2 = STORED.with_name("format_2")
NEEDS_THE_NETWORK = pytest.mark.skipif(not find_spec("transformers"), reason="the extra named deep is not installed")


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.json")))
def test_a_stored_model_gives_the_labels_that_it_gave(name):
    model = segclust.Model.from_dict(json.loads((STORED / f"{name}.json").read_text()))
    image = iio.imread(STORED / f"{name.partition('-')[0]}.png")
    assert np.mean(model.label(image) == iio.imread(STORED / f"{name}_labels.png")) > 0.999  # rounding may tip a tie


@pytest.mark.parametrize("name", sorted(path.stem for path in ENGINES.glob("*.json")))
def test_every_engine_labels_noisy_images_as_it_did(name):
    """Noise leaves many pixels near a tie, and memberships show what labels hide, so a changed labeller fails."""
    model = segclust.Model.from_dict(json.loads((ENGINES / f"{name}.json").read_text()))
    with np.load(ENGINES / "images.npz") as images, np.load(ENGINES / "results.npz") as results:
        found = model.segment(images[name.partition("-")[0]], normalize="normalize" in name)
        estimated = "normalize" in name  # a gain is estimated anew on each image, by the release that is running
        assert np.mean(found.labels == results[name]) >= (0.995 if estimated else 0.999)
        sure = np.abs(255 * found.memberships.max(0).ravel()[::13] - results[f"{name}.sure"]) < 2
        assert estimated or sure.mean() > 0.995


def frozen(name):
    return json.loads((FORMAT_2 / f"{name}.json").read_text())


def names_in(folder):
    return sorted(path.stem for path in folder.glob("*.json"))


def test_no_frozen_model_is_missing():
    assert [len(names_in(folder)) for folder in (STORED, ENGINES, FORMAT_2)] == [10, 53, 47]
    steps = {step["step"] for name in names_in(FORMAT_2) for step in frozen(name)["fit"]["steps"]}
    assert len(steps) == 18  # all that format 2 has


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[NEEDS_THE_NETWORK] if "deep" in name else []) for name in names_in(FORMAT_2)]
)
def test_a_model_of_format_2_labels_as_it_did_even_when_stored_again(name):
    again = json.loads(json.dumps(segclust.Model.from_dict(frozen(name)).to_dict(), allow_nan=False))
    with np.load(ENGINES / "images.npz") as older, np.load(FORMAT_2 / "images.npz") as images:
        key = name.partition("-")[0]
        image = images[key] if key in images else older[key]
    found = segclust.Model.from_dict(again).segment(image, normalize="normalize" in name, jobs=1)
    with np.load(FORMAT_2 / "results.npz") as results:
        # Fill, exposure and a gain are estimated anew on each image, by the release that is running.
        estimated = name in ("bar-auto", "dim-normalize", "dim-taught", "lamp-bias")
        assert np.mean(found.labels == results[name]) >= (0.99 if estimated else 0.999)
        sure = np.abs(255 * found.memberships.max(0).ravel()[::13] - results[f"{name}.sure"]) < 2
        assert estimated or sure.mean() > 0.995


@pytest.mark.parametrize("name", names_in(FORMAT_2))
def test_steps_and_settings_keep_their_stored_names(name):
    """A name that changed on both sides of the codec would pass any round trip."""
    old = frozen(name)
    new = json.loads(json.dumps(segclust.Model.from_dict(old).to_dict()))
    assert new["settings"].items() >= old["settings"].items()
    assert all(a.items() >= b.items() for a, b in zip(new["fit"]["steps"], old["fit"]["steps"], strict=True))
    assert [new[part] for part in ("scale", "labels", "centres", "names")] == [
        old[part] for part in ("scale", "labels", "centres", "names")
    ]


def stored(name):
    return segclust.Model.from_dict(json.loads((ENGINES / f"{name}.json").read_text())).to_dict()


@pytest.mark.parametrize("name", ["salt-auto", "blur-auto", "weave-mix", "salt-sffcm", "salt-mrkfcm", "lamp-bias"])
def test_a_migrated_model_is_stored_again_unchanged(name):
    first = json.loads(json.dumps(stored(name), allow_nan=False))
    assert first["format"] == schema.FORMAT
    assert segclust.Model.from_dict(first).to_dict() == first


@pytest.mark.parametrize(
    ("name", "path", "value", "cause"),
    [
        ("salt-kfcm_s2", "labels", [0, 1, 2], "labels must be 3 whole numbers from 1"),
        ("salt-kfcm_s2", "labels", [1, 2, 2], "each once"),
        ("salt-kfcm_s2", "labels", [1, 2, 5], "each once"),
        ("salt-kfcm_s2", "centres", [[1], [2]], "centres must be 3 x 1"),
        ("salt-kfcm_s2", "scale.span", 0, "scale.span"),
        ("salt-kfcm_s2", "scale.low", [1, 2], "scale.low"),
        ("salt-kfcm_s2", "fit.parameters.window", 0, "window cannot be 0"),
        ("salt-kfcm_s2", "fit.parameters", {}, "it lacks"),
        ("salt-kfcm_s2", "settings.algo", "otsu2", "no method"),
        ("salt-kfcm_s2", "calibration.levels.means", [[0], [0], [0]], "different levels"),
        ("salt-flicm", "fit.state", {}, "fit.state.passes must be there"),
        ("blur-auto", "fit.steps", [], "a score for each class"),
        ("blur-auto", "fit.steps.1.step", "sharpen", r"fit.steps\[1\].step must be one of"),
        ("blur-auto", "fit.steps.2.sigmas", [[1e9, 1], [1, 1]], "from 0 to 256"),
        ("blur-auto", "fit.steps.2.weights", [1], "damaged"),
        ("weave-wavelet", "features.groups.0.name", "gabor", "one of"),
        ("weave-wavelet", "features.groups.0.gain", float("nan"), "gain must be a number"),
        ("weave-wavelet", "features.groups.0.offsets", [0.0], "offsets"),
    ],
)
def test_an_edited_model_is_refused_with_the_field_that_is_wrong(name, path, value, cause):
    place = model = stored(name)
    *way, last = [int(key) if key.isdecimal() else key for key in path.split(".")]
    for key in way:
        place = place[key]
    place[last] = value
    with pytest.raises(segclust.SegclustError, match=cause):
        segclust.Model.from_dict(model)
