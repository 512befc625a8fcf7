"""Microscopes' own formats, through the libraries of the extra `microscopy`. Each file may hold several scenes."""
