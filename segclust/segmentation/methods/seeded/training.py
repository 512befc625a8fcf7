"""Train small networks on marked pixels, with the help of unmarked ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import NamedTuple

import numpy as np

from segclust.core.image import Array
from segclust.core.sampling import spread
from segclust.features.filter_bank import Feature
from segclust.features.steps import Linear
from segclust.segmentation.steps.ensemble import Network, squashed

BATCHES, MARKED = 16, 160  # different batches, and the marked pixels in one
WARM_UP = 0.3  # the share of the steps that use marks alone
OWN_GUESS = 0.6  # in an unmarked pixel's target; the rest is the classes' shares of the image
ENOUGH = 50  # marked pixels a class; guesses from fewer count for less
MOST_PAIRS = 500
MOMENTUM, VARIANCE_MOMENTUM = 0.9, 0.99


@dataclass(frozen=True)
class Hyperparameters:
    hidden: int
    steps: int
    rate: float
    decay: float
    unit: float  # median deviations, at which a feature is half squashed
    noise: float  # added to the standardised features
    unmarked: int  # pixels in a batch
    borders: float = 0  # the share of examples that are made to lie at a sharp border with another class
    relevance: float = 0  # the power of a feature's weight: how well it parts some two classes by itself


class Layers(NamedTuple):
    """The parameters of several networks, each with those networks along its first axis."""

    hidden: Array  # (networks, hidden, features)
    hidden_offsets: Array  # (networks, hidden, 1)
    output: Array  # (networks, classes, hidden)
    output_offsets: Array  # (networks, classes, 1)


def forward(layers: Layers, inputs: Array) -> tuple[Array, Array]:
    """The hidden activations and the probabilities, of (networks, features, n) inputs."""
    hidden = np.maximum(layers.hidden @ inputs + layers.hidden_offsets, 0)
    logits = layers.output @ hidden + layers.output_offsets
    probabilities = np.exp(logits - logits.max(axis=1, keepdims=True))
    return hidden, probabilities / probabilities.sum(axis=1, keepdims=True)


def backward(layers: Layers, inputs: Array, hidden: Array, delta: Array) -> Layers:
    """The gradients of a loss, from its gradient `delta` at the logits (backpropagation)."""
    hidden_delta = (layers.output.mT @ delta) * (hidden > 0)
    return Layers(
        hidden=hidden_delta @ inputs.mT,
        hidden_offsets=hidden_delta.sum(axis=2, keepdims=True),
        output=delta @ hidden.mT,
        output_offsets=delta.sum(axis=2, keepdims=True),
    )


class Adam:
    """Adam (Kingma & Ba 2015) with weight decay, whose rate falls linearly to 0. It changes `values` in place."""

    def __init__(self, values: Array, rate: float, decay: float, steps: int) -> None:
        self.values, self.rate, self.decay, self.steps, self.done = values, rate, decay, steps, 0
        self.mean, self.square = np.zeros_like(values), np.zeros_like(values)

    def step(self, gradient: Array) -> None:
        self.done += 1
        gradient = gradient + self.decay * self.values
        self.mean += (1 - MOMENTUM) * (gradient - self.mean)
        self.square += (1 - VARIANCE_MOMENTUM) * (np.square(gradient) - self.square)
        unbiased = (1 - VARIANCE_MOMENTUM**self.done) ** 0.5 / (1 - MOMENTUM**self.done)
        self.values -= self.rate * (1 - self.done / self.steps) * unbiased * self.mean / (np.sqrt(self.square) + 1e-8)


def train(
    marked: Array,
    classes: Array,
    weights: Array,
    unmarked: Array,
    features: Sequence[Feature],
    emphasis: Array,
    settings: Hyperparameters,
) -> list[Network]:
    """A network for each row of (networks, n) `weights`, from the (features, n) marked and some unmarked pixels.

    A feature is standardised and then multiplied by its `emphasis`, so that the added noise drowns it more or less.
    """
    usual = np.hstack([rows[:, spread(rows.shape[1], 800)] for rows in (marked, unmarked)])
    centres = np.where([feature.is_level for feature in features], np.median(usual, axis=1), 0)
    deviations = np.abs(usual - centres[:, None])
    units = settings.unit * (np.median(deviations, axis=1) + 0.1 * deviations.mean(1)) + 1e-6
    if settings.relevance:
        emphasis = emphasis * _relevance(squashed(marked, centres, units), classes) ** settings.relevance
    if settings.borders:
        marked, classes, weights = _with_borders(marked, classes, weights, features, settings.borders)
    usual, marked, unmarked = (squashed(rows, centres, units) for rows in (usual, marked, unmarked))
    means, gains = usual.mean(1), emphasis / (usual.std(1) + 1e-3)
    marked, unmarked = (((rows.T - means) * gains).astype(np.float32) for rows in (marked, unmarked))
    networks = []
    layers = (layer.astype(float) for layer in _descend(marked, classes, weights, unmarked, settings))
    for hidden, hidden_offsets, output, output_offsets in zip(*layers, strict=True):
        first = Linear(hidden * gains, hidden_offsets[:, 0] - (hidden * gains) @ means)
        networks.append(Network(centres, units, first, Linear(output, output_offsets[:, 0])))
    return networks


def _with_borders(
    marked: Array, classes: Array, weights: Array, features: Sequence[Feature], share: float
) -> tuple[Array, Array, Array]:
    """Add examples at borders, which strokes avoid: a pixel keeps its value, but its blur takes in another's."""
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


def _descend(marked: Array, classes: Array, weights: Array, unmarked: Array, settings: Hyperparameters) -> Layers:
    """Minimise the cross-entropy of all the networks at once. Pixels are (n, features).

    Strokes show a common class no more than a rare one, and seldom its borders. So after a warm-up, an unmarked pixel
    is taught its own likeliest class (pseudo-labels, Lee 2013), smoothed towards the classes' shares of the image.
    """
    generator, count, size = np.random.default_rng(0), int(classes.max()) + 1, marked.shape[1]
    values, layers = _initial(len(weights), size, min(max(settings.hidden, 2 * count), 128), count, generator)
    adam = Adam(values, settings.rate, settings.decay, settings.steps)
    batches, targets = _batches(marked, classes, weights, unmarked, settings.unmarked, generator)
    known, batch_values = targets.shape[-1], batches[0, 0].size
    noise = generator.standard_normal(2 * batch_values, np.float32) * np.float32(settings.noise)
    shares = np.full((len(weights), count, 1), 1 / count, np.float32)
    trust = min(len(marked) / (ENOUGH * count), 1)
    for step, start in enumerate(generator.integers(batch_values, size=settings.steps).tolist()):
        inputs = batches[step % BATCHES] + noise[start : start + batch_values].reshape(size, -1)
        hidden, delta = forward(layers, inputs)
        on_marked, on_unmarked = delta[..., :known], delta[..., known:]
        guesses = (on_unmarked == on_unmarked.max(axis=1, keepdims=True)).astype(np.float32)
        on_marked -= targets[step % BATCHES]
        if step < WARM_UP * settings.steps:  # shares that went on following the guesses would feed on themselves
            shares += 0.2 * (guesses.mean(2, keepdims=True) - shares)
            on_unmarked[...] = 0
        else:
            on_unmarked -= OWN_GUESS * guesses + (1 - OWN_GUESS) * shares
            on_unmarked *= trust
        gradients = backward(layers, inputs, hidden, delta / delta.shape[-1])
        adam.step(np.concatenate([gradient.ravel() for gradient in gradients]))
    return layers


def _initial(networks: int, size: int, hidden: int, count: int, generator: np.random.Generator) -> tuple[Array, Layers]:
    """Random parameters, as one vector and as layers that are views of it."""
    shapes = (networks, hidden, size), (networks, hidden, 1), (networks, count, hidden), (networks, count, 1)
    ends = np.cumsum([0, *map(prod, shapes)])
    values = np.zeros(ends[-1], np.float32)
    layers = Layers(*(values[a:b].reshape(shape) for (a, b), shape in zip(pairwise(ends), shapes, strict=True)))
    layers.hidden[...] = generator.normal(0, 0.5 / size**0.5, layers.hidden.shape)
    layers.output[...] = generator.normal(0, 0.1, layers.output.shape)
    return values, layers


def _batches(
    marked: Array, classes: Array, weights: Array, unmarked: Array, each: int, generator: np.random.Generator
) -> tuple[Array, Array]:
    """(batches, networks, features, pixels) with `each` unmarked pixels last, and the others' one-hot targets."""
    count = int(classes.max()) + 1
    shape = BATCHES, min(max(MARKED, 16 * count), 1024)
    drawn = np.stack([generator.choice(len(marked), shape, p=row / row.sum()) for row in weights], axis=1)
    others = unmarked[generator.integers(len(unmarked), size=(BATCHES, 1, each))].repeat(len(weights), axis=1)
    inputs = np.concatenate([marked[drawn], others], axis=2)
    targets = classes[drawn][:, :, None] == np.arange(count)[:, None]
    return np.ascontiguousarray(inputs.mT), targets.astype(np.float32)
