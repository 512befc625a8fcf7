"""Fit the score by which `auto` chooses, and write it into the package. Needs `pip install ".[deep]"`, for PyTorch.

    python scripts/fit_score.py SET... --work DIR

Each SET is a folder with images/, truth/ (classes from 1; 0 is not scored) and perhaps mask/, in which the files of an
image share their stem. It trains on altered copies of those images and on generated scenes. To add a field, add its
folder, and its credit to docs/internals/score.md. Refit whenever a view, a cut or a descriptor changes.

It also fits a score without each fold of the sets, and leaves that in DIR as without_SET.json. `doubt` is calibrated
on those, and `scripts/accuracy.py real --held-out DIR` measures them. DIR keeps the slow steps' results, so empty it
after a change.
"""

import argparse
import json
import pickle
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
from fitting import losses, scenes
from scoring.cases import cases_in
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from segclust.segmentation.methods.auto.ranking import choose
from segclust.segmentation.methods.auto.score import WEIGHTS, Perceptrons, doubt_terms

REAL_SHARE = 0.2  # of what the networks see; each set has an equal part of it
NOISE_PIXELS = 2**17  # larger images are not used to compare the noise models


@dataclass(frozen=True)
class Item:
    """How to make one training image: a set's, perhaps altered by a seed, or without a set a generated one."""

    folder: Path | None
    index: int
    seed: int | None
    count_given: bool

    def example(self, kinds):
        if not self.folder:
            return scenes.generated(self.index, kinds)
        example = examples_in(self.folder)[self.index]
        return example if self.seed is None else scenes.altered(example, [self.seed, *self.folder.name.encode()])


@cache
def examples_in(folder):
    """Without masks, a set that leaves most of an image unscored is masked there."""
    found = []
    for case in cases_in(folder):
        mask = case.mask > 0 if case.mask is not None else case.truth > 0 if np.mean(case.truth > 0) < 0.5 else None
        found.append(scenes.Example(np.array(case.image), np.array(case.truth), mask))
    return found


def items_of(folders, copies, generated):
    items = [Item(None, index, None, index % 2 == 0) for index in range(generated)]
    for folder in folders:
        size = len(list((folder / "images").iterdir()))
        items += [Item(folder, index, None, given) for index in range(size) for given in (True, False)]
        items += [Item(folder, seed % size, seed, (seed // size + seed) % 3 > 0) for seed in range(copies)]
    return items


def table_of(item):
    return losses.table_of(item.example(scenes.KINDS), item.count_given)


def emptiness_of(item, network):
    example, copies = item.example(scenes.NEARLY_EMPTY), 2 if item.index % 5 == 0 else 1
    count = (None, None, 2, 3, 4)[item.index % 7 % 5]  # whatever the truth, or it would give the answer away
    return losses.emptiness_of(example, copies, count, network)


def noise_losses_of(item, network):
    example = item.example(scenes.NOISY)
    return losses.noise_model_losses(example, network) if example.truth.size <= NOISE_PIXELS else None


def one_thread():
    warnings.simplefilter("ignore")
    cv2.setNumThreads(1)
    threadpool_limits(1)


def mapped(path, function, jobs, items):
    """`function` of each item. Results are kept in `path`."""
    kept = pickle.loads(path.read_bytes()) if path.exists() else {}
    if new := [item for item in items if item not in kept]:
        with ProcessPoolExecutor(jobs, initializer=one_thread) as pool:
            kept |= zip(new, pool.map(function, new, chunksize=1 + len(new) // 200), strict=True)
        path.write_bytes(pickle.dumps(kept))
    return [kept[item] for item in items]


def fold_of(item, given):
    """A real image's follows its set, and a generated scene's its seed."""
    return (given.sets.index(item.folder) if item.folder else item.index // 2) % given.folds


def training_tables(given):
    items = items_of(given.sets, given.copies, given.scenes)
    tables = mapped(given.work / "tables.pickle", table_of, given.jobs, items)
    return {item: table for item, table in zip(items, tables, strict=True) if table}


def fit_without(fold, given):
    """The networks that score the candidates, and what they choose in the images that they have not seen."""
    from fitting import networks

    tables = training_tables(given)
    items = [item for item in tables if fold_of(item, given) != fold]
    sizes = Counter(item.folder for item in items)
    shares = {folder: REAL_SHARE / (len(sizes) - 1) if folder else 1 - REAL_SHARE for folder in sizes}
    weights = np.array([shares[item.folder] / sizes[item.folder] for item in items])
    is_real = np.array([item.folder is not None for item in items])
    stored = networks.fit_candidates([tables[item] for item in items], weights / weights.sum(), is_real, given.members)
    network = Perceptrons.of(stored)
    return stored, {item: chosen(network, table) for item, table in tables.items() if fold_of(item, given) == fold}


def chosen(network, table):
    """The row that `auto` would choose, and the terms of its doubt."""
    outputs = network(table.descriptors.astype(np.float32))
    choice = choose(table, outputs[:, 0], np.arange(len(outputs)))
    return choice.row, doubt_terms(outputs[choice.row], choice.risk)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sets", nargs="+", type=Path, metavar="SET")
    parser.add_argument("--work", type=Path, required=True, metavar="DIR")
    parser.add_argument("--scenes", type=int, default=9000, help="generated ones")
    parser.add_argument("--copies", type=int, default=100, help="altered images of each set")
    parser.add_argument("--glances", type=int, default=8000, help="generated scenes that are empty, or nearly")
    parser.add_argument("--noise-trials", type=int, default=9000, help="generated scenes that compare noise models")
    parser.add_argument("--folds", type=int, default=4, help="groups of sets, each of which is left out once")
    parser.add_argument("--members", type=int, default=8, help="networks whose mean is taken")
    parser.add_argument("-j", "--jobs", type=int)
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    tables, folds = training_tables(given), (*range(given.folds), None)
    fits = mapped(given.work / "networks.pickle", partial(fit_without, given=given), given.jobs, folds)
    rows = {item: row for _, choices in fits for item, (row, _) in choices.items()}
    terms = {item: own for _, choices in fits for item, (_, own) in choices.items()}
    glances, trials = (
        [item for item in items_of(given.sets, given.copies, count) if item.count_given or not item.folder]
        for count in (given.glances, given.noise_trials)
    )
    network = Perceptrons.of(fits[-1][0])
    emptiness = mapped(given.work / "emptiness.pickle", partial(emptiness_of, network=network), given.jobs, glances)
    noise = mapped(given.work / "noise.pickle", partial(noise_losses_of, network=network), given.jobs, trials)

    from fitting import networks

    for fold, (ranker, _) in zip(folds, fits, strict=True):
        seen, tried = (
            [row for item, row in zip(items, found, strict=True) if row is not None and fold_of(item, given) != fold]
            for items, found in ((glances, emptiness), (trials, noise))
        )
        judged = [item for item in tables if fold_of(item, given) != fold]
        far_off = [tables[item].losses[rows[item]] > networks.FAR_OFF for item in judged]
        weights = [4 if item.folder else 1 for item in judged]  # so that real images count as much as generated ones
        doubt = LogisticRegression(fit_intercept=False).fit([terms[item] for item in judged], far_off, weights)
        left_out = given.sets[fold :: given.folds] if fold is not None else []
        score = {
            "fitted_on": [folder.name for folder in given.sets if folder not in left_out],
            "emptiness": networks.fit_emptiness(*map(np.array, zip(*seen, strict=True))),
            "candidates": ranker,
            "noise_models": networks.fit_noise_models(*map(np.array, zip(*tried, strict=True))),
            "doubt": doubt.coef_[0].round(3).tolist(),
        }
        for path in [WEIGHTS] if fold is None else [given.work / f"without_{each.name}.json" for each in left_out]:
            path.write_text(json.dumps(score, separators=(",", ":")) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
