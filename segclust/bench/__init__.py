"""Comparing methods on images with known classes, under kinds and levels of noise."""
