"""Fit the score's networks with PyTorch, and give them as `score.json` holds them."""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch.nn import functional

from segclust.segmentation.methods.auto.score import FARTHEST, SMALL_LOSS

WIDTHS = (48, 24)
ROUNDS, STEPS, IMAGES, CANDIDATES = 3, 1200, 48, 48  # each round picks anew so many candidates of each image
RATE, DECAY = 6e-3, 0.05
SHARPNESS = 0.15  # the temperature of the listwise loss
JITTER = 0.4  # standard deviations by which all descriptors of a real image are moved together
FAR_OFF = 15
SMALL_NOISE_LOSS = 1  # as SMALL_LOSS; noise models compete at losses of a percent or less
MISSED_EMPTY = 0.5  # its cost, where calling an image empty that is not costs 1


class Standardiser:
    def __init__(self, rows):
        rows = rows.astype(np.float32)
        self.is_measured = ~((rows == 0) | (rows == 1)).all(0)
        self.means = np.where(self.is_measured, rows.mean(0), 0).astype(np.float32)
        self.spreads = np.where(self.is_measured, rows.std(0) + 1e-3, 1).astype(np.float32)

    def __call__(self, rows):
        scaled = (torch.from_numpy(rows).float() - torch.from_numpy(self.means)) / torch.from_numpy(self.spreads)
        return scaled.clamp_(-FARTHEST, FARTHEST)


def perceptron(sizes, seed):
    torch.manual_seed(seed)
    layers = [each for pair in pairwise(sizes) for each in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    return torch.nn.Sequential(*layers[:-1])


def optimiser(network, steps):
    """A function that takes one step down a loss, by AdamW with a one-cycle schedule."""
    adam = torch.optim.AdamW(network.parameters(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, RATE, total_steps=steps, pct_start=0.15)

    def step(loss):
        adam.zero_grad()
        loss.backward()
        adam.step()
        schedule.step()

    return step


def stored(standardiser, networks):
    def listed(array):
        return np.round(np.asarray(array, float), 3).tolist()

    members = [[layer for layer in network if isinstance(layer, torch.nn.Linear)] for network in networks]
    layers = [
        {
            "weights": listed([layer.weight.detach().numpy().T for layer in depth]),
            "biases": listed([layer.bias.detach().numpy() for layer in depth]),
        }
        for depth in zip(*members, strict=True)
    ]
    return {"means": listed(standardiser.means), "spreads": listed(standardiser.spreads), "layers": layers}


def fit_candidates(tables, weights, is_real, members):
    """`weights` are how often each table is drawn."""
    standardiser = Standardiser(np.vstack([table.descriptors[1::17] for table in tables]))
    return stored(standardiser, [_ranker(tables, weights, is_real, standardiser, seed) for seed in range(members)])


def _ranker(tables, weights, is_real, standardiser, seed):
    """By regression on the score, ListNet's loss (Cao et al. 2007), and logistic regression on being far off."""
    rng, network = np.random.default_rng(seed), perceptron((len(standardiser.means), *WIDTHS, 2), seed)
    network[-1].bias.data[0] = 2.5
    step = optimiser(network, ROUNDS * STEPS)
    jitters = JITTER * torch.randn(4096, len(standardiser.means)) * torch.from_numpy(standardiser.is_measured)
    for done in range(ROUNDS):
        rows = [_worth_learning(table, network if done else None, standardiser, rng) for table in tables]
        inputs = standardiser(np.array([table.descriptors[some] for table, some in zip(tables, rows, strict=True)]))
        targets = torch.from_numpy(np.array([table.targets[some] for table, some in zip(tables, rows, strict=True)]))
        for batch in rng.choice(len(tables), (STEPS, IMAGES), p=weights):
            moves = jitters[rng.integers(len(jitters), size=IMAGES)] * torch.from_numpy(is_real[batch])[:, None]
            scores, odds = network(inputs[batch] + moves[:, None]).unbind(-1)
            wanted = torch.log(targets[batch] + SMALL_LOSS)
            chosen = functional.log_softmax(-scores / SHARPNESS, 1)
            listwise = -SHARPNESS * (functional.softmax(-wanted / SHARPNESS, 1) * chosen).sum(1).mean()
            far = functional.binary_cross_entropy_with_logits(
                odds, (targets[batch] > FAR_OFF).float(), reduction="none"
            )
            far = (far * (chosen.exp().detach() + 0.3 / CANDIDATES)).sum(1).mean()
            step(functional.smooth_l1_loss(scores, wanted, beta=0.3) + listwise + 0.15 * far)
    return network


def _worth_learning(table, network, standardiser, rng):
    """The rows of the best candidates, of those that the network now favours, and of a few others."""
    keys = rng.random(len(table.targets))
    if network:
        with torch.no_grad():
            scores = network(standardiser(table.descriptors))[:, 0].numpy()
        keys[np.argsort(scores + rng.normal(0, 0.1, len(keys)))[: CANDIDATES * 5 // 8]] = -1
    keys[table.targets.argsort()[:6]] = -1
    return np.resize(keys.argsort()[:CANDIDATES], CANDIDATES)


def fit_noise_models(descriptors, losses):
    """`losses` are (images, 1 + noise models), of which the first is without one."""
    logs = np.log(losses + SMALL_NOISE_LOSS)
    changes = (logs[:, 1:] - logs[:, :1]).clip(-1.5, 0.5)
    return _small_networks(descriptors, changes, partial(functional.smooth_l1_loss, beta=0.2), jitter=0.08)


def fit_emptiness(descriptors, is_empty):
    """Made-up rows that are half of an empty image count as not empty, so that nothing unfamiliar passes for empty."""
    rng, empty = np.random.default_rng(0), descriptors[is_empty]
    halves = np.where(rng.random(empty.shape) < 0.5, empty, rng.choice(descriptors[~is_empty], len(empty)))
    targets = np.r_[is_empty, np.zeros(len(halves))][:, None]
    loss = partial(functional.binary_cross_entropy_with_logits, pos_weight=torch.tensor(MISSED_EMPTY))
    return _small_networks(np.vstack([descriptors, halves]), targets, loss, jitter=0.04)


def _small_networks(descriptors, targets, loss, jitter, steps=6000):
    standardiser, networks = Standardiser(descriptors), []
    inputs, targets = standardiser(descriptors), torch.from_numpy(targets).float()
    for seed in range(4):
        networks.append(perceptron((inputs.shape[1], 32, 16, targets.shape[1]), seed))
        step = optimiser(networks[-1], steps)
        for batch in torch.randint(len(inputs), (steps, 128)):
            step(loss(networks[-1](inputs[batch] + jitter * torch.randn(128, inputs.shape[1])), targets[batch]))
    return stored(standardiser, networks)
