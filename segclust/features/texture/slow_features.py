from segclust.clustering.pca import moments
from segclust.features.texture.autocorrelation import LEAST_VARIANCE, SHARED_RIDGE, STEP, WIDE
from segclust.features.texture.autocorrelation import autocorrelation_factors as slow_factors

__all__ = ["LEAST_VARIANCE", "SHARED_RIDGE", "STEP", "WIDE", "moments", "slow_factors"]
