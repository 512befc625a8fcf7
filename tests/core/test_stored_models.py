"""Models that format 1 stored, with the labels that they gave then. These files are never made again."""

import json
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest

import segclust

STORED = Path(__file__).with_name("format_1")


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.json")))
def test_a_stored_model_gives_the_labels_that_it_gave(name):
    model = segclust.Model.from_dict(json.loads((STORED / f"{name}.json").read_text()))
    image = iio.imread(STORED / f"{name.partition('-')[0]}.png")
    assert np.mean(model.label(image) == iio.imread(STORED / f"{name}_labels.png")) > 0.999  # rounding may tip a tie
