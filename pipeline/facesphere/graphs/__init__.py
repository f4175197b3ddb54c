"""Lazy Dask graphs over scans and stored arrays."""
