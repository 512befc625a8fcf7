"""Sweeps of methods over kinds and levels of noise."""
