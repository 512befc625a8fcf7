"""Seeded pictures with a known truth."""

import numpy as np
from scipy import ndimage


def layout(classes, shape=(96, 96), seed=0, smooth=7, lead=0.0):
    """Smooth random regions, numbered from 0. `lead` makes their sizes unequal."""
    generator = np.random.default_rng(seed)
    fields = np.stack([ndimage.gaussian_filter(generator.normal(size=shape), smooth) for _ in range(classes)])
    leads = generator.permutation(np.linspace(0, lead, classes)).reshape(-1, *[1] * len(shape))
    return (fields / fields.std() + leads).argmax(0)


def noisy_bytes(clean, sd, seed=0):
    noisy = clean + np.random.default_rng(seed).normal(0, sd, clean.shape)
    return np.rint(255 * noisy.clip(0, 1)).astype(np.uint8)


def painted(truth, colour=False, seed=0):
    levels = np.linspace(0.2, 0.8, truth.max() + 1)
    if not colour:
        return levels[truth]
    generator = np.random.default_rng(seed)
    return np.column_stack([generator.permutation(levels), levels, generator.permutation(levels)])[truth]
