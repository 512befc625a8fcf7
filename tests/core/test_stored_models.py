"""Models that format 1 stored, with the labels that they gave then. These files are never made again."""

import json
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest

import segclust
from segclust.api import apply

STORED = Path(__file__).with_name("format_1")
ENGINES = STORED / "engines"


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
        found = apply(model, images[name.partition("-")[0]], normalize="normalize" in name)
        assert np.mean(found.labels == results[name]) >= 0.999
        assert np.mean(np.abs(255 * found.memberships.max(0).ravel()[::13] - results[f"{name}.sure"]) < 2) > 0.995
