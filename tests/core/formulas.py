"""The published formulas, transcribed plainly in float64: every pixel, every neighbour, no shortcuts."""

from itertools import product

import numpy as np

ALPHA, BETA, LAMBDA = 3.8, 0.9, 0.02
KERNEL = {"kfcm", "kfcm_s", "kfcm_s1", "kfcm_s2", "kgfcm", "ksnrfcm", "kwflicm"}
SHARP = {"rfcm", "kgfcm", "nrfcm", "snrfcm", "ksnrfcm"}


def windows(image, size=3):
    """(*spatial, p) to each pixel's window, (n, size ** ndim, p), the edge repeated; and the steps."""
    steps = np.array(list(product(range(-(size // 2), size // 2 + 1), repeat=image.ndim - 1)))
    positions = np.array(list(np.ndindex(image.shape[:-1])))[:, None] + steps
    return image[tuple(np.moveaxis(positions.clip(0, np.array(image.shape[:-1]) - 1), -1, 0))], steps


def squares(differences):
    return (differences**2).sum(-1)


def weighted_samples(name, image, size=3):
    """Samples (n, t, p) and their weights (n, t), for an image on the 0..1 scale."""
    window, steps = windows(image, size)
    centre, p = len(steps) // 2, image.shape[-1]
    x, near, steps = window[:, centre, None], np.delete(window, centre, 1), np.delete(steps, centre, 0)
    median, one = np.median(window, 1, keepdims=True), np.ones((len(x), 1))
    if name in ("fcm_s", "kfcm_s", "nrfcm"):
        return np.hstack([x, near]), np.hstack([one, ALPHA / len(steps) * np.ones(near.shape[:2])])
    if name.endswith(("_s1", "_s2")):
        guide = median if name.endswith("2") else window.mean(1, keepdims=True)
        return np.hstack([x, guide]), np.hstack([one, ALPHA * one])
    if name.endswith("snrfcm"):
        t = np.exp(-squares(near - median) / (p * LAMBDA)) / (1 + np.linalg.norm(steps, axis=1)) + 1e-12
        g = np.exp(-squares(x - median) / (p * LAMBDA))
        return np.hstack([x, near]), np.hstack([g, ALPHA * t / t.sum(1, keepdims=True)])
    if name == "enfcm":
        return (x + ALPHA * near.mean(1, keepdims=True)) / (1 + ALPHA), one
    if name == "fgfcm":
        grey = squares(near - x)
        s = np.exp(-np.abs(steps).max(1) / 3 - grey / (5 * grey.mean(1, keepdims=True)))
        return (s[..., None] * near).sum(1, keepdims=True) / s.sum(1)[:, None, None], one
    return x, one


def distances(name, y, v, s):
    """rho and the pull q, (c, n, t)."""
    d = squares(y[None] - v[:, None, None])
    return (1 - np.exp(-d / s), np.exp(-d / s)) if name in KERNEL else (d, np.ones_like(d))


def memberships(name, costs, m):
    if name == "hcm":
        return (costs.argmin(0) == np.arange(len(costs))[:, None]) * 1.0
    inverse = (costs - (BETA * costs.min(0) if name in SHARP else 0)) ** (-1 / (m - 1))
    return inverse / inverse.sum(0)


def run(name, image, v, s, iterations, m=2.0, size=3):
    """The centres after some iterations, and the memberships (c, n) at those centres."""
    y, w = weighted_samples(name, image, size)
    u = None
    for done in range(iterations + 1):
        rho, q = distances(name, y, v, s)
        costs = (w * rho).sum(-1)
        if name.endswith("flicm") and u is not None:
            doubted = ((1 - u) ** m * costs).T.reshape(*image.shape[:-1], -1)
            costs = costs + (flicm_weights(name, image, size)[..., None] * windows(doubted, size)[0]).sum(1).T
        u = memberships(name, costs, m)
        if done < iterations:
            z = (u**m)[..., None] * w * q
            v = np.einsum("int,ntp->ip", z, y) / z.sum((1, 2))[:, None]
    return v, u


def flicm_weights(name, image, size):
    window, steps = windows(image, size)
    lengths = np.linalg.norm(steps, axis=1)
    weights = np.where(lengths > 0, 1 / (1 + lengths), 0) * np.ones(window.shape[:2])
    if name == "flicm":
        return weights
    variation = window.var(1).sum(-1) / squares(window.mean(1))
    around = windows(variation.reshape(*image.shape[:-1], 1), size)[0][..., 0]
    excess = around - around.mean(1, keepdims=True)
    eta = np.exp(-excess) / np.exp(-excess).sum(1, keepdims=True)
    return weights * np.where(excess < 0, 2 + eta, 2 - eta)
