"""The default method on real pictures, beside faiss's k-means: scikit-image's samples, or those of --pictures.

As a script, this writes the inputs: real.py FOLDER [PICTURES].
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import geometric_mean

SAMPLES = ("immunohistochemistry", "cell", "coins", "page", "retina", "hubble_deep_field", "moon", "gravel")
TARGETS = {2048: (5, 2), 1024: (1.5, None), 512: (0.5, None)}  # by side: the least geometric mean, and single ratio
CLASSES = (2, 4)
FOLDER_IMAGES, FOLDER_SIDE = 200, 512
FOLDERS = {
    f"{FOLDER_IMAGES} real PNGs": ("real/folder", 3, 1.5),
    "100 noisy phantoms": (f"folder_100x{FOLDER_SIDE}x{FOLDER_SIDE}", 4, 0.75),
}  # each with its classes and its target
TRIED_SIDE, TRIED_PICTURES, MOST_RUNS = 1732, 3, 3  # `try` may take as long as so many of `run`


def run(bench):
    from timing.measure import print_header

    folder = prepare(bench)
    print_header("job", "seconds", "against", "seconds", "times faster", "target", "")
    return all([*_in_memory(bench, folder), *_folders(bench), *_try(bench, folder)])


def prepare(bench):
    """The folder that holds the pictures at each size."""
    if not (folder := bench.inputs / "real").exists():
        subprocess.run([sys.executable, __file__, folder, *filter(None, [bench.pictures])], check=True)
    return folder


def _in_memory(bench, folder):
    from timing.measure import compared

    for side, (least_mean, least) in TARGETS.items():
        if not bench.wants(job := f"segment, {side} x {side}"):
            continue
        pictures, names, ours, peers = folder / str(side), [], [], []
        for count in CLASSES:
            names += [f"{path.stem}, {count} classes" for path in sorted(pictures.iterdir())]
            ours += bench.calls(f"segment({count}).labels", pictures, 3)
            peers += bench.calls(f"peers.faiss_kmeans(image, {count})", pictures, 3)
        means = geometric_mean(ours), geometric_mean(peers)
        yield compared(f"{job}, geometric mean of {len(names)}", "faiss in memory", *means, least_mean)
        if least:
            name, own, peer = min(zip(names, ours, peers, strict=True), key=lambda row: row[2] / row[1])
            yield compared(f"{job}, the worst: {name}", "faiss in memory", own, peer, least)


def _folders(bench):
    from timing.measure import compared, side_by_side

    for name, (source, count, least) in FOLDERS.items():
        if bench.wants(job := f"run, {name} of {FOLDER_SIDE} x {FOLDER_SIDE}, {count} classes"):
            ours = partial(bench.command, f"run @{source} -c {count}")
            own, peer = side_by_side([ours, partial(bench.peer, "faiss_kmeans", source, count)], 2)
            yield compared(job, "faiss loop", own.seconds, peer.seconds, least)


def _try(bench, folder):
    from timing.measure import compared, side_by_side

    if bench.wants(job := f"try, 3 megapixels, geometric mean of {TRIED_PICTURES}"):
        costs = [
            side_by_side([partial(bench.command, f"{verb} @real/tried/{path.name} -c 3") for verb in ("try", "run")], 2)
            for path in sorted((folder / "tried").iterdir())
        ]
        means = (geometric_mean(cost.seconds for cost in column) for column in zip(*costs, strict=True))
        yield compared(job, "one run", *means, 1 / MOST_RUNS)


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
    for name, picture in pictures[:: max(1, len(pictures) // TRIED_PICTURES)][:TRIED_PICTURES]:
        write(Path(folder, "tried", f"{name}.png"), picture, TRIED_SIDE)
    for index in range(FOLDER_IMAGES):
        write(Path(folder, "folder", f"{index}.png"), pictures[index % len(pictures)][1], FOLDER_SIDE, index)


if __name__ == "__main__":
    write_inputs(*sys.argv[1:])
