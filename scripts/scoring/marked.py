"""Learning from marks: the tables of docs/marks.md."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import binary_erosion
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from timing.peers import grabcut

import segclust

from . import rivals
from .cases import Case, cases_in, relative, sets_in
from .real import missed

STROKES, LENGTH, OUTLINED = 6, 40, 8
TAUGHT = 3  # images, or all but one


def drawn(truth, rng):
    """Short straight strokes, kept off the borders where a class is wide enough for that."""
    marks = np.zeros(truth.shape, np.uint8)
    for label in np.unique(truth[truth > 0]):
        core = binary_erosion(truth == label)
        core, lines = core if core.any() else truth == label, np.zeros_like(marks)
        for place in rng.choice(np.argwhere(core), STROKES)[:, ::-1]:
            angle = rng.uniform(0, np.pi)
            reach = np.int64(LENGTH / 2 * np.array([np.cos(angle), np.sin(angle)]))
            cv2.line(lines, (place - reach).tolist(), (place + reach).tolist(), 1, 2)
        marks[core & (lines > 0)] = label
    return marks


def of_one_kind(cases):
    """A model is for one kind of file, so a set that mixes kinds becomes 8-bit grey."""
    if len({(case.image.dtype, case.image.shape[-1]) for case in cases}) == 1:
        return cases
    greys = (cv2.normalize(case.image.mean(-1), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U) for case in cases)
    return [replace(case, image=grey[..., None]) for case, grey in zip(cases, greys, strict=True)]


def marked_sets(data):
    rng = np.random.default_rng(2027)
    for name, cases in sets_in(data).items():
        yield name, [(case, drawn(case.truth, rng)) for case in of_one_kind(cases)]


def taught_and_others(items):
    taught = np.linspace(0, len(items) - 1, min(TAUGHT, len(items) - 1)).astype(int)
    return [items[index] for index in taught], [item for index, item in enumerate(items) if index not in taught]


def on_the_others(pairs, learn):
    taught, others = taught_and_others(pairs)
    label = learn(taught)
    return np.mean([case.loss(label(case), False) for case, _ in others])


def teach(pairs, features=None):
    images, marks, masks = zip(*((case.image, marks, case.mask) for case, marks in pairs), strict=True)
    model = segclust.teach(images, marks, masks=masks, channel_axis=-1, features=features)
    return lambda case: model.label(case.image, mask=case.mask, channel_axis=-1)


def strokes(data):
    yield "set", "the marked image", "forest", "other images", "forest"
    own, others = [], []
    for name, pairs in marked_sets(data):
        found = (
            (case, (case.segment(marks=marks).labels, rivals.forest([(case, marks)])(case))) for case, marks in pairs
        )
        own.append(np.mean([[case.loss(labels, False) for labels in both] for case, both in found], 0))
        others.append([on_the_others(pairs, learn) for learn in (teach, rivals.forest)])
        yield name, *own[-1], *others[-1]
    yield "as a share of the forest's", *relative(own), *relative(others)


def deep(data):
    """Needs the extra `deep`."""
    yield "set", "other images, `--features deep`", "forest"
    rows = []
    for name, pairs in marked_sets(data):
        rows.append([on_the_others(pairs, learn) for learn in (lambda some: teach(some, "deep"), rivals.forest)])
        yield name, *rows[-1]
    yield "as a share of the forest's", *relative(rows)


def outlines(data):
    """Needs the extra `deep`."""
    yield "set", "`--outlines`", "with `deep`"
    rng = np.random.default_rng(2027)
    for name, cases in sets_in(data, "objects").items():
        taught, others = taught_and_others(of_one_kind(cases))
        grounds = [drawn(case.truth == 0, rng) for case in taught]
        chosen = [rng.permutation(np.unique(case.truth[case.truth > 0]))[:OUTLINED] for case in taught]
        objects = [case.truth * np.isin(case.truth, some) for case, some in zip(taught, chosen, strict=True)]
        images, losses = [case.image for case in taught], []
        for features in (None, "deep"):
            model = segclust.teach(images, grounds, outlines=objects, channel_axis=-1, features=features)
            found = [model.segment(case.image, channel_axis=-1).objects(2).labels for case in others]
            losses.append(np.mean([missed(labels, case.truth) for labels, case in zip(found, others, strict=True)]))
        yield name, *losses


def scribbled(data, kind):
    """Each photograph with its strokes of this kind."""
    return [
        (
            replace(case, truth=(case.truth == 255) + 2 * (case.truth == 0)),
            np.asarray(Image.open(case.path.parents[1] / kind / f"{case.path.stem}.png")),  # palette indices
        )
        for case in cases_in(data / "grabcut_scribbles")
    ]


def scribbles(data):
    yield "photographs", "`auto`", "GrabCut"
    for kind, title in (("scribbles1", "sparse strokes"), ("scribbles2", "denser strokes")):
        errors = []
        for case, marks in scribbled(data, kind):
            both = case.segment(marks=marks).labels, 2 - grabcut(case.image, marks) % 2
            errors.append([case.wrong(labels, False) for labels in both])
        yield title, *np.mean(errors, 0)


def cubes(data):
    for folder in sorted(path.parent for path in data.glob("hyperspectral/*/cube.tif")):
        yield folder.name, Case(*(segclust.read(folder / name).values for name in ("cube.tif", "truth.png")))


def pointed(truth, count, seed):
    """Marks of `count` random points a class."""
    marks, rng = np.zeros_like(truth), np.random.default_rng(seed)
    for label in np.unique(truth[truth > 0]):
        marks.flat[rng.choice(np.flatnonzero(truth == label), count, replace=False)] = label
    return marks


def points(data):
    yield "scene", "points a class", "`auto`", "SVM"
    for name, whole in cubes(data):
        cube, truth = whole.image, whole.truth
        for count in (10, 2):
            errors = []
            for marks in (pointed(truth, count, seed) for seed in range(10)):
                case = Case(cube, truth * (marks == 0))
                svm = make_pipeline(StandardScaler(), SVC(C=100)).fit(cube[marks > 0], marks[marks > 0])
                both = case.segment(marks=marks).labels, svm.predict(np.vstack(cube)).reshape(truth.shape)
                errors.append([case.wrong(labels, False) for labels in both])
            yield name, count, *np.mean(errors, 0)
