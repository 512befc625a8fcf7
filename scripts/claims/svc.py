"""Support vector clustering with the plain and the weighted multi-width Gaussian kernel."""

from math import sqrt
from pathlib import Path
from statistics import fmean

import click
import numpy as np

from claims import show_claim, show_table
from segclust.io.sheets.reading import read_table
from segclust.scores.agreement import agreement
from segclust.scores.contingency import Contingency
from segclust.tables.measurements import measurements
from segclust.tables.scaling import Scaling
from segclust.tables.support_vectors import support_vector_clusters

TABLE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--pentagon", type=TABLE, required=True, help="The 99 points of the STPRtool set, with a label column.")
@click.option("--iris", type=TABLE, required=True, help="Fisher's Iris: four measurements, then labels with setosa 1.")
@click.argument("more", nargs=-1, type=TABLE)
def command(pentagon, iris, more):
    """Support vector clustering with both kernels.

    MORE are tables with a label column, on which svc is scored with the parameters that it chooses itself.
    """
    _both_kernels("Pentagon", *_labelled(pentagon), width=0.25, bound=0.35, offset=6.4, published=(2, 0))
    points, species = _labelled(iris)
    _both_kernels("Iris petals, setosa or not", points[:, 2:], species == 1, 0.8, 0.3, 0.3, published=(4, 1))
    if more:
        _self_tuned(more)


def _both_kernels(name, points, truth, width, bound, offset, published):
    """The paper's kernel is exp(-d^2 / (2 width^2)), so our sigma is its width times the root of 2."""
    kernels = {"Gaussian": {}, f"multi-width, g = 2, R = {offset}": {"g": 2, "R": offset}}
    fits = [support_vector_clusters(points, sigma=sqrt(2) * width, C=bound, **kernel) for kernel in kernels.values()]
    scores, bounded = [_ari(fit.labels, truth) for fit in fits], [int(fit.bounded.sum()) for fit in fits]
    show_table(
        f"{name}: width {width}, C = {bound}",
        ["kernel", "clusters", "ARI", "support vectors", "bounded", "bounded, as published"],
        [
            [kernel, fit.labels.max() + 1, f"{score:.3f}", fit.support.sum(), count, stated]
            for kernel, fit, score, count, stated in zip(kernels, fits, scores, bounded, published, strict=True)
        ],
    )
    show_claim("Both kernels find the classes.", f"ARI {scores[0]:.3f} and {scores[1]:.3f}.", min(scores) > 0.95)
    show_claim(
        "The multi-width kernel leaves fewer bounded vectors.",
        f"{bounded[1]} against {bounded[0]}.",
        bounded[1] < bounded[0],
    )


def _self_tuned(paths):
    rows, scores = [], []
    for path in paths:
        points, truth = _labelled(path)
        labels = support_vector_clusters(Scaling.standard(points).apply(points)).labels
        scores.append(_ari(labels, truth))
        rows.append([path.stem, len(points), len(np.unique(truth)), labels.max() + 1, f"{scores[-1]:.3f}"])
    mean = ["mean", "", "", "", f"{fmean(scores):.3f}"]
    show_table("With no parameters given", ["table", "rows", "classes", "clusters", "ARI"], [*rows, mean])


def _labelled(path):
    table = read_table(path)
    return measurements(table, dropped=["label"]).values, measurements(table, ["label"]).values[:, 0]


def _ari(labels, truth):
    return agreement([Contingency.count(labels, truth.astype(int))], match=False, unlabelled=None)["ari"]
