"""Fit a network to marked pixels, with the help of unmarked ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from math import prod

import numpy as np

from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.features.filter_bank import Feature
from segclust.features.steps import Linear
from segclust.segmentation.steps.committee import Network, squashed

STEPS, BATCHES, MARKED = 100, 16, 160  # of Adam; different batches; marked pixels in one
UNIT = 5  # median deviations, at which a feature is half squashed
WARM_UP = 0.3  # the share of the steps that use marks alone
OWN_GUESS = 0.7  # in an unmarked pixel's target; the rest is the classes' shares of the image
ENOUGH = 50  # marked pixels a class; guesses from fewer count for less
MOST_PAIRS = 500


@dataclass(frozen=True)
class Recipe:
    hidden: int
    rate: float
    decay: float
    noise: float  # added to the standardised features
    mixing: float  # the parameter of mixup (Zhang et al. 2018), or 0
    borders: float  # the share of examples that are made to lie at a sharp border with another class
    unmarked: int  # pixels in a batch
    relevance: float  # the power of a feature's weight: how well it parts some two classes by itself


def train(
    marked: Array,
    classes: Array,
    weights: Array,
    unmarked: Array,
    features: Sequence[Feature],
    emphasis: Array,
    recipe: Recipe,
) -> list[Network]:
    """A network for each row of (networks, n) `weights`, from the (features, n) marked and some unmarked pixels."""
    usual = np.hstack([rows[:, spread(rows.shape[1], 800)] for rows in (marked, unmarked)])
    centres = np.where([feature.is_level for feature in features], np.median(usual, axis=1), 0)
    deviations = np.abs(usual - centres[:, None])
    units = UNIT * (np.median(deviations, axis=1) + 0.1 * deviations.mean(1)) + 1e-6
    gains = emphasis * _relevance(squashed(marked, centres, units), classes) ** recipe.relevance
    if recipe.borders:
        marked, classes, weights = _with_borders(marked, classes, weights, features, recipe.borders)
    usual, marked, unmarked = (squashed(rows, centres, units) for rows in (usual, marked, unmarked))
    means, gains = usual.mean(1), gains / (usual.std(1) + 1e-3)
    marked, unmarked = (((rows.T - means) * gains).astype(np.float32) for rows in (marked, unmarked))
    networks = []
    for first, biases, second, offsets in zip(*_descend(marked, classes, weights, unmarked, recipe), strict=True):
        matrix = first * gains
        networks.append(
            Network(centres, units, Linear(matrix, biases[:, 0] - matrix @ means), Linear(second, offsets[:, 0]))
        )
    return networks


def _with_borders(
    marked: Array, classes: Array, weights: Array, features: Sequence[Feature], share: float
) -> tuple[Array, Array, Array]:
    """Strokes keep clear of borders, where a pixel has its own value but a blur takes in the other side."""
    generator, count = np.random.default_rng(0), len(classes)
    others = generator.permutation(count)
    blurred = np.array([feature.kind != "value" for feature in features])[:, None]
    mixed = marked + (blurred * generator.uniform(0, 0.5, count) * (marked[:, others] - marked)).astype(np.float32)
    own = weights * (weights[:, others] > 0)  # nothing of a stroke that is held out
    own *= share * weights.sum(1, keepdims=True) / np.maximum(own.sum(1, keepdims=True), 1e-30)
    return np.hstack([marked, mixed]), np.tile(classes, 2), np.hstack([(1 - share) * weights, own])


def _relevance(rows: Array, classes: Array) -> Array:
    """How well each feature parts some pair of classes, against the feature that parts that pair best."""
    groups = [rows[:, classes == k] for k in range(classes.max() + 1)]
    means, variances = np.array([g.mean(1) for g in groups]), np.array([g.var(1) for g in groups])
    first, second = (side[spread(len(side), MOST_PAIRS)] for side in np.triu_indices(len(groups), 1))
    between = np.square(means[first] - means[second]) + 1e-12
    explained = between / (between + 2 * (variances[first] + variances[second]) + 1e-6)
    return (explained / explained.max(1, keepdims=True)).max(0)


def _descend(marked: Array, classes: Array, weights: Array, unmarked: Array, recipe: Recipe) -> list[Array]:
    """The two layers' matrices and offsets, of all the networks at once. Pixels are (n, features).

    Strokes show a common class no more than a rare one, and seldom its borders. So unmarked pixels pull towards
    the common classes wherever no stroke speaks against that.
    """
    generator, count, size = np.random.default_rng(0), int(classes.max()) + 1, marked.shape[1]
    hidden, nets = min(max(recipe.hidden, 2 * count), 128), len(weights)
    shapes = (nets, hidden, size), (nets, hidden, 1), (nets, count, hidden), (nets, count, 1)
    values, slopes, momentum, energy = np.zeros((4, sum(map(prod, shapes))), np.float32)
    ends = list(pairwise(np.cumsum([0, *map(prod, shapes)])))
    layers, gradients = ([v[a:b].reshape(s) for (a, b), s in zip(ends, shapes, strict=True)] for v in (values, slopes))
    first, biases, second, offsets = layers
    first[...], second[...] = generator.normal(0, 0.5 / size**0.5, first.shape), generator.normal(0, 0.1, second.shape)
    inputs, targets = _batches(marked, classes, weights, unmarked, recipe, generator)
    shares, known = np.full((nets, count, 1), 1 / count, np.float32), targets.shape[-1]
    noise = _noise(inputs[0, 0].size) * np.float32(recipe.noise)
    for step in range(1, STEPS + 1):
        start = step * 7919 % inputs[0, 0].size
        seen = inputs[step % BATCHES] + noise[start : start + inputs[0, 0].size].reshape(size, -1)
        active = np.maximum(first @ seen + biases, 0)
        odds = second @ active + offsets
        odds -= odds.max(1, keepdims=True)
        errors, guesses = np.exp(odds), (odds[..., known:] == 0).astype(np.float32)
        errors /= errors.sum(1, keepdims=True)
        errors[..., :known] -= targets[step % BATCHES]
        if step <= WARM_UP * STEPS:  # shares that went on following the guesses would feed on themselves
            shares += 0.2 * (guesses.mean(2, keepdims=True) - shares)
            errors[..., known:] = 0
        else:
            errors[..., known:] -= OWN_GUESS * guesses + (1 - OWN_GUESS) * shares
            errors[..., known:] *= min(len(marked) / (ENOUGH * count), 1)
        errors /= errors.shape[-1]
        blame = (second.mT @ errors) * (active > 0)
        found = blame @ seen.mT, blame.sum(2, keepdims=True), errors @ active.mT, errors.sum(2, keepdims=True)
        for gradient, own in zip(gradients, found, strict=True):
            gradient[...] = own
        slopes += np.float32(recipe.decay) * values
        momentum += 0.1 * (slopes - momentum)
        energy += 0.01 * (np.square(slopes) - energy)
        rate = recipe.rate * (1 - step / STEPS) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        values -= rate * momentum / (np.sqrt(energy) + 1e-8)
    return [layer.astype(float) for layer in layers]


def _batches(
    marked: Array, classes: Array, weights: Array, unmarked: Array, recipe: Recipe, generator: np.random.Generator
) -> tuple[Array, Array]:
    """(batches, networks, features, pixels) with the marked pixels first, and their (..., classes, pixels) targets."""
    count = int(classes.max()) + 1
    total = BATCHES * min(max(MARKED, 16 * count), 1024)
    drawn = np.array([generator.choice(len(marked), total, p=row / row.sum()) for row in weights])
    inputs, targets = marked[drawn], (classes[drawn][..., None] == np.arange(count)).astype(np.float32)
    if recipe.mixing:
        own = generator.beta(recipe.mixing, recipe.mixing, (total, 1)).astype(np.float32)
        inputs, targets = (own * each + (1 - own) * each[:, ::-1] for each in (inputs, targets))
    inputs, targets = (each.reshape(len(each), BATCHES, -1, each.shape[-1]) for each in (inputs, targets))
    others = unmarked[generator.integers(len(unmarked), size=(BATCHES, recipe.unmarked))]
    inputs = np.concatenate([inputs, np.broadcast_to(others, (len(inputs), *others.shape))], axis=2)
    return inputs.transpose(1, 0, 3, 2).copy(), targets.transpose(1, 0, 3, 2).copy()


@cache
def _noise(size: int) -> Array:
    """Each step takes `size` of these values, from another start."""
    return np.random.default_rng(1).standard_normal(2 * size, np.float32)
