"""Parquet tables that do not fit in memory. Importing a module here imports Dask."""
