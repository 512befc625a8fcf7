"""Matching paintings to the schools of a library."""
