"""`--features deep`, with the real weights."""

import importlib.util
import sys
from unittest.mock import Mock

import numpy as np
import pytest
from skimage import data

import segclust
from segclust.features import pretrained

needs_the_extra = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("torch", "transformers"))), reason="the extra named deep is not installed"
)
IMAGE, MARKS = np.kron([[10, 200]], np.ones((8, 8))), np.kron([[1, 2]], np.eye(8, dtype=int))


def test_deep_is_refused_without_marks():
    with pytest.raises(segclust.SegclustError, match="Give `marks`"):
        segclust.segment(IMAGE, 2, features="deep")


def test_a_folder_without_the_network_is_named(tmp_path):
    with pytest.raises(segclust.SegclustError, match=r"does not hold config\.json and model\.safetensors"):
        segclust.teach([IMAGE], [MARKS], features="deep", weights=tmp_path)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    pretrained._loaded.cache_clear()
    with pytest.raises(segclust.SegclustError, match=r"pip install .*\[deep\]"):
        segclust.teach([IMAGE], [MARKS], features="deep")


def mosaic(start, flipped):
    """Gravel and bricks, of which the right-hand one is the brighter."""
    parts = [texture()[start : start + 112, start : start + 112].astype(float) for texture in (data.gravel, data.brick)]
    parts = [(part - part.mean()) / part.std() for part in parts[:: -1 if flipped else 1]]
    return np.hstack([parts[0], 1.5 * parts[1] + 1]), np.kron([[2, 1] if flipped else [1, 2]], np.ones((112, 112), int))


@needs_the_extra
def test_the_network_knows_a_texture_in_another_light_and_is_named_in_the_model(tmp_path):
    (first, a), (second, b), (other, truth) = mosaic(0, False), mosaic(130, True), mosaic(300, True)
    marks = [each * (np.arange(224) % 40 == 20) for each in (a, b)]
    model = segclust.teach([first, second], marks, features="deep", jobs=1)
    assert model.fit.steps[-1].used_features[-1].kind == "given"
    labels = model.label(other, jobs=1)
    assert np.mean(labels == truth) > 0.97
    model.save(tmp_path / "m.json")
    folder = pretrained._downloaded()
    np.testing.assert_array_equal(segclust.Model.load(tmp_path / "m.json", folder).label(other, jobs=2), labels)
    stored = model.to_dict()
    assert stored["fit"]["state"]["deep"]["name"] == "facebook/dinov2-small"
    stored["fit"]["state"]["deep"]["digest"] = "0"
    with pytest.raises(segclust.SegclustError, match="taught with other weights"):
        segclust.Model.from_dict(stored).label(other)


@needs_the_extra
def test_a_masked_volume_is_shown_slice_by_slice():
    image, truth = (np.stack([each[:28, 84:140]] * 2) for each in mosaic(0, False))
    mask = np.broadcast_to(np.arange(56) > 3, image.shape)
    result = segclust.segment(image, marks=truth * (np.arange(56) % 9 == 7), mask=mask, features="deep")
    assert np.mean(result.labels == truth * mask) > 0.95


@needs_the_extra
def test_without_a_connection_the_remedy_is_named(monkeypatch):
    import huggingface_hub

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", Mock(return_value=None))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", Mock(side_effect=ConnectionError))
    with pytest.raises(segclust.SegclustError, match="--param weights=FOLDER"):
        pretrained._downloaded()
