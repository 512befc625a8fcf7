"""The engine of every c-means variant whose labels depend on one window."""

from segclust.segmentation.methods.cmeans.fitting import fit
from segclust.segmentation.methods.cmeans.labelling import labeller

__all__ = ["fit", "labeller"]
