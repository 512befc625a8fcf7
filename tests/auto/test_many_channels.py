import tracemalloc

import numpy as np

import segclust


def test_a_thousand_bands_take_memory_in_step_with_the_image(rng):
    truth = np.repeat(np.arange(3), 16)[:, None].repeat(48, axis=1)
    cube = np.uint16(50 + 75 * truth[..., None] + rng.integers(0, 30, (48, 48, 1024)))
    segclust.segment(cube[..., :20], 3, channel_axis=-1)  # so that the imports are not counted
    tracemalloc.start()
    labels = segclust.segment(cube, 3, channel_axis=-1).labels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(labels, truth + 1)
    assert peak < 30 * cube.nbytes
