"""Clustering of weighted points. Nothing here knows of pixels or files."""
