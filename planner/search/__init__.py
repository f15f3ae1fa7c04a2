"""Choosing what to train, in what order, and on which worker."""
