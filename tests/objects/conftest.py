import numpy as np
import pytest
from scipy import ndimage

from segclust.core import tiles
from segclust.core.image import ArrayImage
from segclust.objects import foreground, tilings
from segclust.objects.counting import MeasuredChannels, ObjectCounter, objects_of
from segclust.objects.geometry import Geometry
from segclust.objects.rules import ObjectRules
from segclust.parallel.workers import Workers


@pytest.fixture
def balls():
    def draw(shape, rows, spacing=None):
        """From rows of (*centre, radius). A later one covers an earlier."""
        places, truth = np.indices(shape, np.float32, sparse=True), np.zeros(shape, int)
        for number, (*centre, radius) in enumerate(rows, 1):
            steps = zip(places, centre, spacing or [1] * len(shape), strict=True)
            truth[sum((place * size - at) ** 2 for place, at, size in steps) <= radius**2] = number
        return truth

    return draw


@pytest.fixture
def photographed():
    def photograph(scene, noise=0.04, blur=1):
        return ndimage.gaussian_filter(scene * 1.0, blur) + np.random.default_rng(0).normal(0, noise, scene.shape)

    return photograph


@pytest.fixture
def objects():
    def find(values, labels=None, which="bright", spacing=None, jobs=1, given=None, **rules):
        """The objects of a grey image. Its labels are those of a threshold at 0.5, unless they are given."""
        image, geometry = ArrayImage(values[..., None], spacing=spacing), Geometry(spacing or (1.0,) * values.ndim)
        labels = np.uint8(1 + (values > 0.5) if labels is None else labels)
        rules = ObjectRules.parse(which if given is None else None, **rules)
        maps = [] if given is None else [{"given": ArrayImage(given[..., None])}]
        counter = ObjectCounter(rules, geometry, MeasuredChannels([""]), timed=False)
        return objects_of(counter, labels[None], [image], [[image]], Workers(jobs), maps)

    return find


@pytest.fixture
def small_tiles(monkeypatch):
    """Call it, and small images are cut and measured in tiles."""

    def shrink():
        sizes = {2: 200 * 200, 3: 50**3}
        monkeypatch.setattr(foreground, "PATCH_PIXELS", sizes)
        monkeypatch.setattr(foreground, "SAMPLE_SIDE", {2: 150, 3: 40})
        monkeypatch.setattr(tilings, "TILE_PIXELS", sizes)
        monkeypatch.setattr(tilings, "OVERVIEW_PIXELS", 15_000)
        monkeypatch.setattr(tilings, "LARGEST_RADIUS", {2: 16, 3: 6})
        monkeypatch.setattr(tilings, "LEAST_HALO", {2: 32, 3: 10})
        monkeypatch.setattr(tiles, "TILE_SIDES", {2: (96, 80), 3: (20, 40, 40)})

    return shrink
