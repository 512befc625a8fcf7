"""Teaching from three images and labelling a fourth, beside a random forest on a filter bank (ilastik's recipe).

`run` prints the rows. As a script, this times one job in a process of its own: teaching.py ours|forest grey|colour.
"""

import subprocess
import sys
import time

SIDE, CLASSES, STROKES, LENGTH = 1000, 3, 8, 40
TIMES_FASTER = 5


def scene(seed, colour):
    """Noisy regions, with short strokes inside each class."""
    import cv2
    import numpy as np
    from inputs import layout, noisy

    generator = np.random.default_rng(seed)
    truth, marks = layout((SIDE, SIDE), CLASSES, generator), np.zeros((SIDE, SIDE), np.uint8)
    for index in range(CLASSES):
        core, drawn = cv2.erode(np.uint8(truth == index), None) > 0, np.zeros_like(marks)
        for y, x in generator.choice(np.argwhere(core), STROKES).tolist():
            cv2.line(drawn, (x - LENGTH // 2, y), (x + LENGTH // 2, y), 1, 2)
        marks[core & (drawn > 0)] = index + 1
    looks = np.float32([[0.3, 0.4, 0.5], [0.5, 0.5, 0.4], [0.7, 0.5, 0.6]])[:, : 3 if colour else 1]
    return noisy(looks[truth], 0.1, generator), marks


def ours(images, marks):
    import segclust

    model = segclust.teach(images, marks, channel_axis=-1)
    return lambda image: model.label(image, channel_axis=-1)


def forest(images, marks):
    import numpy as np
    from scipy.ndimage import gaussian_filter
    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    def bank(image):
        return multiscale_basic_features(image.astype(np.float32), sigma_min=0.5, sigma_max=16, channel_axis=-1)

    examples = np.vstack([bank(image)[own > 0] for image, own in zip(images, marks, strict=True)])
    trees = RandomForestClassifier(100, random_state=0, n_jobs=-1).fit(examples, np.hstack([m[m > 0] for m in marks]))

    def label(image):
        votes = trees.predict_proba(bank(image).reshape(SIDE * SIDE, -1)).reshape(SIDE, SIDE, -1)
        return trees.classes_[gaussian_filter(votes, 1, axes=(0, 1)).argmax(-1)]

    return label


def seconds(learn, colour):
    """To teach and to label: the better of two rounds, of which the first also imports."""
    images, marks = zip(*(scene(seed, colour) for seed in range(4)), strict=True)
    rounds = []
    for _ in range(2):
        started = time.perf_counter()
        label = learn(images[:3], marks[:3])
        taught = time.perf_counter()
        label(images[3])
        rounds.append((taught - started, time.perf_counter() - taught))
    return map(min, *rounds)


def run(bench):
    """Whether the targets are met."""
    from timing.measure import print_row

    met = []
    for kind in ("grey", "colour"):
        names = f"teach, three 1 MP {kind} images", f"label 1 MP {kind} with a taught model"
        if not any(bench.wants(f"{name} random forest") for name in names):
            continue
        printed = (subprocess.check_output([sys.executable, __file__, who, kind]) for who in ("ours", "forest"))
        for name, own, peer in zip(names, *(map(float, text.split()) for text in printed), strict=True):
            met.append(peer / own >= TIMES_FASTER)
            times = f"{own:.3g}", "random forest", f"{peer:.3g}", f"{peer / own:.3g}", TIMES_FASTER
            print_row(name, *times, "met" if met[-1] else "missed")
    return all(met)


if __name__ == "__main__":
    print(*seconds({"ours": ours, "forest": forest}[sys.argv[1]], sys.argv[2] == "colour"))
