"""The coarse-to-fine fit against `--levels 0` on photographs: the table of docs/methods.md.

The photographs get 3, 4, 5 and 6 classes in turn. Enlarged ones are three times as wide; every other one gets noise.
"""

import time
from itertools import cycle, pairwise

import cv2
import numpy as np

import segclust

ALPHA = 3.8
SAME_MINIMUM = 0.99  # the share of labels that agree


def objective(picture, result, algo):
    """The published J for m = 2, at the best memberships for the result's centres."""
    parts = [(1, picture)] + ([(ALPHA, cv2.medianBlur(picture, 3))] if algo == "kfcm_s2" else [])

    def distance(values, centre):
        squares = np.square(values - centre.astype(np.float32)).sum(-1)
        return squares if algo == "fcm" else -np.expm1(-squares / result.report["parameters"]["sigma"] ** 2)

    costs = (sum(weight * distance(values, centre) for weight, values in parts) for centre in result.centres)
    return (1 / sum(1 / np.maximum(cost, 1e-20) for cost in costs)).sum(dtype=float)


def row(title, pictures, algo):
    handed, agreement, objectives, seconds = [], [], [], []
    for picture, classes in zip(pictures, cycle((3, 4, 5, 6))):
        results = []
        for levels in ("auto", 0):
            started = time.process_time()
            results.append(segclust.segment(picture, classes, algo, channel_axis=-1, levels=levels, jobs=1))
            seconds.append(time.process_time() - started)
        handed += [below["start"] == above["centres"] for above, below in pairwise(results[0].report["levels"])]
        agreement.append(np.mean(results[0].labels == results[1].labels))
        objectives.append(objective(picture, results[0], algo) / objective(picture, results[1], algo))
    same = np.array(agreement) >= SAME_MINIMUM
    others = ", ".join(f"{ratio:.3f}" for ratio in np.array(objectives)[~same]) or "none"
    faster = np.exp(np.diff(np.log(seconds))[::2].mean())
    least = f"{same.sum()} of {len(same)}, on {np.array(agreement)[same].min():.1%} or more"
    return title, f"`{algo}`", f"{sum(handed)} of {len(handed)}", least, others, round(faster)


def enlarged(picture, seed):
    large = cv2.resize(picture, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    return np.clip(large + np.random.default_rng(seed).normal(0, 15 * (seed % 2), large.shape), 0, 255).astype(np.uint8)


def table(data):
    pictures = [cv2.imread(path, cv2.IMREAD_COLOR_RGB) for path in sorted(data.glob("bsds500/images/*"))]
    yield "photographs", "method", "levels started from above", "the same labels", "other objectives", "times faster"
    for algo in ("fcm", "kfcm_s2"):
        yield row("as they are", pictures, algo)
        yield row("enlarged", [enlarged(picture, seed) for seed, picture in enumerate(pictures[::4])], algo)
