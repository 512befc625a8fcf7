"""Fit the weights by which `locality` is estimated, and print them for segmentation/methods/seeded/locality.py.

    python scripts/fit_locality.py DIR [--keep measured.json]

DIR is laid out as for scripts/accuracy.py. Each marked image is labelled at several localities, and the weights
minimise the mean logarithm of the sets' losses. Each set is also scored by weights that were fitted without it.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from scipy.optimize import minimize
from scoring import marked
from scoring.cases import Case

from segclust.segmentation.methods.seeded import locality, own_marks

LOCALITIES = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.75, 1])
IMAGES_A_SET, DRAWS = 6, 4
# There are many sets of materials and few of regions, so each of these counts as several.
SET_WEIGHTS = {"scribbles1": 4, "scribbles2": 4, "indian_pines 10": 3, "indian_pines 2": 3, "twins": 3}
RIDGE = 2e-4  # on the weights of the standardised signs


def twins(seed):
    """Two things of one colour on a plain ground, of which only one is the object."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((side := rng.integers(60, 400), 2 * side)) / side
    left, right = (np.hypot(y - 0.5, x - centre) < rng.uniform(0.25, 0.4) for centre in (0.5, 1.5))
    image = np.where((left | right)[..., None], *rng.uniform(0, 255, (2, 3))) + rng.normal(0, 8, (*y.shape, 3))
    marks = np.zeros(y.shape, np.uint8)
    marks[side // 2] = 2 * (np.abs(x[0] - 0.5) < 0.15) + (np.abs(x[0] - 1.5) < 0.15)
    marks[side // 20, np.abs(x[0] - 1) < 0.3] = 1
    return Case(image, 1 + left), marks


def marked_sets(data):
    for name, pairs in marked.marked_sets(data):
        yield name, pairs[:: -(-len(pairs) // IMAGES_A_SET)]
    for kind in ("scribbles1", "scribbles2"):
        yield kind, marked.scribbled(data, kind)
    for name, case in marked.cubes(data):
        for count in (10, 2):
            yield f"{name} {count}", [(case, marked.pointed(case.truth, count, seed)) for seed in range(DRAWS)]
    yield "twins", [twins(seed) for seed in range(2 * DRAWS)]


def measured(case, marks):
    """The signs of one marked image, and the loss of its sampled pixels at each of LOCALITIES."""
    with mock.patch.object(own_marks, "locality_signs", wraps=locality.locality_signs) as asked:
        values = case.segment(marks=marks).model.values
    regions, pixels, logits, _ = asked.call_args.args
    sample = replace(case, truth=(case.truth[*pixels.places.T] * ~pixels.marked)[None])
    losses = [
        sample.loss(values[((1 - own) * logits + own * regions.logits).argmax(0)][None], False) for own in LOCALITIES
    ]
    return {"signs": locality.locality_signs(*asked.call_args.args).tolist(), "losses": losses}


def set_loss(rows, weights):
    return np.mean([np.interp(locality.locality_of(row["signs"], weights), LOCALITIES, row["losses"]) for row in rows])


def fitted(sets):
    spreads = np.std([row["signs"] for rows in sets.values() for row in rows], axis=0)

    def cost(weights):
        losses = [np.log(set_loss(rows, weights) + 0.5) for rows in sets.values()]
        mean = np.average(losses, weights=[SET_WEIGHTS.get(name, 1) for name in sets])
        return mean + RIDGE * np.square(weights * spreads).sum()

    return minimize(cost, np.zeros(len(spreads)), method="L-BFGS-B", options={"eps": 0.01, "maxiter": 40}).x


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DIR")
    parser.add_argument("--keep", type=Path, help="a file that keeps the measurements from one run to the next")
    arguments = parser.parse_args()
    if arguments.keep and arguments.keep.exists():
        sets = json.loads(arguments.keep.read_text())
    else:
        sets = {name: [measured(*pair) for pair in pairs] for name, pairs in marked_sets(arguments.data)}
        if arguments.keep:
            arguments.keep.write_text(json.dumps(sets))
    weights, table = fitted(sets), []
    print("| set | locality 0 | locality 1 | present weights | new weights | fitted without the set |")
    for name, rows in sets.items():
        others = fitted({other: own for other, own in sets.items() if other != name})
        fixed = np.mean([row["losses"] for row in rows], axis=0)[[0, -1]]
        table.append([*fixed, *(set_loss(rows, own) for own in (locality.WEIGHTS, weights, others))])
        print("|", name, "|", " | ".join(f"{loss:.1f}" for loss in table[-1]), "|", flush=True)
    print("geometric means:", np.exp(np.log(np.add(table, 0.5)).mean(axis=0)).round(2) - 0.5)
    print(f"WEIGHTS = np.array({weights.round(2).tolist()})")


if __name__ == "__main__":
    main()
