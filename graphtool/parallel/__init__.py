"""Spreading work over processes or a Dask cluster."""
