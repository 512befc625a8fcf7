"""Noise on a 0..1 scale. Levels mean what they do in MATLAB's `imnoise`, for the kinds that it has."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.random import Generator

from segclust.core.errors import UsageError
from segclust.core.image import Array

EXAMPLE = "--noise gaussian:0.01,0.05, or for a mix --noise gaussian:0.01+saltpepper:0.05, or --noise none"
MIX = re.compile(r"\+(?!\d)")  # but not the sign of an exponent
EIGHT_BIT_PHOTON = 1 / 255  # imnoise takes each grey level of an 8-bit image for one photon
FAINTEST_PHOTON = 1e-15  # NumPy cannot draw larger counts, and no picture could show their noise


def _gaussian(clean: Array, variance: float, rng: Generator) -> Array:
    return clean + rng.normal(0, math.sqrt(variance), clean.shape)


def _salt_and_pepper(clean: Array, density: float, rng: Generator) -> Array:
    draw = rng.random(clean.shape)
    return np.where(draw < density, draw >= density / 2, clean)


def _speckle(clean: Array, variance: float, rng: Generator) -> Array:
    reach = math.sqrt(3 * variance)
    return clean * rng.uniform(1 - reach, 1 + reach, clean.shape)


def _poisson(clean: Array, photon: float, rng: Generator) -> Array:
    return rng.poisson(clean / photon) * photon if photon > FAINTEST_PHOTON else clean


def _rician(clean: Array, variance: float, rng: Generator) -> Array:
    return np.hypot(_gaussian(clean, variance, rng), rng.normal(0, math.sqrt(variance), clean.shape))


def _uniform(clean: Array, density: float, rng: Generator) -> Array:
    return np.where(rng.random(clean.shape) < density, rng.random(clean.shape), clean)


@dataclass(frozen=True)
class NoiseKind:
    add: Callable[[Array, float, Generator], Array]
    level_means: str
    default_level: float  # imnoise's, or that of its nearest kind


KINDS = {
    "gaussian": NoiseKind(_gaussian, "variance", 0.01),
    "saltpepper": NoiseKind(_salt_and_pepper, "density", 0.05),
    "speckle": NoiseKind(_speckle, "variance", 0.05),
    "poisson": NoiseKind(_poisson, "variance at white", EIGHT_BIT_PHOTON),
    "rician": NoiseKind(_rician, "variance", 0.01),
    "uniform": NoiseKind(_uniform, "density", 0.05),
}


@dataclass(frozen=True)
class Noise:
    """One kind of noise at one level, or a mix of several, added in order."""

    kinds: tuple[str, ...]
    levels: tuple[float, ...]

    @property
    def name(self) -> str:
        return "+".join(self.kinds) or "none"

    @property
    def level(self) -> str:
        return "+".join(f"{level:.10g}" for level in self.levels) or "0"

    def __str__(self) -> str:
        return f"{self.name} {self.level}" if self.kinds else self.name

    def add(self, clean: Array, rng: Generator) -> Array:
        """A noisy copy of `clean`, clipped to 0..1. Each channel of a pixel gets its own draw."""
        noisy = clean
        for kind, level in zip(self.kinds, self.levels, strict=True):
            noisy = np.clip(KINDS[kind].add(noisy, level, rng), 0, 1)
        return noisy


NO_NOISE = Noise((), ())


def parse_noise(text: str) -> list[Noise]:
    """Every combination of the levels in `KIND[:LEVEL,...][+KIND[:LEVEL,...]]...`, weakest first; or `none`."""
    if text.strip().lower() == NO_NOISE.name:
        return [NO_NOISE]
    kinds, levels = zip(*(_parse_part(part, text) for part in MIX.split(text)), strict=True)
    return [Noise(kinds, combination) for combination in product(*levels)]


def _parse_part(part: str, text: str) -> tuple[str, list[float]]:
    name, colon, listed = part.partition(":")
    kind = "".join(letter for letter in name.lower() if letter not in " &-_")
    if kind not in KINDS:
        raise UsageError(f"--noise {text}: {name!r} is not one of {', '.join(KINDS)}. Write it as in {EXAMPLE}.")
    try:
        levels = {float(level) for level in listed.split(",")} if colon else {KINDS[kind].default_level}
    except ValueError:
        levels = {math.nan}
    if not all(0 <= level <= 1 for level in levels):
        raise UsageError(
            f"--noise {text}: each level must be a number from 0 to 1, the {KINDS[kind].level_means} on a 0..1 scale. "
            f"Write it as in {EXAMPLE}."
        )
    return kind, sorted(levels)
