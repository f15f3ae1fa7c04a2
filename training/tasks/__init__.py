"""Typed tasks, and the worker process or Dask cluster that performs them. Only workers import TensorFlow."""
