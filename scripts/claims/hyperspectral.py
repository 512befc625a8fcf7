"""The experiment published with SSGCK: a few random marks in each of a scene's largest classes."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from math import sqrt
from pathlib import Path

import click
import numpy as np

import segclust
from claims import show_claim, show_table
from segclust.clustering.graphs import Neighbours, composite, nearest, spread_marks
from segclust.core.errors import SegclustError
from segclust.core.image import Array, require_shape
from segclust.core.scale import Scale
from segclust.io import read_image, read_labels
from segclust.scores.agreement import agreement
from segclust.scores.contingency import Contingency
from segclust.segmentation.methods.seeded.spreading import SSGC_SIGMA, UNMARKED
from segclust.segmentation.methods.table import METHODS

MARKS = range(5, 56, 5)
MIXES = (0, 0.2, 0.4, 0.6, 0.8, 0.85, 0.9, 1)
SSGC, SSGCK = METHODS["ssgc"].defaults, METHODS["ssgck"].defaults
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Experiment:
    """The pixels of the chosen classes. Their neighbours are found once, since marks do not change them."""

    def __init__(self, cube: Array, inside: Array, truth: Array, runs: int) -> None:
        self.cube, self.inside, self.runs = cube, inside, runs
        self.truth = np.unique(truth[inside], return_inverse=True)[1]
        self.points = cube[inside] / Scale.of(cube[inside]).span
        self.plain = Neighbours.by_distance(self.points, SSGC["neighbours"]).affinities(sqrt(2) * SSGC_SIGMA)
        searches = (Neighbours.by_distance, Neighbours.by_angle)
        graphs = [search(self.points, SSGCK["neighbours"]) for search in searches]
        self.distances, self.angles = (graph.affinities(sqrt(2) * graph.usual_gap()) for graph in graphs)

    def draws(self, marks: int) -> Iterator[Array]:
        """Each pixel's class where it is marked, else -1. Every method gets the same draws."""
        for run in range(self.runs):
            generator, classes = np.random.default_rng([marks, run]), np.full(len(self.truth), -1)
            for k in range(self.truth.max() + 1):
                classes[generator.choice(np.flatnonzero(self.truth == k), marks, replace=False)] = k
            yield classes

    def ssgc(self, classes: Array) -> Array:
        return spread_marks(self.plain, self.points, classes, SSGC["gamma"]).argmax(axis=1)

    def ssgck(self, classes: Array, mix: float = SSGCK["mix"]) -> Array:
        affinities = composite(self.distances, self.angles, classes, mix)
        return spread_marks(affinities, self.points, classes, SSGCK["gamma"]).argmax(axis=1)

    def nearest_mark(self, classes: Array) -> Array:
        return classes[classes >= 0][nearest(self.points, self.points[classes >= 0], 1)[0][:, 0]]

    def segment(self, classes: Array, algo: str = "auto") -> Array:
        marks = np.zeros(self.inside.shape, int)
        marks[self.inside] = classes + 1
        result = segclust.segment(self.cube, algo=algo, mask=self.inside, marks=marks, channel_axis=-1)
        return result.labels[self.inside].astype(int) - 1

    def scores(self, method: Callable[[Array], Array], marks: int) -> Array:
        """OA, AA and kappa on the unmarked pixels, as percentages, averaged over the draws."""
        rows = [_scores(method(classes)[classes < 0], self.truth[classes < 0], False) for classes in self.draws(marks)]
        return np.mean(rows, axis=0)

    def unsupervised(self, algo: str) -> float:
        result = segclust.segment(self.cube, int(self.truth.max()) + 1, algo, self.inside, channel_axis=-1)
        return _scores(result.labels[self.inside], self.truth, True)[0]

    def seconds(self, algo: str) -> float:
        started = time.perf_counter()
        self.segment(next(self.draws(MARKS[-1])), algo)
        return time.perf_counter() - started


def _scores(labels: Array, truth: Array, match: bool) -> list[float]:
    scores = agreement([Contingency.count(labels + 1, truth + 1)], match=match)
    return [100 * scores[name] for name in ("accuracy", "average_accuracy", "kappa")]


def _load(cube: Path, truth_path: Path, count: int, runs: int) -> Experiment:
    block, truth = read_image(cube), read_labels(truth_path)
    require_shape(f"{truth_path}: the truth", truth.shape, block.shape)
    truth = truth if block.valid is None else truth * block.valid
    values, sizes = np.unique(truth[truth > 0], return_counts=True)
    largest = np.argsort(-sizes, kind="stable")[:count]
    if len(largest) < 2 or sizes[largest].min() <= MARKS[-1]:
        raise SegclustError(f"{truth_path}: it takes two or more classes, each of over {MARKS[-1]} pixels.")
    pixels = np.flatnonzero(np.isin(truth, values[largest]))
    inside = np.zeros(truth.shape, bool)
    inside.flat[np.random.default_rng(0).permutation(pixels)[:UNMARKED]] = True
    click.echo(f"Classes {sorted(values[largest].tolist())}: {inside.sum()} pixels; means of {runs} draws.\n")
    return Experiment(block.values, inside, truth, runs)


@click.command()
@click.argument("cube", type=FILE)
@click.argument("truth", type=FILE)
@click.option("--classes", default=6, show_default=True, type=click.IntRange(2), help="Use the largest this many.")
@click.option("--runs", default=10, show_default=True, type=click.IntRange(1), help="Draws of the marks.")
def command(cube: Path, truth: Path, classes: int, runs: int) -> None:
    """Marks on a hyperspectral scene: SSGC and SSGCK

    CUBE is any multiband image. TRUTH has its size, with 0 where the class is unknown.
    """
    trial = _load(cube, truth, classes, runs)
    methods = {"ssgc": trial.ssgc, "ssgck": trial.ssgck, "nearest mark": trial.nearest_mark, "auto": trial.segment}
    overall, rows = defaultdict(list), []
    for marks in MARKS:
        scores = {name: trial.scores(method, marks) for name, method in methods.items()}
        rows.append([marks, *(" / ".join(f"{value:.1f}" for value in three) for three in scores.values())])
        for name, three in scores.items():
            overall[name].append(three[0])
    show_table("OA / AA / kappa, in %", ["marks a class", *methods], rows)
    _compare(trial, np.array(overall["ssgck"]), np.array(overall["ssgc"]))
    _sweep_mix(trial)
    seconds = {algo: trial.seconds(algo) for algo in ("ssgc", "ssgck", "auto")}
    show_table("Seconds for one run, graph included", list(seconds), [[f"{s:.2f}" for s in seconds.values()]])
    ratio = seconds["ssgck"] / seconds["ssgc"]
    show_claim("SSGCK is much faster than SSGC.", f"with both sparse, it takes {ratio:.1f} times as long", ratio < 0.5)


def _compare(trial: Experiment, ssgck: Array, ssgc: Array) -> None:
    lead = float(np.mean(ssgck - ssgc))
    show_claim("SSGCK is 1 to 4 points above SSGC.", f"{lead:+.1f} points on average", 1 <= lead <= 4)
    hard, fuzzy = trial.unsupervised("hcm"), trial.unsupervised("fcm")
    lead = float(ssgck.mean()) - max(hard, fuzzy)
    measured = f"{lead:+.1f} points on average; k-means scores {hard:.1f} and FCM {fuzzy:.1f}"
    show_claim("SSGCK is 10 to 20 points above k-means and FCM.", measured, 10 <= lead <= 20)
    grows = np.polyfit(MARKS, ssgck, 1)[0] > 0
    show_claim("Accuracy grows with the marks.", f"SSGCK goes from {ssgck[0]:.1f} to {ssgck[-1]:.1f}", grows)


def _sweep_mix(trial: Experiment) -> None:
    overall = [trial.scores(partial(trial.ssgck, mix=mix), MARKS[-1])[0] for mix in MIXES]
    show_table(f"SSGCK's OA by mix, with {MARKS[-1]} marks", list(map(str, MIXES)), [[f"{oa:.1f}" for oa in overall]])
    best = MIXES[int(np.argmax(overall))]
    measured = f"the best is {best}, with {max(overall):.1f} against {overall[0]:.1f} and {overall[-1]:.1f}"
    show_claim("A mix of 0.8 to 0.9 is best, and beats either kernel alone.", measured, 0.8 <= best <= 0.9)
