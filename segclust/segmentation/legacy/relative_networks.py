"""A taught model of format 2 has networks for an image's own values, and others for those values standardised.

Each pair counts by how familiar the image is when it is read in that way.
"""

from dataclasses import replace

import numpy as np

from segclust.segmentation.novelty import LEAST_SPREAD, Prototypes, Squares
from segclust.segmentation.steps.ensemble import Ensemble

POWER = 6  # a network's weight falls with this power of the image's novelty
NEGLIGIBLE = 0.04


def reweighted(ensemble: Ensemble, squares: Squares, plain: Prototypes, relative: Prototypes) -> tuple[Ensemble, float]:
    """The ensemble for one image, and the lesser of that image's two novelties."""
    gain = squares.spread / plain.spread
    shifts = squares.means - gain * plain.means
    standardised = replace(squares, levels=(squares.levels - shifts[:, None]) / gain, grain=squares.grain / gain)
    is_constant = squares.spread < 2 * LEAST_SPREAD
    novelties = np.array([plain.novelty(squares), 1e6 if is_constant else relative.novelty(standardised)])
    trust = (novelties.min() / novelties) ** POWER
    weights = np.array([network.weight * trust[int(network.relative)] for network in ensemble.networks])
    sizes = np.array([len(network.centres) for network in ensemble.networks])
    widest = np.flatnonzero(sizes == sizes.max())  # the better of these votes for both
    weights[widest] = weights[widest].sum() * (widest == widest[weights[widest].argmax()])
    weights[weights < NEGLIGIBLE * weights.max()] = 0

    gains = np.array([1 if feature.kind == "given" else gain for feature in ensemble.features])
    offsets = np.array([shifts[feature.plane] if feature.is_level else 0 for feature in ensemble.features])
    networks = []
    for network, weight, size in zip(ensemble.networks, (weights / weights.sum()).tolist(), sizes, strict=True):
        moved = {"centres": gains[:size] * network.centres + offsets[:size], "units": gains[:size] * network.units}
        if weight:
            networks.append(replace(network, weight=weight, **moved if network.relative else {}))
    smoothing = replace(ensemble.smoothing, edge=ensemble.smoothing.edge * gain) if ensemble.smoothing else None
    return replace(ensemble, networks=tuple(networks), smoothing=smoothing), float(novelties.min())
