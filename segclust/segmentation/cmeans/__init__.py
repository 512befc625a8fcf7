"""The engine of every c-means variant whose labels depend on one window."""

from segclust.segmentation.cmeans.fitting import fit
from segclust.segmentation.cmeans.labelling import labeller

__all__ = ["fit", "labeller"]
