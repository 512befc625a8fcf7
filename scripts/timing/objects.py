"""Splitting and measuring 10,000 objects, beside scikit-image. Run as a script, it prints both times."""

import subprocess
import sys
import timeit

LEAST_RATIO = 3
ROWS, PITCH = 100, 22
PROPERTIES = (
    *("label", "area", "centroid", "equivalent_diameter_area", "perimeter_crofton", "solidity"),
    *("axis_major_length", "axis_minor_length", "intensity_mean", "intensity_std", "intensity_min", "intensity_max"),
)


def run(bench):
    """Prints its row, and says whether the target is met. The arrays stay in a process of their own."""
    from timing.measure import print_row

    job, against = "split and measure 10,000 objects, 5 MP", "watershed + regionprops_table"
    if not bench.wants(f"{job} {against}"):
        return True
    printed = subprocess.run([sys.executable, "-P", __file__], capture_output=True, text=True, check=True).stdout
    ours, peer = map(float, printed.split())
    met = peer >= LEAST_RATIO * ours
    print_row(job, f"{ours:.3g}", against, f"{peer:.3g}", f"{peer / ours:.3g}", LEAST_RATIO, "met" if met else "missed")
    return met


def nuclei():
    """Noisy discs, of which half touch a neighbour."""
    import cv2
    import numpy as np

    rng = np.random.default_rng(0)
    image = np.full((ROWS * PITCH, ROWS * PITCH), 30, np.uint8)
    for row, column in np.ndindex(ROWS, ROWS):
        nudge = (row % 2) * (4 if column % 2 == 0 else -4)
        centre = column * PITCH + PITCH // 2 + nudge, row * PITCH + PITCH // 2 + int(rng.integers(-1, 2))
        cv2.circle(image, centre, int(rng.integers(7, 9)), int(rng.integers(150, 220)), -1)
    return (cv2.GaussianBlur(image, (0, 0), 1) + rng.normal(0, 8, image.shape)).clip(0, 255).astype(np.uint8)


def scikit_image(image, inside):
    import numpy as np
    from scipy import ndimage
    from skimage import feature, measure, segmentation

    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(inside), 1)
    seeds = np.zeros(image.shape, bool)
    seeds[tuple(feature.peak_local_max(depth, 5, exclude_border=False).T)] = True
    labels = segmentation.watershed(-depth, measure.label(seeds), mask=inside)
    return measure.regionprops_table(labels, image, properties=PROPERTIES)


def main():
    """Both start from the same labels, on one core."""
    import segclust

    image = nuclei()
    result = segclust.segment(image, 2, jobs=1)
    jobs = (lambda: result.objects("bright").table["area"], lambda: scikit_image(image, result.labels == 2)["area"])
    for job in jobs:
        if abs((count := len(job())) - ROWS**2) > ROWS:
            sys.exit(f"found {count} objects, not {ROWS**2}")
    print(*(min(timeit.repeat(job, number=1, repeat=2)) for job in jobs))


if __name__ == "__main__":
    main()
