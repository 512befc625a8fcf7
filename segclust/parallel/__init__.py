"""Threads, processes and Dask behind one ordered map."""
