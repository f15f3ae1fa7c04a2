"""What `measure`, `run`, `verify`, `predict` and `export` do next. Nothing here imports TensorFlow."""
