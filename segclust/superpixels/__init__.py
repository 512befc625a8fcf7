"""Superpixels, and merging them."""
