"""Real images without marks: the tables of docs/auto.md, objects.md and photo.md."""

from contextlib import contextmanager
from itertools import product
from unittest import mock

import numpy as np
import tifffile
from skimage import filters
from skimage.segmentation import felzenszwalb
from sklearn.metrics import roc_auc_score

import segclust
from segclust.core.image import ArrayImage
from segclust.parallel.workers import Workers
from segclust.segmentation.engine import Scene
from segclust.segmentation.methods.auto import score
from segclust.segmentation.settings import Settings
from segclust.segmentation.suggestions import suggestions

from . import rivals
from .cases import relative, sets_in

PLACES = {"nasa_ebc", "steel"}  # nothing in these images says which classes are wanted: they take marks
FAR_OFF = 15


def classes(data, held_out=None):
    """With `held_out`, the folder that fit_score.py left, each set is segmented by a score that has not seen it."""
    yield "set", "images", "`-c` given", "no `-c`", "best of `try`", "Otsu", "best recipe", "which"
    rows, losses, doubts = [], [], []
    for name, cases in sets_in(data).items():
        with scored_by(held_out / f"without_{name}.json" if held_out else score.WEIGHTS):
            results = [case.segment() for case in cases]
            given = [case.loss(result.labels) for case, result in zip(cases, results, strict=True)]
            losses += given
            doubts += [result.report["doubt"] for result in results]
            if name in PLACES:
                continue
            blind = np.mean([case.loss(case.segment(clusters="auto").labels) for case in cases])
            tried = np.mean([min(map(case.loss, tried_labels(case))) for case in cases])
        peers = recipe_losses(cases)
        rows.append([np.mean(given), blind, tried, peers["Otsu"], min(peers.values())])
        yield name, len(cases), *rows[-1], min(peers, key=peers.get)
    yield "as a share of the best recipe", "", *relative(rows)
    yield f"AUC of `doubt` for a loss over {FAR_OFF}", len(losses), roc_auc_score(np.greater(losses, FAR_OFF), doubts)


@contextmanager
def scored_by(path):
    score.fitted_score.cache_clear()
    with mock.patch.object(score, "WEIGHTS", path):
        yield
    score.fitted_score.cache_clear()


def tried_labels(case):
    image = ArrayImage(case.image, None if case.mask is None else case.mask > 0, colour=case.image.shape[-1] == 3)

    def parameters(options):
        return dict(word.split("=") for word in options if "=" in word)

    def settings_for(options):
        return Settings.parse(clusters=case.count, parameters=parameters(options))

    for suggestion, _ in suggestions([Scene(image)], settings_for, Workers(1)):
        yield case.segment(**parameters(suggestion.options)).labels


def recipe_losses(cases):
    """The mean of each recipe. Where one does not apply to an image, Otsu's threshold stands in."""
    found = [
        {name: case.loss(labels) for name, labels in rivals.recipes(case).items() if labels is not None}
        for case in cases
    ]
    return {name: np.mean([own.get(name, own["Otsu"]) for own in found]) for name in sorted(set().union(*found))}


def objects(data):
    yield "set", "images", "`bright` or `dark`", "best watershed pipeline"
    pipelines = list(product((filters.threshold_otsu, filters.threshold_li), (5, 10, 20)))
    for name, cases in sets_in(data, "objects").items():
        losses = []
        for case in cases:
            bright = case.image[case.truth > 0].mean() > case.image[case.truth == 0].mean()
            ours = case.segment(clusters=2).objects("bright" if bright else "dark").labels
            found = [ours, *(rivals.watershed(case, bright, *pipeline) for pipeline in pipelines)]
            losses.append([missed(labels, case.truth) for labels in found])
        ours, *others = np.mean(losses, 0)
        yield name, len(cases), ours, min(others)


def missed(labels, truth):
    """100 x (1 - F1). An object is found if it shares more than half of its union with a true one."""
    shared = np.zeros((int(labels.max()) + 1, int(truth.max()) + 1))
    np.add.at(shared, (labels, truth), 1)
    sizes, true_sizes = shared.sum(1)[1:], shared.sum(0)[1:]
    hits = np.count_nonzero(3 * shared[1:, 1:] > sizes[:, None] + true_sizes)
    return 100 * (1 - 2 * hits / (np.count_nonzero(sizes) + np.count_nonzero(true_sizes)))


def photographs(data):
    yield "", "1 - PRI", "VI, bits", "1 - covering"
    methods = {
        "`photo`": lambda image: segclust.segment(image, algo="photo").labels,
        "Felzenszwalb": lambda image: 1 + felzenszwalb(image.values, scale=400, sigma=0.8, min_size=2000),
    }
    for name, method in methods.items():
        scores = [
            segclust.score(method(segclust.read(path)), tifffile.imread(data / f"bsds500/truth/{path.stem}.tif"))
            for path in sorted(data.glob("bsds500/images/*"))
        ]
        means = np.mean([[1 - each["pri"], each["vi"], 1 - each["covering"]] for each in scores], 0)
        yield name, *(f"{mean:.3f}" for mean in means)
