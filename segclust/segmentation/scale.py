from segclust.scale import Scale

__all__ = ["Scale"]
