"""Texture and colour mixtures, described on a grid of cells."""
