"""Dask collections as partitioned data. Importing a module here imports Dask."""
