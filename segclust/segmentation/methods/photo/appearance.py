"""What a region is recognised by: histograms over the picture's own colours and textures."""

import cv2
import numpy as np

from segclust.clustering.kmeans import bisect, nearest
from segclust.clustering.pca import principal_axes
from segclust.core.image import Array
from segclust.core.sampling import spread_inside
from segclust.core.scale import Scale
from segclust.features.lab import WHITE, lab_colours

CHROMA_WEIGHT = 1.5  # shading changes lightness within an object, but seldom hue
COMPONENTS = 8  # of a picture that is not RGB
COLOURS, COLOUR_WIDTH = 48, 6.0
TEXTURES, TEXTURE_WIDTH = 32, 0.5
TEXTURE_SIGMAS = (0.7, 1.6)  # pixels
FAINT_GRADIENT = 0.15  # below this, a gradient is rounding and compression
SAMPLE = 4000  # pixels from which the bins are found


def weighted_lab(values: Array, scale: Scale) -> Array:
    return lab_colours(values, scale) * np.array([1, CHROMA_WEIGHT, CHROMA_WEIGHT], np.float32)


def principal_colours(values: Array, valid: Array) -> Array:
    """The strongest principal components of any channels on the 0..1 scale. The first stands in for lightness."""
    values = np.clip(values, -1, 2)
    sample = _sample(values, valid)
    axes = principal_axes(sample.T, COMPONENTS)[1].T.astype(np.float32)
    return values @ (axes * np.float32(WHITE / max(1.0, float(np.ptp(sample @ axes[:, 0])))))


def histograms(colours: Array, regions: Array, valid: Array) -> tuple[Array, Array]:
    """Each region's valid pixels, counted by colour and by texture: two of (regions, bins)."""
    by_colour = _histogram(colours, regions, valid, COLOURS, COLOUR_WIDTH)
    return by_colour, _histogram(_textures(colours[..., 0]), regions, valid, TEXTURES, TEXTURE_WIDTH)


def _textures(lightness: Array) -> Array:
    """The logarithm of the local gradient, in four directions at each scale."""
    planes = []
    for sigma in TEXTURE_SIGMAS:
        smooth = cv2.GaussianBlur(lightness, (0, 0), sigma)
        x, y = (cv2.Sobel(smooth, -1, dx, dy, scale=sigma / 8) for dx, dy in ((1, 0), (0, 1)))
        for gradient in (x, y, (x + y) * 0.5**0.5, (x - y) * 0.5**0.5):
            planes.append(np.log(cv2.GaussianBlur(np.abs(gradient), (0, 0), 1.5 * sigma) + FAINT_GRADIENT))
    return cv2.merge(planes)


def _histogram(values: Array, regions: Array, valid: Array, bins: int, width: float) -> Array:
    """Each region's histogram over a codebook of `bins`, smoothed by a Gaussian kernel of this `width`."""
    found = np.array([group.mean(axis=1) for group in bisect(_sample(values, valid).T, bins)])
    codes, bins = nearest(np.moveaxis(values, -1, 0), found), len(found)
    counts = np.bincount((regions * bins + codes)[valid], minlength=(regions.max() + 1) * bins)
    sharing = np.exp(-np.square(found[:, None] - found).sum(axis=-1) / (2 * width**2))
    return (counts.reshape(-1, bins) @ (sharing / sharing.sum(axis=1, keepdims=True))).astype(np.float32)


def _sample(values: Array, valid: Array) -> Array:
    return values.reshape(-1, values.shape[-1])[spread_inside(valid, SAMPLE)]
