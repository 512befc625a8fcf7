"""The default method on real pictures, beside faiss's k-means: scikit-image's samples, or those of --pictures.

As a script, this writes the inputs: real.py FOLDER [PICTURES].
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

SAMPLES = ("immunohistochemistry", "cell", "coins", "page", "retina", "hubble_deep_field", "moon", "gravel")
TARGETS = {2048: (2.5, 1.5), 1024: (1, 0)}  # a side's least geometric mean, and its least single ratio
CLASSES = (2, 4)
FOLDER_IMAGES, FOLDER_SIDE, FOLDER_TARGET = 200, 512, 0.75


def run(bench):
    from timing.measure import print_header, print_row, side_by_side

    folder, met = bench.inputs / "real", []
    subprocess.run([sys.executable, __file__, folder, *filter(None, [bench.pictures])], check=True)
    print_header("job", "seconds", "faiss", "times faster", "target", "")

    def compared(name, ours, theirs, least, rounds):
        own, peer = (cost.seconds for cost in side_by_side([ours, theirs], rounds))
        met.append(peer / own >= least)
        print_row(name, f"{own:.3g}", f"{peer:.3g}", f"{peer / own:.3g}", least or "", "met" if met[-1] else "missed")
        return peer / own

    for side, (least_mean, least) in TARGETS.items():
        ratios = []
        for path in sorted((folder / str(side)).iterdir()):
            for count in CLASSES:
                if bench.wants(name := f"segment, {side} x {side} {path.stem}, {count} classes"):
                    calls = f"segment({count}).labels", f"peers.faiss_kmeans(image, {count})"
                    ratios.append(compared(name, *(partial(bench.call, call, path, 3) for call in calls), least, 1))
        if ratios:
            met.append((mean := geometric_mean(ratios)) >= least_mean)
            print_row(
                f"{side} x {side}, geometric mean", "", "", f"{mean:.3g}", least_mean, "met" if met[-1] else "missed"
            )
    if bench.wants(name := f"run, {FOLDER_IMAGES} PNGs of {FOLDER_SIDE} x {FOLDER_SIDE}, 3 classes"):
        ours = partial(bench.command, "run @real/folder -c 3")
        compared(name, ours, partial(bench.peer, "faiss_kmeans", "real/folder", 3), FOLDER_TARGET, 3)
    return all(met)


def write_inputs(folder, sets=None):
    """Each picture is mirrored until it fills the size, so that its details stay as fine as they are."""
    import cv2
    import imageio.v3 as iio
    import numpy as np
    from skimage import data

    found = {path.parent.name: sorted(path.iterdir()) for path in sorted(Path(sets).glob("*/images"))} if sets else {}
    pictures = {name: iio.imread(paths[-1]) for name, paths in found.items()}
    pictures = pictures or {name: getattr(data, name)() for name in SAMPLES}
    pictures = [(name, picture) for name, picture in pictures.items() if picture.dtype.kind == "u"]  # PNG's kinds

    def write(path, picture, side, start=0):
        picture = np.atleast_3d(picture)[..., 2::-1]
        mirrored = np.pad(picture, [(0, start + side), (0, start + side), (0, 0)], "reflect")
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(path, mirrored[start:, start:][:side, :side])

    for name, picture in pictures:
        for side in TARGETS:
            write(Path(folder, str(side), f"{name}.png"), picture, side)
    for index in range(FOLDER_IMAGES):
        write(Path(folder, "folder", f"{index}.png"), pictures[index % len(pictures)][1], FOLDER_SIDE, index)


if __name__ == "__main__":
    write_inputs(*sys.argv[1:])
