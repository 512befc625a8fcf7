"""Real images without marks: the tables of docs/auto.md, objects.md and photo.md."""

import json
import subprocess
import sys
from itertools import product
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from skimage import filters
from skimage.segmentation import felzenszwalb
from sklearn.metrics import roc_auc_score

import segclust

from . import rivals
from .cases import relative, sets_in

SIMPLE = (rivals.otsu, rivals.kmeans, rivals.mixture, rivals.median_kmeans, rivals.tv_kmeans)
LAYERS = {"nasa_ebc"}  # its classes are positions, which no clustering of looks can know: it takes marks


def classes(data):
    yield "set", "images", "`-c` given", "no `-c`", "best of `try`", "Otsu", "best simple pipeline"
    rows, losses, doubts = [], [], []
    for name, cases in sets_in(data).items():
        if name in LAYERS:
            continue
        results = [case.segment() for case in cases]
        given = [case.loss(result.labels) for case, result in zip(cases, results, strict=True)]
        blind = np.mean([case.loss(case.segment(clusters="auto").labels) for case in cases])
        tried = np.mean([min(map(case.loss, suggestions(case))) for case in cases])
        simple = [np.mean([case.loss(rival(case)) for case in cases]) for rival in SIMPLE]
        rows.append([np.mean(given), blind, tried, simple[0], min(simple)])
        losses += given
        doubts += [result.report["doubt"] for result in results]
        yield name, len(cases), *rows[-1], SIMPLE[np.argmin(simple)].__name__
    yield "as a share of the last column", len(losses), *relative(rows)
    yield "AUC of `doubt` for the worst quarter", roc_auc_score(losses > np.quantile(losses, 0.75), doubts)


def suggestions(case):
    mask = [] if case.mask is None else ["--mask", next(case.path.parents[1].glob(f"mask/{case.path.stem}.*"))]
    with TemporaryDirectory() as out:
        command = [
            sys.executable,
            "-m",
            "segclust",
            "try",
            case.path,
            "-c",
            str(case.count),
            *mask,
            "-o",
            out,
            "--json",
        ]
        lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        return [segclust.read(json.loads(line)["outputs"]["labels"]).values for line in lines]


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
