import numpy as np
import pytest
from skimage.measure import label

from segclust.superpixels.adjacency import RegionGraph, merge, region_sums
from segclust.superpixels.oversegment import superpixels
from segclust.superpixels.watershed import basins


def graph_of(regions):
    ones = np.ones(regions.shape, np.float32)
    return RegionGraph.of(regions, region_sums(regions, ones[..., None]), ones)


def test_each_pixel_shares_the_basin_of_the_hollow_that_it_runs_down_to():
    relief = np.random.default_rng(0).random((20, 30)).astype(np.float32)
    found, padded, hollows = basins(-relief) - 1, np.pad(relief, 1, constant_values=9), set()
    for start in np.ndindex(relief.shape):
        here, (y, x) = None, start
        while here != (y, x):
            here = (y, x)
            steps = [here, (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)]
            y, x = min(steps, key=lambda place: padded[place[0] + 1, place[1] + 1])
        hollows.add(here)
        assert found[start] == found[here]
    assert found.max() + 1 == len(hollows)


def test_superpixels_are_connected_and_keep_to_one_side_of_an_edge():
    y, x = np.indices((80, 90))
    disc = np.hypot(y - 40, x - 50) < 25
    values = (disc + np.random.default_rng(0).normal(0, 0.05, disc.shape)).astype(np.float32)[..., None]
    found = superpixels(values, 40)
    assert found.max() + 1 == label(found + 1, connectivity=1).max() == 40
    inside = np.bincount(found.ravel(), disc.ravel())
    assert np.minimum(inside, np.bincount(found.ravel()) - inside).sum() < 15


def test_a_merged_graph_is_the_graph_of_the_merged_regions():
    regions = basins(np.random.default_rng(1).random((30, 30)).astype(np.float32)) - 1
    merged, number = merge(graph_of(regions), lambda graph: graph.ward_weight, 7)
    direct = graph_of(number[regions])
    assert len(merged) == 7
    for name in ("area", "sums", "first", "second", "length", "contrast"):
        np.testing.assert_array_equal(getattr(merged, name), getattr(direct, name))


@pytest.mark.parametrize("pattern", ["grid", "dots"])
def test_regular_patterns_merge_in_few_rounds(pattern):
    regions = np.arange(3600).reshape(60, 60)
    if pattern == "dots":
        regions = np.kron(regions + 1, [[0, 0], [0, 1]])
    rounds = []

    def equal_costs(graph):
        rounds.append(len(graph))
        return np.zeros(len(graph.first))

    assert len(merge(graph_of(regions), equal_costs)[0]) == 1
    assert len(rounds) < 150
