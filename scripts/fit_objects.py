"""Fit the networks that divide a foreground into objects, and write segclust/objects/weights.json.

    python scripts/fit_objects.py DATA [--leave-out SET...]

DATA/field/SET holds `images` and, with each object numbered, `objects`. Every real image is seen under several
foregrounds and magnifications, beside generated scenes. It prints each set's loss, 100 x (1 - F1), from the
default's labels and from plain foregrounds. --leave-out fits without those sets, scores only them, and writes nothing.
"""

import argparse
import json
import warnings
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from object_scenes import colony, scene
from scipy.sparse import coo_array
from scoring.cases import sets_in
from skimage.filters import threshold_otsu
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from segclust.features.filters import gaussian
from segclust.objects import dividing, evidence
from segclust.objects.piece_graph import PieceGraph

GENERATED = {2: 1300, 3: 120}
COLONIES = 80
GENERATED_WEIGHT = 6  # all generated scenes together count as so many real sets
HIDDEN = {"hole": 8, "border": 40, "piece": 12, "object": 24}
ROWS, EPOCHS, DECAY = 200_000, 24, 0.01
FRAGMENT = 0.3  # a piece that holds less of its object is debris


@dataclass
class Example:
    source: str
    patch: dividing.Patch
    truth: np.ndarray  # negative in a phase that has no separate objects
    graph: PieceGraph | None = None  # of the pieces that the watershed offers
    shared: np.ndarray | None = None  # sparse (pieces, true objects): their common pixels


def generated():
    for ndim, count in GENERATED.items():
        for seed in range(count):
            image, foreground, truth, spacing = scene(np.random.default_rng([ndim, seed]), ndim)
            if foreground.any():
                yield Example("generated", dividing.patch_of(foreground, image, spacing), truth.astype(np.int16))


def colonies():
    for seed in range(COLONIES):
        image, foreground, truth, spacing = colony(np.random.default_rng(seed))
        yield Example("generated", dividing.patch_of(foreground, image, spacing), truth.astype(np.int16))


def foregrounds(image, truth):
    """The true one, and what thresholds give."""
    grey = image.mean(axis=-1, dtype=np.float32)
    grey *= np.sign(grey[truth > 0].mean() - grey[truth == 0].mean())
    found = {"true": truth > 0}
    for name, blur, height in (("half", 1, 0.5), ("low", 1, 0.35), ("soft", 2, 0.4)):
        smooth = gaussian(grey, blur)
        above = smooth > threshold_otsu(smooth)
        found[name] = smooth > (1 - height) * np.median(smooth[~above]) + height * np.median(smooth[above])
    return found


def real(sets):
    rng = np.random.default_rng(0)
    for name, cases in sets.items():
        for case in cases:
            for index, zoom in enumerate(rng.permutation([1, 1, rng.uniform(0.5, 0.8), rng.uniform(1.3, 2)])):
                sides = np.minimum(case.truth.shape, int(600 / zoom))
                top, left = rng.integers(0, np.array(case.truth.shape) - sides + 1)
                crop = np.s_[top : top + sides[0], left : left + sides[1]]
                resize = partial(cv2.resize, dsize=np.rint(sides[::-1] * zoom).astype(int))
                smooth = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
                image = np.atleast_3d(resize(case.image[crop].astype(np.float32), interpolation=smooth))
                truth = resize(case.truth[crop].astype(np.int16), interpolation=cv2.INTER_NEAREST_EXACT)
                if truth.any():
                    foreground = foregrounds(image, truth)[("true", "half", "low", "soft")[index]]
                    yield Example(name, dividing.patch_of(foreground, image), truth)


def overlaps(numbers, truth):
    at = np.flatnonzero(numbers | truth)
    shape = (numbers.max() + 1, np.abs(truth).max() + 1)
    return coo_array((np.ones(len(at)), (numbers.ravel()[at], np.abs(truth).ravel()[at])), shape=shape).tocsr()


def loss(numbers, truth):
    shared = overlaps(numbers, truth).tocoo()
    found, true = shared.sum(axis=1), shared.sum(axis=0)
    hits = (3 * shared.data > found[shared.row] + true[shared.col]) & (shared.row > 0) & (shared.col > 0)
    return 100 * (1 - 2 * hits.sum() / (np.count_nonzero(found[1:]) + np.count_nonzero(true[1:])))


def owners(shared, numbers):
    """For merged pieces: the true object that each mostly lies in, and the share of that object which it holds."""
    merged = (coo_array((np.ones(len(numbers)), (numbers, np.arange(len(numbers))))) @ shared).toarray()
    sizes, in_objects = merged.sum(axis=0).clip(min=1), merged[:, 1:].sum(axis=1)
    merged[merged[:, 0] < in_objects, 0] = 0
    owner = merged.argmax(axis=1)
    return owner, merged.max(axis=1) / sizes[owner]


def fitted(name, rows):
    """From rows of (example, descriptors, answers, weights). Each source counts the same, and no image too much."""
    rows = [row for row in rows if row[3].sum() > 0]
    weights = [weight / np.sqrt(weight.sum() + 3) for *_, weight in rows]
    sources = np.hstack([[example.source] * len(weight) for example, *_, weight in rows])
    weights, answers = np.hstack(weights), np.hstack([row[2] for row in rows])
    for source in np.unique(sources):
        weights[sources == source] *= (GENERATED_WEIGHT if source == "generated" else 1) / weights[
            sources == source
        ].sum()
    chosen = np.random.default_rng(0).choice(len(weights), ROWS, p=weights / weights.sum())
    descriptors = np.hstack([row[1] for row in rows]).T[chosen]
    mean, scale = descriptors.mean(axis=0), descriptors.std(axis=0) + 1e-3
    network = MLPClassifier(
        (HIDDEN[name],), "tanh", alpha=DECAY, batch_size=500, learning_rate_init=0.005, max_iter=EPOCHS, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit((descriptors - mean) / scale, answers[chosen])
        network.set_params(warm_start=True, learning_rate_init=0.0007, max_iter=EPOCHS // 3)
        network.fit((descriptors - mean) / scale, answers[chosen])
    first = network.coefs_[0] / scale[:, None]
    layers = [(first, network.intercepts_[0] - mean @ first), (network.coefs_[1], network.intercepts_[1])]
    evidence.networks()[name] = [(weights.round(4), biases.round(4)) for weights, biases in layers]


def hole_rows(example):
    if (holes := replace(example.patch).holes) and example.truth.min() == 0:
        sizes = np.bincount(holes.owner)
        within = np.bincount(holes.owner, example.truth.ravel()[holes.at] > 0) > sizes / 2
        sides = coo_array((np.ones(len(holes.beside)), (holes.side_of, example.truth.ravel()[holes.beside]))).toarray()
        within &= sides.max(axis=1) > 0.7 * sides.sum(axis=1)  # and not where several objects meet
        yield example, holes.descriptors, within, np.sqrt(sizes).clip(3, 20)


def with_pieces(example):
    patch = replace(example.patch)  # so that its planes are not kept
    pieces = dividing.offered(patch, dividing.planes_of(patch, dividing.ShadeStatistics.of([patch])))
    return replace(example, graph=pieces.graph, shared=overlaps(pieces.numbers, example.truth))


def border_rows(example, by_network):
    """The borders that are met while the truth or the network merges the pieces."""
    rows, numbers = [], np.arange(example.graph.count)
    graph = example.graph
    while graph.pairs.size and example.truth.min() == 0:
        owner, share = owners(example.shared, numbers)
        one, other = owner[graph.pairs]
        descriptors, same = evidence.border_descriptors(graph), one == other
        # A wrong merge costs what the smaller side is of its object. A wrong cut also leaves a piece too many.
        stake = np.where(owner > 0, share, 0.1)[graph.pairs].min(axis=0)
        rows.append(
            (descriptors, same, np.where(one + other == 0, 0.02, np.sqrt(stake)), graph.moments[:2, graph.pairs])
        )
        scores = evidence.logits("border", descriptors) if by_network else np.where(same, descriptors[2], -1)
        if not (scores > 0).any():
            break
        step = graph.one_round(scores)
        graph, numbers = graph.renumbered(step), step[numbers]
    if rows:
        descriptors, same, weights, keys = (np.concatenate(each, axis=-1) for each in zip(*rows, strict=True))
        new = np.unique(keys.reshape(4, -1), axis=1, return_index=True)[1]
        yield example, descriptors[:, new], same[new], weights[new]


def piece_rows(example):
    graph, numbers = example.graph.merged(lambda graph: evidence.logits("border", evidence.border_descriptors(graph)))
    owner, share = owners(example.shared, numbers)
    is_object = (owner > 0) & ((share > FRAGMENT) | (example.truth.min() < 0))
    return example, evidence.piece_descriptors(graph)[:, 1:], is_object[1:], np.ones(graph.count - 1)


def fit(examples):
    fitted("hole", [row for example in examples for row in hole_rows(example)])
    examples = [with_pieces(example) for example in examples]
    rows = []
    for by_network in (False, True):
        rows += [row for example in examples for row in border_rows(example, by_network)]
        fitted("border", rows)
    rows = [piece_rows(example) for example in examples]
    fitted("piece", [(example, evidence.alone(own, example.graph.ndim), *rest) for example, own, *rest in rows])
    beside_typical = []
    for example, own, *rest in rows:
        ndim = example.graph.ndim
        beside_typical.append((example, evidence.among(own, evidence.typical_of(own, ndim), ndim), *rest))
    fitted("object", beside_typical)


def losses(cases):
    table = []
    for case in cases:
        side = "bright" if case.image[case.truth > 0].mean() > case.image[case.truth == 0].mean() else "dark"
        found = {"default": case.segment(clusters=2, foreground=side).objects(side).labels.astype(int)}
        found |= {name: dividing.divide(own, case.image) for name, own in foregrounds(case.image, case.truth).items()}
        table.append({name: loss(numbers, case.truth) for name, numbers in found.items()})
    return ", ".join(f"{name} {np.mean([row[name] for row in table]):.1f}" for name in table[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--leave-out", nargs="+", default=[], metavar="SET")
    arguments = parser.parse_args()
    sets = sets_in(arguments.data, "objects")
    fit([example for example in (*generated(), *real(sets), *colonies()) if example.source not in arguments.leave_out])
    for name in arguments.leave_out or sets:
        print(f"{name}: {losses(sets[name])}", flush=True)
    if not arguments.leave_out:
        layers = {
            name: [[each.tolist() for each in layer] for layer in own] for name, own in evidence.networks().items()
        }
        evidence.WEIGHTS.write_text(json.dumps(layers, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
