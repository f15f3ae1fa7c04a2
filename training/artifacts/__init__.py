"""Immutable files named by their content, and the folder that keeps them."""
