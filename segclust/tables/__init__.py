"""Clustering the rows or the variables of a table of measurements."""
