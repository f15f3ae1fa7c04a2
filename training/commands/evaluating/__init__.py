"""Attacking a model or a deployment at given radii, and reporting what holds."""
