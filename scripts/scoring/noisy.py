"""Phantoms and simulated MRI under noise: tables of docs/auto.md."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

import segclust
from segclust.bench.noise import parse_noise

from . import rivals
from .cases import Case, cases_in

NOISES = ("gaussian:0.0025", "gaussian:0.01", "gaussian:0.04", "saltpepper:0.1", "saltpepper:0.3", "speckle:0.0625")
NOISES += ("gaussian:0.01+saltpepper:0.1",)
PEERS = {
    "blur": rivals.kmeans,
    "median": rivals.median_kmeans,
    "total variation": rivals.tv_kmeans,
    "non-local means": rivals.non_local_kmeans,
    "FRFCM": lambda case: case.segment(algo="frfcm").labels,
}
SURE = (0.7, 0.9, 0.99)


def regions(count, side, rng, size=6):
    """From 1: where each of several smooth random fields is the largest."""
    return 1 + gaussian_filter(rng.normal(size=(count, side, side)), size, axes=(1, 2)).argmax(0)


def spoiled(clean, noise, rng):
    return np.rint(255 * parse_noise(noise)[0].add(clean, rng)).astype(np.uint8)


def noise(data):
    rng = np.random.default_rng(2027)
    truths = [regions(count, 256, rng) for count in (3, 4, 5)]
    groups = {
        f"phantoms, {kind}": [
            Case(spoiled(0.2 + 0.6 * (t[..., None] - 1) / (t.max() - 1), kind, rng), t) for t in truths
        ]
        for kind in NOISES
    } | (brains(data, rng) if data else {})
    yield "images", "`auto`", "best peer", ""
    surest = {}
    for name, cases in groups.items():
        results = [(case, case.segment(bias="--bias" in name)) for case in cases]
        peers = {peer: np.mean([case.wrong(method(case)) for case in cases]) for peer, method in PEERS.items()}
        ours = np.mean([case.wrong(result.labels) for case, result in results])
        yield name, ours, min(peers.values()), min(peers, key=peers.get)
        surest.setdefault(name.split()[0].strip(","), []).extend(
            np.array([result.memberships.max(0), result.labels == case.truth])[:, case.truth > 0]
            for case, result in results
        )
    yield "largest membership, and the share that is right", *(f"below {limit}" for limit in SURE), "above"
    for name, parts in surest.items():
        pairs = np.hstack(parts)
        means = (pairs[:, np.digitize(pairs[0], SURE) == group].mean(1) for group in range(len(SURE) + 1))
        yield name, *(f"{sure:.3f}, {right:.3f}" for sure, right in means)


def brains(data, rng):
    slices = [replace(case, mask=case.truth > 0) for case in cases_in(data / "brainweb/slices")]
    volume, truth = (segclust.read(data / f"brainweb/volume/{name}_2mm.nii.gz").values for name in ("t1", "truth"))
    field = 1 + 0.2 * np.sin(np.linspace(-2, 2, 256))[:, None, None]

    def scanned(share, field=1):
        """The noise is a share of the white matter's level."""
        cleans = [0.7 * case.image / case.image[case.truth == 3].mean() * field for case in slices]
        noisy = (spoiled(clean, f"rician:{(0.7 * share) ** 2}", rng) for clean in cleans)
        return [replace(case, image=image) for case, image in zip(slices, noisy, strict=True)]

    return {
        "MRI slices": slices,
        "MRI with 9% Rician noise": scanned(0.09),
        "MRI with 5% noise and a 40% field, --bias": scanned(0.05, field),
        "MRI volume": [Case(volume[..., None], truth, truth > 0)],
    }


def small_things(_):
    """A third class beside two broad ones. Its contrast to the nearer is in standard deviations of the noise."""
    yield "the third class", "contrast", "its Dice score in three draws"
    for draw, side, contrast in [(lines, 256, 3.75), (lines, 256, 3), (patch, 2048, 2.7), (specks, 1024, 3.75)]:
        scores = []
        for rng in map(np.random.default_rng, range(3)):
            truth = np.where(draw(side, rng), 3, regions(2, side, rng, 12))
            image = np.array([0, 0.2, 0.5, 0.8])[truth] + rng.normal(0, 0.3 / contrast, truth.shape)
            scores.append(segclust.score(segclust.segment(image, 3).labels, truth)["dice"][2])
        yield f"{draw.__doc__}, in {side} x {side}", contrast, *scores


def lines(side, rng):
    """lines one pixel wide"""
    drawn = np.zeros((side, side), np.uint8)
    for start, end in rng.integers(side, size=(5, 2, 2)).tolist():
        cv2.circle(cv2.line(drawn, start, end, 1), start, side // 8, 1)
    return drawn


def patch(side, rng):
    """one disc of 0.1%"""
    centre = rng.integers(side // 8, 7 * side // 8, 2).tolist()
    return cv2.circle(np.zeros((side, side), np.uint8), centre, round(side * (0.001 / np.pi) ** 0.5), 1, -1)


def specks(side, rng):
    """specks of 3 x 3 pixels, 0.1% in all"""
    return cv2.dilate(np.uint8(rng.random((side, side)) < 0.001 / 9), None)
