"""The learned score: small networks that judge candidates by their descriptors. scripts/fit_score.py fits them."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from segclust.core.image import Array

WEIGHTS = Path(__file__).with_name("score.json")
SMALL_LOSS = 3  # a score is the logarithm of the loss plus this, so that losses far below it count alike
FARTHEST = 4  # standard deviations; a descriptor beyond what the fit has seen counts as lying there


@dataclass(frozen=True, eq=False)
class Perceptrons:
    """The mean of a few multilayer perceptrons with rectifiers."""

    means: Array  # (descriptors,)
    spreads: Array
    layers: list[tuple[Array, Array]]  # (members, in, out) weights and (members, 1, out) biases

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Perceptrons":
        layers = [
            (np.array(layer["weights"], np.float32), np.array(layer["biases"], np.float32)[:, None])
            for layer in stored["layers"]
        ]
        return cls(np.array(stored["means"], np.float32), np.array(stored["spreads"], np.float32), layers)

    def __call__(self, descriptors: Array) -> Array:
        """From (n, descriptors) to (n, outputs)."""
        values = np.clip((descriptors - self.means) / self.spreads, -FARTHEST, FARTHEST)
        for weights, biases in self.layers[:-1]:
            values = np.maximum(values @ weights + biases, 0)
        weights, biases = self.layers[-1]
        return (values @ weights + biases).mean(0)


@dataclass(frozen=True, eq=False)
class Score:
    emptiness: Perceptrons  # gives the log-odds that an image holds nothing but noise
    candidates: Perceptrons  # gives a candidate's score, and the log-odds that its loss is over 15
    noise_models: Perceptrons  # gives how much each would change a candidate's score
    doubt_weights: Array  # of `doubt_terms`, by logistic regression

    @classmethod
    def of(cls, stored: dict[str, Any]) -> "Score":
        networks = {name: Perceptrons.of(stored[name]) for name in ("emptiness", "candidates", "noise_models")}
        return cls(**networks, doubt_weights=np.array(stored["doubt"]))

    def doubt(self, outputs: Array, risk: float) -> float:
        """The probability that the loss is over 15, for a chosen candidate with these outputs and this Bayes risk."""
        return float(0.5 + 0.5 * np.tanh(self.doubt_weights @ doubt_terms(outputs, risk) / 2))


def doubt_terms(outputs: Array, risk: float) -> Array:
    return np.array([1, *outputs, np.log(max(risk, 0) + 0.01)])


def expected_loss(scores: Array) -> Array:
    """100 x (1 - the classes' mean Dice score)."""
    return np.clip(np.exp(scores) - SMALL_LOSS, 0, 100)


@cache
def fitted_score() -> Score:
    return Score.of(json.loads(WEIGHTS.read_text(encoding="utf-8")))
