"""Counting and measuring objects, beside scikit-image.

As a script, `objects.py JOB [ARGUMENT...]` runs one of the JOBS, so that the arrays stay in a process of their own.
"""

import subprocess
import sys
import timeit
from functools import partial
from pathlib import Path

SCRIPT = (sys.executable, "-P", __file__)
ROWS, PITCH = 100, 22
FOLDER_IMAGES, FOLDER_SIDE = 200, 512
PROPERTIES = (
    *("label", "area", "centroid", "equivalent_diameter_area", "solidity", "axis_major_length", "axis_minor_length"),
    *("intensity_mean", "intensity_std", "intensity_min", "intensity_max"),
)
PEER = "watershed + regionprops_table"
IN_MEMORY = {
    "picture": ("split and measure 10,000 objects, 5 MP", PEER, 3),
    "volume": ("split and measure 12 nuclei, 60 x 256 x 256", PEER, 3),
    "extras": ("rings and spots of 10,000 objects", "finding them", 1),
}


def run(bench):
    """Prints the rows of the jobs in memory, on one core, and says whether their targets are met."""
    from timing.measure import compared

    met = []
    for name, (job, against, least) in IN_MEMORY.items():
        if bench.wants(f"{job} {against}"):
            done = subprocess.run([*SCRIPT, name], capture_output=True, text=True, check=True)
            met.append(compared(job, against, *map(float, done.stdout.split()), least))
    return all(met)


def run_folder(bench):
    """The whole command on real pictures, beside a loop that reads, counts, measures and writes."""
    from timing.measure import compared, side_by_side

    job, against = f"run --objects, {FOLDER_IMAGES} PNGs of {FOLDER_SIDE} x {FOLDER_SIDE}", f"Otsu + {PEER}"
    if not bench.wants(f"{job} {against}"):
        return True
    loop = partial(subprocess.run, [*SCRIPT, "loop", prepare(bench), bench.scratch / "loop"], check=True)
    (ours,) = side_by_side([partial(bench.command, "run @objects --objects bright")], 2)
    return compared(job, against, ours.seconds, best_time(loop), 3)


def prepare(bench):
    """The folder of pictures to count in."""
    if not (folder := bench.inputs / "objects").exists():
        subprocess.run([*SCRIPT, "inputs", folder, *filter(None, [bench.pictures])], check=True)
    return folder


def best_time(job):
    return min(timeit.repeat(job, number=1, repeat=2))


def nuclei():
    """Noisy discs, of which half touch a neighbour, and a second channel with a spot in each."""
    import cv2
    import numpy as np

    rng = np.random.default_rng(0)
    image, marker = np.full((2, ROWS * PITCH, ROWS * PITCH), 30, np.uint8)
    for row, column in np.ndindex(ROWS, ROWS):
        nudge = (row % 2) * (4 if column % 2 == 0 else -4)
        centre = column * PITCH + PITCH // 2 + nudge, row * PITCH + PITCH // 2 + int(rng.integers(-1, 2))
        cv2.circle(image, centre, int(rng.integers(7, 9)), int(rng.integers(150, 220)), -1)
        cv2.circle(marker, (centre[0] + 2, centre[1]), 1, 250, -1)
    noisy = (cv2.GaussianBlur(each, (0, 0), 1) + rng.normal(0, 8, image.shape) for each in (image, marker))
    return [each.clip(0, 255).astype(np.uint8) for each in noisy]


def stack():
    """Twelve large grainy nuclei of unequal brightness that touch in pairs, in slices twice as thick as a pixel."""
    import numpy as np
    from scipy import ndimage

    rng, (z, y, x) = np.random.default_rng(0), np.ogrid[:120:2, :256, :256]
    scene = np.zeros((60, 256, 256), np.float32)
    for row, column in np.ndindex(3, 4):
        centre = rng.uniform(50, 60) + 10 * row, 45 + 82 * row, (38, 90, 166, 218)[column]
        scene[(z - centre[0]) ** 2 + (y - centre[1]) ** 2 + (x - centre[2]) ** 2 < 28**2] = rng.uniform(0.6, 1)
    grain = ndimage.gaussian_filter(rng.standard_normal(scene.shape, np.float32), (1, 2, 2))
    return rng.poisson(20 + ndimage.gaussian_filter(scene * (200 + 25 * grain / grain.std()).clip(0), 1)).astype("u2")


def scikit_image(image, inside, apart, spacing=None):
    import numpy as np
    from scipy import ndimage
    from skimage import feature, measure, segmentation

    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(inside, spacing), 1)
    seeds = np.zeros(image.shape, bool)
    seeds[tuple(feature.peak_local_max(distance, apart, exclude_border=False).T)] = True
    labels = segmentation.watershed(-distance, measure.label(seeds), mask=inside)
    properties = PROPERTIES + ("perimeter_crofton",) * (image.ndim == 2)
    return labels, measure.regionprops_table(labels, image, properties=properties)


def beside_peer(image, count, apart, spacing=None):
    """Both start from the same labels."""
    import segclust

    result = segclust.segment(image, 2, channel_axis=None, spacing=spacing, jobs=1)
    jobs = (lambda: result.objects("bright").table, lambda: scikit_image(image, result.labels == 2, apart, spacing)[1])
    if abs((found := len(jobs[0]()["object"])) - count) > count / 100:
        sys.exit(f"found {found} objects, not {count}")
    print(*map(best_time, jobs))


def extras():
    import segclust

    image, marker = nuclei()
    find = partial(segclust.segment(image, 2, jobs=1).objects, "bright", measure=marker)
    if abs((found := find(spots=2).summary["spots"]) - ROWS**2) > ROWS:
        sys.exit(f"found {found} spots, not {ROWS**2}")
    plain = best_time(find)
    print(best_time(partial(find, ring=4, spots=2)) - plain, plain)


def write_inputs(folder, sets=None):
    """Bright objects in grey: the nuclei of `sets`, or else scikit-image's coins, mirrored until they fill the size."""
    import cv2
    import numpy as np
    from skimage import data

    paths = sorted(Path(sets).glob("nuclei/images/*")) if sets else []
    pictures = [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in paths] or [data.coins()]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for index in range(FOLDER_IMAGES):
        mirrored = np.pad(pictures[index % len(pictures)], (0, index + FOLDER_SIDE), "reflect")
        cv2.imwrite(Path(folder, f"{index}.png"), mirrored[index:, index:][:FOLDER_SIDE, :FOLDER_SIDE])


def loop(folder, out):
    import cv2
    import numpy as np
    from skimage import filters

    Path(out).mkdir(exist_ok=True)
    for path in sorted(Path(folder).iterdir()):
        image = cv2.imread(path, cv2.IMREAD_UNCHANGED)
        smooth = filters.gaussian(image, 1)
        labels, table = scikit_image(image, smooth > filters.threshold_otsu(smooth), 7)
        cv2.imwrite(Path(out, path.name), labels.astype(np.uint16))
        np.savetxt(Path(out, f"{path.stem}.csv"), np.column_stack(list(table.values())), "%.12g", ",")


JOBS = {
    "picture": lambda: beside_peer(nuclei()[0], ROWS**2, 5),
    "volume": lambda: beside_peer(stack(), 12, 12, (2, 1, 1)),
    "extras": extras,
    "inputs": write_inputs,
    "loop": loop,
}

if __name__ == "__main__":
    JOBS[sys.argv[1]](*sys.argv[2:])
